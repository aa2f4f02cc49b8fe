"""A model's folder: settings as JSON, arrays in NumPy's format, and trees as LightGBM's text."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any, get_args
from zipfile import BadZipFile

import numpy as np

from pairwright.core.errors import InputError, first_line
from pairwright.features.comparer import COMPARISONS, Comparer
from pairwright.features.ensemble import Ensemble
from pairwright.features.linear import WordModel
from pairwright.features.terms import SHAPE, Rarity
from pairwright.features.trees import Trees
from pairwright.storage.migrations import VERSIONS, read_record
from pairwright.tables.values import FieldType

_SETTINGS, _ARRAYS, _TREES = "features.json", "features.npz", "trees.txt"


def write(
    folder: Path, comparer: Comparer, ensemble: Ensemble, classes: tuple[str, ...], cosines: bool
) -> None:
    arrays = io.BytesIO()
    np.savez_compressed(
        arrays,
        rarity=comparer.rarity.table,
        terms=ensemble.words.terms,
        term_coefficients=ensemble.words.coefficients,
        means=ensemble.means,
        coefficients=ensemble.coefficients,
        intercepts=ensemble.intercepts,
    )
    files = {_ARRAYS: arrays.getvalue(), _TREES: ensemble.trees.text.encode()}
    settings = {
        "format_version": VERSIONS[_SETTINGS],
        "fields": comparer.fields,
        "types": comparer.types,
        "comparisons": comparer.comparisons,
        "classes": classes,
        "cosines": cosines,
        "directed": ensemble.directed,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    files[_SETTINGS] = json.dumps(settings, ensure_ascii=False, indent=2).encode()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def read(folder: Path) -> tuple[Comparer, Ensemble, tuple[str, ...], bool]:
    try:
        return _read(folder, read_record(folder / _SETTINGS, dict[str, Any]))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"The model that {folder / _SETTINGS} describes cannot be read: {cause}") from error


def _read(folder: Path, settings: dict[str, Any]) -> tuple[Comparer, Ensemble, tuple[str, ...], bool]:
    # LightGBM's parser can end the process on damaged text, so the damage must be found before it runs.
    files = {name: (folder / name).read_bytes() for name in (_ARRAYS, _TREES)}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != settings["sha256"][name]:
            raise ValueError(f"{name} does not match its checksum in {_SETTINGS}.")
    fields, types, classes = settings["fields"], settings["types"], tuple(settings["classes"])
    if not fields or len(fields) != len(types) or not set(types) <= set(get_args(FieldType)):
        raise ValueError(f"{_SETTINGS} does not give one known type for each field.")
    arrays = dict(np.load(io.BytesIO(files[_ARRAYS]), allow_pickle=False))
    _check_shapes(arrays, rarity=SHAPE)
    if unknown := set(settings["comparisons"]) - set(COMPARISONS):
        raise ValueError(f"it compares by {', '.join(sorted(unknown))}. Upgrade pairwright to open it.")
    comparer = Comparer(fields, types, Rarity(arrays["rarity"]), settings["comparisons"])
    cosines, directed, outputs = bool(settings["cosines"]), bool(settings["directed"]), len(classes) or 1
    inputs = len(comparer.columns[0]) + cosines + directed * len(comparer.columns[1]) + outputs
    _check_shapes(
        arrays,
        means=(inputs,),
        coefficients=(inputs, outputs),
        intercepts=(outputs,),
        term_coefficients=(len(arrays["terms"]), outputs),
    )
    words = WordModel(arrays["terms"], arrays["term_coefficients"])
    trees = Trees(files[_TREES].decode())
    ensemble = Ensemble(directed, words, arrays["means"], arrays["coefficients"], arrays["intercepts"], trees)
    return comparer, ensemble, classes, cosines


def _check_shapes(arrays: dict[str, Any], **shapes: tuple[int, ...]) -> None:
    if any(arrays[name].shape != shape for name, shape in shapes.items()):
        raise ValueError(f"{_ARRAYS} does not fit the settings in {_SETTINGS}.")
