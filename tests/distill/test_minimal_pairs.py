"""The edits, the verdicts on them, and the matches that a rival contradicts."""

import random
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import Pair, Run, load
from pairwright.core.contrasts import HARMLESS, Contrast
from pairwright.core.rules import Rules
from pairwright.distill.contradictions import without_contradictions
from pairwright.distill.edits import Editor
from pairwright.distill.lessons import spread
from pairwright.distill.verdicts import Answers
from pairwright.tables.memory import pair_of
from tests.products import product_pairs
from tests.questions import PRODUCTS, question_pairs

SWAP = Contrast("swap", PRODUCTS["en"])


def edit_of(text, contrast):
    return next(Editor([], [Pair(text, text)]).for_testing(contrast, ()), Pair(text, "")).text_b


@pytest.mark.parametrize("language", PRODUCTS)
def test_words_that_name_the_subject_are_among_the_first_swaps(language):
    swaps = [set(each.words) for each in Editor(question_pairs(400, 0, language), []).swaps]
    assert set(PRODUCTS[language]) in swaps[:3]


@pytest.mark.parametrize(
    ("contrast", "text", "edited"),
    [
        (Contrast("negation"), "I can pay today", "I can't pay today"),
        (Contrast("negation"), "花呗可以提现", "花呗不可以提现"),
        (Contrast("negation"), "I can not pay", ""),
        (Contrast("roles"), "flights from Paris to Rome", "flights from Rome to Paris"),
        (SWAP, "Mortgage rates", "Overdraft rates"),
        (SWAP, "a mortgage or an overdraft", ""),
        (Contrast("swap", ("用", "买")), "信用卡", ""),
    ],
)
def test_an_edit_changes_one_thing(contrast, text, edited):
    assert edit_of(text, contrast) == edited


@pytest.mark.parametrize(("kind", "place"), [("number", 1), ("code", 3)])
def test_a_number_and_a_code_are_edited_apart(kind, place):
    words = ["pay", "250", "for", "KX710"]
    edited = edit_of(" ".join(words), Contrast(kind)).split()
    assert [at for at, word in enumerate(words) if word != edited[at]] == [place]


def test_units_are_swapped_where_they_follow_numbers():
    pool = [Pair(f"it took {n} days to come", f"why {n + 1} days") for n in range(40)]
    assert any("days" in each.words for each in Editor(pool, []).swaps)


def test_a_record_is_edited_in_one_field_and_features_learns_the_verdict():
    pairs = product_pairs(200)
    editor, price = Editor(pairs, []), Contrast("field", field="price")
    fresh = list(islice(editor.held_back(price), 30))
    assert price in editor.kinds and len(fresh) == 30
    assert all([n for n in p.record_a if p.record_a[n] != p.record_b[n]] == ["price"] for p in fresh)
    before, after = (
        load("features").fit([*pairs, *lessons]) for lessons in ([], spread({price: 0}, editor, pairs))
    )
    assert sum(before.score(fresh).predicted) > 20 and sum(after.score(fresh).predicted) <= 1


def test_a_query_beside_a_passage_gets_no_edits():
    assert not Editor(
        [Pair(p.text_a, " ".join([p.text_b] * 5)) for p in question_pairs(50)], []
    ).has_like_sides


@given(st.lists(st.tuples(st.text(min_size=1), st.text(min_size=1)), min_size=1, max_size=20))
def test_any_text_can_be_edited_and_none_is_both_asked_about_and_taught(texts):
    editor = Editor([Pair(*each) for each in texts], [])
    for contrast in [*map(Contrast, (*HARMLESS, "number", "code", "negation", "roles")), *editor.swaps]:
        asked, taught = list(editor.held_back(contrast)), list(editor.for_training(contrast))
        assert all(pair.text_a != pair.text_b for pair in (*asked, *taught))
        assert not {pair.text_a for pair in asked} & {pair.text_a for pair in taught}


def verdict_of(says_yes, chance):
    answers = Answers()
    while count := answers.to_ask(SWAP, 2):
        answers.pairs += [Pair("a", "b", float(chance.random() < says_yes)) for _ in range(count)]
    return answers.verdict


@pytest.mark.parametrize(("says_yes", "least", "most"), [(0.05, 0.95, 1), (0.5, 0, 0.08), (0.9, 0, 0)])
def test_random_errors_neither_make_a_rule_nor_hide_one(says_yes, least, most):
    chance = random.Random(0)
    assert least <= sum(verdict_of(says_yes, chance) == 0 for _ in range(1000)) / 1000 <= most


def test_a_swap_that_ordinary_matches_contradict_is_taught_only_on_near_copies():
    pairs = question_pairs(200)
    editor = Editor(pairs, [])
    across = [Pair("repay a mortgage", f"repay {n} overdraft", 1.0) for n in range(5)]

    def distant(taught):
        lessons = [pair for pair in spread({SWAP: 0}, editor, taught) if pair.label == 0]
        assert all(map(Rules([SWAP.words]).broken_by, lessons))
        return [p for p in lessons if len(set(p.text_a.split()) ^ set(p.text_b.split())) > 2]

    assert distant(pairs) and not distant([*pairs, *across])


def offers(copies):
    """For each product, `copies` true offers and one of another model. The teacher errs on a few of those."""
    taught, wrong = [], []
    for number, pair in enumerate(product_pairs(200)[::2]):
        ours, theirs = pair.record_a, pair.record_b
        for copy in range(copies):
            taught.append(pair_of(ours, theirs | {"price": str(int(theirs["price"]) + copy)}))
            taught[-1] = replace(taught[-1], label=1.0)
        other = pair_of(ours, theirs | {"name": f"{theirs['name'][:-5]}Q{number}"})
        taught.append(replace(other, label=float(number % 10 == 0)))
        wrong += taught[-1:] * (number % 10 == 0)
    return taught, wrong


@pytest.mark.parametrize("copies", [1, 2])
def test_a_match_with_a_much_stronger_rival_is_overruled_unless_second_matches_are_usual(copies):
    taught, wrong = offers(copies)
    with Run() as run:
        mended = without_contradictions(taught, [], [], run)
    changed = [old for old, new in zip(taught, mended, strict=True) if old.label != new.label]
    assert changed == (wrong if copies == 1 else [])
