"""`openai:`, for OpenAI itself and any server that has the same chat API."""

from typing import Any

from pairwright.llm_match.providers.endpoints import region_of
from pairwright.llm_match.providers.hosted import HostedMatcher
from pairwright.llm_match.providers.openai_sdk import OpenAiProvider
from pairwright.llm_match.providers.provider import OPENAI_HOST, Endpoint, Provider

_TOKENS_FOR_MEDIUM_EFFORT = 4000


def _effort(thinking: int) -> str:
    """Always sent, because models differ in their default. A reply whose thinking is cut off is lost."""
    if not thinking:
        return "none"
    return "low" if thinking < _TOKENS_FOR_MEDIUM_EFFORT else "medium"


class OpenAiMatcher(HostedMatcher):
    model_example = "gpt-6-luna"
    _url_variables = ("OPENAI_BASE_URL",)
    _key_variable = "OPENAI_API_KEY"

    def _find_endpoint(self, url: str | None, key: str | None) -> Endpoint:
        return Endpoint(url or f"https://{OPENAI_HOST}/v1", key)

    def _price_places(self) -> list[str]:
        return ["openai"] if self._endpoint.host == OPENAI_HOST else [region_of(self._endpoint.host) or ""]

    def _needs_key(self) -> bool:
        return self._endpoint.host == OPENAI_HOST or region_of(self._endpoint.host) is not None

    def _provider(self) -> Provider:
        options, at_dashscope = self.options, region_of(self._endpoint.host) is not None
        parameters: dict[str, Any] = {"temperature": 0}
        if self._asks_for_logprobs:
            parameters |= {"logprobs": True, "top_logprobs": 5 if at_dashscope else 20}
        if at_dashscope:
            return OpenAiProvider(self._endpoint, self._model, parameters | self._qwen_thinking())
        parameters["reasoning_effort"] = _effort(options.thinking)  # OpenAI and Ollama
        if self._endpoint.host == OPENAI_HOST:
            parameters["max_completion_tokens"] = 0
        else:
            thinks = bool(options.thinking)
            parameters["chat_template_kwargs"] = {"enable_thinking": thinks}  # vLLM, SGLang and llama.cpp
            parameters["thinking"] = {"type": "enabled" if thinks else "disabled"}  # DeepSeek
        return OpenAiProvider(self._endpoint, self._model, parameters, extra_output=options.thinking)
