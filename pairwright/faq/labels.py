"""From labels to an index's examples. The user's answers to queries outrank the teacher's labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pairwright.active.labels import LabelSet
from pairwright.core.pair import Pair
from pairwright.core.text import canonical
from pairwright.distill.history import History, StoredPair, pairs_of
from pairwright.faq.inputs import FaqInputs
from pairwright.search.documents import Document, Query, entries, right_keys
from pairwright.search.index import Index
from pairwright.search.moves import key_moves, texts_by_key
from pairwright.search.tuning import FEWEST_QUERIES

Role = Literal["test", "dev", "teacher"]


class QuerySet(NamedTuple):
    role: Role
    """`teacher` for its held-out labels."""
    queries: list[Query]


@dataclass(frozen=True)
class FaqLabels:
    """What a history says about the catalogue as it now stands."""

    history: History
    faq: FaqInputs

    def follow_catalogue(self) -> None:
        """Give the labels and corrections the keys that their entries have in the edited catalogue."""
        history = self.history
        before, after = history.catalogue or self.faq.served, texts_by_key(self.faq.documents)
        moves = key_moves(before, after)
        for stored in (*history.train, *history.held_out, *history.gold):
            if (key := stored.row.get("key")) in moves:
                stored.row["key"] = moves[key]
        history.corrections = {text: key and moves.get(key, key) for text, key in history.corrections.items()}
        history.catalogue = {moves[key]: list(texts) for key, texts in before.items()} | after

    def add_corrections(self) -> None:
        """The last answer for a text wins, and --gold comes after the log."""
        history, faq = self.history, self.faq
        self._add_wrong_answers()
        new = [query for query in faq.feedback if history.feedback.get(query.text, "") != query.key]
        history.feedback |= dict(faq.feedback)
        confirmed = {(text, key or "") for text, key in new}
        history.wrong = [each for each in history.wrong if each not in confirmed]
        every = [
            *map(Query._make, history.corrections.items()),
            *map(faq.in_catalogue, new),
            *faq.corrections,
        ]
        history.corrections = dict(LabelSet(_text_of, gold=every).gold.values())

    def _add_wrong_answers(self) -> None:
        """Each takes back a correction that gave that answer, and labels its pair as no match."""
        history, seen = self.history, set(self.history.wrong)
        for said in (each for each in self.faq.wrong if (each.text, each.key or "") not in seen):
            history.wrong.append((said.text, said.key or ""))
            if history.feedback.get(said.text, "") == said.key:
                del history.feedback[said.text]
            text, key = self.faq.in_catalogue(said)
            history.corrections = {
                other: answer
                for other, answer in history.corrections.items()
                if answer != key or canonical(other) != canonical(text)
            }
            if key and key in history.catalogue:
                history.gold.append(
                    StoredPair.of(Pair(text, history.catalogue[key][0], 0.0, fields={"key": key}))
                )

    def corrected_pairs(self, mined: Sequence[Pair]) -> list[Pair]:
        """A corrected query labels its pairs with the nearest entries, and its pairs among `mined`."""
        queries = self._corrections()
        answers = {canonical(text): key for text, key in queries}
        return self.faq.index.labelled_pairs(queries) + [
            replace(pair, label=float(pair.fields.get("key") == answers[text]))
            for pair in (mined if answers else ())
            if (text := canonical(pair.text_a)) in answers
        ]

    def settled_texts(self) -> set[str]:
        """Those that need no more labels, in their canonical form."""
        standing = [*self._not_overruled(self.history.labelled), *pairs_of(self.history.gold)]
        matched = (pair.text_a for pair in standing if pair.hard_label == 1)
        return set(map(canonical, [*self.history.corrections, *matched]))

    def first_query_set(self, *roles: Role) -> QuerySet:
        """The first of these that has queries, or else the teacher's held-out labels.

        A dev set that is too small to decide counts as none.
        """
        for role in roles:
            queries = self.faq.queries.get(role) or self._all_matched(getattr(self.faq.splits, role))
            if len(right_keys(queries)) >= (FEWEST_QUERIES if role == "dev" else 1):
                return QuerySet(role, queries)
        held_out = self._all_matched(self._not_overruled(pairs_of(self.history.held_out)))
        return QuerySet("teacher", self._beside_the_users(held_out).not_overruled())

    def examples(self, current: Index | None) -> list[Document]:
        """A text that matched an entry becomes one more example of its key.

        The queries that stand for dev stay out, unless the `current` index has learned them already.
        """
        dev = self.first_query_set("dev").queries
        banned = self.faq.held_out_texts | set(map(_text_of, unseen_by(current, dev) if current else dev))
        taught = self._best_matched(self._not_overruled(self.history.labelled))
        return [
            Document(key=key, text=text, role="example")
            for text, key in self._beside_the_users(taught).for_training()
            if key and canonical(text) not in banned
        ]

    def _beside_the_users(self, taught: Iterable[Query]) -> LabelSet[str, Query]:
        theirs = [*self._best_matched(pairs_of(self.history.gold)), *self._corrections()]
        return LabelSet(_text_of, gold=theirs, taught=taught)

    def _corrections(self) -> list[Query]:
        """Without those of dev and test, and those whose entry has left the catalogue."""
        keys, banned = {None, *(each.key for each in self.faq.documents)}, self.faq.held_out_texts
        corrections = self.history.corrections.items()
        return [
            Query(text, key) for text, key in corrections if key in keys and canonical(text) not in banned
        ]

    def _not_overruled(self, taught: Sequence[Pair]) -> list[Pair]:
        """A gold “no match” rules out every entry of its key."""
        gold = pairs_of(self.history.gold)
        wrong = {
            (canonical(p.text_a), p.fields["key"]) for p in gold if p.hard_label == 0 and "key" in p.fields
        }
        standing = self.history.gold_labels().with_taught(taught).not_overruled()
        return [pair for pair in standing if (canonical(pair.text_a), pair.fields.get("key")) not in wrong]

    def _best_matched(self, pairs: Iterable[Pair]) -> list[Query]:
        """Each text under the key that it matches best. One that matches two keys alike is left out."""
        best: dict[str, tuple[float, str | None]] = {}
        for (text, key), confidence in _matches(pairs, self.faq.documents):
            best_so_far, best_key = best.get(text, (0, key))
            if confidence >= best_so_far:
                best[text] = confidence, key if confidence > best_so_far or key == best_key else None
        return [Query(text, key) for text, (_, key) in best.items() if key]

    def _all_matched(self, pairs: Iterable[Pair]) -> list[Query]:
        """Each text under every key that it matches."""
        return list(dict.fromkeys(query for query, _ in _matches(pairs, self.faq.documents)))


def unseen_by(index: Index, queries: Iterable[Query]) -> list[Query]:
    """A query that an index has learned says nothing about how good it is."""
    known = {canonical(each.text) for each in index.documents if each.role == "example"}
    return [query for query in queries if _text_of(query) not in known]


def _text_of(query: Query) -> str:
    return canonical(query.text)


def _matches(pairs: Iterable[Pair], documents: Sequence[Document]) -> Iterator[tuple[Query, float]]:
    """With the label's confidence. A label follows its own entry, even where the rest of its key stays."""
    keys, keys_of = {each.key for each in documents}, defaultdict[str, list[str]](list)
    for entry in entries(documents):
        keys_of[entry.text].append(entry.key)
    for pair in pairs:
        key, owners = pair.fields.get("key"), keys_of.get(pair.text_b)
        key = owners[-1] if owners and key not in owners else key
        if pair.hard_label == 1 and key in keys:
            yield Query(pair.text_a, key), float(pair.label or 0)
