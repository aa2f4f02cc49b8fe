import json
from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError, Pair
from pairwright.api import Columns
from pairwright.tables.listing import read_texts

TEXTS = ["花呗怎么还款", "Hello, where is my parcel?", 'a 12" pizza; large', "NA", "借呗的利息是多少"]
QUOTED = ["花呗怎么还款", '"Hello, where is my parcel?"', '"a 12"" pizza; large"', "NA", "借呗的利息是多少"]

FILES = {
    "lines.txt": "\n".join(TEXTS),
    "gaps.txt": "\r\n\r\n".join(TEXTS) + "\r\n",
    "bare.csv": "\n".join(QUOTED),
    "headed.csv": "\r\n".join(["问题", *QUOTED]),
    "titled.csv": "\n".join(["Customer questions", "text", *QUOTED]),
    "unquoted.csv": "\n".join(["text", *TEXTS]),
    "table.csv": "\n".join(["id,text,intent", *(f"{n},{text},x" for n, text in enumerate(QUOTED))]),
    "records.jsonl": "\n".join(json.dumps({"id": 1, "query": text}) for text in TEXTS),
}


def texts_in(path, **flags):
    return [pair.text_a for pair in read_texts(path, Columns(**flags))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", FILES)
def test_a_list_of_texts_reads_the_same_however_it_is_saved(name, encoding):
    Path(name).write_bytes(FILES[name].encode(encoding))
    assert texts_in(name) == TEXTS


@pytest.mark.parametrize("header", [[], ["Text"]])
def test_a_workbook_of_one_column(header):
    book = openpyxl.Workbook()
    for text in header + TEXTS:
        book.active.append([text])
    book.save("texts.xlsx")
    assert texts_in("texts.xlsx") == TEXTS


def test_a_file_of_pairs_gives_both_sides_and_loses_no_text():
    Path("pairs.csv").write_text("text_a,text_b,label\na,b,1\n,c,0\n")
    assert read_texts("pairs.csv", None) == [Pair("a", "b", 1.0), Pair("c", "c")]


def test_an_unknown_column_must_be_named():
    Path("log.jsonl").write_text('{"user": "u1", "said": "hello"}')
    with pytest.raises(InputError, match=r"log\.jsonl: cannot tell which column.*--text-a"):
        texts_in("log.jsonl")
    assert texts_in("log.jsonl", text_a="said") == ["hello"]
