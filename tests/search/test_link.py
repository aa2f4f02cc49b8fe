from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright.linkage.decisions import Link, choose
from pairwright.linkage.records import RowGroups
from tests.search.faq import table
from tests.support import read_jsonl

LEFT = [
    {"id": "l0", "brand": "acme", "name": "red sofa"},
    {"id": "l1", "brand": "acme", "name": "red leather sofa"},
    {"id": "l2", "brand": "", "name": ""},
    {"id": "l3", "brand": "zenith", "name": "red kettle"},
]
RIGHT = [
    {"id": "r0", "title": "acme red sofa"},
    {"id": "r1", "title": "acme blue sofa"},
    {"id": "r2", "title": "red camera"},
]


def linked(cli, *words):
    flags = (
        "--text-a",
        "brand,name",
        "--matcher",
        "qwen:qwen-plus",
        "--retriever",
        "bm25",
        "-o",
        "out.jsonl",
    )
    result = cli("link", table("left", LEFT), table("right", RIGHT), *flags, *words)
    return result.code, read_jsonl(Path("out.jsonl"))


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ([], "l0r0 l1r0 l2 l3 r1 r2"),
        (["--one-to-one"], "l0r0 l1r1 l2 l3 r2"),
        (["--all-matches"], "l0r0 l0r1 l1r0 l1r1 l2 l3 r2"),
    ],
)
def test_a_join_keeps_both_sides_columns_and_every_unmatched_row(words, wanted, provider, cli):
    code, rows = linked(cli, *words)
    assert code == 0 and " ".join((row["left_id"] or "") + (row["right_id"] or "") for row in rows) == wanted
    assert list(rows[0]) == [
        "left_id",
        "left_brand",
        "left_name",
        "right_id",
        "right_title",
        "score",
        "error",
    ]
    assert [row["left_id"] for row in rows if row["error"]] == ["l2"]
    assert "acme | red sofa" in str(provider.requests)


def test_a_spent_budget_still_writes_every_row_and_marks_those_not_judged(provider, cli):
    code, rows = linked(cli, "--budget", 0)
    assert (code, len(rows)) == (3, 7) and all(row["error"] for row in rows[:4])


@given(
    st.dictionaries(st.tuples(st.integers(0, 3), st.integers(0, 3)), st.floats(0, 2), max_size=8),
    st.integers(0, 3),
    st.integers(0, 3),
)
def test_one_to_one_is_the_best_of_all_assignments(affinities, left_repeat, right_repeat):
    rows = [RowGroups(np.array([0, 1, 2, 3, repeat]), 4) for repeat in (left_repeat, right_repeat)]
    pairs = np.array(list(affinities), dtype=np.int64).reshape(-1, 2)
    records = pairs, np.ones(len(pairs)), np.array(list(affinities.values()))
    links = choose(*records, "all", *rows)

    def is_one_to_one(some):
        return len({link.left for link in some}) == len({link.right for link in some}) == len(some)

    every = (some for size in range(6) for some in combinations(links, size) if is_one_to_one(some))
    chosen = choose(*records, "one-to-one", *rows)
    assert is_one_to_one(chosen) and set(chosen) <= set(links)
    best = max(sum(link.affinity for link in some) for some in every)
    assert sum(link.affinity for link in chosen) == pytest.approx(best, abs=1e-6)


def test_all_matches_between_repeats_are_not_held_in_memory():
    rows = RowGroups(np.zeros(50_000, dtype=np.int64), 1)
    links = choose(np.array([[0, 0]]), np.array([0.9]), np.array([1.0]), "all", rows, rows)
    assert len(links) == 50_000**2
    assert list(islice(links, 49_999, 50_001)) == [Link(0, 49_999, 0.9, 1), Link(1, 0, 0.9, 1)]
