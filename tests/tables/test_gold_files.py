"""The label files of dedupe and Splink, and gold or truth that names rows by their texts."""

import json
from pathlib import Path

import pandas as pd
import pytest

from pairwright import InputError, api
from pairwright.core.records import parse_fields
from pairwright.tables.gold import gold_pairs
from pairwright.tables.reader import PairFile

OURS = [("Ada King", "London"), ("Bo Chen", "Xiamen"), ("Cy Young", "Boston")]
THEIRS = [("Di Wolfe", "Ohio"), ("Countess Lovelace", "Ockham"), ("Bo Chen", "Xiamen")]
SPLINK = ["unique_id_l", "source_dataset_l", "unique_id_r", "source_dataset_r", "clerical_match_score"]


def table(name, people, first_id=0):
    frame = pd.DataFrame(people, columns=["name", "city"], index=range(first_id, first_id + len(people)))
    frame.to_csv(name, index_label="unique_id")
    return name


def splink(*rows):
    pd.DataFrame(rows, columns=SPLINK).to_csv("labels.csv", index=False)
    return "labels.csv"


def dedupe(match, distinct):
    """With the records in lower case, as the scripts of its users leave them."""

    def pair(*people):
        records = [{"name": name.lower(), "city": city.lower(), "phone": None} for name, city in people]
        return {"__class__": "tuple", "__value__": records}

    content = {"distinct": [pair(*each) for each in distinct], "match": [pair(*each) for each in match]}
    Path("training.json").write_text(json.dumps(content), encoding="utf-8")
    return "training.json"


def links(gold, first_id=0, **options):
    found = api.link(table("ours.csv", OURS), table("theirs.csv", THEIRS, first_id), gold=gold, **options)
    return set(
        found.dropna(subset=["left_name", "right_name"])[["left_name", "right_name"]].itertuples(False)
    )


def test_without_gold_only_the_copy_is_linked():
    assert links(None) == {("Bo Chen", "Bo Chen")}


@pytest.mark.parametrize(
    ("a", "b", "first_id"), [("ours", "theirs", 0), ("left", "right", 0), ("z", "y", 10)]
)
def test_splink_may_put_either_table_first(a, b, first_id):
    rows = [(first_id + 1, b, 0, a, 1.0), (1, a, first_id + 2, b, 0.0), (0, a, 2, a, 1.0)]
    assert links(splink(*rows), first_id) == {("Ada King", "Countess Lovelace")}
    pairs = PairFile("labels.csv", api.Columns(tables=("ours.csv", "theirs.csv"))).labelled()
    assert [(pair.record_a["name"], pair.record_b["name"], pair.label) for pair in pairs] == [
        ("Ada King", "Countess Lovelace", 1),
        ("Bo Chen", "Bo Chen", 0),
        ("Ada King", "Cy Young", 1),
    ]


def test_sources_that_fit_both_tables_are_refused():
    with pytest.raises(InputError, match="which of the sources 'y', 'z' is the left table"):
        links(splink((0, "y", 1, "z", 1)))


@pytest.mark.parametrize("columns", [None, api.Columns(text_a="name")])
def test_link_finds_the_records_of_a_dedupe_file(columns):
    gold = dedupe(match=[(OURS[0], THEIRS[1])], distinct=[(OURS[1], THEIRS[2])])
    assert links(gold, columns=columns) == {("Ada King", "Countess Lovelace")}


@pytest.mark.parametrize("tool", ["splink", "dedupe"])
def test_dedup_takes_either_file_as_gold_and_as_truth(tool):
    people = table("people.csv", OURS + THEIRS)
    if tool == "splink":
        labels = splink((0, "p", 4, "p", 1), (1, "p", 5, "p", 1), (2, "p", 3, "p", 0))
    else:
        labels = dedupe([(OURS[0], THEIRS[1]), (OURS[1], THEIRS[2])], [(OURS[2], THEIRS[0])])
    report = api.dedup(people, truth=labels).attrs["report"]
    assert (report["precision"], report["recall"]) == (1, 0.5)
    clusters = api.dedup(people, gold=labels)["cluster"]
    assert clusters[0] == clusters[4] and clusters.nunique() == 4


def test_link_takes_truth_by_texts():
    tables, truth = (
        (table("ours.csv", OURS), table("theirs.csv", THEIRS)),
        [("Ada King", "Countess Lovelace")],
    )
    report = api.link(*tables, truth=truth, columns=api.Columns(text_a="name")).attrs["report"]
    assert [(each["left_id"], each["right_id"]) for each in report["worst_missed"]] == [("0", "1")]


def test_distill_reads_a_dedupe_file_as_its_pool_is_read():
    file = dedupe(match=[(OURS[0], THEIRS[1])], distinct=[])

    def read(columns, fields):
        (pair,) = gold_pairs(file, columns, classes=(), scale=None, fields=parse_fields(fields)).pairs
        return pair.text_a, pair.text_b, pair.label

    assert read(None, ["city"]) == ("city: london", "city: ockham", 1)
    assert read(api.Columns(text_a="name", text_b="name"), []) == ("ada king", "countess lovelace", 1)


def test_a_broken_dedupe_file_names_the_item():
    Path("training.json").write_text('{"match": [[{"name": "a"}]], "distinct": []}', encoding="utf-8")
    with pytest.raises(InputError, match=r"training.json: item 1 under 'match' is not a pair of records"):
        links("training.json")


def test_any_command_reads_a_dedupe_file_as_labelled_pairs():
    file = dedupe(match=[(OURS[0], THEIRS[1])], distinct=[(OURS[1], THEIRS[2])])
    assert [pair.label for pair in PairFile(file).labelled()] == [0, 1]  # `distinct` is first there.
