from pathlib import Path

import pytest

from pairwright import api
from tests.loopback.server import Refusal
from tests.search.faq import texts_file
from tests.support import column

OUT = Path("out.jsonl")
LLM = "qwen:qwen-plus"


def command(name):
    ours = texts_file("ours", ["red sofa", "a red sofa", "odd kettle", "my kettle"])
    theirs = texts_file("theirs", ["blue sofa", "blue kettle"])
    if name == "search":
        api.index(theirs, retriever="bm25", reranker=LLM, output="faq")
        return "search", "faq", ours, "-o", OUT
    files = [ours, theirs] if name == "link" else [ours]
    return name, *files, "--matcher", LLM, "--retriever", "bm25", "-o", OUT


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("link", "ours.jsonl, row 3 with theirs.jsonl, row 2: "),
        ("dedup", "ours.jsonl, row 3 with ours.jsonl, row 4: "),
        ("search", "ours.jsonl, row 3: "),
    ],
)
def test_the_message_names_the_rows_of_a_failed_pair(name, rows, provider, cli):
    provider.behave = lambda body: Refusal(400, "DataInspectionFailed") if "odd kettle" in str(body) else None
    result = cli(*command(name))
    assert result.code == 0 and rows in result.err


@pytest.mark.parametrize("name", ["link", "dedup", "search"])
def test_a_run_without_any_answer_writes_its_rows_and_fails(name, provider, cli):
    provider.behave = lambda body: Refusal(400, "DataInspectionFailed")
    result = cli(*command(name))
    assert result.code == 2 and "answered no" in result.err and "ours.jsonl, row 1" in result.err
    assert all(column(OUT, "error")[:4])
