"""`local:` against the plainest use of transformers."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from pairwright import InputError, Pair, api, load
from tests.support import CAUSAL, ENCODER_DECODER, make_pairs, write_pairs


def word_logprob(model, tokenizer, prompt, word):
    """The model's log-probability of `word`, over all its tokens, with no cache and no padding."""
    causal = not model.config.is_encoder_decoder
    asked = tokenizer(prompt, add_special_tokens=not causal).input_ids
    answer = tokenizer(word, add_special_tokens=False).input_ids
    inputs, labels = (asked + answer, [-100] * len(asked) + answer) if causal else (asked, answer)
    with torch.no_grad():
        return -model(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss * len(answer)


@pytest.mark.parametrize(
    ("name", "loader", "words", "pairs"),
    [
        (
            CAUSAL,
            AutoModelForCausalLM,
            ("相同", "不同"),
            [Pair("怎么还款", "如何还钱"), Pair("你好", "借呗的利息是多少")],
        ),
        (
            ENCODER_DECODER,
            AutoModelForSeq2SeqLM,
            ("Yes", "No"),
            [Pair("a cat", "a small cat"), *make_pairs(2)],
        ),
    ],
    ids=["causal, words of several tokens", "encoder-decoder"],
)
def test_scores_are_the_answer_words_probabilities(name, loader, words, pairs):
    matcher = load(f"local:{name},precision=fp32,device=cpu")
    model, tokenizer = loader.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)
    expected = []
    for pair in pairs:
        (sent,) = api.render_prompt(matcher, pair.text_a, pair.text_b)
        forms = [{word, word.lower()} for word in words]
        yes, no = (sum(word_logprob(model, tokenizer, sent, form).exp() for form in each) for each in forms)
        expected.append(float(yes / (yes + no)))
    assert matcher.score(pairs).scores == pytest.approx(expected, abs=2e-3)


def test_the_shared_prefix_is_computed_once_and_the_answers_are_kept(tmp_path):
    matcher = load(
        f"local:{CAUSAL}", examples=write_pairs(tmp_path / "e.jsonl", make_pairs(2, start=50)), shots=2
    )
    computed = []
    assert matcher._engine._has_plain_cache
    matcher._engine._model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: computed.append(ids[0].numel())
    )
    usage = matcher.score(make_pairs(8)).usage
    assert len(computed) == 2 and sum(computed) < usage.input_tokens / 3
    assert (matcher.score(make_pairs(8)).usage.reused, len(computed)) == (8, 2)


def test_an_overlong_row_fails_alone():
    scores = load(f"local:{ENCODER_DECODER},context=200").score([Pair("long " * 300, "b"), *make_pairs(1)])
    assert "fit the context" in scores.errors[0] and scores.errors[1] is None


def test_a_reason_comes_with_a_graded_score():
    answer = api.match(f"local:{ENCODER_DECODER},reason=true", "I lost my card", "My card is missing")
    assert 0 < answer["score"] < 1 and answer["reason"]


def test_named_classes_get_a_probability_each():
    scores = load(f"local:{ENCODER_DECODER},prompt=nli").score(
        [("A dog runs in a park.", "An animal is outside.")]
    )
    assert scores.classes == ("entailment", "neutral", "contradiction")
    assert scores.probabilities.sum() == pytest.approx(1)
    assert scores.predicted == [scores.classes[scores.probabilities.argmax()]]


def test_a_model_without_chinese_is_refused_for_chinese_texts(tmp_path):
    pairs = write_pairs(tmp_path / "in.jsonl", [Pair("怎么还款", "如何还钱")])
    with pytest.raises(InputError, match="knows the texts' language"):
        api.label(f"local:{ENCODER_DECODER}", pairs, output="out.csv")
