"""`qwen:`, through the dashscope SDK."""

import json
import os
from functools import cached_property
from typing import Annotated, Any, Literal

import aiohttp
import httpx
from httpx_aiohttp import HttpxAiohttpClient
from pydantic import StringConstraints, ValidationError

from pairwright.llm_match.failures import Action, CallFailed, provider_error
from pairwright.llm_match.providers.completion import Completion, read_completion
from pairwright.llm_match.providers.endpoints import (
    COMPATIBLE_PATH,
    NATIVE_PATH,
    Region,
    host_for,
    proxy_settings,
    region_of,
)
from pairwright.llm_match.providers.hosted import HostedMatcher
from pairwright.llm_match.providers.options import HostedOptions
from pairwright.llm_match.providers.provider import Endpoint, Provider, transport_failure
from pairwright.matchers.spec import read_options

_DOCUMENTED_MODELS = ("qwen-plus", "qwen-flash", "qwen-max")
_SDK_ARGUMENTS = {
    "model",
    "messages",
    "max_tokens",
    "temperature",
    "seed",
    "logprobs",
    "top_logprobs",
    "enable_thinking",
    "thinking_budget",
}


class QwenOptions(HostedOptions):
    region: Region | None = None
    workspace: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    protocol: Literal["compatible", "native"] | None = None


class QwenProvider(Provider):
    native = False

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        """Over aiohttp, because the time that httpx's own pool takes for a call grows with its size."""
        headers = {
            "X-DashScope-Wait-Timeout": "30",  # DashScope then queues a burst instead of refusing it.
            **({"X-DashScope-WorkSpace": self.endpoint.workspace} if self.endpoint.workspace else {}),
        }
        limits, proxy = httpx.Limits(max_connections=None), proxy_settings(self.endpoint.url)
        return HttpxAiohttpClient(timeout=None, headers=headers, limits=limits, **proxy)

    @cached_property
    def _client(self) -> Any:
        import dashscope

        url = self.endpoint.url
        return dashscope.AsyncClient(
            api_key=self.endpoint.key,
            base_url=url.removesuffix(COMPATIBLE_PATH) + NATIVE_PATH if self.native else url,
            protocol="native" if self.native else "openai",
            max_retries=0,
            timeout=86_400,  # The deadline is ours.
            http_client=self._http,
        )

    async def send(self, body: dict[str, Any]) -> Completion:
        from dashscope import errors

        named = {name: value for name, value in body.items() if name in _SDK_ARGUMENTS}
        others = {name: value for name, value in body.items() if name not in named}
        try:
            reply = await self._client.chat.completions.create(**named, parameters=others or None)
            return read_completion(reply.model_dump())
        except (errors.APIConnectionError, httpx.HTTPError, aiohttp.ClientError) as error:
            raise transport_failure(error) from None
        except errors.DashScopeError as error:
            raise provider_error(error.status_code, error.code, str(error.message), error.headers) from None
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, AttributeError, TypeError):
            raise CallFailed(Action.RETRY, "the reply was not a chat completion", maybe_billed=True) from None

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()


class QwenMatcher(HostedMatcher):
    options_type = QwenOptions
    options: QwenOptions
    model_example = "qwen-plus"
    _url_variables = ("DASHSCOPE_BASE_URL", "DASHSCOPE_HTTP_BASE_URL")
    _key_variable = "DASHSCOPE_API_KEY"

    @cached_property
    def _region_and_workspace(self) -> tuple[str, str | None]:
        """The region and the workspace: from the spec, else from either generation of the SDK's variables."""
        variables = {"region": ("REGION", "API_REGION"), "workspace": ("WORKSPACE", "WORKSPACE_ID")}
        found = {
            option: value
            for option, names in variables.items()
            for name in reversed(names)
            if (value := os.environ.get(f"DASHSCOPE_{name}"))
        }
        environment = read_options(QwenOptions, found, "The DASHSCOPE_ environment variables")
        return (
            self.options.region or environment.region or "cn-beijing",
            self.options.workspace or environment.workspace,
        )

    def _find_endpoint(self, url: str | None, key: str | None) -> Endpoint:
        url = url or f"https://{host_for(*self._region_and_workspace)}{COMPATIBLE_PATH}"
        if url.endswith(NATIVE_PATH):
            url = url.removesuffix(NATIVE_PATH) + COMPATIBLE_PATH
        return Endpoint(url, key, workspace=self._region_and_workspace[1])

    def _price_places(self) -> list[str]:
        named = self.options.base_url or self._environment_url
        return [(named and region_of(self._endpoint.host)) or self._region_and_workspace[0]]

    def _provider(self) -> Provider:
        options = self.options
        parameters: dict[str, Any] = {"temperature": 0, "seed": 0} | self._qwen_thinking()
        if self._asks_for_logprobs:
            parameters |= {"logprobs": True, "top_logprobs": 5}
        named_native = (options.base_url or self._environment_url or "").endswith(NATIVE_PATH)
        provider = QwenProvider(self._endpoint, self._model, parameters)
        provider.native = options.protocol == "native" if options.protocol else named_native
        provider.documented = self._model in _DOCUMENTED_MODELS and not options.thinking
        return provider
