"""One function for each command. Bad input raises `InputError`; having to stop raises `StoppedEarly`."""

from pairwright.api.command import dry_run
from pairwright.api.distilling import demo, distill, mine, restore, train
from pairwright.api.faq import gaps, index, load_index, search
from pairwright.api.linking import cluster, dedup, link
from pairwright.api.pairs import annotate, audit, compare, estimate, label, match, render_prompt
from pairwright.api.prompts import list_prompts, show_prompt, try_prompt, tune_prompt
from pairwright.api.shipping import cascade, export, serve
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
    "try_prompt",
    "tune_prompt",
]
