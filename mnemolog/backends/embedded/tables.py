"""A small table in a file of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mnemolog.drivers.sqlite import Database, Row, Worth
from mnemolog.errors import CorruptData


class SqliteTable:
    def __init__(self, path: Path, ddl: str, worth: Worth) -> None:
        self._path = path
        self._database = Database(path, ddl, worth=worth)

    async def read(self, sql: str, *values: Any) -> list[Row]:
        with self._advising():
            return self._database.read(sql.replace("$", "?"), values)

    async def write(self, sql: str, *values: Any) -> list[Row]:
        statement = sql.replace("$", "?")
        with self._advising():
            return await self._database.write(lambda db: db.execute(statement, values).fetchall())

    async def close(self) -> None:
        self._database.close()

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """The driver's advice, to restore a backup, is wrong here: a backup holds no keys."""
        try:
            yield
        except CorruptData as error:
            raise CorruptData(
                f"{self._path.name} is damaged, and the memory is not affected. Stop the servers, "
                "remove that file, and make new keys with `mnemolog keys create`."
            ) from error
