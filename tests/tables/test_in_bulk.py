"""Reading and writing column by column gives what reading and writing row by row gives."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pairwright import api, load
from pairwright.core.errors import InputError
from pairwright.tables.blocks import as_column
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import ColumnBlocks, write_rows
from pairwright.tables.loading import loaded, whole_block
from pairwright.tables.reader import open_table
from pairwright.tables.table import RowsInBulk, field_value
from tests.support import make_pairs

CELLS = st.text("ab \t,;\"'=\r\n中\xa0\u200b\ufeff", max_size=4)
with_fixtures = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def in_small_blocks(monkeypatch):
    monkeypatch.setattr("pairwright.tables.reader.FEWEST_BYTES_IN_BULK", 0)
    monkeypatch.setattr("pairwright.tables.memory.FEWEST_ROWS_IN_BULK", 0)
    monkeypatch.setattr("pairwright.tables.formats.bulk_csv._CHARACTERS_AT_ONCE", 12)


def outcome(read):
    try:
        return list(read())
    except InputError as error:
        return str(error)


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


@with_fixtures
@given(
    st.lists(st.tuples(*[CELLS.map(quoted) | st.text("ab'= ", max_size=3) | CELLS] * 2), max_size=6),
    st.sampled_from(",\t"),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_file_gives_the_same_rows_numbers_and_errors(rows, separator, end):
    lines = ["A title", *map(separator.join, [("text_a", "text_b"), *rows])]
    Path("in.csv").write_bytes(end.join(lines).encode())
    if isinstance(opened := outcome(lambda: [open_table("in.csv", Columns())]), str):
        return
    (table,) = opened
    assert isinstance(table.rows, RowsInBulk)
    expected = outcome(table.rows)
    assert outcome(lambda: loaded(table).rows()) == expected
    if not isinstance(expected, str):
        texts = [field_value("in.csv", *each, "text_a") for each in expected]
        assert whole_block(table).texts("text_a").to_pylist() == texts


@with_fixtures
@given(
    st.lists(st.tuples(CELLS | st.none(), st.floats(), st.integers(-9, 9) | CELLS), min_size=1, max_size=4),
    st.sampled_from(["csv", "tsv", "jsonl"]),
)
def test_any_rows_give_the_same_bytes(rows, extension):
    texts, floats, mixed = map(list, zip(*rows, strict=True))
    write_rows(Path(f"a.{extension}"), "xyz", [dict(zip("xyz", row, strict=True)) for row in rows])
    write_rows(
        Path(f"b.{extension}"),
        "xyz",
        ColumnBlocks([{"x": as_column(texts), "y": pa.array(floats), "z": mixed}]),
    )
    assert Path(f"a.{extension}").read_bytes() == Path(f"b.{extension}").read_bytes()


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.Table.from_pandas])
def test_a_frame_gives_the_same_cells(convert):
    frame = pd.DataFrame({"text_a": ["a", None], "text_b": ["b", " c"], "n": [1, 2], "x": [0.5, None]})
    table = open_table(convert(frame), Columns())
    assert [row for _, row in loaded(table).rows()] == [row for _, row in table.rows()]


@pytest.mark.parametrize("kind", ["levenshtein", "tfidf", "bm25", "features"])
def test_labelling_gives_the_same_file(kind, monkeypatch):
    pairs = make_pairs(60)
    rows = [(pair.text_a, pair.text_b) for pair in pairs] + [("", "b"), (" a", "\u200b"), ("=1+1", "?!")]
    pd.DataFrame(rows, columns=["text_a", "text_b"]).to_csv("in.csv", index=False)
    matcher = load(kind).fit(pairs) if kind == "features" else kind
    monkeypatch.setattr("pairwright.tables.formats.bulk_csv._CHARACTERS_AT_ONCE", 500)
    assert api.label(matcher, "in.csv", output="a.csv").failed == 2
    monkeypatch.setattr("pairwright.tables.reader.FEWEST_BYTES_IN_BULK", 10**9)
    api.label(matcher, "in.csv", output="b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
