"""The base of LLM matchers whose model runs here. They read the answer words' probabilities, not a reply."""

import json
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

import numpy as np
from pydantic import PositiveInt

from pairwright.core.errors import InputError
from pairwright.core.pair import Item, Pair, chunked
from pairwright.core.run import Run, loop_of
from pairwright.core.scores import Floats
from pairwright.llm_match.answer import Answer, question_key
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.local.chat_format import ChatFormat, LabelTokens
from pairwright.llm_match.local.weights import Weights, tuned_manifest
from pairwright.llm_match.matcher import REASON_TOKENS, Answered, LlmMatcher, LlmOptions, usage_of
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import Alphabet, TokenizingMatcher, coverage_of, length_limit
from pairwright.matchers.manifest import PART_OF_THE_PROMPT, Manifest
from pairwright.matchers.pretrained import enough_memory
from pairwright.matchers.scoring import median_seconds
from pairwright.matchers.spec import Spec, read_options
from pairwright.prompts.prompt import ANSWER_LEAD, TextRequest
from pairwright.prompts.template import Template

Ids = list[int]

ROOM_FOR_A_WORD = 8
_NOT_A_NUMBER = "the model's output is not a number (in fp16 it may overflow, so try fp32)"

_MOST_CHARACTERS_IN_A_TOKEN = 32


class Engine(Protocol):
    def warm_up(self) -> None:
        """Load the weights, so that loading is not counted as scoring."""

    def release(self) -> None:
        """Free the device memory. The weights load again when next used."""

    def logprobs(self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids) -> Floats:
        """[row, step, token]: the next token's log-probabilities at the last `steps` places of each row."""

    def generate(self, prompts: Sequence[Ids], most_tokens: int) -> list[str]:
        """The likeliest continuation of each prompt."""


LOADED_ENGINES: WeakSet[Engine] = WeakSet()
"""Those that hold device memory now."""


class _CutPair(Pair):
    """A pair that lost the end of a text to `max_length`."""


class InProcessOptions(LlmOptions):
    context: PositiveInt = 8192
    max_length: PositiveInt | None = None
    """Texts are cut so that the prompt and its answer fit. Without it, a pair beyond the context fails."""
    ledger: bool = True


class InProcessMatcher(LlmMatcher, TokenizingMatcher):
    options: InProcessOptions

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if manifest := tuned_manifest(str(self.spec.model)):
            self._use_tuned_prompt(Path(str(self.spec.model)), manifest)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, accelerators=1)

    def _use_tuned_prompt(self, folder: Path, manifest: Manifest) -> None:
        """A model tuned by `lora:` is asked as it was trained, and keeps its threshold."""
        try:
            self._read_prompt(folder, self.spec)
        except (OSError, json.JSONDecodeError, KeyError) as error:
            raise InputError(f"The saved matcher in {folder} is damaged: {error}") from error
        inherited = {name: value for name, value in manifest.options.items() if name in PART_OF_THE_PROMPT}
        self.options = read_options(type(self.options), inherited | {**self.spec.options}, self.spec.kind)
        self.training = manifest.trained_on
        if not self.spec.options.keys() & {"prompt", "examples", "shots", "reason"}:
            self.calibration = Calibration(manifest.threshold, manifest.calibration)

    def _create_engine(self) -> Engine:
        """It must load no weights yet: a rerun may need none, and neither does Ray's driver."""
        raise NotImplementedError

    def _arithmetic(self) -> str:
        """The precision, which is part of what decides an answer."""
        raise NotImplementedError

    def _finer_arithmetic(self) -> str | None:
        """A higher precision, whose answers in the ledger serve as well."""
        return None

    def release(self) -> None:
        if "_engine" in vars(self):
            self._engine.release()

    @cached_property
    def _chat(self) -> ChatFormat:
        return ChatFormat(self._weights.model, closes_thinking=self._weights.closes_thinking)

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of_tokenizer(self._chat.tokenizer)

    @property
    def length_limit(self) -> str:
        if (self.options.max_length or 0) > self._context:
            return f"max_length= is above the context of {self._context} tokens, and no more is read."
        return length_limit(self.options.max_length or self._context)

    @cached_property
    def _engine(self) -> Engine:
        return self._create_engine()

    @cached_property
    def _weights(self) -> Weights:
        return Weights.named(str(self.spec.model))

    @cached_property
    def _identity(self) -> str:
        return self._weights.identity(self._chat.revision)

    @property
    def _keeps_answers(self) -> bool:
        return self.options.ledger

    @property
    def _context(self) -> int:
        return min(self.options.context, self._chat.context)

    @property
    def _room(self) -> int:
        """The most tokens that a prompt may have."""
        limit = min(self._context, self.options.max_length or self._context)
        return limit - ROOM_FOR_A_WORD - 2 * REASON_TOKENS * self.options.reason

    def _asked(self, pairs: Sequence[Pair]) -> list[Pair]:
        def prompt_length(pair: Pair) -> int:
            return len(self._chat.ids(self.prompt.messages(pair)))

        asked = super()._asked(pairs)
        return (
            [fitted(pair, prompt_length, self._room) for pair in asked] if self.options.max_length else asked
        )

    @property
    def chats(self) -> bool:
        return self._chat.is_chat

    def model_folder(self) -> Path | None:
        folder = Path(str(self.spec.model))
        return folder if folder.is_dir() else None

    def _control_tokens(self) -> list[str]:
        return self._chat.control_tokens

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        super().check(sample, run)
        if self._engine and not any(map(self._label_tokens, self.templates)):
            raise InputError(self._cannot_spell(self.templates[0]))
        needed = {self.prompt.template_for(pair) for pair in sample[:200]}
        if needed and not any(map(self._label_tokens, needed)):
            raise InputError(self._cannot_spell(needed.pop()))

    def _sent(self, pair: Pair) -> str:
        return self._chat.text(self.prompt.messages(pair))

    def _answer_chunks(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[tuple[list[Pair], Answered]]:
        orders = 2 if self.options.swap else 1
        for chunk in chunks:
            self._count_coverage(coverage_of(run, self.name), len(chunk) // orders, count_cut(chunk, orders))
            keys = self._keys(chunk, self._arithmetic())
            if self._keeps_answers and (finer := self._finer_arithmetic()):
                finer_keys = self._keys(chunk, finer)
                kept = loop_of(run).submit(scheduler_of(run).recall(finer_keys)).result()
                keys = [first if first in kept else key for first, key in zip(finer_keys, keys, strict=True)]
            yield chunk, self._through_ledger(keys, chunk, self._answer, run)

    def _write(self, requests: Sequence[TextRequest], run: Run) -> Answered:
        scope = (self.spec.kind, self._identity, self._arithmetic())
        parts = []
        for chunk in chunked(requests, self.batch_size):
            texts = (self._chat.text(self.prompt.messages(each)) for each in chunk)
            keys = [
                question_key(scope, each.most_tokens, text) for each, text in zip(chunk, texts, strict=True)
            ]
            parts.append(self._through_ledger(keys, chunk, self._generate, run))
        return Answered.joined(parts)

    def _through_ledger(
        self, keys: list[bytes], chunk: list[Item], answer: Callable[[list[Item]], list[Answer]], run: Run
    ) -> Answered:
        scheduler = scheduler_of(run) if self._keeps_answers else None
        answers = loop_of(run).submit(scheduler.recall(keys)).result() if scheduler else {}
        missing = {key: item for key, item in zip(keys, chunk, strict=True) if key not in answers}
        found = dict(zip(missing, answer(list(missing.values())), strict=True))
        new = {key: each for key, each in found.items() if not each.error}
        if scheduler and new:
            loop_of(run).submit(scheduler.record(self.spec.head, new)).result()
        listed = [answers.get(key) or found[key] for key in keys]
        used = [each for each in listed if not each.error]
        return Answered(listed, usage_of(used, new.values(), calls=len(new)))

    def _generate(self, requests: Sequence[TextRequest]) -> list[Answer]:
        """A request that does not fit the context fails alone."""
        prompts = [self._chat.ids(self.prompt.messages(each)) for each in requests]
        answers = [Answer()] * len(requests)
        by_limit: dict[int, list[int]] = defaultdict(list)
        for row, (request, prompt) in enumerate(zip(requests, prompts, strict=True)):
            if len(prompt) > (room := self._context - request.most_tokens):
                answers[row] = _too_long(prompt, room)
            else:
                by_limit[request.most_tokens].append(row)
        for most_tokens, rows in by_limit.items():
            self._engine.warm_up()
            started = time.perf_counter()
            with enough_memory(f"writing with {self.name}", "Choose a smaller model."):
                texts = self._engine.generate([prompts[row] for row in rows], most_tokens)
            seconds = (time.perf_counter() - started) / len(rows)
            for row, text in zip(rows, texts, strict=True):
                read, written = len(prompts[row]), len(self._chat.plain_ids(text))
                answers[row] = Answer(text=text, input_tokens=read, output_tokens=written, seconds=seconds)
        return answers

    def _keys(self, pairs: Sequence[Pair], precision: str) -> list[bytes]:
        scope = (self.spec.kind, self._identity, precision, self.options.reason)
        return [question_key(scope, [*self.prompt.template_for(p).answers], self._sent(p)) for p in pairs]

    def latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """The ledger would answer at once, so the model is asked directly."""
        return median_seconds(lambda pair: sum(a.seconds for a in self._answer(self._asked([pair]))), pairs)

    def _answer(self, pairs: Sequence[Pair]) -> list[Answer]:
        """A row that cannot be asked fails alone."""
        answers = [Answer()] * len(pairs)
        prompts = [self._chat.ids(self.prompt.messages(pair)) for pair in pairs]
        room = self._room
        by_template: dict[Template, list[int]] = defaultdict(list)
        for index, (pair, prompt) in enumerate(zip(pairs, prompts, strict=True)):
            if len(prompt) > room:
                answers[index] = _too_long(prompt, room)
            else:
                by_template[self.prompt.template_for(pair)].append(index)
        for template, rows in by_template.items():
            with enough_memory(f"scoring with {self.name}", "Set max_length=, or choose a smaller model."):
                found = self._ask(template, [prompts[row] for row in rows])
            for index, answer in zip(rows, found, strict=True):
                answers[index] = answer
        return answers

    def _ask(self, template: Template, prompts: list[Ids]) -> list[Answer]:
        labels = self._label_tokens(template)
        if labels is None:
            return [Answer(error=self._cannot_spell(template))] * len(prompts)
        self._engine.warm_up()
        started = time.perf_counter()
        reasons = self._reasons(template, prompts) if self.options.reason else [""] * len(prompts)
        replies = [self._chat.plain_ids(reason)[-2 * REASON_TOKENS :] if reason else [] for reason in reasons]
        by_stem = [
            self._engine.logprobs(prompts, [[*each, *stem] for each in replies], len(stem) + 1, labels.tokens)
            for stem in labels.stems
        ]
        logprobs = labels.logprobs(by_stem)
        shared = Answer(seconds=(time.perf_counter() - started) / len(prompts))
        words, answers = list(template.answers), []
        for prompt, reason, reply, row in zip(prompts, reasons, replies, logprobs, strict=True):
            word = words[row.argmax()]
            answer = replace(
                shared,
                text=f"{reason} {word}".strip(),
                tokens=[(word, list(zip(words, row.tolist(), strict=True)))],
                input_tokens=len(prompt),
                output_tokens=len(reply) + 1,
            )
            answers.append(Answer(error=_NOT_A_NUMBER) if np.isnan(row).any() else answer)
        return answers

    def _reasons(self, template: Template, prompts: list[Ids]) -> list[str]:
        """Each ends where the answer word goes, whether or not the model kept to the format."""
        lead = ANSWER_LEAD[template.language]
        written = self._engine.generate(prompts, REASON_TOKENS)
        return [f"{text.partition(lead)[0].strip()}\n{lead}".lstrip() for text in written]

    def _label_tokens(self, template: Template) -> LabelTokens | None:
        after_space = template.language == "en" and (self._chat.continues_a_line or self.options.reason)
        return LabelTokens.of(list(template.answers), self._chat, after_space=after_space)

    def _cannot_spell(self, template: Template) -> str:
        words = " and ".join(template.answers)
        return f"{self.spec.model} has no tokens for {words}. Choose a model that knows the texts' language."


def _too_long(prompt: Ids, room: int) -> Answer:
    return Answer(error=f"the prompt has {len(prompt):,} tokens, and {room:,} fit the context")


def fitted(pair: Pair, prompt_length: Callable[[Pair], int], room: int) -> Pair:
    """As `cut_to_fit`, with a mark for `count_cut`."""
    if (cut := cut_to_fit(pair, prompt_length, room)) == pair:
        return pair
    return _CutPair(**{each.name: getattr(cut, each.name) for each in fields(cut)})


def count_cut(asked: Sequence[object], orders: int) -> int:
    """A pair that is asked in both orders counts once."""
    return len({row // orders for row, pair in enumerate(asked) if isinstance(pair, _CutPair)})


def cut_to_fit(pair: Pair, prompt_length: Callable[[Pair], int], room: int) -> Pair:
    """The longer text loses its end first. A pair that no cut would fit is left as it is."""

    def capped(characters: int) -> Pair:
        return replace(pair, text_a=pair.text_a[:characters], text_b=pair.text_b[:characters])

    longest = min(max(len(pair.text_a), len(pair.text_b)), room * _MOST_CHARACTERS_IN_A_TOKEN)
    if prompt_length(capped(longest)) <= room:
        return capped(longest)
    kept = bisect_right(range(1, longest), room, key=lambda characters: prompt_length(capped(characters)))
    return capped(kept) if kept else pair
