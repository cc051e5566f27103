"""mnemolog's complete export. Its records are ordinary rows, and its other lines are *parts*."""

from collections.abc import Iterator, Mapping
from typing import Any

from mnemolog.errors import InvalidInput
from mnemolog.events.base import MemorySave
from mnemolog.events.derived import FactRetracted, FactsExtracted, FactStated, SummaryMade
from mnemolog.events.saves import (
    ContextSaved,
    ConversationCleared,
    EntityCreated,
    ErrorRecorded,
    RelationshipCreated,
    SkillExecuted,
    TaskCreated,
    TaskStatusUpdated,
)
from mnemolog.events.values import digest
from mnemolog.producers.drafts import Draft
from mnemolog.producers.importers.items import Fault, Part, Row

VERSION = 1

# What a chat model made of some records.
DERIVED: dict[str, type[MemorySave]] = {"reading": FactsExtracted, "summary": SummaryMade}
_WRITTEN = ("clear", "retraction", "conversation", "task", "entity", "relationship", "statement")
# These follow from the rest, or are about the space's past.
_ONLY_TO_READ = ("fact", "profile", "event", "query")


class OwnExport:
    """Follows one file, which may hold several exports."""

    def __init__(self) -> None:
        self._is_within = False

    def takes(self, value: dict[str, Any]) -> bool:
        kinds = (*DERIVED, *_WRITTEN, *_ONLY_TO_READ, "end")
        return "mnemolog_export" in value or (self._is_within and value.get("kind") in kinds)

    def rows(self, where: str, value: dict[str, Any]) -> Iterator[Row]:
        if "mnemolog_export" in value:
            self.check_ended()
            if value["mnemolog_export"] != VERSION:
                raise Fault("it is an export of a later release. Upgrade mnemolog.", where)
        self._is_within = value.get("kind") != "end"
        if value.get("kind") in (*DERIVED, *_WRITTEN):
            yield Part(where, value)

    def check_ended(self) -> None:
        if self._is_within:
            raise Fault("the export lacks its last line, so it was cut short. Export it again.")


def part_drafts(
    part: Mapping[str, Any], ttls: Mapping[str, float], source: str | None
) -> list[Draft]:
    """Each has an item that is the same on every import. A derived one has no real origins yet."""
    try:
        if cls := DERIVED.get(part["kind"]):
            known = cls.model_fields.keys() - MemorySave.model_fields.keys() - {"usage"}
            fields = {name: part[name] for name in part if name in known}
            origins = [{"item": item, "event": "unknown"} for item in dict(**part["of"])]
            return [Draft(cls, fields | {"origins": origins})]
        return [
            Draft(cls, {**fields, "item": fields.get("item") or digest(part, n), "source": source})
            for n, (cls, fields) in enumerate(_writes(part, ttls))
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput(f"this {part['kind']} is damaged. Export it again.") from error


def _writes(part: Mapping[str, Any], ttls: Mapping[str, float]) -> Iterator[Draft]:
    match part["kind"]:
        case "clear":
            yield Draft(
                ConversationCleared, {"conversation": part["conversation"], "item": part["id"]}
            )
        case "retraction":
            yield Draft(FactRetracted, {"record": part["record"], "claim": part["claim"]})
        case "statement":
            yield Draft(FactStated, {"item": part["id"], "at": part["at"], "claim": part["claim"]})
        case "conversation":
            held = {name: part[name] for name in ("context", "preferences")}
            yield Draft(
                ContextSaved, held | {"conversation": part["id"], "ttl": ttls["short_term"]}
            )
        case "entity":
            named = {"entity_type": part["type"], "entity_id": part["id"]}
            yield Draft(EntityCreated, named | {"properties": part["properties"]})
        case "relationship":
            ends = {
                f"{end}_{key}": part[end][key] for end in ("from", "to") for key in ("type", "id")
            }
            fields = {"relationship_type": part["type"], "properties": part["properties"]}
            yield Draft(RelationshipCreated, ends | fields)
        case "task":
            yield from _task(part, ttls["working"])


def _task(task: Mapping[str, Any], ttl: float) -> Iterator[Draft]:
    made = {name: task[name] for name in ("task_type", "conversation")}
    yield Draft(TaskCreated, made | {"item": task["id"], "ttl": ttl})
    its = {"task": task["id"], "ttl": ttl}
    for step in task["executed_skills"]:
        fields = {name: step[name] for name in ("at", "skill", "result")}
        yield Draft(SkillExecuted, its | fields | {"item": step["id"]})
    for step in task["errors"]:  # An error takes note of the step that the task is at.
        yield Draft(
            TaskStatusUpdated, its | {"status": task["status"], "current_step": step["step"]}
        )
        yield Draft(
            ErrorRecorded, its | {"item": step["id"], "at": step["at"], "error": step["error"]}
        )
    last = {name: task[name] for name in ("status", "current_step", "intermediate_results")}
    yield Draft(TaskStatusUpdated, its | last)
