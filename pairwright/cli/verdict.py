"""What the commands that write a comparison print."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_CHANGES_SHOWN = 5


def print_index_verdict(report: Mapping[str, Any], folder: Path) -> None:
    """The index is what ships, so the matchers' table is left to the report."""
    from pairwright.core.messages import say, translate
    from pairwright.eval.index_wording import IndexWords

    index, language = report["index"], report["language"]
    print(index["sentence"])
    for row in index.get("at_precision", []):
        print(say("index.at_precision", language, **row))
    for caveat in IndexWords(index).caveats:
        print(translate(caveat, language))
    print()
    print_update(report, folder)
    print(f"The report: {folder / 'report.html'}")


def print_update(report: Mapping[str, Any], folder: Path) -> None:
    from pairwright.core.messages import say, translate
    from pairwright.eval.index_wording import UpdateWords

    if "update" not in report:
        return
    words, language = UpdateWords(report["update"]), report["language"]
    print(translate(words.sentence, language))
    for title, changes in words.changes:
        print(translate(title, language))
        for change in changes[:_CHANGES_SHOWN]:
            text, before, after = (" ".join(translate(cell, language).split()) for cell in change)
            print(f"  {text}  [{before} → {after}]")
        if len(changes) > _CHANGES_SHOWN:
            print(" ", say("update.more", language, count=len(changes) - _CHANGES_SHOWN))
    outcome = "replaced" if report["update"]["replaced"] else "refused"
    print(say(f"update.after_{outcome}", language, folder=folder), end="\n\n")


def print_verdict(report: Mapping[str, Any], folder: Path) -> None:
    from rich.cells import cell_len

    from pairwright.core.messages import say, translate
    from pairwright.eval.terms import amount, currency_name, metric_name, volume_name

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
