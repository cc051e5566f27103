"""`serve` and `worker` as processes, exporting over OTLP and scraped by a real Prometheus."""

import json
import re
import subprocess
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import pytest

from tests.support.chat import ChatServer
from tests.support.monitoring import MONITORING, Collector, prometheus
from tests.support.serving import client, command, new_key, ok
from tests.support.workers import EmbeddingServer, WorkerProcess, until

pytestmark = [pytest.mark.cluster, pytest.mark.prometheus, pytest.mark.xdist_group("telemetry")]

SECRET = "zanzibar"
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
STORES = {
    "history": "postgresql",
    "short_term": "redis",
    "working": "redis",
    "long_term": "postgresql",
    "semantic": "neo4j",
    "keywords": "weaviate",
    "vectors": "weaviate",
}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """An agent's turn over HTTP, with one traced save."""
    from tests.support.cluster import ClusterTestBackend

    with ExitStack() as stack:
        enter, folder = stack.enter_context, tmp_path_factory.mktemp("telemetry")
        backend = enter(closing(ClusterTestBackend(folder, partitions=1)))
        collector, chat = enter(Collector()), enter(ChatServer())
        models = enter(closing(EmbeddingServer())).variables | {"daily_token_cap": 10_000}
        models |= {f"chat__{name}": value for name, value in chat.settings.items()}
        key = new_key(backend.settings(), "write")

        variables = enter(pytest.MonkeyPatch.context())
        for name, value in collector.variables.items():
            variables.setenv(name, value)
        worker = WorkerProcess(backend, "all", "--metrics-port=0", **models)
        stack.callback(worker.kill)
        _, url = enter(command("serve", "--config", backend.file(), timeout=120, **models))
        api = enter(client(url, key))
        api.timeout = 150
        found = until(lambda: re.search(r"Metrics are at (\S+)", worker.output))

        def call(method, path, headers=None, **given):
            body, query = (given, {}) if method == "POST" else (None, given)
            query |= {"space": SECRET}
            return ok(api.request(method, f"/v1/{path}", params=query, json=body, headers=headers))

        traced = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
        call("POST", "records", traced, text=f"Home is {SECRET}")
        call("POST", "short-term/context", conversation=SECRET, context={"place": SECRET})
        call("POST", "working/tasks", task_type=SECRET)
        until(lambda: all(worker.partitions(name) for name in STORES))
        call("GET", "short-term/conversation", conversation=SECRET)
        call("POST", "search", query=f"where is {SECRET}?")
        until(lambda: call("GET", "semantic/facts")["items"])
        ask = enter(prometheus(folder, [url, found[1]], key))
        yield SimpleNamespace(collector=collector, ask=ask, api=api, worker_url=found[1])


def test_one_trace_leads_from_a_save_through_kafka_to_each_store(deployed):
    def chains():
        """For each span of the trace, the spans above it, up to the caller's."""
        spans = {span.id: span for span in deployed.collector.spans if span.trace == TRACE}
        for span in spans.values():
            chain = [span]
            while chain[0].parent in spans:
                chain.insert(0, spans[chain[0].parent])
            if chain[0].parent == CALLER:
                yield chain

    def commits():
        direct = (c for c in chains() if len(c) == 5 and c[-1].name.startswith("commit "))
        return {chain[-1].attributes["db.collection.name"]: chain for chain in direct}

    until(lambda: commits().keys() == STORES.keys())
    for name, (request, save, send, process, commit) in commits().items():
        topic = send.attributes["messaging.destination.name"]
        names = [span.name for span in (request, save, send, process)]
        assert names == ["POST /v1/records", "upsert_memory", f"send {topic}", f"process {topic}"]
        assert (send.service, process.service) == ("mnemolog-serve", "mnemolog-worker")
        assert process.attributes["messaging.system"] == "kafka"
        assert process.attributes["mnemolog.worker"] == name
        assert commit.attributes["db.system.name"] == STORES[name]
    enrichers = {"facts", "summaries"}
    until(lambda: enrichers <= {c[-1].attributes.get("mnemolog.worker") for c in chains()})
    # Their batches may have held other traces too, and so have had a trace of their own.
    [chat] = until(lambda: [s for s in deployed.collector.spans if s.name == "chat scripted"])
    assert chat.attributes["gen_ai.usage.input_tokens"] == 80
    embedded = (s for s in deployed.collector.spans if s.name.startswith("embeddings "))
    assert "mnemolog-worker" in {span.service for span in embedded}


def test_prometheus_scrapes_and_answers_every_query_of_the_dashboard_and_the_rules(deployed):
    def values(query):
        return [float(each["value"][1]) for each in deployed.ask("query", query=query)["result"]]

    until(lambda: values("sum(up)") == [2])
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    empty = {query.replace("$__rate_interval", "1m") for query in queries}

    def answered():
        empty.difference_update([query for query in empty if values(query)])
        # No rebuild is under way.
        return empty == {"max by (worker) (mnemolog_rebuild_lag)"}

    with suppress(AssertionError):
        until(answered, 60)
    assert answered(), empty
    rules = [rule for group in deployed.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    used = {name for rule in rules for name in re.findall(r"mnemolog_\w+", rule["query"])}
    assert used <= set(deployed.ask("label/__name__/values"))
    assert values("max(mnemolog_long_term_records)") == [1]
    until(lambda: values('sum(mnemolog_model_tokens_total{operation="chat"})') == [100])


def test_no_text_or_name_leaves_by_default(deployed):
    with client(deployed.worker_url.removesuffix("/metrics")) as worker:
        until(lambda: all("_lag{" in api.get("/metrics").text for api in (deployed.api, worker)))
        scrapes = [api.get("/metrics").text for api in (deployed.api, worker)]
    assert deployed.worker_url.startswith("http://127.0.0.1:")
    for scrape in scrapes:
        assert SECRET not in scrape.lower()
        subprocess.run(["promtool", "check", "metrics"], input=scrape, text=True, check=True)
    until(lambda: "GET /v1/semantic/facts" in {span.name for span in deployed.collector.spans})
    assert SECRET.encode() not in deployed.collector.received.lower()
