"""The user's answers to queries, which replace the teacher's labels for those texts."""

from collections.abc import Sequence
from dataclasses import replace

from pairwright.core.pair import Pair
from pairwright.core.text import canonical
from pairwright.data.splits import pair_key
from pairwright.distill.catalogue.inputs import CANDIDATES, FaqInputs
from pairwright.distill.gold import Gold
from pairwright.distill.history import History
from pairwright.search.catalogue import Query
from pairwright.search.pairs import labelled_pairs


def add_corrections(history: History, faq: FaqInputs) -> None:
    """The last answer for a text wins, and --gold comes after the log."""
    new = [query for query in faq.feedback if history.feedback.get(query.text, "") != query.key]
    history.feedback |= dict(faq.feedback)
    every = (*history.corrections.items(), *new, *faq.corrections)
    history.corrections = dict({canonical(text): (text, key) for text, key in every}.values())


def usable_corrections(history: History, faq: FaqInputs) -> list[Query]:
    """Without those of dev and test, and those whose entry has left the catalogue."""
    keys, banned = {None, *(each.key for each in faq.documents)}, faq.held_out_texts
    corrections = history.corrections.items()
    return [Query(text, key) for text, key in corrections if key in keys and canonical(text) not in banned]


def with_corrections(gold: Gold, history: History, faq: FaqInputs, mined: Sequence[Pair]) -> Gold:
    """A corrected query labels its pairs with the nearest entries, and those that it has among `mined`."""
    queries = usable_corrections(history, faq)
    answers = {canonical(text): key for text, key in queries}
    pairs = labelled_pairs(queries, faq.index, CANDIDATES) + [
        replace(pair, label=float(pair.fields.get("key") == answers[text]))
        for pair in (mined if answers else ())
        if (text := canonical(pair.text_a)) in answers
    ]
    return replace(gold, pairs=gold.pairs | {pair_key(pair): pair for pair in pairs})
