import json
import sys
from typing import Annotated

from typer import Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate
from pairwright.core.errors import MissingKey


def match(
    spec: options.Spec,
    text_a: str,
    text_b: str,
    show_prompt: Annotated[
        bool,
        Option(
            "--show-prompt", help="Print exactly what is sent, then send it. With --dry-run, nothing is sent."
        ),
    ] = False,
    explain: options.Explain = False,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    fields: options.Fields = None,
) -> None:
    """Decide whether two texts match, and print the answer as JSON.

    A record is a JSON object, or a text such as "name: kettle | brand: Norvo".
    """
    from pairwright import api, load
    from pairwright.core.records import json_record

    matcher, a, b = load(spec), json_record(text_a) or text_a, json_record(text_b) or text_b
    if show_prompt:
        print(*api.render_prompt(matcher, a, b, fields=fields), sep="\n\n", end="\n\n", flush=True)
    try:
        answer = run_or_estimate(
            dry_run, api.match, matcher, a, b, budget=budget, fields=fields, explain=explain
        )
        print(json.dumps(answer, ensure_ascii=False))
    except MissingKey as error:
        if not show_prompt:
            raise
        print(f"Nothing was sent. {error}", file=sys.stderr)
