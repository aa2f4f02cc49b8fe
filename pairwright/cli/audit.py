import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Argument, Option

from pairwright.cli import options


def audit(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Files of pairs, or of labelled queries.")],
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="The FAQ against which labelled queries are checked.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    scale: options.Scale = None,
    group: options.Group = None,
    fields: options.Fields = None,
    tables: options.Tables = None,
    id: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Report class balance, duplicates, conflicts and leakage."""
    from pairwright import api
    from pairwright.core.usage import counted

    findings = api.audit(
        files,
        catalogue=catalogue,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale),
    )
    if as_json:
        print(json.dumps(findings, ensure_ascii=False, indent=2))
        return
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
