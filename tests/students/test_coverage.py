"""Notices about what a model does not read."""

import random

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from pairwright import Pair, Run, api, load
from pairwright.training.coverage import Alphabet
from tests.support import SMALL, make_pairs, write_pairs
from tests.tiny_models import ENCODERS

LONG = [Pair("order " * 300, "my sofa"), Pair("my sofa", "order " * 300), Pair("my sofa", "order " * 300)]
CHINESE, EMOJI = ["花呗怎么还款？", "今天天气很好"], ["😀😀", "👍"]
ENGLISH = ["How do I repay my loan?", "Thanks a lot 😀😀", "café déjà vu…", "2.5 mm", "?!"]


@pytest.mark.parametrize(
    "spec",
    [
        *(f"{kind}:{{bert}},max_length=32,epochs=0" for kind in ("cross", "bi", "bertgat", "bert-mvlstm")),
        *(f"onnx-{kind}:{{bert}},max_length=32,epochs=0" for kind in ("cross", "bi")),
        "whitening:{bert},max_length=32",
        f"dssm,{SMALL},max_length=32,epochs=0",
        "local:{qwen},max_length=200,swap=true",
    ],
)
def test_cut_pairs_are_counted_once_in_a_run(spec, tiny_bert, tiny_qwen, caplog):
    matcher = load(spec.removeprefix("onnx-").format(bert=tiny_bert, qwen=tiny_qwen))
    matcher.fit(make_pairs(40), dev=make_pairs(4))
    if spec.startswith("onnx"):
        matcher = api.export(matcher, output="fast", precision="fp32")
    matcher.batch_size = 2
    caplog.clear()
    matcher.score(make_pairs(2))
    assert not caplog.messages
    with Run() as run:
        matcher.score([*LONG, *make_pairs(2)], run=run)
        matcher.score(LONG[:1], run=run)
    (notice,) = caplog.messages
    assert "4 of 6 pairs were cut" in notice and f"max_length={200 if 'local' in spec else 32}" in notice
    matcher.score([CHINESE, CHINESE[::-1], EMOJI])
    assert caplog.text.count("lacks most of the text") == ("qwen" not in spec)


def test_exactly_the_pairs_that_exceed_the_limit_are_counted(tiny_bert, caplog):
    generator = random.Random(0)
    lengths = [(generator.randint(1, 12), generator.randint(1, 12)) for _ in range(60)]
    student = load(f"cross:{tiny_bert},max_length=16,epochs=0").fit(make_pairs(4), dev=make_pairs(4))
    student.score([("cat " * a, "dog " * b) for a, b in lengths])
    assert f"{sum(a + b > 13 for a, b in lengths)} of 60 pairs were cut" in caplog.text


def test_each_command_says_it_once(cli, tiny_bert, tmp_path):
    labelled = [*make_pairs(6), *(Pair(p.text_a, p.text_b, float(n % 2)) for n, p in enumerate(LONG[:2]))]
    path = write_pairs(tmp_path / "in.jsonl", labelled)
    training = write_pairs(tmp_path / "train.jsonl", make_pairs(6, start=50))
    for words in (
        ("train", f"cross:{tiny_bert},epochs=3", training, "--dev", path, "-o", "student"),
        ("label", "student", path, "-o", "out.csv"),
        ("export", "student", "--dev", path, "-o", "fast"),
    ):
        result = cli(*words)
        assert (result.code, result.err.count("2 of 8 pairs were cut")) == (0, 1), result.err
    assert "1 of 1 pair was cut" in cli("match", "fast", "order " * 300, "b").err
    assert "lacks most of the text" in cli("match", "student", *EMOJI).err


def test_embedding_says_the_first_time_that_it_cuts(tiny_bert, caplog):
    matcher = load(f"bi:{tiny_bert},max_length=16")
    for texts in (["short"], ["order " * 30, "short"], ["order " * 40]):
        matcher.embed_documents(texts)
    (notice,) = caplog.messages
    assert "1 of 3 documents was cut" in notice


@pytest.mark.parametrize("library", [Tokenizer, AutoTokenizer])
@pytest.mark.parametrize(
    ("architecture", "unknown"),
    [("bert", CHINESE + EMOJI), ("roberta", CHINESE + EMOJI), ("xlm-roberta", [])],
)
def test_only_texts_that_the_vocabulary_mostly_lacks_are_unknown(library, architecture, unknown):
    tokenizer = library.from_pretrained(ENCODERS[architecture][0])
    alphabet = Alphabet.of_tokenizer(tokenizer)
    assert [text for text in ENGLISH + CHINESE + EMOJI if alphabet.first_unknown([text])] == unknown
