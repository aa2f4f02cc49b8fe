"""Choosing the student, and training it unless the same training is saved already."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.distill.context import STUDENT, DistillContext, LabelBatch
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.coverage import check_readable
from pairwright.matchers.fitting import saving_on_interrupt
from pairwright.matchers.kinds import check_registered
from pairwright.matchers.loading import MatcherLike, as_matcher, load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher, read_manifest
from pairwright.storage.digest import digest, digest_of_pairs

_SAMPLE = 500


def choose_student(given: MatcherLike | None, teacher: Matcher, pairs: Sequence[Pair], run: Run) -> Matcher:
    """Loads it now, so that a wrong name shows before any label is bought."""
    student = as_matcher("auto" if given is None else given)
    if student.capabilities.costs_money or student.capabilities.frozen:
        raise InputError(f"{student.name} cannot be a student: it learns nothing from labels. Try auto.")
    check_registered(student.spec.kind, type(student))
    if not run.dry:  # It needs no network, so it loads no model.
        student.prepare(will_fit=True, run=run)
        check_readable(student, pairs[:_SAMPLE], "sampled")
    if teacher.classes and not student.capabilities.learns_classes:
        raise InputError(f"{student.name} cannot learn named classes. Use auto, or a cross: student.")
    if student.capabilities.uses_prompts and set(student.classes) != set(teacher.classes):
        raise InputError(
            f"{student.name} and its teacher answer in different classes. Give both one prompt=."
        )
    log.info(f"The student is {student.name}.{' It trains for at most ten minutes.' * (given is None)}")
    if isinstance(student, UsesPool):
        student.use_pool(pairs)
    return student


def train_student(context: DistillContext, pairs: list[Pair], dev: list[Pair], bought: LabelBatch) -> Matcher:
    """Returns the student as it is saved."""
    student, folder = context.student, context.folder / STUDENT
    fingerprint = fingerprint_of(student, pairs, dev)
    if saved_fingerprint(folder) == fingerprint:
        log.info(f"{folder} was trained on these very labels, so it is kept. Delete it to train again.")
    else:
        with saving_on_interrupt(student, folder):
            student.fit(pairs, dev=dev or None, run=context.run)
        student.training |= context.provenance(bought) | TrainingRecord(fingerprint=fingerprint)
        student.save(folder)
    return reopen(student, folder)


def reopen(student: Matcher, folder: Path) -> Matcher:
    return load(folder, **student.spec.machine_options)


def saved_fingerprint(folder: Path) -> str | None:
    return read_manifest(folder).trained_on.fingerprint if is_saved_matcher(folder) else None


def fingerprint_of(student: Matcher, pairs: Sequence[Pair], dev: Sequence[Pair]) -> str:
    options = student.options.model_dump(exclude_defaults=True)  # A new option must not force new training.
    return digest([student.name, student.trained_on, options, digest_of_pairs(pairs), digest_of_pairs(dev)])
