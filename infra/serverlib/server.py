"""What the five servers have in common: a folder, ports, a password and a life cycle."""

import json
import shutil
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from . import install
from .errors import ServersError, last_lines
from .processes import POLL_SECONDS, Command, Process, interrupted
from .tls import Certificates

HOST = "127.0.0.1"
START_SECONDS = 300
STOP_SECONDS = 30


@dataclass
class Server(ABC):
    name: ClassVar[str]
    port_names: ClassVar[tuple[str, ...]]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    discard_signal: ClassVar[signal.Signals] = signal.SIGKILL

    folder: Path
    ports: dict[str, int]
    password: str
    tls: Certificates | None

    @abstractmethod
    def prepare(self) -> None:
        """Write its configuration, and fill its data folder, which is empty."""

    @abstractmethod
    def command(self) -> Command:
        """What runs it in the foreground."""

    @abstractmethod
    def ready(self, output: str) -> bool:
        """Whether it serves clients, given what it has printed since it started."""

    @abstractmethod
    def client_settings(self) -> dict[str, str | int]:
        """Its section of mnemolog's configuration."""

    @property
    def home(self) -> Path:
        return install.home(self.name)

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    @property
    def process(self) -> Process | None:
        """The server's process, if it is running or paused."""
        try:
            process = Process(**json.loads((self.folder / "process.json").read_text()))
        except FileNotFoundError:
            return None
        return process if process.alive() else None

    def start(self) -> None:
        """Return once it serves clients. If its data folder is gone or empty, it starts afresh."""
        if self.process:
            return
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.data.mkdir(mode=0o700, exist_ok=True)
        self.log.touch()
        if not any(self.data.iterdir()):
            try:
                self.prepare()
            except ServersError:
                shutil.rmtree(self.data, ignore_errors=True)
                raise
        offset = self.log.stat().st_size
        child = self.command().spawn(cwd=self.folder, log=self.log)
        record = self.folder / "process.new"
        record.write_text(json.dumps(vars(Process.of(child.pid))))
        record.replace(record.with_suffix(".json"))

        deadline = time.monotonic() + START_SECONDS
        while not self.ready(self.log.read_bytes()[offset:].decode(errors="replace")):
            gave_up = interrupted.wait(2 * POLL_SECONDS) or time.monotonic() > deadline
            if gave_up or child.poll() is not None:
                self.discard()
                raise ServersError(
                    f"{self.name} did not start. Its log ends:\n{last_lines(self.log)}"
                )

    def stop(self) -> None:
        """Shut down cleanly, keeping the data."""
        if process := self.process:
            process.end(self.stop_signal, patience=STOP_SECONDS)

    def discard(self) -> None:
        """End at once, with no care for the data."""
        if process := self.process:
            process.end(self.discard_signal, patience=STOP_SECONDS)

    def pause(self) -> None:
        """Freeze: connections stay open and get no answer."""
        self._running().send_to_tree(signal.SIGSTOP)

    def resume(self) -> None:
        self._running().send_to_tree(signal.SIGCONT)

    def _running(self) -> Process:
        if process := self.process:
            return process
        raise ServersError(f"{self.name} is not running. Use `infra/servers start {self.name}`.")


def write_settings(path: Path, settings: Mapping[str, object], *, line: str = "{}={}") -> None:
    path.write_text("".join(line.format(*item) + "\n" for item in settings.items()))
