import csv
from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError
from pairwright.api import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.reader import open_table, read_labelled

RASA = """version: "3.1"
nlu:
- intent: yes
  examples: |
    - sure
    - fine on [Sunday](day) in [NYC]{"entity": "city"}
- synonym: savings
  examples: |
    - pink pig
- intent: faq/parking
  examples:
  - text: |
      where do I park
    metadata: {sentiment: neutral}
"""


def listing(name, content, **flags):
    Path(name).write_text(content, encoding="utf-8")
    return Listing(name, Columns(**flags))


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", "分类（必填）\t问题（必填）\t隐藏(默认否)\n售后\t退货\tFALSE\n物流\t查件\tFALSE\n", {}),
        ("a.csv", "组别(一级),问法(短),隐藏(默认否)\n售后,退货,FALSE\n物流,查件,FALSE\n", {"text_a": "2"}),
        ("a.csv", "Question (required),Answer (optional)\n退货,x\n查件,y\n", {}),
        ("a.csv", "用户留言\n退货\n查件\n", {}),
        ("a.csv", "May's export\n\nCustomer message\n退货\n查件\n", {}),
        ("a.csv", "说了啥\n退货\n查件\n", {"header": True}),
        ("a.txt", "说了啥\n退货\n查件\n", {"header": True}),
        ("a.csv", "谁,说了啥\n甲,退货\n乙,查件\n", {"header": True, "text_a": "2"}),
        ("a.txt", "id,text\n1,退货\n2,查件\n", {}),
        ("a.txt", '{"text": "退货"}\n{"text": "查件"}\n', {}),
        ("a.json", '[\n "退货",\n "查件"\n]', {}),
        ("a.json", '["退货", "查件"]', {}),
    ],
)
def test_a_header_is_not_a_text(name, content, flags):
    assert listing(name, content, **flags).texts == ["退货", "查件"]


def test_no_header_keeps_every_row():
    assert listing("a.csv", "name\ntext\nage\n", header=False).texts == ["name", "text", "age"]


@pytest.mark.parametrize(("first", "kept"), [("-1", [0, 1, 1]), ("-", [1, 1])])
def test_an_unusual_label_does_not_make_the_first_row_a_header(first, kept):
    Path("a.csv").write_text(f"mug,fan,{first}\nmug,cup,1\nrug,mat,1\n")
    assert [pair.label for pair in read_labelled("a.csv", None, matches_suffice=True)] == kept


def test_commas_below_a_header_of_one_column_are_text():
    assert listing("a.csv", "text\nhi, you\nno, thanks\nok, bye\n").texts == [
        "hi, you",
        "no, thanks",
        "ok, bye",
    ]


def test_a_text_of_invisible_characters_is_empty():
    assert listing("a.csv", "text\n\u200b\u200b\nhi\n").texts == ["", "hi"]


def test_rasa_is_read_as_texts_and_intents():
    file = listing("nlu.yml", RASA)
    assert file.texts == ["sure", "fine on Sunday in NYC", "where do I park"]
    assert file.cells(file.roles.intent) == ["yes", "yes", "faq/parking"]
    assert file.place(1) == "nlu.yml, row 6"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,a,b\n2,a,b,c\n3,a,b,c,d\n", "row 2: 3 fields, where the table has 2 columns"),
        ("a.csv", 'id,text\n1,"open\n2,b\n3,c\n', "row 2: a quoted field"),
        ("a.csv", "id;text\nx\ny\nz\n", "row 2: 1 field,"),
        (
            "a.csv",
            "甲,乙,丙\n子,丑,寅,卯\n天,地\n一,二,三,四,五\n",
            "first row is '甲', '乙', '丙'.*--header",
        ),
        ("a.yaml", "- question: hi\n", "only in Rasa's format"),
        ("a.yaml", "nlu:\n- intent: a\n  examples: [\n", "row 4: not valid YAML"),
        ("a.yaml", "nlu:\n- intent: a\n", "row 2: expected the intent's examples"),
        ("a.xml", "<faq>\n<q>hi</q>\n</faq>\n", ".xml files are not read"),
    ],
)
def test_a_broken_table_is_not_read_as_lines(name, content, message):
    with pytest.raises(InputError, match=message):
        listing(name, content)


def saved(rows, extension):
    path = Path(f"a.{extension}")
    if extension == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerows(rows)
    return path


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize("lone_texts", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        [("vendor", "town", "staff"), ("Acme", "Rome", 12)],
        [("供应商", "所在地", "注册资本（万元）"), ("华星", "北京", 50.5), ("东方", "上海", 80)],
        [("vendor", "What do they sell?", "Net $"), ("Acme", "tea", "1,200.50")],
        [("vendor", "remarks", "town", "phone2"), ("Acme", "", "Rome", "555-0100")],
        [("", "vendor", "town", "staff"), (0, "Acme", "Rome", "N/A"), (1, "Zeta", "Oslo", 7)],
        [("ours", "theirs", "same"), ("mug", "cup", 1)],
        [("No", "vendor", "town"), (7, "Acme", "Rome")],
    ],
)
def test_a_word_above_numbers_is_a_header_however_short_the_file(rows, lone_texts, extension):
    table = open_table(saved(rows, extension), Columns(), lone_texts=lone_texts)
    assert table.columns[1:] == list(rows[0][1:]) and len(list(table.rows())) == len(rows) - 1


@pytest.mark.parametrize("extension", ["csv", "xlsx", "txt"])
def test_a_word_above_one_column_of_numbers_is_a_header(extension):
    assert Listing(saved([["barcode"], [6901234567892]], extension), None).texts == ["6901234567892"]


@pytest.mark.parametrize(
    ("first", "below"), [("N/A", 12), ("yes", 0), ("A-102", 103), ("12B", 14), ("11010119900307123X", 110101)]
)
def test_a_value_above_numbers_is_no_header(first, below):
    rows = [("red mug", "red cup", first), ("rug", "mat", below)]
    table = open_table(saved(rows, "csv"), Columns(text_a="1", text_b="2"))
    assert len(list(table.rows())) == 2
