"""Sharing out the open items among the people who get a sheet."""

from collections.abc import Sequence
from math import ceil

from pairwright.annotate.project import Project
from pairwright.core.progress import log
from pairwright.core.usage import counted


def share_out(project: Project, annotators: Sequence[str]) -> dict[str, list[str]]:
    """Each keeps what is left of their earlier sheet. Items that are out on another's come last."""
    shares: dict[str, dict[str, None]] = {name: {} for name in annotators}  # Ordered sets.
    for item in project.items:
        for name in project.holders(item)[: project.labels_wanted(item)]:
            if name in shares:
                shares[name][item] = None

    def deal(item: str, count: int, names: Sequence[str]) -> int:
        free = [n for n in names if not project.labels.has_seen(item, n) and item not in shares[n]]
        chosen = sorted(free, key=lambda name: len(shares[name]))[: max(count, 0)]
        for name in chosen:
            shares[name][item] = None
        return len(chosen)

    for item in project.items:
        deal(item, project.labels_wanted(item) - len(project.holders(item)), annotators)

    # A sheet may never come back. It is filled from the top, so others take its items from the end.
    doubled = 0
    for item in reversed(project.items):
        dealt = sum(item in share for share in shares.values())
        doubled += deal(item, project.labels_wanted(item) - dealt, annotators)
    idle, even = [n for n in shares if not shares[n]], ceil(sum(map(len, shares.values())) / len(shares))
    for item in reversed(project.items):
        if project.labels_wanted(item):
            doubled += deal(item, 1, [name for name in idle if len(shares[name]) < even])
    if doubled:
        log.info(f"Out on an earlier sheet too, and therefore placed last: {counted(doubled, 'row')}.")
    return {name: list(items) for name, items in shares.items()}
