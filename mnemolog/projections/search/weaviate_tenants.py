"""Which Weaviate tenant holds each generation of an index, and noticing that it is gone.

Tenants are listed in a register in Postgres, under names that are never reused. If a listed one is
missing, Weaviate was wiped, and Postgres forgets the projection too. If one is not listed,
Postgres was wiped, and the tenant is removed.
"""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mnemolog.drivers.weaviate import Weaviate
from mnemolog.errors import StoreUnavailable
from mnemolog.events.values import new_id
from mnemolog.projections.base import Swap
from mnemolog.projections.postgres import PostgresStore

logger = logging.getLogger("mnemolog")

_REGISTER = "tenants"


class Tenant(NamedTuple):
    name: str
    # It is listed before it is made, so that no one takes it for a leftover.
    made: bool


Listing = dict[int, Tenant]


class Tenants:
    def __init__(
        self, weaviate: Weaviate, states: PostgresStore, schema: dict[str, Any], namespace: str
    ) -> None:
        self._weaviate = weaviate
        self._states = states
        self._schema = schema
        self._prefix = f"{namespace}-"
        self.collection: str = schema["class"]
        # As of the last read of the registers, with which every use of a store begins.
        self._known: Listing = {}

    async def registers(self, names: Sequence[str]) -> list[str | None]:
        """Read registers, which are all absent once Weaviate has lost what they describe."""
        while True:
            listed, *values = await self._states.registers([_REGISTER, *names])
            listing = _listing(listed)
            for name in (tenant.name for tenant in listing.values() if tenant.made):
                if listed and not await self._weaviate.has_tenant(self.collection, name):
                    # If it was only dropped, the register has changed and this does nothing.
                    if await self._states.reset(_REGISTER, listed):
                        logger.warning("Weaviate lost tenant %s. It will be rebuilt.", name)
                    break
            else:
                self._known = listing
                return values

    async def generations(self) -> list[int]:
        await self.registers([])
        return list(self._known)

    async def find(self, generation: int) -> str | None:
        """The generation's tenant, or None if nothing was ever written to it."""
        if not self._made(generation):
            await self.registers([])
        return self._made(generation)

    async def ensure(self, generation: int) -> str:
        if name := await self.find(generation):
            return name
        new = Tenant(f"{self._prefix}{generation}-{new_id()[:12]}", made=False)
        name = (await self._edit(lambda now: {generation: new} | now))[generation].name
        await self.create_collection()
        async with self._weaviate.client() as client:
            await client.collections.use(self.collection).tenants.create(name)
        await self.sweep()
        await self._edit(
            lambda now: {g: t._replace(made=True) if t.name == name else t for g, t in now.items()}
        )
        return await self.ensure(generation)

    async def drop(self, generation: int) -> None:
        await self._edit(lambda now: {g: tenant for g, tenant in now.items() if g != generation})
        await self.sweep()

    async def sweep(self) -> None:
        """Remove the namespace's tenants that are not listed."""
        async with self._weaviate.client() as client:
            if not await client.collections.exists(self.collection):
                return
            tenants = client.collections.use(self.collection).tenants
            present = {name for name in await tenants.get() if name.startswith(self._prefix)}
            (listed,) = await self._states.registers([_REGISTER])
            if left := present - {tenant.name for tenant in _listing(listed).values()}:
                await tenants.remove(list(left))

    async def create_collection(self) -> None:
        if await self._has_collection():
            return
        try:
            async with self._weaviate.client() as client:
                await client.collections.create_from_dict(self._schema)
        except StoreUnavailable as error:
            # Another process may have been first.
            if isinstance(error.__cause__, TimeoutError) or not await self._has_collection():
                raise

    async def _has_collection(self) -> bool:
        async with self._weaviate.client() as client:
            return await client.collections.exists(self.collection)

    def _made(self, generation: int) -> str | None:
        tenant = self._known.get(generation)
        return tenant.name if tenant and tenant.made else None

    async def _edit(self, change: Callable[[Listing], Listing]) -> Listing:
        while True:
            (listed,) = await self._states.registers([_REGISTER])
            listing = change(_listing(listed))
            if await self._states.swap(Swap(_REGISTER, listed, json.dumps(listing))):
                self._known = listing
                return listing


def _listing(listed: str | None) -> Listing:
    return {int(number): Tenant(*each) for number, each in json.loads(listed or "{}").items()}
