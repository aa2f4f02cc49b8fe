"""Prompts that ask for a grade."""

from pathlib import Path

import numpy as np
import pytest

from pairwright import InputError, api, load
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.reading import read_answer
from tests.loopback import model
from tests.support import write_jsonl

DIGITS = {str(grade): grade for grade in range(6)}
PAIRS = [("a red mug", "a red cup"), ("一只红色的杯子", "红色的马克杯")]
SPEC = "openai:m,prompt=similarity"


def grade_of(text, answers=DIGITS, tokens=None, with_reason=False):
    parsed = read_answer(Answer(text=text, tokens=tokens), answers, with_reason=with_reason)
    return parsed and parsed.expected_grade


@pytest.mark.parametrize(
    "reply",
    [
        "4", " 4.\n", "**4**", "4.0", "４", "4分", "4/5", "4 out of 5", "Grade: 4", "Score: 4/5", "Answer: 4",
        "The grade is 4.", "答案：4", "相似度：4分", "评分为4", "“4”。", "<think>3 or 5?</think>4",
        "4 - only minor details differ", "4. Both are about 2 dogs.", "4，只有细节不同",
    ],
)  # fmt: skip
def test_the_ways_to_write_a_grade(reply):
    assert grade_of(reply) == 4


@pytest.mark.parametrize(
    "reply",
    [
        "", "6", "-1", "45", "4/10", "3-4", "3 - 4", "3 or 4", "3, maybe 4", "3或4", "3\n4", "4,5",
        "2 dogs run", "Yes", "4.5.1",
    ],
)  # fmt: skip
def test_what_is_not_one_grade_is_unreadable(reply):
    assert grade_of(reply) is None


def test_a_fraction_is_kept_and_words_may_be_grades():
    assert (grade_of("4.4"), grade_of("0.5"), grade_of("0")) == (4.4, 0.5, 0)
    assert grade_of("High.", {"low": 0, "medium": 1, "high": 3}) == 3


def test_after_a_reason_the_probabilities_are_those_of_the_grade_not_of_other_numbers():
    half = np.log(0.5)
    tokens = [("2", [("2", 0.0)]), (" 4", [(" 4", half), (" 3", half)]), ("5", [("5", 0.0)])]
    assert grade_of("Both have 2 dogs.\nAnswer: 4/5", tokens=tokens, with_reason=True) == pytest.approx(3.5)


def test_the_score_is_the_expected_grade_in_both_languages(hosted, provider):
    provider.behave = lambda body: model.completion(body, "4", top={"4": 0.6, "5": 0.2, "The": 0.1})
    scores = load(f"{hosted},prompt=similarity").score(PAIRS)
    assert scores.extras["grade"] == pytest.approx([4.25] * 2) and scores.scores == pytest.approx([0.85] * 2)
    assert scores.extras["score_from"] == ["logprobs"] * 2 and scores.probabilities is None
    for phrase in ("grade alone: 0, 1, 2, 3, 4 or 5.", "“0”、“1”、“2”、“3”、“4”或“5”"):
        assert sum(phrase in str(request) for request in provider.requests) == 1


def test_without_log_probabilities_it_is_the_grade_as_written(cli, provider):
    provider.behave = lambda body: model.completion(body, "2")
    write_jsonl(Path("a.jsonl"), [{"text_a": a, "text_b": b} for a, b in PAIRS])
    assert "scores are whole grades" in cli("label", SPEC, "a.jsonl", "-o", "b.csv").err
    frame = api.label(SPEC, "a.jsonl")
    assert (
        frame[["score", "grade", "predicted", "score_from"]].to_numpy().tolist() == [[0.4, 2, 0, "reply"]] * 2
    )


def test_packed_grades_line_up(provider):
    provider.behave = lambda body: model.completion(body, "1. 5\n2. 0\n3. 3.5")
    assert load(f"{SPEC},pack=3").score([("a", "b"), ("c", "d"), ("e", "f")]).scores.tolist() == [1, 0, 0.7]
    assert len(provider.requests) == 1


def test_a_local_model_scores_by_its_own_probabilities(tiny_qwen):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    matcher = load(f"local:{tiny_qwen},prompt=similarity,precision=fp32")
    tokenizer, network = (
        AutoTokenizer.from_pretrained(tiny_qwen),
        AutoModelForCausalLM.from_pretrained(tiny_qwen),
    )
    for pair, score in zip(PAIRS, matcher.score(PAIRS).scores, strict=True):
        with torch.no_grad():
            logits = network(**tokenizer(api.render_prompt(matcher, *pair), return_tensors="pt")).logits[
                0, -1
            ]
        shares = logits[tokenizer.convert_tokens_to_ids(list(DIGITS))].softmax(0)
        assert score == pytest.approx(float(shares @ torch.arange(6.0)) / 5, abs=1e-4)


def test_examples_are_read_on_the_prompts_scale_and_saved():
    Path("e.csv").write_text("a pot,a pan,3.8\na pot,a tram,0.2\n")
    load(f"{SPEC},examples=e.csv,shots=2").save("saved")
    (sent,) = api.render_prompt("saved", "x", "y")
    assert "[assistant]\n4\n" in sent and "[assistant]\n0\n" in sent
    assert load("saved").capabilities.scale == (0, 5)


def test_a_template_of_ones_own_sets_the_scale(provider):
    def write(answers):
        Path("t.jinja").write_text(f"{{% set answers = {answers} %}}{{{{ text_a }}}} {{{{ text_b }}}}")

    write({"1": 1, "2": 2, "3": 3})
    provider.behave = lambda body: model.completion(body, "2")
    assert load("openai:m,prompt=t.jinja").score(PAIRS[:1]).scores == [0.5]
    for answers, message in (
        ({str(n): n for n in range(11)}, "'10' starts with"),
        ({"a": 1, "b": 1, "c": 0}, "different"),
    ):
        write(answers)
        with pytest.raises(InputError, match=message):
            load("openai:m,prompt=t.jinja").score(PAIRS)
