import io
import logging
import math
import re
from types import SimpleNamespace

import pytest

from pairwright.core.progress import log, progress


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
    monkeypatch.setattr("tqdm.std.time", lambda: now)
    monkeypatch.setattr("sys.stderr", shown := stream())
    with caplog.at_level(logging.INFO, "pairwright"), progress("Work", 20, time_limit=time_limit) as advance:
        for _ in range(2):
            now += 20
            advance(1)
    assert re.findall(r"(\d+ \w+) left", shown.getvalue() + caplog.text)[-1] == left


def test_a_notice_gets_a_line_of_its_own_and_the_bar_is_cleared(monkeypatch, caplog):
    monkeypatch.setattr("sys.stderr", shown := Terminal())
    monkeypatch.setattr(log, "handlers", [logging.StreamHandler()])
    with caplog.at_level(logging.INFO, "pairwright"), progress("Work {0} [b]", 1200) as advance:
        advance(1)
        log.info("A notice.")
    assert re.search(r"Work \{0\} \[b\]: .* 1 of 1,200", shown.getvalue())
    assert [line.rpartition("\r")[2] for line in shown.getvalue().split("\n")] == ["A notice.", ""]
    assert not shown.getvalue().split("\r")[-2].strip()
