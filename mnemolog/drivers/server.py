"""What the drivers for servers share: naming a server in an error, and keeping its secrets out."""

import asyncio
import re
import ssl
from collections.abc import Awaitable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from mnemolog.errors import ConfigError, FormatTooNew, StoreUnavailable
from mnemolog.extras import missing_extra
from mnemolog.process.threads import in_thread

# Servers hold a timeout in 32 bits, and the Kafka producer is given two of them.
_MOST_MILLISECONDS = 2**30 - 1
_CLOSING_SECONDS = 0.5


def milliseconds(seconds: float) -> int:
    return min(max(1, int(seconds * 1000)), _MOST_MILLISECONDS)


async def let_go(closing: Awaitable[object]) -> None:
    """Close connections that may have stalled, without waiting long or minding how it ends."""
    with suppress(Exception):
        async with asyncio.timeout(_CLOSING_SECONDS):
            await closing


class Server:
    """A server's address, checked. No error from here quotes the URL, which may hold a password."""

    def __init__(self, name: str, url: str, schemes: tuple[str, ...], *secrets: str | None) -> None:
        self.name = name
        self.section = f"cluster.{name.lower()}"
        try:
            parts = urlsplit(url)
            address = parts.netloc.rpartition("@")[2]
            # An unescaped / ? or # in a password ends the authority early, and leaves an @ behind.
            stray = "@" in parts.path + parts.fragment or re.match("[^=]*@", parts.query)
            ports = re.findall(r":([^,\]]*)(?:,|$)", address)
            valid = not stray and all(port.isdecimal() and int(port) < 65536 for port in ports)
        except ValueError:
            valid = False
        if not valid or parts.scheme not in schemes:
            raise ConfigError(
                f"{self.section}.url is not a {name} URL. It must start with "
                f"{' or '.join(f'{scheme}://' for scheme in schemes)}, and any @ : / ? or # in a "
                "password must be percent-encoded."
            )
        self.url = parts
        self.label = f"{name} at {address}" if address else name
        options = [value for key, value in parse_qsl(parts.query) if "password" in key]
        known = (*secrets, *options, parts.password, unquote(parts.password or ""))
        self._secrets = [secret for secret in known if secret]

    async def require(self, module: str) -> None:
        """Import a driver, off the event loop because that can take a second."""
        try:
            await in_thread(lambda: import_module(module))
        except ImportError as error:
            raise missing_extra(self.name, "cluster") from error

    async def within(self, seconds: float, call: Awaitable[object]) -> None:
        try:
            async with asyncio.timeout(seconds):
                await call
        except TimeoutError as error:
            raise self.silent(seconds) from error

    def trusting(self, ca_file: Path) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=ca_file.expanduser())
        except OSError as error:
            raise ConfigError(
                f"{self.section}.ca_file, {ca_file}, is not a readable PEM certificate: {error}."
            ) from error

    def needs_tls(self, scheme: str) -> ConfigError:
        return ConfigError(
            f"{self.section}.ca_file is set, but the url does not ask for verified TLS. "
            f"Start it with {scheme}://."
        )

    def unavailable(self, cause: BaseException | str) -> StoreUnavailable:
        reason = " ".join(str(cause).split()) or type(cause).__name__
        for secret in self._secrets:
            reason = reason.replace(secret, "***")
        return StoreUnavailable(
            f"{self.label} is unavailable: {reason[:300].rstrip('.')}. Saved events are safe in "
            f"the log. Check the server and [{self.section}], then try again."
        )

    def silent(self, timeout: float) -> StoreUnavailable:
        return self.unavailable(f"it did not answer within {timeout:g} s")

    def refused_login(self) -> StoreUnavailable:
        # An outage and not a ConfigError, so that a worker waits out a change of password.
        return self.unavailable("it refused the credentials")

    def check_layout(self, found: int, known: int) -> None:
        if found > known:
            raise FormatTooNew(
                f"{self.label} holds this namespace in layout {found}, and this release knows "
                f"layout {known}. Upgrade mnemolog, or use another namespace."
            )
