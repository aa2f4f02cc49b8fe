import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pairwright import InputError
from pairwright.api import Columns
from pairwright.tables.reader import PairFile

ROWS = [
    ("花呗怎么还款？还不上了怎么办", "请问花呗如何还钱", 1),
    ('He said "no, thanks"; twice', "Two lines\nof text", 0),
    ("NA", "null", 1),
    ("007", "借呗的利息是多少，可以提前还吗", 0),
]
HEADER = ("text_a", "text_b", "label")


def read(path, **columns):
    return [(p.text_a, p.text_b, p.hard_label) for p in PairFile(path, Columns(**columns)).labelled()]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def records():
    return [dict(zip(HEADER, row, strict=True)) for row in ROWS]


CLEAN = as_csv([HEADER, *ROWS])
SAVED = {
    "clean.csv": CLEAN.encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "gbk.csv": CLEAN.encode("gbk"),
    "unicode.txt": as_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "semicolons.csv": as_csv([HEADER, *ROWS], delimiter=";").encode(),
    "hint.csv": ("sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";")).encode(),
    "title.csv": as_csv(
        [("Pairs, March", "", ""), (), HEADER, ROWS[0], ("", "", ""), *ROWS[1:], ()]
    ).encode(),
    "headerless.csv": as_csv(ROWS).encode(),
    "chinese.csv": as_csv(
        [("句子1", "句子2", "是否相似"), *((a, b, "是" if y else "否") for a, b, y in ROWS)]
    ).encode(),
    "spelled.csv": as_csv(
        [(" Text A", "TEXT_B", "Label"), *((a, b, "TRUE" if y else "0.0") for a, b, y in ROWS)]
    ).encode(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "array.json": json.dumps(records(), indent=2).encode(),
    "wrapped.json": json.dumps({"data": records()}).encode(),
    "lines.json": "\r\n\r\n".join(json.dumps(row) for row in records()).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_users_save_it_reads_like_a_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert read(tmp_path / name) == ROWS


def test_western_excel_files_keep_their_accents(tmp_path):
    rows = [
        ("Où est ma commande ? Déjà payée", "Colis non reçu – très en retard", 1),
        ("Café à 3 €", "Größe", 0),
    ]
    (tmp_path / "a.csv").write_bytes(as_csv([HEADER, *rows]).encode("cp1252"))
    assert read(tmp_path / "a.csv") == rows


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("pairs")
    for row in [("Pairs",), (), HEADER, *ROWS, (7, 8.5, True)]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [*ROWS, ("7", "8.5", 1)]


def test_parquet_and_a_datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    (tmp_path / "set").mkdir()
    pq.write_table(pa.Table.from_pylist(records()), tmp_path / "set" / "test.parquet")
    assert read(tmp_path / "set" / "test.parquet") == read(f"hf:{tmp_path / 'set'}:test") == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\r\n"
        '1\t11\t12\t"Open quote\tone\r\n0\t13\t14\tb\ttwo" shut\r\n',
        '1\t"Open quote\tone\t101\n0\tb\ttwo" shut\t102\n',
        "\tid\tsentence1\tsentence2\tis_duplicate\n"
        '0\tx1\t"""Open quote"\tone\t1.0\n1\tx2\tb\t"two"" shut"\t0.0\n',
        "QuestionID\tQuestion\tDocumentID\tDocumentTitle\tSentenceID\tSentence\tLabel\n"
        'Q1\t"Open quote\tD1\tT\tD1-0\tone\t1\nQ2\tb\tD2\tT\tD2-0\ttwo" shut\t0\n',
    ],
    ids=["mrpc", "quora without header", "quora quoted", "wikiqa"],
)
def test_the_layouts_of_public_sets(tmp_path, content):
    (tmp_path / "a.tsv").write_bytes(content.encode())
    assert read(tmp_path / "a.tsv") == [('"Open quote', "one", 1), ("b", 'two" shut', 0)]


@pytest.mark.parametrize(
    ("cells", "labels"), [("YN", [1, 0]), ("EN", ["E", "N"]), (["0.9", "0.2"], [0.9, 0.2])]
)
def test_labels_may_be_classes_or_probabilities(tmp_path, cells, labels):
    (tmp_path / "a.csv").write_text(as_csv([HEADER, *(("a", "b", cell) for cell in cells)]))
    assert [pair.label for pair in PairFile(tmp_path / "a.csv").labelled()] == labels


def test_texts_that_look_like_column_names_do_not_turn_the_rows_above_into_a_title(tmp_path):
    rows = [*ROWS, ("left", "right", 0), ("问题", "答案", 0)]
    (tmp_path / "a.csv").write_text(as_csv(rows), encoding="utf-8")
    assert read(tmp_path / "a.csv") == rows


def test_flags_name_columns_by_name_or_position(tmp_path):
    (tmp_path / "a.csv").write_text(as_csv([("mine", "theirs", "ok"), *ROWS]), encoding="utf-8")
    assert read(tmp_path / "a.csv", text_a="mine", text_b="2", label="ok") == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "text_a,text_b,label\n", "a header, but no rows"),
        ("a.csv", "text_a,other,label\nx,y,1\n", "--text-a and --text-b"),
        ("a.csv", "text_a,text_b\nx,y\n", "no label column.*--label"),
        ("a.csv", "text_a,text_b,gold,match\nx,y,1,0\n", "Choose with --label"),
        ("a.csv", "text_a,text_b,label\nx,y,1\n\nx,y,z,0\n", "a.csv, row 4: 4 fields"),
        ("a.csv", 'text_a,text_b,label\nx,y,1\n"x,y,0\nx,y,0\n', "a.csv, row 3: a quoted field"),
        ("a.csv", "text_a,text_b,label\nx,y,1\nx,y,0\nx,y,maybe\n", "a.csv, row 4: unknown label 'maybe'"),
        ("a.csv", "text_a,text_b,label\nx,y,1\nx,y,0\nx,y,3\n", "a.csv, row 4: unknown label '3'"),
        ("a.csv", "text_a,text_b,label\nx,y,1\nx,,0\n", "a.csv, row 3: the second text is empty"),
        ("a.csv", "text_a,text_b,label\nx,y,1\nx,z,yes\n", "a.csv: one class only"),
        (
            "a.csv",
            "text_a,text_b,label\n" + "x" * 1_100_000 + ",y,1\n",
            "a.csv, row 2: longer than the limit",
        ),
        (
            "a.jsonl",
            '{"text_a": "x", "text_b": "y", "label": 1}\n{"text_a": "x\n',
            "a.jsonl, row 2: not valid JSON",
        ),
        ("a.jsonl", '{"text_a": ["x"], "text_b": "y", "label": 1}\n', "row 1: 'text_a' holds a list"),
        ("a.xlsx", "text_a,text_b\n", "not a readable workbook"),
        ("a.parquet", "text_a,text_b\n", "not a readable Parquet file"),
        ("a.csv.gz", "text_a,text_b\n", "Cannot read"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_the_file_the_row_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)
