"""Works through many captures on all cores, with a progress bar."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(function: Callable[[Item], Result], items: Sequence[Item], what: str) -> Iterator[Result]:
    """``function`` of each item, in order. Both must be picklable."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with tqdm(total=len(items), desc=what, unit="", disable=None, leave=False) as bar:
        if min(cores, len(items)) < 2:
            for item in items:
                yield function(item)
                bar.update()
            return
        pool = ProcessPoolExecutor(min(cores, len(items)), multiprocessing.get_context("spawn"))
        try:
            for result in pool.map(function, items, chunksize=1 + len(items) // 200):
                yield result
                bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
