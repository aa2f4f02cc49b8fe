import json
import sys
from typing import Annotated

from typer import Option

from pairwright.cli import options
from pairwright.core.errors import MissingKey


def match(
    spec: options.Spec,
    text_a: str,
    text_b: str,
    show_prompt: Annotated[bool, Option("--show-prompt", help="First print exactly what is sent.")] = False,
    budget: options.Budget = None,
) -> None:
    """Decide whether two texts match, and print the answer as JSON."""
    from pairwright import api, load

    matcher = load(spec)
    if show_prompt:
        print(*api.render_prompt(matcher, text_a, text_b), sep="\n\n", end="\n\n", flush=True)
    try:
        print(json.dumps(api.match(matcher, text_a, text_b, budget=budget), ensure_ascii=False))
    except MissingKey as error:
        if not show_prompt:
            raise
        print(f"Nothing was sent. {error}", file=sys.stderr)
