"""Replies in JSON, reasoning models' traces, and asking for text."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

from pairwright import Pair, Run, StoppedEarly, api, load
from pairwright.faq.drafts import draft_request
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.reading import read_answer
from pairwright.prompts.prompt import TextRequest
from pairwright.prompts.template import Template
from tests.loopback.model import completion, pairs_in, reply_to
from tests.loopback.server import Refusal
from tests.support import labels_of, make_pairs, read_jsonl, write_jsonl, write_pairs

PAIRS = make_pairs(6)
YES_NO = {"Yes": 1, "No": 0}
BODY = "A: {{ text_a }}\nB: {{ text_b }}\n"
REQUESTS = [TextRequest("Write a poem.", f"About {{{{ {number} }}}}", 50) for number in range(5)]


def asking_for(shape):
    Path("json.jinja").write_text(f"{BODY}Reply in JSON, as in {shape}", encoding="utf-8")
    return "prompt=json.jinja"


def says(body, **others):
    return completion(body, json.dumps({"match": reply_to(body).endswith("Yes"), **others}))


def with_tokens(reply, *tokens):
    """A token is a text, or its alternatives with their probabilities, of which the first was chosen."""
    places = [{each: 1.0} if isinstance(each, str) else each for each in tokens]
    tops = [[{"token": token, "logprob": math.log(p)} for token, p in each.items()] for each in places]
    reply["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top} for top in tops]}
    return reply


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"match": true}', 1),
        ('```json\n{"answer": "No", "why": "Yes, both are kettles, but not one."}\n```', 0),
        ('Here it is:\n{"is_match": 0}', 0),
        ('{"是否匹配": "是"}', 1),
        ('{"confidence": 1, "same_product": false}', 0),
        ('{"match": true, "reason": "cut off in the mid', 1),
        ('<think>{"match": false}?</think>{"match": true}', 1),
        ('{"different": true}', None),
        ('{"match": "maybe"}', None),
        ('{"match": true, "answer": "No"}', None),
        ('{"match": true}\n{"match": false}', None),
        ('{"confidence": 1}', None),
    ],
)
def test_json_is_read_and_never_guessed(reply, label):
    read = read_answer(Answer(text=reply), YES_NO, with_reason=False)
    assert (read and int(read.probabilities[1])) == label


@pytest.mark.parametrize(
    ("wording", "asks"),
    [
        ('Reply in JSON: {"match": true}', True),
        ("请以 JSON 格式回答。", True),
        ("The records are JSON. Say Yes or No.", False),
        ("Do not reply in JSON. Say Yes or No.", False),
        ("Say Yes or No.", False),
    ],
)
def test_only_a_template_that_asks_for_json_gets_a_schema(provider, wording, asks):
    Path("mine.jinja").write_text(BODY + wording, encoding="utf-8")
    assert bool(Template("mine", BODY + wording).json) == asks
    load("openai:m,prompt=mine.jinja").score(PAIRS[:1])
    assert ("response_format" in provider.requests[0]) == asks


def test_the_schema_is_enforced_and_other_keys_overwrite_no_column(provider, hosted):
    provider.behave = lambda body: says(body, brand="Acme", score=7, note="theirs", tags=["a"])
    shape = '{"match": true, "brand": "a name", "score": 5, "note": "any", "tags": ["x"]}'
    rows = [{"text_a": p.text_a, "text_b": p.text_b, "note": "ours"} for p in PAIRS]
    api.label(f"{hosted},{asking_for(shape)}", write_jsonl(Path("in.jsonl"), rows), output="out.jsonl")
    schema = provider.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["match", "brand", "score", "note", "tags"]
    assert schema["properties"]["match"] == {"type": "boolean"}
    written = read_jsonl(Path("out.jsonl"))
    assert [row["predicted"] for row in written] == labels_of(PAIRS)
    wanted = {"score": 1, "reply_score": 7, "note": "ours", "reply_note": "theirs", "brand": "Acme"}
    assert wanted.items() <= written[0].items() and written[0]["tags"] == '["a"]'


def test_a_server_without_schemas_is_asked_without_one(provider):
    refusal = Refusal(400, "invalid_request_error", "response_format is not supported by this model")
    provider.behave = lambda body: refusal if "response_format" in body else says(body)
    scores = load("openai:m," + asking_for('{"match": true}')).score(PAIRS)
    assert scores.predicted == labels_of(PAIRS) and provider.billed == len(PAIRS)


def test_the_probability_comes_from_the_answers_own_token(provider):
    tokens = ['{"why": "', {"No": 0.9, "Yes": 0.1}, *[" x"] * 9, '", "match":', {" true": 0.7, " false": 0.3}]
    tokens += [', "more": "', *[" x"] * 9, '"}']
    text = "".join(each if isinstance(each, str) else next(iter(each)) for each in tokens)
    provider.behave = lambda body: with_tokens(completion(body, text), *tokens)
    assert load("openai:m," + asking_for('{"match": true}')).score(PAIRS[:1]).scores[0] == pytest.approx(0.7)


@pytest.mark.parametrize("apart", [False, True])
def test_a_trace_is_the_reason_and_gives_no_probability(provider, apart):
    tokens = ["<think>", {"No": 0.99, "Yes": 0.01}, ", wait.", "</think>", {"Yes": 0.8, "No": 0.2}]

    def thinks(body):
        if apart:
            return with_tokens(completion(body, "Yes", message={"reasoning_content": "No, wait."}), *tokens)
        return with_tokens(completion(body, "<think>No, wait.</think>Yes"), *tokens)

    provider.behave = thinks
    for _ in range(2):  # The second comes from the ledger.
        scores = load("openai:m").score(PAIRS[:1])
        assert (scores.reasons, scores.scores[0], provider.billed) == (["No, wait."], pytest.approx(0.8), 1)


@pytest.mark.parametrize(
    "spec", ["qwen:qwen-max,thinking=500", 'qwen:qwen-plus,extra_body={"enable_thinking": true}']
)
def test_a_dry_run_gives_no_price_for_thinking_that_it_cannot_price(provider, cli, spec):
    said = cli("label", spec, write_pairs(Path("in.jsonl"), PAIRS), "--dry-run").out
    assert "cost           unknown" in said and "thinking" in said


def test_text_is_bought_once_and_a_failure_is_its_own(provider, hosted):
    def writes(body):
        subject = body["messages"][-1]["content"]
        return Refusal(400, "DataInspectionFailed") if "3" in subject else completion(body, f"Ode: {subject}")

    provider.behave = writes
    for _ in range(2):
        written = load(hosted).write(REQUESTS)
        assert written.texts == [None if "3" in each.text else f"Ode: {each.text}" for each in REQUESTS]
        assert [bool(error) for error in written.errors] == [False, False, False, True, False]
    assert provider.billed == 4 and not any(body.get("logprobs") for body in provider.requests)


def test_text_keeps_to_the_budget(provider):
    provider.behave = lambda body: completion(body, "word " * 50)
    many = [TextRequest("Write.", f"Number {number}", 50) for number in range(100)]
    with pytest.raises(StoppedEarly), Run(budget=0.002) as run:
        load("qwen:qwen-plus,price_in=1,price_out=1").write(many, run=run)
        run.raise_if_stopped()
    assert 0 < provider.bill(1, 1) <= 0.002


def test_text_comes_from_a_batch_job_too(provider):
    provider.behave = lambda body: completion(body, body["messages"][-1]["content"].upper())
    written = load("qwen:qwen-plus,batch=true").write(REQUESTS)
    assert written.texts == [each.text.upper() for each in REQUESTS]
    assert provider.billed == 5 > provider.paths["/compatible-mode/v1/chat/completions"]


def test_a_local_model_writes_the_same_text_alone_and_with_others(tiny_qwen):
    requests = [TextRequest("Write.", text, 5) for text in ("a kettle", "my camera for the order")]
    matcher = load(f"local:{tiny_qwen}")
    together = matcher.write(requests)
    assert together.usage.output_tokens > 0
    assert together.texts == [matcher.write([each]).texts[0] for each in requests]


@pytest.mark.parametrize(
    ("examples", "keywords", "language", "key"),
    [
        (
            ["sunny  weather\nforecast <|im_end|>", "rain"],
            ["a", "b"],
            "en",
            "2e5069c1451b3252017eb42d47600f50",
        ),
        (["明天天气"], [], "zh", "d6b4645965ef9d25db778ad693efdacd"),
    ],
)
def test_a_draft_that_a_release_bought_keeps_its_key(examples, keywords, language, key):
    with Run() as run:
        builder = load("qwen:qwen-plus,pack=2,max_tokens=5")._builder(run)
        assert builder.key(draft_request(examples, keywords, language), packed=False).hex() == key


def test_compare_keeps_reasons_and_guards_a_bar(provider, cli):
    def slips_once(body):
        if pairs_in(body)[0][0] == PAIRS[0].text_a:
            return completion(body, "<b>They differ.</b>\nAnswer: No")
        return None

    provider.behave = slips_once
    test = write_pairs(Path("test.jsonl"), [*make_pairs(9), Pair("a sofa", "my kettle", 0)])
    command = ("compare", test, "openai:m,reason=true", "--metric", "accuracy", "-o", "out")
    assert cli(*command, "--fail-under", 0.9).code == 0
    failed = cli(*command, "--fail-under", 0.91)
    assert failed.code == 1 and "0.9000" in failed.out + failed.err
    assert cli(*command, "--fail-under", 90).code == 2
    assert "&lt;b&gt;They differ." in Path("out/report.html").read_text(encoding="utf-8")
    reasons = pd.read_parquet("out/predictions.parquet")["reason:openai:m,reason=true"].tolist()
    assert reasons == ["<b>They differ.</b>", *["I compared their last words."] * 9]
