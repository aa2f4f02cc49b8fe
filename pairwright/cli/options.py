"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from pairwright.api import Columns

Spec = Annotated[str, Argument(metavar="SPEC", help="KIND[:MODEL][,key=value…], or a saved folder.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
File = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Its extension picks the format.")]
MaybeFolder = Annotated[
    Path | None, Option("--output", "-o", metavar="DIR", help="The folder to write. Needed unless --dry-run.")
]
MaybeFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Its extension picks the format. Needed unless --dry-run."),
]
Explain = Annotated[bool, Option("--explain", help="Add the reasons for each score, with features or auto.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls, money and time. Send and write nothing.")]
RetryFailed = Annotated[
    bool, Option("--retry-failed", help="Ask again about the pairs whose stored answer is a failure.")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster, or on 'local'.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns, if in doubt.")
]
Texts = Annotated[str, Argument(metavar="TEXTS", help="A file with one text in each row.")]
Retriever = Annotated[
    str | None,
    Option(metavar="SPEC", help="A bi-encoder, or bm25 for none. By default, one for the language."),
]
Candidates = Annotated[int, Option(metavar="N", help="How many of its nearest each text is paired with.")]
Dev = Annotated[str | None, Option(metavar="FILE", help="Labelled pairs on which to choose thresholds.")]
Budget = Annotated[float | None, Option(metavar="MONEY", help="Cap new spending, in the price's currency.")]
Metric = Annotated[
    Literal["accuracy", "f1", "macro_f1", "weighted_f1"] | None,
    Option(help="The headline metric. By default F1 where matches are rare, else accuracy."),
]
Language = Annotated[
    Literal["en", "zh"] | None, Option(help="The report's language. By default, that of the data.")
]
Currency = Annotated[str | None, Option(metavar="CODE", help="The report's currency, such as CNY or USD.")]
HourPrice = Annotated[
    float | None, Option(metavar="MONEY", help="What an hour of this machine costs. By default 0.10 USD.")
]
TextA = Annotated[
    str | None,
    Option(metavar="COLUMNS", help="The first text's column, by name or position. Join several with commas."),
]
TextB = Annotated[str | None, Option(metavar="COLUMNS", help="The same for the second text.")]
FirstTexts = Annotated[
    str | None,
    Option(
        "--text-a", metavar="COLUMNS", help="The first file's text column, or several with commas between."
    ),
]
SecondTexts = Annotated[
    str | None, Option("--text-b", metavar="COLUMNS", help="The same for the second file.")
]
Intent = Annotated[str | None, Option("--label", metavar="COLUMN", help="The intent's column.")]
Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="The column of ids in a catalogue, or in --tables.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The label's column.")]
Scale = Annotated[
    str | None, Option(metavar="LOW:HIGH", help="Read the labels as grades in this range, such as 0:5.")
]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that groups pairs, such as a query id.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The files' encoding, where the guess is wrong.")
]
Fields = Annotated[
    str | None,
    Option(
        metavar="NAMES", help="Read each side as a record of these fields, such as name=title,brand,price."
    ),
]
Tables = Annotated[
    str | None, Option(metavar="LEFT,RIGHT", help="The two tables in which a file of ids finds its records.")
]


def columns(
    text_a: str | None,
    text_b: str | None,
    label: str | None,
    group: str | None,
    encoding: str | None,
    header: bool | None,
    id: str | None = None,
    fields: str | None = None,
    tables: str | None = None,
    scale: str | None = None,
) -> "Columns":
    from pairwright.api import Columns

    both: Any = None if tables is None else tuple(name.strip() for name in tables.split(","))
    return Columns(
        text_a=text_a, text_b=text_b, label=label, group=group, id=id, encoding=encoding, header=header,
        fields=fields, tables=both, scale=scale,
    )  # fmt: skip
