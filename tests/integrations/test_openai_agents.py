import asyncio
import json
import random
import typing

import pytest
from agents import Agent, RunConfig, Runner, SessionSettings, SQLiteSession, function_tool
from agents.memory import Session
from agents.run_config import CallModelData, ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseInputItemParam, ResponseReasoningItem

from mnemolog.context import count_tokens
from mnemolog.context.tokens import counter_for
from mnemolog.errors import InvalidInput
from mnemolog.integrations.openai_agents import InputFilter, MnemologSession
from tests.integrations.scripted.bulk import STEPS, TASK, orders
from tests.integrations.scripted.script import FACT, QUESTION

TEXTS = ["", " ", "kayak", "杭州\0\n'", "<|endoftext|>"]


def sample(hint, rng, depth=0):
    """A value of one of the SDK's own types, so that no kind of item is left out."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, type) and issubclass(hint, dict):
        fields = typing.get_type_hints(hint).items() if depth < 4 else ()
        return {name: sample(field, rng, depth + 1) for name, field in fields}
    if origin is typing.Literal:
        return rng.choice(arguments)
    if origin is dict:
        return {"key": sample(arguments[1], rng, depth + 1)}
    if len(arguments) == 1 and "Required" not in str(origin):
        return [sample(arguments[0], rng, depth + 1) for _ in range(rng.randint(0, 2))]
    if arguments:
        return sample(rng.choice(arguments), rng, depth)
    return {int: 7, float: 1.0, bool: True, type(None): None}.get(hint, rng.choice(TEXTS))


def every_type(rng):
    return [sample(hint, rng) for hint in typing.get_args(ResponseInputItemParam)]


async def test_results_are_those_of_the_sqlite_session(backend):
    rng, user = random.Random(8), backend.open().space("ada")
    pairs = [
        (
            MnemologSession(user, name, session_settings=settings),
            SQLiteSession(name, session_settings=settings),
        )
        for name, settings in (("a", None), ("ab", SessionSettings(limit=3)))
    ]
    assert isinstance(pairs[0][0], Session)
    steps = [(pairs[0], "add_items", every_type(rng) * 2), (pairs[0], "get_items")]
    for _ in range(80):
        calls = [
            ("add_items", rng.sample(every_type(rng), rng.randint(0, 4))),
            ("get_items", rng.choice([None, None, -1, 0, 1, 5, 5000])),
            ("pop_item",),
            ("clear_session",),
        ]
        steps.append((rng.choice(pairs), *rng.choices(calls, [5, 5, 4, 1])[0]))
    for sessions, method, *arguments in steps:
        ours, theirs = [await getattr(session, method)(*arguments) for session in sessions]
        assert json.dumps(ours) == json.dumps(theirs)
    for _, theirs in pairs:
        theirs.close()


async def test_a_session_outlasts_the_window_the_ttl_and_a_page(embedded, clock):
    session = MnemologSession(embedded.open(clock=clock).aio.space("ada"), "chat")
    items = [{"role": "user", "content": str(n)} for n in range(1003)]
    await session.add_items(items)
    clock.advance(days=30)

    assert await session.get_items() == items
    assert await session.get_items(1001) == items[2:]
    popped = await asyncio.gather(session.pop_item(), session.pop_item())
    assert popped == [items[-1], items[-2]]


async def test_a_session_is_a_conversation_like_any_other(embedded):
    user = embedded.open().space("ada")
    begun = [{"role": "user", "content": "red kayak"}, {"role": "tool", "content": "raw"}]
    user.short_term.add_messages("chat", begun)
    session = MnemologSession(user, "chat")
    assert await session.get_items(1) == begun[:1]

    call = {"type": "function_call", "call_id": "c", "name": "find", "arguments": "{}"}
    await session.add_items([call, {"type": "function_call_output", "call_id": "c", "output": "x"}])
    roles = [message["role"] for message in user.build_context("chat").messages]
    assert roles == ["user", "assistant", "tool"]

    with pytest.raises(InvalidInput, match="JSON"):
        await session.add_items([begun[0], {"role": "user", "content": b"bytes"}])
    kept = user.save("marker")
    await session.clear_session()
    assert not user.search("kayak")
    user.rollback(to=kept.position)
    assert len(await session.get_items()) == 3


def size(instructions, items):
    """The words that a model is given, counted without the filter's help."""
    texts = [instructions]
    for item in items:
        content = item.get("content") or ""
        texts += [content] if isinstance(content, str) else [part["text"] for part in content]
        texts += [item.get("arguments", ""), item.get("output", "")]
    return sum(map(counter_for(), texts))


async def test_the_filter_keeps_the_budget_and_reasoning_with_its_calls(embedded):
    def step(n):
        reasoning = ResponseReasoningItem(type="reasoning", id=f"rs{n}", summary=[])
        calls = [function_call("orders", {"page": n}, call_id=f"{c}{n}") for c in "ab"]
        return [reasoning, *calls]

    model = ScriptedModel([*map(step, range(STEPS)), [assistant_message("Done")]])
    agent = Agent(name="a", instructions="Be brief. " * 400, model=model)
    agent.tools.append(function_tool(orders))
    session = MnemologSession(embedded.open().space("ada"), "chat")
    config = RunConfig(call_model_input_filter=InputFilter(budget=3400))

    await Runner.run(agent, TASK, session=session, run_config=config)

    for call in model.calls:
        assert size(call.system_instructions, call.input) <= 3400
        assert call.input[0]["content"] == TASK
        of = {kind: [] for kind in ("function_call", "function_call_output", "reasoning")}
        for item in call.input:
            of.get(item.get("type"), []).append(item.get("call_id") or item.get("id"))
        assert of["function_call"] == of["function_call_output"]
        assert [f"{c}{rs[2:]}" for rs in of["reasoning"] for c in "ab"] == of["function_call"]
    assert model.calls[-1].input[-1]["output"] == orders(STEPS - 1)
    stored = [item["output"] for item in await session.get_items() if "output" in item]
    assert stored == [orders(n) for n in range(STEPS) for _ in "ab"]


@pytest.mark.parametrize("streamed", [False, True])
async def test_what_the_filter_adds_or_cuts_does_not_reach_the_session(embedded, streamed):
    user = embedded.open().space("ada")
    user.save(FACT)
    session, model = MnemologSession(user, "chat"), ScriptedModel([[assistant_message("Done")]])
    asked = [{"role": "user", "content": text} for text in ("Hello there. " * 500, QUESTION)]
    config = RunConfig(call_model_input_filter=InputFilter(user, budget=400))
    run = {"starting_agent": Agent(name="a", model=model), "session": session, "run_config": config}

    if streamed:
        async for _ in Runner.run_streamed(input=asked, **run).stream_events():
            pass
    else:
        await Runner.run(input=asked, **run)

    assert FACT in str(model.calls[0].input)
    assert (await session.get_items())[:-1] == asked


async def filtered(items, budget):
    data = CallModelData(ModelInputData(items, None), Agent(name="a"), None)
    return (await InputFilter(budget=budget)(data)).input


@pytest.mark.parametrize("seed", range(5))
async def test_items_of_any_type_pass_unchanged_when_they_fit(seed):
    items = every_type(random.Random(seed))
    for at, item in enumerate(items):
        item.update({key: f"{key}{at}" for key in ("id", "call_id") if key in item})
    assert await filtered(items, 100_000) == items


async def test_a_result_is_cut_whatever_its_tool_and_even_if_the_server_keeps_its_call():
    long = "\n".join(f"line {n} of the build" for n in range(2000))
    shell = [
        {"role": "user", "content": "Build it"},
        {"type": "reasoning", "id": "rs", "summary": []},
        {"type": "shell_call", "id": "sh", "call_id": "c", "action": {"commands": ["make"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": long}]},
    ]
    asked, call, result = await filtered(shell, 300)
    assert (call["type"], call["call_id"], result["call_id"]) == ("function_call", "c", "c")
    assert "make" in call["arguments"] and size("", [asked, call, result]) <= 300

    [alone] = await filtered(
        [{"type": "function_call_output", "call_id": "c", "output": long}], 300
    )
    assert alone["call_id"] == "c"
    assert 50 < count_tokens([{"role": "user", "content": alone["output"]}]) <= 300
