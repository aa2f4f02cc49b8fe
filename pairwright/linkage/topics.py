"""Topics, found as communities in the graph of each text's nearest neighbours."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import networkx
import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import silhouette_score

from pairwright.core.text import tokenize
from pairwright.search.terms import Places
from pairwright.search.vectors import VectorIndex, Vectors, centred

_NEIGHBOURS = 10
_RESOLUTIONS = (0.5, 1, 2, 4)
_MOST_IN_THE_GRAPH = 20_000
_MOST_FOR_A_SILHOUETTE = 4000
_KEYWORDS = 5
_CHINESE_STOP_WORDS = (
    "的 了 吗 呢 吧 啊 呀 哦 嘛 么 是 在 有 和 就 都 也 还 要 能 会 给 把 我 你 您 他 这 那 个 不 没 "
    "我们 你们 这个 那个 什么 怎么 为什么 如何 可以 是不是 有没有 请问 一下 一个"
)
_STOP_WORDS = {
    *ENGLISH_STOP_WORDS,
    *_CHINESE_STOP_WORDS.split(),
    "does",
    "did",
    "ve",
    "ll",
    "don",
    "didn",
    "isn",
}


@dataclass(frozen=True)
class Topic:
    members: list[int]
    typical: int
    keywords: list[str]


def find_topics(texts: Sequence[str], vectors: Vectors) -> list[Topic]:
    vectors = centred(vectors, vectors.mean(axis=0))
    labels = _labels(vectors)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    words = [Counter(word for place in group.tolist() for word in _words(texts[place])) for group in groups]
    overall: Counter[str] = Counter()
    for counts in words:
        overall.update(counts)
    return [
        Topic(
            group.tolist(),
            int(group[(vectors[group] @ vectors[group].mean(axis=0)).argmax()]),
            _keywords(counts, overall, len(texts)),
        )
        for group, counts in zip(groups, words, strict=True)
    ]


def _labels(vectors: Vectors) -> Places:
    """Texts beyond the graph's size go where most of their neighbours in it are."""
    order = np.random.default_rng(0).permutation(len(vectors))
    inside, outside = order[:_MOST_IN_THE_GRAPH], order[_MOST_IN_THE_GRAPH:]
    index, labels = VectorIndex(vectors[inside]), np.zeros(len(vectors), dtype=np.int64)
    labels[inside] = found = _communities(index)
    labels[outside] = [
        np.bincount(found[near]).argmax() for near in index.nearest(vectors[outside], _NEIGHBOURS)
    ]
    return labels


def _communities(index: VectorIndex) -> Places:
    """Louvain's, at the resolution whose groups stand apart best."""
    vectors, graph = index.vectors, networkx.Graph()
    nearest = index.nearest(vectors, 1 + min(_NEIGHBOURS, math.isqrt(len(vectors) - 1)))
    circles = [{place, *near.tolist()} for place, near in enumerate(nearest)]
    graph.add_nodes_from(range(len(vectors)))
    graph.add_weighted_edges_from(
        (a, b, len(circle & circles[b]) / len(circle | circles[b]))
        for a, circle in enumerate(circles)
        for b in sorted(circle - {a})
    )

    def labels_at(resolution: float) -> Places:
        labels = np.zeros(len(vectors), dtype=np.int64)
        for label, members in enumerate(
            networkx.community.louvain_communities(graph, "weight", resolution, seed=0)
        ):
            labels[list(members)] = label
        return labels

    def separation(labels: Places) -> float:
        some = labels[:_MOST_FOR_A_SILHOUETTE]
        return (
            silhouette_score(vectors[: len(some)], some, metric="cosine")
            if 1 < len(set(some)) < len(some)
            else -1
        )

    return max(map(labels_at, _RESOLUTIONS), key=separation)


def _words(text: str) -> list[str]:
    words = dict.fromkeys(tokenize(text, "word"))
    return [word for word in words if word not in _STOP_WORDS and not (word.isascii() and len(word) == 1)]


def _keywords(counts: Counter[str], overall: Counter[str], text_count: int) -> list[str]:
    """Common in the topic, and rare in the whole."""
    ranked = sorted(counts, key=lambda word: -counts[word] * math.log(1 + text_count / overall[word]))
    return ranked[:_KEYWORDS]
