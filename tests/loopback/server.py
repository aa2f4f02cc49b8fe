"""The chat routes. `python -m tests.loopback.server` serves them until it is ended."""

import asyncio
import inspect
import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.loopback.batches import Batches
from tests.loopback.model import completion, pairs_in


@dataclass
class Refusal:
    status: int
    code: str
    message: str = "Refused."
    headers: dict = field(default_factory=dict)


class Trickle:
    """A reply whose body never ends."""


@dataclass
class Drop:
    """A connection that closes after these bytes."""

    sent: bytes = b""


class Provider:
    """Set `behave` to a function of the request's body. It returns None to answer as usual, or else a
    completion, a `Refusal`, a `Trickle`, a `Drop` or an aiohttp response. It may be async.
    """

    def __init__(self, *, remember=True, port=0):
        self.behave = lambda body: None
        self.models = None
        """The entries of /models. Many gateways have no such route."""
        self.ollama = None
        """An `Ollama`, which answers on that server's own routes."""
        self.requests, self.headers, self.paths = [], [], Counter()
        self.bought = Counter()
        self.billed = self.input_tokens = self.output_tokens = self.in_flight = self.most_in_flight = 0
        self.batches = Batches(self)
        self._remember, self._port = remember, port

    def __enter__(self):
        app = web.Application(client_max_size=2**28, middlewares=[_require_a_key])
        for prefix in ("/v1", "/compatible-mode/v1"):
            app.router.add_post(f"{prefix}/chat/completions", self._compatible)
            app.router.add_get(f"{prefix}/models", self._models)
            self.batches.add_routes(app.router, prefix)
        app.router.add_post("/api/v1/services/aigc/text-generation/generation", self._native)
        app.router.add_route("*", "/api/{route:ps|chat}", self._ollama)
        app.router.add_get("/stats", self._stats)
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait_for(self._runner.setup())
        self._wait_for(web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start())
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.origin}/compatible-mode/v1"
        return self

    def _wait_for(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __exit__(self, *exception):
        self._wait_for(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def bill(self, price_in, price_out):
        return (self.input_tokens * price_in + self.output_tokens * price_out) / 1e6

    async def answer(self, body):
        if self._remember:
            self.requests.append(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.behave(body)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        reply = completion(body) if reply is None else reply
        if isinstance(reply, dict) and reply.get("usage"):
            self.billed += 1
            with suppress(TypeError):  # Some tests report counts that are not numbers.
                self.input_tokens += reply["usage"]["prompt_tokens"]
                self.output_tokens += reply["usage"]["completion_tokens"]
            self.bought.update(pairs_in(body) if self._remember else ())
        return reply

    async def _compatible(self, request):
        reply = await self.answer(await self._read(request))
        if isinstance(reply, Refusal):
            error = {"error": {"code": reply.code, "message": reply.message}}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        return await _send(request, reply)

    async def _native(self, request):
        sent = await self._read(request)
        reply = await self.answer({"model": sent["model"], **sent["input"], **sent["parameters"]})
        if isinstance(reply, Refusal):
            error = {"code": reply.code, "message": reply.message, "request_id": "1"}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        if isinstance(reply, dict) and reply.get("choices"):
            renamed = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
            renamed["completion_tokens_details"] = "output_tokens_details"
            usage = {renamed.get(name, name): value for name, value in reply["usage"].items()}
            reply = {"request_id": "1", "output": {"choices": reply["choices"]}, "usage": usage}
        return await _send(request, reply)

    async def _models(self, request):
        self.paths[request.path] += 1
        if self.models is None:
            raise web.HTTPNotFound
        return web.json_response({"object": "list", "data": self.models})

    async def _ollama(self, request):
        if self.ollama is None:
            raise web.HTTPNotFound
        return await self.ollama.native(request)

    async def _read(self, request):
        self.paths[request.path] += 1
        if self._remember:
            self.headers.append(request.headers)
        return json.loads(await request.read())

    async def _stats(self, request):
        return web.json_response({"requests": self.paths.total(), "billed": self.billed})


@web.middleware
async def _require_a_key(request, handler):
    if request.path != "/stats" and not request.headers.get("Authorization", "").startswith("Bearer "):
        return web.json_response({"code": "InvalidApiKey", "message": "No key."}, status=401)
    return await handler(request)


async def _send(request, reply):
    if isinstance(reply, Drop):
        request.transport.write(reply.sent)
        request.transport.abort()
        return web.Response()
    if isinstance(reply, Trickle):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.05)
    return web.json_response(reply) if isinstance(reply, dict) else reply


if __name__ == "__main__":
    with Provider(remember=False) as provider:
        print(f"{provider.origin}/v1", flush=True)
        threading.Event().wait()
