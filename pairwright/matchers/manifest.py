"""A saved matcher's folder: `matcher.json`, which makes it one, and the reading of its other parts."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, StringConstraints, TypeAdapter, field_serializer, model_serializer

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
from pairwright.matchers.calibration import PlattScaling
from pairwright.matchers.figures import Figures
from pairwright.storage.journal import recover_for_reading
from pairwright.storage.migrations import read_record

MANIFEST = "matcher.json"
SCRIPT = "score.py"
"""An export holds it for its users. pairwright never runs it."""

Word = Annotated[str, StringConstraints(pattern=r"\S")]


class TrainingRecord(BaseModel):
    """What a matcher was trained on. `matcher.json` holds only the fields that were set."""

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
    contrasts: int = 0
    """The small differences that `features` has learned to hold against a match."""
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

    def as_dict(self) -> dict[str, Any]:
        """`distill` hashes this, so its keys and their order must stay."""
        return self.model_dump(exclude_unset=True)

    def __or__(self, other: "TrainingRecord") -> Self:
        """With the values that `other` sets."""
        return self.model_validate(self.as_dict() | other.as_dict())


class Manifest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    kind: str
    model: str | None = None
    options: dict[str, Any] = {}
    threshold: float | None = None
    """None where the matcher was never calibrated."""
    calibration: PlattScaling | None = None
    dev_hashes: tuple[str, ...] = ()
    trained_on: TrainingRecord = TrainingRecord()
    fails_unknown_texts: bool = False
    """Set by the kinds that have a vocabulary."""
    never_match: list[tuple[Word, Word]] = []
    never_match_in_near_copies: list[tuple[Word, Word]] = []
    figures: Figures | None = None
    """For the card alone."""

    @model_serializer(mode="wrap")
    def _without_empty_figures(self, serialize: Any) -> dict[str, Any]:
        """A tuned LLM is known by its files, so saving an older one again must not change them."""
        return {key: value for key, value in serialize(self).items() if value or key != "figures"}

    @field_serializer("trained_on")
    def _only_what_was_set(self, record: TrainingRecord) -> dict[str, Any]:
        return record.as_dict()


def is_saved_matcher(folder: Path) -> bool:
    return holds_file(folder, MANIFEST)


def holds_file(folder: Path, name: str) -> bool:
    """Every reader of a saved folder starts here, so it finds a whole version even after a kill."""
    recover_for_reading(folder)
    try:
        return (folder / name).is_file()
    except OSError:  # A long spec is no valid path.
        return False


def read_manifest(folder: Path) -> Manifest:
    return read_record(folder / MANIFEST, Manifest)


def read_json(path: Path, schema: Any, *, lines: bool = False) -> Any:
    """With `lines`, a list with a value for each line. Damage raises a `ValueError` that names the file."""
    content, check = _existing(path).read_bytes(), TypeAdapter(schema).validate_python
    try:
        if lines:
            return [check(json.loads(line)) for line in content.splitlines()]
        return check(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise _not_as_saved(path) from error


def read_array(path: Path, dimensions: int) -> NDArray[Any]:
    with _existing(path).open("rb") as file:
        try:
            array = np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise _not_as_saved(path) from error
    if array.ndim != dimensions:
        raise _not_as_saved(path)
    return array


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path.name} is missing.")
    return path


def _not_as_saved(path: Path) -> ValueError:
    return ValueError(f"{path.name} does not hold what was saved in it.")
