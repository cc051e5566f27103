"""Servers that speak OpenAI's chat protocol, each with the habits of one provider."""

import json
import threading

import pytest

from mnemolog.errors import MnemologWarning
from tests.support import chat


def refusal(status, message):
    return status, {"error": {"message": message}}


def vllm(request):
    """Its window is 2,500 tokens, and the reply limit counts against that."""
    sent, limit = len(json.dumps(request["messages"])) // 4, request["max_tokens"]
    if sent + limit <= 2500:
        return chat.good(request)
    return refusal(
        400,
        f"This model's maximum context length is 2500 tokens. However, you requested "
        f"{sent + limit} tokens ({sent} in the messages, {limit} in the completion).",
    )


def anthropic(request):
    """It ignores `response_format`, so it knows the shape only if the prompt gives it."""
    system, *examples, _ = request["messages"]
    if not ('{"readings":[' in system["content"] and examples):
        return chat.malformed(request)
    content = chat.good(request)[1]["choices"][0]["message"]["content"]
    return chat.completion(f"Here is the reading:\n```json\n{content}\n```\nAnything else?")


def ollama(request):
    """Without `max_tokens` it would write for ever. Its model reasons aloud."""
    content = chat.good(request)[1]["choices"][0]["message"]["content"]
    if "max_tokens" not in request:
        return refusal(504, "Still writing.")
    return chat.completion(f"<think>Is it {{this}}?</think>\n{content}")


def mistral(request):
    if "max_completion_tokens" in request:
        detail = {"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}
        return 422, {"detail": [detail]}
    return chat.good(request)


def reasoning_model(request):
    if "max_tokens" in request:
        return refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if "temperature" in request:
        return refusal(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return chat.good(request)


def no_schemas(request):
    if "response_format" in request:
        return refusal(400, "This response_format type is unavailable now")
    return chat.good(request | {"response_format": None})


def homes(memory):
    return [fact.object for fact in memory.space("user").semantic.facts(superseded=True)]


@pytest.mark.parametrize("habit", [vllm, anthropic, ollama, mistral, reasoning_model, no_schemas])
def test_each_gives_its_facts_and_is_asked_in_its_own_way_from_then_on(embedded, habit):
    with chat.ChatServer() as server:
        server.answer = habit
        memory = embedded.open(chat=server.settings)
        for town in ("Oslo", "Lima"):
            memory.space("user").save(f"Home is {town}")
            memory.flush()
        status = memory.status().enrichers["facts"]
        assert (homes(memory), status.problems, status.error) == (["Oslo", "Lima"], {}, None)
        assert server.times_sent('"Home is Lima"') == 1


def test_a_text_that_is_too_long_at_any_reply_limit_is_the_texts_fault(embedded):
    with chat.ChatServer() as server:
        server.answer = vllm
        memory = embedded.open(chat=server.settings)
        memory.space("user").save_many([{"text": "word " * 1500}, {"text": "Home is Oslo"}])
        memory.flush()
        status = memory.status().enrichers["facts"]
        assert (homes(memory), status.problems, status.error) == (["Oslo"], {"too_long": 1}, None)


def test_a_limit_that_is_refused_at_any_size_names_the_setting(embedded):
    with chat.ChatServer() as server:
        server.answer = lambda _: refusal(400, "max_tokens is too large: this model allows 100.")
        memory = embedded.open(chat=server.settings)
        memory.space("user").save("Home is Oslo")
        with pytest.warns(MnemologWarning, match="Check `max_tokens`"):
            memory.flush()


@pytest.mark.parametrize("most", [2, 0])
def test_a_timeout_splits_the_batch_and_for_one_text_is_an_outage(embedded, most):
    over = threading.Event()

    def slow(request):
        if len(json.loads(request["messages"][-1]["content"])) > most:
            over.wait(30)
        return chat.good(request)

    towns = ["Oslo", "Lima", "Rome", "Bern"]
    with chat.ChatServer() as server:
        server.answer = slow
        memory = embedded.open(chat=server.settings | {"timeout": 1})
        memory.space("user").save_many([{"text": f"Home is {town}"} for town in towns])
        try:
            if most:
                memory.flush()
                assert (list(map(len, server.texts)), homes(memory)) == ([4, 2, 2], towns)
            else:
                with pytest.warns(MnemologWarning, match="raise its `timeout`"):
                    memory.flush()
                assert (list(map(len, server.texts))[:3], homes(memory)) == ([4, 2, 1], [])
        finally:
            over.set()
