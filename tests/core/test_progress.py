import io
import logging
import math
import re
from types import SimpleNamespace

import pytest

from pairwright.core.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
@pytest.mark.parametrize(
    ("time_limit", "left"),
    [(math.inf, "6 minutes"), (1000, "6 minutes"), (100, "60 seconds"), (10, "2 seconds")],
)
def test_the_time_left_is_never_more_than_the_limit_allows(monkeypatch, caplog, stream, time_limit, left):
    now = 0
    monkeypatch.setattr("pairwright.core.progress.time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr("rich.console.monotonic", lambda: now)
    monkeypatch.setattr("sys.stderr", shown := stream())
    monkeypatch.setenv("TERM", "xterm")
    with caplog.at_level(logging.INFO, "pairwright"), progress("Work", 20, time_limit=time_limit) as advance:
        for _ in range(2):
            now += 20
            advance(1)
    assert re.findall(r"(\d+ \w+) left", shown.getvalue() + caplog.text)[-1] == left
