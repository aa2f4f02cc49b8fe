"""The report's plots, as SVG whose text stays text: the browser's fonts draw it, Chinese included."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from pairwright.eval.recommendation import metric_name

# Okabe and Ito's palette, which colour-blind readers can tell apart, and three more.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#7f6000", "#117777")
_GREY = "#6b7280"
_LONGEST_NAME = 60
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": _GREY,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}

Row = Mapping[str, Any]


def colour_of(index: int, row: Row) -> str:
    return _GREY if row["kind"] == "majority" else _COLOURS[index % len(_COLOURS)]


def quality_against_cost(report: Row) -> str | None:
    """Points bear the numbers of the table's rows."""
    metric = report["metric"]
    shown = [
        (index, row)
        for index, row in enumerate(report["matchers"])
        if row["cost"]["per_1000_pairs"] is not None and row["intervals"] and not row["is_reference"]
    ]
    costs = [row["cost"]["per_1000_pairs"] for _, row in shown if row["kind"] != "majority"]
    if not costs:
        return None

    def draw(axes: Axes) -> Sequence[tuple[Any, str]]:
        legend = []
        for index, row in shown:
            cost, quality, colour = (
                row["cost"]["per_1000_pairs"],
                row["metrics"][metric],
                colour_of(index, row),
            )
            if row["kind"] == "majority":
                legend.append((axes.axhline(quality, color=colour, ls="--", lw=1), _label(index, row)))
                continue
            axes.vlines(cost, *row["intervals"][metric], color=colour, lw=1.5)
            legend.append((axes.plot(cost, quality, "o", color=colour, ms=14)[0], _label(index, row)))
            axes.text(cost, quality, str(index + 1), color="white", ha="center", va="center_baseline", size=9)
        paid = [cost for cost in costs if cost] or [1.0]
        if all(costs):
            axes.set_xscale("log")
        else:  # A log axis has no place for what is free.
            axes.set_xscale("symlog", linthresh=min(paid))
        axes.set_xlim(min(paid) / 4 if all(costs) else -min(paid) / 2, max(paid) * 4)
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value:,.9f}".rstrip("0").rstrip("."))
        )
        axes.locator_params("x", numticks=7)  # The labels of small prices are wide.
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel=f"{report['currency']} per 1,000 pairs (log scale)", ylabel=metric_name(report))
        return legend

    return _svg("cost", draw)


def precision_recall(report: Row) -> str | None:
    binary = list(report["test"]["classes"]) == ["0", "1"]
    shown = [
        (index, row)
        for index, row in enumerate(report["matchers"])
        if (row["precision_recall"] or (binary and row["metrics"]["recall"]))
        and not (row["is_reference"] or row["kind"] == "majority")
    ]

    def draw(axes: Axes) -> Sequence[tuple[Any, str]]:
        legend = []
        for index, row in shown:
            colour = colour_of(index, row)
            lines = axes.plot(*zip(*row["precision_recall"], strict=True), color=colour, lw=1.6)
            if binary and row["metrics"]["recall"]:
                lines += axes.plot(
                    row["metrics"]["recall"], row["metrics"]["precision"], "o", color=colour, ms=7
                )
            legend.append((lines[0], _label(index, row)))
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
        return legend

    return _svg("curves", draw) if shown else None


def payback(line: Row, currency: str, number: int) -> str:
    def draw(axes: Axes) -> Sequence[tuple[Any, str]]:
        end = 3 * max(line["pairs"], 1)
        teacher = [0, end * line["teacher_per_1000_pairs"] / 1000]
        student = [line["one_off"], line["one_off"] + end * line["student_per_1000_pairs"] / 1000]
        axes.axvline(line["pairs"], color=_GREY, ls="--", lw=1)
        legend = [
            (axes.plot([0, end], teacher, color=_COLOURS[0])[0], _short(line["teacher"])),
            (axes.plot([0, end], student, color=_COLOURS[1])[0], _short(line["student"])),
        ]
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(xlim=(0, end), ylim=(0, None), xlabel="pairs scored", ylabel=f"total cost, {currency}")
        return legend

    return _svg(f"payback{number}", draw, height=2.8)


def learning_curve(curve: Row, currency: str) -> str:
    """Against the count of labels where their price is unknown or nothing."""
    rounds = curve["rounds"]
    priced = all(each["cost"] for each in rounds)
    points = [(each["cost" if priced else "labels"], each["rating"]) for each in rounds]

    def draw(axes: Axes) -> Sequence[tuple[Any, str]]:
        line = axes.plot(*zip(*points, strict=True), "o-", color=_COLOURS[1])[0]
        kept = next(point for point, each in zip(points, rounds, strict=True) if each["kept"])
        star = axes.plot(*kept, "*", color=_COLOURS[0], ms=16)[0]
        axes.set(
            xlim=(0, 1.05 * points[-1][0]), xlabel=f"spent on labels, {currency}" if priced else "labels"
        )
        axes.margins(y=0.15)
        return [(line, f"{curve['rating']}, after each round"), (star, "the student that was kept")]

    return _svg("rounds", draw, height=2.8)


def _short(name: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in name)
    return printable if len(name) <= _LONGEST_NAME else f"{printable[: _LONGEST_NAME - 1]}…"


def _label(index: int, row: Row) -> str:
    return f"{index + 1}  {_short(row['name'])}"


def _svg(name: str, draw: Callable[[Axes], Sequence[tuple[Any, str]]], height: float = 3.6) -> str:
    with rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        # matplotlib only measures the text here, so a glyph that its own font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(10.5, height))
        axes = figure.add_axes((0.07, 0.55 / height, 0.47, 1 - 0.65 / height))
        handles, labels = zip(*draw(axes), strict=True)
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.02, 1), markerscale=0.7, fontsize=9)
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = drawing.getvalue()
    return text[text.index("<svg") :]
