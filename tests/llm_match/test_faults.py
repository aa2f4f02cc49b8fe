"""What providers do wrong, through each SDK and protocol. Kills are in test_resuming, Batch in test_batch."""

import asyncio
import random
import time

import pytest
from aiohttp import web

from pairwright import InputError, Pair, Run, StoppedEarly, load
from tests.loopback.model import completion, pairs_in, reply_to
from tests.loopback.server import Drop, Provider, Refusal, Trickle
from tests.support import KEY, labels_of, make_pairs


def first_attempts(fault):
    """Meets each pair's first request with `fault()`."""
    seen = set()

    def behave(body):
        (pair,) = pairs_in(body)
        return None if pair in seen else seen.add(pair) or fault()

    return behave


def test_a_spell_of_quota_throttling_slows_the_run_and_loses_nothing(provider, hosted):
    spell = []

    def behave(body):
        if provider.billed >= 10 and not spell:
            spell.append(time.monotonic() + 0.5)
        return Refusal(429, "insufficient_quota") if spell and time.monotonic() < spell[0] else None

    provider.behave = behave
    pairs = make_pairs(30)
    assert load(hosted).score(pairs).predicted == labels_of(pairs)
    assert len(provider.requests) > provider.billed == 30


def test_calls_ramp_up_gradually_so_that_a_burst_limit_is_never_met(provider, hosted):
    async def behave(body):
        if provider.in_flight > 2 + provider.billed:
            return Refusal(429, "limit_burst_rate")
        await asyncio.sleep(0.1)

    provider.behave = behave
    assert not any(load(hosted).score(make_pairs(60)).errors)
    assert len(provider.requests) == 60
    assert provider.most_in_flight > 4


@pytest.mark.parametrize(
    "refusal",
    [Refusal(400, "Arrearage"), Refusal(429, "PostpaidBillOverdue"), Refusal(401, "InvalidApiKey")],
    ids=lambda refusal: refusal.code,
)
def test_arrears_stop_the_run_and_the_rest_stays_pending(provider, hosted, refusal):
    provider.behave = lambda body: refusal if provider.billed >= 12 else None
    pairs = make_pairs(40)
    with Run() as run:
        scores = load(hosted).score(pairs, run=run)
    assert refusal.code in run.stopped
    assert scores.predicted.count(None) == 28
    assert len(provider.requests) < 30

    provider.behave = lambda body: None
    assert load(hosted).score(pairs).predicted == labels_of(pairs)
    assert provider.billed == 40


@pytest.mark.parametrize("code", ["data_inspection_failed", "InternalError.Algo.DataInspectionFailed"])
def test_moderation_fails_one_row_and_is_not_asked_again(provider, hosted, code):
    pairs = make_pairs(6)
    provider.behave = lambda body: Refusal(400, code) if pairs_in(body)[0][0] == pairs[0].text_a else None
    for _ in range(2):
        scores = load(hosted).score(pairs)
        assert scores.predicted == [None, *labels_of(pairs[1:])]
        assert code in scores.errors[0]
    assert len(provider.requests) == 6


UNFINISHED = {
    "hung": lambda: asyncio.sleep(3600),
    "trickle": Trickle,
    "dropped": Drop,
    "not HTTP": lambda: Drop(b"nonsense\r\n\r\n"),
    "cut off": lambda: Drop(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"),
    "not gzip": lambda: Drop(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\nYes."),
}


@pytest.mark.parametrize("fault", UNFINISHED.values(), ids=UNFINISHED)
def test_a_reply_that_never_ends_meets_the_deadline_and_is_retried(provider, hosted, fault):
    provider.behave = first_attempts(fault)
    pairs = make_pairs(2)
    assert load(hosted, timeout=0.7).score(pairs).predicted == labels_of(pairs)
    assert len(provider.requests) >= 4


@pytest.mark.parametrize(
    "fault",
    [
        dict,
        lambda: {"choices": []},
        lambda: {"choices": None, "error": {"code": "InternalError", "message": "Yes"}},
        lambda: web.Response(text="<html>Yes</html>", content_type="text/html"),
        lambda: web.Response(text='{"choices": [', content_type="application/json"),
        lambda: web.json_response(["Yes"]),
        lambda: Refusal(503, "ModelUnavailable"),
    ],
    ids=["empty", "no choices", "error body", "html", "broken json", "list", "503"],
)
def test_a_reply_without_a_choice_is_retried_and_never_a_label(provider, hosted, fault):
    provider.behave = first_attempts(fault)
    pairs = make_pairs(4)
    assert load(hosted).score(pairs).predicted == labels_of(pairs)
    assert len(provider.requests) == 8


def test_a_model_that_must_think_fails_at_the_start(provider, hosted):
    provider.behave = lambda body: Refusal(
        400, "InvalidParameter", "The value of the enable_thinking parameter is restricted to True."
    )
    with pytest.raises(InputError, match="thinking=TOKENS"):
        load(hosted).score(make_pairs(50))
    assert len(provider.requests) == 5  # Four rows and a probe: one row alone may draw any error.


def test_thinking_that_uses_up_the_reply_fails_at_the_first_call(provider, hosted):
    thought = {"reasoning_content": "Hmm, yes"}
    provider.behave = lambda body: completion(body, "", message=thought, finish_reason="length")
    with pytest.raises(InputError, match="thinking=TOKENS"):
        load(hosted).score(make_pairs(50))
    assert provider.billed == 1


def test_a_label_missing_from_the_top_tokens_is_bounded_and_flagged(provider, hosted):
    provider.behave = lambda body: completion(body, top={reply_to(body): 0.9, "The": 0.06, "I": 0.01})
    scores = load(hosted).score(make_pairs(2))
    assert scores.extras["score_from"] == ["bound", "bound"]
    assert scores.scores == pytest.approx([0.9 / 0.91, 0.01 / 0.91])


def test_an_overlong_row_fails_alone_and_is_never_sent(provider, hosted):
    pairs = [Pair("very long " * 400 + "sofa", "my sofa"), *make_pairs(2)]
    scores = load(hosted, context=500).score(pairs)
    assert scores.predicted == [None, 1, 0]
    assert "context=500" in scores.errors[0]
    assert len(provider.requests) == 2


def test_a_row_that_the_server_rejects_or_cuts_in_silence_gets_no_label(provider, hosted):
    def behave(body):
        if "rejected" in pairs_in(body)[0][0]:
            return Refusal(400, "InvalidParameter", "Range of input length should be [1, 100]")
        return completion(body, usage={"prompt_tokens": 100})

    provider.behave = behave
    scores = load(hosted).score(
        [("rejected sofa", "sofa"), ("cut " * 3000 + "sofa", "sofa"), ("a sofa", "sofa")]
    )
    assert scores.predicted == [None, None, 1]
    assert "read only 100 tokens" in scores.errors[1]


LONG_TEXTS = {
    "English": lambda tokens: "where is my parcel today " * (tokens // 5),
    "Chinese": lambda tokens: "我的快递今天到哪里了" * (tokens // 6),
}


@pytest.mark.parametrize("text", LONG_TEXTS.values(), ids=LONG_TEXTS)
@pytest.mark.parametrize(("tokens", "read"), [(8000, 4096), (4400, 4096), (4400, 2050), (8000, 3000)])
def test_a_prompt_that_is_cut_to_ollamas_context_gets_no_label(provider, text, tokens, read):
    provider.behave = lambda body: completion(body, usage={"prompt_tokens": read})
    scores = load("openai:m").score([(text(tokens) + " sofa", "sofa")])
    assert scores.predicted == [None]
    assert f"read only {read:,} tokens" in scores.errors[0] and "OLLAMA_CONTEXT_LENGTH" in scores.errors[0]


def test_a_whole_prompt_is_not_taken_for_a_cut_one(provider):
    """Some tokenizers make one token of three digits, and a count may be a usual context by chance."""
    counts = iter([3000, 4096])
    provider.behave = lambda body: completion(body, usage={"prompt_tokens": next(counts)})
    assert load("openai:m").score([("123456789" * 1000 + " sofa", "sofa")]).predicted == [1]
    counts = iter([6000, 4096])
    pairs = [(LONG_TEXTS["English"](tokens) + "sofa", "sofa") for tokens in (6100, 4200)]
    assert load("openai:m,concurrency=1").score(pairs).predicted == [1, 1]


@pytest.mark.parametrize("fast_calls", [0, 130], ids=["always slow", "turns slow"])
def test_a_server_that_answers_one_call_at_a_time_loses_no_row(provider, fast_calls):
    """As Ollama at two seconds a call, with the times divided by 50."""
    slot, pairs = asyncio.Lock(), make_pairs(fast_calls + 130)

    async def behave(body):
        async with slot:
            await asyncio.sleep(0.04 if provider.billed >= fast_calls else 0)

    provider.behave = behave
    assert load("openai:m,timeout=1.2,patience=2.4").score(pairs).predicted == labels_of(pairs)
    assert len(provider.requests) <= len(pairs) + (64 if fast_calls else 13)


def test_placeholders_are_no_log_probabilities(provider, cli):
    def behave(body):
        reply = completion(body, top={"Yes": 1, "No": 1})
        reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"][1]["logprob"] = -9999
        return reply

    provider.behave = behave
    assert "no log-probabilities" in cli("match", "openai:m", "a sofa", "my sofa").err
    assert load("openai:m").score([("a sofa", "my sofa")]).extras["score_from"] == ["reply"]


def test_hundreds_of_calls_are_in_flight_at_once_across_chunks(provider):
    crowd = asyncio.Event()

    async def behave(body):
        if provider.in_flight >= 200:
            crowd.set()
        if provider.billed >= 420:  # Fewer than 200 are left in the first chunk.
            await asyncio.wait_for(crowd.wait(), 60)

    provider.behave = behave
    pairs = make_pairs(900)
    assert load("openai:m,concurrency=200").score(pairs).predicted == labels_of(pairs)
    assert provider.most_in_flight == 200
    assert len(provider.requests) == 900


def test_retry_after_is_obeyed(provider, hosted):
    moments = []

    def behave(body):
        moments.append(time.monotonic())
        return Refusal(429, "Throttling", headers={"Retry-After": "1.5"}) if len(moments) == 1 else None

    provider.behave = behave
    assert load(hosted).score(make_pairs(1)).predicted == [1]
    assert moments[1] - moments[0] >= 1.5


def test_an_outage_stops_the_run_and_fails_no_row_for_good(provider, hosted):
    provider.behave = lambda body: Refusal(500, "InternalError") if provider.billed >= 5 else None
    pairs = make_pairs(12)
    with pytest.raises(StoppedEarly, match="No answer for"):
        load(hosted, patience=0.5).score(pairs)
    provider.behave = lambda body: None
    assert load(hosted).score(pairs).predicted == labels_of(pairs)
    assert provider.billed == 12


def test_a_row_that_always_fails_does_not_hold_up_the_rest(provider):
    pairs = make_pairs(20)
    provider.behave = lambda body: (
        Refusal(500, "InternalError") if "order 0 " in pairs_in(body)[0][0] else None
    )
    scores = load("openai:m").score(pairs)
    assert scores.predicted == [None, *labels_of(pairs[1:])]
    assert "gave up" in scores.errors[0]


def test_a_server_that_is_not_there_stops_the_run(hosted):
    with Provider() as gone:
        pass
    with pytest.raises(StoppedEarly, match="Cannot reach"):
        load(hosted, base_url=gone.url).score(make_pairs(3))


def test_an_unknown_model_is_bad_input(provider, hosted):
    provider.behave = lambda body: Refusal(404, "model_not_found", "No such model.")
    with pytest.raises(InputError, match="No such model"):
        load(hosted).score(make_pairs(20))
    assert len(provider.requests) == 5


def test_a_key_that_the_provider_quotes_is_kept_out_of_the_error(provider, hosted):
    provider.behave = lambda body: Refusal(401, "invalid_api_key", f"Incorrect API key provided: {KEY}.")
    with pytest.raises(StoppedEarly, match="Incorrect API key") as stop:
        load(hosted).score(make_pairs(1))
    assert KEY not in str(stop.value)


def test_a_random_mix_of_faults_gives_no_wrong_label(provider, hosted):
    generator = random.Random(1)
    faults = [dict, Drop, lambda: Refusal(500, "InternalError"), lambda: web.Response(text="Yes")]
    provider.behave = lambda body: generator.choice(faults)() if generator.random() < 0.2 else None
    pairs = make_pairs(150)
    assert load(hosted).score(pairs).predicted == labels_of(pairs)
    assert set(provider.bought.values()) == {1}
