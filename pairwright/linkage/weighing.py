"""Applying the model of rivals to a job's candidates, as the teacher's answers come in."""

from dataclasses import replace

import numpy as np

from pairwright.candidates.generators import CandidateGenerator
from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.scores import Floats
from pairwright.core.threads import in_threads
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.learning import MOST_DOUBTS, Doubts
from pairwright.linkage.matcher import LinkageMatcher
from pairwright.linkage.rivals import CandidateGraph, Priors, RivalModel, near
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep

_CONTENDS = -2.0
"""In a large job, a candidate with lower log-odds is no rival, unless it is a record's best."""


class Rivals:
    """With a teacher, the model of rivals is fitted again to the answers each time that it is used."""

    def __init__(self, job: LinkageJob, generator: CandidateGenerator, keep: Keep) -> None:
        self._job, self._generator = job, generator
        self._exclusive = np.stack(
            [(each.counts == 1) & (keep == "one-to-one") for each in job.records.rows], 1
        )
        self._overlaps: tuple[Indices, Floats] | None = None
        self._whole: tuple[Indices, CandidateGraph, Priors] | None = None
        """Of a large job: the places of the pairs that may count, their graph, and its priors."""

    def log_odds(self, pairs: Indices, logits: Floats, priors: Priors | None = None) -> Floats:
        matcher, graph = self._job.matcher, self._graph(pairs, logits)
        if self._job.teacher and isinstance(matcher, LinkageMatcher):
            matcher.rivals = matcher.rivals.fit(graph, self._job.answers.labels(pairs), priors)
        return self._model.log_odds(graph, priors)

    def doubts(self, scored: ScoredCandidates) -> Doubts:
        """In a large job, the matcher settles the screen's doubts first, and the teacher sees a part."""
        if not self._generator.is_large:
            return lambda: (scored.pairs, abs(self.log_odds(scored.pairs, scored.logits)))
        logits, count = scored.logits, len(self._job.records)
        live = (logits > _CONTENDS) | (self._job.answers.log_odds(scored.pairs) != 0)
        for best in in_threads(lambda records: best_within(records, logits, count=count), scored.pairs.T):
            live[best[best >= 0]] = True
        graph = self._graph(scored.pairs[places := np.flatnonzero(live)], logits[live])
        self._whole = places, graph, (priors := self._model.priors(graph))
        leads = self.final(scored.pairs, logits)
        scored.settle(leads=leads)
        logits, before = scored.logits, logits
        doubtful = np.zeros(len(places), dtype=bool)
        doubtful[np.argsort(abs(leads + logits - before)[places].astype(np.float32))[:MOST_DOUBTS]] = True
        part = near(graph, doubtful | (graph.answers != 0))
        pairs, logits, is_askable = graph.pairs[part], logits[places[part]], doubtful[part]
        return lambda: (pairs, np.where(is_askable, abs(self.log_odds(pairs, logits, priors)), np.inf))

    def final(self, pairs: Indices, logits: Floats) -> Floats:
        """Of all the candidates."""
        if self._whole is None:
            return self.log_odds(pairs, logits)
        places, graph, priors = self._whole
        found = np.minimum(logits, _CONTENDS) + _CONTENDS
        graph = replace(graph, logits=logits[places], answers=self._job.answers.log_odds(graph.pairs))
        found[places] = self._model.log_odds(graph, priors)
        return found

    @property
    def _model(self) -> RivalModel:
        return self._job.matcher.rivals if isinstance(self._job.matcher, LinkageMatcher) else RivalModel()

    def _graph(self, pairs: Indices, logits: Floats) -> CandidateGraph:
        if self._overlaps is None or self._overlaps[0] is not pairs:
            self._overlaps = pairs, self._generator.overlap(pairs).astype(float)
        answers = self._job.answers.log_odds(pairs)
        return CandidateGraph(pairs, logits, self._overlaps[1], answers, self._exclusive[pairs, [0, 1]])
