import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import mnemolog
from mnemolog import errors
from tests.support import surface


def test_the_public_surface_is_the_released_one():
    """A line may be added. One that changes or goes breaks someone's code."""
    released = Path(__file__).with_name("public_api.txt").read_text(encoding="utf-8")
    assert surface.describe().splitlines() == released.splitlines(), surface.__doc__


def test_importing_loads_no_model_or_driver():
    heavy = {"numpy", "onnxruntime", "tokenizers", "huggingface_hub", "tiktoken", "openai", "rich"}
    heavy |= {"chardet"}
    drivers = {"sqlite3", "kafka", "faust", "redis", "asyncpg", "weaviate", "neo4j", "fastapi"}
    code = "import sys, mnemolog; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mnemolog.client.memory" in loaded
    assert (heavy | drivers).isdisjoint(loaded)


@pytest.mark.parametrize(
    "path",
    [
        "memory",
        "memory.all_spaces()",
        "memory.all_spaces().long_term",
        "memory.space('u')",
        *(f"memory.space('u').{t}" for t in ("short_term", "working", "long_term", "semantic")),
    ],
)
def test_every_async_method_has_its_blocking_twin(embedded, path):
    handle = eval(path, {"memory": embedded.open()})
    names = [name for name in dir(handle.aio) if not name.startswith("_")]
    assert [name for name in names if not hasattr(handle, name)] == []
    awaited = [n for n in names if inspect.iscoroutinefunction(getattr(handle.aio, n))]
    assert awaited
    for name in awaited:
        blocking, awaited = (inspect.signature(getattr(h, name)) for h in (handle, handle.aio))
        assert str(blocking) == str(awaited).replace("'AsyncSpace'", "'Space'")


def test_every_error_is_a_mnemolog_error():
    classes = [c for _, c in inspect.getmembers(errors, inspect.isclass)]
    assert [c for c in classes if not issubclass(c, mnemolog.MnemologError)] == [
        errors.MnemologWarning
    ]


def test_all_that_a_call_returns_is_exported(embedded):
    exported = [getattr(mnemolog, name) for name in mnemolog.__all__]
    returned = surface.result_classes(surface.handles_of(embedded.open()).values())
    assert len(returned) > 40 and [cls for cls in returned if cls not in exported] == []


@pytest.mark.parametrize(
    "path",
    [
        *("client.handle:Saved", "client.config:MemoryConfig", "client.hits:Hits"),
        *("client.erasure:Erasure", "client.timeline:Undone", "client.operations:Status"),
        *("client.operations:Verification", "client.backup:Backup", "client.replay:Step"),
        *("client.changes:Change", "client.lifecycle:MemorySaveCompleted"),
        *("projections.long_term.fold:Record", "projections.semantic.book:Fact"),
        *("projections.semantic.queries:Entity", "workers.enrichers.base:EnricherStatus"),
    ],
)
def test_a_class_is_still_found_where_the_first_release_had_it(path):
    assert pkgutil.resolve_name(f"mnemolog.{path}") is getattr(mnemolog, path.partition(":")[2])


def test_only_the_settings_and_the_backends_ask_which_backend_it_is_and_no_app_has_the_engine():
    def files(text, *folders):
        found = (
            file for file in Path(mnemolog.__path__[0]).rglob("*.py") if text in file.read_text()
        )
        return {file.relative_to(mnemolog.__path__[0]).parts[0] for file in found} - set(folders)

    assert files("config.cluster", "config", "backends", "moved.py") == set()
    assert files("._engine", "client") == set()
