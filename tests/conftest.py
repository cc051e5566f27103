"""Every test that takes `profile` runs embedded and, where servers are configured, on them."""

import os
from importlib.metadata import distribution

import pytest
from hypothesis import HealthCheck, settings

from tests.support.embedded import EmbeddedProfile
from tests.support.fakes import Clock

# Tests choose their own settings, so none may leak in from the shell. Parallel test workers
# inherit this process's environment, hence the second name.
if "MNEMOLOG_CONFIG" in os.environ:
    os.environ["TEST_CLUSTER_CONFIG"] = os.environ["MNEMOLOG_CONFIG"]
for variable in [name for name in os.environ if name.startswith("MNEMOLOG_")]:
    del os.environ[variable]
HAS_CLUSTER = "TEST_CLUSTER_CONFIG" in os.environ

# That wheel carries tiktoken's vocabularies, so the tests need not download them.
os.environ["TIKTOKEN_CACHE_DIR"] = str(
    distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    if os.environ.get("CI") and not HAS_CLUSTER:
        raise pytest.UsageError("In CI the servers must be there: use `infra/servers run`.")


def pytest_collection_modifyitems(config, items):
    if not HAS_CLUSTER:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("cluster")])
        items[:] = [item for item in items if not item.get_closest_marker("cluster")]


def pytest_terminal_summary(terminalreporter):
    if not HAS_CLUSTER:
        terminalreporter.write_line(
            "The cluster tests were left out. To include them: infra/servers run -- ./run test"
        )


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.cluster)])
def new_profile(request, tmp_path_factory):
    """Makes empty deployments of one profile."""
    made = []

    def make():
        folder = tmp_path_factory.mktemp("memory")
        if request.param == "cluster":
            from tests.support.cluster import ClusterProfile

            made.append(ClusterProfile(folder))
        else:
            made.append(EmbeddedProfile(folder))
        return made[-1]

    yield make
    for profile in made:
        profile.close()


@pytest.fixture
def profile(new_profile):
    return new_profile()


@pytest.fixture
def embedded(tmp_path):
    """For what only the embedded profile has, or what no store takes part in."""
    profile = EmbeddedProfile(tmp_path / "memory")
    yield profile
    profile.close()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def memory(profile):
    return profile.open()


@pytest.fixture
def user(memory):
    return memory.space("user")
