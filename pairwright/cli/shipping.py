"""Putting a matcher to use: made fast, joined to its teacher, or served over HTTP."""

from typing import Annotated, Literal

from typer import Argument, Option

from pairwright.cli import flags


def export(
    model: Annotated[
        str, Argument(metavar="DIR", help="A saved encoder or tuned LLM, or a pretrained encoder's spec.")
    ],
    output: flags.Folder,
    to: Annotated[
        Literal["onnx", "ollama"] | None,
        Option(help="onnx, the default, for an encoder; ollama for a tuned LLM."),
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Labelled pairs on which to check it and set its threshold.")
    ] = None,
    tolerance: Annotated[
        float, Option(metavar="AUC", help="The most that quantising may cost on dev.")
    ] = 0.005,
    precision: Annotated[
        Literal["int8", "blockwise", "fp32"] | None,
        Option(help="The first to try; each is closer than the last. By default, the fastest here."),
    ] = None,
    layers: Annotated[int | None, Option(metavar="N", help="First distil it into this many layers.")] = None,
    pool: Annotated[
        str | None, Option(metavar="FILE", help="Unlabelled pairs, to calibrate int8 and for --layers.")
    ] = None,
    epochs: Annotated[int, Option(metavar="N", help="Passes over the pool, for --layers.")] = 2,
    *,
    columns: flags.LabelledPairFlags,
) -> None:
    """Save an encoder as ONNX, or a tuned LLM for Ollama.

    With DIR,base_url=URL and --dev, check a tuned LLM on that server, and choose its threshold again.
    """
    from pairwright import api

    api.export(
        matcher=model,
        output=output,
        to=to,
        dev=dev,
        tolerance=tolerance,
        precision=precision,
        layers=layers,
        pool=pool,
        epochs=epochs,
        columns=columns.for_api(),
    )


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
    output: flags.MaybeFolder = None,
    confidence: Annotated[float, Option(metavar="SHARE", help="How surely the target must hold.")] = 0.95,
    *,
    spending: flags.Spending,
    columns: flags.LabelledPairFlags,
) -> None:
    """Join a student to a teacher that is asked only when it matters."""
    from pairwright import api

    spending.run(
        api.cascade,
        student=student,
        teacher=teacher,
        dev=dev,
        target=target,
        output=output,
        confidence=confidence,
        columns=columns.for_api(),
    )


def serve(
    folder: Annotated[str, Argument(metavar="DIR", help="A saved matcher or an index.")],
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8000,
    queue: Annotated[int, Option(metavar="N", help="The most pairs or texts that may wait.")] = 2048,
    log: Annotated[
        str | None, Option(metavar="FILE", help="Add each query, and any /feedback, to this .jsonl file.")
    ] = None,
    budget: flags.Budget = None,
    fields: flags.Fields = None,
) -> None:
    """Answer over HTTP. If PAIRWRIGHT_SERVE_KEY is set, clients must send it."""
    from pairwright import api

    names = api.Columns(fields=fields).fields
    api.serve(folder, host=host, port=port, queue=queue, budget=budget, fields=names, log=log)
