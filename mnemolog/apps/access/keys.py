"""API keys: what one allows, and where they are kept."""

import hashlib
import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self, get_args

from mnemolog import MemoryConfig
from mnemolog.client.deployment import Deployment
from mnemolog.errors import InvalidInput, MnemologError, NotFound
from mnemolog.producers.drafts import check_name, check_names

Role = Literal["read", "write", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

_PREFIX = "mnk_"
_DDL = """
CREATE TABLE IF NOT EXISTS api_keys (
    id text PRIMARY KEY,
    hash text NOT NULL UNIQUE,
    name text,
    role text NOT NULL,
    spaces text,
    created_at text NOT NULL,
    revoked_at text
)
"""
_COLUMNS = "id, name, role, spaces, created_at, revoked_at"


class Unauthorized(MnemologError):
    """The request has no key, or one that is unknown or revoked. Send a valid one."""


class Forbidden(MnemologError):
    """The caller may not do this. Use a key that covers it."""


@dataclass(frozen=True)
class Rule:
    """A role in one space or, for a prefix, in every space whose name starts so."""

    role: Role
    space: str
    is_prefix: bool = False

    def covers(self, space: str) -> bool:
        return space.startswith(self.space) if self.is_prefix else space == self.space


@dataclass(frozen=True, kw_only=True)
class Grant:
    """What a caller may do. Each role includes those before it. No `spaces` means all.

    `rules` add to that. Where several cover a space, the highest role counts.
    """

    id: str
    role: Role
    spaces: tuple[str, ...] | None
    rules: tuple[Rule, ...] = ()

    def covers(self, spaces: Collection[str]) -> bool:
        return all(map(self.role_in, spaces))

    def require(self, role: Role, spaces: Collection[str] | None) -> None:
        """Raise Forbidden unless the role is held in all of `spaces`. None is the whole memory."""
        if spaces is None and self.spaces is not None:
            raise Forbidden("This concerns the whole memory, so it needs a key for all spaces.")
        for held in [self.role_in(space) for space in spaces or ()] or [self.role]:
            if held is None:
                raise Forbidden("This key does not cover that space.")
            if ROLES.index(held) < ROLES.index(role):
                raise Forbidden(f"This needs a key with the role {role}, and this one has {held}.")

    def may_write_beside(self, space: str) -> bool:
        """Whether there is any other space that it may write to, as a fork needs."""
        others = self.spaces is None or bool(set(self.spaces) - {space})
        return (others and self.role != "read") or any(
            rule.role != "read" and (rule.is_prefix or rule.space != space) for rule in self.rules
        )

    def role_in(self, space: str) -> Role | None:
        roles = [rule.role for rule in self.rules if rule.covers(space)]
        if self.spaces is None or space in self.spaces:
            roles.append(self.role)
        return max(roles, key=ROLES.index, default=None)


# A caller on loopback, while the memory has never had a key.
OWNER = Grant(id="", role="admin", spaces=None)


@dataclass(frozen=True, kw_only=True)
class Key(Grant):
    name: str | None
    created_at: datetime
    revoked_at: datetime | None


class Keys:
    """Each call asks the database, so a revocation holds at once in every server process."""

    def __init__(self, config: MemoryConfig) -> None:
        self._table = Deployment(config).table("keys", _DDL, durable=True)

    async def create(
        self,
        *,
        role: Role,
        spaces: Sequence[str] | None,
        name: str | None = None,
        rules: Sequence[Rule] = (),
    ) -> tuple[Key, str]:
        """Return the key and its secret, which is not stored and cannot be retrieved later."""
        if not {role, *(rule.role for rule in rules)} <= set(ROLES):
            raise InvalidInput(f"role must be one of: {', '.join(ROLES)}.")
        scope = None if spaces is None else sorted(set(check_names("spaces", spaces)))
        check_names("The spaces and prefixes of rules", [rule.space for rule in rules])
        if scope == [] and not rules:
            raise InvalidInput("A key needs at least one space, or None for all of them.")
        id = secrets.token_hex(6)
        secret = f"{_PREFIX}{id}_{secrets.token_hex(24)}"
        (row,) = await self._table.write(
            f"INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, NULL) RETURNING {_COLUMNS}",
            id,
            _hash(secret),
            None if name is None else check_name("name", name),
            role,
            _stored(scope, rules),
            datetime.now(UTC).isoformat(),
        )
        return _key(row), secret

    async def list(self) -> list[Key]:
        """Oldest first, with the revoked ones."""
        rows = await self._table.read(f"SELECT {_COLUMNS} FROM api_keys")
        return sorted(map(_key, rows), key=lambda key: key.created_at)

    async def revoke(self, id: str) -> Key:
        """Revoke a key by its id or its secret. A repeat changes nothing."""
        if check_name("id", id).startswith(_PREFIX):
            id = id.split("_")[1]
        rows = await self._table.write(
            "UPDATE api_keys SET revoked_at = coalesce(revoked_at, $1) "
            f"WHERE id = $2 RETURNING {_COLUMNS}",
            datetime.now(UTC).isoformat(),
            id,
        )
        if not rows:
            raise NotFound("No key has that id. `mnemolog keys list` shows them.")
        return _key(rows[0])

    async def find(self, secret: str) -> Key | None:
        """The key with this secret, unless it is revoked."""
        rows = await self._table.read(
            f"SELECT {_COLUMNS} FROM api_keys WHERE hash = $1 AND revoked_at IS NULL", _hash(secret)
        )
        return _key(rows[0]) if rows else None

    async def ever_made(self) -> bool:
        """Revoked keys count, so that revoking the last one does not open a server to all."""
        return bool(await self._table.read("SELECT 1 FROM api_keys LIMIT 1"))

    async def close(self) -> None:
        await self._table.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _hash(secret: str) -> str:
    # A secret has 192 random bits, so a slow hash or a salt would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def _stored(spaces: list[str] | None, rules: Sequence[Rule]) -> str | None:
    """One list, in which null is all spaces. An earlier release fails on a rule, and so refuses."""
    if spaces is None and not rules:
        return None
    return json.dumps([*([None] if spaces is None else spaces), *map(asdict, rules)])


def _key(row: tuple[Any, ...]) -> Key:
    id, name, role, spaces, created_at, revoked_at = row
    scope = json.loads(spaces or "[null]")
    return Key(
        id=id,
        name=name,
        role=role,
        spaces=None if None in scope else tuple(each for each in scope if isinstance(each, str)),
        rules=tuple(Rule(**each) for each in scope if isinstance(each, dict)),
        created_at=datetime.fromisoformat(created_at),
        revoked_at=revoked_at and datetime.fromisoformat(revoked_at),
    )
