"""Sets Python and the C library up for work that makes many objects and large arrays, and soon drops them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

COLLECT_EVERY = 100_000
"""New objects. Tracking makes many of them and no cycles, so frequent collections would only cost time."""
_LARGEST_REUSED = 31 << 20


def tune() -> None:
    """For the rest of the process."""
    gc.set_threshold(COLLECT_EVERY)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it hands each chunk of a
    # capture back to the kernel, which must clear as many new pages for the next.
    bytes(_LARGEST_REUSED)


@contextmanager
def tuned() -> Iterator[None]:
    """For work in someone else's process, which gets its own pace of collections back."""
    usual = gc.get_threshold()
    tune()
    try:
        yield
    finally:
        gc.set_threshold(*usual)
