"""Start, signal and end process trees, including those that another command started."""

import contextlib
import os
import pwd
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import ServersError, last_lines

POLL_SECONDS = 0.05

# Positions in /proc/PID/stat, counted from the field after the program's name.
_STATE, _PARENT, _THREADS, _BORN = 0, 1, 17, 19

interrupted = threading.Event()
"""Set when this program is told to end, so that threads that wait can give up."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    user: pwd.struct_passwd | None = None
    stdin: Path = Path(os.devnull)

    def spawn(self, *, cwd: Path, log: Path) -> subprocess.Popen[bytes]:
        """Start in a session of its own, so that it outlives the terminal and misses Ctrl-C."""
        with log.open("ab") as output, self.stdin.open("rb") as source:
            return subprocess.Popen(
                self.argv,
                cwd=cwd,
                env=self.env,
                stdin=source,
                stdout=output,
                stderr=output,
                start_new_session=True,
                user=self.user.pw_uid if self.user else None,
                group=self.user.pw_gid if self.user else None,
                extra_groups=[] if self.user else None,
            )

    def run(self, *, cwd: Path, log: Path) -> None:
        """Run to the end, and raise with the end of its output if it fails."""
        child = self.spawn(cwd=cwd, log=log)
        while child.poll() is None:
            if interrupted.wait(POLL_SECONDS):
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        if child.returncode:
            raise ServersError(
                f"{Path(self.argv[0]).name} failed with status {child.returncode}. "
                f"Its output ends:\n{last_lines(log)}"
            )


@dataclass(frozen=True)
class Process:
    """A process id with its start time, so that a reused id is never signalled."""

    pid: int
    born: str

    @classmethod
    def of(cls, pid: int) -> "Process":
        stat = _stat(pid)
        return cls(pid, stat[_BORN] if stat else "")

    def alive(self) -> bool:
        stat = _stat(self.pid)
        if not stat or stat[_BORN] != self.born:
            return False
        # A zombie's other threads can still hold its ports and file locks.
        return stat[_STATE] != "Z" or stat[_THREADS] != "1"

    def send(self, number: signal.Signals) -> None:
        if self.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def send_to_tree(self, number: signal.Signals) -> None:
        # Postgres gives each connection its own session, so a process group is not enough.
        self.send(number)
        for child in self._children():
            child.send_to_tree(number)

    def end(self, number: signal.Signals, *, patience: float) -> None:
        """Ask it to end, paused or not, and kill it if it is still there after `patience`."""
        family = [self, *self._children()]
        self.send(number)
        self.send_to_tree(signal.SIGCONT)
        deadline = time.monotonic() + patience
        while any(member.alive() for member in family):
            if time.monotonic() > deadline:
                for member in family:
                    member.send(signal.SIGKILL)
            time.sleep(POLL_SECONDS)

    def _children(self) -> list["Process"]:
        if not self.alive():
            return []
        stats = {int(name): _stat(int(name)) for name in os.listdir("/proc") if name.isdigit()}
        return [
            Process(pid, stat[_BORN])
            for pid, stat in stats.items()
            if stat and int(stat[_PARENT]) == self.pid
        ]


def _stat(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []
