"""`index.json`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class KernelRidgeParams(BaseModel):
    """The intent classifier's hyperparameters."""

    meaning_share: float = Field(ge=0, le=1)
    """The embeddings' share of the kernel. TF-IDF has the rest."""
    penalty: float = Field(gt=0)


class Settings(BaseModel):
    """All that was chosen when the index was built. An update keeps it."""

    model_config = ConfigDict(allow_inf_nan=False)

    learns: bool = True
    recipe: KernelRidgeParams | None = None
    weights: dict[str, float] = {}
    """The weight of each ranking in the fusion."""
    reranker_weight: float = 0
    """From 0 to 1; retrieval has the rest. At 0 the reranker is not called."""
    score_from: Literal["retrieval", "reranker"] = "retrieval"
    threshold: float | None = None
    """A best score under it is no match."""
    unanswerable_margin: float | None = None
    """A query is also no match if it is closer, by more than this, to a dev query that has no answer."""
    doubt_threshold: float | None = None
    """A match is doubtful unless its score times the query's `known_share` is above it.

    With None, no match is.
    """
    documents: int = 0
    """How many were saved. With `parts`, it detects a damaged folder."""
    parts: list[str] = []
