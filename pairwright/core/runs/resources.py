"""Things that are made once in a run, and closed when it ends."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")


class Resources:
    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}
        self._cleanups = ExitStack()

    def get(self, key: Hashable, create: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = create()
        return self._made[key]

    def on_close(self, cleanup: Callable[[], object]) -> None:
        """Cleanups run from the last to the first."""
        self._cleanups.callback(cleanup)

    def close(self) -> None:
        try:
            self._cleanups.close()
        finally:
            self._made.clear()
