"""Building and searching 20,000 and 200,000 passages, beside bm25s with usearch."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import bm25s
import numpy as np

from benchmarks.harness import arguments, kept, pairwright, read_jsonl, record, workspace, write_jsonl
from pairwright import api
from pairwright.search.passages import DEPTH, PassageIndex

ENCODER = "bi:sentence-transformers/all-MiniLM-L6-v2,layers=1"
"""With so cheap an encoder, the rest of the work shows."""
QUERIES = 200


def milliseconds(search: Callable[[str], object], queries: Sequence[str]) -> float:
    """The median for one query alone."""
    times = []
    for query in queries:
        started = time.perf_counter()
        search(query)
        times.append(time.perf_counter() - started)
    return 1000 * median(times)


def peer(index: PassageIndex, vectors: np.ndarray, queries: Sequence[str]) -> dict[str, float]:
    """With the index's own embeddings. It fetches each library's best hits, and does not fuse them."""
    from usearch.index import Index

    started, words, graph = time.perf_counter(), bm25s.BM25(), Index(ndim=vectors.shape[1], dtype="i8")
    words.index(
        bm25s.tokenize([each.text for each in index.passages], show_progress=False), show_progress=False
    )
    graph.add(np.arange(len(vectors)), vectors)
    seconds = time.perf_counter() - started

    def search(query: str) -> None:
        words.retrieve(bm25s.tokenize(query, show_progress=False), k=DEPTH, show_progress=False)
        graph.search(index.retriever.embed_queries([query]), DEPTH)

    return {"seconds_without_embedding": seconds, "query_ms": milliseconds(search, queries)}


def kept_of_exact(folder: Path, queries: Sequence[str]) -> float:
    """The share of the best ten that an index without a graph, and with whole postings, finds too."""
    found = api.load_index(folder).search(queries, top=10)
    with patch("pairwright.candidates.bm25._TEXTS_PER_TERM", 10**9):
        exact = api.load_index(folder)
    exact._parts.windows.dense.graph = None  # noqa: SLF001
    pairs = zip(found, exact.search(queries, top=10), strict=True)
    return mean(len({h.key for h in a.hits} & {h.key for h in b.hits}) / 10 for a, b in pairs)


def passage(first: str, second: str) -> str:
    """Half of each sentence."""
    start, end = first.split(), second.split()
    return " ".join(start[: len(start) // 2 + 1] + end[len(end) // 2 :])


def measure(folder: Path, sentences: list[str], queries: list[str], count: int) -> dict[str, object]:
    chance, saved = random.Random(0), folder / f"index_{count}"
    rows = ({"_id": str(number), "text": passage(*chance.sample(sentences, 2))} for number in range(count))
    corpus = write_jsonl(folder / f"corpus_{count}.jsonl", rows)
    built = pairwright("index", corpus, "--retriever", ENCODER, "-o", saved)
    index = api.load_index(saved)
    alone = milliseconds(lambda query: index.search([query], top=10), queries)
    started = time.perf_counter()
    index.search(queries, top=10)
    return {
        "seconds": built.seconds,
        "megabytes": built.megabytes,
        "query_ms": alone,
        "query_ms_in_a_batch": 1000 * (time.perf_counter() - started) / len(queries),
        "embedding_ms": milliseconds(lambda query: index.retriever.embed_queries([query]), queries),
        "kept_of_exact": kept_of_exact(saved, queries),
        "bm25s_with_usearch": peer(index, np.load(saved / "vectors.npy"), queries),
    }


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--passages", type=int, nargs="+", default=[20_000, 200_000])
    given, folder = parser.parse_args(), workspace("passage_scale", fresh=False)
    rows = read_jsonl(given.data.file("wikiqa/train.jsonl.gz"))
    queries, sentences = (list(dict.fromkeys(row[side] for row in rows)) for side in ("text_a", "text_b"))
    figures = {
        count: kept(
            folder, str(count), lambda count=count: measure(folder, sentences, queries[:QUERIES], count)
        )
        for count in given.passages
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
