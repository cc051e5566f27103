"""A connection of kafka-python's behind coroutines, with a deadline and our own errors.

The library works on threads of its own, so nothing here blocks the event loop.
"""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from mnemolog.drivers.server import Server, milliseconds
from mnemolog.errors import ConfigError
from mnemolog.process.forks import cached_property
from mnemolog.process.threads import in_thread

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Access:
    bootstrap_servers: str
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    token_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class Connection:
    """Connects at first use. An outage raises StoreUnavailable within the timeout."""

    def __init__(self, access: Access, *, timeout: float) -> None:
        self.access = access
        self.timeout = timeout
        url = f"kafka://{access.bootstrap_servers}"
        self.server = Server("Kafka", url, ("kafka",), access.password)
        self._client: Any = None
        self._connecting = asyncio.Lock()

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if not self.access.security_protocol.endswith("SSL"):
            return None
        ca_file, cert, key = self.access.ca_file, self.access.cert_file, self.access.key_file
        context = self.server.trusting(ca_file) if ca_file else ssl.create_default_context()
        if cert:
            try:  # With no password given, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(cert.expanduser(), key and key.expanduser(), password="")
            except OSError as error:
                raise ConfigError(
                    f"{self.server.section}.cert_file and .key_file must be a readable PEM "
                    f"certificate and its unencrypted key: {error}."
                ) from error
        return context

    def token(self) -> str:
        assert self.access.token_file is not None
        try:
            return self.access.token_file.expanduser().read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            # An outage, as whatever renews it may not have run yet.
            raise self.server.unavailable(f"its token_file cannot be read ({error})") from error

    def settings(self) -> dict[str, Any]:
        """What every kafka-python client is given."""
        # At DEBUG the library prints passwords and records.
        if (library := logging.getLogger("kafka")).level == logging.NOTSET:
            library.setLevel(logging.WARNING)
        access = self.access
        return {
            "bootstrap_servers": access.bootstrap_servers,
            "client_id": "mnemolog",
            "security_protocol": access.security_protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": access.sasl_mechanism,
            "sasl_plain_username": access.username,
            "sasl_plain_password": access.password,
            "sasl_oauth_token_provider": _provider(self.token) if access.token_file else None,
            "request_timeout_ms": milliseconds(self.timeout),
            "bootstrap_timeout_ms": milliseconds(self.timeout),
            "reconnect_backoff_max_ms": 1000,
            "receive_message_max_bytes": 100_000_000,
        }

    async def administer(self, work: Callable[[Any], T]) -> T:
        """Run `work` in a thread, with a KafkaAdminClient. It may run again."""

        def run() -> T:
            from kafka import KafkaAdminClient

            with KafkaAdminClient(**self.settings()) as admin:
                return work(admin)

        async with self._deadline():
            await self._connect()
            from kafka.errors import RetriableError

            # The client gives up at once, as when a broker has yet to load its groups.
            while True:
                with contextlib.suppress(RetriableError):
                    return await asyncio.to_thread(run)
                await asyncio.sleep(0.2)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await in_thread(partial(_close, client))

    @contextlib.asynccontextmanager
    async def _deadline(self) -> AsyncIterator[None]:
        # A slow import is not the server's silence.
        if self._client is None:
            await self.server.require("kafka")
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError as error:
            raise self.server.silent(self.timeout) from error
        except Exception as error:
            if not type(error).__module__.startswith("kafka."):
                raise
            raise self.translated(error) from error

    def translated(self, error: BaseException) -> Exception:
        from kafka import errors

        if isinstance(error, errors.SaslAuthenticationFailedError):
            return self.server.refused_login()
        if isinstance(error, errors.AuthorizationError):
            return self.server.unavailable(f"its ACLs refuse this user ({error})")
        if isinstance(error, errors.IncompatibleBrokerVersion):
            return ConfigError(f"{self.server.label} is too old. Use Kafka 3.1 or later.")
        if isinstance(error, errors.KafkaTimeoutError):
            return self.server.unavailable(
                "it did not answer in time, or it expects another security_protocol"
            )
        return self.server.unavailable(error)

    async def _connect(self) -> None:
        if self._client is not None:
            return
        async with self._connecting:
            if self._client is not None:
                return
            settings = self.settings()
            if self.access.token_file:
                self.token()
            reachable = await self._probe()
            client = await asyncio.to_thread(_start, settings)
            try:
                manager = client[1]
                await self._log_in(manager, reachable)
                await bridged(manager.call_soon(manager.bootstrap_async, self.timeout * 950))
            except BaseException:
                await asyncio.shield(asyncio.to_thread(_close, client))
                raise
            self._client = client

    async def _probe(self) -> tuple[str, int]:
        """kafka-python retries in silence. This tells a closed port or a bad certificate."""

        async def reach(address: str) -> tuple[str, int]:
            host, _, port = address.rpartition(":")
            _, writer = await asyncio.open_connection(host.strip("[]"), int(port), ssl=self.tls)
            writer.transport.abort()
            return host.strip("[]"), int(port)

        tasks = [asyncio.create_task(reach(a)) for a in self.access.bootstrap_servers.split(",")]
        try:
            for attempt in asyncio.as_completed(tasks):
                try:
                    return await attempt
                except (OSError, UnicodeError) as error:
                    last = error
            refused = isinstance(last, ConnectionRefusedError)
            raise self.server.unavailable(
                "it refused the connection" if refused else last
            ) from last
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _log_in(self, manager: Any, address: tuple[str, int]) -> None:
        """A broker hangs up on a bad login, which kafka-python would also retry in silence."""
        from kafka.errors import KafkaConnectionError

        async def connect() -> None:
            node = next(
                n for n in manager.cluster.bootstrap_brokers() if (n.host, n.port) == address
            )
            await manager.get_connection(
                node.node_id, timeout_ms=2000 * self.timeout, refresh_metadata_on_err=False
            )

        try:
            await bridged(manager.call_soon(connect))
        except KafkaConnectionError as error:
            raise self.server.unavailable(
                "it hung up, as it does if the credentials or security_protocol are wrong"
            ) from error

    async def _send(self, request: Any, node: int | None = None) -> Any:
        """The response, or None if it is worth asking again."""
        manager = self._client[1]
        try:
            return await bridged(manager.call_soon(manager.send, request, node))
        except Exception as error:
            from kafka.errors import RetriableError, UnknownBrokerIdError

            if not isinstance(error, RetriableError | UnknownBrokerIdError):
                raise
            return None


def bridged(future: Any) -> "asyncio.Future[Any]":
    """A kafka-python future, which completes on another thread, as one of this loop."""
    loop = asyncio.get_running_loop()
    awaited: asyncio.Future[Any] = loop.create_future()

    def settle() -> None:
        if awaited.done():
            return
        if future.exception is None:
            awaited.set_result(future.value)
        else:
            awaited.set_exception(future.exception)

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(settle)

    future.add_both(wake)
    return awaited


def _provider(read: Callable[[], str]) -> object:
    from kafka.net.sasl.oauth import AbstractTokenProvider

    class FromFile(AbstractTokenProvider):  # type: ignore[misc]
        def token(self) -> str:
            return read()

    return FromFile()


def _start(settings: dict[str, Any]) -> tuple[Any, Any]:
    from kafka.net.manager import KafkaConnectionManager
    from kafka.net.selector import NetworkSelector

    net = NetworkSelector(**settings)
    manager = KafkaConnectionManager(net, **settings, max_in_flight_requests_per_connection=10_000)
    net.start()
    return net, manager


def _close(client: tuple[Any, Any]) -> None:
    net, manager = client
    net.stop()
    manager.close()
    net.close()
