import threading

import pytest

from mnemolog import MemoryConfig
from mnemolog.errors import ConfigError, MnemologWarning
from mnemolog.models.external import ExternalHit
from mnemolog.reads.context.record import reproduce


class Shelf:
    """A provider that a user might write. It rewords what it is given."""

    def __init__(self):
        self.kept = {}
        self.before = lambda: None

    def save(self, space, text, *, key):
        self.before()
        self.kept[space, key] = f"Noted: {text}"

    def search(self, space, query, *, limit):
        self.before()
        own = [(key, text) for (where, key), text in self.kept.items() if where == space]
        return [ExternalHit(str(n), text, 0.5, key) for n, (key, text) in enumerate(own)][:limit]

    def forget(self, space, event):
        self.kept = {k: text for k, text in self.kept.items() if not k[1].startswith(f"{event}:")}


def recalled(space):
    return str(space.build_context("new", message="Anything?").messages)


def test_hits_join_a_context_are_reproduced_and_follow_undo_and_erasure(backend):
    shelf = Shelf()
    memory = backend.open(external=shelf)
    user = memory.space("user")
    kayak = user.save("red kayak")
    user.short_term.add_message("chat", "assistant", "a guess")
    memory.flush()
    assert list(shelf.kept.values()) == ["Noted: red kayak"]
    assert "kayak" not in recalled(memory.space("other"))

    built = user.build_context("new", message="Anything?")
    assert 'external memory: "Noted: red kayak"' in built.messages[0]["content"]
    shelf.before = lambda: 1 / 0
    [query] = [q for _, q in memory.queries("user") if q.id == built.query_id]
    assert (
        memory._engine.core.run(reproduce(memory._engine.parts, query)).messages == built.messages
    )
    shelf.before = lambda: None

    user.delete(kayak.id)
    assert "kayak" not in recalled(user)
    user.rollback(to=kayak.position)
    assert "kayak" in recalled(user)
    user.erase(ids=[kayak.id])
    memory.flush()
    assert shelf.kept == {}
    assert "kayak" not in str(memory.queries("user"))


def test_hits_keep_to_their_own_budget(embedded):
    shelf = Shelf()
    shelf.search = lambda *_, limit: [ExternalHit(n, f"{n} " + "word " * 300) for n in range(50)]
    user = embedded.open(external={"provider": shelf, "token_budget": 120}).space("user")
    report = user.build_context("chat", message="Any news?").report
    assert 0 < sum(entry.tokens for entry in report if entry.section == "external") <= 120


def test_a_provider_that_hangs_or_fails_costs_a_turn_only_its_hits(embedded):
    shelf, release, calls = Shelf(), threading.Event(), []
    memory = embedded.open(external={"provider": shelf, "timeout": 0.05, "save": False})
    user = memory.space("user")
    user.save("red kayak")

    shelf.before = lambda: 1 / 0
    built = user.build_context("chat", message="red kayak?")
    assert built.degraded and "memories" in built.sections
    assert "ZeroDivisionError" in memory.queries()[-1].event.details["external_error"]

    shelf.before = lambda: (calls.append(1), release.wait(60))
    assert all(user.build_context("chat", message="Any news?").degraded for _ in range(8))
    assert len(calls) == 4
    release.set()


def test_what_a_provider_could_not_take_is_offered_again(embedded):
    shelf = Shelf()
    shelf.before = lambda: 1 / 0
    memory = embedded.open(external=shelf)
    memory.space("user").save("red kayak")
    with pytest.warns(MnemologWarning, match="external"):
        memory.flush()
    assert "ZeroDivisionError" in memory.status().enrichers["external"].error

    shelf.before = lambda: None
    memory.flush()
    assert len(shelf.kept) == 1


def test_a_provider_must_fit_the_port():
    with pytest.raises(ConfigError, match="`save` and `search`"):
        MemoryConfig(external=object())
