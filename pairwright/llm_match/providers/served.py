"""`TUNED,base_url=…`: a model that `lora:` tuned, on the user's own server. It needs no torch."""

import asyncio
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, model_validator
from tokenizers import Tokenizer

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.records import Field
from pairwright.core.run import Run, loop_of, result_of
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.failures import CallFailed
from pairwright.llm_match.local.in_process import ROOM_FOR_A_WORD, count_cut, fitted
from pairwright.llm_match.matcher import Answered
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.hosted import Asked
from pairwright.llm_match.providers.openai_compatible import OpenAiMatcher
from pairwright.llm_match.providers.openai_sdk import openai_client, openai_failures
from pairwright.llm_match.providers.options import HostedOptions
from pairwright.llm_match.providers.requests import RequestBuilder
from pairwright.llm_match.providers.tokens import ESTIMATE, TokenCounter
from pairwright.llm_match.reading import ParsedAnswer, read_first_token
from pairwright.matchers.card import Card
from pairwright.matchers.coverage import Coverage, coverage_of, length_limit
from pairwright.prompts.prompt import Prompt
from pairwright.tables.pairs import PairsLike

OLLAMA_URL = "http://127.0.0.1:11434/v1"
_TOKENIZER = "tokenizer.json"
_SECONDS_TO_LIST = 10
_LONGEST_NAME = 80


def model_name(name: str) -> str:
    """A name that Ollama takes, from a folder's or from one that a server lists."""
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1].lower().removesuffix(":latest").removesuffix(".gguf")
    return re.sub(r"[^a-z0-9_.-]+", "-", last)[:_LONGEST_NAME].strip("_.-") or "tuned"


@dataclass(frozen=True)
class ServedModel:
    name: str
    version: tuple[Any, ...] = ()
    """What the server says of it, and would say otherwise of other weights under the same name."""

    @classmethod
    def listed_as(cls, entry: dict[str, Any]) -> Self:
        """Only Ollama's `created` is the model's. vLLM and llama.cpp give the present time."""
        created = entry.get("created") if entry.get("owned_by") == "library" else None
        size = meta.get("size") if isinstance(meta := entry.get("meta"), dict) else None
        return cls(entry["id"], (entry["id"], entry.get("root"), size, created))


class ServedOptions(HostedOptions):
    model: str | None = None
    """Its name on the server. By default, the folder's."""
    max_length: PositiveInt | None = None

    @model_validator(mode="after")
    def _refuse_what_it_has_not_learned(self) -> Self:
        if self.pack > 1 or self.reason or self.thinking or self.batch or not self.logprobs:
            raise ValueError(
                "a tuned model is scored by the probability of its answer word, so it takes none of pack=, "
                "reason=, thinking=, batch= and logprobs="
            )
        return self


class ServedMatcher(OpenAiMatcher):
    options_type = ServedOptions
    options: ServedOptions
    model_example = "tuned"
    _tokenizer: Tokenizer | None = None
    """The adapters of earlier releases have none, so their tokens are estimated."""

    @property
    def _model(self) -> str:
        return self.options.model or model_name(str(self.spec.model))

    @property
    def _json_shape(self) -> None:
        return None

    @cached_property
    def prompt(self) -> Prompt:
        """It has learned to answer with a word, also where its template speaks of JSON."""
        prompt = super().prompt
        prompt.templates = list(map(copy.copy, prompt.templates))
        for template in prompt.templates:
            template.json = None
        return prompt

    def _control_tokens(self) -> list[str]:
        added = self._tokenizer.get_added_tokens_decoder().values() if self._tokenizer else []
        return sorted(token.content for token in added if token.special)

    @cached_property
    def _counter(self) -> TokenCounter:
        if not (tokenizer := self._tokenizer):
            return ESTIMATE
        return TokenCounter.of_texts(
            "counted with the model's tokenizer",
            lambda text: len(tokenizer.encode(text, add_special_tokens=False)),
        )

    def _typed_fields(self) -> list[Field]:
        return self.training.named_fields

    def _asked(self, pairs: Sequence[Pair]) -> list[Pair]:
        def prompt_length(pair: Pair) -> int:
            return self._counter.chat(self.prompt.messages(pair))

        asked, limit = super()._asked(pairs), self.options.max_length
        return [fitted(pair, prompt_length, limit - ROOM_FOR_A_WORD) for pair in asked] if limit else asked

    def _answer_chunks(
        self, chunks: Iterator[list[Asked]], run: Run
    ) -> Iterator[tuple[list[Asked], Answered]]:
        orders, limit = 2 if self.options.swap else 1, length_limit(self.options.max_length or 0)
        for asked, answered in super()._answer_chunks(chunks, run):
            counts = Coverage(self.name, len(asked) // orders, count_cut(asked, orders), limit)
            coverage_of(run, self.name).add(counts)
            yield asked, answered

    def _read(self, pair: Pair, answer: Answer) -> ParsedAnswer | str:
        """It has not learned to stop after its answer, so the rest of a reply means nothing."""
        is_word = not (answer.error or self.options.reason)
        verdict = read_first_token(answer, self.prompt.template_for(pair).answers) if is_word else None
        return verdict or super()._read(pair, answer)

    def _missing_logprobs_notice(self, answers: Sequence[Answer]) -> str | None:
        def is_bare(answer: Answer) -> bool:
            return not (
                answer.error or any(read_first_token(answer, each.answers) for each in self.templates)
            )

        if self.options.reason or not any(map(is_bare, answers)):
            return None
        return (
            f"Some answers of {self._model} have no log-probabilities for the answer words, so they score "
            "0 or 1. Update the server, and see that it has the tuned model."
        )

    def _builder(self, run: Run) -> RequestBuilder:
        """A model that was trained, served or checked again gets no answers of the earlier one."""
        builder, record = super()._builder(run), self.training
        checked = (record.served or {}).get("checked_at")
        version = (record.pairs, record.seconds, record.dev_ratings, checked, *self._served(run).version)
        longest = max(self._counter.text(word) for each in self.templates for word in each.answers)
        return replace(
            builder,
            scope=(*builder.scope, version),
            text_scope=(*builder.text_scope, version),
            most_output=builder.most_output if self.options.max_tokens or self.options.reason else longest,
        )

    def _client(self, run: Run) -> LlmClient:
        client = super()._client(run)
        client.provider.model = self._served(run).name
        return client

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        super().check(sample, run)
        self._served(run)

    def _check_address(self) -> None:
        if not self.options.base_url:
            raise InputError(
                f"{self.name} runs on a server. Name it, as in {self.name},base_url={OLLAMA_URL}."
            )
        super()._check_address()

    def _served(self, run: Run) -> ServedModel:
        def find() -> ServedModel:
            self._check_address()
            listed = [] if run.dry else result_of(loop_of(run).submit(self._list_models()))
            exact = [each for each in listed if self._model in (each.name, each.name.removesuffix(":latest"))]
            alike = [each for each in listed if model_name(each.name) == self._model]
            # Its only model may be the base, which would answer too.
            if listed and not (exact or alike or self.options.model):
                raise InputError(
                    f"{self.options.base_url} has no model named {self._model}. It has "
                    f"{', '.join(each.name for each in listed[:10])}. If one of these is the tuned model, "
                    "add model=NAME to the spec."
                )
            return (exact or alike or [ServedModel(self._model)])[0]

        return run.resources.get((ServedModel, self._endpoint.url, self._model), find)

    async def _list_models(self) -> list[ServedModel]:
        """Empty where the server lists none. The calls then show whether it is down."""
        try:
            async with openai_client(self._endpoint) as client, asyncio.timeout(_SECONDS_TO_LIST):
                with openai_failures(self._endpoint):
                    listing = await client.get("/models", cast_to=object)
            return [ServedModel.listed_as(entry) for entry in listing["data"]]
        except (CallFailed, TimeoutError, AttributeError, LookupError, TypeError):
            return []

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """Its weights are the server's, so it can only be calibrated."""
        return self.calibrate(pairs if dev is None else dev, run=run)

    def _card(self) -> Card:
        card, base = super()._card(), (self.training.served or {}).get("base")
        manifest = card.manifest.model_copy(update={"model": base and str(base)})
        return replace(
            card, manifest=manifest, most_tokens=self.options.max_length, served_as=model_name(self._model)
        )

    def read_files(self, folder: Path) -> None:
        if not (folder / _TOKENIZER).exists():
            return
        self._tokenizer = Tokenizer.from_buffer((folder / _TOKENIZER).read_bytes())
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        if self._tokenizer:
            self._tokenizer.save(str(folder / _TOKENIZER), pretty=False)
