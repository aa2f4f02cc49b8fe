"""Commands in processes of their own, which are killed, run out of room, or get in each other's way."""

import errno
import itertools
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from pairwright.storage.locking import sole_writer

PLOTS = ("quality_against_cost", "precision_recall", "payback")
"""They take most of a run's time."""


class Forker:
    """A process that has imported everything. Each command is a fork of it, and so starts at once."""

    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *lines, fault=None, at=0):
        """Runs the lines at once, and returns their exit codes. See `_arrange` for the faults."""
        request = {"lines": lines, "fault": fault, "at": at, "cwd": str(Path.cwd())}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


@contextmanager
def writer_of(folder, *subfolders):
    """Another command, which writes `folder` for as long as the block lasts."""
    started, ended = Event(), Event()

    def write():
        with sole_writer(Path(folder), subfolders):
            started.set()
            ended.wait()

    (thread := Thread(target=write)).start()
    try:
        assert started.wait(60)
        yield
    finally:
        ended.set()
        thread.join()


def _arrange(fault, at):
    """A signal comes before rename number `at`. A disk is full from that change on, or limits files to it."""
    steps = itertools.count(1)

    def send_signal(event, _):
        if event == "os.rename" and next(steps) == at:
            os.kill(os.getpid(), signal.Signals[fault])

    def fill_disk(event, arguments):
        creates = event == "open" and arguments[2] & os.O_CREAT and ".pairwright" in str(arguments[0])
        if (creates or event == "os.rename") and next(steps) >= at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if fault == "file size":
        resource.setrlimit(resource.RLIMIT_FSIZE, (at, at))
    elif fault:
        sys.addaudithook(fill_disk if fault == "full disk" else send_signal)


def _fork(line, request):
    from pairwright.cli import main

    if child := os.fork():
        return child
    code = 1
    try:
        os.chdir(request["cwd"])
        os.environ["PAIRWRIGHT_HOME"] = str(Path("home").absolute())
        sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        sys.argv = ["pairwright", *line.split()]
        _arrange(request["fault"], request["at"])
        main()
    except SystemExit as ending:
        code = ending.code
    finally:
        os._exit(code)


def _serve():
    from pairwright import load
    from pairwright.distill import pipeline  # noqa: F401
    from pairwright.eval import pages, plots
    from pairwright.faq import learning  # noqa: F401
    from tests.support import make_pairs

    for name in PLOTS:
        setattr(plots, name, lambda *_: None)
    for form in ("html", "md"):
        pages._environment("en", form).get_template("comparison.jinja")
    for kind in ("features", "bm25", "tfidf"):
        load(kind).fit(make_pairs(20)).score(make_pairs(2))
    for request in map(json.loads, sys.stdin):
        children = [_fork(line, request) for line in request["lines"]]
        print(
            json.dumps([os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in children]), flush=True
        )


if __name__ == "__main__":
    _serve()
