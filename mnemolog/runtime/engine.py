"""The life of one open memory: its start, its start again after a fork, and its end."""

import weakref
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from mnemolog.config.settings import MemoryConfig
from mnemolog.models.meter import Meter
from mnemolog.process import forks
from mnemolog.runtime.extensions import Extensions
from mnemolog.runtime.lifecycle import Lifecycle
from mnemolog.runtime.loop import CoreLoop
from mnemolog.runtime.parts import Parts


class Engine:
    """Every handle holds it, and it closes itself when the last one is dropped.

    Its `parts` are used only on its `core` loop. In the child of a fork both are made anew, at the
    first use.
    """

    def __init__(
        self, config: MemoryConfig, extensions: Extensions, clock: Callable[[], datetime]
    ) -> None:
        self.config = config
        self.meter = Meter()
        self.lifecycle = Lifecycle()
        # Fixed now, as a daemon leaves its working folder after the fork.
        fixed = config.model_copy(update={"data": config.data.expanduser().absolute()})
        self._make_parts = partial(Parts, fixed, extensions, clock, self.meter, self.lifecycle)
        self._starting = forks.Lock()
        self._start({})

    @property
    def core(self) -> CoreLoop:
        if self._core.is_inherited:
            with self._starting:
                if self._core.is_inherited:
                    self._start(self.parts.writer.written)
        return self._core

    def wait_until_open(self) -> None:
        """Block, and raise what a first call would. The memory is then closed."""
        try:
            if self._opening:
                self._opening.result()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._core.close()

    def _start(self, written: Mapping[int, int]) -> None:
        self.parts = self._make_parts()
        self.parts.writer.written.update(written)
        core = CoreLoop(self.parts.closing(), grace=self.config.timeout)
        weakref.finalize(self, core.close_soon).atexit = False
        opening = self.parts.opening()
        self._opening = core.open_with(opening) if opening else None
        self._core = core
