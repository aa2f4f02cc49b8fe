"""Everything that one `distill` is told, and the names of what it writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pairwright.active.teacher import FEWEST_LABELS
from pairwright.core.errors import InputError
from pairwright.core.messages import check_language
from pairwright.core.metrics import DecisionMetric
from pairwright.core.rules import Rules
from pairwright.core.text import Language
from pairwright.eval.comparison import check_metric
from pairwright.eval.costs import Rates
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source

POOL, LABELS, ROUNDS, HISTORY = "pool.jsonl", "labels.jsonl", "rounds.json", "history.json"
EDITS = "edits.json"
QUERIES, TEACHING = "queries.jsonl", "teaching.json"
STUDENT, INDEX, RETRIEVER, PREVIOUS, CANDIDATE = "student", "index", "retriever", "previous", "candidate"
TRAINING = ".unfinished-training"
SUBFOLDERS = (STUDENT, INDEX, RETRIEVER, PREVIOUS, CANDIDATE, TRAINING)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every subject is told."""

    folder: Path
    teacher: Matcher
    student: MatcherLike | None
    retriever: MatcherLike | None
    budget: float | None
    max_labels: int | None
    currency: str | None
    hour_price: float | None
    language: Language | None = None
    columns: Columns | None
    retry_failed: bool

    def __post_init__(self) -> None:
        if self.max_labels is not None and self.max_labels < FEWEST_LABELS:
            raise InputError(f"--max-labels must be at least {FEWEST_LABELS}, not {self.max_labels}.")
        check_language(self.language)
        Rates.settle(self.currency, self.hour_price)


@dataclass(frozen=True, kw_only=True)
class DistillSettings(Settings):
    pool: Source
    dev: Source | None
    test: Source | None
    gold: Sequence[Source]
    catalogue: Source | None
    select: Literal["active", "random"] | None
    metric: DecisionMetric | None
    never_match: Rules | None = None
    """None keeps those of the last run."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.select not in (None, "active", "random"):
            raise InputError(f"Unknown selection '{self.select}'. Choose from: active, random.")
        if self.retriever is not None and self.catalogue is None:
            raise InputError("--retriever finds a text's entries in a catalogue, so it needs --catalogue.")
        check_metric(self.metric)


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Settings):
    """The `student` is the reranker."""

    corpus: Source
    queries: Source | None
    qrels: Source | None
    writer: Matcher | None
    seconds: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (math.isfinite(self.seconds) and self.seconds >= 0):
            raise InputError(f"--time must be 0 or more seconds, not {self.seconds:g}.")
        if self.qrels is not None and self.queries is None:
            raise InputError("--qrels judges the queries of a file. Name that file too, before the flags.")
