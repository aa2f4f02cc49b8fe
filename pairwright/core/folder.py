"""`matcher.json`, the file that makes a folder a saved matcher."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from pairwright.core.atomic import check_writable
from pairwright.core.calibration import PlattScaling
from pairwright.core.errors import InputError

MANIFEST = "matcher.json"
FORMAT_VERSION = 1


class Manifest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    kind: str
    model: str | None = None
    options: dict[str, Any] = {}
    threshold: float | None = None
    """None where the matcher was never calibrated."""
    calibration: PlattScaling | None = None
    trained_on: dict[str, Any] = {}


def is_saved_matcher(folder: Path) -> bool:
    try:
        return (folder / MANIFEST).is_file()
    except OSError:  # A long spec is no valid path.
        return False


def check_saveable(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier matcher."""
    check_writable(folder, folder=True)
    if folder.is_dir() and any(folder.iterdir()) and not is_saved_matcher(folder):
        raise InputError(f"Cannot save to {folder}: it holds files but no saved matcher. Name a new folder.")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade pairwright to open it.")
        return Manifest.model_validate(content)
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None
