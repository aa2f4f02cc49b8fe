import random
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from pairwright.tables.reader import PairFile, read_labelled
from tests.support import read_jsonl, write_jsonl


def file_with(cells):
    rows = [{"text_a": f"a {n}", "text_b": f"b {n}", "label": cell} for n, cell in enumerate(cells)]
    return write_jsonl(Path("a.jsonl"), rows)


def triples(path, columns=None, **options):
    return [(pair.text_a, pair.text_b, pair.label) for pair in read_labelled(path, columns, **options)]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("1 -1 +1 -1.0", [1, 0, 1, 0]),
        ("1 - 0 —", [1, None, 0, None]),
        ("entailment - neutral", ["entailment", None, "neutral"]),
        ("+ -", ["+", "-"]),
        ("-1 -1", [None, None]),
        ("same different", [1, 0]),
        ("yes TRUE 是 no N", [1, 1, 1, 0, 0]),
        ("same same Same similar different", ["same", "same", "same", "similar", "different"]),
        ("相同 相似 不同", ["相同", "相似", "不同"]),
        ("相似 不相似 无关", ["相似", "不相似", "无关"]),
        ("match similar mismatch", ["match", "similar", "mismatch"]),
        ("duplicate related different", ["duplicate", "related", "different"]),
    ],
)
def test_what_a_column_of_labels_means_in_any_order(cells, labels):
    rows = list(zip(cells.split(), labels, strict=True))
    for _ in range(3):
        found = PairFile(file_with([cell for cell, _ in rows])).with_labels()
        assert [pair.label for _, pair in found] == [label for _, label in rows]
        random.Random(0).shuffle(rows)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 0, -1], "row 3.*no match, no label or a third class"),
        ([-1, 0, 1, 2], "row 4.*from 0 to 2"),
        ([0.2, 4.6, 5], "row 2.*from 0.2 to 5.*--scale 0:5"),
        (["same", "different"] * 20 + ["smae"], "row 41: unknown label 'smae'"),
        ([1, 0, "9" * 5000], "row 3: unknown label '9{40}…'"),
    ],
)
def test_labels_that_cannot_be_read_get_the_true_cause(cells, message):
    with pytest.raises(InputError, match=message):
        read_labelled(file_with(cells), None)


def test_words_that_become_one_class_are_named(cli):
    assert "the labels true, yes are all read as 1" in cli("audit", file_with(["yes", "true", "no"])).err


def test_a_dash_is_counted_and_left_out(cli):
    path = file_with(["entailment", "-", "neutral", "-", "-", "contradiction"])
    assert "without a label: 3" in cli("audit", path).out
    assert "left out 3 rows with '-'" in cli("train", "majority", path, "-o", "m").err
    assert load("m").classes == ("entailment", "contradiction", "neutral")


@pytest.mark.parametrize(
    ("names", "codes", "labels"),
    [
        (["entailment", "neutral", "contradiction"], [0, -1, 2], ["entailment", "contradiction"]),
        (["no", "yes"], [1, -1, 0], [1, 0]),
    ],
)
def test_minus_one_from_the_hub_is_no_label(names, codes, labels, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    rows = datasets.Dataset.from_dict({"premise": [*"abc"], "hypothesis": [*"xyz"], "label": codes})
    rows.cast_column("label", datasets.ClassLabel(names=names)).to_parquet(tmp_path / "set" / "test.parquet")
    assert [label for *_, label in triples(f"hf:{tmp_path / 'set'}:test")] == labels


EXPANDED = [("mug", "cup", 1), ("mug", "fan", 0), ("mug", "rug", 0), ("lamp", "light", 1), ("lamp", "cup", 0)]
LISTS = [
    {"query": "mug", "pos": ["cup"], "neg": ["fan", "rug"]},
    {"query": "lamp", "pos": ["light"], "neg": ["cup"]},
]


def test_a_triplet_becomes_a_match_and_its_non_matches():
    Path("a.csv").write_text("anchor,positive,negative_1,negative_2\nmug,cup,fan,rug\nlamp,light,cup,\n")
    write_jsonl(Path("a.jsonl"), LISTS)
    assert triples("a.csv") == triples("a.jsonl") == triples("a.jsonl", api.Columns(text_b="pos")) == EXPANDED
    assert [pair.group for pair in PairFile("a.csv")] == [anchor for anchor, *_ in EXPANDED]
    assert [pair.text_b for pair in PairFile("a.csv", api.Columns(text_b="positive"))] == ["cup", "light"]


def test_labelling_triplets_in_place_keeps_their_rows():
    rows = [*LISTS, {"query": "alone", "pos": [], "neg": []}]
    api.label("levenshtein", write_jsonl(path := Path("a.jsonl"), rows), output=path)
    kept = [{name: row[name] for name in rows[0]} for row in read_jsonl(path)]
    assert kept == [rows[0]] * 3 + [rows[1]] * 2 + [rows[2]]
    assert [(pair.text_a, pair.text_b) for pair in PairFile(path)][:5] == [row[:2] for row in EXPANDED]


@pytest.mark.parametrize("content", ["anchor,positive\nmug,cup\n", "text_a,text_b,label\nmug,cup,1\n"])
def test_matches_alone_are_read_only_where_they_suffice(content):
    Path("a.csv").write_text(content)
    assert triples("a.csv", matches_suffice=True) == [("mug", "cup", 1)]
    with pytest.raises(InputError, match=r"one class only|no label column"):
        triples("a.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text_a,text_b,score\na,b,4.6\nc,d,0\n", "If 'score' holds the labels.*from 0 to 4.6"),
        ("text_a,text_b,label\na,b,0\n", "one class only"),
    ],
)
def test_other_files_are_not_taken_for_matches(content, message):
    Path("a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        triples("a.csv", matches_suffice=True)


def test_pairs_of_ids_are_called_so(cli):
    Path("a.csv").write_text("ltable_id,rtable_id,label\n0,2,1\n3,4,0\n")
    for flags in ([], ["--text-a", "ltable_id", "--text-b", "rtable_id"]):
        assert "seem to hold ids, not texts" in cli("audit", "a.csv", *flags).err


def test_spellings_of_one_class_are_one_class():
    names = ["Neutral.", "neutral", "ＮＥＵＴＲＡＬ", "neutral", "a1", "A1"]
    assert [label for *_, label in triples(file_with(names))] == [*["neutral"] * 4, "a1", "A1"]
