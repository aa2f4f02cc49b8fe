"""The base of matchers that pay an API."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError, MissingKey, StoppedEarly
from pairwright.core.matchers.capabilities import Capabilities
from pairwright.core.matchers.dry_run import is_dry_run
from pairwright.core.matchers.manifest import Manifest
from pairwright.core.matchers.spec import Spec
from pairwright.core.pair import Pair, chunked
from pairwright.core.runs.event_loop import loop_of, result_of
from pairwright.core.runs.run import Run
from pairwright.core.usage import Estimate, Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.prices import Currency, ListedPrice, Price, find_listing
from pairwright.llm_match.billing.rate_limiter import Limits
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.matcher import REASON_TOKENS, Answered, LlmMatcher, LlmOptions
from pairwright.llm_match.providers.attempts import CallSettings
from pairwright.llm_match.providers.cache_lookup import gather_answers
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.estimate import estimate
from pairwright.llm_match.providers.provider import Endpoint, Provider
from pairwright.llm_match.providers.proxy import proxy_settings
from pairwright.llm_match.providers.requests import RequestBuilder
from pairwright.prompts.prompt import Messages

_WORD_TOKENS = 16
_CHUNKS_IN_FLIGHT = 8
# The ledger and the budget depend on these.
_OWN_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


class HostedOptions(LlmOptions):
    base_url: str | None = None
    price_in: NonNegativeFloat | None = None
    price_out: NonNegativeFloat | None = None
    price_cached: NonNegativeFloat | None = None
    currency: Currency | None = None
    concurrency: PositiveInt = 64
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    timeout: PositiveFloat = 60
    patience: PositiveFloat = 120
    batch: bool = False
    job_size: PositiveInt | None = None
    pack: PositiveInt = 1
    logprobs: bool = True
    thinking: NonNegativeInt = 0
    max_tokens: PositiveInt | None = None
    context: PositiveInt = 30_000
    tokenizer: str | None = None
    extra_body: str | None = None

    @field_validator("extra_body", mode="before")
    @classmethod
    def _json_object(cls, value: Any) -> str | None:
        if value is None:
            return None
        fields = json.loads(value) if isinstance(value, str) else value
        if not isinstance(fields, dict):
            raise ValueError('give a JSON object, such as {"top_k": 1}')
        if taken := sorted(_OWN_FIELDS & fields.keys()):
            raise ValueError(f"pairwright sets '{taken[0]}' itself")
        return json.dumps(fields, sort_keys=True)

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        return url and checked_url(url)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.price_in is None) != (self.price_out is None):
            raise ValueError("give price_in= and price_out= together")
        if self.pack > 1 and (self.reason or self.pick == "nearest"):
            raise ValueError(
                "pack= shares one prompt among pairs, so it excludes reason=true and pick=nearest"
            )
        return self


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("a base URL starts with http:// or https://")
    if parts.username or parts.password or parts.query:
        raise InputError("a base URL may hold no credentials or query; keys come from the environment")
    return url.rstrip("/")


@dataclass
class _Progress:
    """Of one matcher in one run."""

    batch_usage: list[Usage] = field(default_factory=list)
    """What batch jobs have used, and no chunk has reported yet."""
    asked: set[bytes] = field(default_factory=set)


class HostedMatcher(LlmMatcher):
    options_type = HostedOptions
    options: HostedOptions
    _url_variables: ClassVar[Sequence[str]]
    _key_variable: ClassVar[str]
    _address_is_the_folders = False

    def _find_endpoint(self, url: str | None, key: str | None) -> Endpoint:
        raise NotImplementedError

    def _price_places(self) -> list[str]:
        """Where in the price table this endpoint's models are listed."""
        raise NotImplementedError

    def _needs_key(self) -> bool:
        raise NotImplementedError

    def _provider(self) -> Provider:
        raise NotImplementedError

    @property
    def _model(self) -> str:
        return str(self.spec.model)

    @property
    def _host(self) -> str:
        return urlsplit(self._endpoint.url).hostname or ""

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
        return find_listing([self._host, *self._price_places()], self._model)

    @cached_property
    def _terms(self) -> CallSettings:
        options, listing = self.options, self._listing
        price: Price | None = listing
        if options.price_in is not None and options.price_out is not None:
            usual = "CNY" if "qwen" in f"{self.spec.kind}{self._model}".lower() else "USD"
            currency = options.currency or (listing.currency if listing else usual)
            output = options.price_out
            price = Price(input=options.price_in, output=output, thinking=output, currency=currency)
        elif price and options.currency not in (None, price.currency):
            raise InputError(
                f"{self._model} is listed in {price.currency}. For {options.currency}, give price_in= "
                "and price_out=."
            )
        if price and options.price_cached is not None:
            price = price.model_copy(update={"cached": options.price_cached})
        rpm, tpm = options.rpm or (listing and listing.rpm), options.tpm or (listing and listing.tpm)
        limits = Limits(options.concurrency, rpm or None, tpm or None, options.patience)
        return CallSettings(price, limits, options.timeout, options.thinking)

    @property
    def _billed_terms(self) -> CallSettings:
        terms = self._terms
        return replace(terms, price=terms.price.for_batch()) if terms.price and self.options.batch else terms

    @property
    def _asks_for_logprobs(self) -> bool:
        """DashScope's batch models are aliases without them."""
        options = self.options
        return options.logprobs and not (options.batch and self._endpoint.identity == "dashscope")

    def _client(self, run: Run) -> LlmClient:
        def create() -> LlmClient:
            provider = self._provider()
            provider.override(json.loads(self.options.extra_body or "{}"))
            return LlmClient(run, provider, self._terms, self._builder(run))

        return run.resources.get(self, create)

    def _progress(self, run: Run) -> _Progress:
        return run.resources.get((self, "progress"), lambda: _Progress())

    def _builder(self, run: Run) -> RequestBuilder:
        options = self.options
        return RequestBuilder(
            prompt=self.prompt,
            scope=(
                self._endpoint.identity,
                self._model,
                options.thinking,
                options.max_tokens,
                options.logprobs,
                *([options.extra_body] if options.extra_body else []),
            ),
            pack=options.pack,
            most_output=options.max_tokens or (REASON_TOKENS if options.reason else _WORD_TOKENS),
            context=options.context,
            retry_failed=run.retry_failed,
            retry_bare=run.retry_bare and self._asks_for_logprobs,
            asked=self._progress(run).asked,
        )

    def _qwen_thinking(self) -> dict[str, Any]:
        """At DashScope, `max_tokens` does not cap thinking. Only `thinking_budget` does."""
        tokens = self.options.thinking
        return {"enable_thinking": True, "thinking_budget": tokens} if tokens else {"enable_thinking": False}

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        super().check(sample, run)
        if self._address_is_the_folders and self.options.base_url != self._environment_url:
            raise InputError(
                f"{self.folder} would send your texts to {self.options.base_url}, an address that only the "
                f"folder names. If you trust it, set {self._url_variables[0]} to it, or add "
                ",base_url=… to the spec."
            )
        self._check_price(run)
        if not self._endpoint.key and self._needs_key() and not is_dry_run():
            raise MissingKey(
                f"{self.spec.head} needs a key. Set the environment variable {self._key_variable}."
            )
        proxy_settings(self._endpoint.url)

    def _check_price(self, run: Run) -> None:
        price = self._terms.price
        if run.budget is None:
            return
        if price and self.options.thinking and price.thinking is None:
            raise InputError(
                f"--budget needs the price of thinking, and that of {self._model} is unknown. Add price_in= "
                "and price_out= (per million tokens, with thinking on) to the spec."
            )
        if price is None:
            raise InputError(
                f"--budget needs a price, and that of {self._model} at {self._host} is unknown. Add "
                "price_in= and price_out= (per million tokens) to the spec."
            )
        if (currency := run.resources.get("currency", lambda: price.currency)) != price.currency:
            raise InputError(f"One --budget cannot cap spending in both {currency} and {price.currency}.")

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self._address_is_the_folders = bool(self.options.base_url) and "base_url" not in given.options

    def _saved_options(self) -> dict[str, Any]:
        saved = super()._saved_options()
        saved.pop("tokenizer", None)
        return saved

    def worker_state(self) -> dict[str, Any]:
        """Workers have neither this machine's environment nor its price table."""
        names = ("_endpoint", "_environment_url", "_terms")
        return {name: getattr(self, name) for name in names} | {"_address_is_the_folders": False}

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

    def _messages(self, pair: Pair) -> Messages:
        return self.prompt.packed([pair]) if self.options.pack > 1 else super()._messages(pair)

    def _asked_chunks(self, pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
        for chunk in chunked(pairs, self.batch_size):
            yield self._asked([pair for pair in chunk if not blank_error(pair)])

    def _first_pass(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        if not self.options.batch:
            return pairs
        from pairwright.llm_match.providers.batch.runner import BatchRun

        listed = list(pairs) if iter(pairs) is pairs else pairs
        batches = BatchRun(
            self._builder(run), self._client(run), self._billed_terms, run, self.options.job_size
        )
        buying = loop_of(run).submit(batches.buy(lambda: self._asked_chunks(listed)))
        try:
            self._progress(run).batch_usage.append(result_of(buying))
        finally:
            buying.cancel()
        return listed

    def _answer_chunks(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[tuple[list[Pair], Answered]]:
        scheduler, builder = scheduler_of(run), self._builder(run)
        client = None if self.options.batch else self._client(run)
        batch_usage = self._progress(run).batch_usage
        in_flight: deque[tuple[list[Pair], Future[Answered]]] = deque()

        def oldest() -> tuple[list[Pair], Answered]:
            answered = result_of(in_flight[0][1])
            usage = sum(batch_usage, answered.usage)
            batch_usage.clear()
            return in_flight.popleft()[0], replace(answered, usage=usage)

        async def gather(chunk: list[Pair]) -> Answered:
            answered = await gather_answers(chunk, builder, scheduler, client, run)
            if notice := self._bare_notice(answered.answers):
                await scheduler.notice(notice)
            return answered

        try:
            for chunk in chunks:
                in_flight.append((chunk, loop_of(run).submit(gather(chunk))))
                while in_flight and (len(in_flight) >= _CHUNKS_IN_FLIGHT or in_flight[0][1].done()):
                    yield oldest()
            while in_flight:
                yield oldest()
        finally:
            for _, future in in_flight:
                future.cancel()

    def _bare_notice(self, answers: Sequence[Answer]) -> str | None:
        bare = {not answer.tokens for answer in answers if answer.text.strip() and not answer.error}
        if True not in bare or not self.options.logprobs or self.options.pack > 1:
            return None
        if False in bare:
            return (
                f"Some answers of {self._model} have no log-probabilities, so they score 0 or 1. "
                "`pairwright label --retry-bare` buys them again."
            )
        model = "qwen-plus-2025-12-01" if "qwen" in self._model.lower() else "OpenAI's gpt-4o-mini"
        how = "" if self._asks_for_logprobs else ", without batch=true"
        return (
            f"The answers of {self._model} have no log-probabilities, so scores are 0 or 1. For scores in "
            f"between, use a model that gives them, such as {model}{how}."
        )

    def estimate(self, pairs: Iterable[Pair], run: Run) -> Estimate:
        from pairwright.llm_match.providers.tokens import counter_for

        counter = counter_for(self.options.tokenizer, self._model)
        ledger = scheduler_of(run).ledger
        chunks, builder = self._asked_chunks(pairs), self._builder(run)
        try:
            return estimate(chunks, builder, counter, self._billed_terms, ledger, self.options.batch)
        except sqlite3.Error as error:
            raise StoppedEarly(ledger.report(error)) from None

    def latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """From the ledger: timing a call again would mean paying for it again."""
        builder = self._builder(run)
        keys = [builder.key(pair, packed=builder.pack > 1) for pair in pairs[:500]]
        answers = loop_of(run).submit(scheduler_of(run).recall(keys)).result()
        latencies = [answer.latency for answer in answers.values() if answer.latency]
        return median(latencies) if latencies else None
