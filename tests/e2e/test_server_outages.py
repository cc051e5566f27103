"""Stores whose server is locked, frozen, stopped or replaced. These use servers of their own."""

import asyncio
import json
import logging
import os
import shlex
import shutil
import socket
import subprocess
import sys
import traceback
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import certifi
import pytest

from mnemolog.config.cluster import ClusterConfig
from mnemolog.errors import ConfigError, StoreUnavailable
from mnemolog.projections.base import Scope
from tests.support.fakes import WordEmbedder
from tests.support.servers import TIMEOUT, new_cluster, server_stores
from tests.support.stores import HOSTS, sample, write

PROGRAM = Path(__file__).parents[2] / "infra" / "servers"
TIERS = {"redis": "working", "postgres": "long_term", "neo4j": "semantic", "weaviate": "vectors"}
SECRET = "hunter2-secret"


def infra(*arguments, config=""):
    environment = os.environ | {"MNEMOLOG_CONFIG": config}
    command = [sys.executable, PROGRAM, *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def config():
    """The config file of a private instance that serves only TLS."""
    config = shlex.split(infra("up", "--tls").decode())[-1].removeprefix("MNEMOLOG_CONFIG=")
    try:
        infra("stop", "kafka", config=config)
        yield config
    finally:
        infra("down", config=config)


def private(test):
    for mark in pytest.mark.cluster, pytest.mark.timeout(600), pytest.mark.xdist_group("outages"):
        test = mark(test)
    return test


@asynccontextmanager
async def opened(cluster, timeout=TIMEOUT):
    servers = server_stores(cluster, WordEmbedder(), timeout)
    try:
        yield servers, {projection.name: store for projection, store in servers.stores}
    finally:
        await servers.close()


def changed(cluster, server, **settings):
    sections = cluster.model_dump()
    return ClusterConfig(**sections | {server: sections[server] | settings})


def printed(error):
    return "".join(traceback.format_exception(error))


@private
async def test_tls_is_verified_and_a_wrong_password_is_never_shown(config, caplog):
    caplog.set_level(logging.DEBUG)
    cluster = new_cluster(config)
    async with opened(cluster) as (servers, stores):
        await servers.init()
        for name, store in stores.items():
            await write(store, sample(name, "text"))
            assert list((await store.scan(Scope(1, "user"))).values()) == [
                *sample(name, "text").values()
            ]

    urls = {name: getattr(cluster, name).url.get_secret_value() for name in ("redis", "postgres")}
    real = {name: urlsplit(url).password for name, url in urls.items()}
    wrong = {name: {"url": url.replace(real[name], SECRET)} for name, url in urls.items()}
    wrong |= {"neo4j": {"password": SECRET}, "weaviate": {"api_key": SECRET}}
    secrets = [SECRET, *real.values()]
    secrets += [
        each.get_secret_value() for each in (cluster.neo4j.password, cluster.weaviate.api_key)
    ]
    shown = ""
    for server, tier in TIERS.items():
        async with opened(changed(cluster, server, **wrong[server])) as (_, stores):
            with pytest.raises(StoreUnavailable, match=f"(?i)^{server} at .*credentials") as error:
                await stores[tier].registers(["catalog"])
            shown += printed(error.value)
        # An authority that is real, but did not sign the server's certificate.
        async with opened(changed(cluster, server, ca_file=certifi.where())) as (_, stores):
            with pytest.raises(StoreUnavailable, match=f"(?i)^{server} at ") as error:
                await stores[tier].registers(["catalog"])
            assert "CERTIFICATE_VERIFY_FAILED" in printed(error.value)
            shown += printed(error.value)
    assert not [secret for secret in secrets if secret in shown + caplog.text]


@private
async def test_init_refuses_a_redis_that_evicts_and_a_full_one_loses_nothing(config):
    async with opened(new_cluster(config)) as (servers, stores):
        await servers.redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(ConfigError, match="noeviction"):
            await servers.init(["short_term"])
        await servers.redis.call("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 1)
        with pytest.raises(StoreUnavailable, match="maxmemory") as error:
            await write(stores["working"], sample("working", SECRET))
        await servers.redis.call("CONFIG", "SET", "maxmemory", 0)
        assert SECRET not in printed(error.value)
        assert await stores["working"].registers(["checkpoint/1/0"]) == [None]
        assert await stores["working"].counts(1) == {}


@private
@pytest.mark.parametrize(
    "server", ["redis", "postgres", "weaviate", pytest.param("neo4j", marks=pytest.mark.slow)]
)
async def test_server_that_fails_is_named_and_is_used_again_when_it_returns(config, server):
    tier = TIERS[server]
    data = json.loads((Path(config).parent / "servers.json").read_text())[server]["data"]

    async def act(action):
        await asyncio.to_thread(infra, action, server, config=config)

    async def assert_named():
        # Far past the store's own timeout: this fails a call that hangs, and times nothing.
        async with asyncio.timeout(30):
            with pytest.raises(StoreUnavailable, match=f"(?i)^{server} at 127.0.0.1:"):
                await write(stores[tier], sample(tier, "lost"))

    async def eventually(step):
        async with asyncio.timeout(120):
            while True:
                with suppress(StoreUnavailable):
                    return await step()
                await asyncio.sleep(0.1)

    async with opened(new_cluster(config), timeout=2) as (_, stores):
        await eventually(lambda: write(stores[tier], sample(tier, "first")))
        await act("pause")
        try:
            await assert_named()
            other = next(name for name in ("working", "long_term") if server not in HOSTS[name])
            await eventually(lambda: write(stores[other], sample(other, "unaffected")))
        finally:
            await act("resume")
        await eventually(lambda: write(stores[tier], sample(tier, "second")))

        await act("stop")
        try:
            await assert_named()
            shutil.rmtree(data)
        finally:
            await act("start")
        assert await eventually(lambda: stores[tier].registers(["checkpoint/1/0"])) == [None]
        await eventually(lambda: write(stores[tier], sample(tier, "third")))
        scanned = await eventually(lambda: stores[tier].scan(Scope(1, "user")))
        assert list(scanned.values()) == list(sample(tier, "third").values())


async def test_server_that_never_greets_is_named():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        cluster = ClusterConfig(
            redis={"url": f"redis://:{SECRET}@{address}"},
            postgres={"url": f"postgresql://me:{SECRET}@{address}/db"},
            neo4j={"url": f"bolt://{address}", "password": SECRET},
            weaviate={"url": f"http://{address}", "grpc_port": 1, "api_key": SECRET},
        )
        async with opened(cluster, timeout=0.2) as (servers, stores):
            calls = {server: stores[tier].registers(["catalog"]) for server, tier in TIERS.items()}
            calls["weaviate"].close()
            calls["weaviate"] = servers.weaviate.has_tenant("Collection", "tenant")
            errors = await asyncio.gather(*calls.values(), return_exceptions=True)
    for server, error in zip(calls, errors, strict=True):
        assert isinstance(error, StoreUnavailable)
        assert str(error).lower().startswith(f"{server} at {address} is unavailable: it did not")
        assert SECRET not in printed(error)


@pytest.mark.parametrize(
    ("server", "settings", "advice"),
    [
        ("redis", {"url": f"redis://:{SECRET}/more@host"}, "percent-encoded"),
        ("redis", {"url": f"{SECRET}@host:6379"}, "redis://"),
        ("redis", {"url": f"redis://:{SECRET}@host", "ca_file": "ca.pem"}, "rediss://"),
        ("postgres", {"url": f"postgresql://me:{SECRET}#1@host/db"}, "percent-encoded"),
        ("postgres", {"url": f"postgresql://me:{SECRET}"}, "Postgres URL"),
        ("neo4j", {"url": f"bolt://neo4j:{SECRET}@host"}, "not in url"),
        ("neo4j", {"ca_file": "ca.pem"}, "bolt\\+s://"),
        ("weaviate", {"api_key": f"{SECRET}\n"}, "line break"),
        ("weaviate", {"ca_file": "ca.pem"}, "https://"),
    ],
)
def test_bad_address_is_refused_before_connecting_and_without_its_secret(server, settings, advice):
    with pytest.raises(ConfigError, match=advice) as error:
        server_stores(ClusterConfig(**{server: settings}), None, 1)
    assert SECRET not in printed(error.value)
