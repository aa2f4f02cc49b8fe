"""`features` as a matcher."""

import subprocess
import sys
from dataclasses import replace

import pytest

from pairwright import InputError, api, load
from tests.products import product_pairs, write_products
from tests.support import labels_of, make_pairs


def test_it_learns_records_keeps_their_fields_and_explains(tmp_path):
    load("features").fit(product_pairs(120)).save(tmp_path / "model")
    model, test = load(tmp_path / "model"), product_pairs(60, start=500)
    assert model.training.fields == ["name", "price"]
    assert model.score(test).predicted == labels_of(test)
    as_texts = [(pair.text_a, pair.text_b) for pair in test]
    assert model.score(as_texts).scores == pytest.approx(model.score(test).scores)
    code = test[1].record_a["name"].split()[-1]
    assert code.replace("-", "").lower() in model.explain(test[:2])[1].replace("-", "").lower()


def test_it_learns_named_classes_and_needs_training_first():
    def named(pairs):
        return [replace(pair, label="same" if pair.label else "other") for pair in pairs]

    with pytest.raises(InputError, match="never been trained"):
        load("features").score(make_pairs(2))
    test = named(make_pairs(20, start=200))
    model = load("features").fit(named(make_pairs(100)), dev=test)
    assert (model.classes, model.score(test).predicted) == (("same", "other"), labels_of(test))


def test_an_embedding_model_is_saved_with_it(tiny_bert, tmp_path):
    model = load("features", embedding=str(tiny_bert)).fit(make_pairs(60))
    model.save(tmp_path / "model")
    assert (tmp_path / "model" / "embedding" / "model.safetensors").exists()
    test = make_pairs(10, start=100)
    assert load(tmp_path / "model").score(test).scores == pytest.approx(model.score(test).scores, abs=1e-3)


def test_it_trains_and_labels_without_torch(tmp_path):
    write_products(tmp_path / "pairs.jsonl", product_pairs(60))
    program = (
        "import sys; from pairwright import api\n"
        "columns = api.Columns(fields=['name', 'price'])\n"
        "api.train('features', 'pairs.jsonl', output='model', columns=columns)\n"
        "assert api.label('model', 'pairs.jsonl', output='out.csv').failed == 0\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_label_and_match_explain(cli, tmp_path):
    pairs = product_pairs(80)
    load("features").fit(pairs).save("model")
    write_products(tmp_path / "pairs.jsonl", pairs[:4])
    assert all("name" in line for line in api.label("model", "pairs.jsonl", explain=True)["explanation"])
    assert '"explanation": "' in cli("match", "model", pairs[1].text_a, pairs[1].text_b, "--explain").out
    result = cli("label", "tfidf", "pairs.jsonl", "--explain", "-o", "out.csv")
    assert result.code == 2 and "cannot explain" in result.err


def test_link_and_dedup_read_the_fields_that_it_was_trained_on():
    matcher = load("features").fit(product_pairs(200))
    matches = product_pairs(20, start=500)[::2]
    left, right = (
        [{"note": "no field", **getattr(each, side)} for each in matches] for side in ("record_a", "record_b")
    )
    links = api.link(left, right[::-1], matcher=matcher)
    assert list(zip(links.left_name, links.right_name, strict=True)) == [
        (each.record_a["name"], each.record_b["name"]) for each in matches
    ]
    clusters = list(api.dedup(left + right, matcher=matcher).cluster)
    assert clusters[:10] == clusters[10:] and len(set(clusters)) == 10
