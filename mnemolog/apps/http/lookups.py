"""The few things that the server asks of the log and the client does not offer."""

from mnemolog.client.engine import Engine
from mnemolog.client.loop import CoreLoop, on_core
from mnemolog.client.memory import AsyncMemory
from mnemolog.events.queries import MemoryQuery
from mnemolog.producers.drafts import check_name


class Lookups:
    def __init__(self, memory: AsyncMemory) -> None:
        self._engine: Engine = memory._engine

    @property
    def _core(self) -> CoreLoop:
        return self._engine.core

    @on_core
    async def heads(self) -> list[int]:
        return await self._engine.heads()

    @on_core
    async def head_for(self, space: str) -> int:
        """The last position in the space's partition."""
        log = self._engine.log
        await log.open()
        return await log.head(log.partition_of(space))

    @on_core
    async def query(self, query_id: str) -> MemoryQuery | None:
        await self._engine.log.open()
        await self._engine.recorder.flush()
        return await self._engine.parts.queries.get(check_name("query_id", query_id))
