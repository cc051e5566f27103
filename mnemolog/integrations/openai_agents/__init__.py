"""The OpenAI Agents SDK: a session, and an input filter that recalls and keeps a budget."""

from mnemolog.integrations._extras import needs

with needs("openai-agents"):
    from mnemolog.integrations.openai_agents.input_filter import InputFilter
    from mnemolog.integrations.openai_agents.session import MnemologSession

__all__ = ["InputFilter", "MnemologSession"]
