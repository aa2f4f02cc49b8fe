"""What users stored must open in every later release. The files in version_1 are never regenerated."""

import shutil
from pathlib import Path

import pytest

from pairwright import api, load
from tests.support import column, make_pairs, read_jsonl, write_pairs

STORED = Path(__file__).parent / "version_1"
PAIRS = [("a red sofa", "my sofa"), ("花呗怎么还款", "借呗的利息")]


@pytest.mark.parametrize("spec", ["qwen:qwen-plus", STORED / "qwen"], ids=["built-in prompt", "saved folder"])
def test_paid_answers_are_found_again(provider, use_ledger, spec):
    use_ledger(STORED / "ledger.sql", "dashscope")
    scores = load(spec).score(PAIRS)
    assert scores.scores == pytest.approx([0.8, 0.2])
    assert (scores.usage.cost > 0, scores.usage.currency, provider.requests) == (True, "CNY", [])


def test_a_lora_adapter_keeps_its_scores_threshold_and_curves():
    matcher = load(STORED / "lora", precision="fp32")
    assert matcher.score(PAIRS).scores == pytest.approx([0.2756, 0.2739], abs=1e-3)
    assert matcher.threshold == pytest.approx(0.302674, abs=1e-6)
    assert matcher._curves.dev_steps == [1, 2]


def test_a_fitted_baseline_keeps_its_statistics_and_threshold():
    matcher = load(STORED / "bm25")
    assert matcher.score(PAIRS).scores == pytest.approx([0.267337, 0.25], abs=1e-6)
    assert matcher.threshold == pytest.approx(0.185914, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "scores", "threshold"),
    [("onnx-cross", [0.4734, 0.5033], 0.477215), ("onnx-bi", [0.9954, 0.9904], 0.994482)],
)
def test_an_export_keeps_its_scores_and_threshold(kind, scores, threshold):
    matcher = load(STORED / kind)
    assert matcher.score(PAIRS).scores == pytest.approx(scores, abs=2e-3)
    assert matcher.threshold == pytest.approx(threshold, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "scores", "threshold"),
    [
        ("dssm", [0.91386, 0.00897], 0.395520),
        ("cdssm", [0.91159, 0.23685], 0.008616),
        ("arc1", [0.62939, 0.39577], 0.206863),
        ("arc2", [0.43945, 0.45034], 0.438263),
        ("matchpyramid", [0.633, 0.59834], 0.668811),
        ("mvlstm", [0.53288, 0.52496], 0.541409),
        ("esim", [0.49665, 0.50256], 0.500326),
        ("bimpm", [0.52647, 0.53758], 0.527503),
        ("drcn", [0.572, 0.56362], 0.576061),
        ("re2", [0.51396, 0.52145], 0.438043),
        ("ditm", [0.50418, 0.5056], 0.501765),
        ("simhash", [0.71875, 0.5], 0.539062),
        ("wordvec", [-0.58162, 0.6719], 0.000000),
        ("whitening", [0.88137, 0.88246], 0.147517),
        ("bertgat", [0.47203, 0.48376], 0.476351),
        ("bert-mvlstm", [0.63872, 0.62179], 0.490488),
    ],
)
def test_a_rival_keeps_its_scores_and_threshold(kind, scores, threshold):
    matcher = load(STORED / kind, **({"precision": "fp32"} if kind.startswith("bert") else {}))
    assert matcher.score(PAIRS).scores == pytest.approx(scores, abs=1e-4)
    assert matcher.threshold == pytest.approx(threshold, abs=1e-6)


def test_a_cascade_keeps_its_band(provider):
    scores = load(STORED / "cascade").score(PAIRS)
    assert (scores.predicted, scores.extras["answered_by"]) == ([1, 0], ["student", "teacher"])


def test_an_index_keeps_its_entries_scores_and_threshold():
    index = api.load_index(STORED / "index")
    card, refund = index.search(["stolen card", "如何退款"])
    assert (card.match, refund.hits[0].entry["answer"], index.threshold) == ("lost_card", "点击退款", 0.1)
    assert [card.score, refund.score] == pytest.approx([0.1925, 0.3019], abs=2e-3)


def test_active_selection_goes_on_from_its_picks(provider, tmp_path):
    shutil.copy(STORED / "rounds.json", tmp_path)
    pairs = make_pairs(300, start=100)
    pool = write_pairs(tmp_path / "pool.jsonl", pairs, labelled=False)
    dev = write_pairs(tmp_path / "dev.jsonl", make_pairs(80))
    settings = {"teacher": "qwen:qwen-plus", "student": "bm25", "select": "active", "max_labels": 40}
    api.distill(pool, dev=dev, output=tmp_path, **settings)
    # They were picked when the pool held only its first hundred pairs.
    labelled = column(tmp_path / "labels.jsonl", "text_a")
    assert len(labelled) == 40 and set(labelled) < {pair.text_a for pair in pairs[:100]}


def test_an_update_goes_on_from_a_history_and_a_log_of_serve(provider):
    faq = [{"id": thing, "text": f"about my {thing}"} for thing in ("sofa", "kettle")]
    api.index(faq, retriever="bm25", output="run/index")
    shutil.copy(STORED / "history.json", "run")
    report = api.distill(STORED / "serve_log.jsonl", catalogue=faq, update=True, output="run")
    assert any("The held-out labels are all of one class" in warning for warning in report["warnings"])
    learned = {row["text"]: row["key"] for row in read_jsonl(Path("run/index/documents.jsonl"))}
    users = {"水开了不断电": "kettle", "wobbly legs": "sofa", "limescale": "kettle"}
    assert learned.items() > users.items() and "cushion 2 my sofa" not in learned
    assert sum(text.startswith("boiling") for text in learned) >= 4
    assert (len(provider.requests), learned["armrest of my sofa"]) == (1, "sofa")
