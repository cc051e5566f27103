"""One set of the five servers: a temporary folder, a block of ports and a config file."""

import fcntl
import json
import random
import secrets
import shutil
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .errors import ServersError
from .install import VERSIONS
from .jvm import Kafka, Neo4j
from .native import Postgres, Redis, Weaviate
from .processes import interrupted
from .server import HOST, Server
from .tls import Certificates

KINDS: tuple[type[Server], ...] = (Kafka, Redis, Postgres, Weaviate, Neo4j)

_PREFIX = "mnemolog-servers-"
_STATE = "instance.json"
_PORT_COUNT = sum(len(kind.port_names) for kind in KINDS)
# Below the ports that Linux gives to outgoing connections, which could take a stopped server's.
_FIRST_PORTS = range(20000, 32000, _PORT_COUNT)


class Instance:
    def __init__(self, folder: Path) -> None:
        state = json.loads((folder / _STATE).read_text())
        self.folder = folder
        self.config = folder / "mnemolog.toml"
        self.tls = Certificates(folder / "tls") if state["tls"] else None
        ports = iter(range(state["first_port"], state["first_port"] + _PORT_COUNT))
        self.servers = {
            kind.name: kind(
                folder / kind.name,
                {name: next(ports) for name in kind.port_names},
                state["passwords"][kind.name],
                self.tls,
            )
            for kind in KINDS
        }

    @classmethod
    def create(cls, *, tls: bool) -> "Instance":
        """Choose a folder, ports and passwords. Nothing is started."""
        folder, first_port = _claim_ports()
        passwords = {kind.name: secrets.token_hex(16) for kind in KINDS}
        state = {"first_port": first_port, "tls": tls, "passwords": passwords}
        _write_private(folder / _STATE, json.dumps(state))
        return cls(folder)

    @classmethod
    def named_by(cls, config: str | None) -> "Instance":
        if config and (Path(config).parent / _STATE).is_file():
            return cls(Path(config).resolve().parent)
        known = sorted(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/mnemolog.toml"))
        problem = f"({config}) names no instance" if config else "is not set"
        raise ServersError(
            f"MNEMOLOG_CONFIG {problem}. Set it to the file that `infra/servers up` printed."
            + "".join(f"\n  export MNEMOLOG_CONFIG={path}" for path in known)
        )

    def up(self) -> None:
        if self.tls:
            self.tls.create()
        self._write_config()
        with ThreadPoolExecutor(len(self.servers)) as pool:
            starts = [pool.submit(server.start) for server in self.servers.values()]
            for start in as_completed(starts):
                if start.exception():
                    interrupted.set()
                    start.result()
        self.describe()

    def down(self) -> None:
        """End the servers and delete their data."""
        for server in self.servers.values():
            server.discard()
        shutil.rmtree(self.folder, ignore_errors=True)

    def describe(self) -> None:
        """Write servers.json, in which a stopped server's pid is null."""
        with (self.folder / _STATE).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            description = {
                name: {
                    "version": VERSIONS[name],
                    "pid": process.pid if (process := server.process) else None,
                    "ports": server.ports,
                    "data": str(server.data),
                    "log": str(server.log),
                }
                for name, server in self.servers.items()
            }
            _write_private(self.folder / "servers.json", json.dumps(description, indent=2) + "\n")

    def _write_config(self) -> None:
        sections = []
        for name, server in self.servers.items():
            settings = server.client_settings()
            if self.tls:
                settings["ca_file"] = str(self.tls.ca)
            lines = [f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items()]
            sections.append(f"[cluster.{name}]\n{''.join(lines)}")
        _write_private(self.config, "\n".join(sections))


def _claim_ports() -> tuple[Path, int]:
    """Making the folder that is named after a block of ports claims it from other instances."""
    for first in random.sample(_FIRST_PORTS, len(_FIRST_PORTS)):
        folder = Path(tempfile.gettempdir()).resolve() / f"{_PREFIX}{first}"
        if all(_is_free(port) for port in range(first, first + _PORT_COUNT)):
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            # Under root, Postgres runs as another user and has to reach its own folder.
            folder.chmod(0o711)
            return folder, first
    raise ServersError("No ports are free. End some instances with `infra/servers down`.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def _write_private(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)
