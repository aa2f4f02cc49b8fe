"""An index and a service, with texts that their models cannot read."""

from pairwright import api, load
from tests.serve.running import serving
from tests.support import make_pairs

ENTRIES = ["where is my order", "cancel my card", "花呗怎么还款", "借呗的利息是多少"]


def test_such_entries_and_queries_are_found_by_their_words(tiny_bert):
    index = api.index(ENTRIES, retriever=f"bi:{tiny_bert}", output="index")
    found = index.search(["借呗利息多少", "花呗还款", "where is my order"])
    assert [each.match for each in found] == [ENTRIES[3], ENTRIES[2], ENTRIES[0]]


def test_such_an_entry_does_not_fail_the_queries_that_a_reranker_can_read(tiny_bert):
    index = api.index(ENTRIES, retriever=f"bi:{tiny_bert}", output="index")
    index.add_reranker(load(f"cross:{tiny_bert},epochs=1").fit(make_pairs(8)))
    (found,) = index.search(["my order"], top=4)
    assert not found.error and {hit.key for hit in found.hits[2:]} == set(ENTRIES[2:])


def test_a_service_ranks_such_a_document_last_and_refuses_such_a_query(tiny_bert):
    with serving(f"bi:{tiny_bert}") as server:
        client = server.client
        ranked = client.post("/v1/rerank", json={"query": "my order", "documents": ENTRIES[2::-2]}).json()
        assert [each["index"] for each in ranked["results"]] == [1, 0]
        assert client.post("/v1/rerank", json={"query": ENTRIES[2], "documents": ENTRIES}).status_code == 422
        assert client.post("/v1/embeddings", json={"input": ENTRIES}).status_code == 422
