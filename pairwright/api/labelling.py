"""Labelling a file or a table of any length."""

import os
from functools import partial
from typing import TYPE_CHECKING

from pairwright.core.run import Run
from pairwright.core.usage import Estimate
from pairwright.matchers.labelling import Labelled, estimate_rows, label_rows
from pairwright.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.matchers.sides import with_fields_of
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import PairFile, Source, tables_of

if TYPE_CHECKING:
    from pandas import DataFrame


def label(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    budget: float | None = None,
    ray: str | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
    explain: bool = False,
) -> "Labelled | DataFrame":
    """Write the rows of `pairs` with `score`, `predicted` and `error` added. Without `output`, return them.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised.
    """
    written = RowOutput(output)
    if written.path:
        check_output(written.path)
        check_not_input(written.path, [*named_paths(matcher), *tables_of(columns)])
    with Run(budget=budget, retry_failed=retry_failed, retry_bare=retry_bare) as run:
        labeller = as_matcher(matcher)
        source = PairFile(pairs, with_fields_of(columns, labeller))
        stream = partial(labeller.stream, source, run=run)
        if ray is not None:
            from pairwright.distributed.cluster import stream_over_ray

            stream = partial(stream_over_ray, labeller, source, run, ray)
        summary = label_rows(labeller, source, written, run, stream, explain)
    return summary if written.path else written.frame


def estimate(
    matcher: MatcherLike,
    pairs: Source,
    *,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
) -> Estimate:
    """What `label` would newly use up. It sends nothing, and needs no key."""
    with Run(budget=budget, retry_failed=retry_failed, retry_bare=retry_bare) as run:
        labeller = as_matcher(matcher)
        return estimate_rows(labeller, PairFile(pairs, with_fields_of(columns, labeller)), run)
