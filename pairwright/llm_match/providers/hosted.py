"""The base of matchers that pay an API."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, ClassVar, Self, TypeVar

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError, MissingKey, StoppedEarly
from pairwright.core.pair import Pair, chunked
from pairwright.core.run import Run, loop_of, result_of
from pairwright.core.usage import Estimate, Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.call import CallSettings
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.matcher import REASON_TOKENS, Answered, LlmMatcher
from pairwright.llm_match.providers.batch.runner import BatchRun
from pairwright.llm_match.providers.client import LlmClient, fetch_answers
from pairwright.llm_match.providers.endpoints import BATCH_REGIONS, REGIONS_WITHOUT_BATCH_JOBS, proxy_settings
from pairwright.llm_match.providers.estimate import estimate
from pairwright.llm_match.providers.options import HostedOptions, checked_url
from pairwright.llm_match.providers.provider import Endpoint, Provider
from pairwright.llm_match.providers.requests import RequestBuilder
from pairwright.llm_match.providers.tokens import counter_for
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.prices import Currency, ListedPrice, find_listing
from pairwright.matchers.spec import Spec
from pairwright.prompts.json_shape import JsonShape
from pairwright.prompts.prompt import Messages, Question, TextRequest

_WORD_TOKENS = 16
_JSON_TOKENS = 400
_CHUNKS_IN_FLIGHT = 8

Asked = TypeVar("Asked", bound=Question)


class HostedMatcher(LlmMatcher):
    options_type = HostedOptions
    options: HostedOptions
    _url_variables: ClassVar[Sequence[str]]
    _key_variable: ClassVar[str]
    _url_comes_from_folder = False

    def _find_endpoint(self, url: str | None, key: str | None) -> Endpoint:
        raise NotImplementedError

    def _price_places(self) -> list[str]:
        """Where in the price table this endpoint's models are listed."""
        raise NotImplementedError

    def _needs_key(self) -> bool:
        return True

    def _provider(self) -> Provider:
        raise NotImplementedError

    @property
    def _model(self) -> str:
        return str(self.spec.model)

    @cached_property
    def _environment_url(self) -> str | None:
        return next(
            (checked_url(os.environ[name]) for name in self._url_variables if os.environ.get(name)), None
        )

    @cached_property
    def _endpoint(self) -> Endpoint:
        key = os.environ.get(self._key_variable, "").strip() or None
        return self._find_endpoint(self.options.base_url or self._environment_url, key)

    @cached_property
    def _listing(self) -> ListedPrice | None:
        return find_listing([self._endpoint.host, *self._price_places()], self._model)

    @cached_property
    def _settings(self) -> CallSettings:
        currency = "CNY" if "qwen" in f"{self.spec.kind}{self._model}".lower() else "USD"
        return self.options.call_settings(self._model, self._listing, currency)

    @property
    def _asks_for_logprobs(self) -> bool:
        """DashScope's batch models are aliases without them."""
        options = self.options
        return options.logprobs and not (options.batch and self._endpoint.identity == "dashscope")

    @property
    def _json_shape(self) -> JsonShape | None:
        """A pack has its own form of reply."""
        return None if self.shares_prompts else self.templates[0].json

    def _client(self, run: Run) -> LlmClient:
        def create() -> LlmClient:
            provider = self._provider()
            if shape := self._json_shape:
                provider.parameters["response_format"] = shape.response_format(
                    with_reason=self.options.reason
                )
                provider.documented = False
            provider.override(json.loads(self.options.extra_body or "{}"))
            return LlmClient(run, scheduler_of(run), provider, self._settings, self._builder(run))

        client = run.resources.get(self, create)
        client.builder = replace(client.builder, prompt=self.prompt)  # The examples may change within a run.
        return client

    def _builder(self, run: Run) -> RequestBuilder:
        options = self.options

        def scope(max_tokens: int | None) -> tuple[Any, ...]:
            extra = [options.extra_body] if options.extra_body else []
            return (
                self._endpoint.identity,
                self._model,
                options.thinking,
                max_tokens,
                options.logprobs,
                *extra,
            )

        usual = _JSON_TOKENS if self._json_shape else REASON_TOKENS if options.reason else _WORD_TOKENS
        return RequestBuilder(
            prompt=self.prompt,
            scope=scope(options.max_tokens),
            text_scope=scope(None),
            pack=options.pack,
            most_output=options.max_tokens or usual,
            context=options.context,
            retry_failed=run.retry_failed,
            retry_bare=run.retry_bare and self._asks_for_logprobs,
        )

    def _qwen_thinking(self) -> dict[str, Any]:
        """At DashScope, `max_tokens` does not cap thinking. Only `thinking_budget` does."""
        tokens = self.options.thinking
        return {"enable_thinking": True, "thinking_budget": tokens} if tokens else {"enable_thinking": False}

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        super().check(sample, run)
        self._check_address()
        self._check_batch()
        self._check_price(run)
        if not self._endpoint.key and self._needs_key() and not run.dry:
            raise MissingKey(
                f"{self.spec.head} needs a key. Set the environment variable {self._key_variable}."
            )
        proxy_settings(self._endpoint.url)

    def _check_address(self) -> None:
        if self._url_comes_from_folder and self.options.base_url != self._environment_url:
            raise InputError(
                f"{self.folder} would send your texts to {self.options.base_url}, an address that only the "
                f"folder names. If you trust it, set {self._url_variables[0]} to it, or add "
                ",base_url=… to the spec."
            )

    def _check_batch(self) -> None:
        if not self.options.batch:
            return
        place = self._price_places()[0]
        if place in REGIONS_WITHOUT_BATCH_JOBS:
            raise InputError(
                f"DashScope has no batch jobs in {place}, only in {' and '.join(BATCH_REGIONS)}. "
                "Remove batch=true."
            )
        if self._listing and not self._listing.batch:
            raise InputError(
                f"The price table lists no batch jobs for {self._model} in {place}. Remove batch=true, or "
                "choose a model that has them, such as qwen-plus."
            )

    def _check_price(self, run: Run) -> None:
        price = self._settings.price
        if run.budget is None:
            return
        if unpriced := self._unpriced_thinking():
            raise InputError(f"--budget needs the price of thinking. {unpriced}")
        if price is None:
            raise InputError(
                f"--budget needs a price, and that of {self._model} at {self._endpoint.host} is unknown. Add "
                "price_in= and price_out= (per million tokens) to the spec."
            )
        if isinstance(price, ListedPrice) and price.up_to and self.options.context > price.up_to:
            raise InputError(
                f"--budget needs a price, and that of {self._model} is known only for prompts of up to "
                f"{price.up_to:,} tokens. Lower context=, or add price_in= and price_out= to the spec."
            )
        if (currency := run.resources.get(Currency, lambda: price.currency)) != price.currency:
            raise InputError(f"One --budget cannot cap spending in both {currency} and {price.currency}.")

    def _unpriced_thinking(self) -> str | None:
        """Why a call has no price although the model has one. Thinking may cost four times as much."""
        price = self._settings.price
        if price and self.options.thinks_without_limit:
            return "extra_body turns thinking on, for an unknown number of tokens. Use thinking=TOKENS."
        if price and self.options.thinking and price.thinking is None:
            return (
                f"The price of thinking is unknown for {self._model}. Add price_in= and price_out= "
                "(per million tokens, with thinking on) to the spec."
            )
        return None

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self._url_comes_from_folder = bool(self.options.base_url) and "base_url" not in given.options

    def worker_state(self) -> tuple[Endpoint, str | None, CallSettings]:
        """Workers have neither this machine's environment nor its price table."""
        return self._endpoint, self._environment_url, self._settings

    def set_worker_state(self, state: tuple[Endpoint, str | None, CallSettings]) -> None:
        self._endpoint, self._environment_url, self._settings = state
        self._url_comes_from_folder = False

    @property
    def calls_per_pair(self) -> float:
        return super().calls_per_pair / self.options.pack

    @property
    def shares_prompts(self) -> bool:
        return self.options.pack > 1

    @property
    def capabilities(self) -> Capabilities:
        live = not self.options.batch
        return replace(super().capabilities, costs_money=True, answers_at_once=live, distributable=live)

    @property
    def gives_reasons(self) -> bool:
        shape = self._json_shape
        return super().gives_reasons or bool(shape and shape.has_reason)

    def with_reasons(self) -> Self:
        return self.variant(self.examples, reason=True, swap=False, pack=1, max_tokens=None)

    def _messages(self, pair: Pair) -> Messages:
        return self.prompt.packed([pair]) if self.options.pack > 1 else self.prompt.for_a_server(pair)

    def _asked_chunks(self, questions: Iterable[Question]) -> Iterator[Sequence[Question]]:
        for chunk in chunked(questions, self.batch_size):
            pairs = [each for each in chunk if isinstance(each, Pair)]
            yield self._asked([pair for pair in pairs if not blank_error(pair)]) if pairs else chunk

    def _first_pass(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        if not self.options.batch:
            return pairs
        listed = list(pairs) if iter(pairs) is pairs else pairs
        self._run_jobs(listed, run)
        return listed

    def _run_jobs(self, questions: Iterable[Question], run: Run) -> None:
        client = self._client(run)
        jobs = BatchRun(client, self.options.job_size)
        future = loop_of(run).submit(jobs.run(lambda: self._asked_chunks(questions)))
        try:
            client.batch_usage += result_of(future)
        finally:
            future.cancel()

    def _write(self, requests: Sequence[TextRequest], run: Run) -> Answered:
        if self.options.batch:
            self._run_jobs(requests, run)
        chunks = self._answer_chunks(chunked(requests, self.batch_size), run)
        return Answered.joined([answered for _, answered in chunks])

    def _answer_chunks(
        self, chunks: Iterator[list[Asked]], run: Run
    ) -> Iterator[tuple[list[Asked], Answered]]:
        client = self._client(run)
        in_flight: deque[tuple[list[Asked], Future[Answered]]] = deque()

        def oldest() -> tuple[list[Asked], Answered]:
            answered = result_of(in_flight[0][1])
            usage, client.batch_usage = answered.usage + client.batch_usage, Usage()
            return in_flight.popleft()[0], replace(answered, usage=usage)

        async def fetch(chunk: list[Asked]) -> Answered:
            answered = await fetch_answers(chunk, client)
            wants_text = any(isinstance(each, TextRequest) for each in chunk[:1])
            if not wants_text and (notice := self._missing_logprobs_notice(answered.answers)):
                await client.scheduler.log_once(notice)
            return answered

        try:
            for chunk in chunks:
                in_flight.append((chunk, loop_of(run).submit(fetch(chunk))))
                while in_flight and (len(in_flight) >= _CHUNKS_IN_FLIGHT or in_flight[0][1].done()):
                    yield oldest()
            while in_flight:
                yield oldest()
        finally:
            for _, future in in_flight:
                future.cancel()

    def _missing_logprobs_notice(self, answers: Sequence[Answer]) -> str | None:
        bare = {not answer.has_logprobs for answer in answers if answer.text.strip() and not answer.error}
        if True not in bare or not self.options.logprobs or self.options.pack > 1:
            return None
        steps = "whole grades" if self.capabilities.scale else "0 or 1"
        if False in bare:
            return (
                f"Some answers of {self._model} have no log-probabilities, so they score {steps}. "
                "`pairwright label --retry-bare` buys them again."
            )
        model = "qwen-plus-2025-12-01" if "qwen" in self._model.lower() else "OpenAI's gpt-6-luna"
        how = "" if self._asks_for_logprobs else ", without batch=true"
        return (
            f"The answers of {self._model} have no log-probabilities, so scores are {steps}. For scores in "
            f"between, use a model that gives them, such as {model}{how}."
        )

    def estimate(self, pairs: Iterable[Question], run: Run) -> Estimate:
        counter = counter_for(self.options.tokenizer)
        try:
            return estimate(self._asked_chunks(pairs), self._client(run), counter, self._unpriced_thinking())
        except sqlite3.Error as error:
            raise StoppedEarly(scheduler_of(run).ledger.report(error)) from None

    def latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """From the ledger: timing a call again would mean paying for it again."""
        builder = self._builder(run)
        keys = [builder.key(pair, packed=builder.pack > 1) for pair in pairs[:500]]
        answers = loop_of(run).submit(scheduler_of(run).recall(keys)).result()
        latencies = [answer.latency for answer in answers.values() if answer.latency]
        return median(latencies) if latencies else None
