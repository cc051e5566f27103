"""Nothing is lost and nothing hangs across `os.fork`, whoever opens the memory or leaves first."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.fakes import WordEmbedder
from tests.support.forking import SAVES
from tests.support.serving import client
from tests.support.workers import until

each_way = pytest.mark.parametrize("how", ["inherited", "own"])


@contextlib.contextmanager
def running(backend, *arguments, pass_fds=(), **variables):
    if backend.name == "cluster":
        backend.open(embedder=WordEmbedder())  # Its workers.
        variables["MNEMOLOG_CONFIG"] = str(backend.file())
    else:
        variables["MNEMOLOG_DATA"] = os.path.relpath(backend.folder, backend.folder.parent)
    with subprocess.Popen(
        [sys.executable, "-m", *arguments],
        cwd=backend.folder.parent,
        env=os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[2])},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        pass_fds=pass_fds,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def acknowledged_by(backend, *program, **variables):
    with running(backend, "tests.support.forking", *program, **variables) as process:
        printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in errors, errors
    return printed.split()


def kept(backend):
    memory = backend.open(embedder=WordEmbedder())
    assert memory.verify("long_term").ok
    return {record.id for record in memory.space("u").list()} - {"parent"}


@each_way
@pytest.mark.slow("cluster")
def test_a_child_that_outlives_its_parent_loses_nothing(backend, how):
    saved = acknowledged_by(backend, "outliving", how)
    assert len(saved) == SAVES + 1 and kept(backend) == set(saved)


@each_way
@pytest.mark.slow("cluster")
def test_a_pool_that_is_forked_during_writes_loses_nothing(backend, how):
    saved = acknowledged_by(backend, "pool", how)
    assert len(saved) == 5 and kept(backend) == set(saved)


@pytest.mark.slow("cluster")
def test_a_child_that_closes_or_drops_the_memory_leaves_its_parents_alone(backend):
    saved = acknowledged_by(backend, "leaving", "inherited")
    assert len(saved) == 5 and kept(backend) == set(saved)


def test_the_default_embedder_works_in_a_child(embedded):
    assert len(acknowledged_by(embedded, "pool", "inherited", OWN_EMBEDDER="1")) == 5


@pytest.mark.parametrize(("how", "master"), [("inherited", "leaves last"), ("own", "leaves first")])
@pytest.mark.slow("cluster")
def test_gunicorn_with_preload_loses_nothing(backend, how, master):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--preload", "--workers=2", "--max-requests=3", "--no-control-socket"]
        line = [*options, f"--bind=fd://{number}", f"tests.support.forking:application({how!r})"]
        with running(backend, "gunicorn", *line, pass_fds=[number]) as server, client(url) as api:
            answers = dict(api.get(f"/note{n}").raise_for_status().text.split() for n in range(8))
            workers = psutil.Process(server.pid).children()
            server.terminate() if master == "leaves last" else server.kill()
            server.wait(60)
            for orphan in filter(is_alive, workers):
                with contextlib.suppress(psutil.NoSuchProcess):
                    orphan.terminate()
            until(lambda: not any(map(is_alive, workers)))
    assert len(set(answers.values())) > 2, "each worker is replaced after three requests"
    assert kept(backend) == answers.keys()


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
