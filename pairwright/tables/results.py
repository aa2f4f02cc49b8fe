"""The columns of each file that pairwright writes and reads back. Writers and readers both take them here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.tables.names import plain_name
from pairwright.tables.table import Notice, Row, announce

KEPT = "input_"
"""Stands before an input's column that has the name of an added one."""
FROM_REPLY = "reply_"
"""Stands before a key of an LLM's reply in JSON, if another column has its name."""


@dataclass(frozen=True)
class ResultColumns:
    """A file is known by its columns, since people save it in other formats and under other names."""

    always: tuple[str, ...]
    """Every release has written these."""
    optional: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    """Each starts some of its columns."""
    never: tuple[str, ...] = ()

    @property
    def all(self) -> tuple[str, ...]:
        return self.always + self.optional

    def fit(self, columns: Sequence[Any]) -> bool:
        """Whether a table with these columns is such a file."""
        given = [column for column in columns if isinstance(column, str)]
        names = set(map(plain_name, given))
        return (
            names.issuperset(map(plain_name, self.always))
            and names.isdisjoint(self.never)
            and all(any(column.startswith(prefix) for column in given) for prefix in self.prefixes)
        )


LABEL_RESULT = ResultColumns(("score", "predicted", "error"))
"""After the input's columns. The matcher's probabilities and extras follow."""

ENTRY = "entry_"
"""Stands before each column of the entry that a search found."""
SOURCE = "source"
"""Where a passage that a search found came from."""
SEARCH_RESULT = ResultColumns(("match", "score", "error"), optional=("doubtful",), never=("predicted",))

REASONS = ("status", "decided_by", "candidate", "candidate_score", "explanation")
"""What `--explain` adds to the results of `link` and `dedup`."""
LEFT, RIGHT = "left_", "right_"
LINK_RESULT = ResultColumns(("score", "error"), REASONS, prefixes=(LEFT, RIGHT), never=("predicted",))

CLUSTER_COLUMNS = ("cluster", "cluster_size")
DEDUP_RESULT = ResultColumns((*CLUSTER_COLUMNS, "representative", "is_representative", "error"), REASONS)
ALSO_FITS = "also_fits"
"""What `dedup --into` adds: a second old cluster that a new row fits."""

SERVE_LOG_COLUMNS = ("format_version", "time", "text", "match", "score", "doubtful", "labelled", "wrong")
SERVE_LOG = ResultColumns(("format_version", "text", "labelled"))

REVIEW_FILE = "review.xlsx"
REVIEW_COLUMNS = ("text_a", "text_b", "teacher", "student", "doubt")
REVIEW = ResultColumns((*REVIEW_COLUMNS, "label"))
"""Pairs that a model picked for being doubtful, from `distill` or `annotate`. The user fills in `label`."""

WEIGHT, STRATUM = "weight", "stratum"
STRATIFIED = ResultColumns((STRATUM, WEIGHT))
GOLD_SET = ResultColumns(("label",), (*STRATIFIED.always, "note"))
"""What `annotate` adds to a pair's row."""
ANNOTATION_SHEET = ResultColumns(("item", "label", "annotator"), ("note", "text", "text_a", "text_b"))

_RUNNER_UP = re.compile(r"(match|score|source)_\d+")


def search_columns(
    entry_columns: Sequence[str], top: int, *, with_doubt: bool, with_sources: bool = False
) -> list[str]:
    """What `search` adds to the input's columns."""
    match, score, error = SEARCH_RESULT.always
    doubt = SEARCH_RESULT.optional if with_doubt else ()
    source = (SOURCE,) if with_sources else ()
    runners_up = [f"{name}_{rank}" for rank in range(2, top + 1) for name in (match, score, *source)]
    return [match, score, *source, *doubt, error, *(ENTRY + name for name in entry_columns), *runners_up]


def is_added_by_search(column: str) -> bool:
    """Also by an earlier search."""
    name = _original_name(column.casefold())
    return name in (*SEARCH_RESULT.all, SOURCE) or name.startswith(ENTRY) or bool(_RUNNER_UP.fullmatch(name))


def added_by_dedup(columns: Sequence[str]) -> list[str]:
    """Also by an earlier run. Without `--explain`, a column such as `status` is the user's own."""
    if "is_representative" not in columns:  # The user may have deleted any of the others.
        return []
    added = DEDUP_RESULT.all if "decided_by" in columns else DEDUP_RESULT.always
    added += (ALSO_FITS,) if ALSO_FITS in columns else ()
    if f"{KEPT}is_representative" not in columns:
        return list(added)
    return [*added, *(column for column in columns if _original_name(column) in DEDUP_RESULT.all)]


def _original_name(column: str) -> str:
    return re.sub(f"^({KEPT})+", "", column)


def kept_name(column: str, columns: Sequence[str], prefix: str = KEPT) -> str:
    """A free name for a column whose own is needed."""
    name = prefix + column
    while name in columns:
        name = prefix + name
    return name


class Layout:
    """The input's columns, then those added. One that has an added name is kept, as `input_NAME`."""

    def __init__(
        self, input_columns: Sequence[str], added: Sequence[str], notices: list[Notice] | None = None
    ) -> None:
        """It adds to `notices`. Without that list, it announces its own."""
        self._renamed = {each: kept_name(each, input_columns) for each in input_columns if each in added}
        self.columns = [*(self._renamed.get(column, column) for column in input_columns), *added]
        tell = announce if notices is None else notices.extend
        tell(Notice(f"The input's column '{old}' is kept as '{new}'.") for old, new in self._renamed.items())

    def row(self, given: Mapping[str, Any], added: Mapping[str, Any]) -> Row:
        return {self._renamed.get(column, column): value for column, value in given.items()} | dict(added)
