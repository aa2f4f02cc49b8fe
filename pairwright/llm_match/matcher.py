"""What all LLM matchers share: the prompt, its examples, and the way from answers to scores."""

import copy
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.run import Run, loop_of, using
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.reading import ParsedAnswer, read_answer
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.spec import MACHINE_OPTIONS, Options, Spec
from pairwright.prompts.prompt import ExampleBank, Messages, Pick, Prompt, TextRequest
from pairwright.prompts.template import Template, find_templates
from pairwright.tables.columns import Columns
from pairwright.tables.reader import read_labelled
from pairwright.tables.results import FROM_REPLY
from pairwright.tables.splits import letters_key, without

_PROMPT_FILE = "prompt.json"
_SHOTS_WITH_EXAMPLES = 4
_MOST_UNREADABLE = 500
_WATCHED_BATCH = 16
_UNSAVED_OPTIONS = ("prompt", "examples", "tokenizer", *MACHINE_OPTIONS)
REASON_TOKENS = 128
# A key of a reply in JSON takes none of these names, which commands write or read with their own meaning.
_OWN_COLUMNS = re.compile(
    r"score|predicted|error|probability(_.*)?|grade|score_from|answered_by|teacher_error|label|weight|text_[ab]",
    re.IGNORECASE,
)


class LlmOptions(Options):
    prompt: str = "same_meaning"
    shots: NonNegativeInt | None = None
    examples: str | None = None
    pick: Pick = "fixed"
    seed: NonNegativeInt = 0
    swap: bool = False
    reason: bool = False


@dataclass(frozen=True)
class Answered:
    """An answer to each question, and what getting them used."""

    answers: list[Answer]
    usage: Usage

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls([each for part in parts for each in part.answers], sum((p.usage for p in parts), Usage()))


@dataclass(frozen=True)
class Written:
    """The replies to requests for text, in their order."""

    texts: list[str | None]
    """Without any thinking. None where a request failed."""
    errors: list[str | None]
    usage: Usage


class LlmMatcher(Matcher):
    options_type = LlmOptions
    options: LlmOptions
    _has_saved_examples = False

    @property
    def capabilities(self) -> Capabilities:
        scale = self.templates[0].scale
        return replace(super().capabilities, gives_probabilities=not scale, scale=scale, uses_prompts=True)

    def _answer_chunks(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[tuple[list[Pair], Answered]]:
        raise NotImplementedError

    def _write(self, requests: Sequence[TextRequest], run: Run) -> Answered:
        raise NotImplementedError

    @property
    def chats(self) -> bool:
        """Whether it is made for chat, and so follows long instructions."""
        return True

    def write(self, requests: Sequence[TextRequest], *, run: Run | None = None) -> Written:
        """Ask for text. The ledger, the budget, batch jobs and failures work as they do for `score`."""
        with using(run) as active:
            self.check((), active)
            answered = self._write(requests, active)
            if not run:
                active.raise_if_stopped()
        errors = [each.error or (None if each.reply else "the reply was empty") for each in answered.answers]
        texts = [None if error else each.reply for each, error in zip(answered.answers, errors, strict=True)]
        return Written(texts, errors, answered.usage)

    def _messages(self, pair: Pair) -> Messages:
        return self.prompt.messages(pair)

    def _sent(self, pair: Pair) -> str:
        """Exactly what goes to the model for this pair, as text."""
        return "\n".join(f"[{message['role']}]\n{message['content']}" for message in self._messages(pair))

    def _control_tokens(self) -> list[str]:
        """The model's own, where they are known."""
        return []

    @cached_property
    def templates(self) -> list[Template]:
        return find_templates(self.options.prompt)

    @cached_property
    def examples(self) -> list[Pair]:
        return read_labelled(self.options.examples, Columns(scale=self.templates[0].scale))

    @cached_property
    def shots(self) -> int:
        if self.options.shots is None:
            return _SHOTS_WITH_EXAMPLES if self.options.examples else 0
        return self.options.shots

    @cached_property
    def prompt(self) -> Prompt:
        options, shots = self.options, self.shots
        if shots > len(self.examples):
            raise InputError(
                f"{self.name}: shots={shots} needs as many labelled examples, and there are "
                f"{len(self.examples)}. Give them with examples=FILE. Dev and test pairs do not count."
            )
        bank = ExampleBank(self.examples, shots, options.pick, options.seed) if shots else None
        return Prompt(self.templates, bank, reason=options.reason, control_tokens=self._control_tokens())

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(label for label in self.templates[0].answers.values() if isinstance(label, str))

    def variant(
        self, examples: Sequence[Pair], templates: Sequence[Template] | None = None, **changes: Any
    ) -> Self:
        """An uncalibrated copy with another prompt. It shares the loaded model."""
        variant = copy.copy(self)
        for name in ("shots", "prompt", *(["templates"] if "prompt" in changes else [])):
            vars(variant).pop(name, None)
        variant.options, variant.calibration = self.options.model_copy(update=changes), Calibration()
        variant.examples = list(examples)
        if templates:
            variant.templates = list(templates)
        return variant

    @property
    def gives_reasons(self) -> bool:
        """Whether it is asked for them. A reasoning model's trace may come unasked."""
        return self.options.reason

    def with_reasons(self) -> Self:
        """A copy that asks about each pair once, and for a reason."""
        return self.variant(self.examples, reason=True, swap=False)

    def render(self, pair: Pair) -> list[str]:
        """Exactly what goes to the model for this pair: one prompt, or two with `swap`."""
        return list(map(self._sent, self._asked([pair])))

    def score_batch(self, pairs: list[Pair]) -> Scores:
        return self.score(pairs)

    def trickle(self, pairs: Sequence[Pair], run: Run) -> Iterator[Scores]:
        """As `stream`, for someone who watches: the first batch is one pair, and none is large."""
        self.check((), run)
        remaining = iter(self._first_pass(pairs, run))
        batches = (list(islice(remaining, min(2**number, _WATCHED_BATCH))) for number in count())
        return (scores for _, scores in self._answers(takewhile(bool, batches), run))

    def _use_examples(self, examples: Sequence[Pair]) -> None:
        self.examples = list(examples)
        vars(self).pop("prompt", None)

    def read_examples_like(self, pairs: Sequence[Pair]) -> None:
        """Where these pairs are records, `examples=FILE` is read with their fields."""
        if "examples" not in vars(self) and (fields := fields_of(pairs[:1])):
            columns = Columns(fields=[each.spec for each in fields], scale=self.templates[0].scale)
            self.examples = read_labelled(self.options.examples, columns)

    def learn(self, pairs: list[Pair]) -> None:
        if self.shots and not self.examples:
            self._use_examples(pairs)

    def withhold(self, pairs: Sequence[Pair]) -> int:
        """Keep these pairs out of the examples, whatever their symbols. Returns how many were removed."""
        self.read_examples_like(pairs)
        kept = without(self.examples, pairs, letters_key) if self.shots else self.examples
        if removed := len(self.examples) - len(kept):
            self._use_examples(kept)
        return removed

    def needs_as_examples(self, pairs: Sequence[Pair]) -> bool:
        """Whether a saved prompt would fall short without them. It never shows a pair to itself."""
        return self._has_saved_examples and len(without(self.examples, pairs, letters_key)) < self.shots

    def _adapt(self, given: Preparation) -> list[str]:
        self.read_examples_like(given.sample or given.train)
        if given.train and not self.capabilities.trains:
            self.learn(list(given.train))
        if has_grades([*given.dev, *given.test]) and not (
            self.templates[0].scale or self.classes or self.capabilities.trains
        ):
            log.info(f"The labels are grades, but {self.name} is asked yes or no. Try prompt=similarity.")
        if self.needs_as_examples(judged := [*given.dev, *given.test]):
            return [message("notes.examples_kept", name=self.name)]
        removed = self.withhold(judged)
        note = message("notes.examples_left_out", name=self.name, count=f"{removed:,}")
        return [note] if removed else []

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        if self.prompt and self.options.swap and self.classes:
            raise InputError(
                f"{self.name}: swap=true is for tasks where order does not matter, not for classes."
            )
        for pair in sample[:20]:  # A template that does not fit the file fails now.
            self.prompt.messages(pair)

    @property
    def extra_columns(self) -> list[str]:
        grade = ["grade"] if self.templates[0].scale else []
        return [*grade, "score_from", *(["reason"] if self.options.reason else [])]

    def _asked(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The pairs as they are put to the model: with `swap`, each is followed by its reverse."""
        if not self.options.swap:
            return list(pairs)
        return [each for p in pairs for each in (p, p.swapped())]

    @property
    def calls_per_pair(self) -> float:
        return 2 if self.options.swap else 1

    @property
    def shares_prompts(self) -> bool:
        """Whether one prompt asks about several pairs."""
        return False

    def _score_batches(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        unreadable, any_readable, costs_money = 0, False, self.capabilities.costs_money
        for asked, answered in self._answer_chunks(map(self._asked, chunks), run):
            readings = list(map(self._read, asked, answered.answers))
            any_readable = any_readable or any(isinstance(reading, ParsedAnswer) for reading in readings)
            replies = [answer.text for answer in answered.answers if not answer.error]
            unreadable += len(replies)
            if replies and not any_readable and unreadable >= _MOST_UNREADABLE and costs_money:
                cause = (
                    f"None of the first {unreadable:,} replies could be read, so no more are bought. Change "
                    f"the prompt or the model. One reply was {replies[0][:200]!r}."
                )
                loop_of(run).submit(scheduler_of(run).stop("unreadable", cause)).result()
            orders = 2 if self.options.swap else 1
            yield self._scores(
                [readings[i : i + orders] for i in range(0, len(asked), orders)], answered.usage
            )

    def _read(self, pair: Pair, answer: Answer) -> ParsedAnswer | str:
        """The verdict, or the error."""
        if answer.error:
            return answer.error
        verdict = read_answer(answer, self.prompt.template_for(pair).answers, with_reason=self.options.reason)
        return verdict or message("notes.unreadable_reply", reply=repr(answer.text[:200]))

    def _scores(self, readings: Sequence[Sequence[ParsedAnswer | str]], usage: Usage) -> Scores:
        labels = self.classes or (1,)
        table = np.full((len(readings), len(labels)), np.nan)
        errors: list[str | None] = []
        extras: dict[str, list[Any]] = {name: [None] * len(readings) for name in self.extra_columns}
        for row, orders in enumerate(readings):
            verdicts = [each for each in orders if isinstance(each, ParsedAnswer)]
            errors.append(next((each for each in orders if isinstance(each, str)), None))
            if not errors[-1]:
                if scale := self.templates[0].scale:
                    mean = sum(verdict.expected_grade for verdict in verdicts) / len(verdicts)
                    grade = extras["grade"][row] = min(max(mean, scale[0]), scale[1])  # Against rounding.
                    table[row] = (grade - scale[0]) / (scale[1] - scale[0])
                else:
                    table[row] = [
                        sum(v.probabilities[label] for v in verdicts) / len(verdicts) for label in labels
                    ]
                extras["score_from"][row] = "+".join(sorted({verdict.basis for verdict in verdicts}))
                for name, cell in _cells(verdicts[0]).items():
                    extras.setdefault(name, [None] * len(readings))[row] = cell
        probabilities = table if self.classes else None
        return Scores(
            scores=table[:, 0], errors=errors, probabilities=probabilities, extras=extras, usage=usage
        )

    def _saved_options(self) -> dict[str, Any]:
        saved = super()._saved_options() | {"shots": self.shots}
        return {name: value for name, value in saved.items() if name not in _UNSAVED_OPTIONS}

    def write_files(self, folder: Path) -> None:
        """Built-in templates are copied too, so that a later release cannot change a saved matcher."""
        with_fields = any("fields" in template.variables for template in self.templates)
        content = {
            "templates": [template.source for template in self.templates],
            "examples": [
                {
                    "text_a": e.text_a,
                    "text_b": e.text_b,
                    "label": e.label,
                    "fields": e.fields if with_fields else {},
                    **({"record_a": e.record_a, "record_b": e.record_b} if e.record_a or e.record_b else {}),
                }
                for e in (self.examples if self.shots else [])
            ],
        }
        text = json.dumps(content, ensure_ascii=False, indent=1, default=str)
        (folder / _PROMPT_FILE).write_text(text, encoding="utf-8")

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self._read_prompt(folder, given)

    def _read_prompt(self, folder: Path, given: Spec) -> None:
        """A folder brings its own prompt and examples. It cannot point at the user's files."""
        content = json.loads((folder / _PROMPT_FILE).read_bytes())
        if "prompt" not in given.options:
            self.templates = [Template(str(folder / _PROMPT_FILE), source) for source in content["templates"]]
        if "examples" not in given.options:
            self._use_examples([Pair(**example) for example in content["examples"]])
            self._has_saved_examples = bool(self.examples)


def _cells(verdict: ParsedAnswer) -> dict[str, Any]:
    """What a reply holds beside its answer. A list or an object stays JSON, which every format can hold."""
    cells = {} if verdict.reason is None else {"reason": verdict.reason}
    for key, value in verdict.others.items():
        name = key
        while _OWN_COLUMNS.fullmatch(name) or not name.strip() or (name != key and name in verdict.others):
            name = FROM_REPLY + name
        cells[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
    return cells


def usage_of(used: Collection[Answer], new: Collection[Answer], calls: int) -> Usage:
    """The usage of these answers, of which `new` were obtained just now."""
    currencies = {answer.currency for answer in used if answer.cost}

    def total(costs: Sequence[Any]) -> float | None:
        return None if None in costs or len(currencies) > 1 else float(sum(costs))

    return Usage(
        calls=calls,
        reused=len(used) - len(new),
        input_tokens=sum(answer.input_tokens for answer in used),
        output_tokens=sum(answer.output_tokens for answer in used),
        seconds=sum(answer.seconds for answer in used),
        cost=total([answer.cost for answer in used]),
        spent=total([answer.cost for answer in new]),
        currency=next(iter(currencies), None),
    )
