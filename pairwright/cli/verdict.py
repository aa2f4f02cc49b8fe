"""What the commands that write a comparison print."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def print_verdict(report: Mapping[str, Any], folder: Path) -> None:
    from rich.cells import cell_len

    from pairwright.core.messages import say, translate
    from pairwright.eval.wording.terms import amount, currency_name, metric_name, volume_name

    language = report["language"]
    metrics = {report["metric"]: translate(metric_name(report), language)}
    metrics |= {"pearson": say("metrics.pearson", language)} if report["metric"] == "spearman" else {}
    metrics |= {"map": "MAP"} if "ranking" in report else {}
    priced_for = {"currency": currency_name(report["currency"]), "volume": volume_name(report["volume"])}
    titles = [say(f"report.{key}", language, **priced_for) for key in ("matcher", "speed", "total")]
    table = [(titles[0].lower(), *metrics.values(), titles[1].lower(), titles[2])]

    def quality(row: Mapping[str, Any], name: str) -> str:
        if row["metrics"][name] is None or row["is_reference"]:
            return "-"
        return f"{row['metrics'][name]:.3f}" + (f" ± {row['spread'][name]:.3f}" if "spread" in row else "")

    for row in report["matchers"]:
        speed = f"{row['pairs_per_second']:,.1f}" if row["pairs_per_second"] else "-"
        cost = translate(amount(row["cost"]["total"]), language)
        table.append((row["display_name"], *(quality(row, name) for name in metrics), speed, cost))
    # A Chinese character takes two places.
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        print(cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:]), sep="  ")
    print("", report["recommendation"]["sentence"], *report["warnings"], sep="\n")
    print(f"The report: {folder / 'report.html'}")
