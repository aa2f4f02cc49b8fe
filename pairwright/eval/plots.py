"""The report's plots, as SVG whose text stays text: the browser's fonts draw it, Chinese included.

They are narrow, with the legend below, so that they can be read on a phone.
"""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, count
from typing import Any
from unicodedata import east_asian_width

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from pairwright.core.messages import message, translate
from pairwright.core.text import Language
from pairwright.eval.advice import constant_name
from pairwright.eval.terms import currency_name, metric_name, volume_name

# Okabe and Ito's palette, which colour-blind readers can tell apart, and three more.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#7f6000", "#117777")
_GREY = "#6b7280"
_LEAST_COST = 0.01
# In inches.
_WIDTH, _AXES_HEIGHT, _BELOW_AXES, _LEGEND_LINE = 4.9, 2.5, 0.55, 0.2
_EDGE = 0.08
_LEGEND_WIDTH = 54
"""In Latin letters, of which a Chinese character takes two."""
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
}

Row = Mapping[str, Any]
Legend = Sequence[tuple[Any, str]]


def colour_of(index: int, row: Row) -> str:
    return _GREY if row["is_constant"] else _COLOURS[index % len(_COLOURS)]


def quality_against_cost(report: Row) -> str | None:
    """Points bear the numbers of the table's rows."""
    metric = report["metric"]
    # Those that cost next to nothing stand side by side, so that none hides another.
    places = (_LEAST_COST / 1.6**number for number in count())
    shown = [
        (index, row, row["cost"]["total"] if row["cost"]["total"] > _LEAST_COST else next(places))
        for index, row in enumerate(report["matchers"])
        if row["cost"]["total"] is not None
        and metric in row["intervals"]
        and not (row["is_reference"] or row["is_constant"])
    ]

    def draw(axes: Axes) -> Legend:
        legend = []
        for index, row, cost in shown:
            quality, colour = row["metrics"][metric], colour_of(index, row)
            axes.vlines(cost, *row["intervals"][metric], color=colour, lw=1.5)
            # Each number lies on its own point, and under later points, where they overlap.
            point = axes.plot(cost, quality, "o", color=colour, ms=13, zorder=3 + index)[0]
            axes.text(
                cost, quality, str(index + 1), color="white", ha="center", va="center_baseline", size=8.5,
                zorder=3.5 + index,
            )  # fmt: skip
            legend.append((point, _label(index, row)))
        floor = axes.axhline(report["floor"]["metrics"][metric], color=_GREY, ls="--", lw=1)
        costs = [cost for *_, cost in shown]
        axes.set(xscale="log", xlim=(min(costs) / (11 if min(costs) > 0.1 else 2), max(costs) * 11))
        axes.margins(y=0.08)
        axes.locator_params("x", numticks=6)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _cost_tick(value)))
        return [*legend, (floor, constant_name(report))]

    x = message(
        "plots.cost", currency=currency_name(report["currency"]), volume=volume_name(report["volume"])
    )
    return _svg("cost", draw, report["language"], x, metric_name(report)) if shown else None


def precision_recall(report: Row) -> str | None:
    binary = list(report["test"]["classes"]) == ["0", "1"]
    shown = [
        (index, row)
        for index, row in enumerate(report["matchers"])
        if (row["precision_recall"] or (binary and row["metrics"]["recall"]))
        and not (row["is_reference"] or row["is_constant"])
    ]

    def draw(axes: Axes) -> Legend:
        legend = []
        for index, row in shown:
            colour, metrics = colour_of(index, row), row["metrics"]
            lines = axes.plot(*zip(*row["precision_recall"], strict=True), color=colour, lw=1.6)
            if binary and metrics["recall"]:
                lines += axes.plot(
                    metrics["recall"], metrics["precision"], "o", color=colour, ms=7, clip_on=False
                )
            legend.append((lines[0], _label(index, row)))
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        return legend

    x, y = message("metrics.recall"), message("metrics.precision")
    return _svg("curves", draw, report["language"], x, y) if shown else None


def payback(line: Row, report: Row, number: int) -> str:
    def draw(axes: Axes) -> Legend:
        end = 3 * max(line["pairs"], 1)
        teacher = [0, end * line["teacher_per_1000_pairs"] / 1000]
        student = [line["one_off"], line["one_off"] + end * line["student_per_1000_pairs"] / 1000]
        legend = [
            (axes.plot([0, end], teacher, color=_COLOURS[0])[0], line["teacher_display_name"]),
            (axes.plot([0, end], student, color=_COLOURS[1])[0], line["student_display_name"]),
            (axes.axvline(line["pairs"], color=_GREY, ls="--", lw=1), message("plots.paid_back")),
        ]
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
        axes.set(xlim=(0, end), ylim=(0, None))
        return legend

    y = message("plots.total_cost", currency=currency_name(report["currency"]))
    return _svg(f"payback{number}", draw, report["language"], message("plots.pairs_scored"), y)


def learning_curve(report: Row) -> str:
    """Against the count of labels where their price is unknown or nothing."""
    rounds = report["learning_curve"]["rounds"]
    priced = all(each["cost"] for each in rounds)
    points = [(each["cost" if priced else "labels"], each["rating"]) for each in rounds]

    def draw(axes: Axes) -> Legend:
        line = axes.plot(*zip(*points, strict=True), "o-", color=_COLOURS[1])[0]
        kept = next(point for point, each in zip(points, rounds, strict=True) if each["kept"])
        star = axes.plot(*kept, "*", color=_COLOURS[0], ms=16)[0]
        axes.set(xlim=(0, 1.05 * points[-1][0]))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=not priced))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
        axes.margins(y=0.15)
        return [(line, report["learning_curve"]["rating"]), (star, message("plots.kept"))]

    x = message("plots.spent" if priced else "plots.labels", currency=currency_name(report["currency"]))
    return _svg("rounds", draw, report["language"], x, "")


def _tick(value: float) -> str:
    """In full, with neither an exponent nor a factor above the axis."""
    return f"{value:,.12f}".rstrip("0").rstrip(".") if value < 1000 else f"{value:,.0f}"


def _cost_tick(value: float) -> str:
    return _tick(value) if value > 2 * _LEAST_COST else f"≤{_LEAST_COST}" if value > _LEAST_COST / 2 else ""


def _label(index: int, row: Row) -> str:
    return f"{index + 1}  {row['display_name']}"


def _lines(name: str) -> str:
    """Broken into lines that fit the legend."""
    printable = "".join(character if character.isprintable() else " " for character in name)
    widths = (2 if east_asian_width(each) in "WF" else 1.3 if each.isupper() else 1 for each in printable)
    lines: dict[float, str] = {}
    for character, end in zip(printable, accumulate(widths), strict=True):
        lines[end // _LEGEND_WIDTH] = lines.get(end // _LEGEND_WIDTH, "") + character
    return "\n".join(lines.values())


def _place(figure: Figure, axes: Axes, bottom: float, height: float) -> None:
    """As wide as the labels beside the axes allow. Their width depends on the figures."""
    axes.set_position((0.15, bottom, 0.8, height))
    frame, labelled = axes.get_window_extent(), axes.get_tightbbox()
    assert labelled
    left = (_EDGE + (frame.x0 - labelled.x0) / figure.dpi) / _WIDTH
    right = (_EDGE + (labelled.x1 - frame.x1) / figure.dpi) / _WIDTH
    axes.set_position((left, bottom, 1 - left - max(right, 0.05), height))


def _svg(name: str, draw: Callable[[Axes], Legend], language: Language, x: str, y: str) -> str:
    with rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        # matplotlib only measures the text here, so a glyph that its own font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure()
        axes = figure.add_subplot()
        handles, names = zip(*draw(axes), strict=True)
        labels = [_lines(translate(each, language)) for each in names]
        below = _LEGEND_LINE * sum(1 + label.count("\n") for label in labels) + 0.1
        height = below + _BELOW_AXES + _AXES_HEIGHT + 0.1
        figure.set_size_inches(_WIDTH, height)
        axes.set(xlabel=translate(x, language), ylabel=translate(y, language))
        _place(figure, axes, (below + _BELOW_AXES) / height, _AXES_HEIGHT / height)
        figure.legend(
            handles, labels, loc="upper left", bbox_to_anchor=(0.01, below / height), borderaxespad=0,
            markerscale=0.7, fontsize=9.5, labelspacing=0.4, frameon=False,
        )  # fmt: skip
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = drawing.getvalue()
    return text[text.index("<svg") :]
