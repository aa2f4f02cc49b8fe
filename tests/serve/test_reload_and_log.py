"""A server that stays up while its folder is replaced, and logs what it is asked."""

import resource
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from threading import Event

import pytest

from pairwright import api, load
from pairwright.core.run import Run
from pairwright.faq.queries import read_queries
from pairwright.search.documents import Query
from pairwright.serve.query_log import QueryLog
from pairwright.serve.service import ServiceSource
from pairwright.tables.queries import open_queries
from tests.search.faq import ROWS, table
from tests.serve.running import serving
from tests.support import make_pairs, read_jsonl, wait_until

LOG = Path("logs/queries.jsonl")


def build(answer, output="faq"):
    rows = [row | {"answer": answer} for row in ROWS]
    return api.index(table("rows", rows), retriever="bm25", output=output)


def answer_of(served):
    reply = served.client.post("/search", json={"query": "track my parcel"})
    assert reply.status_code == 200, reply.text
    return reply.json()["hits"][0]["entry"]["answer"]


def test_32_clients_lose_no_request_while_the_index_is_replaced_and_even_damaged():
    build("first")
    build("damaged", "broken")
    Path("broken/documents.jsonl").unlink()
    ended = Event()
    with serving("faq", "--log", LOG) as served, ThreadPoolExecutor(32) as clients:

        def ask():
            answers = []
            while not ended.wait(0.05):
                answers.append(answer_of(served))
            return answers

        def health():
            return served.client.get("/health").json()

        asking, first = [clients.submit(ask) for _ in range(32)], health()
        try:
            wait_until(lambda: LOG.exists() and LOG.read_bytes().count(b"\n") > 64)
            build("second")
            wait_until(lambda: health()["saved_at"] != first["saved_at"])
            shutil.rmtree("faq")
            Path("broken").rename("faq")
            wait_until(lambda: health()["reload_failed"])
            shutil.rmtree("faq")
            build("third")
            wait_until(lambda: not health()["reload_failed"])
        finally:
            ended.set()
        seen = [each.result() for each in asking]
        assert answer_of(served) == "third"
    order = ["first", "second", "third"]
    assert all(answers == sorted(answers, key=order.index) for answers in seen)
    assert {"first", "second"} <= {answer for answers in seen for answer in answers}
    assert len(read_jsonl(LOG)) == sum(map(len, seen)) + 1
    assert (first["name"], first["models"]) == ("faq", ["bm25"])


def test_a_matcher_is_reloaded_with_its_options_when_a_link_moves():
    for name, spec in {"old": "jaccard", "new": "levenshtein"}.items():
        load(spec).fit(make_pairs(10)).save(name)
    Path("model").symlink_to("old")
    with serving("model,threshold=2") as served:
        refused = served.client.post("/feedback", json={"query": "a", "match": None})
        assert refused.status_code == 404 and "--log" in refused.text
        Path("next").symlink_to("new")
        Path("next").replace("model")
        wait_until(lambda: served.client.get("/health").json()["models"] == ["levenshtein"])
        assert served.client.post("/match", json={"text_a": "a", "text_b": "a"}).json()["predicted"] == 0


def test_a_pause_as_long_as_loading_a_model_drops_no_connection():
    with serving("jaccard") as served:
        connection = HTTPConnection(served.url.removeprefix("http://"))
        for pause in (0, 5.5):
            time.sleep(pause)
            connection.request("GET", "/health")
            assert b'"ok"' in connection.getresponse().read()
        connection.close()


def test_the_log_holds_queries_and_feedback_and_reads_as_labelled_queries():
    documents = build("any").documents
    with serving("faq", "--log", LOG) as served:

        def post(route, **body):
            return served.client.post(route, json=body)

        found = [post("/search", query=query).json() for query in ("my parcel\nis late", "asdfgh", " ")]
        assert [(each["match"], each["doubtful"]) for each in found[:2]] == [
            ("delivery", False),
            (None, False),
        ]
        assert post("/feedback", query="钱呢", match="delivery").status_code == 200
        assert post("/feedback", query="钱呢", match="refund").json() == {"query": "钱呢", "match": "refund"}
        assert post("/feedback", query="asdfgh", match=None).status_code == 200
        for body in ({"query": "a", "match": "refunds"}, {"query": " ", "match": None}, {"query": "a"}):
            assert post("/feedback", **body).status_code == 422
        LOG.rename("week.jsonl")
        post("/search", query="next week")
    rows = read_jsonl(Path("week.jsonl"))
    assert [row["labelled"] for row in rows] == [False, False, True, True, True]
    expected = {"format_version": 1, "text": "my parcel\nis late", "match": "delivery", "doubtful": False}
    assert rows[0].items() >= (expected | {"score": found[0]["score"]}).items()
    queries = read_queries(open_queries("week.jsonl"), documents, None)
    assert queries == [Query("钱呢", "refund"), Query("asdfgh", None)]
    assert [row["text"] for row in read_jsonl(LOG)] == ["next week"]


@pytest.mark.parametrize(
    ("served", "log", "complaint"),
    [
        ("faq", "rows.jsonl", "holds something else"),
        ("faq", "log.csv", ".jsonl"),
        ("faq", "faq/log.jsonl", "an update replaces"),
        ("jaccard", "log.jsonl", "is a matcher"),
    ],
)
def test_a_log_that_would_do_harm_is_refused(cli, served, log, complaint):
    build("any")
    rows = Path("rows.jsonl").read_bytes()
    result = cli("serve", served, "--log", log, "--port", 0)
    assert (result.code, complaint in result.err, Path("rows.jsonl").read_bytes()) == (2, True, rows)


def test_an_llm_is_named_by_its_model(provider):
    with Run() as run:
        source = ServiceSource(f"openai:my-model,base_url={provider.url},prompt=intent", run, None)
    assert (source.service.name, source.service.models) == ("my-model", ["my-model"])


def test_a_full_disk_leaves_no_half_row():
    log = QueryLog(Path("log.jsonl"), None)
    log.add_feedback("first", None)
    log.path.write_bytes(log.path.read_bytes().rstrip())
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        log.add_query("x" * 2_000_000, api.Found())
        with pytest.raises(OSError):
            log.add_feedback("x" * 2_000_000, None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    log.add_feedback("last", None)
    assert [row["text"] for row in read_jsonl(log.path)] == ["first", "last"]
