"""The parts of an index of passages, and their folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter

from pairwright.candidates.bm25 import Bm25
from pairwright.candidates.similar_terms import SimilarTerms
from pairwright.matchers.base import Matcher
from pairwright.matchers.manifest import read_array, read_json
from pairwright.search import folder as files
from pairwright.search.fusion import PHRASES, RERANKER
from pairwright.search.windows import Windows
from pairwright.storage.migrations import write_record
from pairwright.storage.outputs import replacing_folder
from pairwright.tables.corpus import Passage

_PASSAGES, _WINDOWS, _TERM_VECTORS = "passages.jsonl", "windows.npy", "term_vectors.npy"


@dataclass(frozen=True, eq=False)
class Parts:
    passages: Sequence[Passage]
    bm25: Bm25
    weights: Mapping[str, float]
    retriever: Matcher | None = None
    windows: Windows | None = None
    terms: SimilarTerms | None = None
    reranker: Matcher | None = None
    reranked: int = 0

    @property
    def fault(self) -> str | None:
        present = {
            "bm25": self.bm25,
            "dense": self.retriever,
            "terms": self.terms,
            PHRASES: True,
            RERANKER: self.reranked and self.reranker,
        }
        used = [name for name, weight in self.weights.items() if weight]
        if lacking := [name for name in used if not present.get(name)]:
            return f"'{lacking[0]}' has a weight, but the index has no such part."
        return None if "bm25" in used or "dense" in used else "neither bm25 nor dense has a weight."


class _Settings(BaseModel):
    """`index.json`."""

    model_config = ConfigDict(allow_inf_nan=False)

    holds: Literal["passages"] = "passages"
    weights: dict[str, float]
    reranked: NonNegativeInt
    documents: int
    """How many were saved. With `parts`, it detects a damaged folder."""
    parts: list[str]


def save_parts(parts: Parts, folder: Path) -> None:
    dump = TypeAdapter(Passage).dump_json
    with replacing_folder(folder, files.SETTINGS) as draft:
        with (draft / _PASSAGES).open("wb") as stream:
            stream.writelines(dump(each) + b"\n" for each in parts.passages)
        parts.bm25.save(draft)
        if windows := parts.windows:
            np.save(draft / _WINDOWS, np.stack([windows.owners, windows.ends]))
        if parts.terms:
            np.save(draft / _TERM_VECTORS, parts.terms.vectors)
        files.write_models(draft, windows.dense if windows else None, parts.retriever, parts.reranker)
        settings = _Settings(
            weights=dict(parts.weights), reranked=parts.reranked, documents=len(parts.passages),
            parts=sorted(path.name for path in draft.iterdir()),
        )  # fmt: skip
        write_record(draft / files.SETTINGS, settings)


def load_parts(folder: Path) -> Parts:
    with files.reading(folder, "passages", _Settings) as settings:
        files.check_present(folder, settings.parts)
        passages = read_json(folder / _PASSAGES, Passage, lines=True)
        if not passages or settings.documents != len(passages):
            raise ValueError(f"{_PASSAGES} does not hold the number of rows that were saved.")
        dense, retriever, reranker = files.read_models(folder, settings.parts)
        windows = Windows(dense, *read_array(folder / _WINDOWS, 2)[:2]) if dense else None
        if windows and not windows.fit(len(passages)):
            raise ValueError(f"{_PASSAGES}, {_WINDOWS} and {files.VECTORS} do not fit each other.")
        bm25 = Bm25.load(folder, len(passages))
        terms = (
            SimilarTerms(bm25, read_array(folder / _TERM_VECTORS, 2))
            if _TERM_VECTORS in settings.parts
            else None
        )
        parts = Parts(
            passages, bm25, settings.weights, retriever, windows, terms, reranker, settings.reranked
        )
        if fault := parts.fault:
            raise ValueError(f"in {files.SETTINGS}, {fault}")
        return parts
