"""Real worker processes on the real broker: whatever befalls them, each event counts once."""

import signal

import pytest

from tests.support import servers
from tests.support.cluster import ClusterTestBackend, run
from tests.support.workers import EmbeddingServer, WorkerProcess, status_of, until

pytestmark = pytest.mark.cluster

# Two in each of the two partitions.
SPACES = ["user-1", "user-2", "user-4", "user-5"]
PROJECTIONS = ["short_term", "working", "long_term", "semantic", "keywords", "vectors"]


class Deployment:
    """Writes to every tier, and remembers what was acknowledged."""

    def __init__(self, folder):
        self.backend = ClusterTestBackend(folder)
        self.embedder = EmbeddingServer()
        self.memory = self.backend.open(workers=False, embedder=self.embedder.settings, timeout=90)
        self.rounds = 0
        self._workers = []
        for name in SPACES:
            self.memory.space(name).working.create_task("plan", id="task")

    def start(self, *names, session_timeout=6, **settings):
        settings |= {"cluster__worker__session_timeout": session_timeout}
        worker = WorkerProcess(self.backend, *names, **self.embedder.variables, **settings)
        self._workers.append(worker)
        return worker

    def write(self, rounds=1):
        for _ in range(rounds):
            number, self.rounds = self.rounds, self.rounds + 1
            for name in SPACES:
                self._write(self.memory.space(name), number)

    def _write(self, space, number):
        space.save(f"note {number}", id=f"note-{number}")
        space.save(f"version {number}", id="replaced")
        space.short_term.add_message("chat", "assistant", f"message {number}")
        space.working.record_skill_execution("task", f"skill-{number}")
        space.semantic.create_entity("Event", f"event-{number}")

    def check(self):
        self.memory.flush()
        verification = self.memory.verify()
        assert (verification.drift, verification.behind) == ([], {})
        assert verification.projections == PROJECTIONS
        numbers = range(self.rounds)
        for space in map(self.memory.space, SPACES):
            assert len(space.list(limit=1000)) == 2 * self.rounds + 1
            assert space.get("replaced").text == f"version {numbers[-1]}"
            messages = space.short_term.get_context("chat").messages
            assert [m["content"] for m in messages] == [f"message {n}" for n in numbers]
            skills = space.working.get_task("task").executed_skills
            assert [each.skill for each in skills] == [f"skill-{n}" for n in numbers]
            hits = space.search(f"version {numbers[-1]}")
            assert (hits[0].id, hits.degraded) == ("replaced", False)

    def close(self):
        for worker in self._workers:
            worker.kill()
            print(worker.output)
        self.embedder.close()
        self.backend.close()


@pytest.fixture
def deployment(tmp_path):
    deployment = Deployment(tmp_path)
    yield deployment
    deployment.close()


def test_a_worker_killed_in_the_middle_of_a_batch_loses_and_doubles_nothing(deployment):
    deployment.write(3)
    deployment.embedder.hold = True
    first = deployment.start("all")
    until(lambda: deployment.embedder.held)
    deployment.write()
    first.kill()

    deployment.embedder.hold = False
    deployment.write()
    second = deployment.start("all")
    deployment.check()
    assert second.stop() == 0


@pytest.mark.slow
def test_a_second_worker_shares_the_partitions_and_gives_them_back(deployment):
    memory, first = deployment.memory, deployment.start("all")
    until(lambda: first.partitions("working") == [0, 1])
    deployment.write(2)

    second = deployment.start("working", "vectors", "history", session_timeout=600)
    for name in ("history", "working", "vectors"):
        until(lambda name=name: second.partitions(name) in ([0], [1]))
        deployment.write()
    workers = status_of(memory).workers
    assert (workers["working"], workers["vectors"], workers["semantic"]) == (2, 2, 1)
    until(lambda: sorted(first.partitions("working") + second.partitions("working")) == [0, 1])
    memory.flush()

    # It leaves the group as it stops: its session would outlast this test.
    second.process.send_signal(signal.SIGTERM)
    deployment.write(3)
    assert second.process.wait(60) == 0
    until(lambda: first.partitions("working") == [0, 1])
    deployment.write()
    deployment.check()
    assert status_of(memory).workers["working"] == 1


def test_a_worker_that_wakes_after_a_rebalance_cannot_write_its_stale_batch(deployment):
    others = ["history", "short_term", "long_term", "semantic", "keywords", "facts", "summaries"]
    deployment.start(*others)
    sleeper = deployment.start("vectors", "working", session_timeout=3)
    deployment.embedder.hold = True
    deployment.write()
    until(lambda: deployment.embedder.held >= 2)
    sleeper.process.send_signal(signal.SIGSTOP)

    deployment.embedder.hold = False
    successor = deployment.start("vectors", "working")
    deployment.write(3)
    until(lambda: successor.partitions("vectors") == [0, 1])
    deployment.memory.flush()

    deployment.embedder.release()
    sleeper.process.send_signal(signal.SIGCONT)
    until(lambda: sleeper.partitions("vectors") in ([0], [1]))
    deployment.check()
    assert successor.stop() == 0
    deployment.write()
    deployment.check()


@pytest.mark.slow
def test_idle_workers_rebuild_each_store_that_is_wiped_and_follow_a_switch(deployment):
    memory, worker = deployment.memory, deployment.start("all")
    deployment.write(2)
    deployment.check()
    for server in servers.SERVERS:
        run(servers.wipe(memory.config.cluster, server))
        deployment.check()

    assert memory.rebuild("working")[0].generation == 2
    deployment.write()
    deployment.check()
    assert worker.stop() == 0


@pytest.mark.slow
def test_a_worker_that_hangs_exits_so_that_it_can_be_restarted(deployment):
    deployment.embedder.hold = True
    deployment.write()
    worker = deployment.start("vectors", cluster__worker__stall_timeout=8)
    assert worker.process.wait(120) == 1
    assert "Error: The vectors worker has stalled" in worker.output
    assert "Traceback" not in worker.output


def test_the_workers_of_format_1_give_earlier_messages_their_profile(deployment):
    user = deployment.memory.space("user")
    user.short_term.add_message("chat", "user", "from now on give me celsius only please")
    deployment.start("history", "long_term", "keywords")
    assert [entry.kind for entry in user.profile()] == ["instruction"]
