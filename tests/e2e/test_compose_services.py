"""Our own services in docker-compose.yml, run as processes against the real servers."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests.support.cluster import ClusterTestBackend
from tests.support.relay import free_port
from tests.support.serving import SpaceApi, client, new_key
from tests.support.workers import EmbeddingServer, status_of, until
from tests.unit.test_compose import SERVICES

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(900)]

OURS = {name: each for name, each in SERVICES.items() if "build" in each and "profiles" not in each}


def environment(service, cluster, dot_env):
    """The service's variables, with this machine's addresses and passwords for the containers'."""
    assert service["env_file"] == [{"path": ".env", "required": False}]
    found = {}
    for name, value in service["environment"].items():
        found[name] = re.sub(r"\$\{\w+:-(\w*)\}", r"\1", value)
        if name.startswith("MNEMOLOG_CLUSTER__"):
            _, server, setting = name.lower().split("__")
            found[name] = str(cluster[server][setting])
    metrics = {"OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1"}
    metrics["OTEL_EXPORTER_PROMETHEUS_PORT"] = str(free_port())
    return os.environ | dot_env | found | metrics


def test_the_services_start_and_serve_with_settings_from_the_env_file(tmp_path):
    backend, port = ClusterTestBackend(tmp_path), str(free_port())
    with ExitStack() as stack:
        stack.callback(backend.close)
        stack.callback((model := EmbeddingServer()).close)
        dot_env = {f"MNEMOLOG_{name.upper()}": str(v) for name, v in model.variables.items()}
        dot_env |= {"MNEMOLOG_CLUSTER__NAMESPACE": backend.cluster["namespace"]}
        dot_env |= {"MNEMOLOG_TIMEOUT": "120", "OPENAI_API_KEY": "a-model-key"}

        def start(service):
            here = {"0.0.0.0": "127.0.0.1", "8765": port}
            command = [sys.executable, "-m", *(here.get(word, word) for word in service["command"])]
            variables = environment(service, backend.cluster, dot_env)
            process = stack.enter_context(subprocess.Popen(command, env=variables, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        assert start(OURS["init"]).wait() == 0
        key = new_key(backend.settings(), "write", "user")
        running = {name: start(service) for name, service in OURS.items() if name != "init"}
        api = stack.enter_context(client(f"http://127.0.0.1:{port}", key))
        memory = backend.open(workers=False)

        def is_up():
            assert [name for name, each in running.items() if each.poll() is not None] == []
            with suppress(httpx.ConnectError):
                return api.get("/ready").is_success and all(status_of(memory).workers.values())

        until(is_up, 300)
        user = SpaceApi(api, "user")
        user.post("records", text="I live in Oslo")
        found = user.post("search", query="Where do I live?")
        assert (found["hits"][0]["text"], found["degraded"]) == ("I live in Oslo", False)
        assert user.get("semantic/facts")["items"][0]["object"] == "Oslo"
        assert is_up()
