"""Sends one request to an API, and drops parameters that the API refuses. It does not retry or bill."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from pairwright.core.progress import log
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.failures import Action, CallFailed
from pairwright.llm_match.providers.completion import Completion
from pairwright.llm_match.providers.endpoints import shared_identity

OPENAI_HOST = "api.openai.com"

# Parameters that a call can do without, each with the words by which an error may name it.
_OPTIONAL = {
    # First, since its refusal may name thinking as the cause.
    "response_format": r"response.format|json.(?:schema|object|mode)|structured.outputs?",
    "top_logprobs": "top_logprobs",
    "logprobs": r"logprobs?|log.probabilit\w+",
    "temperature": "temperature",  # Before the effort, which its refusal may name too.
    "enable_thinking": "enable_thinking",
    "chat_template_kwargs": "chat_template_kwargs",
    "reasoning_effort": r"reasoning.effort|reasoningeffort|(?<=')none(?=')",
    "thinking": "thinking",
    "seed": "seed",
}
# The likeliest causes, where an error names none.
_GUESSES = (
    ("logprobs", "top_logprobs"),
    ("response_format",),
    ("chat_template_kwargs", "reasoning_effort", "thinking"),
)
_FOR_ONE_VERDICT = ("logprobs", "top_logprobs", "response_format")


@dataclass(frozen=True)
class Endpoint:
    url: str
    """The OpenAI-compatible base URL."""
    key: str | None = field(repr=False)
    workspace: str | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @cached_property
    def identity(self) -> str:
        """Equal for endpoints that give the same answers. Part of the ledger's keys."""
        return shared_identity(self.url)

    @property
    def refuses_long_prompts(self) -> bool:
        """Other servers may cut them in silence."""
        return self.host == OPENAI_HOST or self.identity == "dashscope"

    def scrubbed(self, failure: CallFailed) -> CallFailed:
        """A copy without the key in its message. Providers quote a rejected key, whole or in part."""
        text = failure.message.replace(self.key, "***") if self.key and len(self.key) > 3 else failure.message
        return replace(failure, message=re.sub(r"\bsk-[\w*-]{4,}", "***", text))


Parameters = dict[str, Any]


class Provider:
    def __init__(self, endpoint: Endpoint, model: str, parameters: Parameters, extra_output: int = 0) -> None:
        """`extra_output` is room for thinking, where the limit on output covers that too."""
        self.endpoint, self.model = endpoint, model
        self.parameters = parameters
        self.documented = False
        """Whether the provider's documents say that the model takes these parameters."""
        self._extra_output = extra_output
        self._kept: set[str] = set()
        """Parameters that are never dropped: they have worked, or the user gave them."""

    async def send(self, body: dict[str, Any]) -> Completion:
        """Raises `CallFailed`."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    def override(self, fields: Parameters) -> None:
        """None removes a parameter."""
        self.parameters = {name: v for name, v in (self.parameters | fields).items() if v is not None}
        self._kept.update(fields)
        self.documented &= not fields

    def body(self, call: Call, parameters: Parameters) -> dict[str, Any]:
        sent = parameters if call.asks_for_one_verdict else _without(parameters, _FOR_ONE_VERDICT)
        limit = "max_completion_tokens" if "max_completion_tokens" in sent else "max_tokens"
        return {
            "model": self.model,
            "messages": call.messages,
            **sent,
            limit: call.most_output + self._extra_output,
        }

    def adapted(self, call: Call, parameters: Parameters, failure: CallFailed) -> Parameters | None:
        """The parameters without the one that a refusal names. `adopt` keeps them if they work."""
        message, sent = failure.message.lower(), self.body(call, parameters)
        if not failure.refused or failure.must_think:
            return None
        if "max_completion_tokens" in message and "max_tokens" in sent.keys() - self._kept:
            return parameters | {"max_completion_tokens": 0}
        for name, words in _OPTIONAL.items():
            if name in sent.keys() - self._kept and re.search(rf"\b(?:{words})\b", message):
                if name == "response_format" and sent[name].get("type") == "json_schema":
                    return parameters | {name: {"type": "json_object"}}
                if name == "top_logprobs" and sent[name] > 5:
                    return parameters | {name: 5}
                if name == "reasoning_effort" and sent[name] == "none":
                    return parameters | {name: "minimal"}
                return _without(parameters, _GUESSES[0] if "logprobs" in name else (name,))
        return None

    def guesses(self, call: Call, failure: CallFailed) -> list[Parameters]:
        """What to try when every call is refused, and the error names no parameter."""
        if not failure.is_bad_request:
            return []
        unproven = self.body(call, self.parameters).keys() - self._kept
        groups = [names for group in _GUESSES if (names := unproven.intersection(group))]
        groups += [set().union(*groups)] if len(groups) > 1 else []
        return [_without(self.parameters, names) for names in groups]

    def adopt(self, call: Call, parameters: Parameters) -> None:
        """A call with these parameters was answered."""
        changed = {name for name, value in self.parameters.items() if parameters.get(name) != value}
        if not changed & self._kept:
            if dropped := sorted(self.parameters.keys() - parameters.keys()):
                log.info(f"{self.model} refuses {' and '.join(dropped)}, so calls go without.")
            self.parameters = parameters
        self._kept.update(self.body(call, parameters))


def _without(parameters: Parameters, names: Collection[str]) -> Parameters:
    return {name: value for name, value in parameters.items() if name not in names}


def transport_failure(error: BaseException) -> CallFailed:
    """A request that never connected cannot have been billed. Any other may have been."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    # Only aiohttp's own error tells: the SDKs' transports call a dropped reply a failure to connect too.
    unreachable = any(isinstance(cause, aiohttp.ClientConnectorError) for cause in causes)
    detail = next((str(cause) for cause in reversed(causes) if str(cause)), "no detail")
    message = f"the connection {'failed' if unreachable else 'was lost'} ({detail})"
    return CallFailed(Action.RETRY, message, maybe_billed=not unreachable, unreachable=unreachable)
