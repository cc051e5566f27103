"""What docker-compose.yml and the Dockerfile promise, as far as it shows without an engine."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from mnemolog.projections.catalog import BUILT_IN

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVERS = ["kafka", "redis", "postgres", "weaviate", "neo4j"]
WORKERS = ["history", *BUILT_IN, "facts", "summaries", "external"]


def test_every_port_is_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.rsplit(":", 2)[0] for port in ports} == {"127.0.0.1"}


@pytest.mark.parametrize("name", SERVERS)
def test_a_server_keeps_its_data_and_is_healthy_before_init(name):
    assert [mount.split(":")[0] for mount in SERVICES[name]["volumes"]] == [name]
    assert name in COMPOSE["volumes"]
    assert SERVICES[name]["healthcheck"]["test"]
    assert SERVICES["init"]["depends_on"][name] == {"condition": "service_healthy"}


def test_images_are_the_versions_that_the_tests_run_against():
    script = "from serverlib.install import VERSIONS; print(VERSIONS)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "infra")
    tags = {name: SERVICES[name]["image"].split(":")[1] for name in SERVERS}
    assert tags == yaml.safe_load(printed)


@pytest.mark.parametrize("name", WORKERS)
def test_a_worker_waits_for_init_restarts_and_can_be_scaled(name):
    service = SERVICES[f"worker-{name.replace('_', '-')}"]
    assert service["command"] == ["mnemolog", "worker", name]
    assert service["depends_on"]["init"] == {"condition": "service_completed_successfully"}
    assert service["restart"] == "unless-stopped"
    assert service["environment"] == SERVICES["init"]["environment"]
    assert not {"ports", "container_name"} & service.keys()


def test_the_api_is_published_and_checked_on_the_port_that_it_serves():
    api = SERVICES["api"]
    *command, port = api["command"]
    assert command == ["mnemolog", "serve", "--host", "0.0.0.0", "--port"]
    assert api["ports"] == [f"127.0.0.1:{port}:{port}"]
    assert f"http://127.0.0.1:{port}/ready" in api["healthcheck"]["test"][-1]
    assert api["depends_on"]["init"] == {"condition": "service_completed_successfully"}
    assert api["environment"] == SERVICES["init"]["environment"]
    assert {"cluster", "server"} <= set(re.search(r'"\.\[(.+)\]"', DOCKERFILE)[1].split(","))


def test_workers_are_given_each_servers_address_and_password():
    def settings(service):
        pairs = SERVICES[service]["environment"].items()
        return {key: re.sub(r"\$\{\w+:-(\w+)\}", r"\1", value) for key, value in pairs}

    given = {key.removeprefix("MNEMOLOG_CLUSTER__"): v for key, v in settings("init").items()}
    urls = {name: urlsplit(given[f"{name.upper()}__URL"]) for name in SERVERS[1:]}
    assert [url.hostname for url in urls.values()] == SERVERS[1:]
    advertised = settings("kafka")["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INTERNAL://{given['KAFKA__BOOTSTRAP_SERVERS']}" in advertised
    assert urls["redis"].password == settings("redis")["REDISCLI_AUTH"]
    assert urls["postgres"].password == settings("postgres")["POSTGRES_PASSWORD"]
    assert given["WEAVIATE__API_KEY"] == settings("weaviate")["AUTHENTICATION_APIKEY_ALLOWED_KEYS"]
    assert (
        f"{given['NEO4J__USERNAME']}/{given['NEO4J__PASSWORD']}" == settings("neo4j")["NEO4J_AUTH"]
    )


def test_telemetry_is_off():
    assert SERVICES["weaviate"]["environment"]["DISABLE_TELEMETRY"] == "true"
    assert SERVICES["neo4j"]["environment"]["NEO4J_dbms_usage__report_enabled"] == "false"


def test_models_are_cached_in_the_shared_volume():
    (mount,) = SERVICES["worker-vectors"]["volumes"]
    volume, folder = mount.split(":")
    assert volume in COMPOSE["volumes"]
    assert f"HF_HOME={folder}/" in DOCKERFILE


def test_the_image_does_not_run_as_root():
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1] not in {"0", "root"}


def test_the_build_context_holds_what_the_image_copies_and_nothing_else():
    copies = re.findall(r"^COPY (?!--)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    copied = set(" ".join(copies).split())
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert copied == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all((ROOT / path).exists() for path in copied)
