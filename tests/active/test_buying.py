"""The teacher, the set of labels and the loop of rounds, which `distill`, `link` and `dedup` share."""

from dataclasses import replace

import pytest

from pairwright import InputError, Pair, Run, load
from pairwright.active.labels import REPEATS, LabelSet
from pairwright.active.rounds import RoundPlan, buy_in_rounds
from pairwright.active.samplers import interleaved
from pairwright.active.teacher import Teacher
from pairwright.tables.splits import pair_key
from tests.loopback.server import Refusal
from tests.support import make_pairs

POOL = make_pairs(200)


def teacher_of(run, most, gold=()):
    return Teacher(
        load("qwen:qwen-plus"),
        run,
        most,
        pair_of=lambda index: replace(POOL[index], label=None),
        place_of=lambda index: f"row {index + 1}",
        has_gold=lambda index: index in gold,
    )


def sizes_bought(teacher, plan):
    def pick(count):
        return [index for index in range(len(POOL)) if index not in teacher.asked][:count]

    sizes = []
    buy_in_rounds(teacher, plan, pick, lambda bought: sizes.append(len(bought.labelled)))
    return sizes


def test_gold_outranks_the_teacher_in_any_spelling_and_the_last_gold_label_wins():
    taught = [Pair("a", "b", 1.0), Pair("c", "d", 1.0), Pair("D", "c", 0.0)]
    labels = LabelSet(pair_key, gold=[Pair("a", "b", 1.0)], taught=taught)
    labels.add("gold", [gold := Pair("B", "a!", 0.0)])
    assert labels.for_training() == [*taught[1:], *[gold] * REPEATS]
    assert list(labels.about(pair_key(gold))) == [("gold", gold), ("teacher", taught[0])]


def test_a_pair_with_a_gold_label_is_not_bought_and_leaves_no_room_for_another(provider):
    with Run() as run:
        teacher = teacher_of(run, 10, gold={1, 2})
        bought = teacher.ask(range(10))
    assert bought.probabilities == {index: POOL[index].label for index in (0, *range(3, 10))}
    assert (provider.billed, teacher.tally.answered, teacher.room()) == (8, 8, 0)


@pytest.mark.parametrize(
    ("plan", "sizes"),
    [
        (RoundPlan(first=10, smallest=20, growth=1), [10, 20, 30, 40]),
        (RoundPlan(smallest=45), [45, 55]),
        (RoundPlan(smallest=45, stretches=False, share=1), [45, 45, 10]),
        (RoundPlan(smallest=20, share=0.5), [20, 30]),
    ],
)
def test_rounds_grow_and_end_at_the_limit(provider, plan, sizes):
    with Run() as run:
        assert sizes_bought(teacher_of(run, 100), plan) == sizes
    assert provider.billed == sum(sizes)


@pytest.mark.parametrize("whole", [False, True])
def test_rounds_with_a_share_fit_the_budget_and_do_not_stop_the_run(provider, whole):
    with Run(budget=0.008) as run:
        sizes = sizes_bought(teacher_of(run, 200), RoundPlan(smallest=20, share=0.5, whole=whole))
    assert (run.stop, set(sizes[:-1]), sizes[-1] == 20) == (None, {20}, whole)
    assert provider.bill(0.8, 2) == pytest.approx(0.004, rel=0.15)


def test_rounds_without_a_share_go_on_until_the_budget_stops_the_run(provider):
    with Run(budget=0.004) as run:
        teacher = teacher_of(run, 200)
        sizes = sizes_bought(teacher, RoundPlan(smallest=20))
    assert (run.stop.reason, teacher.was_cut_short, teacher.tally.errors) == ("budget", False, {})
    assert sum(sizes) == provider.billed < 200


def test_each_failure_is_told_once_with_its_row(provider, caplog):
    provider.behave = lambda body: Refusal(400, "DataInspectionFailed")
    with Run() as run:
        teacher = teacher_of(run, 10)
        for keys in ([4], [], [7]):
            teacher.ask(keys)
            teacher.log_summary()
    told = [each.message for each in caplog.records if "got no answer" in each.message]
    assert len(told) == 2 and "row 5" in told[0] and "row 8" in told[1]
    with pytest.raises(InputError, match=r"answered no pair\. The first error: row 5"):
        teacher.tally.check_answered()


@pytest.mark.parametrize(
    ("held", "others", "order"), [("AB", "abcde", "AabcdBe"), ("ABC", "a", "AaBC"), ("", "ab", "ab")]
)
def test_held_out_pairs_are_spread_among_the_others(held, others, order):
    assert "".join(interleaved(held, others)) == order
