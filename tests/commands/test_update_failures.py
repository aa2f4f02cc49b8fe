from pairwright import Run, load
from pairwright.distill.report import compare_matchers
from pairwright.tables.reader import read_labelled
from tests.eval.recorded import rows_of, wrong_on


def test_a_candidate_that_fails_on_pairs_is_not_measured_on_the_rest():
    rows = rows_of(40, old=wrong_on(range(2)), new=lambda n, label: None if n < 10 else label)
    with Run() as run:
        decision = compare_matchers(
            load("column:old"), load("column:new"), read_labelled(rows, None), "dev", None, run
        )
    assert (decision.before, decision.after) == (0.95, 0.75)
