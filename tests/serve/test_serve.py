import asyncio
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import cohere
import httpx
import numpy as np
import openai
import pytest

from pairwright import api, load
from pairwright.serve import server
from pairwright.serve.batching import Batcher
from tests.products import product_pairs
from tests.search.faq import ROWS
from tests.serve.running import serving
from tests.support import BI, make_pairs, wait_until, write_jsonl

KEY = "open-sesame"
MARKUP = "<img src=x onerror=alert(1)>退货"
PAIR = {"text_a": "a red sofa", "text_b": "my sofa"}


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


@pytest.fixture(scope="module")
def faq(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    rows = [*ROWS, {"id": "m", "intent": "returns", "text": MARKUP}]
    api.export(BI, precision="fp32", output=folder / "retriever")
    api.index(write_jsonl(folder / "faq.jsonl", rows), retriever=folder / "retriever", output=folder / "faq")
    with serving(folder / "faq", PAIRWRIGHT_SERVE_KEY=KEY) as served:
        served.client.headers["Authorization"] = f"Bearer {KEY}"
        served.index, served.retriever = api.load_index(folder / "faq"), load(folder / "retriever")
        yield served


def test_match_and_search_answer_as_the_library_does(faq):
    assert faq.url.startswith("http://127.0.0.1:")
    one = faq.client.post("/match", json=PAIR).json()
    assert one["score"] == pytest.approx(faq.retriever.score([tuple(PAIR.values())]).scores[0], abs=1e-5)
    several = faq.client.post("/match", json={"pairs": [PAIR | {"text_b": " "}, PAIR]}).json()["results"]
    assert [(row["predicted"], row["error"]) for row in several] == [
        (None, "the second text is empty"),
        (1, None),
    ]
    found = faq.client.post("/search", json={"query": "stolen wallet", "top": 2}).json()
    assert [hit["key"] for hit in found["hits"]] == [
        hit.key for hit in faq.index.search(["stolen wallet"], top=2)[0].hits
    ]
    assert (found["match"], found["hits"][0]["entry"]["answer"]) == ("lost_card", "About lost_card")


def test_the_clients_of_openai_and_cohere_work(faq):
    texts, client = ["track my parcel", "花呗", "a cat"], openai.OpenAI(base_url=f"{faq.url}/v1", api_key=KEY)
    for settings in ({}, {"encoding_format": "float"}):
        vectors = [
            each.embedding for each in client.embeddings.create(model="any", input=texts, **settings).data
        ]
        assert faq.retriever.embed(texts) == pytest.approx(np.array(vectors), abs=1e-5)
    for kind in (cohere.Client, cohere.ClientV2):
        ranked = (
            kind(KEY, base_url=faq.url)
            .rerank(model="any", query="a kitten", documents=texts, top_n=2)
            .results
        )
        assert (
            len(ranked) == 2
            and ranked[0].index == 2
            and ranked[0].relevance_score > ranked[1].relevance_score
        )
    as_jina = faq.client.post(
        "/v1/rerank", json={"query": "a kitten", "documents": [{"text": "a cat"}]}
    ).json()
    assert as_jina["results"][0]["document"] == {"text": "a cat"} and "total_tokens" in as_jina["usage"]


@pytest.mark.parametrize(
    ("route", "request_", "status", "complaint"),
    [
        ("/match", {"json": PAIR, "headers": {"Authorization": "Bearer wrong"}}, 401, "Bearer"),
        ("/match", {"json": {"text_a": "x"}}, 422, "text_b"),
        ("/match", {"json": {"pairs": [PAIR] * 1001}}, 413, "1,000 pairs"),
        ("/match", {"json": PAIR | {"text_a": "x" * 1_000_000}}, 413, "1,000,000 bytes"),
        (
            "/search",
            {"content": b'{"query": "\\ud83d"}', "headers": {"Content-Type": "application/json"}},
            422,
            "query",
        ),
        ("/search", {"content": b'{"query": "a"}', "headers": {"Content-Type": "text/plain"}}, 422, "body"),
        ("/v1/rerank", {"json": {"query": "\u200b", "documents": ["a"]}}, 422, "query"),
        ("/v1/embeddings", {"json": {"input": [[9906, 1917]]}}, 422, "check_embedding_ctx_length=False"),
        ("/v1/embeddings", {"json": {"input": [9906, 1917]}}, 422, "check_embedding_ctx_length=False"),
        ("/v1/embeddings", {"json": {"input": "a", "dimensions": 3}}, 422, "384"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(faq, route, request_, status, complaint):
    reply = faq.client.post(route, **request_)
    assert reply.status_code == status and complaint in reply.json()["error"]["message"]


def test_health_and_openapi_need_no_key(faq):
    routes = httpx.get(f"{faq.url}/health").json()["routes"]
    assert len(routes) == 4 and set(routes) < set(httpx.get(f"{faq.url}/openapi.json").json()["paths"])


def test_the_page_asks_for_the_key_and_shows_texts_as_text(faq, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(faq.url)
    page.fill("[name=query]", MARKUP)
    page.click("#search button")
    page.fill("#key input", KEY)
    page.click("#search button")
    assert page.locator("#search td").nth(1).inner_text() == MARKUP and page.locator("img").count() == 0
    assert page.inner_text("#search output") == "returns"
    for name, text in PAIR.items():
        page.fill(f"[name={name}]", text)
    page.click("#match button")
    page.wait_for_selector("#match td")
    assert page.inner_text("#match output") == "Match"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_full_queue_answers_429_and_sigterm_finishes_what_was_accepted(provider):
    released = Event()

    async def hold(body):
        await asyncio.to_thread(released.wait, 60)

    provider.behave = hold
    with serving("openai:m", "--queue", 3) as served, ThreadPoolExecutor(3) as clients:
        assert served.client.post("/search", json={"query": "a"}).status_code == 404
        pairs = [PAIR | {"text_a": f"sofa {number} sofa"} for number in range(3)]
        accepted = [clients.submit(served.client.post, "/match", json=pair) for pair in pairs]
        wait_until(lambda: served.client.get("/health").json()["waiting"] == 3)
        refused = served.client.post("/match", json=PAIR)
        served.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(served.url))
        released.set()
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert [reply.result().json()["predicted"] for reply in accepted] == [1, 1, 1]
        assert served.process.wait(30) == 0


def test_clients_that_stall_do_not_block_sigterm_and_a_slow_answer_still_comes(provider):
    async def answer_late(body):
        await asyncio.sleep(server._GRACE_SECONDS + 1)

    provider.behave = answer_late
    with serving("openai:m") as served, ThreadPoolExecutor(1) as clients, ExitStack() as sockets:
        head = b"POST /match HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
        for sent in (head, head + b'Content-Length: 99\r\n\r\n{"text_a": '):
            address = ("127.0.0.1", httpx.URL(served.url).port)
            sockets.enter_context(socket.create_connection(address)).sendall(sent)
        accepted = clients.submit(served.client.post, "/match", json=PAIR)
        wait_until(lambda: provider.requests)
        served.process.send_signal(signal.SIGTERM)
        assert accepted.result().json()["predicted"] == 1
        assert served.process.wait(30) == 0 and "Traceback" not in served.process.stderr.read()


def test_rerank_puts_an_identical_text_first_among_equals_and_a_blank_one_last():
    load("tfidf").fit(make_pairs(4)).save("model")
    with serving("model") as served:

        def ranked(query, *documents):
            reply = served.client.post("/v1/rerank", json={"query": query, "documents": documents})
            return [(each["index"], round(each["relevance_score"], 6)) for each in reply.json()["results"]]

        found = ranked("C#", "", "C++", "\u200b ", "c#?", "sofa", "C#")
        assert found == [(5, 1), (3, 1), (1, 1), (4, 0), (0, 0), (2, 0)]
        assert ranked("a book on C#", "C++ book", "C# book")[0][0] == 1
        assert ranked("C#", " ") == [(0, 0)]


def test_concurrent_requests_share_a_batch_and_one_that_fails_fails_alone():
    batches = []

    def halve(numbers):
        batches.append(numbers)
        time.sleep(0.01)
        return [number / 2 for number in numbers]

    async def ask(batcher, *requests):
        return await asyncio.gather(
            *(batcher.submit(halve, each) for each in requests), return_exceptions=True
        )

    batcher = Batcher(10)
    first, broken, last = asyncio.run(ask(batcher, [2, 4], ["x"], [6]))
    assert batches[0] == [2, 4, "x", 6] and (first, type(broken), last) == ([1, 2], TypeError, [3])
    assert batcher.waiting == 0


@pytest.mark.parametrize(
    ("spec", "complaint"), [("bm25", "which terms are rare"), ("qwen:qwen-plus", "DASHSCOPE_API_KEY")]
)
def test_what_cannot_answer_is_refused_before_it_listens(spec, complaint, cli):
    result = cli("serve", spec, "--port", 0)
    assert result.code == 2 and complaint in result.err


def test_match_takes_records_with_the_fields_of_the_matcher(tmp_path):
    matcher = load("features").fit(product_pairs(200))
    matcher.save(tmp_path / "model")
    pairs = product_pairs(4, start=500)
    as_objects = [
        {
            "text_a": {"id": 7, **each.record_a},
            "text_b": {**each.record_b, "price": int(each.record_b["price"])},
        }
        for each in pairs
    ]
    as_texts = [{"text_a": each.text_a, "text_b": each.text_b} for each in pairs]
    with serving(tmp_path / "model") as served:
        for given in (as_objects, as_texts):
            results = served.client.post("/match", json={"pairs": given}).json()["results"]
            assert [row["score"] for row in results] == pytest.approx(list(matcher.score(pairs).scores))
        refused = served.client.post("/match", json={"text_a": {"title": "a"}, "text_b": "b"})
        assert refused.status_code == 422 and "none of the fields" in refused.text
