"""Reading the log as a whole: explain, replay, backup and restore."""

import os
from datetime import datetime

from mnemolog.admin.backup import Backup, backup, check_path, restore, verified
from mnemolog.admin.replay import Range, Step, replay
from mnemolog.client.blaming import Blamed, blame
from mnemolog.client.comparing import Comparison, compare
from mnemolog.client.explain import Explanation, explain
from mnemolog.client.handle import OnEngine
from mnemolog.config.settings import MemoryConfig
from mnemolog.errors import InvalidInput
from mnemolog.producers.drafts import check_count, check_name, moment
from mnemolog.reads.views import Point, check_point
from mnemolog.runtime.loop import Blocking, blocking, on_core
from mnemolog.workers.rebuild import Progress

File = str | os.PathLike[str]


class AsyncArchive(OnEngine):
    @on_core
    async def explain(self, query_id: str) -> Explanation:
        """What a read asked and got, why each hit ranked where it did, and who wrote it.

        The read is run again on the state that it saw and on today's. That writes nothing.
        """
        return await explain(self._engine, check_name("query_id", query_id))

    @on_core
    async def blame(self, query_id: str) -> list[Blamed]:
        """The writes, reverts and rollbacks that have changed a read's result since it was made.

        Those that touched its first places come first. `space.undo` takes one, or the whole list.
        """
        return await blame(self._engine, check_name("query_id", query_id))

    @on_core
    async def compare(
        self,
        other_config: MemoryConfig,
        space: str | None = None,
        since: datetime | str | None = None,
        *,
        budget: int | None = None,
        limit: int | None = None,
        progress: Progress | None = None,
    ) -> Comparison:
        """Run the recorded searches and contexts again under other settings, and say what changes.

        Each is run at its own point in the past, with the embedder, the reranker and the token
        budgets of `other_config`. `budget` takes the place of each context's own, and `limit` takes
        the latest so many reads. It writes nothing, so at each call another embedder is given every
        text of the spaces that were read.
        """
        if not isinstance(other_config, MemoryConfig):
            raise InvalidInput(
                "other_config must be a MemoryConfig, as MemoryConfig.load(file) gives."
            )
        return await compare(
            self._engine,
            other_config,
            None if space is None else check_name("space", space),
            None if since is None else moment("since", since),
            None if budget is None else check_count("budget", budget, most=2**63 - 1),
            None if limit is None else check_count("limit", limit, most=2**63 - 1),
            progress,
        )

    @on_core
    async def replay(
        self,
        space: str | None = None,
        *,
        conversation: str | None = None,
        partition: int | None = None,
        after: Point = 0,
        upto: Point | None = None,
        limit: int | None = None,
        into: File | None = None,
    ) -> list[Step]:
        """Each event of a space, a conversation or the whole log, with what it changed.

        It reads the log alone, and calls no model. `into` names a new folder, which becomes an
        embedded memory with those spaces' whole histories as far as `upto`.
        """
        if conversation is not None and space is None:
            raise InvalidInput("A conversation belongs to a space. Name the space too.")
        wanted = Range(
            space=None if space is None else check_name("space", space),
            conversation=None if conversation is None else check_name("conversation", conversation),
            partition=partition,
            after=check_point("after", after),
            upto=None if upto is None else check_point("upto", upto),
        )
        if limit is not None:
            check_count("limit", limit, least=0, most=2**63 - 1)
        folder = None if into is None else check_path("into", into)
        return await replay(self._parts, wanted, limit, folder)

    @on_core
    async def backup(
        self, file: File, *, overwrite: bool = False, progress: Progress | None = None
    ) -> Backup:
        """Write every event acknowledged so far to one checksummed file. Writers need not stop.

        The file appears whole or not at all. It has no erased event and no query record.
        """
        return await backup(self._parts, check_path("file", file), overwrite, progress)

    @on_core
    async def restore(self, file: File, *, progress: Progress | None = None) -> Backup:
        """Fill an empty memory, on either backend, from a backup. Positions are given anew.

        The whole file is checked first: one that is cut short or damaged raises UnreadableFile.
        """
        return await restore(self._parts, check_path("file", file), progress)


class Archive(Blocking[AsyncArchive]):
    explain = blocking(AsyncArchive.explain)
    blame = blocking(AsyncArchive.blame)
    compare = blocking(AsyncArchive.compare)
    replay = blocking(AsyncArchive.replay)
    backup = blocking(AsyncArchive.backup)
    restore = blocking(AsyncArchive.restore)


def check_backup(file: File) -> Backup:
    """Read a whole backup, and raise as `restore` would if it is not sound. It needs no memory."""
    return verified(check_path("file", file))
