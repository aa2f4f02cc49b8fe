"""One function for each command. Bad input raises `InputError`; having to stop raises `StoppedEarly`."""

from pairwright.api.annotating import annotate
from pairwright.api.auditing import audit
from pairwright.api.cascading import cascade
from pairwright.api.comparing import compare
from pairwright.api.demonstrating import demo
from pairwright.api.distilling import distill, restore
from pairwright.api.estimating import dry_run
from pairwright.api.exporting import export
from pairwright.api.gap_finding import gaps
from pairwright.api.grouping import cluster, dedup
from pairwright.api.indexing import index, load_index
from pairwright.api.labelling import estimate, label
from pairwright.api.linking import link
from pairwright.api.matching import match, render_prompt
from pairwright.api.mining import mine
from pairwright.api.prompting import list_prompts, show_prompt, tune_prompt
from pairwright.api.searching import search
from pairwright.api.serving import serve
from pairwright.api.training import train
from pairwright.core.usage import Estimate
from pairwright.matchers.labelling import Labelled
from pairwright.search.documents import Found, Hit
from pairwright.search.index import Index
from pairwright.tables.columns import Columns

__all__ = [
    "Columns",
    "Estimate",
    "Found",
    "Hit",
    "Index",
    "Labelled",
    "annotate",
    "audit",
    "cascade",
    "cluster",
    "compare",
    "dedup",
    "demo",
    "distill",
    "dry_run",
    "estimate",
    "export",
    "gaps",
    "index",
    "label",
    "link",
    "list_prompts",
    "load_index",
    "match",
    "mine",
    "render_prompt",
    "restore",
    "search",
    "serve",
    "show_prompt",
    "train",
    "tune_prompt",
]
