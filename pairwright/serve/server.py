"""The HTTP server, with a graceful shutdown on SIGINT or SIGTERM."""

import asyncio
import ipaddress
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import current_thread, main_thread

import uvicorn

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.matchers.loading import MatcherLike
from pairwright.search.base import BaseIndex
from pairwright.serve.app import create_app
from pairwright.serve.batching import Batcher
from pairwright.serve.query_log import QueryLog
from pairwright.serve.service import ServiceSource

_GRACE_SECONDS = 5
_CHECKS = 50
# Loading a model can hold the interpreter for seconds. With uvicorn's 5, a connection would then be closed as
# idle while a request waits on it. Clients and proxies give up an idle one sooner than this.
_KEEP_ALIVE_SECONDS = 120


class _Server(uvicorn.Server):
    """uvicorn's own time limit for shutting down would also cancel the requests that were accepted."""

    def __init__(self, config: uvicorn.Config, batcher: Batcher) -> None:
        super().__init__(config)
        self._batcher = batcher

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        closer = asyncio.create_task(self._close_stalled())
        try:
            await super().shutdown(sockets)
        finally:
            closer.cancel()

    async def _close_stalled(self) -> None:
        """A client that is still connected some time after the last answer has stalled, so disconnect it."""
        idle = 0
        while idle < _CHECKS:
            await asyncio.sleep(_GRACE_SECONDS / _CHECKS)
            idle = 0 if self._batcher.waiting else idle + 1
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}") from None


def run_server(
    served: MatcherLike | BaseIndex, host: str, port: int, *,
    queue: int, budget: float | None, key: str | None, fields: Sequence[str] | None, log_file: Path | None,
) -> None:  # fmt: skip
    with Run(budget=budget) as run, _listen(host, port) as listener:
        source = ServiceSource(served, run, fields)
        if log_file and source.service.index is None:
            raise InputError(f"--log keeps the queries to an index, and {source.service.name} is a matcher.")
        _serve(source, listener, queue, key, QueryLog(log_file, source.folder) if log_file else None)


def _serve(
    source: ServiceSource, listener: socket.socket, queue: int, key: str | None, query_log: QueryLog | None
) -> None:
    host, port = listener.getsockname()[:2]
    if not (key or ipaddress.ip_address(host).is_loopback):
        log.warning(
            "Anyone who can reach this address can use it. Set PAIRWRIGHT_SERVE_KEY to require a key."
        )
    # Small replies must not wait for the client's acknowledgement. Connections inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with closing(Batcher(queue)) as batcher:
        app = create_app(source, batcher, key, query_log)
        config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=_KEEP_ALIVE_SECONDS)
        server = _Server(config, batcher)
        with _exit_on_signals(server), source.watching():
            log.info(f"Serving {source.service.name} at http://{f'[{host}]' if ':' in host else host}:{port}")
            server.run([listener])


@contextmanager
def _exit_on_signals(server: uvicorn.Server) -> Iterator[None]:
    """uvicorn raises a signal again once it has finished its requests, which would count as a failure."""
    with ExitStack() as restoring:
        for number in (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ():
            former = signal.signal(number, lambda *_: setattr(server, "should_exit", True))
            restoring.callback(signal.signal, number, former)
        yield
