"""A matcher or an index, over HTTP."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from pairwright.core.errors import InputError, check_positive
from pairwright.matchers.loading import MatcherLike
from pairwright.search.index import Index


def serve(
    served: MatcherLike | Index,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    queue: int = 2048,
    budget: float | None = None,
    fields: Sequence[str] | None = None,
    log: str | os.PathLike[str] | None = None,
) -> None:
    """Answer requests until SIGTERM or SIGINT, and then finish those that were accepted.

    `queue` is the most pairs or texts that may wait. Clients must send PAIRWRIGHT_SERVE_KEY, if it is set.
    A record has `fields`; by default those that the matcher was trained on, or else all its keys.
    A folder is opened again whenever it is replaced. An index's queries and feedback are added to `log`.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("Serving needs FastAPI and uvicorn. In pairwright's folder: pip install '.[serve]'")
    from pairwright.serve.server import run_server

    check_positive("--queue", queue)
    if (key := os.environ.get("PAIRWRIGHT_SERVE_KEY")) is not None and not key.strip():
        raise InputError("PAIRWRIGHT_SERVE_KEY is empty. Set a key, or unset it to serve without one.")
    key, log_file = key and key.strip(), None if log is None else Path(log)
    run_server(served, host, port, queue=queue, budget=budget, key=key, fields=fields, log_file=log_file)
