"""The built-in prompts, and the search for the best one."""

from typing import Annotated

from typer import Argument, Option

from pairwright.cli import flags


def list_prompts() -> None:
    """List the built-in templates."""
    from pairwright import api

    for name, about in api.list_prompts().items():
        print(f"{name:<17}{about}")
    print("\nWithout _en or _zh, as in prompt=intent, each pair gets the template of its language.")


def show(name: Annotated[str, Argument(metavar="NAME", help="A built-in template, or a file.")]) -> None:
    """Print a template, to read or to copy."""
    from pairwright import api

    print("\n".join(f"{{# {title} #}}\n{source}" for title, source in api.show_prompt(name).items()), end="")


def tune(
    spec: flags.Spec,
    dev: Annotated[str, Argument(metavar="DEV", help="Labelled pairs or queries. A third is held out.")],
    output: flags.MaybeFolder = None,
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="The FAQ whose entries labelled queries are paired with.")
    ] = None,
    retriever: flags.Retriever = None,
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
    *,
    spending: flags.Spending,
    metric: flags.Metric = None,
    language: flags.Language = None,
    columns: flags.LabelledPairFlags,
) -> None:
    """Try templates and examples, and save the best as a matcher."""
    from pairwright import api

    report = spending.run(
        api.tune_prompt,
        matcher=spec,
        dev=dev,
        output=output,
        catalogue=catalogue,
        retriever=retriever,
        prompts=prompt,
        shots=shots,
        metric=metric,
        language=language,
        columns=columns.for_api(),
    )
    assert output
    print(report["sentence"])
    print(f"Dropping clear losers saved {report['calls_saved']:,} of {report['calls_in_full']:,} calls.")
    print(f"{report['spending']}\nThe matcher: {output}\nThe report: {output / 'report.html'}")
