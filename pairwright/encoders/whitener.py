"""BERT-whitening (Su et al., 2021): centre the embeddings, and give every direction the same variance."""

from dataclasses import dataclass

import numpy as np

from pairwright.encoders.outputs import Vectors

FEWEST_TEXTS = 20
_TEXTS_PER_DIRECTION = 4
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Whitener:
    mean: Vectors
    kernel: Vectors

    @classmethod
    def fit(cls, vectors: Vectors, dimensions: int | None) -> "Whitener":
        """Keeps the `dimensions` of most variance. Too few texts leave the vectors as they are."""
        count, size = vectors.shape
        if count < FEWEST_TEXTS or not np.ptp(vectors, axis=0).any():
            return cls(np.zeros(size, dtype=np.float32), np.eye(size, dtype=np.float32)[:, :dimensions])
        variances, directions = np.linalg.eigh(np.cov(vectors, rowvar=False))
        variances, directions = variances[::-1], directions[:, ::-1]
        # Few texts, or layer norm, leave some variances near 0, and dividing by those amplifies noise.
        floor = max(
            variances[min(count // _TEXTS_PER_DIRECTION, size - 1)], _LEAST_VARIANCE * variances.mean()
        )
        kernel = directions / np.sqrt(np.maximum(variances, floor))
        return cls(vectors.mean(axis=0), np.ascontiguousarray(kernel[:, :dimensions], dtype=np.float32))

    def __call__(self, vectors: Vectors) -> Vectors:
        return (vectors - self.mean) @ self.kernel
