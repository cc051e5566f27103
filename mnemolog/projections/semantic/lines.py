"""How claims that affect each other follow one another: which value holds, and until when."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mnemolog.events.derived import ANY_VALUE, Claim
from mnemolog.projections.semantic.graph import Link, Ref

Line = Link | tuple[Ref, str]


class Turn(NamedTuple):
    """What one claim does on its line."""

    predicate: str
    object: Ref
    ended: bool
    doubtful: bool


def line_of(claim: Claim, link: Link) -> Line:
    """A line groups the claims of one fact, of rival values, or of liking and disliking a thing."""
    if claim.single:
        return link[:2]
    return link._replace(type="LIKES") if link.type == "DISLIKES" else link


def runs(turns: Sequence[Turn]) -> Iterator[tuple[list[int], int | None]]:
    """The places of each run of one value, and that of the turn which ended or replaced it.

    A doubtful turn changes nothing while a value holds that some other turn is sure of.
    """
    run: list[int] = []
    is_sure = False
    for place, turn in enumerate(turns):
        is_same = bool(run) and turns[run[0]][:2] == turn[:2]
        ends = (is_same or turn.object.id == ANY_VALUE) if turn.ended else not is_same
        if run and ends:
            if turn.doubtful and is_sure:
                continue
            yield run, place
            run, is_sure = [], False
        if not turn.ended:
            run.append(place)
            is_sure |= not turn.doubtful
    if run:
        yield run, None
