"""The garbage collector's pace, for the commands whose process is all ours."""

import gc

_THRESHOLD = 50_000


def collect_less_often() -> None:
    """A batch, or a large read, makes thousands of objects at once.

    Python's default spends a quarter of the time on collecting them.
    """
    gc.set_threshold(_THRESHOLD)
