from pathlib import Path

import pytest

from pairwright import api
from pairwright.tables.listing import Listing
from tests.search.faq import ROWS, table, texts_file
from tests.support import read_jsonl

OUT = Path("out.jsonl")
HINTS = {"sofa": "cushion", "kettle": "boiling", "camera": "shutter", "ladder": "climbing"}
FAQ = [{"id": f"faq-{thing}", "text": f"about my {thing}"} for thing in HINTS]
LOG = [f"ticket {n} about {hint} and my {thing}" for n in range(30) for thing, hint in HINTS.items()]


def test_mining_one_list_gives_each_pair_once_with_mostly_near_neighbours(cli):
    texts = texts_file("log", [*LOG, LOG[0].upper() + "!", ""])
    assert cli("mine", texts, "--retriever", "bm25", "--candidates", 3, "-o", OUT).code == 0
    rows = read_jsonl(OUT)
    assert len({frozenset((row["text_a"], row["text_b"])) for row in rows}) == len(rows) < 3.4 * len(LOG)
    assert {row[side] for row in rows for side in ("text_a", "text_b")} == set(LOG)

    def share_alike(way):
        alike = [
            row["text_a"].split()[-1] == row["text_b"].split()[-1] for row in rows if row["found_as"] == way
        ]
        return sum(alike) / len(alike)

    assert share_alike("neighbour") > 0.8 and share_alike("random") < 0.5


def test_more_pairs_than_a_workbook_holds_are_refused_and_not_cut(cli, monkeypatch):
    monkeypatch.setattr("pairwright.tables.formats.writer._XLSX_ROWS", len(LOG))
    result = cli("mine", texts_file("log", LOG), "--retriever", "bm25", "-o", "pool.xlsx")
    assert (result.code, "Write CSV" in result.err, Path("pool.xlsx").exists()) == (2, True, False)


def test_mining_against_a_catalogue_asks_once_about_each_likely_intent():
    texts = texts_file("log", ["my card is lost", "I lost my card!", "地址错了"])
    api.mine(texts, table("faq", ROWS), retriever="bm25", candidates=2, output=OUT)
    rows = [row for row in read_jsonl(OUT) if row["found_as"] == "neighbour"]
    assert [(row["text_a"], row["key"]) for row in rows[::2]] == [
        ("my card is lost", "lost_card"),
        ("地址错了", "修改地址"),
    ]
    assert len({(row["group"], row["key"]) for row in rows}) == len(rows) == 4


@pytest.mark.parametrize("with_queries", [False, True])
def test_a_log_and_an_faq_become_a_student_and_an_index_that_knows_the_logs_words(
    with_queries, provider, cli
):
    words = ["distill", texts_file("log", LOG), "--catalogue", table("faq", FAQ), "--retriever", "bm25"]
    words += ["--teacher", "qwen:qwen-plus", "--student", "tfidf", "-o", "run"]
    for role, texts in {"dev": LOG[:8], "test": LOG[8:16]}.items() if with_queries else ():
        words += [
            f"--{role}",
            table(role, [{"text": text, "id": f"faq-{text.split()[-1]}"} for text in texts]),
        ]
    assert cli(*words).code == 0
    bought = len(provider.requests)
    assert cli(*words).code == 0 and len(provider.requests) == bought
    if with_queries:
        assert {row["text_a"] for row in read_jsonl(Path("run/pool.jsonl"))} == set(LOG[16:])
        assert "The index answers 100.0% of the 8 test queries" in Path("run/report.md").read_text()
    found = api.load_index("run/index").search(list(HINTS.values()))
    assert [(each.match, each.hits[0].text) for each in found] == [(row["id"], row["text"]) for row in FAQ]
    updated = api.index(table("faq", FAQ[1:]), update=True, output="run/index")
    assert updated.search(["boiling"])[0].match == "faq-kettle"
    assert "faq-sofa" not in [hit.key for hit in updated.search(["cushion"], top=9)[0].hits]


@pytest.mark.parametrize(
    ("name", "content", "flags", "intents"),
    [
        ("a.csv", "编号,标准问题,答案,意图\n1,怎么退款,点退款,退款\n2,NA,无,其他\n", {}, ["退款", "其他"]),
        (
            "b.csv",
            "FAQ of 2026,,\nintent,wording,owner\n退款,怎么退款,x\n其他,NA,y\n",
            {"text_a": "wording"},
            None,
        ),
        ("c.tsv", "7\t怎么退款\t退款\n8\tNA\t其他\n", {"text_a": "2", "label": "3"}, ["退款", "其他"]),
        ("d.txt", "怎么退款\n\nNA\n", {}, ["", ""]),
    ],
)
def test_lists_are_read_as_users_save_them(name, content, flags, intents):
    Path(name).write_text(content, encoding="utf-16")
    file = Listing(name, api.Columns(**flags))
    assert (file.texts, file.cells(file.roles.intent)) == (["怎么退款", "NA"], intents or ["退款", "其他"])
