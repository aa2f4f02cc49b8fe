from pathlib import Path

import pytest

from pairwright import InputError
from pairwright.api import Columns
from pairwright.data.listing import Listing
from pairwright.data.reader import read_labelled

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
