"""Every adapter recalls what `build_context` does. The models are stand-ins."""

import pytest
from agents import Agent, RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from pydantic_ai import Agent as PydanticAgent

from mnemolog.context import is_recalled
from mnemolog.integrations.langchain import ContextMiddleware
from mnemolog.integrations.langgraph import ContextHook
from mnemolog.integrations.openai import with_memory
from mnemolog.integrations.openai_agents import InputFilter
from mnemolog.integrations.pydantic_ai import MnemologCapability
from tests.integrations.scripted.openai import Api
from tests.support.fakes import WordEmbedder

QUESTION = "Where is the kayak kept?"


def openai(space, **options):
    api = Api()
    reply = with_memory(api.client(), space, **options).chat.completions.create(
        model="gpt-4o", messages=[{"role": "user", "content": QUESTION}]
    )
    assert reply.query_id and "query_id" not in reply.model_dump()
    return [message["content"] for message in api.requests[0]["messages"]]


def hook(space, **options):
    return [message.content for message in ContextHook(space, **options).fit([QUESTION])]


def middleware(space, **options):
    sent = []

    class Model(FakeListChatModel):
        def _call(self, messages, *_, **__):
            sent.extend(message.content for message in messages)
            return "In Lisbon"

    agent = create_agent(Model(responses=[""]), middleware=[ContextMiddleware(space, **options)])
    agent.invoke({"messages": [QUESTION]})
    return sent


def agents(space, **options):
    sent, inner = [], InputFilter(space, **options)

    async def watched(data):
        filtered = await inner(data)
        sent.extend(item["content"] for item in filtered.input)
        return filtered

    agent = Agent(name="Helper", model=ScriptedModel([[assistant_message("In Lisbon")]]))
    config = RunConfig(call_model_input_filter=watched, tracing_disabled=True)
    Runner.run_sync(agent, QUESTION, run_config=config)
    return sent


def pydantic_ai(space, **options):
    from pydantic_ai.messages import ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    sent = []

    def model(messages, info):
        sent.extend(part.content for message in messages for part in message.parts)
        return ModelResponse([TextPart("In Lisbon")])

    capability = MnemologCapability(space, **options)
    PydanticAgent(FunctionModel(model), capabilities=[capability]).run_sync(QUESTION)
    return sent


@pytest.mark.parametrize("adapter", [openai, hook, middleware, agents, pydantic_ai])
@pytest.mark.parametrize(
    "options", [{}, {"budget": 4000}, {"shared": ["club"], "score_threshold": 0.5}], ids=str
)
def test_it_sends_the_blocks_of_build_context_and_gives_the_query_id(embedded, adapter, options):
    memory = embedded.open(embedder=WordEmbedder())
    user, built = memory.space("ada"), []
    user.save("From now on answer in French")
    user.save_many(
        {"text": f"Crate {chr(0x430 + n % 30)}{chr(0x430 + n // 30)} was inspected"}
        for n in range(300)
    )
    memory.space("club").save("The kayak is kept in Lisbon")
    expected = [
        m["content"] for m in user.build_context("new", message=QUESTION, **options).messages
    ]

    assert adapter(user, on_context=built.append, **options) == expected
    assert [is_recalled(content) for content in expected] == [True, True, False]
    again = memory.explain(built[0].query_id).prompt.messages
    assert [message["content"] for message in again[:2]] == expected[:2]


def test_an_unknown_option_is_refused(embedded):
    with pytest.raises(TypeError, match="score_threshold"):
        ContextHook(embedded.open().space("ada"), threshold=0.5)


def test_a_message_that_must_be_condensed_still_has_its_profile(embedded):
    user, built = embedded.open().space("ada"), []
    user.save("From now on answer in French")
    long = " ".join(f"Shelf {n} holds {n * 7} jars." for n in range(200))
    sent = ContextHook(user, budget=600, on_context=built.append).fit([long])
    assert "French" in sent[0].content and "Shelf 0" in sent[-1].content
    assert built[0].tokens <= 600
