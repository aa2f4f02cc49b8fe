"""What is wrong with a data set, before anything is trained on it."""

from collections.abc import Sequence
from typing import Any

from pairwright.core.errors import InputError
from pairwright.faq.queries import KeyFinder
from pairwright.tables.audit import audit_files
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, named, named_sources


def audit(
    files: Sequence[Source], *, catalogue: Source | None = None, columns: Columns | None = None
) -> dict[str, Any]:
    """`files`: each one's class balance, duplicates and conflicting labels. `leakage`: what two share.

    A file holds pairs or labelled queries. Queries are also checked against the `catalogue`, if there is one.
    """
    if isinstance(files, str):
        raise InputError("`files` is a list of files, not one file.")
    faq = None if catalogue is None else KeyFinder.of_catalogue(named(catalogue, "catalogue"), columns)
    return audit_files(named_sources(files, "audited"), faq, columns)
