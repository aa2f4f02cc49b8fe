"""Marking where two texts differ."""

import re
from itertools import groupby

from rapidfuzz.distance import LCSseq

from pairwright.core.text import fold, is_chinese

Runs = list[tuple[str, bool]]
"""A text in pieces, each with whether the other text lacks it."""

_PIECES = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|.", re.DOTALL)
_MEANINGFUL_SYMBOLS = set("+#%$€£¥<>=")


def mark_differences(a: str, b: str, *, any_order: bool = False) -> tuple[Runs, Runs]:
    """By words, numbers and Chinese characters. Case, width, spaces and punctuation do not count.

    With `any_order`, as for a record's field, a word that has only moved is no difference. Nor is a gap.
    """
    tokens = _tokens(a), _tokens(b)
    counted = [[n for n, each in enumerate(side) if _counts(each)] for side in tokens]
    left, right = ([fold(side[n]) for n in places] for side, places in zip(tokens, counted, strict=True))
    marked: list[set[int]] = [set(), set()]
    shared = set(left) & set(right) if any_order else set()
    for edit in LCSseq.editops(left, right) if a and b else ():
        side, at = (1, edit.dest_pos) if edit.tag == "insert" else (0, edit.src_pos)
        if (left, right)[side][at] not in shared:
            marked[side].add(counted[side][at])
    return _runs(tokens[0], marked[0]), _runs(tokens[1], marked[1])


def _tokens(text: str) -> list[str]:
    return [
        token
        for piece in _PIECES.findall(text)
        for chinese, run in groupby(piece, is_chinese)
        for token in (run if chinese else ["".join(run)])
    ]


def _counts(token: str) -> bool:
    return token[0].isalnum() or fold(token) in _MEANINGFUL_SYMBOLS


def _runs(tokens: list[str], marked: set[int]) -> Runs:
    def is_marked(n: int) -> bool:
        return n in marked or (not _counts(tokens[n]) and {n - 1, n + 1} <= marked)

    return [("".join(tokens[n] for n in run), mark) for mark, run in groupby(range(len(tokens)), is_marked)]
