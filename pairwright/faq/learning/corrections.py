"""The user's answers to queries, which replace the teacher's labels for those texts."""

from collections.abc import Sequence
from dataclasses import replace

from pairwright.core.pair import Pair
from pairwright.core.text import canonical
from pairwright.distill.gold import Gold
from pairwright.distill.history import History, StoredPair
from pairwright.faq.learning.inputs import FaqInputs
from pairwright.search.documents import Query
from pairwright.search.moves import key_moves, texts_by_key
from pairwright.tables.splits import pair_key


def add_corrections(history: History, faq: FaqInputs) -> None:
    """The last answer for a text wins, and --gold comes after the log."""
    history.catalogue |= texts_by_key(faq.documents)
    _add_wrong_answers(history, faq)
    new = [query for query in faq.feedback if history.feedback.get(query.text, "") != query.key]
    history.feedback |= dict(faq.feedback)
    confirmed = {(text, key or "") for text, key in new}
    history.wrong = [each for each in history.wrong if each not in confirmed]
    every = (*history.corrections.items(), *map(faq.in_catalogue, new), *faq.corrections)
    history.corrections = dict({canonical(text): (text, key) for text, key in every}.values())


def _add_wrong_answers(history: History, faq: FaqInputs) -> None:
    """Each takes back a correction that gave that answer, and labels its pair as no match."""
    seen = set(history.wrong)
    for said in (each for each in faq.wrong if (each.text, each.key or "") not in seen):
        history.wrong.append((said.text, said.key or ""))
        if history.feedback.get(said.text, "") == said.key:
            del history.feedback[said.text]
        text, key = faq.in_catalogue(said)
        history.corrections = {
            other: answer
            for other, answer in history.corrections.items()
            if answer != key or canonical(other) != canonical(text)
        }
        if key and key in history.catalogue:
            history.gold.append(
                StoredPair.of(Pair(text, history.catalogue[key][0], 0.0, fields={"key": key}))
            )


def follow_catalogue(history: History, faq: FaqInputs) -> None:
    """Give the labels and corrections the keys that their entries have in the edited catalogue."""
    before, after = history.catalogue or faq.served, texts_by_key(faq.documents)
    moves = key_moves(before, after)
    for stored in (*history.train, *history.held_out, *history.gold):
        if (key := stored.row.get("key")) in moves:
            stored.row["key"] = moves[key]
    history.corrections = {text: key and moves.get(key, key) for text, key in history.corrections.items()}
    history.catalogue = {moves[key]: list(texts) for key, texts in before.items()} | after


def usable_corrections(history: History, faq: FaqInputs) -> list[Query]:
    """Without those of dev and test, and those whose entry has left the catalogue."""
    keys, banned = {None, *(each.key for each in faq.documents)}, faq.held_out_texts
    corrections = history.corrections.items()
    return [Query(text, key) for text, key in corrections if key in keys and canonical(text) not in banned]


def with_corrections(gold: Gold, history: History, faq: FaqInputs, mined: Sequence[Pair]) -> Gold:
    """A corrected query labels its pairs with the nearest entries, and those that it has among `mined`."""
    queries = usable_corrections(history, faq)
    answers = {canonical(text): key for text, key in queries}
    pairs = faq.index.labelled_pairs(queries) + [
        replace(pair, label=float(pair.fields.get("key") == answers[text]))
        for pair in (mined if answers else ())
        if (text := canonical(pair.text_a)) in answers
    ]
    return replace(gold, pairs=gold.pairs | {pair_key(pair): pair for pair in pairs})
