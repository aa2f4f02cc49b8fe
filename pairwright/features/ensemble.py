"""Learning from comparisons: the mean of a logistic regression's logits and boosted trees' logits."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pairwright.features.comparer import Comparer, Comparisons
from pairwright.features.linear import WordModel, fit_linear
from pairwright.features.terms import Array
from pairwright.features.trees import Trees
from pairwright.matchers.calibration import probabilities_of

_PENALTY = 10.0
_PRIOR_SPREAD = 3.0  # the standard deviation of the logits before any label
# The z-scores from which further inputs are used. In records, single words mostly recall the training
# records and the teacher's mistakes, so they need far stronger evidence than in sentences.
_DIRECTED_Z, _TEXT_WORDS_Z, _RECORD_WORDS_Z = 5, 3, 10
_COSINE_WORTH = 4  # one cosine stands against many comparisons of spelling, which repeat each other
_INTERCEPT = 10.0  # a large constant input, so that the penalty hardly holds the intercept back


@dataclass(frozen=True)
class Ensemble:
    """Its inputs are the symmetric comparisons, the cosine, the directed ones and the word model's scores."""

    directed: bool
    words: WordModel
    means: Array
    coefficients: Array  # by input and output, for inputs less their means
    intercepts: Array
    trees: Trees

    @classmethod
    def fit(
        cls,
        comparer: Comparer,
        pairs: Comparisons,
        targets: Array,
        weights: Array,
        directed: bool | None,
        seed: int,
    ) -> Self:
        """With `directed=None`, the labels decide."""
        outputs = targets.shape[1]
        binary = outputs == 1
        signs = np.array([column.sign for column in comparer.columns[0]])
        if pairs.cosines is not None:
            signs = np.append(signs, _COSINE_WORTH)
        inputs = _inputs(pairs, False)
        linear = _Regression(inputs, signs, targets, weights)
        if directed is None:
            strongest = abs(linear.evidence(np.nan_to_num(pairs.directed)[:, :, None])).max()
            directed = not binary or bool(strongest > _DIRECTED_Z)
        if directed:
            inputs, signs = _inputs(pairs, True), np.pad(signs, (0, pairs.directed.shape[1]))
            linear = _Regression(inputs, signs, targets, weights)

        words, scores = WordModel.fit(pairs.terms, targets, weights, linear.logits, seed)
        needed = _TEXT_WORDS_Z if len(comparer.fields) == 1 else _RECORD_WORDS_Z
        if linear.evidence(scores[:, None, :])[0] <= needed:
            words, scores = WordModel(words.terms[:0], words.coefficients[:0]), scores * 0
        of_words = fit_linear(scores, targets, weights, 1.0, offsets=linear.logits, prior=np.eye(outputs) / 2)

        rate = (weights @ targets + 0.5) / (weights.sum() + 1)
        start = np.log(rate / (1 - rate) if binary else rate)
        inputs, signs = (
            np.hstack([inputs, scores], dtype=np.float32),
            np.append(np.sign(signs), [1] * outputs),
        )
        trees = Trees.fit(inputs, signs, targets, weights, start, seed)
        means, coefficients = np.pad(linear.means, (0, outputs)), np.vstack([linear.coefficients, of_words])
        return cls(directed, words, means, coefficients, linear.intercepts + start, trees)

    def predict(self, pairs: Comparisons) -> Array:
        inputs = self._all_inputs(pairs)
        # Unlike a matrix product, einsum rounds a row in the same way whatever the other rows are.
        linear = np.einsum("pi,io->po", _centred(inputs, self.means), self.coefficients)
        return probabilities_of((linear + self.intercepts + self.trees.logits(inputs)) / 2)

    def contributions(self, pairs: Comparisons) -> Array:
        """How far each input moved each logit from that of an average pair: by pair, input and output."""
        inputs = self._all_inputs(pairs)
        linear = _centred(inputs, self.means)[:, :, None] * self.coefficients
        return (linear + self.trees.contributions(inputs)) / 2

    def _all_inputs(self, pairs: Comparisons) -> Array:
        return np.hstack([_inputs(pairs, self.directed), self.words.score(pairs.terms)], dtype=np.float32)


def _inputs(pairs: Comparisons, directed: bool) -> Array:
    cosines = [] if pairs.cosines is None else [pairs.cosines[:, None]]
    return np.hstack([pairs.symmetric, *cosines, *([pairs.directed] if directed else [])], dtype=np.float32)


def _centred(inputs: Array, means: Array) -> Array:
    """A comparison that could not be made counts as an average one."""
    return np.where(np.isnan(inputs), 0, inputs - means)


class _Regression:
    """It starts from the belief that alike records match, which carries it where labels are few.

    An input whose sign is above 1 counts that many times, and the penalty holds it back less.
    """

    def __init__(self, inputs: Array, signs: Array, targets: Array, weights: Array) -> None:
        counts = np.maximum((~np.isnan(inputs)).sum(axis=0), 1)
        self.means = np.nansum(inputs, axis=0, dtype=float) / counts
        centred = _centred(inputs, self.means)
        scales = (np.sqrt((centred**2).sum(axis=0) / counts) + 0.05) / np.maximum(abs(signs), 1)
        scaled = np.column_stack([centred / scales, np.full(len(inputs), _INTERCEPT)])
        signs = np.append(signs, 0) * (targets.shape[1] == 1)
        prior = _PRIOR_SPREAD * signs / max((scaled @ signs).std(), np.sqrt(abs(signs).sum()), 1)
        fitted = fit_linear(scaled, targets, weights, _PENALTY, prior=prior[:, None])
        self.coefficients, self.intercepts = fitted[:-1] / scales[:, None], fitted[-1] * _INTERCEPT
        self.logits = scaled @ fitted
        self.residuals = weights[:, None] * (targets - probabilities_of(self.logits))

    def evidence(self, candidates: Array) -> Array:
        """For each further input, by pair, input and output: the z-score of its link with the residuals."""
        products = (candidates * self.residuals[:, None, :]).sum(axis=2)
        return products.sum(axis=0) / np.sqrt((products**2).sum(axis=0) + 1e-9)
