"""The embedded backend, as the tests see a backend."""

from mnemolog import Memory, MemoryConfig


class EmbeddedTestBackend:
    """One empty deployment. `tests.support.cluster.ClusterTestBackend` has the same methods."""

    name = "embedded"

    def __init__(self, folder):
        self.folder = folder
        self._opened = []

    def config(self, **settings):
        return MemoryConfig(**{"data": self.folder, "embedder": None} | settings)

    def open(self, *, clock=None, own=None, **settings):
        """A client, with workers running for its settings. By default it has no embedder."""
        memory = Memory(self.config(**settings), **({"clock": clock} if clock else {}), **own or {})
        self._opened.append(memory)
        return memory

    def arguments(self):
        """What points the command line at this deployment."""
        return ["--data", str(self.folder)]

    def wipe(self):
        """Close every client, and destroy everything but the log."""
        self.close()
        for file in self.folder.iterdir():
            if not file.name.startswith("log.db"):
                file.unlink()

    def close(self):
        while self._opened:
            self._opened.pop().close()
