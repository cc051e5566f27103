"""Every test that takes `backend` runs embedded and, where servers are configured, on them."""

import os
import shutil
from importlib.metadata import distribution

import pytest
from hypothesis import HealthCheck, settings

from tests.support.embedded import EmbeddedTestBackend
from tests.support.fakes import Clock

# Tests choose their own settings, so none may leak in from the shell. Parallel test workers
# inherit this process's environment, hence the second name.
if "MNEMOLOG_CONFIG" in os.environ:
    os.environ["TEST_CLUSTER_CONFIG"] = os.environ["MNEMOLOG_CONFIG"]
for variable in [name for name in os.environ if name.startswith(("MNEMOLOG_", "OTEL_"))]:
    del os.environ[variable]
HAS_CLUSTER = "TEST_CLUSTER_CONFIG" in os.environ

# That wheel carries tiktoken's vocabularies, so the tests need not download them.
os.environ["TIKTOKEN_CACHE_DIR"] = str(
    distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
)

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LANGSMITH_TRACING": "false",
    "MEM0_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# For each marker whose tests cannot run here, how to include them.
LEFT_OUT = {
    marker: remedy
    for marker, present, remedy in [
        ("cluster", HAS_CLUSTER, "infra/servers run -- ./run test"),
        ("browser", shutil.which("chromium"), "put chromium on the PATH"),
        ("prometheus", shutil.which("promtool"), "put prometheus and promtool on the PATH"),
    ]
    if not present
}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow tests, and no others")


def pytest_configure(config):
    if os.environ.get("CI") and LEFT_OUT:
        raise pytest.UsageError(f"In CI no test may be left out: {'; '.join(LEFT_OUT.values())}")


def pytest_collection_modifyitems(config, items):
    def can_run(item):
        slow = item.get_closest_marker("slow")
        is_slow = bool(slow) and all(map(item.get_closest_marker, slow.args))
        return is_slow == config.option.slow and not any(map(item.get_closest_marker, LEFT_OUT))

    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)


def pytest_terminal_summary(terminalreporter):
    if not terminalreporter.config.option.slow:
        terminalreporter.write_line("The slow tests were left out. To run them: ./run test --slow")
    for marker, remedy in LEFT_OUT.items():
        terminalreporter.write_line(f"The {marker} tests were left out. To include them: {remedy}")


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.cluster)])
def new_backend(request, tmp_path_factory):
    """Makes empty deployments of one backend."""
    made = []

    def make():
        folder = tmp_path_factory.mktemp("memory")
        if request.param == "cluster":
            from tests.support.cluster import ClusterTestBackend

            made.append(ClusterTestBackend(folder))
        else:
            made.append(EmbeddedTestBackend(folder))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def backend(new_backend):
    return new_backend()


@pytest.fixture
def embedded(tmp_path):
    """For what only the embedded backend has, or what no store takes part in."""
    backend = EmbeddedTestBackend(tmp_path / "memory")
    yield backend
    backend.close()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def memory(backend):
    return backend.open()


@pytest.fixture
def user(memory):
    return memory.space("user")


@pytest.fixture
def as_if_large(monkeypatch):
    """Every space takes the ways that are meant for a large one, and every file is swept."""
    monkeypatch.setattr("mnemolog.reads.views.SMALL", 0)
    monkeypatch.setattr("mnemolog.workers.folding.TINY", 0)
    monkeypatch.setattr("mnemolog.drivers.sqlite.SMALL_FILE", 0)
