"""Notices and progress bars, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pairwright.core.usage import duration

log = logging.getLogger("pairwright")

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished units: a bar on a terminal, else a line now and then."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(what), total=total)
            yield lambda count: bar.advance(task, count)
        return

    done = 0
    started = last_line = time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and 0 < done < total:
            last_line = now
            left = duration((now - started) * (total - done) / done)
            log.info(f"{what}: {done:,} of {total:,}, about {left} left")

    yield advance
