import gzip
import sys
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest

from pairwright import InputError, api
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile
from tests.support import make_pairs, start, write_jsonl, write_pairs


def workbook_with(*strays):
    book = openpyxl.Workbook()
    for row in [("text_a", "text_b"), ("a", "b")]:
        book.active.append(row)
    for cell in strays:
        book.active[cell] = "x"
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_stray_cell_in_the_last_row_is_a_row():
    rows = PairFile(workbook_with("A1048576")).numbered()
    assert [(number, pair.text_a) for number, pair in rows] == [(2, "a"), (1_048_576, "x")]


@pytest.mark.parametrize("cells", [["XFD1048576"], ["BZ1048576"], ["A1048576", "XFD1"], ["XFD200"]])
def test_a_stray_cell_that_would_fill_the_memory_is_named(cells):
    with pytest.raises(InputError, match=" and ".join(cells)):
        PairFile(workbook_with(*cells))


def test_a_stray_cell_in_an_ods_file_is_named():
    with ZipFile("a.ods", "w") as book:
        book.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="1048575"/><table:table-row>'
            '<table:table-cell table:number-columns-repeated="26"/>'
            '<table:table-cell office:value-type="float" office:value="1"/></table:table-row></table:table>',
        )
    with pytest.raises(InputError, match="AA1048576"):
        PairFile("a.ods")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    ("value", "message"),
    [("[" * 100_000 + "]" * 100_000, "nested"), ("[" * 400 + "]" * 400, "nested"), ("9" * 5000, "digits")],
    ids=["deep", "too deep to write", "long"],
)
def test_json_beyond_pythons_limits_is_refused(name, value, message):
    Path(name).write_text(f'{{"text_a": "a", "text_b": "b", "more": {value}}}\n')
    with pytest.raises(InputError, match=message):
        PairFile(name)


def test_yaml_nested_without_end_is_refused():
    Path("a.yml").write_text("- " * 100_000 + "x")
    with pytest.raises(InputError, match="nested"):
        Listing("a.yml", None)


@pytest.mark.parametrize("name", ["a.json.gz", "a.csv.gz", "a.txt.gz", "a.xlsx.gz"])
def test_a_small_file_that_unpacks_to_gigabytes_is_refused(name):
    Path(name).write_bytes(gzip.compress(b"a\n" * 2**19) * 2048)
    with pytest.raises(InputError, match="unpacks to more than"):
        Listing(name, None)


def test_too_many_columns_for_xlsx_are_refused_before_anything_is_bought(provider):
    row = {"text_a": "a", "text_b": "b"} | {f"c{number}": 1 for number in range(16_381)}
    source = write_jsonl(Path("a.jsonl"), [row, row | {"text_a": "a a"}])
    with pytest.raises(InputError, match="16,384 columns"):
        api.label("qwen:qwen-plus", source, output="out.xlsx")
    with pytest.raises(InputError, match="16,384 columns"):
        api.dedup(
            source,
            output="out.xlsx",
            matcher="qwen:qwen-plus",
            retriever="bm25",
            columns=api.Columns(text_a="text_a"),
        )
    assert not provider.requests and not Path("out.xlsx").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("rows", [2, 500], ids=["while packing", "while writing rows"])
def test_a_full_disk_under_a_workbook_stops_with_one_message(rows, tmp_path):
    import resource

    write_pairs(Path("a.jsonl"), make_pairs(rows))
    process = start(
        *("label", "levenshtein", "a.jsonl", "-o", "out.xlsx"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    errors = process.communicate()[1]
    assert process.returncode == 3 and "no room on the disk" in errors and "Traceback" not in errors
    assert [path.name for path in tmp_path.iterdir() if path.name != "home"] == ["a.jsonl"]
