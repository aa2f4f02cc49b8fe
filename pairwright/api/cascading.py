"""Asking the teacher only when it matters."""

import os
from pathlib import Path

from pairwright.api.writing import writing
from pairwright.core.errors import InputError
from pairwright.ensembles.cascade_building import build_cascade
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike, as_matcher, model_folders, named_paths
from pairwright.matchers.manifest import check_saveable
from pairwright.matchers.sides import with_fields_of
from pairwright.storage.outputs import check_not_replaced
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile, Source, tables_of


def cascade(
    student: MatcherLike,
    teacher: MatcherLike,
    dev: Source,
    *,
    target: float,
    output: str | os.PathLike[str],
    confidence: float = 0.95,
    budget: float | None = None,
    columns: Columns | None = None,
) -> Matcher:
    """Save, and return, a matcher that sends the teacher as few pairs as `target` allows.

    The target is accuracy if `dev` has labels, and else agreement with the teacher. If it cannot be
    certified, `InputError` says what can.
    """
    folder = Path(output)
    for flag, share in {"--target": target, "--confidence": confidence}.items():
        if not 0 < share < 1:
            raise InputError(f"{flag} must lie between 0 and 1, as 0.95 does, and {share:g} does not.")
    with writing(folder):
        first, second = as_matcher(student), as_matcher(teacher)
        source = PairFile(dev, with_fields_of(columns, first, second))
        check_saveable(folder, [dev, *tables_of(columns), *named_paths(first, second)])
        check_not_replaced(folder, model_folders(first, second))
        for part in (first.folder, second.folder):
            if part and part.resolve() == folder.resolve():
                raise InputError(f"The cascade may not replace {part}, which is one of its parts.")
        return build_cascade(
            first, second, source, folder, target=target, confidence=confidence, budget=budget
        )
