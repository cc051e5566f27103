"""A cluster that the first release filled, with its own workers, is upgraded and reads the same.

That release's code comes from this repository's history.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import ClusterTestBackend
from tests.support.workers import EmbeddingServer

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(900)]

RELEASE = "3499939"
ROOT = Path(__file__).parents[2]
# Both releases run this, as a user's program.
PROGRAM = """
import json, sys
from mnemolog import Memory

with Memory() as memory:
    if sys.argv[1] == "fill":
        for name in ("ann", "bo"):
            user = memory.space(name)
            for n in range(9):
                user.save(f"{name} has kayak {n}", id=f"n{n}", metadata={"n": n})
            user.short_term.add_message("chat", "user", "I live in Oslo", id="m")
            user.working.create_task("booking", id="task")
            user.semantic.create_entity("Company", "acme", {"size": 3})
            kept = user.delete("n1")
            user.save("rolled back")
            user.rollback(to=kept.position)
            user.erase(ids=["n2"])
    memory.flush()
    seen = {}
    for name in ("ann", "bo"):
        user = memory.space(name)
        # Only the vectors can answer the second.
        searches = [user.search(query, limit=20) for query in ("kayak", "canoe")]
        seen[name] = {
            "records": [[r.id, r.text, r.metadata, r.position] for r in user.list()],
            "hits": [[sorted(hit.id for hit in hits), hits.degraded] for hits in searches],
            "window": [m["content"] for m in user.short_term.get_context("chat").messages],
            "task": user.working.get_task("task").task_type,
            "facts": [[f.predicate, f.object] for f in user.semantic.facts()],
            "entity": user.semantic.get_entity("Company", "acme").properties,
        }
    print(json.dumps({"seen": seen, "query": searches[0].query_id, "ok": memory.verify().ok}))
"""


def run_release(code, job, variables):
    """Init, the workers and the program, all from the package in the folder `code`."""
    shared = {"cwd": code, "env": os.environ | variables | {"PYTHONPATH": str(code)}}
    command = [sys.executable, "-m", "mnemolog"]
    subprocess.run([*command, "init"], check=True, **shared)
    with subprocess.Popen([*command, "worker", "all"], **shared) as workers:
        try:
            return json.loads(
                subprocess.check_output([sys.executable, "-c", PROGRAM, job], **shared)
            )
        finally:
            workers.terminate()


def test_a_cluster_of_the_first_release_reads_the_same_and_gains_the_new_calls(tmp_path):
    archive = subprocess.check_output(["git", "archive", RELEASE, "mnemolog"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    backend, model = ClusterTestBackend(tmp_path), EmbeddingServer()
    try:
        del backend.cluster["degrade_after"], backend.cluster["weaviate"]["shards"]
        variables = {f"MNEMOLOG_{name.upper()}": str(v) for name, v in model.variables.items()}
        variables |= {"MNEMOLOG_CONFIG": str(backend.file()), "MNEMOLOG_TIMEOUT": "120"}
        before = run_release(tmp_path, "fill", variables)
        assert before["ok"] and len(before["seen"]["ann"]["hits"][1][0]) == 8
        after = run_release(ROOT, "read", variables)
        assert (after["seen"], after["ok"]) == (before["seen"], True)
        # A client that has not been upgraded yet still searches, beside the new index's shards.
        stale = "from mnemolog import Memory; print(Memory().space('bo').search('kayak')[0].text)"
        old = os.environ | variables | {"PYTHONPATH": str(tmp_path), "MNEMOLOG_READS": "stale"}
        assert b"bo has" in subprocess.check_output(
            [sys.executable, "-c", stale], cwd=tmp_path, env=old
        )

        memory = backend.open(embedder=model.settings)
        user, late = memory.space("bo"), {"n": {"$gt": 7}}
        assert len(memory.explain(before["query"]).returned) == 8
        assert [record.id for record in user.list(where=late)] == ["n8"]
        user.save("bo has kayak 9", id="n9", metadata={"n": 9})
        memory.rebuild("vectors")
        assert sorted(hit.id for hit in user.search("canoe", where=late)) == ["n8", "n9"]
        assert [each.opening for each in user.conversations()] == ["I live in Oslo"]
    finally:
        model.close()
        backend.close()
