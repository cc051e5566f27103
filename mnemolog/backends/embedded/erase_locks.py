"""A locked file for each erase that is under way in a folder. A lock ends with its process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from mnemolog.events.values import new_id


class EraseLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        path = self._folder / f"erasing-{new_id()}.lock"
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, path)
            stack.enter_context(_attempt(path))
            yield

    def is_any_held(self) -> bool:
        for path in self._folder.glob("erasing-*.lock"):
            with _attempt(path) as is_free:
                if not is_free:
                    return True
            _remove(path)
        return False


@contextlib.contextmanager
def _attempt(path: Path) -> Iterator[bool]:
    """False if it is held. On a disk that has no locks, the erase goes on without one."""
    from filelock import FileLock, Timeout

    lock, is_free = FileLock(path, blocking=False), True
    try:
        lock.acquire()
    except Timeout:
        is_free = False
    except (OSError, NotImplementedError):
        pass
    try:
        yield is_free
    finally:
        lock.release()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
