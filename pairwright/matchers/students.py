"""What some students offer to those who train them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from pairwright.core.errors import Interrupted
from pairwright.core.progress import log
from pairwright.matchers.base import Matcher


@runtime_checkable
class HasSelector(Protocol):
    def selector(self) -> Matcher:
        """A matcher that trains in seconds, and picks the pairs of active learning for this one."""


@runtime_checkable
class StartsPretrained(Protocol):
    def before_training(self) -> Matcher | None:
        """The pretrained model that its training started from, where that could score."""


@contextmanager
def saving_on_interrupt(matcher: Matcher, folder: Path) -> Iterator[None]:
    """Around `fit`, for a kind that still has a usable result after Ctrl-C."""
    before = matcher.trained_on
    try:
        yield
    except (KeyboardInterrupt, Interrupted):
        if matcher.trained_on is not before and matcher.training.interrupted:
            matcher.save(folder)
            log.warning(f"Saved the best that {matcher.name} had so far in {folder}.")
        raise
