"""A real server, in a process of its own."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import httpx

from tests.support import start


@contextmanager
def serving(*words, **environment):
    with start("serve", *words, "--port", 0, env=os.environ | environment) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, timeout=60) as client:
                yield SimpleNamespace(url=url, client=client, process=process)
        finally:
            process.kill()
