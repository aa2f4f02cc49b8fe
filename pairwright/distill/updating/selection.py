"""Which new pairs an update buys. What is in use picks them at once, so nothing is trained in rounds."""

import random
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import reduce
from itertools import chain, groupby, zip_longest
from operator import add
from typing import TypeVar

from pairwright.core.pair import Pair
from pairwright.core.text import canonical
from pairwright.distill.context import DistillContext, LabelBatch
from pairwright.search.documents import Found
from pairwright.search.index import CANDIDATES, Index

T = TypeVar("T")

ONE_HELD_OUT_IN = 5
MOST_HELD_OUT = 2000
"""Pairs. Beyond it, the oldest join the training labels."""

_PAIRS_A_WAVE = 500


def interleaved(held_out: Sequence[T], others: Sequence[T]) -> list[T]:
    """So that a budget that ends early has bought its share of each."""
    step = ONE_HELD_OUT_IN - 1
    runs = (others[start : start + step] for start in range(0, len(others), step))
    return list(
        chain.from_iterable(
            [*one, *run] for one, run in zip_longest(([x] for x in held_out), runs, fillvalue=())
        )
    )


def text_pairs(
    texts: Sequence[str],
    index: Index,
    known: Sequence[Pair],
    *,
    prefix: str,
    by_doubt: bool,
    most_held_out: int,
) -> tuple[list[Pair], set[str]]:
    """Each text with the entries that it has not met, in the order of asking, and the texts to hold out.

    `texts` are in a random order. `known` are the pairs that have a label.
    """
    met: dict[str, set[object]] = defaultdict(set)
    for pair in known:
        met[canonical(pair.text_a)] |= {pair.text_b, pair.fields.get("key")}
    answers = index.without_reranker().stream(texts, top=CANDIDATES, what="Finding neighbours")
    found = dict(zip(texts, answers, strict=True))
    # A text that an earlier run found hard is no fair sample.
    fair = [text for text in texts if canonical(text) not in met]
    held_out = fair[: min(len(fair) // ONE_HELD_OUT_IN, most_held_out)]
    held = set(held_out)
    others = [text for text in texts if text not in held]
    if by_doubt:
        others.sort(key=lambda text: (canonical(text) in met, _lead(found[text])))
    pairs = []
    for number, text in enumerate(interleaved(held_out, others), 1):
        group, asked = f"{prefix}-{number}", met[canonical(text)]
        for hit in found[text].hits:
            if asked.isdisjoint((hit.key, hit.text)):
                asked.add(hit.text)
                row = {
                    "text_a": text,
                    "text_b": hit.text,
                    "group": group,
                    "key": hit.key,
                    "found_as": "neighbour",
                }
                pairs.append(Pair(text, hit.text, group=group, fields=row))
    return pairs, held


def buy_until_matched(context: DistillContext) -> LabelBatch:
    """Asks about a text's likeliest entry, and about the next only if the teacher says no."""
    pairs = context.pool.pairs
    free = (index for index, pair in enumerate(pairs) if not context.gold.covers(pair))
    waiting = deque(list(own) for _, own in groupby(free, lambda index: pairs[index].group))
    batches, room = [context.buy([])], context.most
    while waiting and room > 0 and not context.run.stop:
        # Near the limit, waves shrink, so that few texts are left half asked.
        size = min(_PAIRS_A_WAVE, len(waiting), max(room // 2, 1))
        wave = [waiting.popleft() for _ in range(size)]
        batches.append(context.buy([own[0] for own in wave]))
        room -= size
        answers = zip(wave, batches[-1].scores.predicted, strict=True)
        waiting.extendleft(reversed([own[1:] for own, answer in answers if answer != 1 and own[1:]]))
    return reduce(add, batches)


def shuffled(texts: Sequence[str]) -> list[str]:
    """Texts keep their order when the log grows, so a rerun finds its answers in the ledger."""
    return sorted(texts, key=lambda text: random.Random(text).random())


def _lead(found: Found) -> float:
    """Of the best hit over the second."""
    return found.hits[0].score - found.hits[1].score if len(found.hits) > 1 else 0.0
