"""`index.json`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class KernelRidgeParams(BaseModel):
    """For the model of the intents."""

    meaning_share: float = Field(ge=0, le=1)
    """Of the kernel. The rest goes to shared terms."""
    penalty: float = Field(gt=0)


class Settings(BaseModel):
    """All that was chosen when the index was built. An update keeps it."""

    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = 1
    learns: bool = True
    recipe: KernelRidgeParams | None = None
    weights: dict[str, float] = {}
    """Of each ranking in the fusion."""
    reranker_weight: float = 0
    """Against that of the fused rankings together. At 0 the reranker is not asked."""
    score_from: Literal["retrieval", "reranker"] = "retrieval"
    threshold: float | None = None
    """A best score under it is no match."""
    documents: int | None = None
    """How many were saved. With `parts`, it shows that something is lost. Older indexes lack both."""
    parts: list[str] = []
