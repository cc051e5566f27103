"""A small table in Postgres."""

from typing import Any

from mnemolog.drivers.postgres import Postgres, Tables


class PostgresTable:
    def __init__(self, server: Postgres, tables: Tables) -> None:
        self._server = server
        self._tables = tables

    async def read(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in await self._server.fetch(self._tables, sql, *values)]

    write = read

    async def close(self) -> None:
        await self._server.close()
