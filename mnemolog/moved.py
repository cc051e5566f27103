"""Keeps the import paths of the first release working. What each held is found where it is now."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each module that is gone, the one that has its public classes.
_HOMES = {
    "client.backup": "admin.backup",
    "client.changes": "history.changes",
    "client.cluster": "backends.base",
    "client.cluster_config": "config.cluster",
    "client.config": "config.settings",
    "client.erasure": "admin.erasure",
    "client.figures": "admin.figures",
    "client.hits": "reads.hits",
    "client.lifecycle": "runtime.lifecycle",
    "client.profile": "reads.profile",
    "client.replay": "admin.replay",
    "client.views": "reads.views",
    "projections.semantic.book": "projections.semantic.fact_index",
    "workers.enrichers": "enrichers",
    "workers.enrichers.base": "enrichers.base",
}


class _Moved(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith("mnemolog.") and name.removeprefix("mnemolog.") in _HOMES:
            return ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = import_module(f"mnemolog.{_HOMES[module.__name__.removeprefix('mnemolog.')]}")
        vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})


sys.meta_path.append(_Moved())
