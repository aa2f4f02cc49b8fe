"""`matcher.json`, the file that makes a folder a saved matcher."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from pairwright.core.errors import InputError
from pairwright.matchers.calibration import PlattScaling
from pairwright.matchers.record import TrainingRecord
from pairwright.storage.atomic import write_text
from pairwright.storage.recovery import recover_for_reading

MANIFEST = "matcher.json"
FORMAT_VERSION = 1

Record = TypeVar("Record", bound=BaseModel)


class Manifest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    kind: str
    model: str | None = None
    options: dict[str, Any] = {}
    threshold: float | None = None
    """None where the matcher was never calibrated."""
    calibration: PlattScaling | None = None
    dev_hashes: tuple[str, ...] = ()
    trained_on: dict[str, Any] = {}
    fails_unknown_texts: bool | None = None
    """Set by the kinds that have a vocabulary."""

    @field_validator("trained_on")
    @classmethod
    def _is_a_record(cls, values: dict[str, Any]) -> dict[str, Any]:
        TrainingRecord.model_validate(values)
        return values


def is_saved_matcher(folder: Path) -> bool:
    return holds_file(folder, MANIFEST)


def holds_file(folder: Path, name: str) -> bool:
    """Every reader of a saved folder starts here, so it finds a whole version even after a kill."""
    recover_for_reading(folder)
    try:
        return (folder / name).is_file()
    except OSError:  # A long spec is no valid path.
        return False


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_record(folder / MANIFEST, manifest)


def read_manifest(folder: Path) -> Manifest:
    return read_record(folder / MANIFEST, Manifest)


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def read_record(path: Path, schema: type[Record]) -> Record:
    """The default of the schema's `format_version` is the newest that can be read."""
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
        if version > schema.model_fields["format_version"].default:
            raise InputError(f"{path} has format version {version}. Upgrade pairwright to open it.")
        return schema.model_validate(content)
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None
