from pathlib import Path

from pairwright import load
from pairwright.distill.gold import read_gold
from tests.support import write_jsonl


def test_gold_labels_in_lists_keep_the_teachers_class_names():
    def rows(*labels):
        return [{"text_a": f"a{n}", "text_b": "b", "label": label} for n, label in enumerate(labels)]

    teacher = load("majority").fit(rows("same", "similar", "different"))
    gold = read_gold(
        [write_jsonl(Path("gold.jsonl"), rows(["same"], [], ["different"]))], None, teacher, [], []
    )
    assert [pair.label for pair in gold.pairs.values()] == ["same", "different"]
