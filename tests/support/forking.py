"""Programs that fork with a memory open: `python -m tests.support.forking NAME [ARGUMENT]`.

MNEMOLOG_* variables say where the memory is. A child prints the id of each acknowledged save.
"""

import gc
import multiprocessing
import os
import sys
import threading

from mnemolog import Memory, MemoryConfig
from tests.support.fakes import WordEmbedder

SAVES = 10

memory = None


def opened():
    chosen = {} if os.environ.get("OWN_EMBEDDER") else {"embedder": WordEmbedder()}
    return Memory(MemoryConfig.load(**chosen))


def use(memory, name):
    """A save, and reads that reach every store."""
    user = memory.space("u")
    user.save(f"kayak {name}", id=name)
    hits = user.search(f"kayak {name}", limit=1000)
    assert name in [hit.id for hit in hits] and not hits.degraded
    user.build_context("chat", message="kayak", budget=500)
    return name


def start():
    global memory
    memory = opened()
    use(memory, "parent")


def work(name, how):
    if how == "inherited":
        return use(memory, name)
    with opened() as own:
        return use(own, name)


def outliving(how):
    """As a daemon does. The child goes on once the parent has closed the memory and ended."""
    start()
    (began, begin), (ended, end) = os.pipe(), os.pipe()
    if os.fork():
        os.read(began, 1)
        memory.close()
        return
    os.close(end)
    mine = memory if how == "inherited" else opened()
    os.chdir("/")
    print(use(mine, "first"), flush=True)
    os.write(begin, b".")
    os.read(ended, 1)
    for number in range(SAVES):
        print(use(mine, f"late{number}"), flush=True)


def pool(how):
    """Each child leaves before the parent, which is writing while it forks."""
    start()
    stop = threading.Event()

    def write():
        while not stop.wait(0.002):
            memory.space("busy").save("kayak", id="n")

    (writer := threading.Thread(target=write)).start()
    try:
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as workers:
            jobs = [(f"job{number}", how) for number in range(4)]
            print(*workers.starmap(work, jobs, chunksize=2), sep="\n")
    finally:
        stop.set()
        writer.join()
    print(use(memory, "last"))


def leaving(how):
    """A child's clean-up must not touch what it shares with its parent."""
    global memory
    start()
    for way in ("exits", "closes", "drops", "uses"):
        if not (child := os.fork()):
            if way == "closes":
                memory.close()
            elif way == "uses":
                print(work("child", how))
            elif way == "drops":
                memory = None
            gc.collect()
            return
        assert os.waitpid(child, 0)[1] == 0, way
        print(use(memory, f"after-{way}"), flush=True)


def application(how):
    """For gunicorn, which calls this before it forks if it is given --preload."""
    start()

    def respond(environ, begin):
        name = work(environ["PATH_INFO"][1:], how)
        begin("200 OK", [])
        return [f"{name} {os.getpid()}".encode()]

    return respond


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
