"""The flags that several commands share, and how every command reads its flags.

A command takes a group of flags as one parameter, whose type is a dataclass. `add_command` expands it.
"""

import inspect
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Exit, Option, Typer
from typer.core import TyperCommand, TyperOption

from pairwright.cli.verdict import print_estimate
from pairwright.core.errors import InputError

if TYPE_CHECKING:
    from pairwright.api import Columns

Result = TypeVar("Result")

Spec = Annotated[str, Argument(metavar="SPEC", help="KIND[:MODEL][,key=value…], or a saved folder.")]
Texts = Annotated[str, Argument(metavar="TEXTS", help="A file with one text in each row.")]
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
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster, or on 'local'.")]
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
Fields = Annotated[
    str | None,
    Option(
        metavar="NAMES", help="Read each side as a record of these fields, such as name=title,brand,price."
    ),
]
_SecondTexts = Annotated[str | None, Option(metavar="COLUMNS", help="The same for the second file.")]
_Intent = Annotated[str | None, Option(metavar="COLUMN", help="The intent's column.")]
_Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="The column of ids in a catalogue, or in --tables.")
]


@dataclass
class Spending:
    budget: Budget = None
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, money and time. Send and write nothing.")
    ] = False

    def run(self, command: Callable[..., Result], **arguments: Any) -> Result:
        """Call `command` with these flags too. A dry run prints the estimate and exits, and needs no -o."""
        from pairwright import api

        arguments |= {name: value for name, value in vars(self).items() if name != "dry_run"}
        lacks_output = "output" in arguments and arguments["output"] is None
        if not self.dry_run:
            if lacks_output:
                raise InputError("Name the output with -o.")
            return command(**arguments)
        with tempfile.TemporaryDirectory() as unused:
            if lacks_output:
                arguments["output"] = Path(unused, "output.jsonl")
            print_estimate(api.dry_run(command, **arguments), self.budget)
        raise Exit


@dataclass
class SpendingWithRetry(Spending):
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Ask again about the pairs whose stored answer is a failure.")
    ] = False


@dataclass
class ReportFlags:
    metric: Metric = None
    language: Language = None
    currency: Annotated[
        str | None, Option(metavar="CODE", help="The report's currency, such as CNY or USD.")
    ] = None
    hour_price: Annotated[
        float | None, Option(metavar="MONEY", help="What an hour of this machine costs. By default 0.10 USD.")
    ] = None


@dataclass(kw_only=True)  # That puts these two after the flags of each subclass.
class _ColumnFlags:
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The files' encoding, where the guess is wrong.")
    ] = None
    sheet: Annotated[
        str | None,
        Option(metavar="NAMES", help="The sheet to read of each workbook, if in doubt."),
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row names the columns, if in doubt."),
    ] = None

    def for_api(self) -> "Columns":
        from pairwright.api import Columns

        given = dict(vars(self))
        if given.get("tables") is not None:
            given["tables"] = tuple(name.strip() for name in given["tables"].split(","))
        return Columns(**given)


@dataclass
class _SideFlags(_ColumnFlags):
    text_a: Annotated[
        str | None,
        Option(
            metavar="COLUMNS", help="The first text's column, by name or position. Join several with commas."
        ),
    ] = None
    text_b: Annotated[str | None, Option(metavar="COLUMNS", help="The same for the second text.")] = None
    label: Annotated[str | None, Option(metavar="COLUMN", help="The label's column.")] = None
    fields: Fields = None
    tables: Annotated[
        str | None,
        Option(metavar="LEFT,RIGHT", help="The two tables in which a file of ids finds its records."),
    ] = None
    id: _Id = None


@dataclass
class PairFlags(_SideFlags):
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that groups pairs, such as a query id.")
    ] = None


@dataclass
class LabelledPairFlags(PairFlags):
    scale: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="Read the labels as grades in this range, such as 0:5.")
    ] = None


@dataclass
class PairOrQueryFlags(_SideFlags):
    text_b: Annotated[
        str | None, Option(metavar="COLUMNS", help="The same for the second text, or for the catalogue.")
    ] = None
    label: _Intent = None


@dataclass
class TextFlags(_ColumnFlags):
    text_a: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="The first file's text column, or several with commas between."),
    ] = None


@dataclass
class CatalogueFlags(TextFlags):
    text_b: _SecondTexts = None
    label: _Intent = None
    id: _Id = None


@dataclass
class CatalogueOrRecordFlags(CatalogueFlags):
    fields: Fields = None


@dataclass
class TableFlags(TextFlags):
    fields: Fields = None
    id: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column of ids, or LEFT=RIGHT for two.")
    ] = None


@dataclass
class TwoTableFlags(TableFlags):
    text_b: _SecondTexts = None


def add_command(app: Typer, function: Callable[..., None], name: str | None = None) -> None:
    app.command(name, cls=_Command)(_expanding_groups(function))


def _expanding_groups(function: Callable[..., None]) -> Callable[..., None]:
    """Typer sees a flag for each field of a dataclass, and `function` gets the dataclass."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(function)
    def expanded(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        function(**given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    expanded.__signature__ = signature  # type: ignore[attr-defined]
    return expanded


class _Command(TyperCommand):
    """Refuses a flag that is given twice, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            if count > 1 and isinstance(flag, TyperOption) and not _may_repeat(flag):
                names = " / ".join([*flag.opts, *flag.secondary_opts])
                ctx.fail(f"{names} is given {'twice' if count == 2 else f'{count} times'}. Give it once.")
        return super().parse_args(ctx, args)


def _may_repeat(flag: TyperOption) -> bool:
    """A switch may, unless it has an opposite, as --header has."""
    return flag.multiple or (bool(flag.is_flag) and not flag.secondary_opts)
