"""Finding a log's uncovered messages, and grouping them by topic."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from pairwright.candidates.retriever import embed
from pairwright.candidates.terms import TfidfVectors
from pairwright.candidates.vectors import Vectors, centred
from pairwright.core.text import tokenize
from pairwright.linkage.cluster import find_topics
from pairwright.matchers.base import Matcher
from pairwright.search.ranker import Found
from pairwright.tables.listing import Listing
from pairwright.tables.queries import read_feedback

_EXAMPLES = 5
_COVERED_PER_GAP = 4
_LATENT_DIMENSIONS = 100


@dataclass(frozen=True)
class Messages:
    rows: dict[str, list[int]]
    """The indices of the log's rows, by their text."""
    unanswerable: set[str]
    """The texts whose feedback says that they have no answer."""
    wrong: set[tuple[str, str]]
    """Each a text, and a key that feedback says is not its answer."""


@dataclass(frozen=True)
class Group:
    texts: list[str]
    """The most typical first."""
    size: int
    """In rows, so a repeated message counts each time."""
    keywords: list[str]
    examples: list[str]
    nearest: str | None
    """The key that is most often its messages' best hit."""


def read_messages(log: Listing) -> Messages:
    """In a log of `serve`, feedback is no further message. A text whose feedback names a match is covered."""
    said = read_feedback(log)
    feedback, answers = set(said.places), {row.text: row.answer for row in said.right}
    rows: dict[str, list[int]] = {}
    for at, text in enumerate(log.texts):
        if at not in feedback:
            rows.setdefault(text, []).append(at)
    for at in sorted(feedback):
        rows.setdefault(log.texts[at], [at])
    open_rows = {text: places for text, places in rows.items() if text and not answers.get(text)}
    return Messages(open_rows, answers.keys() & open_rows.keys(), {(r.text, r.answer) for r in said.wrong})


def group_messages(found: Mapping[str, Found], messages: Messages, retriever: Matcher | None) -> list[Group]:
    """Groups the texts of `found`. The largest group is first.

    Covered messages are clustered with them. They draw the doubtful wordings of their own topics to
    themselves, and so out of the groups of missing topics.
    """
    if not found:
        return []
    covered = [text for text in messages.rows if text not in found]
    texts = [*found, *random.Random(0).sample(covered, min(len(covered), _COVERED_PER_GAP * len(found)))]
    vectors = embed(retriever, texts) if retriever else _latent_vectors(texts)
    directions, groups = centred(vectors, vectors.mean(axis=0)), []
    for topic in find_topics(texts, vectors):
        if not (uncovered := [at for at in topic.members if at < len(found)]):
            continue
        typicality = directions[uncovered] @ directions[uncovered].mean(axis=0)
        members = [texts[uncovered[at]] for at in np.argsort(-typicality, kind="stable")]
        best = Counter(found[t].hits[0].key for t in members if found[t].hits for _ in messages.rows[t])
        # Spread over the more typical half, since the most typical few are often near copies.
        examples = members[:: max(len(members) // (2 * _EXAMPLES), 1)][:_EXAMPLES]
        words = {word for text in members for word in tokenize(text, "word")}
        keywords = [word for word in topic.keywords if word in words]
        size = sum(len(messages.rows[text]) for text in members)
        groups.append(Group(members, size, keywords, examples, max(best, key=best.__getitem__, default=None)))
    return sorted(groups, key=lambda group: -group.size)


def _latent_vectors(texts: Sequence[str]) -> Vectors:
    """Latent semantic analysis, for an index that has no embedding model."""
    terms = TfidfVectors(texts).matrix
    left, values, _ = randomized_svd(terms, min(_LATENT_DIMENSIONS, *terms.shape), random_state=0)
    return centred((left * values).astype(np.float32), 0.0)
