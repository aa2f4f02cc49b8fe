from typing import Annotated

from typer import Argument, Option, Typer

from pairwright.cli import options
from pairwright.cli.command import Command
from pairwright.cli.spending import run_or_estimate

app = Typer(help="List, show and tune prompts.", no_args_is_help=True)


@app.command("list", cls=Command)
def list_prompts() -> None:
    """List the built-in templates."""
    from pairwright import api

    for name, about in api.list_prompts().items():
        print(f"{name:<17}{about}")
    print("\nWithout _en or _zh, as in prompt=intent, each pair gets the template of its language.")


@app.command(cls=Command)
def show(name: Annotated[str, Argument(metavar="NAME", help="A built-in template, or a file.")]) -> None:
    """Print a template, to read or to copy."""
    from pairwright import api

    print("\n".join(f"{{# {title} #}}\n{source}" for title, source in api.show_prompt(name).items()), end="")


@app.command(cls=Command)
def tune(
    spec: options.Spec,
    dev: Annotated[str, Argument(metavar="DEV", help="Labelled pairs or queries. A third is held out.")],
    output: options.MaybeFolder = None,
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="The FAQ whose entries labelled queries are paired with.")
    ] = None,
    retriever: options.Retriever = None,
    prompt: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE", help="A template to try; repeat it for more. By default, the built-in ones."
        ),
    ] = None,
    shots: Annotated[
        list[int] | None,
        Option(metavar="N", help="A number of examples to try; repeat it. By default 2 and 6."),
    ] = None,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    metric: options.Metric = None,
    language: options.Language = None,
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
    """Try templates and examples, and save the best as a matcher."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale)
    report = run_or_estimate(
        dry_run,
        api.tune_prompt,
        spec,
        dev,
        output=output,
        catalogue=catalogue,
        retriever=retriever,
        prompts=prompt,
        shots=shots,
        budget=budget,
        metric=metric,
        language=language,
        columns=columns,
    )
    assert output
    print(report["sentence"])
    print(f"Dropping clear losers saved {report['calls_saved']:,} of {report['calls_in_full']:,} calls.")
    print(f"{report['spending']}\nThe matcher: {output}\nThe report: {output / 'report.html'}")
