"""The options that `link` and `dedup` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Teacher = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="An LLM, such as qwen:qwen-plus. A matcher learns from a few of its answers."
    ),
]
MaxLabels = Annotated[
    int | None, Option(metavar="N", help="Ask the teacher about at most this many pairs. By default 500.")
]
Save = Annotated[
    Path | None, Option(metavar="DIR", help="Keep the trained matcher, for --matcher next time.")
]
Gold = Annotated[
    list[str] | None, Option(metavar="FILE", help="Labelled pairs, which outrank the teacher. Repeatable.")
]
Block = Annotated[
    str | None, Option(metavar="FIELD", help="Compare only rows that have the same value in this column.")
]
Explain = Annotated[bool, Option("--explain", help="Add what happened to each row, who decided, and why.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids, or LEFT=RIGHT for two.")]
