"""What the commands that write a comparison print."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def print_verdict(report: Mapping[str, Any], folder: Path) -> None:
    from pairwright.core.usage import money
    from pairwright.eval.recommendation import metric_name

    metrics = {report["metric"]: metric_name(report)} | ({"map": "MAP"} if "ranking" in report else {})
    table = [("matcher", *metrics.values(), "pairs a second", f"{report['currency']} per 1,000")]
    for row in report["matchers"]:
        qualities, speed = [row["metrics"][name] for name in metrics], row["pairs_per_second"]
        table.append(
            (
                row["name"],
                *("-" if each is None or row["is_reference"] else f"{each:.3f}" for each in qualities),
                f"{speed:,.1f}" if speed else "-",
                money(row["cost"]["per_1000_pairs"], None),
            )
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *figures in table:
        print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
    print(f"\n{report['recommendation']['sentence']}\nThe report: {folder / 'report.html'}")
