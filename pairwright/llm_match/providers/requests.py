"""From pairs to ledger keys, and to the calls that would answer them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pairwright.core.pair import Pair
from pairwright.llm_match.answer import Answer, question_key, read_answer
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.completion import MISALIGNED
from pairwright.llm_match.providers.tokens import ESTIMATE
from pairwright.prompts.prompt import Messages, Prompt
from pairwright.prompts.template import Template

_TOKENS_PER_PACKED_LINE = 10
_PROBE_TEXTS = {"en": "Hello", "zh": "你好，早上好，今天天气很好"}
PROBE_KEY = b"probe:"


@dataclass(frozen=True)
class RequestBuilder:
    prompt: Prompt
    scope: tuple[Any, ...]
    """What decides an answer, besides the messages. Time-outs, limits and prices do not."""
    pack: int
    most_output: int
    context: int
    retry_failed: bool = False
    retry_bare: bool = False
    asked: set[bytes] = field(default_factory=set)
    """The keys that this run has bought and might otherwise ask for again."""

    def wants_again(self, key: bytes, pair: Pair, answer: Answer, *, packed: bool) -> bool:
        """Whether a stored answer is to be replaced."""
        if key in self.asked or answer.error == MISALIGNED:
            return False
        if answer.error:
            return self.retry_failed or answer.gave_up
        if not (self.retry_failed or self.retry_bare):
            return False
        if not read_answer(answer, self.prompt.template_for(pair).answers, with_reason=self.prompt.reason):
            return self.retry_failed
        return self.retry_bare and not packed and not answer.has_logprobs

    def probe(self, call: Call) -> Call:
        """A call of the same form about a harmless pair. Each is new, so that no cache can answer it."""
        like, mark = call.first_pair, "".join(random.SystemRandom().choices("jkqvwz", k=8))
        text = f"{_PROBE_TEXTS[self.prompt.template_for(like).language]} {mark}"
        pair = replace(like, text_a=text, text_b=text, fields=dict.fromkeys(like.fields, "1"))
        return next(self.calls({PROBE_KEY + mark.encode(): pair}, {}, packed=call.packed))

    def key(self, pair: Pair, *, packed: bool) -> bytes:
        """A packed answer is kept under its own pair, so a rerun need not form the same packs."""
        return question_key(self.scope, self.pack if packed else 1, self.prompt.messages(pair))

    def possible_keys(self, pairs: Sequence[Pair]) -> list[bytes]:
        """A pair whose pack failed is asked alone, under another key."""
        return [self.key(pair, packed=packed) for packed in {False, self.pack > 1} for pair in pairs]

    def calls(
        self, questions: Mapping[bytes, Pair], stored: Mapping[bytes, Answer], *, packed: bool
    ) -> Iterator[Call]:
        """Answers in `stored` for these questions are replaced."""

        def call(keys: list[bytes], messages: Messages, template: Template, most_output: int) -> Call:
            replacing = {key: stored[key] for key in keys if key in stored}
            return Call(keys, messages, template.answers, most_output, packed, replacing, questions[keys[0]])

        by_template: dict[Template, list[bytes]] = defaultdict(list)
        for key, pair in questions.items():
            template = self.prompt.template_for(pair)
            if packed:
                by_template[template].append(key)
            else:
                yield call([key], self.prompt.messages(pair), template, self.most_output)
        for template, keys in by_template.items():
            for start in range(0, len(keys), self.pack):
                some = keys[start : start + self.pack]
                messages = self.prompt.packed([questions[key] for key in some])
                most_output = self.most_output + _TOKENS_PER_PACKED_LINE * len(some)
                yield call(some, messages, template, most_output)

    def too_long(self, call: Call) -> str | None:
        """Checked before sending, because some servers cut a long prompt without an error."""
        if call.prompt_bytes <= self.context or (tokens := ESTIMATE.chat(call.messages)) <= self.context:
            return None
        return f"the prompt has about {tokens:,} tokens, more than context={self.context}"
