"""The one place where adapters are chosen. Nothing here connects or loads a model."""

from collections.abc import Callable
from datetime import datetime

from mnemolog.client.config import MemoryConfig
from mnemolog.client.wiring.parts import Parts
from mnemolog.models.embedder import Embedder


def wire(config: MemoryConfig, embedder: Embedder | None, clock: Callable[[], datetime]) -> Parts:
    if config.cluster is not None:
        from mnemolog.client.wiring.cluster import wire_cluster

        return wire_cluster(config, config.cluster, embedder, clock)
    from mnemolog.client.wiring.embedded import wire_embedded

    return wire_embedded(config, embedder, clock)
