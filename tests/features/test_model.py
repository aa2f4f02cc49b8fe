import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pairwright.core.errors import InputError
from pairwright.features import comparer as comparing
from pairwright.features.comparer import Comparer
from pairwright.features.model import FeatureModel
from tests.features.records import COMPANY_FIELDS, PRODUCT_FIELDS, companies, products


@pytest.fixture(scope="module")
def model():
    return FeatureModel.fit(PRODUCT_FIELDS, *products(200), directed=False)


@pytest.fixture(scope="module")
def chinese():
    return FeatureModel.fit(COMPANY_FIELDS, *companies(200))


def accuracy(model, left, right, labels):
    return np.mean((model.predict(left, right) > 0.5) == np.array(labels))


def texts(records):
    return [(" ".join(record),) for record in records]


def test_it_tells_products_by_their_model_numbers(model):
    assert model.comparer.types == ("text", "number", "date")
    assert accuracy(model, *products(200, seed=1)) > 0.97


def test_it_learns_from_twenty_labels_of_which_two_match():
    model = FeatureModel.fit(PRODUCT_FIELDS, *products(20, rate=0.1))
    assert accuracy(model, *products(200, seed=1)) > 0.9


@pytest.mark.parametrize("count", [1, 3, 20])
def test_labels_without_a_match_still_rank_alike_records_first(count):
    model = FeatureModel.fit(PRODUCT_FIELDS, *products(count, rate=0))
    left, right, _ = products(20, seed=1, rate=0)
    assert (model.predict(left, left) > model.predict(left, right)).all()


def test_it_sees_through_homophones_numerals_and_widths(chinese):
    assert accuracy(chinese, *companies(200, seed=1)) > 0.95


def test_a_plain_text_is_a_record_of_one_field():
    left, right, labels = companies(400)
    model = FeatureModel.fit(["text"], texts(left[:200]), texts(right[:200]), labels[:200])
    assert accuracy(model, texts(left[200:]), texts(right[200:]), labels[200:]) > 0.9


def test_it_learns_which_words_matter():
    rng = random.Random(0)
    harmless, decisive = ["please", "kindly", "really"], ["cancel", "refund", "unlock"]
    left = [(" ".join(f"w{rng.randrange(50)}" for _ in range(4)),) for _ in range(300)]
    added = [rng.choice(harmless + decisive) for _ in left]
    right = [(f"{text} {word}",) for (text,), word in zip(left, added, strict=True)]
    model = FeatureModel.fit(["text"], left, right, [float(word in harmless) for word in added])
    pairs = [("my card",)] * 2, [("my card please",), ("my card cancel",)]
    assert (model.predict(*pairs) > 0.5).tolist() == [True, False]
    assert model.explain(*pairs, top=1) == ["only one side has: please", "only one side has: cancel"]


@pytest.mark.parametrize(("near", "far"), [("2021年1月2日", "2020-01-02"), ("1,010", "9990")])
def test_dates_and_numbers_are_compared_by_their_gap(near, far):
    rng, dates = random.Random(0), "-" in far
    spell = (lambda n: str(np.datetime64("2015-01-01") + n)) if dates else str
    starts = [rng.randrange(500, 3000) for _ in range(200)]
    labels = [row % 2 for row in range(200)]
    ends = [
        n + (rng.randrange(30) if y else rng.randrange(200, 3000))
        for n, y in zip(starts, labels, strict=True)
    ]
    model = FeatureModel.fit(["x"], [(spell(n),) for n in starts], [(spell(n),) for n in ends], labels)
    scores = model.predict([("2020-12-30" if dates else "999",)] * 2, [(near,), (far,)])
    assert scores[0] > 0.5 > scores[1]


def test_soft_labels_are_learned_as_probabilities():
    left, right, labels = products(300)
    scores = FeatureModel.fit(PRODUCT_FIELDS, left, right, [0.2 + y / 2 for y in labels]).predict(left, right)
    assert np.abs(scores - (0.2 + np.array(labels) / 2)).mean() < 0.05


def test_weights_settle_labels_that_contradict_each_other():
    left, right, labels = products(100)
    flipped = [1 - label for label in labels]
    for weights, winners in (([9] * 100 + [1] * 100, labels), ([0] * 100 + [0.01] * 100, flipped)):
        model = FeatureModel.fit(PRODUCT_FIELDS, left * 2, right * 2, labels + flipped, weights=weights)
        assert accuracy(model, left, right, winners) > 0.9


def contained(count):
    rng, left, right = random.Random(0), [], []
    for row in range(count):
        words = [f"w{n}" for n in rng.sample(range(500), 8)]
        left.append((" ".join(words[: 3 if row % 3 == 0 else 5]),))
        right.append((" ".join([words[:5], words[:3], words[4:]][row % 3]),))
    return left, right, [["less", "more", "other"][row % 3] for row in range(count)]


def test_it_learns_named_classes_that_depend_on_the_sides(tmp_path):
    left, right, labels = contained(150)
    FeatureModel.fit(["text"], left[:90], right[:90], labels[:90]).save(tmp_path)
    model = FeatureModel.load(tmp_path)
    scores = model.predict(left[90:], right[90:])
    assert model.classes == ("less", "more", "other")
    assert np.allclose(scores.sum(axis=1), 1)
    assert [model.classes[best] for best in scores.argmax(axis=1)] == labels[90:]
    assert all(model.explain(left[:3], right[:3]))
    assert model.predict([], []).shape == (0, 3)


def test_it_finds_that_binary_labels_depend_on_the_sides():
    left, right, names = contained(150)
    labels = [int(name == "less") for name in names]
    assert accuracy(FeatureModel.fit(["text"], left, right, labels), left, right, labels) == 1


def test_cosines_are_one_more_input(model, tmp_path):
    left, right, _ = products(100)
    labels = random.Random(0).choices([0, 1], k=100)
    FeatureModel.fit(PRODUCT_FIELDS, left, right, labels, cosines=[0.2 + 0.7 * y for y in labels]).save(
        tmp_path
    )
    loaded = FeatureModel.load(tmp_path)
    assert (loaded.predict(left[:1] * 2, right[:1] * 2, [0.9, 0.2]) > 0.5).tolist() == [True, False]
    assert loaded.explain(left[:1], right[:1], [0.9], top=1) == ["the embeddings' cosine is 0.90"]
    with pytest.raises(InputError, match="each pair needs one"):
        loaded.predict(left, right)
    with pytest.raises(InputError, match="without cosines"):
        model.predict(left, right, labels)


def odd_records(width, count):
    rng = random.Random(0)
    bits = [
        "",
        " ",
        "\n",
        "-",
        "0",
        "十",
        "万",
        "九" * 40,
        "华信",
        "😀",
        "ß",
        "é",
        "\0",
        "1e99",
        "9" * 5000,
        "dsc-w1",
        "2/30/2020",
        "٣",
        "한글",
        "{x}",
        "very long " * 300,
    ]
    return [tuple("".join(rng.choices(bits, k=rng.randrange(4))) for _ in range(width)) for _ in range(count)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "make"), [("model", products), ("chinese", companies)])
def test_any_pair_scores_the_same_alone_as_in_any_batch(name, make, request, monkeypatch):
    model = request.getfixturevalue(name)
    left, right, _ = make(10, seed=2)
    odd = odd_records(len(model.fields), 80)
    left, right = left + odd[:40], right + odd[40:]
    together = model.predict(left, right)
    assert ((together >= 0) & (together <= 1)).all()
    assert together.tolist() == [model.predict([a], [b])[0] for a, b in zip(left, right, strict=True)]
    lines = model.explain(left, right)
    assert all(line and "\n" not in line for line in lines)
    monkeypatch.setattr(comparing, "CHUNK", 7)
    assert model.predict(left[::-1], right[::-1]).tolist() == together[::-1].tolist()


def test_an_undirected_model_ignores_the_order_of_the_sides(model):
    left, right, _ = products(100, seed=3)
    assert model.predict(left, right).tolist() == model.predict(right, left).tolist()


def test_fitting_on_part_of_a_compared_pool_equals_fitting_afresh():
    left, right, labels = products(120)
    comparer = Comparer.fit(PRODUCT_FIELDS, left + right)
    pool = comparer.compare(left, right)
    reused = FeatureModel.fit_compared(comparer, pool[range(0, 120, 3)], labels[::3])
    afresh = FeatureModel.fit(PRODUCT_FIELDS, left[::3], right[::3], labels[::3], corpus=right + left)
    assert reused.predict_compared(pool).tolist() == afresh.predict(left, right).tolist()


def test_explanations_name_what_decided(model, chinese):
    left = [("sony digital camera dscw120p", "", "")] * 2
    right = [("Sony DSC-W130 digital camera", "", ""), ("Sony DSC-W120/P digital camera", "", "")]
    differing, matching = model.explain(left, right)
    assert "model number differs: dscw120p, dscw130" in differing.split("; ")
    assert "model number is on both sides: dscw120p" in matching.split("; ")
    assert "; " not in model.explain(left, right, top=1)[0]
    pair = (
        [("北京华信泰科技有限公司", "北京市人民路8号404室")],
        [("华芯泰科技（北京）公司", "人民路八号四一五")],
    )
    assert "地址有只在一边出现的数字：" in chinese.explain(*pair, language="zh")[0]


def test_a_saved_model_scores_as_before(chinese, tmp_path):
    left, right, _ = companies(30, seed=1)
    chinese.save(tmp_path / "model")
    # Workers are sent a pickled copy.
    for copy in (FeatureModel.load(tmp_path / "model"), pickle.loads(pickle.dumps(chinese))):
        assert copy.fields == COMPANY_FIELDS
        assert copy.predict(left, right).tolist() == chinese.predict(left, right).tolist()


@pytest.mark.parametrize("name", ["features.json", "features.npz", "trees.txt"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_cut_file_is_an_error(model, tmp_path, name, kept):
    model.save(tmp_path)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if kept is not None:
        (tmp_path / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ValueError, match=name):
        FeatureModel.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "format version 3"),
        ({"types": ["text", "text", "text"]}, "does not fit"),
        ({"types": ["text", "colour", "date"]}, "known type"),
        ({"classes": ["a", "b"]}, "does not fit"),
        ({"sha256": None}, "cannot be read"),
    ],
)
def test_changed_settings_are_an_error(model, tmp_path, change, message):
    model.save(tmp_path)
    path = tmp_path / "features.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        FeatureModel.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1]}, "2 pairs, but 1 labels"),
        ({"labels": [1, 2]}, "pair 2 is 2"),
        ({"labels": [float("nan"), 1]}, "pair 1 is nan"),
        ({"labels": [1, "a"]}, "all numbers or all class names"),
        ({"labels": ["a", "a"]}, "at least two"),
        ({"right": [("a",)]}, "2 left records, but 1 right"),
        ({"right": [("a",), ("b", "c")]}, "one value for each field"),
        ({"weights": [1, -1]}, "Weights must be"),
        ({"cosines": [0.5]}, "2 pairs, but 1 cosines"),
        ({"left": [], "right": [], "labels": []}, "no labelled pairs"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        FeatureModel.fit(
            ["text"], **{"left": [("a",), ("b",)], "right": [("a",), ("c",)], "labels": [1, 0]} | change
        )


def test_another_process_scores_alike_without_torch_and_then_beside_it(model, tmp_path):
    model.save(tmp_path)
    left, right, _ = products(5, seed=1)
    program = f"""
import pathlib, sys
from pairwright.features.model import FeatureModel
assert not {{"lightgbm", "pypinyin"}} & set(sys.modules)
model = FeatureModel.load(pathlib.Path(sys.argv[1]))
print(model.predict({left}, {right}).tolist())
assert "torch" not in sys.modules
import torch
torch.ones(300, 300) @ torch.ones(300, 300)
print(model.predict({left} * 200, {right} * 200)[:5].tolist())
"""
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines() == [str(model.predict(left, right).tolist())] * 2
