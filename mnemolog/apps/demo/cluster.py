"""A place for the tour on a cluster: a namespace of its own, with its workers running."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from mnemolog import Memory, MemoryConfig
from mnemolog.client.deployment import Deployment
from mnemolog.errors import ConfigError
from mnemolog.events.values import new_id

# On a small machine, five servers and the workers that have just started share the cores.
_TIMEOUT = 120


@contextmanager
def new_namespace(given: MemoryConfig) -> Iterator[MemoryConfig]:
    if given.cluster is None:
        raise ConfigError(
            "--cluster needs settings with a [cluster] section. In a clone, "
            "`python3 run demo --cluster` starts servers for it."
        )
    cluster = given.cluster.model_copy(update={"namespace": f"demo_{new_id()[:8]}"})
    config = MemoryConfig(cluster=cluster, embedder=given.embedder, timeout=_TIMEOUT)
    Deployment(config).init()
    stop = threading.Event()
    with Memory(config) as memory, ThreadPoolExecutor(1) as pool:
        workers = pool.submit(memory.run_workers, until=stop.is_set)
        try:
            yield config
        finally:
            stop.set()
            workers.result()
