"""From pairs to ledger keys, and to the calls that would answer them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.core.pair import Pair
from pairwright.llm_match.answer import question_key
from pairwright.llm_match.calls import Call
from pairwright.llm_match.tokens import qwen_counter
from pairwright.prompts.prompt import Prompt
from pairwright.prompts.template import Template

_TOKENS_PER_PACKED_LINE = 10


@dataclass(frozen=True)
class Questioner:
    prompt: Prompt
    scope: tuple[Any, ...]
    """All but the messages that decides an answer. Time-outs, limits and prices do not."""
    pack: int
    most_output: int
    context: int

    def key(self, pair: Pair, *, packed: bool) -> bytes:
        """A packed answer is kept under its own pair, so a rerun need not form the same packs."""
        return question_key(self.scope, self.pack if packed else 1, self.prompt.messages(pair))

    def possible_keys(self, pairs: Sequence[Pair]) -> list[bytes]:
        """A pair whose pack failed is asked alone, under another key."""
        return [self.key(pair, packed=packed) for packed in {False, self.pack > 1} for pair in pairs]

    def calls(self, questions: Mapping[bytes, Pair], *, packed: bool) -> Iterator[Call]:
        by_template: dict[Template, list[bytes]] = defaultdict(list)
        for key, pair in questions.items():
            template = self.prompt.template_for(pair)
            if packed:
                by_template[template].append(key)
            else:
                yield Call(
                    [key], self.prompt.messages(pair), template.answers, self.most_output, packed=False
                )
        for template, keys in by_template.items():
            for start in range(0, len(keys), self.pack):
                some = keys[start : start + self.pack]
                messages = self.prompt.packed([questions[key] for key in some])
                most_output = self.most_output + _TOKENS_PER_PACKED_LINE * len(some)
                yield Call(some, messages, template.answers, most_output, packed=True)

    def too_long(self, call: Call) -> str | None:
        """Checked before sending, because some servers cut a long prompt in silence."""
        if (
            call.prompt_bytes <= self.context
            or (tokens := qwen_counter().chat(call.messages)) <= self.context
        ):
            return None
        return f"the prompt has about {tokens:,} tokens, more than context={self.context}"
