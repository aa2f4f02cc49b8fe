"""A matcher of records refuses a text that is no record, and reads one however it is typed."""

import json

import pytest

from pairwright import InputError, Pair, load
from pairwright.core.records import parse_fields, parse_record
from tests.products import product_pairs
from tests.serve.running import serving
from tests.support import make_pairs, write_pairs

RECORD = {"name": "Norvo kettle K-1", "price": "12.50"}
WRITTEN = "name: Norvo kettle K-1 | price: 12.50"
TYPED = [
    '{"price": 12.50, "name": "Norvo kettle K-1", "note": null}',
    "name: Norvo kettle K-1\nprice: 12.50",
    "sku: 7\r\nName：Norvo kettle K-1\r\nPrice : 12.50\r\n",
    "name:Norvo kettle K-1|price:12.50",
]


@pytest.mark.parametrize("text", [WRITTEN, *TYPED, "title: Norvo kettle K-1\nprice: 12.50"])
def test_each_way_to_type_a_record(text):
    assert parse_record(text, parse_fields(["name=title", "price"])) == RECORD


@pytest.mark.parametrize("text", ["Norvo kettle", "note: a kettle", '{"title": "a"}', "{name", "a\nname: b"])
def test_what_is_no_record(text):
    assert parse_record(text, parse_fields(["name", "price"])) is None


def test_a_written_value_may_hold_bars_and_lines():
    assert parse_record("name: a | b\nc: d", parse_fields(["name", "price"])) == {
        "name": "a | b\nc: d",
        "price": "",
    }


@pytest.mark.parametrize(
    "spec", ["features", "tfidf", "cross:{bert},epochs=1", "auto,bi=none,cross=none,base=none"]
)
def test_every_kind_fails_the_row_of_a_plain_text_and_scores_a_typed_record(spec, tiny_bert):
    load(spec.format(bert=tiny_bert)).fit(product_pairs(40)).save("model")
    scores = load("model").score([(text, WRITTEN) for text in ("Norvo kettle K-1", WRITTEN, *TYPED[:3])])
    assert scores.predicted[0] is None and "the first text is no record" in scores.errors[0]
    assert scores.scores[2:] == pytest.approx([scores.scores[1]] * 3, abs=1e-6)


def test_commands_refuse_plain_texts(cli, tmp_path):
    load("features").fit(product_pairs(40)).save("model")
    plain = write_pairs(tmp_path / "plain.jsonl", make_pairs(20))
    for words in (
        ("match", "model", "a kettle", WRITTEN),
        ("label", "model", plain, "-o", "out.csv"),
        ("compare", plain, "model", "-o", "report"),
    ):
        result = cli(*words)
        assert result.code == 2 and "name: … | price: …" in result.err
    assert json.loads(cli("match", "model", TYPED[1], TYPED[0]).out)["predicted"] == 1
    with pytest.raises(InputError, match="in dev the first text is no record"):
        load("auto").fit(product_pairs(40), dev=make_pairs(20))


def test_the_service_refuses_them_too():
    load("features").fit(product_pairs(40)).save("model")
    with serving("model") as server:
        pairs = [{"text_a": text, "text_b": RECORD} for text in ("a kettle", *TYPED)]
        refused, *read = server.client.post("/match", json={"pairs": pairs}).json()["results"]
    assert "no record" in refused["error"] and [each["predicted"] for each in read] == [1] * len(TYPED)


def test_a_side_that_it_learned_as_plain_text_stays_one():
    pairs = [Pair(p.record_a["name"], p.text_b, p.label, record_b=p.record_b) for p in product_pairs(40)]
    load("features").fit(pairs).save("model")
    assert load("model").score([("a kettle", WRITTEN), (WRITTEN, "a kettle")]).answered.tolist() == [
        True,
        False,
    ]
