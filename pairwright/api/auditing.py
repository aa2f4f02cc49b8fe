"""What is wrong with a data set, before anything is trained on it."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from pairwright.core.errors import InputError
from pairwright.data.audit import FileAudit
from pairwright.data.columns import Columns
from pairwright.data.reader import PairFile, Source, named_sources


def audit(files: Sequence[Source], *, columns: Columns | None = None) -> dict[str, Any]:
    """`files`: each one's class balance, duplicates and conflicting labels. `leakage`: what two share."""
    if isinstance(files, str):
        raise InputError("`files` is a list of files, not one file.")
    sources = named_sources(files, "audited")
    audits = [FileAudit(PairFile(file, columns, main=index == 0)) for index, file in enumerate(sources)]
    return {
        "files": [each.findings() for each in audits],
        "leakage": [first.shared_with(second) for first, second in combinations(audits, 2)],
    }
