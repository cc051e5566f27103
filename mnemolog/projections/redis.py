"""The Store port over Redis: a hash for each kind of state in each space.

Every key of a store has the same hash tag, so one script changes states and checkpoint together.
No key has a TTL: a commit collects expired states by the log's time, from a sorted set.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from mnemolog.drivers.redis import Redis
from mnemolog.projections.base import Address, Commit, Counts, Key, Projection, Scope, State, Swap

_LAYOUT = 1
_PAGE = 1000
# How many hashes an estimate looks at. Each holds one space's states of one kind.
_SAMPLED = 1000
# What one commit collects beyond its own size, so that no script holds the server for long.
_COLLECTED = 10_000

# A failing script keeps its earlier writes, so it compares first and moves the register last.
# In ARGV a register's value has a leading "=", and "" stands for absent.
_COMPARE = """
local held = redis.call('HGET', KEYS[1], ARGV[1])
if (held and '=' .. held or '') ~= ARGV[2] then return 0 end
"""
_MOVE = """
if ARGV[3] == '' then redis.call('HDEL', KEYS[1], ARGV[1])
else redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]:sub(2)) end
return 1
"""
# ARGV[5] is the changes as NUL-ended fields, since the client is slow to send many arguments.
# Neither a name nor JSON holds a NUL.
_CHANGE = r"""
local hashes, expiries, prefix, changes = KEYS[2], KEYS[3], ARGV[4], ARGV[5]
local at, touched = 1, {}

local function field()
  local from = at
  at = changes:find('\0', from, true) + 1
  return changes:sub(from, at - 2)
end

local function change(hash, name, state, expiry)
  touched[hash] = true
  if state == '' then redis.call('HDEL', prefix .. hash, name)
  else redis.call('HSET', prefix .. hash, name, state) end
  if expiry == '' then redis.call('ZREM', expiries, hash .. '\0' .. name)
  else redis.call('ZADD', expiries, expiry, hash .. '\0' .. name) end
end

while at <= #changes do change(field(), field(), field(), field()) end
local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. ARGV[6], 'LIMIT', 0, ARGV[7])
for _, member in ipairs(expired) do
  local split = member:find('\0', 1, true)
  change(member:sub(1, split - 1), member:sub(split + 1), '', '')
end
for hash in pairs(touched) do
  redis.call(redis.call('EXISTS', prefix .. hash) == 1 and 'SADD' or 'SREM', hashes, hash)
end
"""
_SWAP = _COMPARE + _MOVE
_COMMIT = _COMPARE + _CHANGE + _MOVE


class RedisStore:
    """The caller owns the connection and closes it."""

    def __init__(
        self, projection: Projection, redis: Redis, *, prefix: str, namespace: str
    ) -> None:
        self.projection = projection
        self._redis = redis
        self._root = f"{prefix}:{{{namespace}}}"
        self._registers = f"{self._root}:registers"

    async def init(self) -> None:
        await self._redis.check()
        await self.registers([])
        await self.swap(Swap("layout", None, str(_LAYOUT)))

    async def registers(self, names: Sequence[str]) -> list[str | None]:
        layout, *values = await self._redis.call("HMGET", self._registers, "layout", *names)
        self._redis.server.check_layout(int(layout or 0), _LAYOUT)
        return [None if value is None else value.decode() for value in values]

    async def swap(self, swap: Swap) -> bool:
        return bool(await self._redis.call("EVAL", _SWAP, 1, self._registers, *_arguments(swap)))

    async def load(self, generation: int, addresses: Collection[Address]) -> dict[Address, State]:
        groups: dict[str, list[Address]] = defaultdict(list)
        for address in addresses:
            groups[f"{generation}:{address.key.kind}:{address.space}"].append(address)
        replies = await self._redis.calls(
            [
                ("HMGET", f"{self._root}:{name}", *(address.key.name for address in group))
                for name, group in groups.items()
            ]
        )
        return {
            address: self.projection.decode(address.key.kind, data)
            for group, reply in zip(groups.values(), replies, strict=True)
            for address, data in zip(group, reply, strict=True)
            if data is not None
        }

    async def commit(self, commit: Commit) -> bool:
        changes = []
        for (space, (kind, name)), state in commit.changes.items():
            data = state.model_dump_json() if state else ""
            expiry = state.expiry.timestamp() if state and state.expiry else ""
            changes.append(f"{kind}:{space}\0{name}\0{data}\0{expiry}\0")
        prefix = f"{self._root}:{commit.generation}:"
        keys = (self._registers, f"{prefix}hashes", f"{prefix}expiries-{commit.partition}")
        before = commit.collect_before.timestamp() if commit.collect_before else "-inf"
        arguments = (prefix, "".join(changes), before, len(changes) + _COLLECTED)
        return bool(
            await self._redis.call(
                "EVAL", _COMMIT, len(keys), *keys, *_arguments(commit.checkpoint), *arguments
            )
        )

    async def scan(self, scope: Scope) -> dict[Key, State]:
        states = {}
        for kind in (cls.KIND for cls in self.projection.states):
            key = f"{self._root}:{scope.generation}:{kind}:{scope.space}"
            async for page in self._pages(("HSCAN", key)):
                for name, data in page.items():
                    states[Key(kind, name.decode())] = self.projection.decode(kind, data)
        return states

    async def spaces(self, generation: int) -> list[str]:
        return sorted({name.partition(":")[2] for name in await self._hashes(generation)})

    async def counts(self, generation: int) -> dict[str, int]:
        return await self._sizes(generation, await self._hashes(generation))

    async def estimate(self, generation: int) -> Counts:
        names, weight = await self._some_hashes(generation)
        sizes = await self._sizes(generation, names)
        return Counts({kind: round(size * weight) for kind, size in sizes.items()}, weight == 1)

    async def _sizes(self, generation: int, names: Sequence[str]) -> dict[str, int]:
        counts = Counter[str]()
        for start in range(0, len(names), _PAGE):
            page = names[start : start + _PAGE]
            sizes = await self._redis.calls(
                [("HLEN", f"{self._root}:{generation}:{n}") for n in page]
            )
            for name, size in zip(page, sizes, strict=True):
                counts[name.partition(":")[0]] += size
        return dict(+counts)

    async def scrub(self, spaces: Collection[str]) -> None:
        """No key keeps a deleted state. Wiping the server's files is left to its operator."""

    async def drop(self, generation: int) -> None:
        async for keys in self._pages(("SCAN",), "MATCH", f"{self._root}:{generation}:*"):
            if keys:
                await self._redis.call("UNLINK", *keys)

    async def close(self) -> None:
        pass

    async def _hashes(self, generation: int) -> list[str]:
        """Each is named `kind:space`."""
        pages = self._pages(("SSCAN", f"{self._root}:{generation}:hashes"))
        return list({name.decode() async for page in pages for name in page})

    async def _some_hashes(self, generation: int) -> tuple[list[str], float]:
        """All, or some picked by chance, and how many each stands for."""
        key = f"{self._root}:{generation}:hashes"
        total, names = await self._redis.calls([("SCARD", key), ("SRANDMEMBER", key, _SAMPLED)])
        return [name.decode() for name in names], total / len(
            names
        ) if total > _SAMPLED and names else 1

    async def _pages(self, command: Sequence[str], *options: str) -> AsyncIterator[Any]:
        cursor = 0
        while True:
            cursor, page = await self._redis.call(*command, cursor, *options, "COUNT", _PAGE)
            yield page
            if not cursor:
                return


def _arguments(swap: Swap) -> tuple[str, ...]:
    values = ("" if value is None else f"={value}" for value in (swap.expected, swap.value))
    return swap.register, *values
