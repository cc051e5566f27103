"""The graph in Neo4j, as labelled nodes and typed relationships.

Every node has the label `_Mnemolog` and a unique `_key`, `namespace/generation/space/kind/name`,
whose one index also serves every scan. `_state` holds a state exactly; the other properties are
for people. Labels, types and properties are parameters, and never part of a statement's text.
"""

import json
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from mnemolog.caches import memoized
from mnemolog.drivers.neo4j import Neo4j
from mnemolog.drivers.rounds import joined
from mnemolog.events.values import digest
from mnemolog.projections import base
from mnemolog.projections.base import (
    Address,
    Commit,
    Counts,
    Damaged,
    Key,
    Scope,
    State,
    Swap,
    intact,
)
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.graph import Edge, Node, Ref

_LAYOUT = 1
_PAGE = 2000
# Neo4j never forgets a property's name, so a map keyed by data must not become properties whole.
_PROPERTIES = 64
_PROPERTY_NAME = 100

_CONSTRAINT = (
    "CREATE CONSTRAINT mnemolog_key IF NOT EXISTS FOR (n:_Mnemolog) REQUIRE n._key IS UNIQUE"
)

# Reads see other transactions' commits, so the register is locked, by a write, before comparing.
_SWAP = """
MERGE (register:_Mnemolog {_key: $in.register})
SET register._lock = true REMOVE register._lock
WITH register
WHERE register._value = $in.expected OR (register._value IS NULL AND $in.expected IS NULL)
SET register._value = $in.value
WITH register
"""

# No index spans relationship types, so an edge's state is also a node, with its start in `_from`.
# A missing end is a node with no `_state`, and no label of its own, which goes with its last edge.
_COMMIT = f"""{_SWAP}
CALL () {{
    UNWIND $in.unlinked AS key MATCH (node:_Mnemolog {{_key: key}})
    WITH node._from AS start, collect(key) AS keys
    MATCH (from:_Mnemolog {{_key: start}})-[edge]->(to) USING INDEX from:_Mnemolog(_key)
    WHERE edge._key IN keys
    DELETE edge
    RETURN collect(from._key) + collect(to._key) AS ends
}}
CALL () {{
    UNWIND $in.deleted AS key MATCH (node:_Mnemolog {{_key: key}})
    REMOVE node:$([label IN labels(node) WHERE label <> '_Mnemolog'])
    SET node = {{_key: key}}
}}
CALL () {{
    UNWIND $in.nodes AS row MERGE (node:_Mnemolog {{_key: row.properties._key}})
    SET node = row.properties SET node:$(row.labels)
}}
CALL () {{
    UNWIND $in.edges AS row
    MERGE (from:_Mnemolog {{_key: row.from}}) MERGE (to:_Mnemolog {{_key: row.to}})
    CREATE (from)-[edge:$(row.type)]->(to) SET edge = row.properties
}}
CALL (ends) {{
    UNWIND ends + $in.deleted AS key WITH DISTINCT key MATCH (node:_Mnemolog {{_key: key}})
    WHERE node._state IS NULL AND COUNT {{ (node)--() }} = 0
    DELETE node
}}
RETURN 1
"""

# As one row, because the driver takes long over each.
_LOOK_UP = """
UNWIND $in.keys AS key MATCH (node:_Mnemolog {_key: key})
WITH key, coalesce(node._state, node._value) AS held WHERE held IS NOT NULL
RETURN collect([key, held])
"""

# With no hint, a plan made while the graph was small would scan all relationships for each key.
_EDGES = """
UNWIND $in.keys AS key
MATCH (node:_Mnemolog {{_key: key}}){pattern}() USING INDEX node:_Mnemolog(_key)
WHERE edge._state IS NOT NULL AND ($in.types IS NULL OR type(edge) IN $in.types)
RETURN edge._state
"""

_RANGE = "MATCH (node:_Mnemolog) WHERE node._key > $in.after AND node._key < $in.before"
_PAGED = f"{_RANGE} WITH node ORDER BY node._key LIMIT {_PAGE} RETURN node._key, node._state"
# As one row, since the driver spends longer on a row than on its strings.
_GATHERED = f"""{_RANGE} WITH node ORDER BY node._key LIMIT {_PAGE}
RETURN count(*), max(node._key), collect(node._state)
"""
_FIRST_FEW = f"""{_RANGE} WITH node ORDER BY node._key LIMIT $in.limit
WITH split(node._key, '/') AS path, node._state IS NOT NULL AS held
RETURN path[3], count(CASE WHEN held THEN 1 END), count(*), count(DISTINCT path[2]), max(path[2])
"""
# How many spaces it takes to tell the size of the rest.
_FAIR_SAMPLE = 30
_LEAVING = "[(node)-[edge]->() | edge._key]"


class Neo4jGraphStore:
    """The caller owns the connection pool and closes it. No state of the graph expires."""

    def __init__(self, neo4j: Neo4j, *, namespace: str) -> None:
        self.projection = SEMANTIC
        self._neo4j = neo4j
        self._namespace = namespace

    async def init(self) -> None:
        await self._neo4j.check()
        await self.registers([])
        await self.swap(Swap("layout", None, str(_LAYOUT)))

    async def registers(self, names: Sequence[str]) -> list[str | None]:
        keys = [self._register(name) for name in ("layout", *names)]
        layout, *values = await joined(self._look_up, keys)
        self._neo4j.server.check_layout(int(layout or 0), _LAYOUT)
        return values

    async def swap(self, swap: Swap) -> bool:
        return await self._write(f"{_SWAP} RETURN 1", swap)

    async def load(self, generation: int, addresses: Collection[Address]) -> dict[Address, State]:
        asked = {self._key(Scope(generation, a.space), a.key): a for a in addresses}
        held = await joined(self._look_up, list(asked))
        return {
            address: self.projection.decode(address.key.kind, data)
            for address, data in zip(asked.values(), held, strict=True)
            if data is not None
        }

    async def commit(self, commit: Commit) -> bool:
        unlinked, deleted, nodes, edges = [], [], [], []
        for (space, key), state in commit.changes.items():
            scope = Scope(commit.generation, space)
            name = self._key(scope, key)
            if key.kind == Edge.KIND:
                unlinked.append(name)
            if state is None:
                deleted.append(name)
                continue
            own = {"_key": name, "_space": space, "_state": state.model_dump_json()}
            placed = own | {"_namespace": self._namespace, "_generation": scope.generation}
            if isinstance(state, Edge):
                start, type, end = state.link
                ends = {"from": self._entity(scope, start), "to": self._entity(scope, end)}
                edges.append(ends | {"type": type, "properties": _shown(state.properties) | placed})
                nodes.append({"labels": [], "properties": own | {"_from": ends["from"]}})
            elif isinstance(state, Node):
                properties = _shown(state.properties) | {"id": state.ref.id} | placed
                nodes.append({"labels": [state.ref.type], "properties": properties})
            else:
                nodes.append({"labels": [], "properties": own})
        return await self._write(
            _COMMIT,
            commit.checkpoint,
            patience=1 + len(commit.changes) // _PAGE,
            unlinked=unlinked,
            deleted=deleted,
            nodes=nodes,
            edges=edges,
        )

    async def scan(self, scope: Scope) -> dict[Key, State]:
        """An edge whose relationship is gone is given as `Damaged`."""
        prefix = self._prefix(scope)
        states: dict[Key, State] = {}
        linked = set()
        async for key, data, leaving in self._rows(f"{_PAGED}, {_LEAVING}", prefix):
            linked.update(leaving)
            if data is not None:
                kind, name = key.removeprefix(prefix).split("/", 1)
                states[Key(kind, name)] = self.projection.decode(kind, data)
        for key, state in states.items():
            # Asked again, because a commit may have come between two pages.
            if isinstance(state, Edge) and self._key(scope, key) not in linked:
                link = state.link
                found = await self.edges(scope, [link.start], direction="out", types=[link.type])
                if not any(edge.link == link for edge in found):
                    states[key] = Damaged()
        return states

    async def of_kind(self, scope: Scope, kind: str, *, prefix: str = "") -> list[State]:
        bounds, states = _under(f"{self._prefix(scope)}{kind}/{prefix}"), list[State]()
        while True:
            [[size, bounds["after"], page]] = await self._neo4j.run(_GATHERED, **bounds)
            states += (self.projection.decode(kind, data) for data in page)
            if size < _PAGE:
                return states

    async def edges(
        self,
        scope: Scope,
        refs: Collection[Ref],
        *,
        direction: Literal["out", "in"],
        types: Collection[str] | None,
    ) -> list[Edge]:
        rows = await self._neo4j.run(
            _EDGES.format(pattern="-[edge]->" if direction == "out" else "<-[edge]-"),
            keys=list({self._entity(scope, ref) for ref in refs}),
            types=None if types is None else list(types),
        )
        return [intact(Edge, SEMANTIC.decode(Edge.KIND, data)) for (data,) in rows]

    async def spaces(self, generation: int) -> list[str]:
        rows = await self._neo4j.run(
            f"{_RANGE} AND node._state IS NOT NULL RETURN DISTINCT node._space",
            **_under(f"{self._namespace}/{generation}/"),
        )
        return [space for (space,) in rows]

    async def counts(self, generation: int) -> dict[str, int]:
        rows = await self._neo4j.run(
            f"{_RANGE} AND node._state IS NOT NULL RETURN split(node._key, '/')[3], count(*)",
            **_under(f"{self._namespace}/{generation}/"),
        )
        return dict(rows)

    async def estimate(self, generation: int) -> Counts:
        """Spaces stand in the order of their digests, so the first few are a fair sample."""
        rows = await self._neo4j.run(
            _FIRST_FEW, limit=base.COUNTED + 1, **_under(f"{self._namespace}/{generation}/")
        )
        counts = {kind: count for kind, count, *_ in rows if count}
        if sum(row[2] for row in rows) <= base.COUNTED:
            return Counts(counts)
        if max(row[3] for row in rows) < _FAIR_SAMPLE:
            return Counts(await self.counts(generation))
        share = int(max(row[4] for row in rows), 16) / 16**32
        return Counts(
            {kind: round(count / share) for kind, count in counts.items()}, is_exact=False
        )

    async def scrub(self, spaces: Collection[str]) -> None:
        """No query can reach a deleted state. Wiping the server's files is left to its operator."""

    async def drop(self, generation: int) -> None:
        cypher = f"{_RANGE} WITH node LIMIT {_PAGE} DETACH DELETE node RETURN count(*)"
        while await self._neo4j.run(cypher, **_under(f"{self._namespace}/{generation}/")) != [[0]]:
            pass

    async def close(self) -> None:
        pass

    async def _look_up(self, groups: Sequence[list[str]]) -> list[list[str | None]]:
        """What each key's node holds, be it a register or a state. They are read in order."""
        keys = [key for group in groups for key in group]
        [[pairs]] = await self._neo4j.run(_LOOK_UP, patience=1 + len(keys) // _PAGE, keys=keys)
        held = dict(pairs)
        return [list(map(held.get, group)) for group in groups]

    async def _write(self, cypher: str, swap: Swap, **values: Any) -> bool:
        if swap.expected is None:
            # A first write may be to a new server, where nothing yet stops MERGE making duplicates.
            await self._neo4j.run(_CONSTRAINT)
        values |= {"expected": swap.expected, "value": swap.value}
        return bool(await self._neo4j.run(cypher, register=self._register(swap.register), **values))

    async def _rows(self, cypher: str, prefix: str) -> AsyncIterator[list[Any]]:
        bounds = _under(prefix)
        while True:
            rows = await self._neo4j.run(cypher, **bounds)
            for row in rows:
                yield row
            if len(rows) < _PAGE:
                return
            bounds["after"] = rows[-1][0]

    def _register(self, name: str) -> str:
        return f"{self._namespace}/registers/{name}"

    def _prefix(self, scope: Scope) -> str:
        return f"{self._namespace}/{scope.generation}/{_token(scope.space)}/"

    def _key(self, scope: Scope, key: Key) -> str:
        return f"{self._prefix(scope)}{key.kind}/{key.name}"

    def _entity(self, scope: Scope, ref: Ref) -> str:
        return self._key(scope, Node.key(ref.name))


@memoized(1024)
def _token(space: str) -> str:
    return digest(space)


def _under(prefix: str) -> dict[str, Any]:
    """The bounds of the keys that start with a prefix."""
    return {"after": prefix, "before": prefix[:-1] + chr(ord(prefix[-1]) + 1)}


def _shown(properties: Mapping[str, Any]) -> dict[str, Any]:
    """The properties as Neo4j can hold them: what is not a plain value or list becomes JSON."""
    named = (
        (name, value)
        for name, value in properties.items()
        if value is not None and 0 < len(name) <= _PROPERTY_NAME
        if name[0] != "_" and "\0" not in name
    )
    return {
        name: value if _is_plain(value) else json.dumps(value, ensure_ascii=False)
        for name, value in islice(named, _PROPERTIES)
    }


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    types = set(map(type, items))
    if types == {int}:
        return all(item < 2**63 for item in items)
    return len(types) <= 1 and types <= {str, float, bool}
