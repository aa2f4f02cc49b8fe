"""What a matcher was trained on."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from pairwright.core.pair import Pair
from pairwright.core.records import (
    Field,
    SideName,
    field_names,
    fields_of,
    plain_sides,
    record_error,
    right_names,
)
from pairwright.core.usage import Usage


class TrainingRecord(BaseModel):
    """The names are keys in `matcher.json`, which holds only those that were set."""

    model_config = ConfigDict(extra="allow", frozen=True)

    pairs: int = 0
    dev_pairs: int = 0
    dev_ratings: list[float] = []
    """The validation metric at each check."""
    best_epoch: int | None = None
    truncated_texts: int = 0
    seconds: float = 0.0
    teacher: str | None = None
    labels: int = 0
    """How many the teacher gave."""
    labels_cost: float | None = 0.0
    """None where a price is unknown."""
    labels_currency: str | None = None
    labels_machine_seconds: float = 0.0
    fingerprint: str | None = None
    """Of the student and its labels. A rerun of `distill` that has the same one trains nothing."""
    interrupted: bool = False
    """Ctrl-C ended the training, and it kept the best that it had by then."""
    export: dict[str, Any] | None = None
    tuned_on_pairs: int | None = None
    variant: str | None = None
    """The prompt that won the tuning."""
    fields: list[str] = []
    """Of the records that it learned from. Empty for plain texts."""
    right_names: dict[str, str] = {}
    """The fields whose column has another name on the right, as in `--fields name=title`."""
    plain_sides: list[SideName] = []
    """Where it learned from plain texts, opposite records."""

    @classmethod
    def of_pairs(cls, pairs: Sequence[Pair]) -> Self:
        """Their number, and their fields if they are records."""
        fields = fields_of(pairs)
        record = cls(pairs=len(pairs)) | cls.of_fields(fields)
        return record | cls(plain_sides=plain) if fields and (plain := plain_sides(pairs)) else record

    def record_errors(self, pairs: Sequence[Pair]) -> list[str | None]:
        """For each pair, why it is not what was learned from: it lacks a record."""
        fields = self.named_fields
        return [record_error(pair, fields, self.plain_sides) if fields else None for pair in pairs]

    @property
    def named_fields(self) -> list[Field]:
        return [Field(name, self.right_names.get(name, name)) for name in self.fields]

    @classmethod
    def of_fields(cls, fields: Sequence[Field]) -> Self:
        given: dict[str, Any] = {"fields": field_names(fields), "right_names": right_names(fields)}
        return cls(**{key: value for key, value in given.items() if value})

    @property
    def field_specs(self) -> list[str]:
        """As `--fields` takes them."""
        return [each.spec for each in self.named_fields]

    @classmethod
    def of_labels(cls, usage: Usage) -> Self:
        return cls(
            labels_cost=usage.cost,
            labels_currency=usage.currency,
            labels_machine_seconds=usage.machine_seconds,
        )

    @property
    def labels_usage(self) -> Usage:
        return Usage(
            cost=self.labels_cost, currency=self.labels_currency, machine_seconds=self.labels_machine_seconds
        )

    def __or__(self, other: "TrainingRecord") -> Self:
        """With the values that `other` sets."""
        return self.model_validate(self.model_dump(exclude_unset=True) | other.model_dump(exclude_unset=True))
