"""Using every core, for work that NumPy, pyarrow or rapidfuzz does without holding the interpreter."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pairwright.core.installation import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results, in order."""
    if len(items := list(items)) < 2 or usable_cores() < 2:
        return list(map(function, items))
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def slices(count: int, size: int) -> list[slice]:
    """At least one, so that no input still gives results of the right shape."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]
