"""Works through many captures on all cores, with a progress bar."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from typing import NoReturn, TypeVar

from zeekml.errors import ZeekMLError
from zeekml.output.progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")


def _give_up(item: object, cause: str) -> NoReturn:
    raise ZeekMLError(f"{getattr(item, 'path', item)!s:.300}: {cause}")


def each(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    what: str,
    if_killed: Callable[[Item, str], Result] = _give_up,
    one_by_one: bool = False,
) -> Generator[Result, None, None]:
    """``function`` of each item, in order. Both must be picklable.

    If an item's process dies, ``if_killed`` gets the item and the cause, and gives the result in its place.
    """
    cores = 1 if one_by_one else min(_cores(), len(items))
    with progress_bar(len(items), hidden=len(items) < 2, desc=what, unit="") as bar:
        if cores < 2:
            for item in items:
                yield function(item)
                bar.update()
            return
        from zeekml.pool import Pool

        pool = Pool(function, items, cores)
        try:
            for number, item in enumerate(items):
                answer = pool.answer(number)
                if isinstance(answer, str):
                    yield if_killed(item, answer)
                elif isinstance(answer, Exception):
                    raise answer
                else:
                    yield answer[0]
                bar.update()
        finally:
            pool.stop()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
