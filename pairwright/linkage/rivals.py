"""Weighing each candidate link against its rivals: the other candidates of its left and its right record.

It is belief propagation. A record's first link gets a bonus that grows with the share of records that have a
partner. A further link gets a penalty that grows as such links are rare. Both shares are estimated from the
tables at hand, so a saved model also suits tables in which fewer rows have a partner.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from scipy.optimize import minimize
from scipy.special import expit

from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats
from pairwright.linkage.evidence import TEACHER_ERROR

_PASSES, _ESTIMATES = 3, 3
_RAREST = 0.03  # Neither share is trusted below this.
_FORBIDDEN = -12.0
_HOPELESS = -8.0
_PRIOR_SPREADS = np.array([0.3, 3.0, 1.5, 1.5, 1.5])


@dataclass(frozen=True)
class CandidateGraph:
    """Each array has one entry for each candidate."""

    pairs: Indices
    logits: Floats
    overlaps: Floats
    answers: Floats
    """The log-odds that the teacher and gold labels add."""
    exclusive: NDArray[np.bool_]
    """A column for each side: whether that record may have only one link."""

    def __getitem__(self, chosen: Indices) -> "CandidateGraph":
        return CandidateGraph(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @cached_property
    def records(self) -> list[Indices]:
        """For each side. A few records of a large table are numbered anew, so that counting is quick."""
        is_sparse = len(self.pairs) < self.pairs.max(initial=0) // 10
        return [
            np.unique(each, return_inverse=True)[1] if is_sparse else each.copy() for each in self.pairs.T
        ]


@dataclass(frozen=True)
class Priors:
    """The log-odds that a record's first link gets, and that a further one gets, for each side."""

    first: tuple[float, float] = (0.0, 0.0)
    further: tuple[float, float] = (0.0, 0.0)
    usual_overlap: float = 0.0


class RivalModel(BaseModel):
    """The defaults serve a matcher without labels."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    slope: float = 1.0
    overlap_weight: float = 3.0
    offset: float = 0.0
    further_left: float = 0.0
    further_right: float = 0.0

    def log_odds(self, graph: CandidateGraph, priors: Priors | None = None) -> Floats:
        """Of each candidate being a link, given everything."""
        return _propagate(self, graph, priors or self.priors(graph)) + graph.answers

    def fit(self, graph: CandidateGraph, labels: Floats, priors: Priors | None = None) -> "RivalModel":
        """`labels` is NaN for most candidates. The logits of the others must be from held-out predictions."""
        places = near(graph, ~np.isnan(labels))
        priors, graph, labels = priors or self.priors(graph), graph[places], labels[places]
        known = ~np.isnan(labels)
        names = list(RivalModel.model_fields)
        defaults = np.array([RivalModel.model_fields[name].default for name in names])

        def model(steps: Floats) -> RivalModel:
            return RivalModel(**dict(zip(names, defaults + steps * _PRIOR_SPREADS, strict=True)))

        def loss(steps: Floats) -> float:
            match = expit(_propagate(model(steps), graph, priors)[known])
            said = TEACHER_ERROR + (1 - 2 * TEACHER_ERROR) * match
            return steps @ steps / 2 - labels[known] @ np.log(said) - (1 - labels[known]) @ np.log(1 - said)

        start = (np.array([getattr(self, name) for name in names]) - defaults) / _PRIOR_SPREADS
        bounds = [(-2.5, 4), *[(-4, 4)] * (len(names) - 1)]
        return model(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4}).x)

    def priors(self, graph: CandidateGraph) -> Priors:
        accepted = graph.logits + graph.answers >= 0
        priors = Priors(usual_overlap=float(graph.overlaps[accepted].mean()) if accepted.any() else 1.0)
        for _ in range(_ESTIMATES):
            chances = expit(_propagate(self, graph, priors) + graph.answers)
            (a, b), (c, d) = (_shares(records, chances) for records in graph.records)
            priors = replace(priors, first=(-np.log(a), -np.log(c)), further=(np.log(b), np.log(d)))
        return priors


def _propagate(model: RivalModel, graph: CandidateGraph, priors: Priors) -> Floats:
    """Without each candidate's own answer, which only its rivals hear of."""
    overlaps = graph.overlaps - priors.usual_overlap
    own = model.slope * graph.logits + model.overlap_weight * overlaps + model.offset
    messages = [np.full(len(own), first) for first in priors.first]
    sides = []
    for side, learned in enumerate((model.further_left, model.further_right)):
        first = priors.first[side]
        further = np.where(graph.exclusive[:, side], _FORBIDDEN, min(priors.further[side] + learned, first))
        sides.append((first, own + graph.answers + further, np.exp(first - further), graph.records[side]))
    for _ in range(_PASSES):
        for side, (first, as_further, bonus, records) in enumerate(sides):
            strengths = np.log1p(np.exp(np.minimum(as_further + messages[1 - side], 500)))
            rivals = np.clip(np.bincount(records, strengths)[records] - strengths, 0, 50)
            messages[side] = first + rivals - np.log1p(bonus * np.expm1(rivals))
    return own + messages[0] + messages[1]


def _shares(records: Indices, chances: Floats) -> tuple[float, float]:
    """The share of records that have no link, and the share of links that are not their record's first."""
    expected = np.bincount(records, chances)[np.bincount(records) > 0]
    linked = np.minimum(expected, 1).sum()
    alone, further = 1 - linked / (len(expected) + 2), 1 - linked / (expected.sum() + 2)
    return max(alone, _RAREST), max(further, _RAREST)


def near(graph: CandidateGraph, chosen: NDArray[np.bool_]) -> Indices:
    """The chosen candidates, their rivals, and the rivals of those."""
    for _ in range(2):
        touched = [np.isin(records, records[chosen], kind="table") for records in graph.records]
        chosen = chosen | (touched[0] | touched[1]) & (graph.logits > _HOPELESS)
    return np.flatnonzero(chosen)
