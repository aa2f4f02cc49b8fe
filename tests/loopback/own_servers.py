"""What Ollama and llama.cpp do that a provider does not. `tests/real_servers.py` checks it on the real ones.

Here each word of a prompt is one token.
"""

import asyncio

from aiohttp import web

from tests.loopback.model import with_logprobs
from tests.loopback.server import Refusal


def tokens_in(messages):
    return sum(len(each["content"].split()) for each in messages)


class Ollama:
    """It drops the earliest examples of a prompt that is too long, then cuts the rest, and still answers."""

    def __init__(self, provider, name, context):
        self.name, self.context, self.native_calls = f"{name}:latest", context, 0
        self.url, self._provider = f"{provider.origin}/v1", provider
        provider.behave, provider.ollama = self._answer, self
        self.create(at=1)

    def create(self, at):
        self._provider.models = [{"id": self.name, "created": at, "owned_by": "library"}]

    def _answer(self, body):
        if self.name not in (body["model"], f"{body['model']}:latest"):
            return Refusal(404, None, f"model '{body['model']}' not found")
        system, *turns = body["messages"]
        while len(turns) > 1 and tokens_in([system, *turns]) > self.context:
            turns.pop(0)
        reply = with_logprobs(body)
        reply["usage"]["prompt_tokens"] = min(tokens_in([system, *turns]), self.context)
        return reply | {"system_fingerprint": "fp_ollama"}

    async def native(self, request):
        if request.match_info["route"] == "ps":
            return web.json_response({"models": [{"name": self.name, "context_length": self.context}]})
        self.native_calls += 1
        body = await request.json()
        if body.get("truncate") is False and tokens_in(body["messages"]) > self.context:
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        return web.json_response({"message": {"role": "assistant", "content": "Yes"}, "done": True})


class LlamaCpp:
    """It answers to any name. Its slots share one context, and all their calls fail once that is full."""

    def __init__(self, provider, file, context):
        self.url, self.context, self.overflows = f"{provider.origin}/v1", context, 0
        self._held = 0
        provider.behave = self._answer
        provider.models = [{"id": file, "created": 1, "owned_by": "llamacpp", "meta": {"size": 1000}}]

    async def _answer(self, body):
        if (tokens := tokens_in(body["messages"])) > self.context:
            sizes = f"request ({tokens} tokens) exceeds the available context size ({self.context} tokens)"
            return Refusal(400, 400, f"{sizes}, try increasing it")
        self._held += tokens
        overflows = self.overflows
        self.overflows += self._held > self.context
        try:
            await asyncio.sleep(0.01)
        finally:
            self._held -= tokens
        if self.overflows > overflows:
            return Refusal(500, 500, "Context size has been exceeded.")
        return with_logprobs(body)
