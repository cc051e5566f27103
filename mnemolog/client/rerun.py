"""Running a recorded read again with its own arguments, on some state of its spaces."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from mnemolog.client.search import AsyncSearch, AsyncSimilarDecisions
from mnemolog.client.space import AsyncSpace
from mnemolog.context.windows import OWN, from_description
from mnemolog.events.queries import MemoryQuery
from mnemolog.reads.context.record import OPERATION as BUILD_CONTEXT
from mnemolog.reads.views import Past, View
from mnemolog.runtime.engine import Engine

SEARCHES = ("search", "long_term.retrieve_similar_decisions")


class NotRun(Exception):
    """The record lacks something that the read needs. The message is for the user."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"It was not run again: {reason}")


class _Searches(AsyncSearch, AsyncSimilarDecisions):
    def __init__(self, engine: Engine, views: Sequence[View]) -> None:
        self._engine = engine
        self._over = views

    async def _views(self) -> Sequence[View]:
        return self._over


async def run_again(
    engine: Engine, query: MemoryQuery, views: Mapping[str, Past]
) -> tuple[Any, MemoryQuery]:
    """Return the read's result, and its new record, which is not published."""
    path, arguments, own = query.operation.split("."), _arguments(query), views[query.space]
    own.others = {space: view for space, view in views.items() if view is not own}
    own.external_hits = query.details.get("external", [])
    if query.operation in SEARCHES:
        read: Any = getattr(_Searches(engine, list(views.values())), path[-1])
    else:
        read = AsyncSpace(engine, own)
        for name in path:
            read = getattr(read, name, None)
    try:
        inspect.signature(read).bind(**arguments)
    except TypeError:
        raise NotRun(f"this release has no {query.operation} with these arguments.") from None
    with engine.parts.recorder.diverted() as records:
        result = await read(**arguments)
    return result, records[-1]


def doubt_about(query: MemoryQuery) -> str | None:
    """Why a context's record may not have all that it was built with."""
    if "prompt" not in query.details:
        return None
    if "history" in query.asked:
        return "its caller kept the history, and the part that was recorded gives another result."
    if "kept" not in query.details:
        return "the release that recorded it did not keep its window and threshold."
    return None


def _arguments(query: MemoryQuery) -> dict[str, Any]:
    arguments = dict(query.asked)
    if query.operation == BUILD_CONTEXT:
        for name in ("window", "counter"):
            if arguments.get(name) == OWN:
                raise NotRun(f"it had a {name} of its caller's own, which no record can hold.")
        if "window" in arguments:
            arguments["window"] = from_description(arguments["window"])
    return arguments
