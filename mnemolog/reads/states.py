"""Reading the states of a user's own projection."""

from collections.abc import Iterable, Sequence

from mnemolog.errors import NotFound
from mnemolog.projections.base import BOOKKEEPING, Projection, State, intact, load
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import View


def find_kind(projections: Iterable[Projection], kind: object) -> tuple[Projection, type[State]]:
    own = {
        cls.KIND: (projection, cls)
        for projection in projections
        if projection.tier is None
        for cls in projection.states
        if not cls.KIND.startswith(BOOKKEEPING)
    }
    name = getattr(kind, "KIND", kind)
    if not isinstance(name, str) or name not in own:
        known = (
            f"Use: {', '.join(own)}."
            if own
            else "Pass yours as Memory(config, projections=[...]), or name them in the settings."
        )
        raise NotFound(f"No projection of this memory has states of the kind {name!r}. {known}")
    return own[name]


async def read_states(
    reading: Reading,
    view: View,
    projection: Projection,
    cls: type[State],
    names: Sequence[str] | None,
) -> dict[str, State]:
    """In the order of `names`, or else of their own names. None that has expired."""
    store, scope, *_ = await reading.open(view, projection.name)
    if names is None:
        stored = await store.scan(scope)
        found = {key.name: intact(cls, s) for key, s in stored.items() if key.kind == cls.KIND}
    else:
        found = await load(store, scope, cls, names)
    now = view.now()
    ordered = sorted(found) if names is None else names
    return {name: found[name] for name in ordered if name in found and found[name].is_live(now)}
