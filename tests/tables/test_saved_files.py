"""Each command gives the same result for a file as Windows and spreadsheets save it."""

import csv
import io
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from tests.support import make_pairs, read_jsonl

PAIRS = [("text_a", "text_b", "label")] + [
    (f"我的订单什么时候发货, {pair.text_a}", f'"谢谢"; {pair.text_b}', pair.hard_label)
    for pair in make_pairs(40)
]
LIST = [("id", "text")] + [
    (number, f"请问可以申请退款吗, {pair.text_a}") for number, pair in enumerate(make_pairs(12), 1)
]


def delimited(rows, encoding, first_line="", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return (first_line + text.getvalue()).encode(encoding)


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [("May",), (), *rows]:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


SAVERS = [
    (".csv", lambda rows: delimited(rows, "utf-8", lineterminator="\n")),
    (".CSV", lambda rows: delimited([*rows, ("",) * len(rows[0])], "utf-8-sig", quoting=csv.QUOTE_ALL)),
    (".csv", lambda rows: delimited(rows, "gbk", "sep=;\r\n", delimiter=";")),
    (".txt", lambda rows: delimited(rows, "utf-16", delimiter="\t")),
    (".csv", lambda rows: delimited([("May",), (), *((*row, "") for row in rows)], "utf-8")),
    (".xlsx", workbook),
]
LEXICAL = "--retriever bm25 -o out/o.csv"


def result_in(path):
    if path.name == "report.json":
        return [entry["metrics"] for entry in json.loads(path.read_bytes())["matchers"]]
    if path.suffix == ".jsonl":  # The input's own label is text in CSV, and a number in a workbook.
        return [row | {"label": str(row["label"])} for row in read_jsonl(path)]
    return path.read_bytes()


@pytest.mark.parametrize(
    ("rows", "commands", "result"),
    [
        (PAIRS, ["label tfidf FILE -o out/o.csv"], "o.csv"),
        (PAIRS, ["audit FILE"], None),
        (PAIRS, ["train tfidf FILE -o out/m", "label out/m clean.csv -o out/o.csv"], "o.csv"),
        (PAIRS, ["compare FILE tfidf -o out"], "report.json"),
        (PAIRS, ["distill FILE --teacher qwen:qwen-plus --student tfidf -o out"], "labels.jsonl"),
        (LIST, [f"dedup FILE {LEXICAL}"], "o.csv"),
        (LIST, [f"mine FILE {LEXICAL}"], "o.csv"),
        (LIST, [f"link FILE FILE --matcher tfidf {LEXICAL}"], "o.csv"),
        (LIST, ["index FILE --retriever bm25 -o out/i", "search out/i FILE -o out/o.csv"], "o.csv"),
        (LIST, ["cluster FILE --retriever bi:BERT -o out/o.csv"], "o.csv"),
    ],
    ids=lambda value: value[0].split()[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_a_command_gives_one_result_however_its_file_was_saved(
    cli, provider, request, rows, commands, result
):
    Path("clean.csv").write_bytes(SAVERS[0][1](rows))
    results = []
    for suffix, save in SAVERS:
        (path := Path(f"五月 data{suffix}")).write_bytes(save(rows))
        shutil.rmtree("out", ignore_errors=True)
        for command in commands:
            names = {"FILE": path}
            if "BERT" in command:
                names["bi:BERT"] = f"bi:{request.getfixturevalue('tiny_bert')}"
            done = cli(*(names.get(word, word) for word in command.split()))
            assert done.code == 0, done.err
        results.append(result_in(Path("out", result)) if result else done.out.replace(path.name, ""))
    assert results[0] and results == [results[0]] * len(SAVERS)


def test_a_doubtful_encoding_is_named_with_its_flag(cli):
    Path("a.csv").write_bytes(delimited([("text_a", "text_b"), ("where is my café", "the shop")], "cp1252"))
    assert "Windows-1252. If it holds Chinese, give --encoding" in cli("audit", "a.csv").err
    assert "Windows-1252" not in cli("audit", "a.csv", "--encoding", "cp1252").err


@pytest.mark.parametrize("other", ["REPAY", "repay.", "ｒｅｐａｙ"])
def test_two_spellings_of_an_intent_or_a_class_are_named(cli, other):
    Path("a.csv").write_bytes(delimited([("text", "intent"), ("pay", "repay"), ("owe", other)], "utf-8-sig"))
    Path("b.csv").write_bytes(delimited([PAIRS[0], ("a", "b", "repay"), ("c", "d", other)], "utf-8-sig"))
    for command in ("index a.csv --retriever bm25 -o i", "audit b.csv"):
        assert f"'repay' and '{other}'" in cli(*command.split()).err
