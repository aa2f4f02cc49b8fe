"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from pairwright.api import Columns

Spec = Annotated[str, Argument(metavar="SPEC", help="KIND[:MODEL][,key=value…], or a saved folder.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Dev = Annotated[str | None, Option(metavar="FILE", help="Labelled pairs on which to choose thresholds.")]
Budget = Annotated[float | None, Option(metavar="MONEY", help="Cap new spending, in the price's currency.")]
Metric = Annotated[
    Literal["accuracy", "f1", "macro_f1", "weighted_f1"] | None,
    Option(help="The headline metric. By default F1 where matches are rare, else accuracy."),
]
Currency = Annotated[str | None, Option(metavar="CODE", help="The report's currency, such as CNY or USD.")]
HourPrice = Annotated[
    float | None, Option(metavar="MONEY", help="What an hour of this machine costs. By default 0.10 USD.")
]
TextA = Annotated[str | None, Option(metavar="COLUMN", help="The first text's column: its name or position.")]
TextB = Annotated[str | None, Option(metavar="COLUMN", help="The second text's column.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The label's column.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that groups pairs, such as a query id.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The files' encoding, where the guess is wrong.")
]


def columns(
    text_a: str | None, text_b: str | None, label: str | None, group: str | None, encoding: str | None
) -> "Columns":
    from pairwright.api import Columns

    return Columns(text_a=text_a, text_b=text_b, label=label, group=group, encoding=encoding)
