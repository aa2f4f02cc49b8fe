"""What a kind can do. Callers ask this, never the kind's name or its options."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import BatchScores, Scores
from pairwright.core.usage import Estimate


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    trains: bool = False
    """`fit` trains a model on the labels. It then needs dev pairs apart from its training pairs."""
    learns_classes: bool = False
    learns_from: Literal["labels", "matches", "texts"] = "labels"
    """The least that `fit` needs: both classes, matches alone, or texts without labels."""
    frozen: bool = False
    """It can learn no more, as an export cannot."""
    gives_probabilities: bool = False
    scale: tuple[float, float] | None = None
    """Its score is a grade on this scale, scaled to 0..1. As a teacher, it then teaches grades."""
    costs_money: bool = False
    """Its scores come with a bill, rather than from this machine's time."""
    uses_prompts: bool = False
    lexical: bool = False
    """It sees only the characters that two texts share."""
    constant: bool = False
    """It gives every pair the same score."""
    answers_at_once: bool = True
    exportable: bool = False
    """`export` can convert it, or the encoders in it, to ONNX."""
    distributable: bool = True
    """Copies of it can score on Ray's workers."""
    accelerators: int = 0
    """How many GPUs one copy can use."""


@runtime_checkable
class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of unit length for each text, and of zeros for one that the model cannot read."""


@runtime_checkable
class SearchEmbedder(Embedder, Protocol):
    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """With the model's prefix for a query."""

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """With the model's prefix for a document."""


@runtime_checkable
class CutsDocuments(Protocol):
    def cuts_documents(self, texts: Sequence[str]) -> list[bool]:
        """Whether each is too long to be embedded whole."""


@runtime_checkable
class EstimatesCost(Protocol):
    def estimate(self, pairs: Iterable[Pair], run: Run) -> Estimate:
        """What scoring these pairs would newly use up. It sends nothing."""


@runtime_checkable
class EstimatesTraining(Protocol):
    def training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """How long `fit` would take on `count` pairs like these, if no time limit ended it."""


@runtime_checkable
class ReportsLatency(Protocol):
    def latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """The median seconds for one pair, where timing `score_batch` would be wrong or cost money."""


@runtime_checkable
class ReportsNotes(Protocol):
    def notes(self, scores: Scores) -> list[str]:
        """What a report should say about these scores."""


@runtime_checkable
class NamesModelFolder(Protocol):
    def model_folder(self) -> Path | None:
        """A model's folder on this machine, which the saved matcher names but does not hold."""


@runtime_checkable
class ReadsSavedMatchers(Protocol):
    def saved_matchers(self) -> list[Path]:
        """The folders that its options name and that `fit` reads. No output may replace them."""


@runtime_checkable
class Explains(Protocol):
    def explain(self, pairs: Sequence[Pair]) -> list[str]:
        """For each pair, what moved its score most, in one line."""


@runtime_checkable
class ScoresTexts(Protocol):
    def score_texts(self, left: Sequence[str], right: Sequence[str]) -> BatchScores:
        """As `score_batch`, for any number of plain texts. It saves making a `Pair` for each row."""


@runtime_checkable
class UsesPool(Protocol):
    def use_pool(self, pairs: Sequence[Pair]) -> None:
        """Unlabelled pairs, which the next `fit` may learn from."""
