"""`dedup --into`."""

from pathlib import Path

import pandas as pd
import pytest

from pairwright import api
from tests.linkage.jobs import TEACHER, make_jobs_large, people, write_csv

OLD = [
    {"id": "1", "name": "Harbin Wool Traders", "phone": "555-0100-231", "status": "open"},
    {"id": "2", "name": "Pell Desk Lamps", "phone": "555-0177-402", "status": "open"},
    {"id": "3", "name": "Pell Desk Lamsp", "phone": "555-0177-402", "status": "open"},
    {"id": "4", "name": "Norvo Kettle Works", "phone": "555-0133-900", "status": "open"},
]
NEW = [
    {"phone": "555-0199-111", "name": "Halda Garden Tools", "id": "1", "status": "open", "note": "a"},
    {"phone": "(555) 0100 231", "name": "Harbin Wool Tradres", "id": "2", "status": "open", "note": "b"},
    {"phone": "555-0199-111", "name": "HALDA GARDEN TOOLS", "id": "3", "status": "open", "note": "c"},
    {"phone": "555-0100-999", "name": "Harbin Wool Traders", "id": "4", "status": "open", "note": "d"},
]
FIELDS = "--fields", "name,phone"


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


@pytest.mark.parametrize("flags", [(), ("--explain",)])
def test_old_clusters_keep_their_numbers_and_new_ones_follow(cli, flags):
    cli("dedup", write_csv("old.csv", OLD), *flags, "-o", "marked.csv")
    before = read("marked.csv")
    result = cli(
        "dedup", write_csv("new.csv", NEW), "--into", "marked.csv", *FIELDS, *flags, "-o", "marked.csv"
    )
    assert result.code == 0 and "Of 4 new rows, 1 joined an old cluster" in result.err
    after = read("marked.csv")
    assert after["cluster"].tolist() == list("21134245") and after["cluster_size"].tolist() == list(
        "22212221"
    )
    assert (
        after["note"].tolist() == [*[""] * 4, *"abcd"] and "".join(after["is_representative"][4:]) == "1001"
    )
    kept = [name for name in before if name not in ("cluster_size", "representative")]
    assert after[kept][:4].equals(before[kept])


def test_the_columns_that_dedup_added_are_never_compared(cli):
    cli("dedup", write_csv("old.csv", OLD), "--explain", "-o", "marked.csv")
    new = write_csv("new.csv", OLD[:1])
    for month in (2, 3):
        result = cli("dedup", new, "--into", "marked.csv", "-o", "marked.csv")
        assert "--fields name,phone,input_status." in result.err
        assert read("marked.csv")["cluster"].tolist().count("2") == month


@pytest.mark.parametrize("way", ["--stars", "--average-linkage"])
def test_a_row_that_fits_two_old_clusters_joins_the_nearer_and_they_stay_apart(cli, way):
    texts = {"7": "red steel kettle with lid", "9": "red steel kettle with lid and filter"}
    write_csv(
        "marked.csv", [{"text": t, "cluster": f"{n}.0", "is_representative": 1} for n, t in texts.items()]
    )
    write_csv("new.csv", [{"text": "red steel kettle with lid, filter"}, {"text": "blue sofa"}])
    assert (
        cli(
            "dedup",
            "new.csv",
            "--into",
            "marked.csv",
            "--matcher",
            "jaccard,threshold=0.6",
            way,
            "-o",
            "out.csv",
        ).code
        == 0
    )
    assert read("out.csv")[["cluster", "also_fits"]].values.tolist() == [
        ["7", ""],
        ["9", ""],
        ["9", "7"],
        ["10", ""],
    ]


@pytest.mark.parametrize(
    ("marked", "said"),
    [
        ("text,cluster\nred sofa,1\n", "--into takes a result of dedup"),
        ("text,cluster,is_representative\nred sofa,1,1\nblue sofa,,1\n", "marked.csv, row 3: the cluster ''"),
        ("name,cluster,is_representative\nred sofa,1,1\n", "new.csv has 'text', but marked.csv has 'name'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(cli, marked, said):
    Path("marked.csv").write_text(marked)
    result = cli(
        "dedup", write_csv("new.csv", [{"text": "sofa"}]), "--into", "marked.csv", "-o", "marked.csv"
    )
    assert result.code == 2 and said in result.err and Path("marked.csv").read_text() == marked


def test_a_teacher_is_asked_only_about_new_rows_and_they_find_their_people(provider, monkeypatch):
    make_jobs_large(monkeypatch)
    left, right, true = people(monkeypatch)
    marked = api.dedup(left)
    added = api.dedup(right[:400], into=marked, teacher=TEACHER, max_labels=120)
    cluster = added.set_index("id")["cluster"]
    assert cluster[:1500].tolist() == marked["cluster"].tolist()
    wanted = [(a, b) for a, b in true if b in cluster]
    assert sum(cluster[a] == cluster[b] for a, b in wanted) > 0.96 * len(wanted)
    assert (cluster[1500:] <= marked["cluster"].max()).sum() < 1.04 * len(wanted)
