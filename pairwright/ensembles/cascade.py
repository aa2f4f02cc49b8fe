"""A student that answers what it is sure of, and a teacher for the rest."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log
from pairwright.core.records import fields_of, plain_sides
from pairwright.core.run import Run, resume_after_outage, using
from pairwright.core.scores import Scores
from pairwright.core.usage import Estimate
from pairwright.ensembles.certificate import Certificate, Flags, certify, in_band
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.card import Card
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.manifest import Manifest, TrainingRecord, read_manifest
from pairwright.matchers.scoring import billed, estimate_of, latency_of, margins, probability_table
from pairwright.matchers.spec import Options, Spec
from pairwright.storage.migrations import read_record, write_record
from pairwright.tables.pairs import PairsLike, to_learn_from
from pairwright.tables.reader import PairFile

_CERTIFICATE = "cascade.json"


class CascadeOptions(Options):
    base_url: str | None = None
    """The teacher's. It counts only where the user gives it, never from a folder."""


class CascadeMatcher(CompositeMatcher):
    options_type = CascadeOptions
    certificate: Certificate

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
        cascade = cls(Spec("cascade"))
        cascade.members = {"student": student, "teacher": teacher}
        cascade._check_members()
        cascade.certificate, usage = certify(student, teacher, dev, target, confidence, run)
        cascade.training = cascade._one_off_costs([student], billed(teacher, usage))
        if fields := student.training.named_fields or fields_of(dev):
            cascade.training |= TrainingRecord.of_fields(fields)
            if plain := student.training.plain_sides or plain_sides(dev if fields_of(dev) else []):
                cascade.training |= TrainingRecord(plain_sides=plain)
        return cascade

    def _check_members(self) -> None:
        for member in self.members.values():
            _refuse_nesting(member.spec.kind, member.name)
            if not member.capabilities.answers_at_once:
                raise InputError(f"A cascade answers at once, so {member.name} cannot have batch=true.")

    @property
    def _student(self) -> Matcher:
        return self.members["student"]

    @property
    def _teacher(self) -> Matcher:
        return self.members["teacher"]

    @property
    def capabilities(self) -> Capabilities:
        # Its usage keeps the bill and the machine's time apart, even where the teacher is free.
        return replace(
            super().capabilities, gives_probabilities=True, costs_money=True, frozen=True, distributable=False
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self._student.classes

    @property
    def calibrated(self) -> bool:
        return True

    def calibrate(self, dev: PairsLike, *, run: Run | None = None, scores: Scores | None = None) -> Self:
        """Choose the band anew, for the same target and confidence."""
        promised = self.certificate.target, self.certificate.confidence
        with using(run) as active:
            self.certificate, _ = certify(
                self._student,
                self._teacher,
                to_learn_from(dev, self._columns(), "dev", None),
                *promised,
                active,
            )
        return self

    def stream(self, pairs: PairsLike, *, run: Run | None = None) -> Iterator[tuple[list[Pair], Scores]]:
        """Without a `run` it raises nothing when the teacher stops: the student has answered."""
        with using(run) as active:
            yield from super().stream(pairs, run=active)

    def _score_batches(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        waiting: deque[tuple[Scores, Flags]] = deque()

        def doubtful_chunks() -> Iterator[list[Pair]]:
            for chunk, scores, doubtful in self._first_opinions(chunks, run):
                waiting.append((scores, doubtful))
                yield list(compress(chunk, doubtful))

        stopped_before, missed, unanswered = run.stop, 0, False
        for theirs in self._member_scores(self._teacher, doubtful_chunks(), run):
            scores = self._merged(*waiting.popleft(), theirs)
            missed += int((~theirs.answered).sum())
            unanswered = unanswered or not scores.answered.all()
            yield scores
        if missed:
            log.warning(
                f"The teacher gave no answer for {missed:,} of the pairs sent to it, so the student's stands "
                "there, without the cascade's promise. The column teacher_error marks them."
            )
        if not (stopped_before or unanswered):
            resume_after_outage(run)

    def _first_opinions(
        self, chunks: Iterable[list[Pair]], run: Run
    ) -> Iterator[tuple[list[Pair], Scores, Flags]]:
        student, width = self._student, self.certificate.width
        seen: deque[list[Pair]] = deque()

        def remembered() -> Iterator[list[Pair]]:
            for chunk in chunks:
                seen.append(chunk)
                yield chunk

        for scores in self._member_scores(student, remembered(), run):
            doubtful = in_band(margins(student, scores), math.inf if width is None else width)
            yield seen.popleft(), scores, doubtful

    def _merged(self, ours: Scores, doubtful: Flags, theirs: Scores) -> Scores:
        table, errors = probability_table(self._student, ours).copy(), list(ours.errors)
        their_table = probability_table(self._teacher, theirs)
        their_table = their_table[:, [theirs.classes.index(name) for name in ours.classes]]
        extras: dict[str, list[Any]] = {name: [None] * len(ours) for name in self.extra_columns}
        extras["answered_by"] = [None if error else "student" for error in errors]
        for index, row in enumerate(np.flatnonzero(doubtful)):
            extras["teacher_error"][row] = theirs.errors[index]
            if not theirs.errors[index]:
                table[row], errors[row], extras["answered_by"][row] = their_table[index], None, "teacher"
                for name, values in theirs.extras.items():
                    extras.setdefault(name, [None] * len(ours))[row] = values[index]
        return Scores(
            scores=table[:, 0 if self.classes else 1],
            errors=errors,
            probabilities=table if self.classes else None,
            extras=extras,
            usage=ours.usage + theirs.usage,
        )

    @property
    def extra_columns(self) -> list[str]:
        return ["answered_by", "teacher_error", *self._teacher.extra_columns]

    def notes(self, scores: Scores) -> list[str]:
        share = scores.extras["answered_by"].count("teacher") / len(scores)
        values = {"share": f"{share:.1%}", "promise": self.certificate.promise}
        if missed := sum(map(bool, scores.extras["teacher_error"])):
            return [message("notes.cascade_with_failures", count=f"{missed:,}", **values)]
        return [message("notes.cascade", **values)]

    def estimate(self, pairs: Iterable[Pair], run: Run) -> Estimate:
        if self._student.capabilities.uses_prompts and self._student.capabilities.costs_money:
            ours = estimate_of(self._student, pairs, run)
            return replace(
                ours, basis=f"{ours.basis} This is the student alone: the teacher's calls come on top."
            )
        chunks = (
            [pair for pair in chunk if not blank_error(pair)] for chunk in chunked(pairs, self.batch_size)
        )
        opinions = self._first_opinions(chunks, run)
        doubtful = (pair for chunk, _, flags in opinions for pair in compress(chunk, flags))
        return estimate_of(self._teacher, doubtful, run)

    def latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """The median pair meets the teacher only if most pairs do."""
        ours = latency_of(self._student, pairs, run)
        theirs = latency_of(self._teacher, pairs, run) if self.certificate.teacher_share > 0.5 else 0.0
        return None if ours is None or theirs is None else ours + theirs

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        write_record(folder / _CERTIFICATE, self.certificate)

    def _card(self) -> Card:
        return replace(super()._card(), promise=self.certificate.promise)

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self.certificate = read_record(folder / _CERTIFICATE, Certificate)
        for part in (folder / "student", folder / "teacher"):
            _refuse_nesting(read_manifest(part).kind, str(part))
        address = {"base_url": given.options["base_url"]} if "base_url" in given.options else {}
        self._load_member(folder, "student")
        self._load_member(folder, "teacher", **address)
        self._check_members()

    def _saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._saved_options().items() if name != "base_url"}


def _refuse_nesting(kind: str, name: str) -> None:
    if kind == "cascade":
        raise InputError(f"{name} is a cascade, which cannot be part of another.")


def build_cascade(
    student: Matcher,
    teacher: Matcher,
    source: PairFile,
    folder: Path,
    *,
    target: float,
    confidence: float,
    budget: float | None,
) -> Matcher:
    has_gold = any(pair.label is not None for _, pair in source.with_labels())
    pairs = source.labelled() if has_gold else list(source)
    with Run(budget=budget) as run:
        joined = CascadeMatcher.certified(student, teacher, pairs, target, confidence, run)
    joined.training |= TrainingRecord.of_fields(source.fields)
    joined.save(folder)
    log.info(f"{joined.certificate.promise} {joined.certificate.findings}")
    log.info(f"Saved the cascade in {folder}.")
    return joined
