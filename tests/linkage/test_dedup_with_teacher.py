from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

from tests.linkage.jobs import TEACHER, f1_of, report_of, write_companies, write_csv
from tests.support import read_jsonl

TAUGHT = ("dedup", "firms.csv", "--teacher", TEACHER, "--max-labels", 80, "-o", "out.jsonl")


def pairs_within(rows, column):
    return {(a["id"], b["id"]) for a, b in combinations(rows, 2) if a[column] == b[column]}


def test_chinese_companies_are_grouped_explained_and_measured(provider, cli, monkeypatch):
    write_companies(monkeypatch)
    assert cli(*TAUGHT, "--truth", "groups.csv", "--explain", "--save", "model").code == 0
    rows, report = read_jsonl(Path("out.jsonl")), report_of()
    true = pairs_within(pd.read_csv("groups.csv").to_dict("records"), "group")
    found = pairs_within(rows, "cluster")
    assert report["f1"] == pytest.approx(f1_of(found, true)) and report["f1"] > 0.95 > report["tfidf"]["f1"]
    assert report["precision"] == pytest.approx(len(found & true) / len(found))
    assert report["language"] == "zh" and provider.billed <= 80
    assert all((row["status"] == "linked") == (row["cluster_size"] > 1) for row in rows)
    assert sum(row["is_representative"] for row in rows) == len({row["cluster"] for row in rows})

    assert cli("dedup", "firms.csv", "--matcher", "model", "-o", "again.jsonl").code == 0
    assert f1_of(pairs_within(read_jsonl(Path("again.jsonl")), "cluster"), true) > 0.93


def test_gold_parts_even_identical_rows_and_the_true_groups_in_the_table_never_teach(
    provider, cli, monkeypatch
):
    rows = write_companies(monkeypatch, 20)
    groups = dict(pd.read_csv("groups.csv").values)
    rows = [row | {"group": groups[row["id"]]} for row in rows]
    write_csv("firms.csv", [*rows, rows[0] | {"id": "twin"}])
    gold = [{"id_a": "twin", "id_b": "f0", "label": 0}, {"id_a": "f1", "id_b": "f9", "label": 1}]
    assert cli(*TAUGHT, "--gold", write_csv("gold.csv", gold), "--truth", "firms.csv").code == 0
    cluster = {row["id"]: row["cluster"] for row in read_jsonl(Path("out.jsonl"))}
    assert cluster["twin"] != cluster["f0"] and cluster["f1"] == cluster["f9"]
    assert report_of()["fields"] == ["名称", "地址", "电话", "城市"]


def test_without_the_truth_it_reports_agreement(provider, cli, monkeypatch):
    write_companies(monkeypatch)
    assert cli(*TAUGHT).code == 0
    assert report_of()["agreement"] > 0.8 and report_of()["sampled"] == 8 and provider.billed <= 80


@pytest.mark.parametrize(
    ("truth", "said"),
    [
        ("id,group\nf0,1\nnobody,1\n", "t.csv, row 3: the id 'nobody' is not in"),
        ("id,group\nf0,1\nf0,2\n", "t.csv, row 3: an earlier row gives the id 'f0' another group"),
        ("id,x,y\nf0,1,2\n", "which column holds the true groups"),
    ],
)
def test_a_bad_truth_is_refused_before_any_money_is_spent(truth, said, provider, cli, monkeypatch):
    write_companies(monkeypatch, 5)
    Path("t.csv").write_text(truth)
    result = cli(*TAUGHT, "--truth", "t.csv")
    assert result.code == 2 and said in result.err and not provider.requests
