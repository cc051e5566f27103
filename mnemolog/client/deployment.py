"""A memory's backend, for what is done before a memory is opened, or beside one."""

from pathlib import Path
from typing import Any

from mnemolog.admin.backup import check_destination
from mnemolog.backends.base import NO_WORKERS as NO_WORKERS
from mnemolog.backends.base import Table as Table
from mnemolog.backends.choice import backend_for
from mnemolog.client.memory import Memory
from mnemolog.config.settings import MemoryConfig, backend_name


class Deployment:
    """Making one touches nothing."""

    def __init__(self, config: MemoryConfig) -> None:
        self._config = config
        self._backend = backend_for(config)
        self.name = backend_name(config)
        # For people: "folder ./memory", or "namespace mnemolog".
        self.place = self._backend.place
        self.has_worker_processes = self._backend.has_worker_processes
        self.stall_timeout = self._backend.stall_timeout

    def exists(self) -> bool:
        """False if opening it would start a new memory."""
        return self._backend.exists()

    def init(self) -> dict[str, Any]:
        """Make or migrate the folder, or the topics and schemas. It is safe to repeat."""
        with Memory(self._config) as memory:
            engine = memory._engine
            stores = [p.store for p in engine.parts.workers.projectors.values()]
            return engine.core.run(engine.parts.backend.init(stores))

    def table(self, name: str, ddl: str, *, durable: bool) -> Table:
        """A small table of an app's own, such as its keys. Nothing connects until it is used."""
        return self._backend.table(name, ddl, durable=durable)

    def check_destination(self, path: Path, *, overwrite: bool) -> None:
        """Refuse a path that an export must not be written to."""
        check_destination(self._config, path, overwrite=overwrite)
