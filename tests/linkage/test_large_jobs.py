"""Keys, the screen and the wider searches, on tables that are made to count as large."""

import logging
import random
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import api
from pairwright.candidates.fields import FieldColumn
from pairwright.candidates.grams import nearest_in_bulk
from pairwright.candidates.keys import KeyIndex
from pairwright.candidates.letters import Letters
from pairwright.core.text import letters
from pairwright.linkage.merging import pairs_within
from pairwright.matchers.scoring import Workers
from pairwright.tables.blocks import as_texts, combined
from pairwright.tables.values import normal_form
from tests.linkage.jobs import TEACHER, f1_of, make_jobs_large, people, teach


@pytest.fixture
def large(monkeypatch):
    make_jobs_large(monkeypatch)


def links(joined):
    return set(joined.dropna(subset="score")[["left_id", "right_id"]].itertuples(index=False, name=None))


def test_a_teacher_links_a_large_table_and_most_pairs_get_only_cheap_comparisons(
    large, provider, monkeypatch, caplog
):
    left, right, true = people(monkeypatch)
    joined = api.link(left, right, teacher=TEACHER, max_labels=150, save="linker", explain=True)
    assert f1_of(links(joined), true) > 0.98 and joined["explanation"].dropna().str.len().min() > 5
    with caplog.at_level(logging.INFO, "pairwright"):
        again = api.link(left, right, matcher="linker", one_to_one=True)
    assert f1_of(links(again), true) > 0.98 and "Cheap comparisons settled" in caplog.text


def test_the_screen_changes_hardly_any_link_and_no_score_that_a_threshold_accepts(large, monkeypatch):
    left, right, _ = people(monkeypatch)
    screened = api.link(left, right, matcher="tfidf,threshold=0.6")
    monkeypatch.setattr("pairwright.linkage.scored._FEWEST_SCREENED", 10**9)
    whole = api.link(left, right, matcher="tfidf,threshold=0.6")
    assert f1_of(links(screened), links(whole)) > 0.995
    both = screened.merge(whole, on=["left_id", "right_id"]).dropna(subset="score_x")
    assert both["score_x"].equals(both["score_y"])


def test_rows_with_a_typo_in_every_field_are_found_by_a_wider_search(large, caplog):
    chance = random.Random(0)
    rows = [["".join(chance.choices("abcdefghijklmnop", k=12)) for _ in "ab"] for _ in range(1200)]
    typed = [[f"{word[:9]}z{word[10:]}" for word in row] if n % 2 else row for n, row in enumerate(rows)]
    left, right = (
        pd.DataFrame(each, columns=["name", "town"]).reset_index(names="id") for each in (rows, typed)
    )
    with caplog.at_level(logging.INFO, "pairwright"):
        assert links(api.link(left, right)) == {(n, n) for n in range(1200)}
    assert "the search is widened" in caplog.text


def test_a_large_table_is_deduplicated_with_and_without_a_teacher(large, provider, monkeypatch):
    left, right, true = people(monkeypatch)

    def pairs(**how):
        marked = api.dedup(pd.concat([left, right], ignore_index=True), **how)
        return {pair for _, ids in marked.groupby("cluster")["id"] for pair in combinations(sorted(ids), 2)}

    assert f1_of(pairs(teacher=TEACHER, max_labels=150), true) > 0.97
    by_keys = pairs()
    monkeypatch.setattr("pairwright.candidates.generators.MOST_IN_A_SMALL_JOB", 10**6)
    assert len(by_keys) > 500 and f1_of(by_keys, pairs()) > 0.99


def test_the_screen_joins_no_products_that_differ_in_one_digit(large, provider, monkeypatch):
    chance = random.Random(0)
    brands = ["".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(400)]
    names = [f"{brand} cordless drill with case {size}" for brand in brands for size in (12, 14, 18)]
    left, right = ({"id": list(range(1200)), "name": names} for _ in "ab")
    right["name"] = [name.replace("with", "and") for name in names]
    teach(monkeypatch, {name: n for each in (left, right) for n, name in enumerate(each["name"])})
    found = links(api.link(left, pd.DataFrame(right)[::2], teacher=TEACHER, max_labels=100))
    assert found == {(n, n) for n in range(0, 1200, 2)}


def neighbours(*columns, blocks=None):
    rows = np.arange(len(columns[0]))
    index = KeyIndex(
        [FieldColumn.of([as_texts(each)]) for each in columns], 0 * rows if blocks is None else blocks
    )
    return set(map(tuple, index.neighbours(rows[:1], rows[1:], 3, skip_self=False).tolist()))


def test_two_common_values_are_a_rare_key_but_not_across_blocks():
    names, towns = ["Ann"] * 20 + ["Bob"] * 20, ["Bath", *["York"] * 18, *["Bath"] * 21]
    assert neighbours(names, towns) == {(0, 19)}
    assert neighbours(names, towns, blocks=np.arange(40) // 19) == set()


def test_keys_see_values_and_chinese_words_and_amounts_that_are_near():
    assert neighbours(["华丰电机有限公司", "东兴纺织", "蘇州華豐廠"]) == {(0, 2)}
    assert neighbours(["+86 138 0013 8000", "13900139000", "13800138000"]) == {(0, 2)}
    assert neighbours(["102.5", "310", "$104"]) == {(0, 2)}


@given(st.lists(st.text("aB3 -é中文Ｃ", max_size=8), min_size=1, max_size=5))
def test_letters_in_bulk_are_those_of_each_text(texts):
    found, wanted = (
        Letters(as_texts(["x", *texts])[1:]),
        [letters(f"x{each}")[1:].replace("é", "e") for each in texts],
    )
    assert found.compact().to_pylist() == wanted
    hashes = found.hashes(found.starts, found.stops).tolist()
    assert all(
        (hashes[a] == hashes[b]) == (wanted[a] == wanted[b]) for a, b in combinations(range(len(texts)), 2)
    )


@given(
    st.sampled_from(["date", "number", "code", "text"]),
    st.lists(
        st.text("0123456789", min_size=1, max_size=4) | st.sampled_from([*"-./, +(l年華", "ml", "May "]),
        max_size=7,
    ),
)
def test_no_value_that_has_another_form_is_passed_over(kind, parts):
    text = "".join(parts).strip()
    (normal,) = FieldColumn(np.zeros(1, np.int32), as_texts([text]), kind).normal.to_pylist()
    assert letters(normal) == letters(normal_form(text, kind))


@given(st.lists(st.tuples(*[st.integers(0, 2**31 - 1) | st.integers(0, 1)] * 4), min_size=1))
def test_rows_share_a_code_only_if_all_their_codes_are_equal(rows):
    assert combined(list(np.array(rows).T)).tolist() == [list(dict.fromkeys(rows)).index(row) for row in rows]


@given(st.lists(st.integers(0, 3), min_size=4, max_size=12), st.integers(0, 3))
def test_every_pair_of_a_group_is_compared_except_two_old_records(labels, old):
    wanted = {
        (a, b) for a, b in combinations(range(len(labels)), 2)
        if labels[a] == labels[b] and labels.count(labels[a]) > 2 and b >= old
    }  # fmt: skip
    assert set(map(tuple, pairs_within(np.array(labels), old).tolist())) == wanted


def test_long_texts_of_one_column_find_their_copies_although_their_terms_share_slots():
    chance = random.Random(0)
    texts = ["".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(1500)) for _ in range(60)]
    column, every = FieldColumn.of([as_texts(texts + texts)]), np.arange(120)
    found = nearest_in_bulk([column], np.zeros(120, dtype=np.int64), every[:60], every[60:], 1, Workers())
    assert found.tolist() == [[row, row + 60] for row in range(60)]
