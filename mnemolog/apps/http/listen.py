"""Running an app on an address until it is told to stop."""

import contextlib
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.types import ASGIApp

from mnemolog.apps.http.address import Address
from mnemolog.errors import ConfigError

_GRACE_SECONDS = 30
# Longer than a proxy keeps an idle connection, so that it is never closed under a request.
_KEEP_ALIVE_SECONDS = 75


def listen(app: ASGIApp, address: Address, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests under way and return.

    `announce` gets the URL once connections are accepted. Call `address.check` first.
    """
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_level="warning",
        # A URL holds the names of spaces and records.
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    # uvicorn raises the signal again when it has stopped, which would skip closing the memory.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _bind(address, config.backlog) as listener, contextlib.suppress(KeyboardInterrupt):
            host, port = listener.getsockname()[:2]
            announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
            server = uvicorn.Server(config)
            if isinstance(app, Starlette):  # A stream would otherwise last out the grace period.
                app.state.is_stopping = lambda: server.should_exit
            server.run([listener])
    finally:
        signal.signal(signal.SIGTERM, previous)


def _bind(address: Address, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        bound = socket.create_server((address.host, address.port), family=family, backlog=backlog)
    except (OSError, TypeError) as error:
        raise ConfigError(
            f"Cannot listen on {address.host}, port {address.port}: "
            f"{str(error).partition(' (while')[0]}. Choose another --host or --port."
        ) from error
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
