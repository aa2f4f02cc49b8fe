"""Checks of a request's key and size before its body is parsed, and the format of every error reply."""

import secrets
from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1_000_000


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """OpenAI's clients read `error.message`."""
    return JSONResponse({"error": {"message": message, "code": status}}, status, headers)


class KeyAndSizeCheck:
    """The GET routes hold none of the user's data, so they need no key."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        if not self._has_key(Headers(scope=scope).get("authorization", "")):
            message = "Send the key as 'Authorization: Bearer KEY'."
            return await error_reply(401, message, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MOST_BYTES:
                raise HTTPException(413, f"A request may hold at most {MOST_BYTES:,} bytes.")
            return message

        return await self._app(scope, counted, send)

    def _has_key(self, authorization: str) -> bool:
        if not self._key:
            return True
        scheme, _, key = authorization.partition(" ")
        is_right = secrets.compare_digest(key.encode("latin-1"), self._key.encode())
        return scheme.lower() == "bearer" and is_right
