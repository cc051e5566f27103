"""The plain openai client, with a memory."""

from mnemolog.integrations._extras import needs

with needs("openai"):
    from mnemolog.integrations.openai.client import with_memory

__all__ = ["with_memory"]
