"""One function for each command. Bad input raises `InputError`; having to stop raises `StoppedEarly`."""

from pairwright.api.auditing import audit
from pairwright.api.cascading import cascade
from pairwright.api.comparing import compare
from pairwright.api.demonstrating import demo
from pairwright.api.distilling import distill
from pairwright.api.exporting import export
from pairwright.api.labelling import Labelled, estimate, label
from pairwright.api.matching import match, render_prompt
from pairwright.api.prompting import list_prompts, show_prompt, tune_prompt
from pairwright.api.training import train
from pairwright.core.usage import Estimate
from pairwright.data.columns import Columns

__all__ = [
    "Columns",
    "Estimate",
    "Labelled",
    "audit",
    "cascade",
    "compare",
    "demo",
    "distill",
    "estimate",
    "export",
    "label",
    "list_prompts",
    "match",
    "render_prompt",
    "show_prompt",
    "train",
    "tune_prompt",
]
