"""Several rows of tokens as one sequence, in which a start that they share stands only once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from pairwright.llm_match.local.in_process import Ids
from pairwright.llm_match.local.transformers_engine import common_prefix


@dataclass
class PrefixTree:
    """The nodes are in depth-first order, so node i follows from node j if j <= i < ends[j]."""

    paths: list[list[int]]
    """For each row, the node of each of its tokens."""
    tokens: Ids = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Sequence[Ids]) -> Self:
        tree = cls([[] for _ in rows])
        previous: Ids = []
        path: list[int] = []
        for index in sorted(range(len(rows)), key=rows.__getitem__):
            row = rows[index]
            shared = len(common_prefix([previous, row]))
            path = [*path[:shared], *range(len(tree.tokens), len(tree.tokens) + len(row) - shared)]
            tree.tokens += row[shared:]
            tree.depths += range(shared, len(row))
            tree.ends += [0] * (len(row) - shared)
            for node in path:
                tree.ends[node] = len(tree.tokens)
            tree.paths[index], previous = path, row
        return tree
