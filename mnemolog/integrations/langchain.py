"""LangGraph's hook as middleware, for LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from mnemolog.context import Window
from mnemolog.integrations._extras import needs
from mnemolog.integrations._prompt import Options

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse

from mnemolog.integrations.langgraph.hook import ContextHook, SpaceChoice


class ContextMiddleware(AgentMiddleware[Any, Any, Any]):
    """`ContextHook`, with the agent's system prompt and tools counted against the budget."""

    def __init__(
        self,
        space: SpaceChoice = None,
        *,
        budget: int | None = None,
        window: Window | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._hook = ContextHook(space, budget=budget, window=window, **options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fit(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._fit, request))

    def _fit(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system = [request.system_message] if request.system_message else []
        fitted = self._hook.fit([*system, *request.messages], tools=request.tools)
        return request.override(messages=fitted[len(system) :])
