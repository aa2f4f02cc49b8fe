"""A matcher or an index, over HTTP."""

import os
from importlib.util import find_spec
from pathlib import Path

from pairwright.api.indexing import load_index
from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.runs.run import Run
from pairwright.search.index import Index


def serve(
    served: MatcherLike | Index,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    queue: int = 2048,
    budget: float | None = None,
) -> None:
    """Answer requests until SIGTERM or SIGINT, and then finish those that were accepted.

    `queue` is the most pairs or texts that may wait. Clients must send PAIRWRIGHT_SERVE_KEY, if it is set.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("Serving needs FastAPI and uvicorn. In pairwright's folder: pip install '.[serve]'")
    from pairwright.search.storage import is_saved_index
    from pairwright.serve.server import listen, run_server
    from pairwright.serve.service import Service

    check_positive("--queue", queue)
    if (key := os.environ.get("PAIRWRIGHT_SERVE_KEY")) is not None and not key.strip():
        raise InputError("PAIRWRIGHT_SERVE_KEY is empty. Set a key, or unset it to serve without one.")
    with Run(budget=budget) as run, listen(host, port) as listener:
        if isinstance(served, Matcher | Index):
            opened, name = served, served.spec.short_name if isinstance(served, Matcher) else "index"
        else:
            opened = load_index(served) if is_saved_index(Path(served)) else as_matcher(served)
            name = Path(served).name
        run_server(Service(opened, name, run), listener, queue=queue, key=key and key.strip())
