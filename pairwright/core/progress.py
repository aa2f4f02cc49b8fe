"""Notices and progress bars, on standard error or in a notebook."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pairwright.core.usage import duration

log = logging.getLogger("pairwright")

_SECONDS_BETWEEN_LINES = 30

_Show = Callable[[int, str], None]
"""Takes the units done so far, and the time left in words."""


@contextmanager
def progress(what: str, total: int, *, time_limit: float = math.inf) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished units: a bar where one can show, else a line now and then.

    `time_limit` is the seconds after which the caller stops, finished or not. It caps the time shown as left.
    """
    ipython = sys.modules.get("IPython")
    in_notebook = ipython and hasattr(ipython.get_ipython(), "kernel")
    is_watched = in_notebook or (sys.stderr.isatty() and log.isEnabledFor(logging.INFO))
    done, started = 0, time.monotonic()
    with _bar(what, total) if is_watched else _log_lines(what, total) as show:

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if done:
                elapsed = time.monotonic() - started
                left = min(elapsed * (total - done) / done, time_limit - elapsed)
                show(done, f"about {duration(left)} left")

        yield advance


@contextmanager
def _bar(what: str, total: int) -> Iterator[_Show]:
    with warnings.catch_warnings():
        # In a notebook without ipywidgets, tqdm warns and draws its bar as text.
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm
        from tqdm.contrib.logging import logging_redirect_tqdm

    layout = "{desc}: {bar} {n:,} of {total:,}{postfix}"
    bar = tqdm(desc=what, total=max(total, 1), bar_format=layout, miniters=1, leave=False)

    def show(done: int, left: str) -> None:
        bar.set_postfix_str(left, refresh=False)
        bar.update(done - bar.n)

    with bar, logging_redirect_tqdm([log]):  # Notices go above the bar.
        yield show


@contextmanager
def _log_lines(what: str, total: int) -> Iterator[_Show]:
    last_line = time.monotonic()

    def show(done: int, left: str) -> None:
        nonlocal last_line
        if done < total and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info(f"{what}: {done:,} of {total:,}, {left}")

    yield show
