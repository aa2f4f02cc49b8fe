"""What the folders of all indexes share: `index.json`, the embeddings, and the matchers' folders."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel

from pairwright.candidates.vectors import VectorIndex
from pairwright.core.errors import InputError, first_line
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import holds_file, read_array
from pairwright.matchers.observing import awaits_statistics
from pairwright.storage.migrations import read_record

SETTINGS, VECTORS, RETRIEVER, RERANKER = "index.json", "vectors.npy", "retriever", "reranker"
_GRAPH = "graph.usearch"

Content = Literal["catalogue", "passages"]
Settings = TypeVar("Settings")

_NAMES = {"catalogue": "an FAQ", "passages": "passages"}


class _Header(BaseModel):
    holds: Content


def is_saved_index(folder: Path) -> bool:
    return holds_file(folder, SETTINGS)


def content_of(folder: Path) -> Content:
    if not is_saved_index(folder):
        raise InputError(f"{folder} is not an index: it has no {SETTINGS}. `pairwright index` makes one.")
    return read_record(folder / SETTINGS, _Header).holds


def wrong_content(name: object, held: Content, needed: Content) -> InputError:
    return InputError(
        f"{name} is an index of {_NAMES[held]}. Only an index of {_NAMES[needed]} can be used here."
    )


@contextmanager
def reading(folder: Path, content: Content, schema: type[Settings]) -> Iterator[Settings]:
    """Gives `index.json`. An error in reading the other parts is reported as damage."""
    if (held := content_of(folder)) != content:
        raise wrong_content(folder, held, content)
    settings = read_record(folder / SETTINGS, schema)
    try:
        yield settings
    except InputError:
        raise
    except (OSError, ValueError, IndexError, EOFError, RuntimeError) as error:
        raise InputError(f"The index in {folder} is damaged: {first_line(error)}") from error


def check_present(folder: Path, parts: Iterable[str]) -> None:
    if missing := [name for name in parts if not (folder / name).exists()]:
        raise ValueError(f"{min(missing)} is missing.")


def write_models(
    folder: Path, dense: VectorIndex | None, retriever: Matcher | None, reranker: Matcher | None
) -> None:
    if dense:
        np.save(folder / VECTORS, dense.vectors)
        if dense.graph is not None:
            dense.save_graph(folder / _GRAPH)
    for name, matcher in {RETRIEVER: retriever, RERANKER: reranker}.items():
        if matcher:
            matcher.save(folder / name)


def read_models(
    folder: Path, parts: Collection[str]
) -> tuple[VectorIndex | None, Matcher | None, Matcher | None]:
    """The embeddings, the retriever and the reranker."""
    retriever = dense = None
    if RETRIEVER in parts:
        retriever = load(folder / RETRIEVER)
        dense = VectorIndex(read_array(folder / VECTORS, 2), folder / _GRAPH if _GRAPH in parts else None)
        if not isinstance(retriever, Embedder):
            raise ValueError(f"{VECTORS} and the retriever do not fit each other.")
    reranker = load(folder / RERANKER) if RERANKER in parts else None
    if reranker and awaits_statistics(reranker):
        raise ValueError(f"{RERANKER} has lost the statistics that were saved with it.")
    for matcher in (retriever, reranker):
        if matcher and not matcher.capabilities.costs_money:
            matcher.prepare()  # Load the weights now, since an update may later replace the folder.
    return dense, retriever, reranker
