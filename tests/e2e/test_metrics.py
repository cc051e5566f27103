"""The figures in `status`, the gauges behind /metrics, and the alert rules."""

import socket
import subprocess

import pytest

from mnemolog.admin import figures
from mnemolog.admin.monitor import Monitor
from mnemolog.errors import ConfigError, StoreUnavailable
from mnemolog.projections.long_term import fold
from mnemolog.telemetry import gauges
from mnemolog.telemetry.export import exporting
from tests.support.cli import run
from tests.support.fakes import WordEmbedder
from tests.support.monitoring import MONITORING, Collector, total
from tests.support.serving import SpaceApi, client, command
from tests.support.workers import until


def read(monitor):
    """By gauge, followed by its label if it has one."""
    return {" ".join([name, *labels.values()]): value for name, value, labels in monitor.samples()}


def test_status_and_the_gauges_give_each_tiers_figures(backend, clock, monkeypatch):
    memory = backend.open(clock=clock, embedder=WordEmbedder())
    user, other = memory.space("u"), memory.space("other")
    user.short_term.add_message("expired", "user", "ok")
    clock.advance(minutes=5)
    user.short_term.add_message("old", "user", "ok")
    slow, _ = user.working.create_task("a"), other.working.create_task("b")
    clock.advance(minutes=26)
    user.working.update_task_status(slow.id, "done")
    other.short_term.add_message("new", "user", "ok")
    for name in ("a", "b"):
        user.semantic.create_entity("Place", name)
    user.semantic.create_relationship("Place", "a", "NEAR", "Place", "b")
    user.save("red kayak")
    memory.flush()
    for conversation in ("new", "new", "new", "unknown"):
        other.short_term.get_context(conversation)
    for _ in range(2):
        user.search("kayak")

    status = memory.status()
    hot, work, reads = status.short_term, status.working, status.reads
    assert hot.conversations == 2
    assert {time: count for time, count in hot.expiring.items() if count} == {"5m": 1, "30m": 1}
    assert (work.tasks, work.mean_seconds) == (2, 13 * 60)
    assert (reads.count, reads.short_term_hit_rate, reads.cache_hit_rate) == (6, 0.75, 0.5)
    assert {tier: took.reads for tier, took in reads.latency.items()} == {
        "short_term": 4,
        "long_term": 2,
    }
    assert 0 < reads.embedding_ms < reads.latency["long_term"].p95_ms

    monitor = Monitor(memory._engine, None)
    wanted = {
        "short_term.conversations": 2,
        "short_term.expiring 5m": 1,
        "working.tasks": 2,
        "working.mean_duration": 13 * 60,
        "long_term.records": 4,
        "semantic.entities": 2,
        "semantic.relationships": 1,
        "worker.lag vectors": 0,
    }
    until(lambda: wanted.keys() <= read(monitor).keys())
    assert {name: read(monitor)[name] for name in wanted} == wanted

    monkeypatch.setattr(figures, "SAMPLE", 5)
    for number in range(18):
        (user if number % 3 else other).working.create_task("x" * 200)
    memory.flush()
    estimated = memory.status().working
    assert estimated.tasks == 20
    assert estimated.bytes > work.bytes > 0


def test_the_status_command_shows_the_reads_of_other_processes(embedded):
    with embedded.open() as memory:
        memory.space("u").short_term.add_message("chat", "user", "Hello")
        memory.space("u").short_term.get_context("chat")
    printed = run("status", *embedded.arguments()).output
    assert "1 live conversation" in printed
    assert "short-term hits: 100%" in printed


def test_a_tier_that_is_behind_or_has_parked_a_space_shows(embedded, clock, monkeypatch):
    memory = embedded.open(clock=clock)
    monkeypatch.setattr(memory._engine.parts.workers.runner, "notify", lambda: None)
    monkeypatch.setattr(fold, "_particulars", lambda event: 1 / 0)
    for text in ("one", "two"):
        memory.space("u").save(text)
        clock.advance(seconds=20)
    behind = read(Monitor(memory._engine, ["long_term"]))
    assert (behind["worker.lag long_term"], behind["worker.delay long_term"]) == (2, 40)
    assert "worker.lag working" not in behind
    assert memory.status().projections["long_term"].delay == 40
    memory.flush()
    after = read(Monitor(memory._engine, None))
    assert (after["worker.delay long_term"], after["parked.spaces long_term"]) == (0, 1)


def test_status_keeps_the_lag_of_a_store_that_is_too_large_to_count(embedded, monkeypatch):
    async def slow(generation):
        raise StoreUnavailable("No answer in time.")

    memory = embedded.open()
    monkeypatch.setattr(memory._engine.parts.workers.projector("long_term").store, "counts", slow)
    found = memory.status().projections["long_term"]
    assert (found.lag, found.counts, found.error) == (0, {}, "No answer in time.")


def test_scrapes_share_one_count_of_a_store(embedded, monkeypatch):
    memory, asked = embedded.open(), []
    store = memory._engine.parts.workers.projector("long_term").store
    counts = store.counts
    monkeypatch.setattr(store, "counts", lambda number: asked.append(number) or counts(number))
    monitor = Monitor(memory._engine, None)
    assert read(monitor)["log.positions"] == 0
    memory.space("u").save("ok")
    until(lambda: read(monitor)["log.positions"] == 1)
    assert len(asked) == 1


@pytest.mark.cluster
def test_a_store_that_hangs_hides_no_other_figure(tmp_path, monkeypatch):
    from tests.support.cluster import ClusterTestBackend

    monkeypatch.setattr(gauges, "PATIENCE", 0.1)
    backend = ClusterTestBackend(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        cluster = backend.cluster | {"redis": {"url": url}}
        try:
            monitor = Monitor(backend.open(workers=False, cluster=cluster, timeout=3)._engine, None)
            assert "worker.readable working" not in read(monitor)
            until(lambda: read(monitor).get("worker.readable working") == 0)
            until(lambda: read(monitor).get("long_term.records") == 0)
            found = read(monitor)
        finally:
            backend.close()
    assert found["log.readable"] == found["worker.readable long_term"] == 1
    assert not {"working.tasks", "worker.lag working"} & found.keys()


@pytest.mark.parametrize("asked", [False, True])
def test_serve_can_be_scraped_and_sends_only_what_is_asked_for(embedded, monkeypatch, asked):
    with Collector() as collector:
        endpoint = collector.variables["OTEL_EXPORTER_OTLP_ENDPOINT"]
        if asked:
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", f"{endpoint}/v1/metrics")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with command("serve", *embedded.arguments()) as (_, url), client(url) as api:
            space = SpaceApi(api, "zanzibar")
            space.post("records", text="red kayak")
            space.post("search", query="kayak")
            api.get("/zanzibar")
            api.request("PURGE", "/v1/search")
            scrape = api.get("/metrics").text
    assert total(scrape, "mnemolog_read_duration_seconds_count", tier="long_term") == 1
    assert total(scrape, "mnemolog_write_duration_seconds_bucket", outcome="ok", le="+Inf") == 1
    assert total(scrape, "mnemolog_long_term_records") == 1
    requests = "http_server_request_duration_seconds_count"
    assert total(scrape, requests, http_route="/v1/records", http_response_status_code="200") == 1
    assert total(scrape, requests) == 4
    assert "zanzibar" not in scrape
    assert "PURGE" not in scrape
    # They were flushed as the server stopped.
    assert ({"mnemolog.read.duration", "mnemolog.long_term.records"} <= collector.metrics) == asked
    assert collector.spans == []


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER"),
        ({"OTEL_METRICS_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "json"}, "PROTOCOL"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "collector"}, "http://"),
    ],
)
def test_a_wrong_variable_is_named(variables, named, monkeypatch):
    # An earlier test may have given this process its providers, which would then be left alone.
    monkeypatch.setattr("mnemolog.telemetry.export._is_metering", lambda: False)
    monkeypatch.setattr("mnemolog.telemetry.export.is_tracing", lambda: False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=named), exporting("test", scraped=False):
        pass


@pytest.mark.prometheus
@pytest.mark.parametrize("check", ["check rules alerts.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_rules(check):
    subprocess.run(["promtool", *check.split()], cwd=MONITORING, check=True)


def test_a_monitor_catches_up_with_what_another_process_left(embedded):
    monitor = Monitor(embedded.open()._engine, None)
    with embedded.open() as other:
        other.space("u").save("red kayak")
    until(lambda: read(monitor).get("worker.lag long_term") == 0)
