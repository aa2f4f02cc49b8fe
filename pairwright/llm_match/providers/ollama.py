"""Whether Ollama has read a whole prompt.

Where one exceeds the context, it drops the examples and then the start of the question, and still answers.
Only its own API tells the context, and can refuse such a prompt.
"""

from typing import Any

from pairwright.llm_match.failures import Action, CallFailed
from pairwright.llm_match.providers.tokens import RAISE_THE_CONTEXT

FINGERPRINT = "fp_ollama"
_SPARE_TOKENS = 16


class OllamaContext:
    def __init__(self, client: Any, url: str) -> None:
        self._client, self._api = client, f"{url.removesuffix('/v1')}/api"
        self._context: int | None = None
        """0 where Ollama does not tell, as behind a proxy that passes on only /v1."""

    async def check(self, body: dict[str, Any], read: int) -> None:
        """`read` is its count of the prompt's tokens. Raises `CallFailed` if it has left some out."""
        if self._context is None:
            self._context = await self._loaded_context(body["model"])
        if not (context := self._context):
            return
        # An example that it dropped would not have fitted, and has no more tokens than bytes.
        examples = [
            len(each["content"].encode()) for each in body["messages"][:-1] if each["role"] != "system"
        ]
        is_full = read + max(examples, default=0) + _SPARE_TOKENS > context
        if (is_full or abs(read - context // 2) < _SPARE_TOKENS // 2) and await self._is_too_long(body):
            fault = (
                f"the server read only {read:,} tokens of a prompt that exceeds its context of {context:,}"
            )
            raise CallFailed(Action.FAIL_ROW, f"{fault}. {RAISE_THE_CONTEXT}")

    async def _loaded_context(self, model: str) -> int:
        import openai

        names = (model.lower(), f"{model.lower()}:latest")
        try:
            loaded = (await self._client.get(f"{self._api}/ps", cast_to=object))["models"]
            return next((int(each["context_length"]) for each in loaded if each["name"].lower() in names), 0)
        except (openai.APIStatusError, AttributeError, LookupError, TypeError, ValueError):
            return 0

    async def _is_too_long(self, body: dict[str, Any]) -> bool:
        import openai

        whole = {"truncate": False, "shift": False, "stream": False, "options": {"num_predict": 1}}
        request = {"model": body["model"], "messages": body["messages"], **whole}
        try:
            await self._client.post(f"{self._api}/chat", body=request, cast_to=object)
        except openai.BadRequestError as error:
            return "context" in str(error.body)
        return False
