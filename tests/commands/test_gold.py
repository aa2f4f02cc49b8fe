from dataclasses import replace

import openpyxl
import pytest

from pairwright import InputError, Pair, api, load
from pairwright.active.labels import REPEATS
from tests.loopback.model import completion, pairs_in, reply_to
from tests.support import column, labels_of, make_pairs, write_pairs

POOL = make_pairs(200, start=100)
MISTAKEN = POOL[:10]


@pytest.fixture
def job(provider, tmp_path):
    def err(body):
        if pairs_in(body)[0][0] in {pair.text_a for pair in MISTAKEN}:
            return completion(body, "No" if reply_to(body) == "Yes" else "Yes")

    provider.behave = err
    write_pairs(tmp_path / "pool.jsonl", POOL, labelled=False)
    write_pairs(tmp_path / "dev.jsonl", make_pairs(40, start=40))
    write_pairs(tmp_path / "test.jsonl", make_pairs(40))
    settings = {"teacher": "qwen:qwen-plus", "student": "bm25", "dev": "dev.jsonl", "test": "test.jsonl"}
    return lambda **changes: api.distill("pool.jsonl", output="out", **settings | changes)


@pytest.fixture
def learned(monkeypatch):
    """The pairs that the student last trained on."""
    kind, pairs = type(load("bm25")), []
    fit = kind.fit

    def remember(self, train, **others):
        pairs[:] = train
        return fit(self, train, **others)

    monkeypatch.setattr(kind, "fit", remember)
    return pairs


def review_rows():
    return list(openpyxl.load_workbook("out/review.xlsx").active.values)


@pytest.mark.parametrize("select", ["random", "active"])
def test_the_review_lists_the_mistakes_and_corrections_come_back_for_free(select, job, provider, learned):
    job(select=select)
    header, *rows = review_rows()
    assert header == ("text_a", "text_b", "teacher", "student", "doubt", "label")
    wrong = [row for row in rows if row[0] in {pair.text_a for pair in MISTAKEN}]
    assert wrong == rows[: len(wrong)] and len(wrong) == sum(
        pair.text_a in dict(provider.bought.keys()) for pair in MISTAKEN
    )

    book, billed = openpyxl.load_workbook("out/review.xlsx"), provider.billed
    book.active["F2"], book.active["G1"], book.active["G4"] = (
        "是" if rows[0][3] else "否",
        "备注",
        "ask Sales",
    )
    book.save("out/review.xlsx")
    job(select=select, gold="out/review.xlsx")
    assert [pair.label for pair in learned if pair.text_a == rows[0][0]] == [rows[0][3]] * REPEATS
    assert provider.billed == billed
    _, first, second, *rest = review_rows()
    assert (first[:5], first[5] in "是否", second) == (rows[0][:5], True, (*rows[2], "ask Sales"))
    assert not {first[0], second[0]} & {row[0] for row in rest}


def test_gold_is_not_bought_never_leaks_and_a_later_file_wins(job, provider, learned, tmp_path):
    leaked = Pair(make_pairs(1)[0].text_b, make_pairs(1)[0].text_a.upper(), 1.0)
    earlier = write_pairs(tmp_path / "a.jsonl", [*MISTAKEN[:4], leaked, Pair("甲", "乙", 1.0)])
    later = write_pairs(tmp_path / "b.jsonl", [Pair("乙", "甲", 0.0)])
    report = job(gold=[earlier, later])
    assert provider.billed == 40 + 196 and len(learned) == 196 + 5 * REPEATS
    assert {pair.label for pair in learned if "甲" in pair.text_a + pair.text_b} == {0}
    assert "1 row also among the dev or test pairs" in report["notes"][0]


def test_gold_corrects_the_teachers_probabilities(job, provider, learned, tmp_path):
    def lean(body):
        share = 0.95 if reply_to(body) == "Yes" else 0.7
        return completion(body, "Yes", top={"Yes": share, "No": 1 - share})

    provider.behave = lean
    job(dev=None, gold=write_pairs(tmp_path / "gold.jsonl", make_pairs(30, start=1000)))
    assert column(tmp_path / "out" / "labels.jsonl", "predicted") == labels_of(POOL)
    assert all(0 < min(pair.label, 1 - pair.label) < 0.1 for pair in learned[:200])


def test_a_bad_gold_label_names_its_row_before_money_is_spent(job, provider, tmp_path):
    gold = write_pairs(
        tmp_path / "gold.jsonl", [replace(POOL[0], label=None), replace(POOL[1], label="maybe")]
    )
    with pytest.raises(InputError, match=r"gold\.jsonl, row 2: .*maybe"):
        job(gold=gold)
    assert provider.billed == 0


def test_a_review_that_cannot_be_read_is_not_overwritten(job, tmp_path, caplog):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "review.xlsx").write_bytes(b"an afternoon's work")
    job()
    assert (tmp_path / "out" / "review.xlsx").read_bytes() == b"an afternoon's work"
    assert "is left as it is" in caplog.text
