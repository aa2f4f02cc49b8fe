"""The string that names a matcher: `KIND[:MODEL][,key=value…]`, or a folder with options."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pairwright.core.errors import InputError, suggest
from pairwright.core.metrics import DecisionMetric

MACHINE_OPTIONS = ("device", "precision")
"""They describe one machine, so a saved folder does not keep them."""

# A comma starts an option only before `key=`, so that paths may hold commas.
_OPTION_START = re.compile(r",\s*(?=[\w-]+\s*=)")


class Options(BaseModel):
    """The options of every kind."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    threshold: float | None = None
    """Fixes the threshold, whatever dev says."""
    metric: DecisionMetric = "macro_f1"
    """What the threshold maximises on dev."""
    name: str | None = Field(default=None, min_length=1)
    """What reports call it."""


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Spec:
    head: str
    """`KIND[:MODEL]`, or a folder."""
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.head.partition(":")[0]

    @property
    def model(self) -> str | None:
        return self.head.partition(":")[2] or None

    @property
    def machine_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in MACHINE_OPTIONS}

    @property
    def short_name(self) -> str:
        return str(self.options.get("name") or (self.model or self.kind).rstrip("/").rpartition("/")[2])

    @property
    def folder_name(self) -> str:
        """The last part of a folder's path, or of its name on the Hub."""
        return Path(os.path.abspath(self.head.partition("@")[0] if self.kind == "hf" else self.head)).name  # noqa: PTH100

    @property
    def unnamed(self) -> "Spec":
        return Spec(self.head, {key: value for key, value in self.options.items() if key != "name"})

    def with_model(self, example: str | None, default: str | None) -> "Spec":
        """`example` is None for a kind that takes no model."""
        if self.model and not example:
            raise InputError(f"'{self.kind}' takes no model. Options follow a comma: {self.kind},key=value.")
        if example and not (self.model or default):
            raise InputError(f"'{self.kind}' needs a name after it, as in {self.kind}:{example}.")
        return Spec(f"{self.kind}:{default}", self.options) if default and not self.model else self

    def __str__(self) -> str:
        def spelled(value: Any) -> str:
            return str(value).lower() if isinstance(value, bool) else str(value)

        return ",".join([self.head, *(f"{key}={spelled(value)}" for key, value in self.options.items())])


def parse_spec(text: str) -> Spec:
    head, *settings = _OPTION_START.split(text.strip())
    options: dict[str, str] = {}
    for setting in settings:
        key, _, value = (part.strip() for part in setting.partition("="))
        if key in options:
            raise InputError(f"{head}: the option '{key}' is given twice.")
        options[key] = value
    return Spec(head.strip(), options)


def read_options(schema: type[OptionsT], values: Mapping[str, Any], owner: str) -> OptionsT:
    for key in values:
        if key in ("api_key", "key"):
            raise InputError(f"{owner}: keys come from the environment, never from a spec.")
        if key not in schema.model_fields:
            raise InputError(f"{owner} has no option '{key}'. {suggest(key, schema.model_fields)}")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        where = f"bad value for '{fault['loc'][0]}': " if fault["loc"] else ""
        raise InputError(f"{owner}: {where}{fault['msg'].removeprefix('Value error, ')}.") from None
