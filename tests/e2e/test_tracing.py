"""What the library gives to its host's tracer provider."""

import json
import subprocess
import sys

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mnemolog.errors import InvalidInput, MnemologWarning
from mnemolog.telemetry import spans
from mnemolog.telemetry.messaging import MAX_FOLLOWED, trace_headers
from tests.support.fakes import WordEmbedder

SECRET = "zanzibar"
STORES = {"short_term", "working", "long_term", "semantic", "keywords", "vectors"}


class Host:
    def __init__(self):
        self.provider, self._exporter = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def turn(self):
        return self.provider.get_tracer("agent").start_as_current_span("turn")

    def spans(self, turn=None):
        found = self._exporter.get_finished_spans()
        return [s for s in found if turn is None or s.context.trace_id == turn.context.trace_id]

    def stores(self, turn):
        commits = (s for s in self.spans(turn) if s.name.startswith("commit "))
        return {span.attributes["db.collection.name"] for span in commits}

    def everything(self):
        return "".join(span.to_json() for span in self.spans()).lower()


@pytest.fixture
def host(monkeypatch):
    """The API lets a process set its provider only once, so this goes behind it."""
    host = Host()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", host.provider)
    monkeypatch.setattr(spans.tracer, "_real_tracer", None)
    return host


def test_a_save_is_followed_to_every_store_and_a_search_to_its_model(host, embedded):
    memory = embedded.open(embedder=WordEmbedder())
    with host.turn() as saving:
        memory.space("u").save("I live in Lisbon")
    memory.flush()
    assert host.stores(saving) == STORES
    by_id = {span.context.span_id: span for span in host.spans(saving)}
    span, path = next(s for s in by_id.values() if s.name == "embeddings words-64"), []
    while span.parent:
        path.append((span := by_id[span.parent.span_id]).name)
    assert path == ["commit vectors", "process log", "send log", "upsert_memory", "turn"]

    with host.turn() as searching:
        hits = memory.space("u").search("Lisbon")
    by_name = {span.name: span for span in host.spans(searching)}
    read = by_name["search_memory"]
    assert read.parent == searching.context
    assert read.attributes["mnemolog.query.id"] == hits.query_id
    assert read.attributes["gen_ai.memory.record.count"] == len(hits) == 1
    assert by_name["embeddings words-64"].parent == by_name["wait keywords"].parent == read.context
    assert any(span.attributes.get("db.system.name") == "sqlite" for span in by_name.values())


def test_a_read_that_explain_runs_again_is_not_traced_as_an_agents(host, embedded):
    memory = embedded.open()
    memory.space("u").save("I live in Lisbon")
    assert memory.explain(memory.space("u").search("Lisbon").query_id).reproduced
    assert [span.name for span in host.spans()].count("search_memory") == 1


async def test_an_awaited_call_joins_its_callers_trace(host, embedded):
    user = embedded.open().aio.space("u")
    with host.turn() as turn:
        task = await user.working.create_task("plan")
        await user.working.update_task_status(task.id, "done")
        await user.working.get_task(task.id)
        await user.working.clear(task.id)
    names = [span.name for span in host.spans(turn) if span.parent == turn.context]
    assert names == ["upsert_memory", "update_memory", "search_memory", "delete_memory"]


def test_a_batch_of_many_traces_reaches_a_bounded_number_of_them_and_links_the_rest(
    host, embedded, monkeypatch
):
    memory, turns = embedded.open(), []
    with monkeypatch.context() as paused:
        paused.setattr(memory._engine.parts.workers.runner, "notify", lambda: None)
        for number in range(MAX_FOLLOWED + 5):
            with host.turn() as turn:
                memory.space("u").save(f"note {number}")
            turns.append(turn)
    memory.space("u").list()
    assert ["long_term" in host.stores(t) for t in turns] == [True] * MAX_FOLLOWED + [False] * 5
    ours = [s for s in host.spans() if s.attributes.get("mnemolog.worker") == "long_term"]
    [batch] = [span for span in ours if span.parent is None]
    assert [link.context.trace_id for link in batch.links] == [t.context.trace_id for t in turns]
    copies = [span for span in ours if span is not batch]
    assert {span.links[0].context.span_id for span in copies} == {batch.context.span_id}


def test_a_trace_that_is_not_sampled_costs_no_span_in_any_worker(host, embedded):
    memory = embedded.open()
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(7, 7, is_remote=True))):
        memory.space("u").save("I live in Lisbon")
        memory.space("u").search("Lisbon")
    memory.flush()
    assert host.spans() == []


def use_every_tier(memory):
    user = memory.space(SECRET)
    user.save(f"I live in {SECRET}", id=SECRET, metadata={SECRET: SECRET})
    user.short_term.add_message(SECRET, "user", SECRET)
    user.working.create_task(SECRET)
    user.semantic.create_entity("Place", SECRET)
    user.semantic.find_related_entities("Place", SECRET)
    user.search(f"where is {SECRET}?")
    user.build_context(SECRET, message=SECRET)
    with pytest.raises(InvalidInput):
        user.save(SECRET, at=SECRET)
    memory.flush()


def test_text_names_and_error_messages_stay_out_of_spans(host, embedded, monkeypatch):
    memory = embedded.open(embedder=(embedder := WordEmbedder()))
    use_every_tier(memory)
    monkeypatch.setattr(embedder, "embed", lambda texts: {}[texts[0]])
    with pytest.warns(MnemologWarning):
        memory.space(SECRET).search(f"{SECRET} again")
    assert {"KeyError", "InvalidInput"} <= {s.attributes.get("error.type") for s in host.spans()}
    assert SECRET not in host.everything()


def test_the_user_can_opt_in_to_text(host, embedded, monkeypatch):
    monkeypatch.setenv(spans.CAPTURE, "true")
    use_every_tier(embedded.open())
    first = {}
    for span in host.spans():
        first.setdefault(span.attributes.get("mnemolog.operation"), span.attributes)
    assert first["search"]["gen_ai.memory.query.text"] == f"where is {SECRET}?"
    assert first["save"]["gen_ai.memory.store.id"] == SECRET
    records = json.loads(first["save"]["gen_ai.memory.records"])
    assert records == [{"id": SECRET, "content": f"I live in {SECRET}"}]


def test_baggage_is_not_written_to_the_log(host):
    token = context.attach(baggage.set_baggage("user", SECRET))
    with host.turn():
        headers = trace_headers()
    context.detach(token)
    assert list(headers) == ["traceparent"]


def test_the_library_sets_up_no_sdk_whatever_the_variables_say(tmp_path):
    code = (
        "import os, sys; os.environ['OTEL_TRACES_EXPORTER'] = 'console'; import mnemolog\n"
        "with mnemolog.Memory(mnemolog.MemoryConfig(data=sys.argv[1], embedder=None)) as memory:\n"
        "    memory.monitor(); memory.space('u').save('a'); memory.space('u').search('a')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert "opentelemetry.trace" in loaded
    assert "opentelemetry.sdk" not in loaded
