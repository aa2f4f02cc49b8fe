"""What the commands print: the verdict of a comparison or a prompt, an audit, and an estimate."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairwright.api import Estimate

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
    _print_findings(table, report, folder)


def print_retrieval_verdict(report: Mapping[str, Any], folder: Path) -> None:
    from pairwright.core.messages import say, translate
    from pairwright.eval.retrieval import METRIC_TITLES
    from pairwright.eval.terms import amount, currency_name

    language, currency = report["language"], currency_name(report["currency"])
    name, time, cost = (
        say(f"retrieval.{key}", language, currency=currency) for key in ("system", "time", "cost")
    )
    table = [(name.lower(), *METRIC_TITLES.values(), time, cost)]
    for row in report["matchers"]:
        figures = (f"{row['metrics'][name]:.3f}" for name in METRIC_TITLES)
        price = translate(amount(row["cost"]["per_1000_queries"]), language)
        table.append((row["display_name"], *figures, f"{1000 * row['seconds_per_query']:,.1f}", price))
    _print_findings(table, report, folder)


def _print_findings(table: Sequence[Sequence[str]], report: Mapping[str, Any], folder: Path) -> None:
    from rich.cells import cell_len

    # A Chinese character takes two places.
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        print(cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:]), sep="  ")
    print("", report["recommendation"]["sentence"], *report["warnings"], sep="\n")
    print(f"The report: {folder / 'report.html'}")


def print_trial(report: Mapping[str, Any], folder: Path) -> None:
    from pairwright.core.messages import say, translate
    from pairwright.eval.terms import answer, shortened

    language = report["language"]
    has_changes = report["broken_pairs"] or report["fixed_pairs"]
    for name in filter(report.get, ["broken_pairs", "fixed_pairs"] if has_changes else ["mistakes"]):
        print(say(f"trying.{name}", language))
        for pair in report[name][:_CHANGES_SHOWN]:
            label, said = (translate(answer(pair[key]), language) for key in ("label", "predicted"))
            reason = pair["error"] or pair["reason"] or ""
            if not reason and pair["reason_before"]:
                reason = say("trying.before", language, reason=pair["reason_before"])
            print(" ", *f"{pair['text_a']} | {pair['text_b']}".split())
            print(
                "   ",
                say("trying.case", language, label=label, said=said),
                shortened(" ".join(reason.split())),
            )
        print()
    print(*filter(None, [report["sentence"], report["held_out_sentence"], report["spending"]]), sep="\n")
    print(f"The report: {folder / 'report.html'}")


def print_audit(findings: Mapping[str, Any]) -> None:
    from pairwright.core.usage import counted

    for file in findings["files"]:
        _print_file(file)
    for leak in findings["leakage"]:
        first, second = leak["files"]
        shared = counted(leak["rows"][1], "row")
        print(f"Leakage: {second} shares {shared} with {first}{_rows(leak['examples'])}")


def _print_file(file: Mapping[str, Any]) -> None:
    print(f"{file['name']}: {file['rows']:,} rows")
    for name, count in file["classes"].items():
        print(f"  label {name}: {count:,} ({count / file['rows']:.1%})")
    if grades := file.get("grades"):
        for name, count in grades["counts"].items():
            print(f"  nearest to grade {name}: {count:,} ({count / file['rows']:.1%})")
        print(f"  mean grade: {grades['mean']:.2f}")
    if "no_answer" in file:
        print(f"  with no answer: {file['no_answer']:,} ({file['no_answer'] / file['rows']:.1%})")
    print(f"  without a label: {file['unlabelled']:,}")
    print(f"  with an empty text: {file['empty_texts']:,}")
    print(f"  duplicates: {file['duplicates']:,}{_rows(file['duplicate_examples'])}")
    kind = "queries" if "no_answer" in file else "pairs"
    print(f"  {kind} with conflicting labels: {file['conflicts']:,}{_rows(file['conflict_examples'])}")
    if "unknown" in file:
        print(
            f"  with a match that the catalogue lacks: {file['unknown']:,}{_rows(file['unknown_examples'])}"
        )
        print(f"  also in the catalogue: {file['in_catalogue']:,}{_rows(file['in_catalogue_examples'])}")
        print(f"  keys of the catalogue without a query: {file['keys_without_a_query']:,}")


def _rows(examples: Sequence[Sequence[int]]) -> str:
    listed = "; ".join(" = ".join(map(str, numbers)) for numbers in examples)
    return f" (such as rows {listed})" if examples else ""


def print_estimate(estimate: "Estimate", budget: float | None) -> None:
    from pairwright.core.usage import duration, money

    print(f"calls          {estimate.calls:,} ({estimate.reused:,} answers are bought already, or repeat)")
    print(f"input tokens   {estimate.input_tokens:,}")
    print(f"output tokens  {estimate.output_tokens:,}")
    print(f"cost           {money(estimate.cost, estimate.currency)}")
    if estimate.seconds:
        print(f"time           {duration(estimate.seconds)}")
    print(estimate.basis)
    if estimate.cost is None:
        print("To price it, give every model price_in= and price_out= (per million tokens) in one currency.")
    elif budget is not None and estimate.cost > budget:
        print(f"The budget covers about {budget / estimate.cost:.0%} of this.")
