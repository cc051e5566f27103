"""The erases that clients have begun on a cluster, so that another process can finish them."""

from mnemolog.backends.base import Intent
from mnemolog.drivers.postgres import Postgres, Tables
from mnemolog.events.values import new_id

# A client that has not finished its erase by then is taken to be gone.
_ABANDONED_SECONDS = 60

TABLES = Tables(
    "erase_intents",
    "CREATE TABLE IF NOT EXISTS erase_intents (id text PRIMARY KEY, space text NOT NULL, "
    "position bigint NOT NULL, began timestamptz NOT NULL DEFAULT now())",
)


class Intents:
    def __init__(self, postgres: Postgres) -> None:
        self._postgres = postgres

    async def note(self, space: str, position: int) -> Intent:
        intent = Intent(new_id(), space, position)
        await self._postgres.fetch(TABLES, "INSERT INTO erase_intents VALUES ($1, $2, $3)", *intent)
        return intent

    async def settle(self, intent: Intent) -> None:
        await self._postgres.fetch(TABLES, "DELETE FROM erase_intents WHERE id = $1", intent.id)

    async def abandoned(self) -> list[Intent]:
        rows = await self._postgres.fetch(
            TABLES,
            "SELECT id, space, position FROM erase_intents "
            "WHERE began <= now() - make_interval(secs => $1)",
            _ABANDONED_SECONDS,
        )
        return [Intent(*row) for row in rows]
