"""The file of the Model Context Protocol's reference memory server: entities and relations."""

from collections.abc import Iterator
from typing import Any

from mnemolog.producers.importers.items import Fault, Row

# A model wrote it, so it gives no instruction.
_ABOUT = {"source": "mcp"}


def is_mcp_memory(value: dict[str, Any]) -> bool:
    keys = value.keys()
    return keys >= {"name", "entityType", "observations"} or keys >= {"from", "to", "relationType"}


def mcp_rows(where: str, value: dict[str, Any]) -> Iterator[Row | Fault]:
    """A note for each observation and relation, which names what it is about."""
    is_entity = "entityType" in value
    names = [
        value[k] for k in (("name", "entityType") if is_entity else ("from", "relationType", "to"))
    ]
    observations = value["observations"] if is_entity else []
    if not isinstance(observations, list) or not all(
        isinstance(s, str) for s in names + observations
    ):
        yield Fault("its names and observations are not all strings. Make them strings.", where)
    elif is_entity:
        name, kind = names
        about = {"kind": "note", "entity": name, "entity_type": kind}
        for text in [f": {each}" for each in observations if each.strip()] or [""]:
            yield Row(where, about | {"text": f"{name} ({kind}){text}"}, _ABOUT)
    else:
        text = f"{names[0]} {names[1].replace('_', ' ')} {names[2]}"
        yield Row(where, {"kind": "note", "text": text, "entity": names[0]}, _ABOUT)
