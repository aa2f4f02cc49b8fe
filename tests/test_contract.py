"""What every kind of matcher promises."""

import os
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from pairwright import Pair, api, load, testing
from pairwright.matchers.kinds import KINDS, SAVED_KINDS
from pairwright.matchers.spec import parse_spec
from tests.loopback.model import with_logprobs
from tests.support import (
    BI,
    CAUSAL,
    CROSS,
    ENCODER_DECODER,
    NETWORKS,
    SMALL,
    labels_of,
    make_pairs,
    write_pairs,
    write_vectors,
)

FROM_NOTHING = [*(f"{kind},{SMALL}" for kind in NETWORKS), "bert-mvlstm:{bert}", "bertgat:{bert}"]
"""They cannot score until they are trained."""
SPECS = [
    *("majority", "bm25", "tfidf", "levenshtein", "column:theirs", "qwen:qwen-plus", "openai:m"),
    *("jaccard", "vsm", "simhash", "wordvec:{vectors},weights=idf"),
    *(f"{CROSS},layers=2", f"{BI},layers=2", "whitening:{bert},dimensions=8"),
    *FROM_NOTHING,
    *("features", "auto,bi={bert},cross=none,base=none"),
    *(f"local:{model},ledger=false" for model in (CAUSAL, ENCODER_DECODER)),
    f"lora:{CAUSAL},ledger=false",
    f"vllm:{CAUSAL},ledger=false,dtype=float32,enforce_eager=true,context=512",
]


def saved_by_link(folder):
    left, right = zip(*((pair.text_a, pair.text_b) for pair in make_pairs(20)), strict=True)
    api.link(left, right, teacher="openai:m", max_labels=40, save=folder)
    return load(folder)


def saved_for_a_server(folder):
    shutil.copytree(Path(__file__).parent / "stored" / "release_18f2c4b" / "lora", folder)
    return load(folder, base_url=os.environ["OPENAI_BASE_URL"])


SAVED = {
    "served": saved_for_a_server,
    "linkage": saved_by_link,
    "onnx-cross": lambda folder: api.export(f"{CROSS},layers=2", output=folder, tolerance=1),
    "onnx-bi": lambda folder: api.export(f"{BI},layers=2", output=folder, tolerance=1),
    "cascade": lambda folder: api.cascade(
        "tfidf",
        "openai:m",
        write_pairs(folder.with_suffix(".jsonl"), make_pairs(80)),
        target=0.9,
        output=folder,
    ),
}
WORDS = ["order", "for", "the", "my", "sofa", "camera"]
TOLERANCE = 0.05  # For bf16 and int8.

CHINESE = [Pair("花呗怎么还款 还款", "花呗如何还钱 还款", 1.0), Pair("借呗的利息是多少", "今天天气很好", 0.0)]
PAIRS = [replace(pair, fields={"theirs": number / 9}) for number, pair in enumerate(make_pairs(4) + CHINESE)]


@pytest.fixture(params=[*SPECS, *SAVED], ids=lambda spec: spec.partition(",")[0])
def matcher(request, provider, tmp_path, tiny_bert):
    spec = request.param
    if spec.startswith("vllm") and not find_spec("vllm"):
        pytest.skip("`make test-vllm` runs this")
    provider.behave = with_logprobs
    if spec in SAVED:
        matcher = SAVED[spec](tmp_path / "made")
    else:
        vectors = write_vectors(tmp_path / "vectors.txt", [*WORDS, *"花呗还款借天"])
        matcher = load(spec.format(bert=tiny_bert, vectors=vectors))
    if spec in FROM_NOTHING or spec.startswith(("whitening", "features", "auto")):
        matcher.fit(make_pairs(40), dev=make_pairs(20, start=40))
    return matcher


@pytest.fixture
def pairs(matcher):
    return PAIRS[:4] if "flan" in matcher.name else PAIRS  # It has no tokens for a Chinese prompt's answers.


def tolerance(matcher):
    inexact = "bfloat16" in str(vars(matcher).get("dtype")) + getattr(matcher, "_arithmetic", str)()
    return TOLERANCE if inexact or "onnx" in matcher.spec.kind else 1e-4


def test_every_kind_is_covered():
    assert {parse_spec(spec).kind for spec in SPECS} == set(KINDS)
    assert set(SAVED) == set(SAVED_KINDS)


def test_the_contract(matcher, pairs):
    assert len(set(matcher.score(pairs[:4]).scores)) > 1 or matcher.name == "majority"
    dev = [replace(pair, fields={"theirs": pair.label / 2}) for pair in make_pairs(60)]
    matcher.calibrate(dev if matcher.name == "cascade" else dev[:20])
    testing.check_matcher(matcher, pairs, tolerance(matcher))


@pytest.mark.parametrize(
    "spec",
    [
        f"{CROSS},layers=1,lr=1e-3",
        f"{BI},layers=1,lr=1e-3",
        "lora:{qwen},lr=1e-2,precision=fp32",
        *(f"{spec},lr={3e-3 if 'bert' in spec else 2e-2}" for spec in FROM_NOTHING),
        "bertgat:{bert},contrastive=true,lr=3e-3",
    ],
)
def test_what_trains_can_overfit_a_tiny_set(spec, tiny_qwen, tiny_bert):
    against_the_grain = [replace(pair, label=1 - pair.label) for pair in make_pairs(6)]
    student = load(
        spec.format(qwen=tiny_qwen, bert=tiny_bert), epochs=40 if spec.startswith((*NETWORKS, "bert")) else 20
    )
    student.fit(against_the_grain, dev=against_the_grain)
    assert student.score(against_the_grain).predicted == labels_of(against_the_grain)
