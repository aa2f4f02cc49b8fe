"""Notices and progress bars, on standard error or in a notebook."""

import html
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pairwright.core.usage import duration

if TYPE_CHECKING:
    from rich.progress import ProgressColumn

log = logging.getLogger("pairwright")

_SECONDS_BETWEEN_LINES = 30
_SECONDS_BETWEEN_DRAWINGS = 0.25
_SECONDS_TO_KEEP_A_BAR = 2


@contextmanager
def progress(what: str, total: int, *, time_limit: float = math.inf) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished units: a bar where one can show, else a line now and then.

    `time_limit` is the seconds after which the caller stops, finished or not. It caps the time shown as left.
    """
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        yield from _notebook_bar(ipython.display.DisplayHandle(), what, total)
        return
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns()[:-1], _time_left_column(time_limit), MofNCompleteColumn())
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
            elapsed = now - started
            left = _within(time_limit, elapsed, elapsed * (total - done) / done)
            log.info(f"{what}: {done:,} of {total:,}, about {duration(left)} left")

    yield advance


def _within(time_limit: float, elapsed: float, estimate: float) -> float:
    return max(0, min(estimate, time_limit - elapsed))


def _time_left_column(time_limit: float) -> "ProgressColumn":
    from rich.progress import ProgressColumn, Task
    from rich.text import Text

    class TimeLeft(ProgressColumn):
        max_refresh = 0.5

        def render(self, task: Task) -> Text:
            if task.time_remaining is None:
                return Text("")
            left = _within(time_limit, task.elapsed or 0, task.time_remaining)
            return Text(f"{duration(left)} left", style="progress.remaining")

    return TimeLeft()


def _notebook_bar(handle: Any, what: str, total: int) -> Iterator[Callable[[int], None]]:
    """Plain HTML, which needs no widget extension."""
    done = 0
    started = drawn = time.monotonic()

    def content() -> dict[str, str]:
        text = f"{what}: {done:,} of {total:,}"
        bar = f'<progress value="{done}" max="{max(total, 1)}"></progress> {html.escape(text)}'
        return {"text/plain": text, "text/html": bar}

    def advance(count: int) -> None:
        nonlocal done, drawn
        done += count
        if time.monotonic() - drawn >= _SECONDS_BETWEEN_DRAWINGS:
            drawn = time.monotonic()
            handle.update(content(), raw=True)

    handle.display(content(), raw=True)
    try:
        yield advance
    finally:
        was_brief = time.monotonic() - started < _SECONDS_TO_KEEP_A_BAR
        handle.update({"text/plain": "", "text/html": ""} if was_brief else content(), raw=True)
