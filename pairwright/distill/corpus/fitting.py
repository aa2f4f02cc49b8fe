"""Measuring rankings on the held-out queries, and fitting the fusion's weights to them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats
from pairwright.distill.corpus.labels import Labels
from pairwright.eval.retrieval import SHOWN, query_metrics
from pairwright.eval.statistics import paired_means
from pairwright.search.fusion import PHRASES, Candidates

Weights = Mapping[str, float]

FEWEST_QUERIES = 10
_ENOUGH_LOGGED, _MOST_QUERIES = 20, 500
_FITTED_ON = 20
"""Of each query's first candidates."""
_LEAST_SHARE = 0.1
"""Of BM25 and of the retriever, which would propose no candidates without a weight."""
_MOST_FOR_PHRASES = 0.1
"""On written queries. A writer repeats a passage's wording, and people who have not read it do not."""
_PULL = 1.0


class HeldOut:
    """Real queries decide alone where there are enough of them."""

    def __init__(self, labels: Labels) -> None:
        logged = [query for query in labels.held_out if query.source is None]
        self.queries = (logged if len(logged) >= _ENOUGH_LOGGED else labels.held_out)[-_MOST_QUERIES:]
        self.qrels = labels.qrels(self.queries)
        self.texts = list(self.qrels)
        self.written = any(query.source for query in self.queries)
        unit_of = {query.text: query.source or query.text for query in self.queries}
        self.units = np.unique([unit_of[text] for text in self.texts], return_inverse=True)[1]
        """The queries of one passage are not independent."""
        self._judged = {
            query.text: [row for name in labels.of[query] for row in labels.corpus.rows[name]]
            for query in logged
        }
        self._ids = [each.id for each in labels.corpus.passages]

    def _is_known(self, query: str, rows: Indices) -> NDArray[np.bool_]:
        """A real query may have many matches. Counting the unjudged as wrong would favour the old index."""
        return np.isin(rows, self._judged[query]) if query in self._judged else np.ones(len(rows), bool)

    def ndcg(self, found: Sequence[Candidates], weights: Weights) -> Floats:
        ranked = (each.ranked(weights)[0] for each in found)
        known = (rows[self._is_known(text, rows)] for text, rows in zip(self.texts, ranked, strict=True))
        rankings = [[self._ids[row] for row in rows[:SHOWN]] for rows in known]
        return query_metrics(rankings, list(self.qrels.values()))[:, 0]

    def helps(self, new: Floats, old: Floats, *, proven: bool = False) -> bool:
        """Written queries are no sample of real ones, so a gain on them must exceed its standard error.

        A `proven` part has passed that test in another trial, and needs only a gain.
        """
        test = paired_means(new, old, self.units)
        return test.difference > (test.standard_error if self.written and not proven else 0) + 1e-9

    def fit_weights(self, found: Sequence[Candidates], prior: Weights) -> dict[str, float]:
        """By the likelihood that each match outranks the non-matches, which is steadier than nDCG.

        Written queries share their passages' words, so they move the weights only half way from `prior`.
        """
        names, gaps = list(prior), []
        for each, (text, grades) in zip(found, self.qrels.items(), strict=True):
            depth = min(_FITTED_ON, *(len(each.signals[name]) for name in names))
            signals = np.stack([each.signals[name][:depth] for name in names], axis=1)
            is_match = np.array([self._ids[row] in grades for row in each.rows[:depth]], dtype=bool)
            is_rival = ~is_match & self._is_known(text, each.rows[:depth])
            if is_match.any() and is_rival.any():
                gaps.append(signals[None, is_rival] - signals[is_match, None])
        usual = _shares(np.array(list(prior.values())))

        def loss(weights: Floats) -> float:
            misfit = sum(np.logaddexp(0, np.logaddexp.reduce(each @ weights, axis=1)).mean() for each in gaps)
            return float(misfit + _PULL * np.square(weights - usual).sum())

        shares = _shares(minimize(loss, usual, bounds=[(1e-3, None)] * len(names)).x)
        least = [_LEAST_SHARE if name in ("bm25", "dense") else 0 for name in names]
        if self.written:
            most = [_MOST_FOR_PHRASES if name == PHRASES else 1 for name in names]
            shares = np.minimum((shares + usual) / 2, most)
        shares = np.maximum(shares, least)
        return dict(zip(names, _shares(shares).round(3).tolist(), strict=True))


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum()
