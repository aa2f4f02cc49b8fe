"""Asking the teacher, within `--max-labels` and `--budget`, which cover every answer of a job."""

from bisect import bisect_right
from collections.abc import Sequence

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run, stopped_by
from pairwright.core.usage import Usage, counted, spending
from pairwright.linkage.evidence import RecordPair
from pairwright.linkage.records import DistinctRecords
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike, load
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.scoring import billed, estimate_of, match_probabilities, score_with_progress

_PROMPT = "same_entity"


def asked_about_things(given: MatcherLike, loaded: Matcher) -> Matcher:
    """An LLM compares records and names as things, unless its spec names a prompt."""
    has_prompt = loaded.folder or "prompt" in loaded.spec.options
    if loaded.capabilities.uses_prompts and not (has_prompt or isinstance(given, Matcher)):
        log.info(f"{loaded.name} gets the prompt {_PROMPT}. prompt= in its spec names another.")
        return load(given, prompt=_PROMPT)
    return loaded


class Teacher:
    """A `share` says how much of both caps may be used up once a step is over."""

    def __init__(self, matcher: Matcher, records: DistinctRecords, most: int, run: Run) -> None:
        self.matcher, self.most, self._records, self._run = matcher, most, records, run
        self.asked: set[RecordPair] = set()
        self.failures: dict[RecordPair, str] = {}
        self.usage = Usage()
        self._over_budget = False

    def room(self, share: float) -> int:
        return 0 if self._run.stop else max(int(share * self.most) - len(self.asked), 0)

    def affordable(self, pairs: Sequence[RecordPair], share: float) -> int:
        """How many of the first `pairs` the caps allow. Answers in the ledger cost nothing."""
        allowed = self.as_pairs(pairs[: self.room(share)])
        if self._run.budget is None:
            return len(allowed)
        money = max(share * self._run.budget - (self.usage.spent or 0), 0)

        def cost(count: int) -> float:
            return estimate_of(self.matcher, allowed[:count], self._run).cost or 0

        if cost(len(allowed)) <= money:
            return len(allowed)
        self._over_budget = True
        return bisect_right(range(1, len(allowed)), money, key=cost)

    def ask(self, pairs: Sequence[RecordPair]) -> dict[RecordPair, float]:
        """The probability of a match, for each pair that got an answer."""
        scores = score_with_progress(self.matcher, self.as_pairs(pairs), self._run, "Asking the teacher")
        self.usage += billed(self.matcher, scores.usage)
        answers = {}
        for pair, answer, error in zip(
            pairs, match_probabilities(scores).tolist(), scores.errors, strict=True
        ):
            if not error:
                answers[pair] = answer
            elif not self._run.stop:
                self.failures[pair] = error
        self.asked |= {*answers, *self.failures}
        return answers

    def as_pairs(self, pairs: Sequence[RecordPair]) -> list[Pair]:
        return [self._records.pair(a, b) for a, b in pairs]

    @property
    def answered(self) -> int:
        return len(self.asked) - len(self.failures)

    @property
    def provenance(self) -> TrainingRecord:
        record = TrainingRecord(teacher=self.matcher.name, labels=self.answered)
        return record | TrainingRecord.of_labels(self.usage)

    def first_failure(self) -> str:
        pair, error = next(iter(self.failures.items()))
        return f"{self._records.place(*pair)}: {error}"

    def log_summary(self) -> None:
        limit = " The budget allowed no more." if self._over_budget else ""
        log.info(
            f"The teacher gave {counted(self.answered, 'answer')}. {spending(self.usage)}{limit}".strip()
        )
        if self.failures:
            log.warning(
                f"{counted(len(self.failures), 'pair')} got no answer from the teacher. "
                f"The first is {self.first_failure()}"
            )

    @property
    def was_cut_short(self) -> bool:
        """The job is planned to fit the budget, so reaching it is no early stop."""
        return bool(self._run.stop) and not stopped_by(self._run, "budget")

    def raise_if_cut_short(self) -> None:
        if self.was_cut_short:
            self._run.raise_if_stopped()
