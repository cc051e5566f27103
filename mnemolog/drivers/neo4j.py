"""A pool of Neo4j connections, with a deadline and our own errors."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mnemolog.drivers.server import Server, let_go
from mnemolog.errors import ConfigError

if TYPE_CHECKING:
    import neo4j

_SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
_CONNECTIONS = 16
_ATTEMPTS = 3
# Labels and relationship types can be parameters from this version on.
_OLDEST = (5, 26)
# The only errors that the data of a query can cause. Any other is an outage.
_REFUSALS = (
    "Neo.ClientError.Schema.ConstraintValidationFailed",
    "Neo.ClientError.Schema.Token",
    "Neo.ClientError.Statement.ArgumentError",
    "Neo.ClientError.Statement.TypeError",
)


class Neo4j:
    """Connects at first use, to the user's home database."""

    def __init__(
        self, url: str, *, user: str, password: str | None, ca_file: Path | None, timeout: float
    ) -> None:
        self.server = Server("Neo4j", url, _SCHEMES, password)
        if "@" in self.server.url.netloc:
            raise ConfigError("Give the login as cluster.neo4j.username and .password, not in url.")
        if ca_file and not self.server.url.scheme.endswith("+s"):
            raise self.server.needs_tls("bolt+s")
        self._auth = None if password is None else (user, password)
        self._ca_file = ca_file
        self._timeout = timeout
        self._driver: neo4j.AsyncDriver | None = None
        self._retired: neo4j.AsyncDriver | None = None

    async def run(self, cypher: str, *, patience: int = 1, **values: Any) -> list[list[Any]]:
        """Run one statement as a transaction, within `patience` timeouts. It may run twice.

        The server commits without waiting for us, so a frozen worker holds no lock. The values
        arrive as one map, `$in`: separate lists would be planned anew for each mix of sizes.
        """
        driver = await self._open()
        from neo4j import exceptions

        try:
            async with asyncio.timeout(self._timeout * patience):
                return await _attempt(driver, cypher, {"in": values})
        except TimeoutError as error:
            await self._retire(driver)
            raise self.server.silent(self._timeout * patience) from error
        except exceptions.AuthError as error:
            raise self.server.refused_login() from error
        except exceptions.Neo4jError as error:
            if (error.code or "").startswith(_REFUSALS):
                raise
            # By its code alone, since the server's message may quote memory text.
            raise self.server.unavailable(f"it answered {error.code}") from error
        except (OSError, ValueError, exceptions.DriverError) as error:
            raise self.server.unavailable(error) from error

    async def ping(self, seconds: float) -> None:
        await self._open()
        await self.server.within(seconds, self.run("RETURN 1"))

    async def check(self) -> None:
        rows = await self.run(
            "CALL dbms.components() YIELD name, versions RETURN name, versions[0]"
        )
        version = next(version for name, version in rows if "Kernel" in name)
        if tuple(map(int, version.replace("-", ".").split(".")[:2])) < _OLDEST:
            raise ConfigError(f"{self.server.label} is version {version}. Use 5.26 or later.")

    async def close(self) -> None:
        drivers, self._driver, self._retired = (self._driver, self._retired), None, None
        for driver in filter(None, drivers):
            await driver.close()

    async def _retire(self, driver: neo4j.AsyncDriver) -> None:
        """Its other connections may have stalled too. Calls that are under way may still end."""
        if driver is self._driver:
            earlier, self._retired, self._driver = self._retired, driver, None
            if earlier is not None:
                await let_go(earlier.close())

    async def _open(self) -> neo4j.AsyncDriver:
        if self._driver is None:
            await self.server.require("neo4j")
        if self._driver is None:
            self._driver = self._connect()
        return self._driver

    def _connect(self) -> neo4j.AsyncDriver:
        import neo4j

        url = self.server.url
        tls: dict[str, Any] = {}
        if self._ca_file:
            # The driver takes an authority only with a scheme that says nothing of TLS.
            url = url._replace(scheme=url.scheme.removesuffix("+s"))
            tls["ssl_context"] = self.server.trusting(self._ca_file)
        try:
            return neo4j.AsyncGraphDatabase.driver(
                url.geturl(),
                auth=self._auth,
                max_connection_pool_size=_CONNECTIONS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                **tls,
            )
        except (ValueError, neo4j.exceptions.ConfigurationError):
            raise ConfigError(f"{self.server.section}.url has an invalid option.") from None


async def _attempt(
    driver: neo4j.AsyncDriver, cypher: str, values: dict[str, Any]
) -> list[list[Any]]:
    """Try again after a deadlock, or on a connection that a restart of the server has closed."""
    from neo4j.exceptions import ServiceUnavailable, SessionExpired, TransientError

    async def once() -> list[list[Any]]:
        async with driver.session() as session:
            return await (await session.run(cypher, values)).values()

    for attempt in range(_ATTEMPTS - 1):
        try:
            return await once()
        except (ServiceUnavailable, SessionExpired, TransientError):
            await asyncio.sleep(0.1 * attempt)
    return await once()
