"""Calls through the openai SDK."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import aiohttp

from pairwright.llm_match.failures import Action, CallFailed, provider_error
from pairwright.llm_match.providers.completion import Completion, read_completion
from pairwright.llm_match.providers.endpoints import proxy_settings
from pairwright.llm_match.providers.ollama import FINGERPRINT, OllamaContext
from pairwright.llm_match.providers.provider import OPENAI_HOST, Endpoint, Provider, transport_failure


def openai_client(endpoint: Endpoint) -> Any:
    import openai

    # Retries and deadlines are ours. aiohttp keeps its speed with hundreds of calls in flight.
    return openai.AsyncOpenAI(
        base_url=endpoint.url,
        api_key=endpoint.key or "none",
        max_retries=0,
        timeout=None,
        http_client=openai.DefaultAioHttpClient(follow_redirects=False, **proxy_settings(endpoint.url)),
    )


@contextmanager
def openai_failures(endpoint: Endpoint) -> Iterator[None]:
    """Turn whatever the openai SDK raises into `CallFailed`."""
    import openai

    try:
        yield
    except openai.APIStatusError as error:
        message = error.body.get("message") if isinstance(error.body, dict) else None
        final = endpoint.host == OPENAI_HOST
        text, headers = str(message or error.message), error.response.headers
        if error.param and str(error.param) not in text:
            text += f" (parameter {error.param})"
        raise provider_error(error.status_code, error.code, text, headers, quota_is_final=final) from None
    except (openai.APIConnectionError, aiohttp.ClientError) as error:
        raise transport_failure(error) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise CallFailed(Action.RETRY, "the reply was broken JSON", maybe_billed=True) from None


class OpenAiProvider(Provider):
    @cached_property
    def _client(self) -> Any:
        return openai_client(self.endpoint)

    @cached_property
    def _ollama(self) -> OllamaContext:
        return OllamaContext(self._client, self.endpoint.url)

    async def send(self, body: dict[str, Any]) -> Completion:
        with openai_failures(self.endpoint):
            # The SDK's typed wrapper costs more time than the rest of a call, and checks nothing we need.
            reply = await self._client.post("/chat/completions", body=body, cast_to=object)
            completion = read_completion(reply)
            if reply.get("system_fingerprint") == FINGERPRINT and completion.counts:
                await self._ollama.check(body, completion.counts.input)
            return completion

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.close()
