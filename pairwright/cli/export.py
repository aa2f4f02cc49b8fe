from typing import Annotated, Literal

from typer import Argument, Option

from pairwright.cli import options


def export(
    model: Annotated[
        str, Argument(metavar="DIR", help="A saved cross- or bi-encoder, or a pretrained one's spec.")
    ],
    output: options.Folder,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Labelled pairs on which to check it and set its threshold.")
    ] = None,
    tolerance: Annotated[float, Option(metavar="AUC", help="The most that int8 may cost on dev.")] = 0.005,
    precision: Annotated[
        Literal["int8", "blockwise", "fp32"] | None,
        Option(help="The first to try; each is closer than the last. By default, the fastest here."),
    ] = None,
    layers: Annotated[int | None, Option(metavar="N", help="First distil it into this many layers.")] = None,
    pool: Annotated[
        str | None, Option(metavar="FILE", help="Unlabelled pairs, to calibrate int8 and for --layers.")
    ] = None,
    epochs: Annotated[int, Option(metavar="N", help="Passes over the pool, for --layers.")] = 2,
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
    """Save an encoder as ONNX, which scores fast and without torch."""
    from pairwright import api

    api.export(
        model,
        output=output,
        dev=dev,
        tolerance=tolerance,
        precision=precision,
        layers=layers,
        pool=pool,
        epochs=epochs,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale),
    )
