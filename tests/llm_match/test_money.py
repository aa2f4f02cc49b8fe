"""Prices, the dry run and the budget, each checked against the provider's own bill."""

import asyncio
import json
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from pairwright import InputError, Pair, Run, api, load
from pairwright.llm_match.providers.tokens import ESTIMATE
from tests.loopback.model import completion
from tests.loopback.server import Drop, Refusal
from tests.support import column, labels_of, make_pairs, write_pairs

PRICED = "openai:m,price_in=10,price_out=30"


def test_the_cost_is_the_providers_bill_and_an_old_answer_keeps_its_cost(provider):
    first = load("qwen:qwen-plus").score(make_pairs(10)).usage
    assert [first.cost, first.spent] == pytest.approx([provider.bill(0.8, 2)] * 2)
    again = load("qwen:qwen-plus,price_in=99,price_out=99").score(make_pairs(10)).usage
    assert (again.cost, again.spent, again.calls, again.reused) == (first.cost, 0, 0, 10)
    assert again.currency == "CNY"


def test_an_unknown_price_is_not_zero(provider):
    usage = load("openai:m").score(make_pairs(2)).usage
    assert (usage.cost, usage.spent) == (None, None)


def test_cached_and_thinking_tokens_have_their_own_prices_from_the_users_table(provider, hosted, home):
    home.mkdir()
    price = '{ input = 10, cached = 2, output = 20, thinking = 80, currency = "usd" }'
    (home / "prices.toml").write_text(f'[models."127.0.0.1"]\nqwen-plus = {price}\nsome-model = {price}\n')
    usage = {
        "prompt_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens": 50,
        "completion_tokens_details": {"reasoning_tokens": 49},
    }
    provider.behave = lambda body: completion(body, usage=usage)
    used = load(hosted, thinking=100).score(make_pairs(1)).usage
    assert (used.cost, used.currency) == (pytest.approx((40 * 10 + 60 * 2 + 50 * 80) / 1e6), "USD")


@pytest.mark.parametrize("name", ["cache_write_tokens", "cache_creation_input_tokens"])
def test_tokens_written_to_the_cache_cost_a_quarter_more(provider, hosted, name):
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {name: 80}, "completion_tokens": 1}
    provider.behave = lambda body: completion(body, usage=usage)
    used = load(hosted, price_in=10, price_out=30).score(make_pairs(1)).usage
    assert used.cost == pytest.approx((20 * 10 + 80 * 12.5 + 30) / 1e6)


def test_the_budget_holds_if_every_byte_is_a_token_that_is_written_to_the_cache(provider):
    def behave(body):
        read = sum(len(message["content"].encode()) for message in body["messages"])
        details = {"cache_write_tokens": read}
        return completion(body, usage={"prompt_tokens": read, "prompt_tokens_details": details})

    provider.behave = behave
    with Run(budget=0.2) as run:
        load(PRICED).score([Pair(f"{'7' * 2000}{n} sofa", "sofa") for n in range(20)], run=run)
    assert run.stop.reason == "budget"
    assert 0.15 < provider.bill(12.5, 30) <= 0.2


@pytest.mark.parametrize(
    ("spec", "currency"),
    [
        ("openai:gpt-6-luna", "USD"),
        ("openai:gpt-6-luna,thinking=500", "USD"),
        ("qwen:qwen-plus,thinking=500", "CNY"),
        *(
            (f"qwen:qwen3.7-plus,region={region},workspace=w", "CNY")
            for region in (
                "cn-beijing",
                "ap-southeast-1",
                "us-east-1",
                "eu-central-1",
                "cn-hongkong",
                "ap-northeast-1",
            )
        ),
    ],
)
def test_current_models_have_a_price_in_every_region(spec, currency):
    found = api.estimate(spec, make_pairs(2), budget=1)
    assert found.cost > 0 and found.currency == currency


@pytest.mark.parametrize("options", ["", ",pack=5", ",batch=true", ",swap=true"])
def test_the_bill_comes_close_to_the_budget_and_never_passes_it(provider, options):
    provider.behave = lambda body: asyncio.sleep(0.001)
    with Run(budget=0.15) as run:
        scores = load(PRICED + options).score(make_pairs(2000), run=run)
    bill = provider.bill(10, 30)
    if "batch" in options:  # The first call is live, at full price.
        live = completion(provider.requests[0])["usage"]
        bill = (bill + (live["prompt_tokens"] * 10 + live["completion_tokens"] * 30) / 1e6) / 2
    assert 0.9 * 0.15 <= bill <= 0.15
    assert scores.usage.spent == pytest.approx(bill)
    assert "budget" in run.stopped


def test_replies_that_were_billed_and_lost_count_against_the_budget(provider, hosted):
    generator, unanswered = random.Random(0), Counter()

    def behave(body):
        prompt, tokens = str(body["messages"]), completion(body)["usage"]["prompt_tokens"]
        if generator.random() < 0.3:
            provider.input_tokens += tokens
            unanswered[prompt] += tokens
            return Drop()
        del unanswered[prompt]

    provider.behave = behave
    with Run(budget=0.1) as run:
        # Low prices buy many calls, so those that wait for a retry at the end are a small share of the bill.
        load(hosted, price_in=1, price_out=3).score(make_pairs(2000), run=run)
    assert 0.07 < provider.bill(1, 3) <= 0.1
    # Until a retry tells its size, a lost call counts a token for each byte: four times what is billed here.
    # How many are still waiting for a retry when the money ends depends on timing.
    overcounted = 3 * unanswered.total() / 1e6
    assert 0.08 < provider.bill(1, 3) + overcounted <= 0.1


def test_a_provider_that_ignores_the_output_limit_stops_a_budgeted_run(provider):
    provider.behave = lambda body: completion(body, usage={"completion_tokens": 5000})
    with Run(budget=10) as run:
        load(PRICED).score(make_pairs(50), run=run)
    assert "cannot be guaranteed" in run.stopped
    assert provider.billed == 1


def test_a_spent_budget_writes_every_row_exits_3_and_resumes(provider, cli, tmp_path):
    pairs, out = make_pairs(100), tmp_path / "out.jsonl"
    command = ("label", PRICED, write_pairs(tmp_path / "in.jsonl", pairs), "-o", out, "--budget", 0.07)
    assert cli(*command).code == 3
    assert column(out, "text_a") == [pair.text_a for pair in pairs]
    assert column(out, "predicted").count(None) == 100 - provider.billed > 0
    assert cli(*command).code == 0
    assert (column(out, "predicted"), provider.billed) == (labels_of(pairs), 100)
    assert cli(*command[:-1], 0).code == 0


@pytest.mark.parametrize("spec", ["openai:m", "qwen:qwen-max,thinking=100", "qwen:qwen-plus,context=200000"])
def test_a_budget_without_a_price_is_refused(provider, spec):
    with Run(budget=1) as run, pytest.raises(InputError, match="price_in="):
        load(spec).score(make_pairs(1), run=run)
    assert not provider.requests


def test_identical_pairs_are_bought_once(provider):
    pairs = make_pairs(3) * 400
    scores = load(PRICED).score(pairs)
    assert (scores.predicted, provider.billed) == (labels_of(pairs), 3)
    assert scores.usage.spent == pytest.approx(provider.bill(10, 30))


def test_a_dry_run_sends_nothing_needs_no_key_and_counts_only_what_is_missing(
    provider, monkeypatch, tmp_path
):
    load("qwen:qwen-plus").score(make_pairs(10))
    monkeypatch.delenv("DASHSCOPE_API_KEY")
    found = api.estimate("qwen:qwen-plus,rpm=60", write_pairs(tmp_path / "in.jsonl", make_pairs(40) * 2))
    assert (found.calls, found.reused, found.seconds, len(provider.requests)) == (30, 50, 30, 10)
    assert found.cost == pytest.approx((found.input_tokens * 0.8 + found.output_tokens * 2) / 1e6)
    assert 70 < found.input_tokens / 30 < 110


def test_the_dry_run_prints_calls_tokens_money_and_time(cli, provider, tmp_path):
    pairs = write_pairs(tmp_path / "in.jsonl", make_pairs(600))
    result = cli("label", "qwen:qwen-plus-2025-12-01", pairs, "--dry-run", "--budget", 0.01)
    assert all(part in result.out for part in ("600", "CNY", "5 minutes", "rpm=120", "budget covers"))
    assert (result.code, provider.requests) == (0, [])


NO_NETWORK = """
import json, sys
from pairwright import api

reached, network = [], ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, args: event in network and reached.append(args))
pairs = [("a sofa", "my sofa"), ("花呗怎么还款" * 2000, "如何还花呗"), ("long " * 40_000, "sofa")]
found = [api.estimate(f"{spec},price_in=1,price_out=1", pairs, budget=1) for spec in sys.argv[1:]]
print(json.dumps([str(reached), [each.calls for each in found], [each.basis for each in found]]))
"""


def test_a_dry_run_and_the_check_against_the_context_open_no_connection(tmp_path):
    specs = ["qwen:qwen-plus", "openai:gpt-6-luna", "openai:Qwen/Qwen2.5-7B-Instruct"]
    closed = {"HTTPS_PROXY": "http://127.0.0.1:9", "HF_HOME": str(tmp_path / "hub")}
    printed = subprocess.check_output([sys.executable, "-c", NO_NETWORK, *specs], env=os.environ | closed)
    reached, calls, bases = json.loads(printed)
    assert (reached, calls) == ("[]", [2, 2, 2])
    assert all("Tokens are estimated" in basis for basis in bases)


# The counts are those of Qwen's own vocabulary.
QWEN_COUNTS = {
    "I ordered a kettle last week, and it still has not arrived. Where is my parcel?": 19,
    "我上周买了一个电水壶，到现在还没有收到，请问快递到哪里了？": 18,
    "name: Sony DSC-W150 digital camera | price: 249.99 | phone: 3125550147": 35,
    "名称: 华为Mate 60 Pro 手机 12GB+512GB | 价格: 6999元 | 地址: 北京市海淀区中关村大街27号": 47,
}


@pytest.mark.parametrize(("text", "tokens"), QWEN_COUNTS.items(), ids=range(len(QWEN_COUNTS)))
def test_the_estimate_is_close_to_qwens_count(text, tokens):
    assert ESTIMATE.text(text) == pytest.approx(tokens, rel=0.2)


def test_a_named_tokenizer_counts_exactly(tiny_qwen):
    from transformers import AutoTokenizer

    found = api.estimate(f"openai:m,tokenizer={tiny_qwen}", make_pairs(1))
    sent = api.render_prompt(f"local:{tiny_qwen}", make_pairs(1)[0].text_a, make_pairs(1)[0].text_b)[0]
    assert found.input_tokens == len(AutoTokenizer.from_pretrained(tiny_qwen)(sent).input_ids)


USAGES = {
    "none": None,
    "negative": {"prompt_tokens": -1, "completion_tokens": -1},
    "zero": {"prompt_tokens": 0, "completion_tokens": 0},
    "one": {"prompt_tokens": 1, "completion_tokens": 1},
    "not numbers": {"prompt_tokens": "many", "completion_tokens": 1e300},
    "more cached than read": {
        "prompt_tokens": 90,
        "completion_tokens": 1,
        "prompt_tokens_details": {"cached_tokens": 9000},
    },
}


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("words", [1, 40, 400])
@pytest.mark.parametrize("usage", USAGES.values(), ids=USAGES)
def test_the_budget_holds_against_false_counts_and_long_replies(provider, usage, words, batch):
    bill = []

    def behave(body):
        reply = completion(body, "Yes." + " So" * (words - 1))
        price = (reply["usage"]["prompt_tokens"] * 10 + words * 30) / 1e6
        bill.append(price / 2 if batch and bill else price)
        return reply | {"usage": usage}

    provider.behave = behave
    with Run(budget=0.05) as run:
        scores = load(PRICED, price_cached=1, batch=batch).score(make_pairs(200), run=run)
    assert run.stopped and scores.predicted[0] == 1
    assert sum(bill) <= 0.05


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("status", [500, 502, 503, 524])
def test_a_gateways_error_counts_as_billed(provider, status, batch):
    def behave(body):
        if len(provider.requests) % 2 == 0:
            provider.input_tokens += completion(body)["usage"]["prompt_tokens"]
            return Refusal(status, "")

    provider.behave = behave
    with Run(budget=0.05) as run:
        load(PRICED, batch=batch).score(make_pairs(300), run=run)
    assert "budget" in run.stopped
    assert provider.bill(10, 30) / (1 + batch) <= 0.05
