"""From questions to ledger keys, and to the calls that would answer them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pairwright.core.pair import Pair, chunked
from pairwright.llm_match.answer import Answer, question_key
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.completion import MISALIGNED
from pairwright.llm_match.providers.tokens import ESTIMATE
from pairwright.llm_match.reading import read_answer
from pairwright.prompts.prompt import Messages, Prompt, Question, TextRequest
from pairwright.prompts.template import Answers, Template

_TOKENS_PER_PACKED_LINE = 10
_PROBE_TOKENS = 16
_PROBE_TEXTS = {"en": "Hello", "zh": "你好，早上好，今天天气很好"}
PROBE_KEY = b"probe:"


@dataclass(frozen=True)
class RequestBuilder:
    prompt: Prompt
    scope: tuple[Any, ...]
    """What decides an answer, besides the messages. Time-outs, limits and prices do not."""
    text_scope: tuple[Any, ...]
    """The same for a request for text, which brings its own limit on the reply."""
    pack: int
    most_output: int
    context: int
    retry_failed: bool = False
    retry_bare: bool = False
    asked: set[bytes] = field(default_factory=set)
    """The keys that this run has bought and might otherwise ask for again."""

    def packs(self, questions: Sequence[Question]) -> bool:
        return self.pack > 1 and not any(isinstance(each, TextRequest) for each in questions)

    def wants_again(self, key: bytes, question: Question, answer: Answer, *, packed: bool) -> bool:
        """Whether a stored answer is to be replaced."""
        if key in self.asked or answer.error == MISALIGNED:
            return False
        if answer.error:
            return self.retry_failed or answer.gave_up
        if isinstance(question, TextRequest) or not (self.retry_failed or self.retry_bare):
            return False
        if not read_answer(
            answer, self.prompt.template_for(question).answers, with_reason=self.prompt.reason
        ):
            return self.retry_failed
        return self.retry_bare and not packed and not answer.has_logprobs

    def probe(self, call: Call) -> Call:
        """A call of the same form about a harmless pair. Each is new, so that no cache can answer it."""
        like, mark = call.first_question, "".join(random.SystemRandom().choices("jkqvwz", k=8))
        if isinstance(like, TextRequest):
            like = TextRequest("", f"{_PROBE_TEXTS['en']} {mark}", min(like.most_tokens, _PROBE_TOKENS))
        else:
            text = f"{_PROBE_TEXTS[self.prompt.template_for(like).language]} {mark}"
            like = replace(like, text_a=text, text_b=text, fields=dict.fromkeys(like.fields, "1"))
        return next(self.calls({PROBE_KEY + mark.encode(): like}, {}, packed=call.packed))

    def key(self, question: Question, *, packed: bool) -> bytes:
        """A packed answer is kept under its own pair, so a rerun need not form the same packs."""
        scope = self.text_scope if isinstance(question, TextRequest) else self.scope
        return question_key(scope, self.pack if packed else 1, self.prompt.messages(question))

    def possible_keys(self, questions: Sequence[Question]) -> list[bytes]:
        """A pair whose pack failed is asked alone, under another key."""
        forms = {False, self.packs(questions)}
        return [self.key(question, packed=packed) for packed in forms for question in questions]

    def calls(
        self, questions: Mapping[bytes, Question], stored: Mapping[bytes, Answer], *, packed: bool
    ) -> Iterator[Call]:
        """Answers in `stored` for these questions are replaced."""

        def call(keys: list[bytes], messages: Messages, answers: Answers, most_output: int) -> Call:
            replacing = {key: stored[key] for key in keys if key in stored}
            return Call(keys, messages, answers, most_output, packed, replacing, questions[keys[0]])

        by_template: dict[Template, dict[bytes, Pair]] = defaultdict(dict)
        for key, question in questions.items():
            if isinstance(question, TextRequest):
                yield call([key], self.prompt.for_a_server(question), {}, question.most_tokens)
            elif packed:
                by_template[self.prompt.template_for(question)][key] = question
            else:
                answers = self.prompt.template_for(question).answers
                yield call([key], self.prompt.for_a_server(question), answers, self.most_output)
        for template, pairs in by_template.items():
            for some in chunked(pairs, self.pack):
                messages = self.prompt.packed([pairs[key] for key in some])
                most_output = self.most_output + _TOKENS_PER_PACKED_LINE * len(some)
                yield call(some, messages, template.answers, most_output)

    def too_long(self, call: Call) -> str | None:
        """Checked before sending, because some servers cut a long prompt without an error."""
        if call.prompt_bytes <= self.context or (tokens := ESTIMATE.chat(call.messages)) <= self.context:
            return None
        return f"the prompt has about {tokens:,} tokens, more than context={self.context}"
