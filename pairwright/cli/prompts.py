"""The built-in prompts, trying one's own, and the search for the best one."""

from typing import Annotated

from typer import Argument, Option

from pairwright.cli import flags
from pairwright.cli.verdict import print_trial

_Dev = Annotated[str, Argument(metavar="DEV", help="Labelled pairs or queries. A third is held out.")]
_Catalogue = Annotated[
    str | None, Option(metavar="FILE", help="The FAQ whose entries labelled queries are paired with.")
]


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


def try_prompt(
    spec: flags.Spec,
    dev: _Dev,
    prompt: Annotated[
        str, Option(metavar="FILE", help="Your template. `prompts show` prints one to start from.")
    ],
    output: flags.MaybeFolder = None,
    held_out: Annotated[
        bool,
        Option("--held-out", help="Also test on the held-out pairs. Do it when you have finished editing."),
    ] = False,
    restore: Annotated[
        int | None, Option(metavar="N", help="Write version N back into the template's file first.")
    ] = None,
    page: Annotated[bool, Option("--page", help="Edit and try it in a browser.")] = False,
    port: Annotated[int, Option(metavar="N", help="The page's port. 0 takes any free one.")] = 8002,
    catalogue: _Catalogue = None,
    retriever: flags.Retriever = None,
    *,
    spending: flags.Spending,
    metric: flags.Metric = None,
    language: flags.Language = None,
    columns: flags.LabelledPairFlags,
) -> None:
    """Try a template on labelled pairs, and see what each edit fixed and broke."""
    from pairwright import api

    report = spending.run(
        api.try_prompt,
        matcher=spec,
        dev=dev,
        prompt=prompt,
        output=output,
        held_out=held_out,
        restore=restore,
        page=page,
        port=port,
        catalogue=catalogue,
        retriever=retriever,
        metric=metric,
        language=language,
        columns=columns.for_api(),
    )
    assert output
    if report:
        print_trial(report, output)


def tune(
    spec: flags.Spec,
    dev: _Dev,
    output: flags.MaybeFolder = None,
    catalogue: _Catalogue = None,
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
    rewrite: Annotated[
        int | None,
        Option(metavar="N", help="Have an LLM write up to N new wordings from the mistakes, instead."),
    ] = None,
    critic: Annotated[
        str | None, Option(metavar="SPEC", help="The LLM that rewrites. By default SPEC itself.")
    ] = None,
    *,
    spending: flags.Spending,
    metric: flags.Metric = None,
    language: flags.Language = None,
    columns: flags.LabelledPairFlags,
) -> None:
    """Try templates, examples or new wordings, and save the best as a matcher."""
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
        rewrite=rewrite,
        critic=critic,
        metric=metric,
        language=language,
        columns=columns.for_api(),
    )
    assert output
    print(report["sentence"])
    if not rewrite:
        print(f"Dropping clear losers saved {report['calls_saved']:,} of {report['calls_in_full']:,} calls.")
    print(f"{report['spending']}\nThe matcher: {output}\nThe report: {output / 'report.html'}")
