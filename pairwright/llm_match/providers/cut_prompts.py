"""Noticing that a server read only a part of a prompt. Ollama cuts one to its context, and still answers."""

from dataclasses import dataclass

from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.calls import MOST_BYTES_IN_A_TOKEN
from pairwright.llm_match.providers.tokens import ESTIMATE, fewest_tokens

_SMALLEST_CONTEXT = 2048
_LONG_PROMPT_BYTES = 8000
# Ollama reports its context, or half of it, within a few tokens.
_COUNTS_AT_A_CONTEXT = {2**power + step for power in range(10, 21) for step in range(-1, 4)}


@dataclass
class CutDetector:
    most_read: int = 0
    """The longest prompt that the server has read in this run. Its context is no smaller."""

    def error_for(self, call: Call, read: int) -> str | None:
        """`read` is the server's count of the prompt's tokens."""
        self.most_read = max(self.most_read, read)
        if call.prompt_bytes <= _SMALLEST_CONTEXT:
            return None
        expected = ESTIMATE.chat(call.messages)
        if expected <= _SMALLEST_CONTEXT and call.prompt_bytes <= _LONG_PROMPT_BYTES:
            return None
        fewest = sum(fewest_tokens(message["content"]) for message in call.messages)
        too_few = read < max(fewest, call.prompt_bytes / MOST_BYTES_IN_A_TOKEN)
        # A count at a usual context may be chance, unless it is far too low or no count was higher.
        at_the_context = read in _COUNTS_AT_A_CONTEXT and (
            expected > 1.5 * read or expected > read >= self.most_read
        )
        if not (too_few or at_the_context):
            return None
        return (
            f"the server read only {read:,} tokens of a prompt of about {expected:,}. Raise its context "
            "(in Ollama, OLLAMA_CONTEXT_LENGTH), and add --retry-failed"
        )
