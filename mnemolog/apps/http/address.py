"""Where a server listens, and the rule that only loopback may do without keys."""

import ipaddress
from dataclasses import dataclass

from mnemolog import MemoryConfig
from mnemolog.apps.access.keys import Keys
from mnemolog.errors import ConfigError


def is_loopback(host: str) -> bool:
    """Host names are not resolved, because the result could not be trusted."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True, kw_only=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 0
    # The host names under which a proxy passes requests on.
    names: tuple[str, ...] = ()

    @property
    def is_exposed(self) -> bool:
        """Whether other machines may reach it."""
        return bool(self.names) or not is_loopback(self.host)

    def answers_to(self, name: str) -> bool:
        if is_loopback(name) or name in map(str.lower, self.names):
            return True
        return not self.names and not is_loopback(self.host)

    async def check(self, config: MemoryConfig) -> None:
        """Raise ConfigError if other machines could reach a memory that has no key."""
        if not self.is_exposed:
            return
        async with Keys(config) as keys:
            if any(key.revoked_at is None for key in await keys.list()):
                return
        raise ConfigError(
            f"Refusing to serve on {', '.join(self.names) or self.host or 'every address'} "
            "without an API key, because other machines could read and change the memory. "
            "Make one with `mnemolog keys create`, or serve on 127.0.0.1."
        )
