"""One row's failure is that row's, whatever its status and wording. Every row's failure stops the run."""

import asyncio
import random
from collections import Counter

import pytest

from pairwright import Run, StoppedEarly, api, load
from pairwright.serve.service import Service
from tests.loopback.model import completion, pairs_in, reply_to, with_logprobs
from tests.loopback.server import Drop, Refusal
from tests.support import column, labels_of, make_pairs, write_jsonl, write_pairs

REFUSALS = [
    Refusal(400, "invalid_request_error", "Content Exists Risk"),
    Refusal(400, "Arrearage"),
    Refusal(400, "InvalidParameter", "logprobs, temperature and seed are wrong"),
    Refusal(401, "invalid_api_key"),
    Refusal(403, "forbidden"),
    Refusal(404, "model_not_found"),
    Refusal(413, ""),
    Refusal(422, ""),
    Refusal(429, "rate_limit_exceeded"),
    Refusal(429, "slow_down", headers={"Retry-After": "86400"}),
    Refusal(500, "InternalError"),
    Refusal(502, ""),
]
FAULTS = [*REFUSALS, Drop(), {}]
PLAIN_400 = REFUSALS[0]


def name_of(fault):
    return f"{fault.status} {fault.code}" if isinstance(fault, Refusal) else type(fault).__name__


def failing(guilty, fault, otherwise=lambda body: None):
    texts = {pair.text_a for pair in guilty}
    return lambda body: fault if any(a in texts for a, _ in pairs_in(body)) else otherwise(body)


def expected(pairs, guilty):
    return [None if pair in guilty else pair.hard_label for pair in pairs]


@pytest.mark.parametrize("fault", FAULTS, ids=name_of)
def test_the_first_and_last_rows_fail_alone_and_again_in_a_rerun(provider, fault):
    pairs = make_pairs(8)
    guilty = [pairs[0], pairs[-1]]
    provider.behave = failing(guilty, fault, with_logprobs)
    scores = load("openai:m").score(pairs)
    assert scores.predicted == expected(pairs, guilty)
    assert scores.extras["score_from"][1:-1] == ["logprobs"] * 6
    billed = provider.billed
    assert load("openai:m").score(pairs).predicted == expected(pairs, guilty)
    assert provider.billed == billed


@pytest.mark.parametrize("fault", [PLAIN_400, REFUSALS[3], Drop()], ids=name_of)
def test_the_only_row_left_fails_alone_and_its_probe_is_on_the_bill(provider, hosted, fault):
    pairs, matcher = make_pairs(4), load(hosted, price_in=10, price_out=30)
    matcher.score(pairs[1:])
    before = provider.bill(10, 30)
    provider.behave = failing(pairs[:1], fault)
    scores = matcher.score(pairs)
    assert (scores.predicted, provider.billed) == ([None, 0, 1, 0], 4)
    assert scores.usage.spent == pytest.approx(provider.bill(10, 30) - before)


@pytest.mark.parametrize(
    "fault", [Refusal(401, "x"), Refusal(400, "Arrearage"), Refusal(503, "")], ids=name_of
)
def test_a_fault_of_every_row_stops_a_run_that_has_one_row_left(provider, fault):
    pairs = make_pairs(4)
    load("openai:m").score(pairs[1:])
    provider.behave = lambda body: fault
    with pytest.raises(StoppedEarly, match=str(fault.status)):
        load("openai:m,patience=0.3").score(pairs)
    provider.behave = lambda body: None
    assert load("openai:m").score(pairs).predicted == labels_of(pairs)


@pytest.mark.parametrize("options", ["pack=4", "concurrency=1", "batch=true", "batch=true,pack=3"])
@pytest.mark.parametrize("fault", [PLAIN_400, REFUSALS[3], Refusal(502, "")], ids=name_of)
def test_only_the_guilty_pairs_fail_in_packs_and_batch_jobs(provider, options, fault):
    pairs = make_pairs(12)
    guilty = [pairs[0], pairs[9]]
    provider.behave = failing(guilty, fault)
    for _ in range(2):
        assert load(f"openai:m,{options}").score(pairs).predicted == expected(pairs, guilty)
    assert set(provider.bought.values()) == {1}


def test_a_row_that_hangs_for_longer_than_the_patience_fails_alone(provider):
    provider.behave = lambda body: asyncio.sleep(60) if "order 0 " in pairs_in(body)[0][0] else None
    scores = load("openai:m,timeout=0.5,patience=0.4,concurrency=1").score(make_pairs(2))
    assert scores.predicted == [None, 0]


def test_label_names_the_row_and_retries_failed_rows_alone(provider, cli, tmp_path):
    pairs, out = make_pairs(6), tmp_path / "out.jsonl"
    (tmp_path / "in.csv").write_text("text_a,text_b\n" + "".join(f"{p.text_a},{p.text_b}\n" for p in pairs))
    unreadable = failing(pairs[1:2], completion({"messages": [], "model": "m"}, "Hmm"))
    provider.behave = failing(pairs[4:5], PLAIN_400, unreadable)
    command = ("label", "openai:m", "in.csv", "-o", out)
    result = cli(*command)
    assert (result.code, column(out, "predicted")) == (0, [1, None, 1, 0, None, 0])
    assert "in.csv, row 6: 400 invalid_request_error: Content Exists Risk" in result.err

    provider.behave = lambda body: None
    provider.requests.clear()
    assert (cli(*command).code, provider.requests) == (0, [])
    assert api.estimate("openai:m", "in.csv", retry_failed=True).calls == 2
    assert cli(*command, "--retry-failed").code == 0
    assert (column(out, "predicted"), len(provider.requests)) == (labels_of(pairs), 2)


@pytest.mark.parametrize("options", ["", ",batch=true"])
def test_a_row_that_stays_unreadable_is_retried_once_in_a_run(provider, options):
    provider.behave = lambda body: completion(body, "Hmm")
    for _ in range(2):
        with Run(retry_failed=True) as run:
            matcher = load(f"openai:m{options}")
            assert [matcher.score(make_pairs(3), run=run).predicted for _ in range(2)] == [[None] * 3] * 2
    assert provider.billed == 6


def test_a_run_without_any_label_does_not_exit_0(provider, cli, tmp_path):
    provider.behave = lambda body: completion(body, "Hmm")
    result = cli("label", "openai:m", write_pairs(tmp_path / "in.jsonl", make_pairs(3)), "-o", "out.jsonl")
    assert (result.code, "No row got a label" in result.err) == (2, True)


@pytest.mark.parametrize("options", ["", ",concurrency=1", ",batch=true"])
def test_empty_replies_are_retried_and_billed(provider, options):
    provider.behave = lambda body: completion(body, "") if len(provider.requests) in (1, 2, 3, 4, 8) else None
    pairs = make_pairs(6)
    scores = load(f"openai:m,price_in=10,price_out=30{options}").score(pairs)
    assert scores.predicted == labels_of(pairs)
    assert scores.usage.calls == provider.billed


def test_nothing_but_empty_replies_stops_the_run(provider):
    provider.behave = lambda body: completion(body, "")
    with pytest.raises(StoppedEarly, match="only empty replies"):
        load("openai:m").score(make_pairs(200))
    assert provider.billed < 30


@pytest.mark.parametrize(("first", "count"), [(1, 1), (1, 6), (20, 1)])
@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_passing_400_leaves_log_probabilities_on(provider, first, count, concurrency):
    provider.behave = lambda body: (
        PLAIN_400
        if 0 <= len(provider.requests) - first < count
        else (with_logprobs if body.get("logprobs") else completion)(body)
    )
    scores = load("openai:m", concurrency=concurrency).score(make_pairs(30))
    assert scores.extras["score_from"] == ["logprobs"] * 30


def test_bare_answers_are_bought_again_only_on_request(provider, cli, tmp_path):
    pairs = make_pairs(6)
    load("openai:m").score(pairs[:4])
    provider.behave = with_logprobs
    command = ("label", "openai:m", write_pairs(tmp_path / "in.jsonl", pairs), "-o", "out.jsonl")
    assert "--retry-bare" in cli(*command, "--retry-failed").err
    assert provider.billed == 6
    provider.behave = failing(pairs[:1], Refusal(413, ""), with_logprobs)
    assert cli(*command, "--retry-bare").code == 0
    assert column(tmp_path / "out.jsonl", "score") == pytest.approx([1, 0.2, 0.8, 0.2, 0.8, 0.2])
    assert provider.billed == 9


@pytest.mark.parametrize("fault", [PLAIN_400, REFUSALS[3], REFUSALS[5], Refusal(500, "")], ids=name_of)
def test_a_services_first_request_fails_alone(provider, fault):
    bad, good = make_pairs(2)
    provider.behave = failing([bad], fault)
    with Run() as run:
        service = Service(load("openai:m"), "m", run)
        rows = [service.match([(pair.text_a, pair.text_b)])[0] for pair in (bad, good, bad)]
        assert ([row["predicted"] for row in rows], run.stopped) == ([None, 0, None], None)


def test_distill_goes_on_without_a_failing_pair(provider, tmp_path):
    pool = make_pairs(60, start=100)
    provider.behave = failing(pool[:1], REFUSALS[4])
    source = write_pairs(tmp_path / "pool.jsonl", pool, labelled=False)
    api.distill(source, teacher="openai:m", student="bm25", output="out")
    assert Counter(column(tmp_path / "out" / "labels.jsonl", "predicted"))[0] == 30
    assert provider.bought[pool[0].text_a, pool[0].text_b] == 0


def test_link_goes_on_without_a_failing_row(provider, tmp_path):
    left = write_jsonl(tmp_path / "left.jsonl", [{"text": text} for text in ("sharp knife", "red sofa")])
    right = write_jsonl(tmp_path / "right.jsonl", [{"text": text} for text in ("my knife", "my sofa")])
    provider.behave = lambda body: PLAIN_400 if "sharp" in str(pairs_in(body)) else None
    assert api.link(left, right, matcher="openai:m", retriever="bm25", output="out.jsonl") == 1
    assert "Content Exists Risk" in column(tmp_path / "out.jsonl", "error")[0]


@pytest.mark.parametrize("seed", range(12))
def test_over_random_faults_and_restarts_healthy_rows_are_bought_once_and_under_budget(provider, seed):
    generator, pairs = random.Random(seed), make_pairs(30)
    options = ["concurrency=1", "concurrency=16", "pack=3", "batch=true"][seed % 4]
    faults = [*REFUSALS[:8], *REFUSALS[10:]] if "batch" in options else FAULTS
    guilty = {
        pair.text_a: generator.choice(faults) for pair in generator.sample(pairs, generator.randrange(5))
    }
    passing = {
        pair.text_a: generator.choice([PLAIN_400, *REFUSALS[10:]]) for pair in generator.sample(pairs, 5)
    }
    arrears_from = None

    def behave(body):
        if arrears_from is not None and provider.billed >= arrears_from:
            return Refusal(400, "Arrearage")
        for text, _ in pairs_in(body):
            if (fault := guilty[text] if text in guilty else passing.pop(text, None)) is not None:
                if getattr(fault, "status", 502) == 502:  # The model answered, and the reply was lost.
                    provider.input_tokens += completion(body)["usage"]["prompt_tokens"]
                return fault
        return completion(body, reply_to(body))

    provider.behave = behave
    for last in (False, False, False, True):
        budget = 5 if last else generator.choice([0.005, 0.02, 0.05])
        arrears_from = None if last or generator.random() < 0.5 else provider.billed + generator.randrange(8)
        before = provider.bill(10, 30)
        with Run(budget=budget, retry_failed=generator.random() < 0.3) as run:
            scores = load(f"openai:m,price_in=10,price_out=30,{options}").score(pairs, run=run)
        assert (provider.bill(10, 30) - before) / (2 if "batch" in options else 1) <= budget
    assert run.stopped is None
    assert scores.predicted == [None if pair.text_a in guilty else pair.hard_label for pair in pairs]
    assert set(provider.bought.values()) == {1}
