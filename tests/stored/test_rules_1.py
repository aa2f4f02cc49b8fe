"""A `distill` folder with minimal pairs and a named rule. The files in rules_1 are never regenerated."""

import shutil
from pathlib import Path

import pytest

from pairwright import InputError, api, load

STORED = Path(__file__).parent / "rules_1"
PAIRS = [
    ("repay my mortgage", "repay my overdraft"),
    ("repay my mortgage", "Hi, repay my mortgage"),
    ("repay my mortgage in Java", "repay my mortgage in JavaScript"),
]


def test_the_student_keeps_its_scores_and_both_kinds_of_rule():
    assert load(STORED / "run/student").score(PAIRS).scores == pytest.approx([0.00368, 0.99935, 0], abs=1e-4)


def test_a_matcher_keeps_the_teachers_rule_for_near_copies():
    pairs = [*PAIRS[:2], ("my mortgage", "how do I repay my overdraft")]
    assert (load(STORED / "near_copies").score(pairs).scores > 0).tolist() == [False, True, True]


def test_the_index_keeps_its_rule():
    (found,) = api.load_index(STORED / "index").search(["learn JavaScript"], top=2)
    assert [hit.key for hit in found.hits] == ["script"]


def test_the_job_and_its_update_buy_nothing_again(use_ledger, provider):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    use_ledger(STORED / "ledger.sql")
    job = {"teacher": "qwen:qwen-plus", "student": "features", "test": "test.jsonl", "max_labels": 200}
    for more in ({"update": True}, {"never_match": "Java,JavaScript"}):
        assert api.distill("pool.jsonl", **job | more, output="run")["behaviour"]["asked"] == 40
        assert load("run/student").score(PAIRS).predicted == [0, 1, 0]
    assert provider.billed == 0


@pytest.mark.parametrize("content", [None, '{"format_version": 1, "contrasts": [], "weights": [[0, 0]]}'])
def test_a_student_never_loses_its_rules_in_silence(content):
    path = Path(shutil.copytree(STORED / "run/student", "student"), "contrasts.json")
    path.write_text(content) if content else path.unlink()
    with pytest.raises(InputError, match=r"contrasts\.json"):
        load("student")
