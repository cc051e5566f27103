"""Reading the log as a whole: explain, replay, backup and restore."""

from mnemolog.client.loop import Blocking
from mnemolog.client.operations import OnEngine


class AsyncArchive(OnEngine):
    pass


class Archive(Blocking[AsyncArchive]):
    pass
