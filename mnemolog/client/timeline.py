"""Changing which of a space's events count: rollback, revert and erase."""

from mnemolog.client.handle import Handle
from mnemolog.client.loop import Blocking


class AsyncTimeline(Handle):
    pass


class Timeline(Blocking[AsyncTimeline]):
    pass
