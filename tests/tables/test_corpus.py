"""Corpora, queries and qrels, as users have them."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError
from pairwright.tables.columns import Columns
from pairwright.tables.corpus import holds_passages, read_corpus
from pairwright.tables.formats.prose import reading_length, sections_of, split_text
from pairwright.tables.qrels import judges_files, read_qrels, read_queries
from tests.search.corpus import FILLER, GUIDE, write_documents
from tests.search.faq import ROWS, table

QUERIES = {"1": "how to return", "2": "opening hours"}
PASSAGES = [{"id": "7", "text": "Send it back."}, {"id": "8", "text": "We open at nine."}]


def test_a_folder_is_split_at_headings_and_paragraphs_and_each_passage_names_its_line():
    found = {each.id: (each.title, each.source) for each in read_corpus(write_documents())}
    assert found == {
        "guide.md#shop-guide": ("Shop guide", "guide.md:4"),
        "guide.md#returns": ("Shop guide > Returns", "guide.md:8"),
        "guide.md#refunds": ("Shop guide > Returns > Refunds", "guide.md:16"),
        "guide.md#发票": ("Shop guide > 发票", "guide.md:20"),
        "hours.txt": ("", "hours.txt:1"),
        "notes/minutes.txt#~1": ("", "notes/minutes.txt:1"),
        "notes/minutes.txt#~2": ("", "notes/minutes.txt:3"),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_document_from_windows_gives_the_same_passages(encoding):
    clean = read_corpus(folder := write_documents())
    (folder / "guide.md").write_text(GUIDE, encoding=encoding, newline="\r\n")
    assert read_corpus(folder) == clean


def test_other_files_are_named_and_hidden_ones_skipped(caplog):
    clean = read_corpus(folder := write_documents())
    (folder / ".git").mkdir()
    for name in ("manual.pdf", ".git/notes.txt", "empty.md"):
        (folder / name).write_text("" if name == "empty.md" else "words")
    assert read_corpus(folder) == clean
    assert "Left out: 1 file, such as manual.pdf" in caplog.text


@given(st.text("ab 字。.\n，", max_size=300), st.integers(3, 80))
def test_splitting_loses_nothing_and_leaves_no_part_too_long(text, longest):
    parts = split_text(text, longest)
    assert "".join(parts) == text and max(map(reading_length, parts)) <= longest


@given(
    st.lists(st.sampled_from(["# A", "## B", "## B", "### C", "", "one", "two", FILLER * 20]), max_size=12)
)
def test_every_word_of_a_document_is_in_a_passage_and_no_anchor_repeats(lines):
    sections = list(sections_of("\n".join(lines), is_markdown=True))
    kept = {word for each in sections for word in f"{each.title} {each.text}".split()}
    assert kept >= {word for line in lines for word in line.split() if "#" not in word}
    assert len({each.anchor for each in sections}) == len(sections)


def test_a_table_gives_its_title_and_source_or_else_its_row():
    rows = [
        {"chunk_id": 1, "标题": "退货", "正文": "七天内可退", "url": "a.html"},
        {"chunk_id": 2, "正文": "包邮"},
    ]
    found = [(each.id, each.content, each.source) for each in read_corpus(table("kb", rows))]
    assert found == [("1", "退货\n七天内可退", "a.html"), ("2", "包邮", "kb.jsonl, row 2")]
    assert [each.id for each in read_corpus(pd.DataFrame(PASSAGES))] == ["7", "8"]


def test_two_passages_with_one_id_are_refused():
    with pytest.raises(InputError, match="row 3: row 1 has the 'id' '7' too"):
        read_corpus(table("kb", [*PASSAGES, {"id": "7", "text": "Another."}]))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (ROWS, False),
        ([{"id": 1, "text": "Where is my parcel?"}], False),
        ([{"text": FILLER * 9, "answer": "Yes"}], False),
        ([{"_id": "1", "text": "A cat"}], True),
        ([{"title": "Cats", "content": "A cat"}], True),
        ([{"page_content": "A cat"}], True),
        ([{"id": 1, "text": FILLER}], True),
    ],
)
def test_a_corpus_is_told_from_an_faq(rows, expected):
    assert holds_passages(table("file", rows), None) is expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.tsv", "query-id\tcorpus-id\tscore\n1\t7\t1\n2\t8\t1\n"),
        ("qrels.txt", "1 0 7 1\n2  Q0 8 1\n"),
        ("qrels.tsv", "1\t0\t7\t1\r\n2\t0\t8\t1\r\n"),
        ("qrels.csv", "\ufeffqid;docid\n1.0;7\n2;8.0\n"),
        ("qrels.csv", "query,match,score\nhow to return,7,2.53\nopening hours,8,-0.2\n"),
    ],
)
def test_each_form_of_qrels_gives_the_same_judgements(name, content):
    Path(name).write_text(content, encoding="utf-8")
    assert read_qrels(name, QUERIES, read_corpus(table("kb", PASSAGES))) == {"1": {"7": 1}, "2": {"8": 1}}


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ("1,7,0.5", "row 2: 'score' holds '0.5'"),
        ("1,7,1\n1,7,2", "row 3: this pair has the grade 2, but 1"),
        ("1,70,1", "row 2: the corpus has no '70'"),
        ("10,7,1", "row 2: the queries' file has no '10'"),
        ("1,7,0", "calls no passage relevant"),
        ("1,,1", "row 2: 'doc_id' is empty"),
    ],
)
def test_bad_qrels_name_their_row(rows, error):
    Path("qrels.csv").write_text(f"query_id,doc_id,score\n{rows}\n")
    with pytest.raises(InputError, match=error):
        read_qrels("qrels.csv", QUERIES, read_corpus(table("kb", PASSAGES)))


def test_a_files_name_stands_for_all_its_passages():
    passages = read_corpus(write_documents())
    files, parts = (
        table(n, [{"qid": 1, "doc": d}]) for n, d in (("a", "notes/minutes"), ("b", "guide.md#发票"))
    )
    assert read_qrels(files, QUERIES, passages) == {
        "1": {"notes/minutes.txt#~1": 1, "notes/minutes.txt#~2": 1}
    }
    assert judges_files(files, passages) and not judges_files(parts, passages)


def test_a_query_without_an_id_is_its_own_and_an_id_names_one_query():
    assert read_queries(table("q", [{"query": "hours"}, {"query": "hours"}])) == {"hours": "hours"}
    with pytest.raises(InputError, match="row 2: another query has the 'n' '1' too"):
        read_queries(table("q", [{"n": 1, "text": "a"}, {"n": 1, "text": "b"}]), Columns(id="n"))
