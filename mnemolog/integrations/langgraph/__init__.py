"""LangGraph: a store, and a hook that fits the context before each model call."""

from mnemolog.integrations._extras import needs

with needs("langgraph"):
    from mnemolog.integrations.langgraph.hook import ContextHook
    from mnemolog.integrations.langgraph.store import MnemologStore

__all__ = ["ContextHook", "MnemologStore"]
