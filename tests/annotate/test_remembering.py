"""A folder remembers its flags, and a result of `link` its fields and its threshold."""

import csv
import shutil
from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError, api
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.output import read_notes, write_notes
from pairwright.tables.reader import PairFile, open_table
from tests.annotate.support import QUERIES, Person, fill, pool, project, read_csv, right, start, start_queries
from tests.search.faq import table

LI = "out/sheet-Li.xlsx"
SCORES = [0.912345678912, 0.72, 0.8, 0.97]
REJECTED = [0.52, 0.69]


def result(name="joined.csv", thing="kettle", scores=SCORES, rejected=REJECTED):
    """As `link --explain` writes it. `maker` and `brand` are one field, and `shelf` and `stock` are not."""
    rows = []
    for n, score in enumerate([*scores, *rejected]):
        left = {"id": f"00{n}", "name": f"red {thing} k{n}", "maker": "Acme", "shelf": "top", "price": "1-2"}
        right = {"id": f"r{n}", "brand": "ACME", "title": f"{thing} k{n}", "stock": n, "price": "1-2"}
        left, right = ({f"{s}_{k}": v for k, v in r.items()} for s, r in (("left", left), ("right", right)))
        unlinked = {"status": "rejected", "candidate": f"r{n}", "candidate_score": score}
        linked = [left | right | {"score": score, "error": None, "status": "linked"}]
        rows += linked if n < len(scores) else [left | unlinked, right]
    write_rows(Path(name), [*left, *right, "score", "error", *unlinked], rows)
    return Path(name)


def add_notes(path, **notes):
    written = open_table(path, Columns(header=True))
    write_notes(path, written.columns, (row for _, row in written.rows()), **notes)


def notes_of(name):
    return read_notes(Path(name), open_table(name, Columns(header=True)))


def asked():
    items = list(project().items.values())
    return [field[0] for field in items[0].fields], [float(item.hints["score"]) for item in items]


@pytest.mark.parametrize("name", ["joined.csv", "joined.xlsx", "joined.jsonl.gz", "[1] 结果.parquet"])
def test_a_review_shows_the_results_fields_and_starts_at_its_threshold(name):
    add_notes(result(name), fields=["Name=title", "shelf=stock"], threshold=0.71)
    start(name)
    assert asked() == (["name / title", "shelf / stock"], [0.72, 0.69, 0.8, 0.52, 0.912, 0.97])


def test_the_notes_fit_what_link_writes():
    left = table("left", [{"name": f"red kettle k{n}", "price": n, "shelf": "top"} for n in range(3)])
    right = table("right", [{"title": f"red kettle k{n}", "price": n, "stock": 4} for n in range(3)])
    columns = Columns(fields="name=title,price")
    api.link(left, right, matcher="tfidf,threshold=0.3", columns=columns, output="joined.xlsx")
    assert start("joined.xlsx")["items"] == 3 and asked()[0] == ["name / title", "price"]


@pytest.mark.parametrize("name", ["joined.csv", "joined.xlsx", "joined.jsonl", "joined.parquet"])
def test_the_notes_fit_a_result_with_lists_and_truth_values(name):
    rows = [
        {"name": text, "tags": ["kitchen appliances"], "sold": False} for text in ("水壶", "沙发", "梯子")
    ]
    api.link(rows, rows, columns=Columns(fields="name"), output=name)
    assert notes_of(name).fields == ["name"]


def test_without_notes_the_fields_and_the_threshold_are_read_from_the_rows():
    start(result(rejected=[0.52, 0.69, 0.6]))
    fields, scores = asked()
    assert fields == ["name / title", "maker / brand", "shelf", "price", "stock"]
    assert sorted(scores[:2]) == [0.69, 0.72] and scores.index(0.52) > 3
    start(result("rivals.csv", scores=[0.95, 0.99], rejected=[0.45, 0.01]), output="rivals")
    assert next(iter(project(folder="rivals").items.values())).hints["score"] == "0.45"


def test_the_notes_serve_after_excel_has_sorted_changed_and_saved_the_result():
    add_notes(result(thing="家用不锈钢电热水壶，自动断电"), fields=["name=title"], threshold=0.7)
    rows = [
        row
        | {
            "left_id": row["left_id"].lstrip("0"),
            "left_price": "2-Jan",
            "score": row["score"][:11],
            "ok": "x",
        }
        for row in read_csv("joined.csv")[:0:-1]
    ]
    book = openpyxl.Workbook()
    for cells in [rows[0], *(row.values() for row in rows)]:
        book.active.append(list(cells))
    book.save("joined.xlsx")
    with Path("joined.csv").open("w", encoding="gbk", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"score": row["score"].replace(".", ",")} for row in rows)
    assert notes_of("joined.csv").threshold == notes_of("joined.xlsx").threshold == 0.7
    start("joined.csv")
    assert asked()[0] == ["name / title"] and asked()[1][:2] == [0.69, 0.72]


def test_notes_that_describe_another_file_or_cannot_be_read_are_ignored():
    add_notes(result(), fields=["name=title"], threshold=0.7)
    assert notes_of(shutil.copy("joined.csv", "moved.csv")) is None
    assert notes_of(result(thing="sofa")) is None
    assert notes_of(result(scores=[0.4, 0.5, 0.6, 0.3], rejected=[])) is None
    write_rows(Path("joined.csv"), ["left_a", "right_a", "score", "error"], [{"left_a": "red kettle k0"}])
    assert notes_of("joined.csv") is None
    assert notes_of(result()).fields == ["name=title"]
    (hidden,) = Path().glob(".joined*")
    for content in (hidden.read_text().replace('"format_version":1', '"format_version":2'), "{"):
        hidden.write_text(content)
        assert notes_of("joined.csv") is None


def test_an_import_needs_none_of_the_reviews_flags(cli):
    line = ["annotate", result(), "-o", "out"]
    cli(*line, "--sample", 3, "--fields", "maker=brand", "--overlap", 1, "--excel", "Li")
    fill(LI, lambda row: "yes")
    said = cli(*line, "--import", LI, "--excel", "Wang").err
    assert "--fields maker=brand --sample 3 --overlap 1" in said
    assert "Labelled: 3 of 3" in said and "Wrote 3 rows to out/sheet-Wang.xlsx" in said

    fill("out/sheet-Wang.xlsx", lambda row: "yes")
    said = cli(*line, "--import", "out/sheet-Wang.xlsx", "--fields", "name=title", "--sample", 4).err
    assert "Labelled: 3 of 4" in said and "Agreement on 3 items" in said
    assert start("joined.csv")["items"] == 4 and asked()[0] == ["name / title"]


def test_an_import_needs_no_matcher_catalogue_or_tables():
    start(pool(20), purpose="review", matcher="tfidf", sample=4, excel="Li")
    fill(LI, right)
    assert start("pool.jsonl", sheets=LI)["labelled"] == start("pool.jsonl")["items"] == 4
    with pytest.raises(InputError, match="--matcher"):
        start("pool.jsonl", sample=8)

    start_queries(excel="Li", output="asked")
    fill("asked/sheet-Li.xlsx", lambda row: QUERIES[row["text"]] or "no answer")
    assert start("log.jsonl", sheets="asked/sheet-Li.xlsx", output="asked")["labelled"] == len(QUERIES)

    things = table("things", [{"id": n, "name": f"kettle {n}"} for n in range(8)])
    ids = table("ids", [{"x": n, "y": n + 4} for n in range(4)])
    columns = Columns(text_a="x", text_b="y", fields="name", tables=(things, things))
    start(ids, columns=columns, excel="Li", output="records")
    fill("records/sheet-Li.xlsx", right)
    assert start(ids, sheets="records/sheet-Li.xlsx", output="records")["labelled"] == 4


def test_a_new_file_of_the_same_name_is_not_read_in_the_old_ones_encoding():
    def write(text, encoding):
        Path("pairs.csv").write_text(f"text_a,text_b\n{text},{text}吗\n", encoding=encoding)

    write("怎么退款", "gbk")
    start("pairs.csv", purpose="review", matcher="tfidf", columns=Columns(encoding="gbk"))
    write("怎么修改收货地址", "utf-8")
    start("pairs.csv", matcher="tfidf")
    assert {item.texts[0] for item in project().items.values()} == {"怎么退款", "怎么修改收货地址"}


@pytest.mark.parametrize(
    ("old", "flag"),
    [
        ("是否相同", "是否相同"),
        ("verdict", "verdict"),
        ("verdict", "1"),
        ("label", "1"),
        ("Label", None),
        ("gold", None),
    ],
)
def test_the_new_labels_are_the_only_ones_that_can_be_read_as_labels(old, flag):
    rows = [
        {old: n % 2, "text_a": f"kettle x{n}y", "text_b": f"sofa {7919 * n}" if n % 2 else f"a kettle x{n}y"}
        for n in range(24)
    ]
    start(table("noisy", rows), columns=Columns(label=flag))
    Person("Li").label()
    start("noisy.jsonl")
    assert all(row[f"input_{old}"] != row["label"] for row in read_csv("out/test.csv"))
    for label in {flag, None}:
        pairs = PairFile("out/test.csv", Columns(label=label)).labelled()
        assert [pair.label for pair in pairs] == ["kettle" in pair.text_b for pair in pairs]
    if flag is None and old != "Label":
        with pytest.raises(InputError, match="has no column"):
            api.compare("out/test.csv", ["tfidf"], columns=Columns(label=old), output="report")


def test_a_text_column_with_a_labels_name_keeps_it():
    rows = [{"query": f"kettle {n}", "match": f"sofa {n}"} for n in range(4)]
    start(table("found", rows), columns=Columns(text_a="query", text_b="match"))
    Person("Li").label()
    start("found.jsonl")
    assert list(read_csv("out/test.csv")[0]) == ["query", "match", "label", "note"]
