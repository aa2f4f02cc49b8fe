"""An id keeps every digit, from any input to any output."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pairwright import api
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import open_table
from tests.support import write_jsonl

IDS = [110101199003071234, None, 110101199003071235]
TEXTS = {"text_a": ["a", "b", "c"], "text_b": ["x", "y", "z"]}


def parquet(columns):
    pq.write_table(pa.table(columns), "in.parquet")
    return "in.parquet"


SOURCES = {
    "polars": lambda: pl.DataFrame(TEXTS | {"id": IDS}),
    "128 bits": lambda: pl.DataFrame(TEXTS | {"id": pl.Series(IDS, dtype=pl.Int128)}),
    "arrow": lambda: pa.table(TEXTS | {"id": IDS}),
    "unsigned batch": lambda: pa.record_batch(TEXTS | {"id": pa.array(IDS, pa.uint64())}),
    "dictionary": lambda: pa.table(TEXTS | {"id": pa.array(IDS).dictionary_encode()}),
    "pandas": lambda: pd.DataFrame(TEXTS | {"id": pd.array(IDS, dtype="Int64")}),
    "categories": lambda: pd.DataFrame(TEXTS | {"id": pd.Categorical(pd.array(IDS, dtype="Int64"))}),
    "dict": lambda: TEXTS | {"id": IDS},
    "parquet": lambda: parquet(TEXTS | {"id": IDS}),
}


def ids_in(output):
    cells = (row["id"] for _, row in open_table(output, Columns()).rows())
    return [None if cell in (None, "") else str(cell) for cell in cells]


@pytest.mark.parametrize("source", SOURCES)
def test_ids_beside_a_gap_keep_their_digits(source):
    expected = [each and str(each) for each in IDS]
    assert ids_in(api.label("levenshtein", SOURCES[source]())) == expected
    for extension in ("csv", "jsonl", "xlsx", "parquet"):
        api.label("levenshtein", SOURCES[source](), output=f"out.{extension}")
        assert ids_in(f"out.{extension}") == expected


@pytest.mark.parametrize("ids", [[2**63 + 1, None, 1], [10**25 + 1, None, 1], [IDS[0], 1.5, None]])
def test_json_ids_that_fit_no_column_type_keep_their_digits(ids, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text_a": "a", "text_b": "b", "id": each} for each in ids])
    expected = [each and str(each) for each in ids]
    assert ids_in(api.label("levenshtein", source)) == expected
    for extension in ("csv", "json", "xlsx", "parquet"):
        api.label("levenshtein", source, output=f"out.{extension}")
        assert ids_in(f"out.{extension}") == expected


def test_ids_inside_an_arrow_list_or_struct_keep_their_digits():
    nested = {"ids": [IDS] * 3, "owner": [{"id": each} for each in IDS], "count": [1, 2, 3]}
    frame = api.label("levenshtein", pa.table(TEXTS | nested))
    assert (list(frame["ids"][0]), [each["id"] for each in frame["owner"]]) == (IDS, IDS)
    assert frame["count"].dtype == "int64"


@pytest.mark.parametrize("order", [1, -1])
def test_a_fraction_far_from_a_long_id_does_not_round_it_in_parquet(order, tmp_path):
    write_rows(
        tmp_path / "out.parquet", ["id"], [{"id": each} for each in [IDS[0], *[1] * 20_000, 0.5][::order]]
    )
    assert ids_in("out.parquet")[::order][0] == str(IDS[0])


def test_a_float_that_has_lost_digits_gets_zeros_for_them():
    frame = pd.DataFrame(TEXTS | {"text_a": [float(IDS[0]), 1.5, 2.0], "id": IDS})
    api.label("levenshtein", frame, output="out.csv")
    assert ids_in("out.csv")[0] == "110101199003071000"
