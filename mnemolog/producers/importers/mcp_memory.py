"""The file of the Model Context Protocol's reference memory server: entities and relations."""

from collections.abc import Iterator
from typing import Any

from mnemolog.producers.importers.items import Fault, Part, Row

# A model wrote it, so it gives no instruction.
_ABOUT = {"source": "mcp"}


def is_mcp_memory(value: dict[str, Any]) -> bool:
    keys = value.keys()
    return keys >= {"name", "entityType", "observations"} or keys >= {"from", "to", "relationType"}


class McpMemory:
    """The graph, and a note for each observation and relation, by which a search finds it."""

    def __init__(self) -> None:
        self._types: dict[str, str] = {}

    def rows(self, where: str, value: dict[str, Any]) -> Iterator[Row | Fault]:
        is_entity = "entityType" in value
        keys = ("name", "entityType") if is_entity else ("from", "relationType", "to")
        names, said = [value[key] for key in keys], value["observations"] if is_entity else []
        if not isinstance(said, list) or not all(isinstance(s, str) for s in names + said):
            yield Fault("its names and observations are not all strings. Make them strings.", where)
        elif is_entity:
            yield from self._entity(where, names[0], names[1], said)
        else:
            yield from self._relation(where, *names)

    def _entity(self, where: str, name: str, type: str, said: list[str]) -> Iterator[Row]:
        self._types[name] = type
        yield Part(where, {"kind": "entity", "type": type, "id": name, "properties": {}})
        about = {"kind": "note", "entity": name, "entity_type": type}
        for text in [f": {each}" for each in said if each.strip()] or [""]:
            yield Row(where, about | {"text": f"{name} ({type}){text}"}, _ABOUT)

    def _relation(self, where: str, start: str, type: str, end: str) -> Iterator[Row]:
        text = f"{start} {type.replace('_', ' ')} {end}"
        yield Row(where, {"kind": "note", "text": text, "entity": start}, _ABOUT)
        if self._types.keys() >= {start, end}:
            first, second = ({"type": self._types[name], "id": name} for name in (start, end))
            link = {"from": first, "type": type, "to": second, "properties": {}}
            yield Part(where, {"kind": "relationship"} | link)
