"""What a command writes is known again by its declared columns, and looking at a file says nothing."""

import logging
from pathlib import Path

import pandas as pd
import pytest

from pairwright import InputError, api
from pairwright.serve.query_log import QueryLog
from pairwright.tables import results
from pairwright.tables.queries import holds_queries
from pairwright.tables.reader import open_table
from tests.support import column, make_pairs

DECLARED = ("LABEL_RESULT", "SEARCH_RESULT", "LINK_RESULT", "DEDUP_RESULT", "SERVE_LOG", "REVIEW")


def test_each_result_fits_its_own_columns_alone(provider):
    texts = ["steel kettle", "sofa bed", "lamp"]
    twins = [{"left_text": "a", "right_text": "b"}]
    api.label("levenshtein", twins, output="LABEL_RESULT.csv")
    api.search(api.index(texts, retriever="bm25", output="index"), texts, output="SEARCH_RESULT.csv")
    api.link(texts, texts, output="LINK_RESULT.csv", explain=True)
    api.dedup(texts, output="DEDUP_RESULT.csv", explain=True)
    QueryLog(Path("SERVE_LOG.jsonl"), None).add_feedback("lamp", None)
    api.distill(make_pairs(80), teacher="qwen:qwen-plus", student="tfidf", output="run")
    Path("run/review.xlsx").rename("REVIEW.xlsx")
    for name in DECLARED:
        (path,) = Path().glob(f"{name}.*")
        columns = open_table(path, api.Columns()).columns
        assert [each for each in DECLARED if getattr(results, each).fit(columns)] == [name]


def test_a_notice_is_given_once_by_the_reading_that_is_used(caplog):
    Path("p.csv").write_text(
        "My pairs\nid,name_a,name_b,city_a,city_b,label\n1,a,b,x,y,1\n", encoding="utf-8"
    )
    with caplog.at_level(logging.INFO, "pairwright"):
        assert not holds_queries("p.csv") and not caplog.messages
        api.audit(["p.csv"])
    assert ["taken as a title" in each for each in caplog.messages] == [True, False]
    assert "a record of 'name', 'city'" in caplog.messages[1]


def test_distill_keeps_a_frames_order_whatever_its_index(provider):
    rows = [(pair.text_a, pair.text_b) for pair in make_pairs(80)]
    frame = pd.DataFrame(rows, columns=["text_a", "text_b"], index=range(80, 0, -1))
    api.distill(frame, teacher="qwen:qwen-plus", student="tfidf", output="run")
    assert column(Path("run/labels.jsonl"), "text_a") == frame["text_a"].tolist()


def test_audit_with_a_catalogue_names_a_file_that_cannot_be_opened():
    Path("q.csv").touch()
    with pytest.raises(InputError, match=r"q.csv is empty"):
        api.audit(["q.csv"], catalogue=["lamp"])
