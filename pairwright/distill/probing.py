"""Asking the teacher about minimal pairs, with a part of the labels and the money.

Questions are written down before they are bought, so a rerun finds their answers in the ledger.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from pairwright.active.teacher import Teacher
from pairwright.core.contrasts import HARMLESS, Contrast
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import Usage, counted, spending
from pairwright.distill.edits import Editor
from pairwright.distill.history import StoredEdit
from pairwright.distill.picks import EditLog
from pairwright.distill.verdicts import accepts_copies, by_contrast
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import silent_run
from pairwright.matchers.scoring import as_labelled, estimate_of, match_probabilities, score_with_progress

FEWEST_LABELS = 200
"""A smaller job needs all its labels for the pool."""

_SHARE, _MOST, _FEWEST = 0.2, 300, 20
_MOST_ON_COPIES = 6
_ASKED_TWICE = 10
"""So many of the best swaps survive one wrong "match"."""
_NEW_IN_A_WAVE = 4
"""A wave leaves room to follow up: one new question for so many that are left."""
_TRIED_ON_THE_STUDENT = 4
_OF_THIS_STEP = ("outage", "refused", "unreadable")
"""Stops that new pairs alone may cause. Once it has answered some of those, they stop the run as usual."""


class Probing:
    """It asks in waves: about many contrasts once, and again about those that may be rules."""

    def __init__(
        self, teacher: Teacher[int], editor: Editor, run: Run, folder: Path,
        earlier: Sequence[Pair], limit: int | None,
    ) -> None:  # fmt: skip
        """`earlier` are the answers of earlier runs. `limit` is on these questions and the pool's."""
        self._teacher, self._editor, self._run, self._folder = teacher, editor, run, folder
        self._log, self._earlier, self._limit = EditLog(finished=True), earlier, limit
        self.bought: list[Pair] = []
        self.usage = Usage()
        self.notes: list[str] = []
        self._asked: list[Pair] = []
        self._failed = self._billed_failures = 0
        self._has_run = False
        self.most_labels = teacher.most
        """Of the pool, before this step takes its part. A rerun must plan its picks as the first run did."""

    def use(self, saved: EditLog) -> None:
        """What an earlier run asked keeps its part of the limit, unless the limit has been lowered."""
        self._log = saved
        if self._limit is not None:
            del saved.questions[int(_SHARE * self._limit) :]
            self._teacher.most = min(self.most_labels, self._limit - saved.counted)

    @property
    def answers(self) -> list[Pair]:
        return [*self._earlier, *self.bought]

    def expected_labels(self, pool: Sequence[Pair]) -> int:
        return self._teacher.expected_labels(pool, self.most_labels)

    def allowance(self, pool: Sequence[Pair], taken: Callable[[], int]) -> int:
        """The most questions. `taken` counts the pool's pairs that are picked or paid for, which all stay."""
        logged = len(self._log.questions)
        if self._log.finished or not pool:
            return logged
        planned = self.expected_labels(pool)
        wanted = min(int(_SHARE * planned), _MOST) if planned >= FEWEST_LABELS else 0
        if wanted and self._limit is not None:
            wanted = min(wanted, self._limit - taken())
        return max(wanted if wanted >= _FEWEST and self._editor.has_like_sides else 0, logged)

    def workload(self, pool: Sequence[Pair], taken: Callable[[], int]) -> list[Pair]:
        """For a dry run, in place of `run`: pairs like those that it would ask about."""
        count, pairs = self.allowance(pool, taken), [each.pair for each in self._log.questions]
        if len(pairs) < count:
            contrasts = [*self._editor.kinds, *self._editor.swaps]
            pairs += self._next(dict.fromkeys(contrasts, count // max(len(contrasts), 1) + 1), pairs)
        try:
            estimate_of(self._teacher.matcher, pairs := list(map(_bare, pairs[:count])), self._run)
        except InputError:
            return []
        if self._limit is not None:
            self._teacher.most = min(self.most_labels, self._limit - len(pairs) + self._log.free)
        return pairs

    def run(
        self, pool: Sequence[Pair], taken: Callable[[], int], student: Callable[[], Matcher | None]
    ) -> None:
        """Once. Afterwards the teacher's `most` is what is left for the pool."""
        if self._has_run:
            return
        self._has_run, most = True, self.allowance(pool, taken)
        if self._log.finished and self._log.free == len(self._log.questions) > 0:
            self.notes.append(message("behaviour.no_answers"))
            return
        if logged := [each.pair for each in self._log.questions]:
            self._ask(logged)
        if len(self._asked) < most and not (self._log.finished or self._run.stop):
            self._check_copies(most)
            if self._works:
                self._ask_in_waves(most, student())
        self._teacher.raise_if_cut_short()
        if self._limit is not None:
            self._teacher.most = min(self.most_labels, self._limit - len(self.bought) - self._billed_failures)
        if self._asked:
            self._log.free = len(self._asked) - len(self.bought) - self._billed_failures
            self._log.write(self._folder)
            self._sum_up()

    def finish(self) -> None:
        """After the pool's labels. A teacher that gave those has had its chance to answer."""
        if self._asked and not self._run.stop:
            self._log.finished = True
            self._log.write(self._folder)

    @property
    def _works(self) -> bool:
        return not self._cannot_answer and accepts_copies(self.answers)

    @property
    def _cannot_answer(self) -> bool:
        return self._failed >= 2 and self._failed > len(self.bought)

    def _check_copies(self, most: int) -> None:
        """A few questions show whether it answers new pairs at all, and whether near copies match."""
        if not self._teacher.matcher.capabilities.answers_at_once:
            return self._ask_at_once(most)
        harmless = cycle([each for each in self._editor.kinds if each.kind in HARMLESS])
        while not (self._works or self._cannot_answer or self._run.stop):
            wanted = Counter(islice(harmless, 2))
            if not self._asked:  # Recorded answers may cover a text in any punctuation.
                wanted.update(islice(self._editor.swaps, 1))
            pairs = self._next(wanted, self._asked)[: most - len(self._asked)]
            if not pairs or len(self._asked) >= _MOST_ON_COPIES:
                return None
            self._ask(pairs)
        return None

    def _ask_at_once(self, most: int) -> None:
        """With batch=true, each wave would be a job of its own, and may wait a day."""
        if not self._asked:
            known = by_contrast(self.answers)
            new = [each for each in (*self._editor.kinds, *self._editor.swaps) if each not in known]
            self._ask(self._next(dict.fromkeys(new, 5), [])[:most])

    def _ask_in_waves(self, most: int, student: Matcher | None) -> None:
        if not self._teacher.matcher.capabilities.answers_at_once:
            return
        swaps = self._by_doubt(student)
        # A small allowance must reach the best swaps, and a record has many kinds.
        ranked = [*swaps[:3], *self._editor.kinds, *swaps[3:]]
        first = dict.fromkeys(ranked, 2) | dict.fromkeys(swaps[_ASKED_TWICE:], 1)
        while (left := most - len(self._asked)) and self._works and not self._run.stop:
            known, met = by_contrast(self.answers), {pair.contrast for pair in self._asked}
            begun = {each: known[each].to_ask(each, first[each]) for each in ranked if known[each].pairs}
            pairs = self._next(begun, self._asked)[:left]
            new = {each: first[each] for each in ranked if each not in begun and each not in met}
            room = (left - len(pairs)) // _NEW_IN_A_WAVE
            # All of the allowance is used, so the same job leaves the same part to the pool in any folder.
            if not (pairs := pairs + self._next(new, self._asked, room) or self._last(new, left)):
                return
            self._ask(pairs)

    def _last(self, new: dict[Contrast, int], left: int) -> list[Pair]:
        """Too few for a verdict. They still show how often the student agrees."""
        return self._next(dict.fromkeys(new, 1), self._asked, left)

    def _by_doubt(self, student: Matcher | None) -> list[Contrast]:
        """A swap that the student matches is one on which the teacher may differ."""
        merits = self._editor.swaps
        tried = [
            pair for each in merits for pair in islice(self._editor.held_back(each), _TRIED_ON_THE_STUDENT)
        ]
        if student is None or student.classes or not tried:
            return list(merits)
        with silent_run(student.name) as run:
            matched = np.nan_to_num(match_probabilities(student.score(tried, run=run)))
        doubts = dict.fromkeys(merits, 0.0)
        for pair, probability in zip(tried, matched.tolist(), strict=True):
            assert pair.contrast
            doubts[pair.contrast] = max(doubts[pair.contrast], probability)
        return sorted(merits, key=lambda each: -merits[each] * (0.5 + doubts[each]))

    def _next(
        self, counts: dict[Contrast, int], asked: Sequence[Pair], most: int | None = None
    ) -> list[Pair]:
        """So many edits of each contrast, of texts on which it has not been tried."""
        tried, pairs = {(each.contrast, each.text_a) for each in (*self._earlier, *asked)}, list[Pair]()
        for contrast, count in counts.items():
            if most is not None and len(pairs) + count > most:
                break
            fresh = (
                each for each in self._editor.held_back(contrast) if (contrast, each.text_a) not in tried
            )
            pairs += islice(fresh, count)
        return pairs

    def _ask(self, pairs: list[Pair]) -> None:
        matcher, run = self._teacher.matcher, self._run
        self._asked += pairs
        if len(self._asked) > len(self._log.questions):
            self._log.questions = list(map(StoredEdit.of, self._asked))
            self._log.write(self._folder)
        pairs, stopped_before = list(map(_bare, pairs)), run.stop
        try:
            scores = score_with_progress(matcher, pairs, run, "Asking about minimal pairs")
            answered, usage = as_labelled(matcher, pairs, scores), scores.usage
        except InputError:  # Such as a prompt that reads other columns of the pool.
            answered, usage = [], Usage()
        self.bought += answered
        is_new_to_it = len(self.bought) < 2 or len(self._asked) <= _MOST_ON_COPIES
        if is_new_to_it and run.stop and run.stop is not stopped_before and run.stop.reason in _OF_THIS_STEP:
            run.stop, self._failed = None, self._failed + len(self._asked) + 1
        self.usage += usage
        if not run.stop:
            self._failed += len(pairs) - len(answered)
            self._billed_failures += len(pairs) - len(answered) if usage.input_tokens else 0

    def _sum_up(self) -> None:
        if self._cannot_answer:
            self.notes.append(message("behaviour.no_answers"))
        elif not (accepts_copies(self.answers) or self._run.stop):
            self.notes.append(message("behaviour.no_copies"))
        else:
            rules = [each.name for each, said in by_contrast(self.answers).items() if said.verdict == 0]
            found = f"It never matches: {', '.join(rules)}." if rules else "They show no rule."
            answers = f"The teacher answered {counted(len(self.bought), 'minimal pair')}."
            log.info(" ".join(filter(None, (answers, spending(self.usage), found))))
        for note in self.notes:
            log.info(note)


def _bare(pair: Pair) -> Pair:
    """Without the row that it came from, which holds other texts, and perhaps their answer."""
    return replace(pair, fields={})
