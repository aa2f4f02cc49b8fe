"""Tables in memory go wherever a file goes."""

import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pairwright import InputError, Pair, api, load
from pairwright.tables.listing import Listing
from tests.support import column, make_pairs, write_pairs

PAIRS = make_pairs(40)
ROWS = [{"text_a": p.text_a, "text_b": p.text_b, "label": p.hard_label} for p in PAIRS]
FORMS = {
    "pandas": lambda: pd.DataFrame(ROWS),
    "unnamed": lambda: pd.DataFrame([tuple(row.values()) for row in ROWS]),
    "other names": lambda: pd.DataFrame(ROWS).set_axis(["ours", "theirs", "label"], axis=1),
    "polars": lambda: pl.DataFrame(ROWS),
    "arrow": lambda: pa.Table.from_pylist(ROWS),
    "dataset": lambda: datasets.Dataset.from_list(ROWS).with_format("numpy"),
    "dicts": lambda: ROWS,
    "columns": lambda: pd.DataFrame(ROWS).to_dict("list"),
    "tuples": lambda: [(p.text_a, p.text_b, np.int64(p.label)) for p in PAIRS],
    "generator": lambda: (tuple(row.values()) for row in ROWS),
    "series": lambda: pd.Series([tuple(row.values()) for row in ROWS]),
    "pairs": lambda: PAIRS,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_what_the_file_gives(form, tmp_path):
    api.label("bm25", write_pairs(tmp_path / "pairs.jsonl", PAIRS), output="out.jsonl")
    assert api.label("bm25", form())["score"].tolist() == column(tmp_path / "out.jsonl", "score")
    expected = load("tfidf").fit(PAIRS)
    for fitted in (load("tfidf").fit(form(), dev=form()), api.train("tfidf", form(), output="saved")):
        assert fitted.threshold == expected.threshold
        assert fitted.score(form()).scores.tolist() == expected.score(PAIRS).scores.tolist()
    assert [p.text_b for batch, _ in expected.stream(form()) for p in batch] == [p.text_b for p in PAIRS]
    assert load("jaccard").calibrate(form()).threshold == load("jaccard").calibrate(PAIRS).threshold
    assert load("bm25").prepare(form(), train=form(), dev=form()) == []


def test_label_keeps_the_index_the_dtypes_and_the_column_names():
    frame = pd.DataFrame(
        {
            "text_a": pd.array(["red sofa", None, "red sofa"], dtype="string"),
            "text_b": pd.Categorical(["red sofa", "a", "green kettle"]),
            7: pd.array([1, None, 3], dtype="Int8"),
            "score": np.float32([0.1, 0.2, 0.3]),
            "when": pd.to_datetime(["2020-01-01", None, "2021-01-01"], utc=True),
        },
        index=pd.Index(["x", "y", "x"], name="sku"),
    )
    before, labelled = frame.copy(), api.label("jaccard", frame)
    pd.testing.assert_frame_equal(labelled.iloc[:, :5], frame.rename(columns={"score": "input_score"}))
    pd.testing.assert_frame_equal(frame, before)
    assert labelled["predicted"].tolist() == [1, pd.NA, 0]
    scores = load("jaccard").score(frame).to_frame()
    pd.testing.assert_frame_equal(
        scores.iloc[:, :3], labelled[["score", "predicted", "error"]], check_column_type=False
    )
    api.label("jaccard", frame, output="out.parquet")
    assert pd.read_parquet("out.parquet")["input_score"].tolist() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "missing", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
)
def test_a_missing_text_is_an_empty_one(missing):
    rows = [("a", "a"), (missing, "a"), (np.int64(7), np.str_("7"))]
    for given in (rows, pd.DataFrame(rows, dtype=object), [Pair(*row) for row in rows]):
        scores = load("jaccard").score(given)
        assert scores.errors == [None, "the first text is empty", None] and scores.predicted == [1, None, 1]


def test_errors_name_the_frames_row():
    frame = pd.DataFrame(ROWS, index=[f"r{n}" for n in range(40)])
    frame.loc["r5", "text_b"] = None
    with pytest.raises(InputError, match="the dev DataFrame, row 'r5': the second text is empty"):
        api.train("tfidf", PAIRS, dev=frame, output="saved")
    with pytest.raises(InputError, match="the training DataFrame, row 105: the second"):
        load("tfidf").fit(frame.set_axis(range(100, 140)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame([["a", "b", "c"]], columns=["text_a", "text_a", "text_b"]), "two columns are named"),
        (pd.DataFrame([["a", "b", "c"]], columns=["ab", "cd", "ef"]), "cannot tell which two columns"),
        (["ab", "cd"], "row 0"),
        ([("a", "b", 1, 2)], "row 0"),
        ("pairs.csv", "not a text"),
        (7, "of the type int"),
        (datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)), "Choose one split"),
    ],
)
def test_what_holds_no_pairs_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        load("jaccard").score(given)


def test_an_empty_frame_has_no_scores():
    assert len(load("bm25").score(pd.DataFrame(ROWS).iloc[:0]).to_frame()) == 0
    with pytest.raises(InputError, match="the list is empty"):
        api.label("bm25", [])


def test_triplets_repeat_their_index():
    frame = pd.DataFrame({"anchor": ["a", "b"], "positive": ["a", "b"], "negative": ["c", "d"]}, index=[5, 9])
    labelled = api.label("jaccard", frame)
    assert labelled.index.tolist() == [5, 5, 9, 9] and labelled["predicted"].tolist() == [1, 0, 1, 0]


def test_lists_of_texts():
    for given in (["a", None, "b"], pd.Series(["a", None, "b"]), pl.Series(["a", None, "b"])):
        assert Listing(given, None).texts == ["a", "", "b"]


def test_a_hub_set_goes_into_a_matcher(tmp_path):
    (tmp_path / "set").mkdir()
    write_pairs(tmp_path / "set" / "train.jsonl", PAIRS)
    assert load("tfidf").fit("hf:set:train").threshold == load("tfidf").fit(PAIRS).threshold


def test_audit_gold_and_reports_take_frames(provider):
    frame, later = pd.DataFrame(ROWS), make_pairs(60, 100)
    assert api.audit([frame, ROWS[:3]])["leakage"][0]["pairs"] == 3
    assert api.audit(frame)["files"][0]["rows"] == 40
    reports = [api.compare(frame, ["tfidf"], dev=later, output="compared")]
    for gold in (frame, ROWS, [frame]):
        reports.append(api.distill(later, teacher="qwen:qwen-plus", student="tfidf", gold=gold, output="run"))
        assert any(note.startswith("Gold labels from") and "40" in note for note in reports[-1]["notes"])
    reports.append(api.tune_prompt("qwen:qwen-plus", later, prompts=["intent"], shots=[0], output="tuned"))
    for report in reports:
        assert isinstance(report, dict) and "&lt;h1&gt;" in report._repr_html_()


def test_no_frame_library_is_imported_for_a_list():
    code = (
        "import sys, pairwright.api as api; api.label('bm25', [('a', 'b')], output='out.csv');"
        "assert not {'pandas', 'polars', 'pyarrow', 'datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
