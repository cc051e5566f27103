"""Running the program in sweep.py on a file."""

import asyncio
import contextlib
import os
import subprocess
import sys
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from mnemolog.process.threads import in_thread

_TRIES, _PAUSE = 7, 0.01


async def swept(path: Path, writer: Executor) -> bool:
    """Return False if the program cannot be run here, or other processes keep getting in its way.

    Its two short steps take the turn of this process's `writer`, and its long one holds up nothing.
    """
    if not sys.executable or getattr(sys, "frozen", False):
        return False
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("sweep.py")), str(path)]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    try:
        child = await in_thread(
            lambda: subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=null, bufsize=0)
        )
    except OSError:
        return False
    try:
        with contextlib.suppress(AttributeError, OSError):
            os.setpriority(os.PRIO_PROCESS, child.pid, 10)
        step = partial(partial, _step, child)
        for failures in range(_TRIES if await in_thread(step("check")) else 0):
            if (
                await in_thread(step("freeze"), writer)
                and await in_thread(step("sweep"))
                and await in_thread(step("finish"), writer)
            ):
                return True
            await asyncio.sleep(_PAUSE * 2**failures)
        return False
    finally:
        child.kill()
        await in_thread(partial(child.__exit__, None, None, None))


def _step(child: "subprocess.Popen[bytes]", name: str) -> bool:
    assert child.stdin and child.stdout
    try:
        child.stdin.write(f"{name}\n".encode())
        return bool(child.stdout.readline().strip() == b"True")
    except (OSError, ValueError):
        return False
