"""Building a model's context from a space's tiers."""

from mnemolog.client.handle import Handle
from mnemolog.client.loop import Blocking


class AsyncContexts(Handle):
    pass


class Contexts(Blocking[AsyncContexts]):
    pass
