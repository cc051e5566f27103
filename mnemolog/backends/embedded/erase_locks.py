"""A locked file for each erase that is under way in a folder. A lock ends with its process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from mnemolog.events.values import new_id
from mnemolog.process.locks import attempt


class EraseLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        path = self._folder / f"erasing-{new_id()}.lock"
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, path)
            stack.enter_context(attempt(path))
            yield

    def is_any_held(self) -> bool:
        for path in self._folder.glob("erasing-*.lock"):
            with attempt(path) as is_free:
                if not is_free:
                    return True
            _remove(path)
        return False


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
