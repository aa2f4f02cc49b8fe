"""The HTTP server of both pages. It listens on 127.0.0.1, and answers only its own page."""

import json
import os
import re
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel, ValidationError

from pairwright.core.errors import InputError, Interrupted, StoppedEarly
from pairwright.core.progress import log

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/words.js": ("words.js", "text/javascript"),
    "/shared.css": ("shared.css", "text/css"),
    "/shared.js": ("shared.js", "text/javascript"),
}
# Any port, since an SSH tunnel may use another. Any other name could be a site that resolves to 127.0.0.1.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MOST_BYTES = 100_000


class Page(Protocol):
    PACKAGE: ClassVar[str]
    """It holds the page's files."""
    ROUTES: ClassVar[tuple[str, ...]]
    REQUEST: ClassVar[type[BaseModel]]

    def answer(self, route: str, message: Any) -> dict[str, Any]: ...


class PageServer(ThreadingTCPServer):
    allow_reuse_address = os.name != "nt"  # On Windows it would let two servers share the port.
    daemon_threads = True
    request_queue_size = 64
    session: Page

    def __init__(self, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port}: {error}. Name another with --port.") from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def serve_until_interrupted(self, session: Page, notice: str) -> None:
        self.session = session
        with suppress(Interrupted, KeyboardInterrupt):
            log.info(f"Open {self.url} in a browser. {notice}")
            self.serve_forever()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab was closed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if not self._is_own():
            return self._fail(403, "This server answers only its own page.")
        if (found := _FILES.get(self.path.partition("?")[0])) is None:
            return self._fail(404, "There is no such page.")
        package = "pairwright.annotate.page" if found[0].startswith("shared") else self.server.session.PACKAGE
        return self._send(200, files(package).joinpath(found[0]).read_bytes(), found[1])

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MOST_BYTES:
            return self._fail(413, f"A request needs a length, of at most {_MOST_BYTES:,} bytes.")
        body = self.rfile.read(int(length))
        if not self._is_own() or self.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            return self._fail(403, "This server answers only its own page.")
        # Another site's form cannot send this type, and its script would have to ask first.
        if self.headers.get_content_type() != "application/json":
            return self._fail(415, "Send JSON.")
        if (route := self.path.removeprefix("/")) not in self.server.session.ROUTES:
            return self._fail(404, "There is no such route.")
        try:
            message = self.server.session.REQUEST.model_validate_json(body)
        except ValidationError as error:
            fault = error.errors()[0]
            return self._fail(422, f"{'.'.join(map(str, fault['loc'])) or 'The request'}: {fault['msg']}.")
        try:
            reply = self.server.session.answer(route, message)
        except (InputError, StoppedEarly, OSError) as error:
            return self._fail(409, str(error))
        return self._send(200, json.dumps(reply).encode(), "application/json")

    def _is_own(self) -> bool:
        host = self.headers.get("Host", "")
        return bool(_OWN_HOST.fullmatch(host)) and self.headers.get("Origin") in (None, f"http://{host}")

    def _fail(self, status: int, message: str) -> None:
        self._send(status, json.dumps({"error": message}).encode(), "application/json")

    def _send(self, status: int, body: bytes, kind: str) -> None:
        self.send_response(status)
        content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each request would bury the command's notices."""
