"""A loopback address that leads to a test's server, as a managed service's name does."""

import asyncio
import socket
from contextlib import ExitStack, suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_ports(count):
    """Consecutive ones."""
    while True:
        ports = range(first := free_port(), first + count)
        with suppress(OSError, OverflowError), ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports


class Relay:
    """Set `target` to a port to send new connections there. Open ones stay where they are."""

    def __init__(self, target, host="127.0.0.1"):
        self.target, self.host, self.connections = target, host, 0
        self._stalled = 0
        self._writers = []

    def stall(self):
        """The connections that are open now carry nothing more, and are never closed."""
        self._stalled = self.connections

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, self.host, 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self.connections = number = self.connections + 1

        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    if number > self._stalled:
                        sink.write(data)
            if number > self._stalled:
                sink.close()

        self._writers.append(writer)
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            writer.close()
            return
        self._writers.append(far_writer)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
