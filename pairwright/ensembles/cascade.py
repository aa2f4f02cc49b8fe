"""A student that answers what it is sure of, and a teacher for the rest."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher, blank_error, chunked
from pairwright.core.matchers.confidence import margins, probability_table
from pairwright.core.matchers.loading import load
from pairwright.core.matchers.manifest import Manifest, read_manifest, read_record, write_record
from pairwright.core.matchers.spec import Options, Spec
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Estimate, Usage
from pairwright.ensembles.certificate import Certificate, certify
from pairwright.ensembles.deferral import Flags, in_band
from pairwright.eval.costs import labels_bill

_CERTIFICATE = "cascade.json"


class CascadeOptions(Options):
    base_url: str | None = None
    """The teacher's. It counts only where the user gives it, never from a folder."""


class CascadeMatcher(Matcher):
    _options_type = CascadeOptions
    _scores_are_probabilities = True
    _runs_here = False
    _student: Matcher
    _teacher: Matcher
    _certificate: Certificate

    @classmethod
    def certified(
        cls,
        student: Matcher,
        teacher: Matcher,
        dev: Sequence[Pair],
        target: float,
        confidence: float,
        run: Run,
    ) -> Self:
        cascade = cls(Spec("cascade"), CascadeOptions())
        cascade._join(student, teacher)
        cascade._certificate, usage = certify(student, teacher, dev, target, confidence, run)
        cascade.trained_on = _one_off_costs(student.trained_on, teacher, usage)
        return cascade

    def _join(self, student: Matcher, teacher: Matcher) -> None:
        for part in (student, teacher):
            _refuse_nesting(part._spec.kind, part.name)
            if getattr(part._options, "batch", False):
                raise InputError(f"A cascade answers at once, so {part.name} cannot have batch=true.")
        self._student, self._teacher = student, teacher

    @property
    def classes(self) -> tuple[str, ...]:
        return self._student.classes

    @property
    def calibrated(self) -> bool:
        return True

    def calibrate(self, dev: Iterable[Pair], *, run: Run | None = None) -> Self:
        """Choose the band anew, for the same target and confidence."""
        promised = self._certificate.target, self._certificate.confidence
        with nullcontext(run) if run else Run() as active:
            self._certificate, _ = certify(self._student, self._teacher, list(dev), *promised, active)
        return self

    def stream(self, pairs: Iterable[Pair], *, run: Run | None = None) -> Iterator[tuple[list[Pair], Scores]]:
        """Without a `run` it raises nothing when the teacher stops: the student has answered."""
        with nullcontext(run) if run else Run() as active:
            yield from super().stream(pairs, run=active)

    def _score_chunks(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        waiting: deque[tuple[Scores, Flags]] = deque()

        def doubtful_chunks() -> Iterator[list[Pair]]:
            for chunk, scores, doubtful in self._first_opinions(chunks, run):
                waiting.append((scores, doubtful))
                yield list(compress(chunk, doubtful))

        stopped_before, missed, unanswered = run.stopped, 0, False
        for theirs in self._teacher._score_chunks(doubtful_chunks(), run):
            scores = self._merged(*waiting.popleft(), self._teacher._decide(theirs))
            missed += int((~theirs.answered).sum())
            unanswered = unanswered or not scores.answered.all()
            yield scores
        if missed:
            log.warning(
                f"The teacher gave no answer for {missed:,} of the pairs sent to it, so the student's stands "
                "there, without the cascade's promise. The column teacher_error marks them."
            )
        if not (stopped_before or unanswered):
            run._forget_outage()

    def _first_opinions(
        self, chunks: Iterable[list[Pair]], run: Run
    ) -> Iterator[tuple[list[Pair], Scores, Flags]]:
        student, width = self._student, self._certificate.width
        seen: deque[list[Pair]] = deque()

        def remembered() -> Iterator[list[Pair]]:
            for chunk in chunks:
                seen.append(chunk)
                yield chunk

        # A student that costs nothing must go on when the teacher has stopped the run.
        with Run() if student._runs_here else nullcontext(run) as its_run:
            for scores in map(student._decide, student._score_chunks(remembered(), its_run)):
                doubtful = in_band(margins(student, scores), math.inf if width is None else width)
                yield seen.popleft(), scores, doubtful

    def _merged(self, ours: Scores, doubtful: Flags, theirs: Scores) -> Scores:
        table, errors = probability_table(self._student, ours).copy(), list(ours.errors)
        their_table = probability_table(self._teacher, theirs)
        their_table = their_table[:, [theirs.classes.index(name) for name in ours.classes]]
        extras: dict[str, list[Any]] = {name: [None] * len(ours) for name in self._extra_names()}
        extras["answered_by"] = [None if error else "student" for error in errors]
        for index, row in enumerate(np.flatnonzero(doubtful)):
            extras["teacher_error"][row] = theirs.errors[index]
            if not theirs.errors[index]:
                table[row], errors[row], extras["answered_by"][row] = their_table[index], None, "teacher"
                for name, values in theirs.extras.items():
                    extras[name][row] = values[index]
        return Scores(
            scores=table[:, 0 if self.classes else 1],
            errors=errors,
            probabilities=table if self.classes else None,
            extras=extras,
            usage=self._student._billed(ours.usage) + self._teacher._billed(theirs.usage),
        )

    def _extra_names(self) -> list[str]:
        return ["answered_by", "teacher_error", *self._teacher._extra_names()]

    def _remarks(self, scores: Scores) -> list[str]:
        share = scores.extras["answered_by"].count("teacher") / len(scores)
        remark = f"its teacher answered {share:.1%} of these pairs"
        if missed := sum(map(bool, scores.extras["teacher_error"])):
            remark += f", and failed on {missed:,} more, which the student answered"
        return [f"{remark}. {self._certificate.promise}"]

    def _check(self, run: Run) -> None:
        self._student._check(run)
        self._teacher._check(run)

    def _observe(self, sample: Sequence[Pair]) -> None:
        self._student._observe(sample)
        self._teacher._observe(sample)

    def _withhold(self, pairs: Sequence[Pair]) -> int:
        return self._student._withhold(pairs) + self._teacher._withhold(pairs)

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        self._student._check_classes(pairs)
        self._teacher._check_classes(pairs)

    def _estimate(self, pairs: Iterable[Pair], run: Run) -> Estimate:
        if self._student._is_llm and not self._student._runs_here:
            ours = self._student._estimate(pairs, run)
            return replace(
                ours, basis=f"{ours.basis} This is the student alone: the teacher's calls come on top."
            )
        chunks = (
            [pair for pair in chunk if not blank_error(pair)] for chunk in chunked(pairs, self._chunk_size)
        )
        opinions = self._first_opinions(chunks, run)
        doubtful = (pair for chunk, _, flags in opinions for pair in compress(chunk, flags))
        return self._teacher._estimate(doubtful, run)

    def _latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """The median pair meets the teacher only if most pairs do."""
        ours = self._student._latency(pairs, run)
        theirs = self._teacher._latency(pairs, run) if self._certificate.teacher_share > 0.5 else 0.0
        return None if ours is None or theirs is None else ours + theirs

    @property
    def _why_not_workers(self) -> str:
        return "A cascade runs on one machine"

    def _write_files(self, folder: Path) -> None:
        self._student.save(folder / "student")
        self._teacher.save(folder / "teacher")
        write_record(folder / _CERTIFICATE, self._certificate)

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self._certificate = read_record(folder / _CERTIFICATE, Certificate)
        for part in (folder / "student", folder / "teacher"):
            _refuse_nesting(read_manifest(part).kind, str(part))
        address = {"base_url": given.options["base_url"]} if "base_url" in given.options else {}
        self._join(load(folder / "student"), load(folder / "teacher", **address))

    def _saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._saved_options().items() if name != "base_url"}


def _refuse_nesting(kind: str, name: str) -> None:
    if kind == "cascade":
        raise InputError(f"{name} is a cascade, which cannot be part of another.")


def _one_off_costs(of_student: dict[str, Any], teacher: Matcher, on_dev: Usage) -> dict[str, Any]:
    labels = Usage(
        cost=of_student.get("labels_cost", 0.0),
        currency=of_student.get("labels_currency"),
        machine_seconds=of_student.get("labels_machine_seconds", 0.0),
    )
    return {"seconds": of_student.get("seconds", 0.0), **labels_bill(labels + teacher._billed(on_dev))}
