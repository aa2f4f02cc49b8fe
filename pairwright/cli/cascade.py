from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def cascade(
    student: Annotated[str, Argument(metavar="STUDENT", help="The cheap matcher: a saved folder or a spec.")],
    teacher: Annotated[str, Argument(metavar="TEACHER", help="Who answers when the student is unsure.")],
    dev: Annotated[
        str, Argument(metavar="DEV", help="Pairs like those to come, with gold labels or without.")
    ],
    target: Annotated[
        float,
        Option(metavar="SHARE", help="The accuracy to hold; without labels, agreement with the teacher."),
    ],
    output: options.MaybeFolder = None,
    confidence: Annotated[float, Option(metavar="SHARE", help="How surely the target must hold.")] = 0.95,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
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
    """Join a student to a teacher that is asked only when it matters."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.cascade,
        student,
        teacher,
        dev,
        target=target,
        output=output,
        confidence=confidence,
        budget=budget,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale),
    )
