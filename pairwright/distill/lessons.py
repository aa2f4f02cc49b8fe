"""A verdict on a few minimal pairs, repeated over other texts at no cost.

The answers alone teach nothing: they are few, and many are matches, which teach that near copies match.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from pairwright.core.contrasts import HARMLESS, Contrast
from pairwright.core.pair import Pair, has_grades
from pairwright.core.rules import Rules, plain
from pairwright.distill.edits import Editor
from pairwright.distill.verdicts import accepts_copies, by_contrast

_MOST_OF_A_RULE, _FEWEST_OF_A_RULE = 80, 12
_SHARE_OF_THE_LABELS = 0.5
"""So that the ordinary pairs stay the most."""
_MATCHES_PER_NON_MATCH = 0.5
_FEWEST_MATCHES = 30
_MOST_CONTRADICTED = 0.1
_MOST_NAMED_RULES = 100
"""Any more are enforced, and not taught."""


def verdicts_of(answers: Sequence[Pair], never_match: Rules) -> dict[Contrast, int]:
    """The user's rules come first, and outrank the teacher."""
    found = {Contrast("swap", rule): 0 for rule in islice(never_match, _MOST_NAMED_RULES)}
    named = {frozenset(map(plain, rule)) for rule in never_match}
    for contrast, said in by_contrast(answers if accepts_copies(answers) else []).items():
        is_believed = said.verdict == 1 or contrast.kind not in HARMLESS
        if said.verdict is not None and is_believed and frozenset(contrast.words) not in named:
            found[contrast] = said.verdict
    return found


def under_rules(taught: Sequence[Pair], never_match: Rules) -> list[Pair]:
    """The teacher's labels, where the user's rules do not overrule them."""
    if not never_match:
        return list(taught)
    return [replace(p, label=0.0) if p.hard_label == 1 and never_match.broken_by(p) else p for p in taught]


def spread(verdicts: dict[Contrast, int], editor: Editor, taught: Sequence[Pair]) -> list[Pair]:
    """Labelled minimal pairs, to learn from beside the pool's `taught` ones."""
    if not verdicts:
        return []
    rules = [contrast for contrast, label in verdicts.items() if label == 0]
    share = int(_SHARE_OF_THE_LABELS * len(taught) / max(len(rules), 1))
    count = min(max(share, _FEWEST_OF_A_RULE), _MOST_OF_A_RULE)
    matches, different = [pair for pair in taught if pair.hard_label == 1], list[Pair]()
    for contrast in rules:
        if editor.has_like_sides:
            different += islice(editor.for_training(contrast), count)
        if contrast.words and _holds_everywhere(contrast, taught):
            different += islice(editor.beside_matches(contrast, matches), count // 2)
    # Without near copies that match, a student would learn that none does.
    harmless = [contrast for contrast, label in verdicts.items() if label == 1]
    harmless = harmless or [each for each in editor.kinds if each.kind in HARMLESS]
    harmless = harmless if editor.has_like_sides else []
    each = int(max(_MATCHES_PER_NON_MATCH * len(different), _FEWEST_MATCHES) / max(len(harmless), 1))
    same = [pair for contrast in harmless for pair in islice(editor.for_training(contrast), each)]
    graded = has_grades(taught)
    return [
        replace(pair, label=label, graded=graded)
        for label, pairs in ((0.0, different), (1.0, same))
        for pair in pairs
    ]


def _holds_everywhere(swap: Contrast, taught: Sequence[Pair]) -> bool:
    """Two words may differ in a minimal pair, and yet be no obstacle to a paraphrase."""
    rule = Rules([swap.words])
    labels = [pair.hard_label == 1 for pair in taught if rule.broken_by(pair)]
    return sum(labels) <= _MOST_CONTRADICTED * len(labels)
