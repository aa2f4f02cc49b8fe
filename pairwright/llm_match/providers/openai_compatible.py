"""`openai:`, for OpenAI itself and any server that speaks its chat API."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from pairwright.llm_match.providers.completion import Completion, read_completion
from pairwright.llm_match.providers.failures import Action, CallFailed, provider_error
from pairwright.llm_match.providers.hosted import HostedMatcher
from pairwright.llm_match.providers.provider import Endpoint, Provider, transport_failure
from pairwright.llm_match.providers.proxy import proxy_settings
from pairwright.llm_match.providers.regions import region_of, shared_identity

_OPENAI_HOST = "api.openai.com"
_THINKING_OFF = {
    "chat_template_kwargs": {"enable_thinking": False},  # vLLM, SGLang and llama.cpp
    "reasoning_effort": "none",  # Ollama
    "thinking": {"type": "disabled"},  # DeepSeek
}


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
        final = urlsplit(endpoint.url).hostname == _OPENAI_HOST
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

    async def send(self, body: dict[str, Any]) -> Completion:
        with openai_failures(self.endpoint):
            # The SDK's typed wrapper costs more time than the rest of a call, and checks nothing we need.
            return read_completion(await self._client.post("/chat/completions", body=body, cast_to=object))

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.close()


class OpenAiMatcher(HostedMatcher):
    model_example = "gpt-4o-mini"
    _url_variables = ("OPENAI_BASE_URL",)
    _key_variable = "OPENAI_API_KEY"

    def _find_endpoint(self, url: str | None, key: str | None) -> Endpoint:
        url = url or f"https://{_OPENAI_HOST}/v1"
        return Endpoint(url, shared_identity(url), key)

    def _price_places(self) -> list[str]:
        return ["openai"] if self._host == _OPENAI_HOST else [region_of(self._host) or ""]

    def _needs_key(self) -> bool:
        return self._host == _OPENAI_HOST or region_of(self._host) is not None

    def _provider(self) -> Provider:
        options, at_dashscope = self.options, region_of(self._host) is not None
        parameters: dict[str, Any] = {"temperature": 0}
        if self._asks_for_logprobs:
            parameters |= {"logprobs": True, "top_logprobs": 5 if at_dashscope else 20}
        if at_dashscope:
            return OpenAiProvider(self._endpoint, self._model, parameters | self._qwen_thinking())
        if self._host == _OPENAI_HOST:
            parameters |= {"max_completion_tokens": 0} | (
                {} if options.thinking else {"reasoning_effort": "none"}
            )
        elif not options.thinking:
            parameters |= _THINKING_OFF
        return OpenAiProvider(self._endpoint, self._model, parameters, extra_output=options.thinking)
