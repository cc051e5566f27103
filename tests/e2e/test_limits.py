"""What docs/limits.md states: at each limit everything works, and past it nothing is tried.

FULL_LIMITS=1 also projects 4 MiB of words, 1,000 skills and the largest batch. That takes minutes.
"""

import json
import os
import random
import re
import string
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.excesses import MIB, PAST, keys, nested
from tests.support.fakes import WordEmbedder

ROOT = Path(__file__).parents[2]
FULL = bool(os.environ.get("FULL_LIMITS"))
# What an item's other fields leave of 4 MiB.
ROOM = 4 * MIB - 2000


def test_past_a_limit_the_refusal_is_quick_and_names_it_and_nothing_is_saved(embedded, tmp_path):
    child = subprocess.run(
        [sys.executable, "-m", "tests.support.excesses", embedded.folder],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, f"It ended in {child.stdout[-40:]}{child.stderr[-2000:]}"
    refusals = json.loads(child.stdout.splitlines()[-1])
    stated = set(re.findall(r"\d[\d,]*\d", (ROOT / "docs/limits.md").read_text()))
    assert refusals.keys() == PAST.keys()
    for name, (error, message) in refusals.items():
        figure = PAST[name][0]
        assert error in ("LimitExceeded", "UnreadableFile"), name
        assert re.search(rf"(limit (of|is)|at most) {figure}(?![\d,]\d)", message), name
        assert len(message) < 200 and figure in stated, name
    assert embedded.open().events("past") == []


def longest_name(seed):
    """Random, so that no store can compress it into its index."""
    return "".join(random.Random(seed).choices(string.ascii_letters, k=510)) + "é"


def largest_text():
    rng = random.Random(0)
    vocabulary = [longest_name(n)[: rng.randint(3, 9)].lower() for n in range(5000)]
    words = " ".join(rng.choices(vocabulary, k=ROOM // 6 if FULL else 5000))
    return f"{words[: ROOM - 20].ljust(ROOM - 20)}\n\nThe last canoe."


@pytest.mark.timeout(1800 if FULL else 600)
def test_input_at_each_limit_is_saved_projected_searched_and_put_in_a_context(backend):
    memory = backend.open(embedder=WordEmbedder(), timeout=120)
    space, chat, id, kind = map(longest_name, range(4))
    user, text, deep = memory.space(space), largest_text(), nested(64)
    graph, many = user.semantic, list(keys(1000))[0 if FULL else -20 :]

    user.save(text, id="text")
    user.save("A wide kayak", id=id, source=kind, metadata=keys(999) | deep)
    user.short_term.add_message(chat, "user", "A heavy kayak", metadata={"a": "a" * ROOM})
    user.short_term.save_context(chat, deep)
    task = user.working.create_task(kind, id=id, conversation=chat)
    user.working.record_skill_execution(task.id, kind, deep)
    user.long_term.store_decision("Go?", deep, many, deep, decision_type=kind, metrics=[id])
    graph.create_entity(kind, id, deep | {"aliases": many})
    for near, far in zip([id, *"123456789"], [*"123456789", "end"], strict=True):
        graph.create_entity(kind, far)
        graph.create_relationship(kind, near, chat, kind, far, deep)
    memory.flush()

    query = "The last canoe".ljust(500_000)
    assert user.search(query, limit=1000)[0].text == text
    (hit,) = user.search("kayak", where=keys(99) | deep)
    assert (hit.id, hit.metadata) == (id, keys(999) | deep)
    assert len(user.short_term.get_context(chat).messages[0].metadata["a"]) == ROOM
    assert user.working.get_task(id).executed_skills[0].result == deep
    assert len(graph.infer_decision_pattern(kind, deep)) == 10
    assert len(graph.find_path(kind, "key999", kind, "end", depth=10)) == 10
    context = user.build_context(chat, message="The last canoe, key999", budget=8000)
    assert {"task", "preferences", "memories", "knowledge"} <= set(context.sections)
    assert "The last canoe." in context.messages[-2]["content"] and context.tokens <= 8000
    assert memory.parked() == [] and memory.verify().ok


@pytest.mark.timeout(3600 if FULL else 300)
def test_a_batch_and_a_page_at_their_limits_lose_nothing(backend):
    memory = backend.open(timeout=3000 if FULL else 120, facts=False, semantic=FULL)
    count = 100_000 if FULL else 1000
    user = memory.space("user")
    saved = user.save_many({"text": f"kayak {n}"} for n in range(count))
    assert [record.id for record in user.list(limit=1000)] == saved.ids[:1000]
    assert len(user.search("kayak", limit=1000)) == 1000
    assert user.search(str(count - 1))[0].id == saved.ids[-1]
    assert memory.status().projections["long_term"].counts["record"] == count
    assert memory.parked() == []
