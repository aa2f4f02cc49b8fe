"""What a model does not read."""

import json
import random
from pathlib import Path

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from pairwright import InputError, Pair, Run, api, load
from pairwright.matchers.coverage import Alphabet
from tests.support import SMALL, make_pairs, write_pairs
from tests.tiny_models import ENCODERS

LONG = [Pair("order " * 300, "my sofa"), Pair("my sofa", "order " * 300), Pair("my sofa", "order " * 300)]
CHINESE, EMOJI = ["花呗怎么还款？", "今天天气很好"], ["😀😀", "👍"]
THAI = ["ยกเลิกคำสั่งซื้อ"]  # An English BERT has most of these letters, and still cannot spell the word.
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
def test_cut_pairs_are_counted_once_in_a_run_and_unknown_texts_fail(spec, tiny_bert, tiny_qwen, caplog):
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
    matcher.save("saved")
    for each in (matcher, load("saved")):
        scores = each.score([CHINESE, ("my sofa", EMOJI[0]), ("my sofa", "my camera")])
        assert scores.answered.tolist() == ["qwen" in spec, "qwen" in spec, True]
        assert (
            "qwen" in spec or scores.errors[1] == "the second text is mostly outside the model's vocabulary"
        )


def test_exactly_the_pairs_that_exceed_the_limit_are_counted(tiny_bert, caplog):
    generator = random.Random(0)
    lengths = [(generator.randint(1, 12), generator.randint(1, 12)) for _ in range(60)]
    student = load(f"cross:{tiny_bert},max_length=16,epochs=0").fit(make_pairs(4), dev=make_pairs(4))
    student.score([("cat " * a, "dog " * b) for a, b in lengths])
    assert f"{sum(a + b > 13 for a, b in lengths)} of 60 pairs were cut" in caplog.text


def test_each_command_says_it_once(cli, tiny_bert, tmp_path):
    labelled = [*make_pairs(18), *(Pair(p.text_a, p.text_b, float(n % 2)) for n, p in enumerate(LONG[:2]))]
    path = write_pairs(tmp_path / "in.jsonl", labelled)
    training = write_pairs(tmp_path / "train.jsonl", make_pairs(6, start=50))
    for words in (
        ("train", f"cross:{tiny_bert},epochs=3,max_length=96", training, "--dev", path, "-o", "student"),
        ("label", "student", path, "-o", "out.csv"),
        ("export", "student", "--dev", path, "-o", "fast"),
    ):
        result = cli(*words)
        assert (result.code, result.err.count("2 of 20 pairs were cut")) == (0, 1), result.err
    assert "1 of 1 pair was cut" in cli("match", "fast", "order " * 300, "b").err
    answer = json.loads(cli("match", "student", *EMOJI).out)
    assert (answer["score"], answer["predicted"]) == (None, None) and "vocabulary" in answer["error"]


def test_embedding_says_the_first_time_that_it_cuts(tiny_bert, caplog):
    matcher = load(f"bi:{tiny_bert},max_length=16")
    for texts in (["short"], ["order " * 30, "short"], ["order " * 40]):
        matcher.embed_documents(texts)
    (notice,) = caplog.messages
    assert "1 of 3 documents was cut" in notice


@pytest.mark.parametrize("library", [Tokenizer, AutoTokenizer])
@pytest.mark.parametrize(
    ("architecture", "unknown"),
    [("bert", CHINESE + EMOJI + THAI), ("roberta", CHINESE + EMOJI + THAI), ("xlm-roberta", [])],
)
def test_only_texts_that_the_vocabulary_mostly_lacks_are_unknown(library, architecture, unknown):
    tokenizer = library.from_pretrained(ENCODERS[architecture][0])
    alphabet = Alphabet.of_tokenizer(tokenizer, reads_bytes=False)
    assert alphabet.unknown(ENGLISH + CHINESE + EMOJI + THAI) == set(unknown)


def test_training_leaves_out_a_few_unreadable_pairs_and_refuses_another_language(tiny_bert, caplog):
    odd = [Pair(f"{CHINESE[0]}{n}", CHINESE[1], float(n % 2)) for n in range(30)]
    student = load(f"cross:{tiny_bert},epochs=1")
    student.fit([*make_pairs(20), *odd[:2]], dev=[*make_pairs(20, start=20), odd[2]])
    assert (student.training.pairs, student.training.dev_pairs) == (20, 20)
    assert "Left out: 2 training pairs" in caplog.text and "Left out: 1 dev pair" in caplog.text
    with pytest.raises(InputError, match="cannot read 30 of the 30 training pairs"):
        student.fit(odd)


def test_distill_buys_nothing_for_a_student_that_cannot_read_the_pool(provider, tiny_bert):
    pool = [(f"{CHINESE[0]}{n}", CHINESE[1]) for n in range(30)]
    with pytest.raises(InputError, match="cannot read"):
        api.distill(pool, teacher="qwen:qwen-plus", student=f"cross:{tiny_bert}", output="run")
    assert not provider.requests


def test_a_cascade_hands_the_teacher_what_its_student_cannot_read(provider, tiny_bert):
    cascade = api.cascade(f"bi:{tiny_bert}", "qwen:qwen-plus", make_pairs(80), target=0.9, output="sure")
    cascade.certificate.width = 0
    assert cascade.score([CHINESE, ("a sofa", "my sofa")]).extras["answered_by"] == ["teacher", "student"]


def test_an_unknown_text_has_no_embedding_and_features_then_compares_its_words(tiny_bert):
    vectors = load(f"bi:{tiny_bert}").embed([CHINESE[0], "my sofa"])
    assert vectors.any(axis=1).tolist() == [False, True]
    model = load("features", embedding=str(tiny_bert)).fit([*make_pairs(40), Pair(*CHINESE, 0.0)])
    assert model.score([CHINESE, CHINESE[:1] * 2]).predicted == [0, 1]
    assert "nan" not in model.explain([Pair(*CHINESE)])[0]


def test_a_folder_from_before_the_rule_keeps_its_scores_until_it_is_trained_again(tiny_bert):
    load(f"cross:{tiny_bert},epochs=1").fit(make_pairs(8)).save("old")
    manifest = json.loads(Path("old/matcher.json").read_bytes())
    del manifest["fails_unknown_texts"]
    Path("old/matcher.json").write_text(json.dumps(manifest | {"format_version": 1}))
    load("old").save("copy")
    assert load("copy").score([CHINESE]).answered.all()
    assert not load("copy").fit(make_pairs(8)).score([CHINESE]).answered.any()
