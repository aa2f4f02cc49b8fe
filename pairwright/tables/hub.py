"""Hugging Face data sets as tables."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError, first_line
from pairwright.tables.labels import NO_LABEL
from pairwright.tables.table import Row, Table

_HF_SOURCE = re.compile(r"hf:(?P<path>.+):(?P<split>[^:]+|[^:]+\[[^]]*\])")


def names_a_hub_set(source: object) -> bool:
    return isinstance(source, str) and source.startswith("hf:")


def hub_table(source: str) -> Table:
    """`hf:NAME/CONFIG:SPLIT`. NAME is `owner/name`, a bare name or a folder; CONFIG may be left out."""
    import datasets

    parts = _HF_SOURCE.fullmatch(source)
    if not parts:
        raise InputError(f"{source}: write hf:NAME/CONFIG:SPLIT, as in hf:nyu-mll/glue/mrpc:validation.")
    name, _, config = parts["path"].rpartition("/")
    # `a/b` is either an owner's data set, or a bare name with its configuration.
    readings = [(parts["path"], None), (name, config)]
    if Path(parts["path"]).is_dir() or not name:
        del readings[1]
    elif "/" in name or Path(name).is_dir():
        del readings[0]
    faults = []
    for reading in readings:
        try:
            dataset = datasets.load_dataset(*reading, split=parts["split"])
            break
        except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
            faults.append(first_line(error))
    else:
        raise InputError(f"Cannot load {source}: {faults[0]}")
    return dataset_table(source, dataset, first=1)


def dataset_table(name: str, dataset: Any, *, first: int) -> Table:
    """`first` is the number of the first row."""
    # Two classes are a binary label. More are only meaningful by name.
    features = dataset.features.items()
    class_names = {column: kind.names for column, kind in features if len(getattr(kind, "names", ())) > 2}
    coded = [column for column, kind in features if hasattr(kind, "names")]
    for column, kind in features:
        if getattr(kind, "names", None) == ["entailment", "not_entailment"]:  # Here 0 is the match.
            class_names[column] = kind.names

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in enumerate(dataset.with_format(None), first):
            named = {key: names[row[key]] for key, names in class_names.items() if row[key] is not None}
            yield number, row | named | {key: NO_LABEL for key in coded if row[key] == -1}

    return Table(name, list(dataset.column_names), rows)
