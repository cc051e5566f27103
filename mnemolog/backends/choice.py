"""Finding the backend that the settings choose."""

from importlib import import_module

from mnemolog.backends.base import Backend
from mnemolog.config.settings import MemoryConfig, backend_name


def backend_for(config: MemoryConfig) -> Backend:
    """Only the chosen one is imported, with its drivers."""
    module = import_module(f"mnemolog.backends.{backend_name(config)}.backend")
    backend: Backend = module.open_backend(config)
    return backend
