"""Rivals and average linkage, on scores that the tests give."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairwright.candidates.ranking import best_within, rank_within
from pairwright.features.comparer import Comparer
from pairwright.features.phrases import Describer
from pairwright.linkage.evidence import CERTAIN
from pairwright.linkage.merging import average_linkage
from pairwright.linkage.rivals import CandidateGraph, RivalModel
from tests.linkage.jobs import write_csv
from tests.support import read_jsonl


def accepted(logits, *, one_to_one=False):
    pairs, values = np.array(list(logits)), np.array(list(logits.values()), dtype=float)
    graph = CandidateGraph(pairs, values, 0 * values, 0 * values, np.full(pairs.shape, one_to_one))
    return set(map(tuple, pairs[RivalModel().log_odds(graph) >= 0].tolist()))


def table_with(partnered, size=100):
    """Each row has two poor candidates, and the first `partnered` rows have a good one."""
    logits = {(row, (row + step) % size): -7 for row in range(size) for step in (1, 2)}
    return logits | {(row, row): 6 for row in range(partnered)}


def test_a_weak_candidate_without_rivals_is_linked_only_where_most_rows_have_a_partner():
    assert (99, 99) in accepted(table_with(95) | {(99, 99): -2})
    assert (99, 99) not in accepted(table_with(20) | {(99, 99): -2})


def test_a_fair_candidate_loses_to_a_far_better_rival_unless_such_rows_are_common():
    assert (99, 0) not in accepted(table_with(95) | {(99, 0): 0.5})
    many_to_one = {(row, row // 5): 4 for row in range(99)} | {(99, 0): 0.5}
    assert accepted(many_to_one) == set(many_to_one)


def test_one_to_one_gives_a_row_its_second_best_when_its_best_has_no_other_choice():
    logits = table_with(90) | {(98, 98): 3, (98, 99): 2.5, (99, 98): 3}
    assert accepted(logits, one_to_one=True) >= {(98, 99), (99, 98)}
    assert (98, 98) not in accepted(logits, one_to_one=True)


def clusters(count, logits, answers=()):
    pairs = np.array(list(logits))
    known = np.array([dict(answers).get(pair, 0.0) for pair in logits])
    labels = average_linkage(count, pairs, np.array(list(logits.values()), dtype=float), known).labels
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in labels}


@given(st.integers(3, 7), st.integers(2, 7), st.data())
def test_one_wrong_link_joins_nothing_and_one_missed_link_splits_nothing(first, second, data):
    groups = range(first + 1), range(first + 1, first + 1 + second)
    logits = {pair: 4 for group in groups for pair in combinations(group, 2)}
    logits |= dict.fromkeys(product(*groups), -4)
    logits[data.draw(st.sampled_from(list(product(*groups))))] = 3.5
    logits[data.draw(st.sampled_from(list(combinations(groups[0], 2))))] = -4
    assert clusters(first + 1 + second, logits) == set(map(frozenset, groups))


def test_one_answer_settles_two_whole_groups_and_gold_is_final():
    logits = {(0, 1): 5, (2, 3): 5} | dict.fromkeys(product((0, 1), (2, 3)), -0.5)
    assert len(clusters(4, logits)) == 2 and len(clusters(4, logits, {(0, 2): 3})) == 1
    sure = dict.fromkeys(combinations(range(4), 2), 9)
    assert not any({0, 3} <= group for group in clusters(4, sure, {(0, 3): -CERTAIN, (0, 1): 3, (1, 3): 3}))


def test_average_linkage_joins_the_parts_of_a_cluster_that_is_larger_than_its_candidates(cli):
    branches = [f"{first}{second}ton" for first in ("ash", "bur", "car", "dal") for second in "aeiou"]
    texts = [f"northern lights coffee roasters {kind} {each}" for kind in ("ltd", "co") for each in branches]
    write_csv("in.csv", [{"text": text} for text in [*texts, "harbour bakery"]])
    assert (
        cli(
            "dedup", "in.csv", "--matcher", "jaccard,threshold=0.5", "--average-linkage", "-o", "out.jsonl"
        ).code
        == 0
    )
    assert [row["cluster"] for row in read_jsonl(Path("out.jsonl"))] == [1] * 40 + [2]


def test_each_unlinked_row_says_what_happened_to_its_best_candidate(cli):
    ours = ["red leather sofa bed", "red leather sofa", "green garden ladder", "冰箱", ""]
    write_csv("a.csv", [{"id": f"a{n}", "name": name} for n, name in enumerate(ours)])
    write_csv("b.csv", [{"id": "b0", "name": "red leather sofa"}, {"id": "b1", "name": "garden hose reel"}])
    words = "--matcher", "jaccard", "--no-rivals", "--one-to-one", "--explain", "--text-a", "name"
    assert cli("link", "a.csv", "b.csv", *words, "-o", "out.jsonl").code == 0
    rows = read_jsonl(Path("out.jsonl"))
    assert [(row["status"], row["candidate"]) for row in rows] == [
        ("lost", "b0"), ("linked", None), ("rejected", "b1"), ("no candidate", None), ("no candidate", None),
        ("rejected", "a2"),
    ]  # fmt: skip
    assert "a1" in rows[0]["explanation"] and rows[0]["candidate_score"] > 0.5 > rows[2]["candidate_score"]


def test_a_model_number_that_is_only_punctuated_differently_is_not_said_to_be_missing():
    fields, left, right = ["name"], ("Norvo Z876 kettle",), ("black kettle Z-876 by Norvo",)
    describer = Describer(Comparer.fit(fields, [left, right]), left, right)
    lone = [phrase.values for phrase in describer.describe(0, "words") if phrase.kind.startswith("lone")]
    assert lone == [("black", "by")]


def test_ranks_within_groups_break_ties_by_later_values_and_then_by_order():
    groups, first, second = np.array([[2, 0, 2, 2, 0], [1, 5, 3, 3, 5], [9, 0, 0, 1, 0]])
    assert rank_within(groups, first, second).tolist() == [2, 0, 1, 0, 1]
    assert best_within(groups, first, second, count=3).tolist() == [1, -1, 3]
