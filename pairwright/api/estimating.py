"""What a command would spend."""

from collections.abc import Callable
from typing import ParamSpec

from pairwright.api.annotating import annotate
from pairwright.api.cascading import cascade
from pairwright.api.comparing import compare
from pairwright.api.distilling import distill
from pairwright.api.gap_finding import gaps
from pairwright.api.grouping import dedup
from pairwright.api.indexing import index
from pairwright.api.labelling import label
from pairwright.api.linking import link
from pairwright.api.matching import match
from pairwright.api.prompting import tune_prompt
from pairwright.api.searching import search
from pairwright.api.training import train
from pairwright.core.errors import InputError
from pairwright.core.usage import Estimate
from pairwright.matchers.dry_run import estimate_command

Arguments = ParamSpec("Arguments")

_SPENDING: tuple[Callable[..., object], ...] = (
    annotate,
    cascade,
    compare,
    dedup,
    distill,
    gaps,
    index,
    label,
    link,
    match,
    search,
    train,
    tune_prompt,
)


def dry_run(
    command: Callable[Arguments, object], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Estimate:
    """What `command(*args, **kwargs)` would newly spend. It sends and writes nothing, and needs no key."""
    if command not in _SPENDING:
        raise InputError(
            f"A dry run takes one of: {', '.join(f'api.{each.__name__}' for each in _SPENDING)}."
        )
    return estimate_command(lambda: command(*args, **kwargs))
