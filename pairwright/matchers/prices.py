"""What tokens and currencies cost: the dated table in `prices.toml`, and overrides in PAIRWRIGHT_HOME."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
)

from pairwright.core.errors import InputError
from pairwright.storage import home

Currency = Annotated[str, StringConstraints(to_upper=True, pattern="^[A-Za-z]{3}$")]

_CACHE_WRITE_FACTOR = 1.25


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenCounts:
    input: int
    output: int
    """Thinking included."""
    cached: int = 0
    cache_written: int = 0
    thinking: int = 0


class Price(BaseModel):
    """Per million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: NonNegativeFloat
    output: NonNegativeFloat
    currency: Currency
    cached: NonNegativeFloat | None = None
    """For input that the provider's cache held. By default, the input price."""
    thinking: NonNegativeFloat | None = None
    """For all the output of a call that thought. By default, the output price."""
    checked: date | None = None

    def cost(self, counts: TokenCounts) -> float:
        fresh = counts.input - counts.cached - counts.cache_written
        read = (fresh + _CACHE_WRITE_FACTOR * counts.cache_written) * self.input
        read += counts.cached * (self.input if self.cached is None else self.cached)
        written = self.thinking if counts.thinking and self.thinking is not None else self.output
        return (read + counts.output * written) / 1e6

    def for_batch(self) -> "Price":
        """Half price, with no discount for cached input."""
        thinking = None if self.thinking is None else self.thinking / 2
        halved = {"input": self.input / 2, "output": self.output / 2, "thinking": thinking, "cached": None}
        return self.model_copy(update=halved)


class ListedPrice(Price):
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    up_to: PositiveInt | None = None
    """The most input tokens at this price. A longer prompt costs more."""
    batch: bool = True
    """False where the provider takes no batch jobs for the model."""


class PriceTable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    per_dollar: dict[Currency, PositiveFloat] = {}
    models: dict[str, dict[str, ListedPrice]] = {}
    """By place (a DashScope region, `openai`, or a host name), then by model."""


def price_table() -> PriceTable:
    table = _read("prices.toml", files("pairwright.matchers").joinpath("prices.toml").read_bytes())
    path = home() / "prices.toml"
    if path.is_file():
        own = _read(str(path), path.read_bytes())
        table.per_dollar |= own.per_dollar
        for place, models in own.models.items():
            table.models.setdefault(place, {}).update(models)
    return table


def find_listing(places: Sequence[str], model: str) -> ListedPrice | None:
    models = price_table().models
    return next((models[place][model] for place in places if model in models.get(place, {})), None)


def _read(name: str, content: bytes) -> PriceTable:
    try:
        return PriceTable.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{name}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML in UTF-8: {error}.") from None
