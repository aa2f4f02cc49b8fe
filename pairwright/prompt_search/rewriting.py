"""Rewriting a prompt from its mistakes, with GEPA (Agrawal et al., 2025).

GEPA keeps the wordings that are best on some pair, and picks one to improve. A new wording answers a few
pairs, and all of them only if it does better there. Nothing is stored: a rerun makes the same choices, and
so finds its answers in the ledger.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.prompt_search.candidate import PromptCandidate, are_right, pair_losses
from pairwright.prompt_search.critic import (
    MISTAKES_SHOWN,
    RIGHT_SHOWN,
    Case,
    Critic,
    critic_request,
    instructions_in,
    reworded,
    wording_for,
)
from pairwright.prompts.template import Template

_PART = "instructions"
_OTHERS_TRIED = 16
"""Pairs that the parent gets right. Without them, a wording that only leans the other way would pass."""


@dataclass
class Rewrite:
    candidate: PromptCandidate
    template: Template
    text: str
    parent: str
    parent_text: str
    pairs: int = 0
    fixed: int = 0
    broken: int = 0


class Rewriting:
    """It is GEPA's adapter, and also picks the parent and the pairs. An instance is a row of `tuning`."""

    def __init__(self, base: PromptCandidate, tuning: list[Pair], critic: Critic, run: Run) -> None:
        self._base, self._tuning, self._critic, self._run = base, tuning, critic, run
        self._wording = wording_for(base.matcher, tuning)
        self._candidates = {self._wording.text: base}
        self._parent = self._wording.text
        self._wrong: list[int] = []
        self._right: list[int] = []
        self._random = random.Random(0)
        self._error: Exception | None = None
        self._reply_errors: list[str | None] = []
        self.rewrites: list[Rewrite] = []
        self.usage = Usage()
        """Beyond that of the candidates' own scores."""

    def search(self) -> list[PromptCandidate]:
        """Returns the rewrites that have answered every pair."""
        from gepa.api import optimize
        from gepa.strategies.candidate_selector import ParetoCandidateSelector

        self._selector = ParetoCandidateSelector(self._random)
        own: Any = self
        silent: Any = SimpleNamespace(log=log.debug)
        optimize(
            {_PART: self._wording.text}, list(range(len(self._tuning))), adapter=own, batch_sampler=own,
            candidate_selection_strategy=own, stop_callbacks=self._is_done, logger=silent,
            skip_perfect_score=False, track_best_outputs=False,
        )  # fmt: skip
        if self._error:
            raise self._error
        if self._reply_errors and all(self._reply_errors):
            raise InputError(f"The critic {self._critic.llm.name} wrote nothing: {self._reply_errors[0]}")
        return [each.candidate for each in self.rewrites if each.candidate.seen]

    def _is_done(self, gepa_state: Any) -> bool:
        finished = (each for each in self._candidates.values() if each.seen)
        is_perfect = not has_grades(self._tuning) and any(
            are_right(c.scores, self._tuning).all() for c in finished
        )
        return bool(self._error) or is_perfect or gepa_state.i + 1 >= self._critic.rewrites

    def select_candidate_idx(self, state: Any) -> int:
        index = self._selector.select_candidate_idx(state)
        self._parent = state.program_candidates[index][_PART]
        return index

    def next_minibatch_ids(self, loader: Any, state: Any) -> list[int]:
        parent = self._candidates[self._parent]
        is_right = are_right(parent.scores, self._tuning)
        if has_grades(self._tuning):
            losses = parent.losses(self._tuning)
            is_right = losses <= np.quantile(losses, 0.75)
        wrong, right = (np.flatnonzero(each).tolist() for each in (~is_right, is_right))
        self._wrong = self._random.sample(wrong, min(MISTAKES_SHOWN, len(wrong)))
        self._right = self._random.sample(right, min(_OTHERS_TRIED, len(right)))
        return [*self._wrong, *self._right]

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        asked, parent = self._candidates[candidate[_PART]], self._candidates[self._parent]
        pairs = [self._tuning[row] for row in batch]
        if len(batch) == len(self._tuning):
            asked.advance(self._tuning, self._run)
        if asked.seen:
            scores = _rows(asked.scores, batch)
        else:  # These pairs are too few, and too hard, to calibrate on.
            asked.matcher.calibration = parent.matcher.calibration
            scores = self._scored(asked.matcher, pairs)
        if self.rewrites and asked is (new := self.rewrites[-1]).candidate and asked is not parent:
            now, before = are_right(scores, pairs), are_right(_rows(parent.scores, batch), pairs)
            new.pairs, new.fixed, new.broken = (
                len(pairs),
                int((now & ~before).sum()),
                int((before & ~now).sum()),
            )
            log.info(
                f"Rewrite {len(self.rewrites)} fixed {new.fixed} and broke {new.broken} of {new.pairs} pairs."
            )
        return EvaluationBatch(
            outputs=batch, scores=(1 - pair_losses(scores, pairs)).tolist(), trajectories=batch
        )

    def make_reflective_dataset(self, candidate: dict[str, str], eval_batch: Any, parts: list[str]) -> Any:
        return {_PART: []}  # The cases cost money, and GEPA would swallow a stop that is raised here.

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Mapping[str, Any], parts: list[str]
    ) -> Any:
        try:
            text = self._proposal()
            if not text or text in self._candidates:
                return {}
            matcher = reworded(self._base.matcher, self._wording, text)
            template = matcher.templates[self._base.matcher.templates.index(self._wording.template)]
        except Exception as error:  # GEPA would swallow it, and ask again.
            self._error = error
            return {}
        new = PromptCandidate(message("tuning.rewrite", number=len(self.rewrites) + 1), matcher)
        self.rewrites.append(Rewrite(new, template, text, self._candidates[self._parent].name, self._parent))
        self._candidates[text] = new
        return {_PART: text}

    def _proposal(self) -> str:
        parent = self._candidates[self._parent]
        wrong, right = (self._cases(parent, rows) for rows in (self._wrong, self._right[:RIGHT_SHOWN]))
        if not (parent.matcher.gives_reasons or parent.scores.reasons):
            asked = self._scored(parent.matcher.with_reasons(), [case.pair for case in wrong])
            reasons = asked.reasons or [None] * len(wrong)
            wrong = [replace(case, reason=reason) for case, reason in zip(wrong, reasons, strict=True)]
        failed = [
            each.text
            for each in self.rewrites
            if each.parent_text == self._parent and each.fixed <= each.broken
        ]
        request = critic_request(self._wording.template, self._parent, wrong, right, failed)
        written = self._critic.llm.write([request], run=self._run)
        self.usage += written.usage
        self._run.raise_if_stopped()
        self._reply_errors += written.errors
        return instructions_in(written.texts[0] or "")

    def _cases(self, parent: PromptCandidate, rows: Sequence[int]) -> list[Case]:
        scores = parent.scores
        said = scores.scores.tolist() if parent.matcher.capabilities.scale else scores.predicted
        reasons = scores.reasons or [None] * len(scores)
        return [
            Case(self._tuning[row], None if scores.errors[row] else said[row], reasons[row]) for row in rows
        ]

    def _scored(self, matcher: LlmMatcher, pairs: list[Pair]) -> Scores:
        scores = matcher.score(pairs, run=self._run)
        self.usage += scores.usage
        self._run.raise_if_stopped()
        return scores


def _rows(scores: Scores, rows: list[int]) -> Scores:
    table = scores.probabilities
    return Scores(
        scores=scores.scores[rows],
        errors=[scores.errors[row] for row in rows],
        predicted=[scores.predicted[row] for row in rows],
        classes=scores.classes,
        probabilities=None if table is None else table[rows],
    )
