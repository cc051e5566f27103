"""Make the sample of the current formats: `python -m tests.formats.make tests/formats/NAME`.

Make one whenever an event type or a format version is added. Never change a released one.
"""

import json
import shutil
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from mnemolog import Memory, MemoryConfig
from mnemolog.events.base import Origin
from mnemolog.events.derived import RecordAnnotated, SummaryMade
from tests.support.cli import run_json
from tests.support.fakes import Clock

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
KEY = f"mnk_{'0' * 12}_{'0' * 48}"


def fill(memory, clock):
    """Write an event of every type."""
    user = memory.space("user")
    user.save("I live in Oslo", id="home", metadata={"n": 1.5}, source="form")
    user.save("杭州", id="deleted")
    user.delete("deleted")
    user.short_term.add_message("old", "user", "Goodbye", id="m0")
    user.short_term.clear("old")
    user.short_term.add_message("chat", "user", "Book the kayak", id="m1", name="ann")
    user.short_term.save_context("chat", {"step": 1}, preferences={"tone": "brief"})
    user.working.create_task("booking", id="task", conversation="chat")
    user.working.update_task_status("task", "running", current_step=2)
    user.working.record_skill_execution("task", "search", {"found": 3})
    user.working.record_error("task", "timed out")
    user.working.create_task("cleared", id="cleared")
    user.working.clear("cleared")
    user.long_term.store_decision("Rent or buy?", {"days": 2}, ["compare"], "rent", id="decision")
    user.long_term.update_feedback("decision", "good", {"saved": 40})
    user.semantic.create_entity("Company", "acme", {"size": 3})
    user.semantic.create_entity("Industry", "boats")
    user.semantic.create_relationship("Company", "acme", "BELONGS_TO", "Industry", "boats")
    user.semantic.state_fact("Ann", "likes", "tea", id="fact")
    clock.advance(minutes=10)
    user.short_term.get_context("chat")
    origin = Origin(item="m1", event=user.get("m1").event_id)
    summary = SummaryMade(
        space="user", recorded_at=clock(), origins=[origin], conversation="chat", text="A booking."
    )
    stamp = {"space": "user", "recorded_at": clock(), "origins": [origin]}
    annotation = RecordAnnotated(enricher="mood", data={"mood": "calm"}, **stamp)
    memory._engine.core.run(memory._engine.parts.writer.append([summary, annotation]))
    user.save("Signs as Dr Reis", id="pin", pinned=True)
    user.short_term.add_message("gym", "user", "From now on, answer in French", id="m2")
    user.short_term.add_message("gym", "user", "Scratch that", id="m3")
    user.profile()
    user.save("I own a castle. I speak Greek.", id="boast")
    user.delete(user.semantic.facts(predicate="owns")[0].id)
    erased = user.save("erased", id="erased")
    user.save("rolled back")
    user.rollback(to=erased.position)
    user.save("reverted", source="bot")
    user.revert(source="bot")
    user.erase(ids=["erased"])
    user.undo(user.revert(ids=["pin"]))
    user.save("Parked in bay 28", id="bay", ttl=60)
    user.save("Away until May", id="away", ttl=90 * 86400, pinned=True)
    user.update("m2", metadata={"checked": True})
    clock.advance(minutes=2)
    user.get("bay")
    user.fork("trial")
    user.search("kayak")
    user.build_context("chat", message="Where do I live?")
    memory.flush()


def reads(memory):
    """What a user sees of the sample, in values that any later release must give too."""
    user = memory.space("user").as_of(memory.space("user").position())
    context, task = user.short_term.get_context("chat"), user.working.get_task("task")
    return {
        "records": [[r.id, r.text, r.metadata, r.source, r.feedback] for r in user.list()],
        "window": [[m["content"] for m in context.messages], context.context, context.preferences],
        "cleared": [user.short_term.get_context("old"), user.working.get_task("cleared")],
        "task": [task.status, task.executed_skills[0].result, task.errors[0].error],
        "related": [e.id for e in user.semantic.find_related_entities("Company", "acme")],
        "facts": [[f.subject, f.predicate, f.object] for f in user.semantic.facts()],
    }


def make(folder):
    folder.mkdir()
    clock = Clock(START)
    with tempfile.TemporaryDirectory() as scratch:
        with Memory(MemoryConfig(data=scratch, embedder=None), clock=clock) as memory:
            fill(memory, clock)
            memory.backup(folder / "backup.gz")
            seen = json.dumps(reads(memory), indent=1, ensure_ascii=False)
        (folder / "reads.json").write_text(f"{seen}\n", encoding="utf-8")
        with mock.patch("secrets.token_hex", lambda size: "00" * size):
            assert run_json("keys", "create", "--space", "user", "--data", scratch)["key"] == KEY
        for name in ("log.db", "log.db.queries", "log.db.keys"):
            shutil.copy(Path(scratch, name), folder)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
