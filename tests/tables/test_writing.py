import csv
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pairwright import InputError, api
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import PairFile
from tests.support import read_jsonl, write_jsonl

TEXTS = st.text(st.sampled_from("ab 花呗0,;|'\"\t\n=+-@\\{}<&é😀"), max_size=12).map(
    lambda text: f"{text}x".strip()
)
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "'=quoted"]


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "csv.gz"])
@settings(max_examples=25)
@example(pairs=[("x", "00\tx"), ("0\tx", "0\n\tx")])
@given(pairs=st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5))
def test_what_is_written_reads_back_the_same(extension, pairs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"out.{extension}")
        write_rows(path, ["text_a", "text_b"], [{"text_a": a, "text_b": b} for a, b in pairs])
        assert [(pair.text_a, pair.text_b) for pair in PairFile(path)] == pairs


def test_no_text_becomes_a_formula(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text_a": text, "text_b": "-5"} for text in FORMULAS])
    for name in ("out.xlsx", "out.csv"):
        api.label("bm25", source, output=tmp_path / name)
    cells = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"])[1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in FORMULAS]
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))[1:]
    assert [row[:2] for row in rows] == [[f"'{text}", "-5"] for text in FORMULAS]


def test_label_keeps_every_row_and_column_even_one_named_score(tmp_path):
    rows = [
        {"id": "007", "text_a": "a b", "text_b": "a b", "score": 5},
        {"id": 2, "text_a": "", "text_b": "b"},
    ]
    done = api.label("levenshtein", write_jsonl(tmp_path / "in.jsonl", rows), output=tmp_path / "out.jsonl")
    assert (done.rows, done.failed) == (2, 1)
    assert read_jsonl(tmp_path / "out.jsonl") == [
        {
            "id": "007",
            "text_a": "a b",
            "text_b": "a b",
            "input_score": 5,
            "score": 1,
            "predicted": 1,
            "error": None,
        },
        rows[1] | {"score": None, "predicted": None, "error": "the first text is empty"},
    ]


def test_a_text_that_excel_would_cut_is_refused(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text_a": "x" * 40_000, "text_b": "y"}])
    with pytest.raises(InputError, match=r"row 1.*32,767"):
        api.label("bm25", source, output=tmp_path / "out.xlsx")
