"""The sources of a context that enrichers feed: facts, summaries and the external memory."""

from collections.abc import Collection, Sequence

from mnemolog.caches import memoized
from mnemolog.context.recalled import Recalled
from mnemolog.context.recording import Key
from mnemolog.events.derived import USER, SummaryMade
from mnemolog.history.excerpt import with_ids
from mnemolog.projections.base import load
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.summaries import Summary, covering
from mnemolog.projections.semantic import readings
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.names import resolve
from mnemolog.reads.context.sources import Knowledge, OpenTask, Preferences, Source, Turn
from mnemolog.reads.external import record_of
from mnemolog.reads.facts import open_facts, open_graph
from mnemolog.reads.views import Past
from mnemolog.recall.words import query_terms

_FACTS, _SUMMARIES, _WEIGHED = 20, 5, 200
_BESIDE_QUOTES = 3
# These may matter to any request, though they share no word with it.
_STANDING = ("allergic_to", "is_called", "lives_in", "works_at", "works_as", "is_a")


class Facts(Source):
    """The user's current facts relevant to the message, and those of entities that it names."""

    section = "facts"

    async def find(self, turn: Turn) -> list[Recalled]:
        asked = set(query_terms(turn.query))
        ranked: list[tuple[tuple[float, float], str, Fact]] = []
        for view in turn.views if turn.query else ():
            known = await turn.facts(view)
            if not (known and known.book.facts):
                continue
            (store, scope, *_), book, now = known
            named = [node.ref for node in (await turn.named(view))[1]]
            speakers = [turn.speaker or USER] if view is turn.view else []
            refs = [*named, *(await resolve(store, scope, speakers)).values()]
            about = {f.id: f for ref in refs for f in book.about.get(ref, ()) if f.holds_at(now)}
            for hidden in await turn.hidden_facts(view.space, about.values()):
                del about[hidden.id]
            for fact in about.values():
                worth = (
                    2 * (fact.subject_ref in named or fact.object_ref in named)
                    + 2 * len(asked & _terms(f"{fact.predicate.replace('_', ' ')} {fact.object}"))
                    + 2 * any((view.space, source.id) in turn.related for source in fact.sources)
                    + (fact.predicate in _STANDING)
                )
                if worth:
                    ranked.append(((worth, fact.sources[-1].at.timestamp()), view.space, fact))
        ranked.sort(key=lambda each: each[0], reverse=True)
        best = [(space, fact) for _, space, fact in ranked[:_FACTS]]
        if turn.fills:  # The words in which the others were said compete by rank.
            quoted = [each for each in best if each[1].sources[-1].quote]
            spare = [each for each in quoted if each[1].predicate not in _STANDING][_BESIDE_QUOTES:]
            best = [each for each in best if each not in spare]
        for space, quoter in turn.quoters.items():
            await quoter.load_changes(fact.sources[-1].id for of, fact in best if of == space)
        return [self._item(turn, space, f) for space, f in best if not _is_doubtful(turn, space, f)]

    async def again(self, turn: Turn, keys: Sequence[Key]) -> list[Recalled]:
        books = {view.space: (await open_facts(turn.reading, view)).book for view in turn.views}
        return [self._item(turn, space, f) for space, book in books.items() for f in book.facts]

    def _item(self, turn: Turn, space: str, fact: Fact) -> Recalled:
        label = turn.label("fact", space)
        return Recalled(self.section, "semantic", space, fact.id, label, str(fact), fact.valid_from)


class Summaries(Source):
    """The summaries of what the window has left out, the latest first."""

    section = "summaries"

    async def find(self, turn: Turn) -> list[Recalled]:
        if turn.kept is None or not (turn.has("long_term") and turn.has("summaries")):
            return []
        await turn.reading.enriched(turn.view, "summaries")
        store, scope, *_ = await turn.reading.open(turn.view, "long_term")
        cleared = (await load(store, scope, Cleared, [turn.conversation])).get(turn.conversation)
        after = cleared.position if cleared else 0
        spans = (await covering(store, scope, turn.conversation, after=after))[-_SUMMARIES:]
        found = await load(store, scope, Summary, [span.id for span in spans])
        return [
            self._item(turn, summary.id, summary.text)
            for span in reversed(spans)
            if (summary := found.get(span.id)) and not turn.kept.issuperset(summary.messages)
        ]

    async def again(self, turn: Turn, keys: Sequence[Key]) -> list[Recalled]:
        # One that the read waited for is later in the log than the position that it recorded.
        made = await with_ids(turn.view.parts.history, turn.view.space, [key.id for key in keys])
        return [self._item(turn, e.id, e.text) for _, e in made if isinstance(e, SummaryMade)]

    def _item(self, turn: Turn, id: str, text: str) -> Recalled:
        label = "summary of earlier messages"
        return Recalled(self.section, "summaries", turn.view.space, id, label, text)


class External(Source):
    """The provider's hits. No log holds them, so the query record does."""

    section = "external"

    async def find(self, turn: Turn) -> list[Recalled]:
        hits = await turn.consultation.hits(turn.reading) if turn.consultation else []
        hidden = await turn.ruled_out(turn.view.space, filter(None, map(record_of, hits)))
        if hits := [hit for hit in hits if record_of(hit) not in hidden]:
            # Naming the record that a hit was copied from lets an erasure find this query.
            turn.reading.details[self.section] = [
                {"id": hit.id, "text": hit.text, "score": hit.score, "record": record_of(hit)}
                for hit in hits
            ]
        elif isinstance(turn.view, Past) and turn.view.external_hits:
            turn.reading.details[self.section] = turn.view.external_hits
        return await self.again(turn, [])

    async def again(self, turn: Turn, keys: Sequence[Key]) -> list[Recalled]:
        space, label = turn.view.space, "external memory"
        return [
            Recalled(self.section, "external", space, h["id"], label, h["text"], score=h["score"])
            for h in turn.reading.details.get(self.section, ())
        ]


SOURCES: list[Source] = [Preferences(), OpenTask(), Facts(), Knowledge(), External(), Summaries()]


async def importance(turn: Turn, ids: Collection[str | None]) -> dict[str, float]:
    """How much the chat model thought that each of the user's recent messages matters."""
    if turn.view.parts.models.chat is None or not turn.has("semantic"):
        return {}
    store, scope, *_ = await open_graph(turn.reading, turn.view)
    sources = await load(store, scope, readings.Source, list(filter(None, ids))[-_WEIGHED:])
    return {id: source.importance or 0.0 for id, source in sources.items()}


def _is_doubtful(turn: Turn, space: str, fact: Fact) -> bool:
    """The rules miss most changes, and a fact's line says that it holds now."""
    quoter, source = turn.quoters.get(space), fact.sources[-1]
    if not (quoter and source.quote):
        return False
    return quoter.is_changed(source.id, source.quote) or quoter.is_not_meant(source.id)


@memoized(4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))
