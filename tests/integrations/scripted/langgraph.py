from collections.abc import Callable

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.config import get_store

from mnemolog.integrations.langchain import ContextMiddleware
from mnemolog.integrations.langgraph import MnemologStore
from tests.integrations.scripted.script import FACT, answer


class Model(BaseChatModel):
    reply: Callable = answer
    prompts: list = []
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.prompts.append(messages)
        reply = self.reply(messages)
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])


def remember(text: str) -> str:
    """Keep something for later conversations."""
    get_store().put(("ada", "memories"), "kayak", {"text": text})
    return "kept"


def _reply(messages):
    if messages[-1].content == FACT:
        return AIMessage("", tool_calls=[{"id": "1", "name": "remember", "args": {"text": FACT}}])
    return answer(messages)


def chat(memory, conversation, text):
    agent = create_agent(
        Model(reply=_reply),
        tools=[remember],
        store=MnemologStore(memory),
        middleware=[ContextMiddleware(memory.space("ada"), budget=1000)],
    )
    config = {"configurable": {"thread_id": conversation}}
    return agent.invoke({"messages": [text]}, config)["messages"][-1].content
