"""From pairs to chat messages. What is the same for every pair comes first, so that prefix caches hit."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import language_of
from pairwright.prompts.template import Template
from pairwright.tables.splits import letters_key

Pick = Literal["fixed", "nearest"]

Messages = list[dict[str, str]]

ANSWER_LEAD = {"en": "Answer:", "zh": "答案："}

_REPLY_FORMATS = {
    "en": {
        "word": "Reply with one word: {words}.",
        "grade": "Reply with the grade alone: {words}.",
        "reason": 'Give your reason in one short sentence. Then write "Answer:" and {words} on a new line.',
        "json": "Reply with the JSON object alone.",
        "json_reason": 'Reply with the JSON object alone. Start it with "reason": one short sentence.',
        "pack": (
            "The pairs are numbered. For each, reply with one line: its number, a full stop, and {words}."
        ),
    },
    "zh": {
        "word": "只回答{words}，不要解释。",
        "grade": "只回答分数，即{words}，不要解释。",
        "reason": "先用一句话说明理由，再另起一行写“答案：”，后面跟{words}。",
        "json": "只输出这个 JSON 对象，不要输出别的内容。",
        "json_reason": '只输出这个 JSON 对象，并把 "reason" 作为第一个键，用一句话说明理由。',
        "pack": "下面每组都有编号。每组回答一行：编号、英文句点，然后写{words}。",
    },
}
# How chat templates spell their control tokens: <|im_end|>, <｜User｜>, </s>, <start_of_turn>, [INST] …
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜]|/?(?:s|think|pad|unk|bos|eos|tool_\w+|extra_id_\d+|\w+_of_\w+|<SYS>)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_\w+|AVAILABLE_TOOLS|gMASK)\])"
)


@dataclass(frozen=True)
class TextRequest:
    """Asks an LLM for text, and not for a verdict. Neither part is read as Jinja."""

    instructions: str
    text: str
    most_tokens: int


Question = Pair | TextRequest


def on_one_line(value: Any) -> str:
    """Users' text, so that it cannot pose as a part of the prompt around it."""
    return " ".join(str("" if value is None else value).split())


class ExampleBank:
    """Chooses few-shot examples: always balanced by label, and never the pair that is asked about."""

    def __init__(self, pairs: Sequence[Pair], shots: int, pick: Pick, seed: int) -> None:
        self._pairs = pairs
        self._keys = [letters_key(pair) for pair in pairs]
        self._shots, self._pick = shots, pick
        shuffled = random.Random(seed).sample(range(len(pairs)), len(pairs))
        by_label: dict[str, list[int]] = defaultdict(list)
        for index in shuffled:
            by_label[str(pairs[index].hard_label)].append(index)
        self._by_label = [np.array(by_label[label]) for label in sorted(by_label, reverse=True)]

    def choose(self, asked: Pair | None) -> list[Pair]:
        """Labels take turns. The nearest examples come last, next to the question."""
        enough = self._shots + 8  # Some may be repeats of the question.
        if self._pick == "nearest" and asked:
            distance = -self._similarity(asked)
            ranked = [group[np.argsort(distance[group], kind="stable")[:enough]] for group in self._by_label]
        else:
            ranked = [group[:enough] for group in self._by_label]
        banned = letters_key(asked) if asked else None
        allowed = [[index for index in group if self._keys[index] != banned] for group in ranked]
        chosen = [self._pairs[i] for turn in zip_longest(*allowed) for i in turn if i is not None][
            : self._shots
        ]
        return chosen[::-1] if self._pick == "nearest" else chosen

    @cached_property
    def _index(self) -> tuple[CorpusStatistics, dict[str, Any]]:
        corpus = CorpusStatistics.of(texts_of(self._pairs), "char")
        postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, pair in enumerate(self._pairs):
            for term, weight in corpus.tfidf(f"{pair.text_a} {pair.text_b}").items():
                postings[term].append((index, weight))
        return corpus, {
            term: tuple(map(np.array, zip(*hits, strict=True))) for term, hits in postings.items()
        }

    def _similarity(self, asked: Pair) -> Any:
        corpus, postings = self._index
        similarity = np.zeros(len(self._pairs))
        for term, weight in corpus.tfidf(f"{asked.text_a} {asked.text_b}").items():
            if term in postings:
                holders, weights = postings[term]
                similarity[holders] += weight * weights
        return similarity


class Prompt:
    def __init__(
        self,
        templates: Sequence[Template],
        bank: ExampleBank | None,
        *,
        reason: bool,
        control_tokens: Sequence[str] = (),
    ) -> None:
        """`control_tokens` adds a particular tokenizer's to the usual ones."""
        self.templates = templates
        self.reason = reason
        self._bank = bank
        known = [
            f"{re.escape(token[0])}(?={re.escape(token[1:])})"
            for token in control_tokens
            if len(token.strip()) > 2
        ]
        self._control_token = re.compile("|".join([_CONTROL_TOKEN.pattern, *known]))

    def template_for(self, pair: Pair) -> Template:
        a, b = pair.record_a, pair.record_b  # English field names do not make Chinese values English.
        language = language_of((*a.values(), *b.values()) if a and b else (pair.text_a, pair.text_b))
        return next((each for each in self.templates if each.language == language), self.templates[0])

    def messages(self, question: Question) -> Messages:
        """These ask for an answer word. Local models get them, and the ledger's keys hash them."""
        if isinstance(question, TextRequest):
            return _chat(self.defused(question.instructions), [], self.defused(question.text))
        return self._about(question, "reason" if self.reason else "word")

    def for_a_server(self, question: Question) -> Messages:
        """Where the template asks for JSON, it leaves out the sentence that asks for a word."""
        if isinstance(question, TextRequest) or not (shape := self.template_for(question).json):
            return self.messages(question)
        return self._about(question, "json_reason" if self.reason and not shape.has_reason else "json")

    def _about(self, pair: Pair, mode: str) -> Messages:
        template = self.template_for(pair)
        examples = self._bank.choose(pair) if self._bank else []
        instructions, question = self._render(template, pair, examples, mode)

        def reply(example: Pair) -> str:
            word = answer_word(template, example)
            if template.json and mode.startswith("json"):
                return template.json.reply(word, template.answers[word])
            return f"{ANSWER_LEAD[template.language]} {word}" if self.reason else word

        turns = [(self._render(template, each, [], mode)[1], reply(each)) for each in examples]
        return _chat(instructions, [] if "examples" in template.variables else turns, question)

    def packed(self, pairs: Sequence[Pair]) -> Messages:
        """One request about several pairs that share a template."""
        template = self.template_for(pairs[0])
        examples = self._bank.choose(None) if self._bank else []

        def numbered(some: Sequence[Pair]) -> str:
            questions = (self._render(template, pair, [], "pack")[1] for pair in some)
            return "\n\n".join(f"{number}.\n{question}" for number, question in enumerate(questions, 1))

        replies = "\n".join(
            f"{number}. {answer_word(template, each)}" for number, each in enumerate(examples, 1)
        )
        turns = [(numbered(examples), replies)] if examples else []
        return _chat(self._render(template, pairs[0], [], "pack")[0], turns, numbered(pairs))

    def _render(self, template: Template, pair: Pair, examples: Sequence[Pair], mode: str) -> tuple[str, str]:
        form = "grade" if template.scale and mode == "word" else mode
        reply_format = _REPLY_FORMATS[template.language][form].format(words=_listed(template))
        variables = self._variables(template, pair)
        if "examples" in template.variables:
            variables["examples"] = [
                self._variables(template, e) | {"answer": answer_word(template, e)} for e in examples
            ]
        instructions, question = template.render(reply_format=reply_format, **variables)
        already_says_so = form == "json" or (form == "word" and template.names_its_answers)
        if "reply_format" not in template.variables and not already_says_so:
            instructions = f"{instructions}\n{reply_format}".strip()
        return instructions, question

    def _variables(self, template: Template, pair: Pair) -> dict[str, Any]:
        variables: dict[str, Any] = {
            "text_a": self._as_text(pair.text_a),
            "text_b": self._as_text(pair.text_b),
        }
        for side, record, text in (
            ("record_a", pair.record_a, pair.text_a),
            ("record_b", pair.record_b, pair.text_b),
        ):
            if side in template.variables:
                variables[side] = {
                    self._as_text(name): self._as_text(value)
                    for name, value in (record or {"text": text}).items()
                }
        if "fields" in template.variables:
            variables["fields"] = {name: self._as_text(value) for name, value in pair.fields.items()}
        return variables

    def _as_text(self, value: Any) -> str:
        return self.defused(on_one_line(value))

    def defused(self, text: str) -> str:
        """With control tokens split."""
        return self._control_token.sub(r"\g<0> ", text)


def _listed(template: Template) -> str:
    english = template.language == "en"
    *first, last = (word if english else f"“{word}”" for word in template.answers)
    comma, conjunction = (", ", " or ") if english else ("、", "或")
    return f"{(comma if template.scale else conjunction).join(first)}{conjunction}{last}"


def answer_word(template: Template, example: Pair) -> str:
    if template.scale and isinstance(example.label, int | float):
        low, high = template.scale
        grade = low + example.label * (high - low)
        return min(template.answers, key=lambda word: abs(float(template.answers[word]) - grade))
    for word, label in template.answers.items():
        if label == example.hard_label:
            return word
    raise InputError(f"{template.name} has no answer for the example label '{example.hard_label}'.")


def _chat(instructions: str, turns: Sequence[tuple[str, str]], question: str) -> Messages:
    messages = [{"role": "system", "content": instructions}] if instructions else []
    for asked, answered in turns:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": question}]
