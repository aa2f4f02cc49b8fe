"""The options of hosted matchers, and the price and limits that follow from them."""

import json
import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pairwright.core.errors import InputError
from pairwright.llm_match.billing.call import CallSettings
from pairwright.llm_match.billing.rate_limiter import Limits
from pairwright.llm_match.matcher import LlmOptions
from pairwright.matchers.prices import Currency, ListedPrice, Price

# The ledger and the budget depend on these.
_OWN_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}
_TURNS_THINKING_ON = re.compile(
    r'"enable_thinking": true|"reasoning_effort": "(?!none")|"thinking": (?:true|\{[^}]*"enabled")'
)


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

    @property
    def thinks_without_limit(self) -> bool:
        """Whether `extra_body` turns thinking on, while `thinking` allows no tokens for it."""
        return not self.thinking and bool(_TURNS_THINKING_ON.search(self.extra_body or ""))

    def call_settings(self, model: str, listing: ListedPrice | None, usual_currency: str) -> CallSettings:
        """The options override the price table's `listing`."""
        price: Price | None = listing
        if self.price_in is not None and self.price_out is not None:
            currency = self.currency or (listing.currency if listing else usual_currency)
            output = self.price_out
            price = Price(input=self.price_in, output=output, thinking=output, currency=currency)
        elif price and self.currency not in (None, price.currency):
            raise InputError(
                f"{model} is listed in {price.currency}. For {self.currency}, give price_in= and price_out=."
            )
        if price and self.price_cached is not None:
            price = price.model_copy(update={"cached": self.price_cached})
        rpm, tpm = self.rpm or (listing and listing.rpm), self.tpm or (listing and listing.tpm)
        limits = Limits(self.concurrency, rpm or None, tpm or None, self.patience)
        return CallSettings(price, limits, self.timeout, self.thinking, self.batch)


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("a base URL starts with http:// or https://")
    if parts.username or parts.password or parts.query:
        raise InputError("a base URL may hold no credentials or query; keys come from the environment")
    return url.rstrip("/")
