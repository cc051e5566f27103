"""Comparing a memory's stores and files with its log."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from mnemolog.errors import EmbedderChanged, MnemologError, NotFound
from mnemolog.events.log import heads_of
from mnemolog.runtime.parts import Parts
from mnemolog.workers.projector import Projector
from mnemolog.workers.rebuild import Progress
from mnemolog.workers.verify import Drift, verify_space


@dataclass(frozen=True)
class Verification:
    """`drift` is what differs now, and `repaired` what differed before a repair."""

    spaces: int
    projections: list[str]
    drift: list[Drift]
    repaired: list[Drift]
    # Projections that could not reach the log's end for want of their model, with the reason.
    behind: dict[str, str]

    @property
    def ok(self) -> bool:
        return not self.drift

    def __bool__(self) -> bool:
        return self.ok


async def verify(
    parts: Parts,
    chosen: Sequence[Projector],
    named: Sequence[str] | None,
    repair: bool,
    progress: Progress | None,
) -> Verification:
    heads = await heads_of(parts.log)
    damaged = await _damaged_files(parts, chosen, repair)
    drift, repaired = ([], damaged) if repair else (damaged, [])
    logged = await parts.history.spaces() if named is None else named
    behind: dict[str, str] = {}
    for projector in chosen:
        if reason := await parts.workers.waiter.drain(projector, heads, progress):
            behind[projector.name] = str(reason)
            if isinstance(reason, EmbedderChanged):
                continue
        generation = (await projector.ledger.cursor(0)).generation
        names = named or sorted({*logged, *await projector.store.spaces(generation)})
        for done, space in enumerate(names, 1):
            found = await verify_space(projector, space)
            if found and repair:
                await projector.repair(space)
                before, found = found, await verify_space(projector, space)
                repaired += [fault for fault in before if fault not in found]
            drift += found
            if progress:
                progress(f"verify {projector.name}", done, len(names))
    for space in sorted({*(named or ())} - {fault.space for fault in (*drift, *repaired)}):
        if not await parts.history.last_position(space):
            raise NotFound(f"There is no space called {space!r}.")
    return Verification(len(logged), [p.name for p in chosen], drift, repaired, behind)


async def _damaged_files(parts: Parts, chosen: Sequence[Projector], mend: bool) -> list[Drift]:
    """The log comes first, and raises: with a bad index, a repair would spoil the tiers."""
    others, damaged = parts.workers.projectors.keys() - {p.name for p in chosen}, []
    with contextlib.suppress(MnemologError):
        await parts.recorder.flush()  # It replaces a file that it cannot write to.
    await parts.backend.mend_index()
    for held, file in parts.backend.files().items():
        if held not in others and not await file.is_sound():
            damaged.append(Drift(held, "", "damaged"))
            if mend:
                await file.mend()
                parts.results.clear()
    return damaged
