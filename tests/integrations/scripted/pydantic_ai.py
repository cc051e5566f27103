import asyncio

from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from mnemolog.integrations.pydantic_ai import MnemologCapability
from tests.integrations.scripted.script import answer


def model():
    def reply(messages, info):
        said = [getattr(part, "content", "") for message in messages for part in message.parts]
        return ModelResponse([TextPart(answer(said))])

    return FunctionModel(reply)


def chat(memory, conversation, text):
    agent = Agent(model(), capabilities=[MnemologCapability(memory.space("ada"), budget=1000)])
    return asyncio.run(agent.run(text, conversation_id=conversation)).output
