"""A graph as Mermaid and as GraphML. Names stay text in both."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from mnemolog.projections.semantic.entities import Entity, Relationship

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_KEYS = ("type", "name", "label", "properties")


class Drawable(Protocol):
    @property
    def entities(self) -> Sequence[Entity]: ...

    @property
    def relationships(self) -> Sequence[Relationship]: ...


def mermaid(graph: Drawable) -> str:
    numbers = _numbers(graph)
    lines = ["flowchart LR"]
    for number, entity in enumerate(graph.entities):
        label = f"{_label(entity.id, entity.properties)} ({entity.type})"
        lines.append(f'    n{number}["{_inert(label)}"]')
    for each in graph.relationships:
        lines.append(f'    n{numbers[each.start]} -->|"{_inert(each.type)}"| n{numbers[each.end]}')
    return "\n".join(lines) + "\n"


def graphml(graph: Drawable) -> str:
    """Properties are one JSON text, because GraphML's own values cannot nest."""
    from xml.etree import ElementTree as Xml

    def describe(element: Xml.Element, properties: Mapping[str, Any], **data: str) -> None:
        for key, text in (data | {"properties": json.dumps(properties)}).items():
            Xml.SubElement(element, "data", key=key).text = _NOT_XML.sub("\ufffd", text)

    numbers = _numbers(graph)
    root = Xml.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key in _KEYS:
        named = {"id": key, "for": "all", "attr.name": key, "attr.type": "string"}
        Xml.SubElement(root, "key", named)
    body = Xml.SubElement(root, "graph", edgedefault="directed")
    for number, entity in enumerate(graph.entities):
        node, label = (
            Xml.SubElement(body, "node", id=f"n{number}"),
            _label(entity.id, entity.properties),
        )
        describe(node, entity.properties, type=entity.type, name=entity.id, label=label)
    for each in graph.relationships:
        ends = {"source": f"n{numbers[each.start]}", "target": f"n{numbers[each.end]}"}
        describe(
            Xml.SubElement(body, "edge", ends), each.properties, type=each.type, label=each.type
        )
    Xml.indent(root)
    return str(Xml.tostring(root, encoding="us-ascii", xml_declaration=True), "ascii") + "\n"


def _numbers(graph: Drawable) -> dict[tuple[str, str], int]:
    return {(entity.type, entity.id): number for number, entity in enumerate(graph.entities)}


def _label(id: str, properties: Mapping[str, Any]) -> str:
    name = properties.get("name")
    return name if isinstance(name, str) and name else id


def _inert(text: str) -> str:
    """Whatever Mermaid could take for markup becomes one of its character codes."""
    return re.sub(r"[^\w (),.'-]", lambda found: f"#{ord(found[0])};", " ".join(text.split()))
