"""Erasing the records that are older than the `retention` setting allows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from mnemolog.admin.erasure import Erasure, erase
from mnemolog.errors import ConfigError, NotFound
from mnemolog.events.base import Entry
from mnemolog.events.saves import RecordSaved, is_pinned
from mnemolog.events.survival import current_versions, surviving
from mnemolog.process.turns import give_way
from mnemolog.producers.selection import Selector
from mnemolog.runtime.loop import CoreLoop
from mnemolog.runtime.parts import Parts


async def apply_retention(
    parts: Parts, core: CoreLoop, spaces: Sequence[str] | None, *, dry_run: bool
) -> list[Erasure]:
    now = parts.clock()
    ages = parts.config.retention.ages()
    if not ages:
        raise ConfigError(
            'No retention is set, so nothing was erased. Set an age, such as message = "90d" under '
            "[retention] in mnemolog.toml."
        )
    cutoffs = {kind: now - timedelta(seconds=age) for kind, age in ages.items()}
    await parts.log.open()
    reports = []
    for space in await parts.history.spaces() if spaces is None else spaces:
        if ids := _too_old(await parts.history.events(space), cutoffs):
            with suppress(NotFound):  # Another process has just erased some of them.
                reports.append(await erase(parts, core, space, Selector(ids=ids), dry_run=dry_run))
        await give_way()
    return reports


def _too_old(history: Sequence[Entry], cutoffs: Mapping[str, datetime]) -> frozenset[str]:
    """The ids of events, not of records: a version that is saved meanwhile must stay."""

    def is_old(save: RecordSaved) -> bool:
        return save.kind in cutoffs and save.happened_at < cutoffs[save.kind]

    saves: dict[str, list[RecordSaved]] = defaultdict(list)
    for _, event in history:
        if isinstance(event, RecordSaved):
            saves[event.item].append(event)
    current, ids = current_versions(surviving(history)), set[str]()
    for item, versions in saves.items():
        now = current.get(item)
        if now and is_old(now) and not is_pinned(now):
            # All of them, or an earlier version would take its place.
            ids.update(each.id for each in versions)
        else:
            kept = now and now.fingerprint()
            ids.update(each.id for each in versions if is_old(each) and each.fingerprint() != kept)
    return frozenset(ids)
