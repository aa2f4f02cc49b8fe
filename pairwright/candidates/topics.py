"""Topic clustering: communities in the graph of each text's nearest neighbours."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import networkx
import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import silhouette_score

from pairwright.candidates.ranking import Indices
from pairwright.candidates.vectors import VectorIndex, Vectors, centred
from pairwright.core.text import tokenize

_NEIGHBOURS = 10
_RESOLUTIONS = (0.5, 1, 2, 4)
_MOST_IN_THE_GRAPH = 20_000
_MOST_FOR_A_SILHOUETTE = 4000
_KEYWORDS = 5
_CHINESE_STOP_WORDS = (
    "的 了 吗 呢 吧 啊 呀 哦 嘛 么 是 在 有 和 就 都 也 还 要 能 会 给 把 我 你 您 他 这 那 个 不 没 "
    "我们 你们 这个 那个 什么 怎么 为什么 如何 可以 是不是 有没有 请问 一下 一个"
)
_MORE_STOP_WORDS = ("does", "did", "ve", "ll", "don", "didn", "isn")
_STOP_WORDS = {*ENGLISH_STOP_WORDS, *_CHINESE_STOP_WORDS.split(), *_MORE_STOP_WORDS}


@dataclass(frozen=True)
class Topic:
    members: list[int]
    typical: int
    keywords: list[str]


def find_topics(texts: Sequence[str], vectors: Vectors) -> list[Topic]:
    vectors = centred(vectors, vectors.mean(axis=0))
    labels = _labels(vectors)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    words = [Counter(word for row in group.tolist() for word in _words(texts[row])) for group in groups]
    overall = Counter(word for counts in words for word in counts.elements())
    return [
        Topic(
            group.tolist(),
            int(group[(vectors[group] @ vectors[group].mean(axis=0)).argmax()]),
            _keywords(counts, overall, len(texts)),
        )
        for group, counts in zip(groups, words, strict=True)
    ]


def _labels(vectors: Vectors) -> Indices:
    """The graph holds a sample. Each other text gets the commonest label of its neighbours in the sample."""
    order = np.random.default_rng(0).permutation(len(vectors))
    inside, outside = order[:_MOST_IN_THE_GRAPH], order[_MOST_IN_THE_GRAPH:]
    index, labels = VectorIndex(vectors[inside]), np.zeros(len(vectors), dtype=np.int64)
    labels[inside] = found = _communities(index)
    nearest = index.nearest(vectors[outside], _NEIGHBOURS)
    labels[outside] = [np.bincount(found[near]).argmax() for near in nearest]
    return labels


def _communities(index: VectorIndex) -> Indices:
    """Louvain communities, at the resolution with the best silhouette score."""
    vectors, graph = index.vectors, networkx.Graph()
    nearest = index.nearest(vectors, 1 + min(_NEIGHBOURS, math.isqrt(len(vectors) - 1)))
    neighbours = [{row, *near.tolist()} for row, near in enumerate(nearest)]
    graph.add_nodes_from(range(len(vectors)))
    graph.add_weighted_edges_from(
        (a, b, len(own & neighbours[b]) / len(own | neighbours[b]))
        for a, own in enumerate(neighbours)
        for b in sorted(own - {a})
    )

    def labels_at(resolution: float) -> Indices:
        labels = np.zeros(len(vectors), dtype=np.int64)
        found = networkx.community.louvain_communities(graph, "weight", resolution, seed=0)
        for label, members in enumerate(found):
            labels[list(members)] = label
        return labels

    def silhouette(labels: Indices) -> float:
        some = labels[:_MOST_FOR_A_SILHOUETTE]
        defined = 1 < len(set(some)) < len(some)
        return silhouette_score(vectors[: len(some)], some, metric="cosine") if defined else -1

    return max(map(labels_at, _RESOLUTIONS), key=silhouette)


def _words(text: str) -> list[str]:
    words = dict.fromkeys(tokenize(text, "word"))
    return [word for word in words if word not in _STOP_WORDS and not (word.isascii() and len(word) == 1)]


def _keywords(counts: Counter[str], overall: Counter[str], text_count: int) -> list[str]:
    """Words that are common in the topic, and rare in the other texts."""
    ranked = sorted(counts, key=lambda word: -counts[word] * math.log(1 + text_count / overall[word]))
    return ranked[:_KEYWORDS]
