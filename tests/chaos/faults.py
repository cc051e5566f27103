"""The processes that a chaos run hurts, and the seeded order in which it hurts them."""

import logging
import os
import random
import signal
import threading
import time
from itertools import count, islice
from typing import NamedTuple

from tests.chaos.forks import ForkedWorker

logger = logging.getLogger("chaos")

_SIGNALS = {"kill": signal.SIGKILL, "pause": signal.SIGSTOP, "restart": signal.SIGTERM}
KINDS = tuple(_SIGNALS)
_EXIT_SECONDS = 120
# Seconds that anything may take to recover, on a busy machine.
PATIENCE = 600
# On both sides of the clients' timeout and the workers' session timeout.
_SECONDS = (1, 16)


class Fault(NamedTuple):
    target: str
    kind: str
    seconds: float


def schedule(targets, faults, seed):
    """Rounds in each of which every target meets every kind of fault, shuffled."""
    chance, pairs = random.Random(seed), [(n, kind) for n, t in targets.items() for kind in t.kinds]
    rounds = (pair for _ in count() for pair in chance.sample(pairs, len(pairs)))
    return [Fault(*pair, chance.uniform(*_SECONDS)) for pair in islice(rounds, faults)]


class ServerTarget:
    kinds = KINDS

    def __init__(self, server):
        self._server = server

    def hurt(self, kind):
        if kind == "kill":
            self._server.process.end(signal.SIGKILL, patience=0)
        elif kind == "pause":
            self._server.pause()
        else:
            self._server.stop()

    def mend(self, kind):
        if kind == "pause":
            self._server.resume()
        else:
            self._server.start()

    def settle(self):
        pass


class WorkerTarget:
    """A worker process under a supervisor, as the manual asks."""

    kinds = KINDS

    def __init__(self, name, config, settings, findings, *, shared):
        """If it is `shared`, a second process takes its partitions over while it is paused."""
        self.name = name
        self._config = config
        self._settings = settings
        self._findings = findings
        self._shared = shared
        self._lives = count(1)
        self._lock = threading.Lock()
        self._hurt = False
        self._worker = self._start()
        self._relief = None

    def hurt(self, kind):
        if kind == "pause" and self._shared:
            self._relief = self._start()
            _until(lambda: self._relief.has_joined() or not self._relief.process.is_alive())
        _until(self._claim)
        process = self._worker.process
        os.kill(process.pid, _SIGNALS[kind])
        if kind != "pause":
            process.join(_EXIT_SECONDS)
        if kind == "restart" and process.exitcode != 0:
            problem = f"{self.name} gave {process.exitcode} at SIGTERM: see {self._worker.log}"
            self._findings.fault("exit", problem)
            self._worker.kill()

    def mend(self, kind):
        if kind == "pause":
            os.kill(self._worker.process.pid, signal.SIGCONT)
        else:
            self._worker = self._start()
        self._hurt = False

    def settle(self):
        if relief := self._relief:
            relief.process.terminate()
            relief.process.join(_EXIT_SECONDS)
            relief.kill()

    def supervise(self):
        with self._lock:
            if self._hurt or self._worker.process.is_alive():
                return
            output = self._worker.log.read_text().strip()
            logger.warning("%s exited by itself: %s", self.name, output.rpartition("\n")[2])
            self._findings.count("workers that exited by themselves")
            if "Traceback" in output:
                self._findings.fault("exit", f"{self.name} crashed: see {self._worker.log}")
            self._worker = self._start()

    def has_joined(self):
        return self._worker.has_joined()

    def end(self):
        with self._lock:
            self._hurt = True
        for worker in filter(None, (self._worker, self._relief)):
            worker.kill()

    def _claim(self):
        with self._lock:
            self._hurt = self._worker.process.is_alive() and self.has_joined()
            return self._hurt

    def _start(self):
        log = self._config.with_name(f"worker-{self.name}-{next(self._lives)}.log")
        return ForkedWorker(self.name, self._config, self._settings, log)


def _until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("A worker did not join its group.")
        time.sleep(0.5)


def inflict(faults, targets, deployment, findings):
    """One fault after another."""
    for name, kind, seconds in faults:
        logger.info("%s %s for %.1f s", kind, name, seconds)
        targets[name].hurt(kind)
        time.sleep(seconds)
        targets[name].mend(kind)
        mended = time.monotonic()
        if not deployment.recovered(name):
            findings.fault("stuck", f"no recovery from {kind} {name}")
            return
        targets[name].settle()
        findings.count("faults")
        findings.count(f"faults of {name}" if kind != "failover" else f"failovers of {name}")
        done, waited = findings.counts["faults"], time.monotonic() - mended
        logger.info("%d: recovered from %s %s in %.0f s", done, kind, name, waited)
