"""The names by which the history index finds an event.

An item's name is its id, which holds no NUL. Every other kind of name starts with one.
"""

from hashlib import blake2b
from zlib import crc32

from mnemolog.events.base import Control, Derived, MemorySave, Write
from mnemolog.events.derived import FactsExtracted
from mnemolog.events.saves import (
    EntityCreated,
    Erased,
    ForkBegun,
    RelationshipCreated,
    Reverted,
    SavedUntil,
)
from mnemolog.events.values import digest

# Of each rollback and each mark of a fork, which may bear on any event.
SWEEPING = "\0\0sweeping"
# Under the space that was forked, of the event that begins the fork in another.
FORKS = "\0\0forks"
# Of each save of a note that expires.
EXPIRING = "\0\0expiring"


def conversation_name(conversation: str) -> str:
    return f"\0{conversation}"


def event_name(id: str) -> str:
    """Of the event with this id, and of what was derived from it."""
    return f"\0\0event {id}"


def revert_name(id: str) -> str:
    """Of the reverts that name the event with this id."""
    return f"\0\0revert {id}"


def source_name(source: str) -> str:
    return f"\0\0source {source}"


def is_item(name: str) -> bool:
    return not name.startswith("\0")


def items_of(event: MemorySave) -> list[str]:
    """The records and tasks that an event is about, the nearest first."""
    fields = vars(event)
    if "origins" in fields:
        return [origin.item for origin in fields["origins"]]
    if "record" in fields:
        return [fields["record"]]
    if about := fields.get("task") or fields.get("decision"):
        return [about, fields["item"]]
    return [fields["item"]] if "item" in fields else []


def owners_of(event: MemorySave) -> list[str]:
    """Its items, less the id that a step or some feedback has of its own."""
    return items_of(event) if isinstance(event, Derived) else items_of(event)[:1]


def names_of(event: MemorySave) -> list[str]:
    """Its items and its conversation."""
    names, conversation = items_of(event), vars(event).get("conversation")
    return names if conversation is None else [*names, conversation_name(conversation)]


def subjects_of(event: MemorySave) -> list[str]:
    """Its items. Each declaration has an item of its own, so it goes by what it declares."""
    if isinstance(event, EntityCreated):
        return [f"\0\0entity {digest(event.entity_type, event.entity_id)}"]
    if isinstance(event, RelationshipCreated):
        ends = event.from_type, event.from_id, event.to_type, event.to_id
        return [f"\0\0relationship {digest(event.relationship_type, *ends)}"]
    return items_of(event)


def index_names(event: MemorySave) -> set[str]:
    """Those above, and any other id by which a revert or an erase can take it."""
    names = {event_name(event.id), *names_of(event)}
    if isinstance(event, Write):
        names.add(event.item)
        if event.source is not None:
            names.add(source_name(event.source))
        if isinstance(event, SavedUntil):
            names.add(EXPIRING)
        elif isinstance(event, EntityCreated):
            names.update(subjects_of(event), _entity_ids(event.entity_type, event.entity_id))
        elif isinstance(event, RelationshipCreated):
            names.update(subjects_of(event), _entity_ids(event.from_type, event.from_id))
            names.update(_entity_ids(event.to_type, event.to_id))
    elif isinstance(event, Derived):
        names.update(event_name(origin.event) for origin in event.origins)
        if isinstance(event, FactsExtracted) and event.reread:
            names.add(event.reread)
    elif isinstance(event, Reverted):
        names.update(map(revert_name, event.events))
    elif isinstance(event, Control) and not isinstance(event, Erased):
        names.add(SWEEPING)
    return names


def key_of(space: str, name: str) -> int:
    """What an index stores for a name. Two may share a key, so a reader checks what it finds.

    Its first bytes are the space's, so that a space's keys are near each other in an index.
    """
    own, spelled = space.encode(), name.encode(errors="surrogatepass")
    key = crc32(own).to_bytes(4)[:3] + blake2b(b"%b\0%b" % (own, spelled), digest_size=5).digest()
    return int.from_bytes(key, signed=True)


def keys_of(event: MemorySave) -> list[int]:
    keys = [key_of(event.space, name) for name in index_names(event)]
    return [*keys, key_of(event.origin, FORKS)] if isinstance(event, ForkBegun) else keys


def _entity_ids(type: str, id: str) -> tuple[str, str]:
    return id, f"{type}:{id}"
