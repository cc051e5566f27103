from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelResponse, ModelRetry, TextPart, ToolCallPart
from pydantic_ai.messages import CompactionPart, ModelRequest, SpeechPart
from pydantic_ai.models.function import FunctionModel

from mnemolog.context import is_recalled
from mnemolog.context.tokens import counter_for
from mnemolog.integrations.pydantic_ai import MnemologCapability
from tests.integrations.scripted.bulk import STEPS, TASK, orders
from tests.integrations.scripted.pydantic_ai import model
from tests.integrations.scripted.script import FACT, QUESTION, UNKNOWN


def scripted(*replies):
    prompts, waiting = [], iter(replies)

    def reply(messages, info):
        prompts.append([part for message in messages for part in message.parts])
        return ModelResponse([next(waiting)])

    return FunctionModel(reply), prompts


def contents(parts):
    return [getattr(part, "content", None) for part in parts]


async def test_requests_keep_the_budget_while_the_history_and_the_record_stay_whole(embedded):
    memory = embedded.open()
    user = memory.space("ada")
    calls = [ToolCallPart("orders", {"page": n}, f"c{n}") for n in range(STEPS)]
    fake, prompts = scripted(*calls, TextPart("Done"))
    instructions = "Be brief. " * 400
    agent = Agent(
        fake,
        instructions=instructions,
        system_prompt="You refund.",
        tools=[orders],
        capabilities=[MnemologCapability(user, budget=2500)],
    )

    result = await agent.run(TASK, conversation_id="chat")

    for parts in prompts:
        assert sum(map(counter_for(), filter(None, [instructions, *contents(parts)]))) <= 2500
        assert contents(parts[:2]) == ["You refund.", TASK]
        ids = [(p.part_kind, p.tool_call_id) for p in parts if hasattr(p, "tool_call_id")]
        assert ids == [(kind, id) for _, id in ids[::2] for kind in ("tool-call", "tool-return")]
    assert prompts[-1][-1].content == orders(STEPS - 1)
    whole = list(map(orders, range(STEPS)))
    history = [part for message in result.all_messages() for part in message.parts]
    assert [part.content for part in history if part.part_kind == "tool-return"] == whole
    stored = user.long_term.transcript("chat")
    assert [record.text for record in stored if record.text] == [TASK, *whole, "Done"]
    assert memory.usage.successful_requests == STEPS + 1
    assert memory.usage.total_tokens > 0


async def test_a_conversation_goes_on_by_its_id_or_by_its_history_and_is_never_doubled(embedded):
    user = embedded.open().space("ada")
    call = ToolCallPart("orders", {"page": 1}, "c")
    fake, prompts = scripted(call, *map(TextPart, ["one", "two", "three", "four"]))
    agent = Agent(fake, tools=[orders], capabilities=[MnemologCapability(user)])
    said = ["alpha", None, orders(1), "one", "beta"]

    await agent.run("alpha", conversation_id="chat")
    second = await agent.run("beta", conversation_id="chat")
    assert contents(prompts[-1]) == said
    assert (prompts[-1][1].args, prompts[-1][2].tool_name) == ({"page": 1}, "orders")

    await agent.run("gamma", message_history=second.all_messages())
    assert [c for c in contents(prompts[-1]) if not is_recalled(c)] == ["beta", "two", "gamma"]
    stored = [record.text or None for record in user.long_term.transcript("chat")]
    assert stored == [*said, "two", "gamma", "three"]

    user.short_term.clear("chat")
    await agent.run("delta", conversation_id="chat")
    assert contents(prompts[-1]) == ["delta"]


async def test_each_run_uses_its_own_users_space_and_memories_are_not_saved_back(embedded):
    memory = embedded.open()
    memory.space("ada").save(FACT)
    agent = Agent(model(), capabilities=[MnemologCapability(lambda ctx: memory.space(ctx.deps))])

    result = await agent.run(QUESTION, deps="ada")

    assert result.output == "In Lisbon"
    assert FACT not in result.all_messages_json().decode()
    assert [record.text for record in memory.space("ada").list()] == [FACT, QUESTION, "In Lisbon"]
    assert (await agent.run(QUESTION, deps="bob")).output == UNKNOWN


async def test_a_streamed_run_is_recorded(embedded):
    async def stream(messages, info):
        yield "In "
        yield "Lisbon"

    user = embedded.open().space("ada")
    agent = Agent(FunctionModel(stream_function=stream), capabilities=[MnemologCapability(user)])
    async with agent.run_stream(QUESTION) as run:
        await run.get_output()
    assert [record.text for record in user.list()] == [QUESTION, "In Lisbon"]


async def test_images_retries_and_structured_output_reach_the_model_as_they_would(embedded):
    class Colour(BaseModel):
        name: str

    def fussy() -> str:
        raise ModelRetry("Look again")

    seen, user = [], embedded.open().space("ada")
    image = BinaryContent(b"\x89PNG" * 2_000_000, media_type="image/png")
    for capabilities in ([], [MnemologCapability(user, budget=3000)]):
        final = ToolCallPart("final_result", {"name": "red"}, "b")
        fake, prompts = scripted(ToolCallPart("fussy", {}, "a"), TextPart("red"), final)
        agent = Agent(fake, tools=[fussy], output_type=Colour, capabilities=capabilities)
        assert (await agent.run(["What colour?", image])).output == Colour(name="red")
        seen.append([[(p.part_kind, getattr(p, "content", None)) for p in ps] for ps in prompts])
    assert seen[0] == seen[1]
    assert [record.text for record in user.list(kinds=["message"])] == ["What colour?", "red"]


async def test_a_providers_summary_counts_against_the_budget_and_speech_is_the_users(embedded):
    user = embedded.open().space("ada")
    user.save(FACT)
    summary = CompactionPart("All that was said. " * 500, provider_name="anthropic")
    history = [
        ModelRequest.user_text_prompt("Hello"),
        ModelResponse([summary, TextPart("Hi")]),
        ModelRequest([SpeechPart(speaker="user", transcript=QUESTION)]),
    ]
    fake, prompts = scripted(TextPart("Done"))
    await Agent(fake, capabilities=[MnemologCapability(user, budget=500)]).run(
        message_history=history
    )
    assert sum(map(counter_for(), filter(None, contents(prompts[0])))) <= 500
    assert FACT in str(contents(prompts[0]))
