"""How one API is spoken to. A provider makes the call; retries, money and the ledger live elsewhere."""

import re
from dataclasses import dataclass
from typing import Any

import aiohttp

from pairwright.core.progress import log
from pairwright.llm_match.completion import Completion
from pairwright.llm_match.failures import Action, CallFailed
from pairwright.prompts.prompt import Messages

# What to send instead of a parameter that the model rejects.
_FALLBACKS: dict[str, dict[str, Any]] = {
    "top_logprobs": {"top_logprobs": 5},
    "logprobs": {},
    "enable_thinking": {},
    "chat_template_kwargs": {},
    "reasoning_effort": {},
    "temperature": {},
    "seed": {},
}
_MUST_THINK = re.compile(r"restricted to true|must be (set to )?true|only supports? thinking", re.I)


@dataclass(frozen=True)
class Endpoint:
    url: str
    """The OpenAI-compatible base URL."""
    identity: str
    """Equal for endpoints whose answers can stand in for each other. Part of the ledger's keys."""
    key: str | None

    def __repr__(self) -> str:
        return f"Endpoint({self.url})"

    def scrub(self, text: str) -> str:
        """Providers quote a rejected key, whole or in part."""
        text = text.replace(self.key, "***") if self.key and len(self.key) > 3 else text
        return re.sub(r"\bsk-[\w*-]{4,}", "***", text)[:400]


class Provider:
    def __init__(
        self, endpoint: Endpoint, model: str, parameters: dict[str, Any], extra_output: int = 0
    ) -> None:
        """`extra_output` is room for thinking, where the limit on output covers that too."""
        self.endpoint, self.model = endpoint, model
        self.parameters = parameters
        self.logprobs_in_batches = endpoint.identity != "dashscope"  # Its batch models are aliases without.
        self._extra_output = extra_output
        self._length_parameter = (
            "max_completion_tokens" if "max_completion_tokens" in parameters else "max_tokens"
        )

    async def send(self, body: dict[str, Any]) -> Completion:
        """Raises `CallFailed`."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    def body(self, messages: Messages, most_output: int, *, with_logprobs: bool) -> dict[str, Any]:
        parameters = {k: v for k, v in self.parameters.items() if with_logprobs or "logprobs" not in k}
        parameters[self._length_parameter] = most_output + self._extra_output
        return {"model": self.model, "messages": messages, **parameters}

    def adapt(self, sent: dict[str, Any], failure: CallFailed) -> bool:
        """Learn from a rejected request what this model does not take. True if it is worth sending again."""
        message = str(failure).lower()
        if _MUST_THINK.search(message):
            return False
        if "max_completion_tokens" in message and "max_tokens" in sent:
            self._length_parameter = "max_completion_tokens"
            return True
        named = [name for name in _FALLBACKS if name in sent and name in message]
        if not named and "logprobs" in sent and message.startswith(("400", "422")):
            named = ["logprobs"]  # The likeliest cause, where the message names none.
        if not named:
            return False
        name = "logprobs" if named[0] == "top_logprobs" and sent["top_logprobs"] <= 5 else named[0]
        if name == "logprobs" and name in self.parameters:
            log.info(f"{self.model} rejected a request for log-probabilities. Trying without them.")
        self.parameters = {k: v for k, v in self.parameters.items() if name not in k} | _FALLBACKS[name]
        return True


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
