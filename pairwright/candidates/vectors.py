"""Nearest neighbours among embeddings: exact for a few, through usearch's graph for many."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.ranking import Indices

Vectors = NDArray[np.float32]

MOST_WITHOUT_A_GRAPH = 20_000
_QUERIES_AT_ONCE = 1000


def centred(vectors: Vectors, centre: Vectors | float) -> Vectors:
    """Subtract `centre`, and normalise. Texts of one domain share a direction that carries no information."""
    moved = (vectors - centre) * vectors.any(axis=1, keepdims=True)  # Zeros stand for an unreadable text.
    return moved / np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-6)


class VectorIndex:
    def __init__(self, vectors: Vectors, saved_graph: Path | None = None) -> None:
        self.vectors = vectors
        # Only after scikit-learn, which `terms` imports. usearch holds its own copy of the C++ library,
        # and if that copy is loaded first, importing ONNX Runtime crashes the process.
        from usearch import index as usearch

        self.graph: Any = None
        if saved_graph:
            with suppress(ValueError, RuntimeError):
                self.graph = usearch.Index.restore(saved_graph.read_bytes())
            if self.graph is None or len(self.graph) != len(vectors):
                raise ValueError(f"{saved_graph.name} does not hold the graph of the vectors.")
        elif len(vectors) > MOST_WITHOUT_A_GRAPH:
            self.graph = usearch.Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
            # On one thread the graph is the same every time, and so a rerun asks an LLM about the same pairs.
            self.graph.add(np.arange(len(vectors)), vectors, threads=1)

    def save_graph(self, path: Path) -> None:
        """Through bytes, as it is read, since on Windows usearch opens only paths in ASCII."""
        path.write_bytes(self.graph.save())

    def nearest(self, queries: Vectors, count: int) -> list[Indices]:
        """For each query, the nearest first."""
        count = min(count, len(self.vectors))
        blocks = (queries[i : i + _QUERIES_AT_ONCE] for i in range(0, len(queries), _QUERIES_AT_ONCE))
        return [
            indices[np.lexsort((indices, -(self.vectors[indices] @ query)))]
            for block in blocks
            for query, indices in zip(block, self._unsorted_nearest(block, count), strict=True)
        ]

    def _unsorted_nearest(self, queries: Vectors, count: int) -> list[Indices]:
        if self.graph is None:
            # BLAS's threads would keep the cores from the model that embeds a service's next query.
            is_alone = len(queries) == 1
            cosines = np.einsum("qd,vd->qv", queries, self.vectors) if is_alone else queries @ self.vectors.T
            return list(np.argpartition(cosines, -count, axis=1)[:, -count:])
        found = self.graph.search(queries, count)
        return [each.keys.astype(np.int64) for each in ([found] if len(queries) == 1 else found)]
