import json
import sys
from typing import Annotated, Any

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

    matcher, a, b = load(spec), _side(text_a), _side(text_b)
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


def _side(text: str) -> str | dict[str, Any]:
    """A JSON object of plain values is a record, with its numbers as they are written."""
    try:
        value = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        return text
    is_record = isinstance(value, dict) and value and not any(isinstance(v, dict) for v in value.values())
    return value if is_record else text
