"""Reading one file of a saved folder. A damaged one raises a `ValueError` that names it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter


def read_json(path: Path, schema: Any, *, lines: bool = False) -> Any:
    """With `lines`, a list with a value for each line."""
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
