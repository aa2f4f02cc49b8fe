"""The routes, and the checks of a request's key and size before its body is parsed."""

import asyncio
import base64
import secrets
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import resources
from itertools import accumulate
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pairwright import __version__
from pairwright.candidates.ranking import tie_score
from pairwright.core.errors import InputError, StoppedEarly
from pairwright.core.records import field_names
from pairwright.core.text import is_blank
from pairwright.matchers.coverage import is_unknown_text
from pairwright.serve import schemas
from pairwright.serve.batching import Batcher, QueueFull, Work
from pairwright.serve.query_log import QueryLog
from pairwright.serve.service import Service, ServiceSource
from pairwright.tables.table import clean_text

_MOST_ITEMS = 1000

_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:"
)

MOST_BYTES = 1_000_000


def create_app(
    source: ServiceSource, batcher: Batcher, key: str | None, query_log: QueryLog | None = None
) -> FastAPI:
    # The stock documentation pages load their scripts from other hosts.
    app = FastAPI(title="pairwright", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(KeyAndSizeCheck, key=key)
    for kind in (HTTPException, RequestValidationError, QueueFull, InputError, StoppedEarly):
        app.add_exception_handler(kind, _on_error)
    page = resources.files("pairwright.serve").joinpath("page.html").read_text(encoding="utf-8")

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    routes = _Routes(source, batcher, query_log)
    app.get("/health")(routes.health)
    # The middleware checks the key. This only has OpenAPI mention it.
    router = APIRouter(dependencies=[Depends(HTTPBearer())] if key else [])
    router.post("/match")(routes.match)
    router.post("/search")(routes.search)
    router.post("/feedback", response_model_exclude_defaults=True)(routes.feedback)
    router.post("/entries")(routes.entries)
    for version in ("v1", "v2"):
        router.post(f"/{version}/rerank", response_model_exclude_none=True)(routes.rerank)
    router.post("/v1/embeddings")(routes.embeddings)
    app.include_router(router)
    return app


class _Routes:
    def __init__(self, source: ServiceSource, batcher: Batcher, query_log: QueryLog | None) -> None:
        self._source, self._batcher, self._log = source, batcher, query_log
        self._most_items = min(batcher.capacity, _MOST_ITEMS)

    async def health(self) -> schemas.Health:
        service = self._source.service
        return schemas.Health(
            status="stopped" if service.run.stop else "ok",
            routes=self._routes_of(service),
            waiting=self._batcher.waiting,
            name=service.name,
            models=service.models,
            fields=field_names(service.fields),
            saved_at=service.saved_at,
            reload_failed=self._source.reload_failed,
        )

    async def match(self, body: schemas.TextPair | schemas.TextPairs) -> schemas.Verdict | schemas.Verdicts:
        """Whether two texts match. A pair that fails has an `error`, and no `predicted`."""
        pairs = body.pairs if isinstance(body, schemas.TextPairs) else [body]
        rows = await self._submit(self._service("/match").match, [(p.text_a, p.text_b) for p in pairs])
        if isinstance(body, schemas.TextPairs):
            return schemas.Verdicts(results=rows)
        return schemas.Verdict(**rows[0])

    async def search(self, body: schemas.SearchRequest) -> schemas.SearchReply:
        """The catalogue's best answers. `match` is null where none is good enough."""
        (found,) = await self._submit(self._service("/search").search, [(body.query, body.top)])
        if self._log and not found.error:
            self._log.add_query(body.query, found)
        return schemas.SearchReply(**asdict(found))

    async def feedback(self, body: schemas.Feedback) -> schemas.Feedback:
        """Logs a query's right answer, or a wrong one, for the next update. The reply is what was logged."""
        if not self._log:
            raise HTTPException(
                404, "This server keeps no log, so it takes no feedback. Start it with --log."
            )
        index, match = self._service("/feedback").index, body.match or None
        assert index is not None
        _reject_blanks({"query": body.query})
        if match and match not in index.keys:
            raise HTTPException(422, f"match: the catalogue has no '{match}'. Send null for no answer.")
        try:
            await asyncio.to_thread(self._log.add_feedback, body.query, match, wrong=body.wrong)
        except OSError as error:
            raise HTTPException(503, f"The feedback was not saved: {error.strerror}.") from None
        return schemas.Feedback(query=body.query, match=match, wrong=body.wrong)

    async def entries(self, body: schemas.EntriesRequest) -> schemas.EntriesReply:
        """Entries by their id, question or answer, to choose one as feedback. It is free, and not logged."""
        service = self._service("/entries")
        _reject_blanks({"query": body.query})
        (found,) = await self._submit(service.look_up, [(body.query, body.top)])
        return schemas.EntriesReply(entries=found)

    async def rerank(self, body: schemas.RerankRequest) -> schemas.RerankReply:
        """The documents from most to least relevant, as Cohere's and Jina's clients expect them."""
        service = self._service("/v1/rerank")
        texts = [each if isinstance(each, str) else each.text for each in body.documents]
        _reject_blanks({"query": body.query})
        asked = {index: (body.query, text) for index, text in enumerate(texts) if not is_blank(text)}
        rows = await self._submit(service.match, list(asked.values()))
        scores = {index: row["score"] for index, row in zip(asked, rows, strict=True) if not row["error"]}
        for index, row in zip(asked, rows, strict=True):
            error, unknown = row["error"], is_unknown_text(row["error"])
            if error and not (unknown and scores):  # Among readable documents, an unreadable one comes last.
                status = 422 if unknown or service.lacks_record(*asked[index]) else 503
                raise HTTPException(status, f"documents.{index} got no score: {error}")
        results = [
            schemas.Ranked(
                index=index,
                relevance_score=score,
                document=None if body.return_documents is False else schemas.Passage(text=texts[index]),
            )
            for index, score in _ranked(body.query, texts, scores)[: body.top_n]
        ]
        return schemas.RerankReply(id=str(uuid.uuid4()), model=service.name, results=results)

    async def embeddings(self, body: schemas.EmbeddingsRequest) -> schemas.EmbeddingsReply:
        """A unit vector for each text, as OpenAI's clients expect them."""
        service = self._service("/v1/embeddings")
        texts = [body.input] if isinstance(body.input, str) else body.input
        _reject_blanks({f"input.{index}": text for index, text in enumerate(texts)})
        vectors = await self._submit(service.embed, texts)
        for index, vector in enumerate(vectors):
            if not vector.any():
                raise HTTPException(422, f"input.{index}: the text is mostly outside the model's vocabulary.")
        if vectors and body.dimensions not in (None, len(vectors[0])):
            raise HTTPException(422, f"dimensions: this model gives {len(vectors[0])}, and no other number.")

        def encoded(vector: Any) -> Any:
            packed = body.encoding_format == "base64"
            return base64.b64encode(vector.astype("<f4").tobytes()).decode() if packed else vector.tolist()

        data = [
            schemas.EmbeddedText(index=index, embedding=encoded(each)) for index, each in enumerate(vectors)
        ]
        return schemas.EmbeddingsReply(model=service.name, data=data)

    def _routes_of(self, service: Service) -> list[str]:
        return [*service.routes, *(["/feedback", "/entries"] if self._log and service.index else [])]

    def _service(self, route: str) -> Service:
        service = self._source.service
        if route not in (routes := self._routes_of(service)):
            raise HTTPException(404, f"This server cannot answer {route}. It has {', '.join(routes)}.")
        return service

    async def _submit(self, work: Work, items: Sequence[Any]) -> list[Any]:
        if len(items) > self._most_items:
            raise HTTPException(413, f"A request may hold at most {self._most_items:,} pairs or texts.")
        return list(await self._batcher.submit(work, items))


def _ranked(query: str, texts: Sequence[str], scores: dict[int, float]) -> list[tuple[int, float]]:
    """Scores that differ by a rounding error tie. A text without a score is last, with 0 or the lowest."""
    ties = {index: tie_score(clean_text(query), clean_text(texts[index])) for index in scores}
    order = sorted(scores, key=lambda index: (-round(scores[index], 9), -ties[index]))
    order += [index for index in range(len(texts)) if index not in scores]
    return list(zip(order, accumulate((scores.get(index, 0.0) for index in order), min), strict=True))


def _reject_blanks(texts: dict[str, str]) -> None:
    for name, text in texts.items():
        if is_blank(text):
            raise HTTPException(422, f"{name}: the text is empty.")


def _on_error(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return _error_reply(error.status_code, error.detail, error.headers)
    if isinstance(error, QueueFull):
        return _error_reply(429, "The queue is full. Try again shortly.", {"Retry-After": "1"})
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()[:5])
        return _error_reply(422, " ".join(faults))
    return _error_reply(422 if isinstance(error, InputError) else 503, str(error))


def _error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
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
            return await _error_reply(401, message, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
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
