"""What is sent to a provider, and how its replies become scores."""

import pytest

from pairwright import InputError, Pair, Run, api, load
from pairwright.llm_match.failures import Action, classify, provider_error
from tests.loopback.model import completion, pairs_in, reply_to, with_logprobs
from tests.loopback.server import Refusal
from tests.support import KEY, labels_of, make_pairs, write_pairs


def test_scores_come_from_log_probabilities_where_there_are_any(provider, hosted):
    provider.behave = with_logprobs
    scores = load(hosted).score([*make_pairs(2), Pair("怎么还款 花呗", "如何还钱 花呗")])
    assert scores.scores == pytest.approx([0.8, 0.2, 0.8])
    assert scores.extras["score_from"] == ["logprobs"] * 3


def test_a_model_that_rejects_log_probabilities_is_probed_once(provider, hosted):
    refusal = Refusal(400, "InvalidParameter", "logprobs is not supported")
    provider.behave = lambda body: refusal if body.get("logprobs") else None
    pairs = make_pairs(20)
    scores = load(hosted).score(pairs)
    assert scores.predicted == labels_of(pairs)
    assert set(scores.extras["score_from"]) == {"reply"}
    assert len(provider.requests) == 21


def test_an_unreadable_reply_is_an_error_on_its_row(provider):
    provider.behave = lambda body: completion(body, "It depends.") if reply_to(body) == "No" else None
    scores = load("openai:m").score(make_pairs(2))
    assert scores.predicted == [1, None]
    assert scores.errors == [None, "unreadable reply: 'It depends.'"]


def test_a_run_of_nothing_but_unreadable_replies_stops_buying(provider):
    provider.behave = lambda body: completion(body, "It depends.")
    with Run() as run:
        load("openai:m").score(make_pairs(3000), run=run)
    assert "could be read" in run.stopped
    assert run.stop.reason == "unreadable"
    assert provider.billed < 1500


@pytest.mark.parametrize("protocol", ["compatible", "native"])
def test_qwen_sends_the_key_and_workspace_and_turns_thinking_off(provider, protocol):
    load("qwen:qwen-plus,workspace=ws1", protocol=protocol).score(make_pairs(1))
    assert provider.requests[0]["enable_thinking"] is False
    assert provider.requests[0]["top_logprobs"] == 5
    assert provider.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert provider.headers[0]["X-DashScope-WorkSpace"] == "ws1"
    assert next(iter(provider.paths)).startswith("/api/v1" if protocol == "native" else "/compatible-mode")


@pytest.mark.parametrize(
    ("options", "host"),
    [
        ("", "dashscope.aliyuncs.com"),
        (",region=ap-southeast-1", "dashscope-intl.aliyuncs.com"),
        (",region=us-east-1", "dashscope-us.aliyuncs.com"),
        (",region=eu-central-1,workspace=ws1", "ws1.eu-central-1.maas.aliyuncs.com"),
    ],
)
def test_region_and_workspace_choose_the_host(options, host):
    assert load(f"qwen:qwen-plus{options}")._endpoint.url == f"https://{host}/compatible-mode/v1"


def test_a_missing_key_names_its_variable(provider, monkeypatch):
    monkeypatch.delenv("DASHSCOPE_API_KEY")
    with pytest.raises(InputError, match="DASHSCOPE_API_KEY"):
        load("qwen:qwen-plus").score(make_pairs(1))


def test_a_local_server_needs_no_key(provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert load("openai:m").score(make_pairs(1)).predicted == [1]


@pytest.mark.parametrize(
    ("status", "code", "message", "action"),
    [
        (429, "Throttling.RateQuota", "", Action.SLOW_DOWN),
        (429, "Throttling.BurstRate", "", Action.SLOW_DOWN),
        (429, "Throttling.AllocationQuota", "Allocated quota exceeded", Action.SLOW_DOWN),
        (429, "Throttling.AllocationQuota", "Free allocated quota exceeded", Action.STOP),
        (429, "CommodityNotPurchased", "", Action.STOP),
        (429, "PrepaidBillOverdue", "", Action.STOP),
        (500, "InternalError.Timeout", "", Action.RETRY),
        (500, "InternalError.Algo.DataInspectionFailed", "", Action.FAIL_ROW),
        (500, "RequestTimeOut", "", Action.RETRY),
        (400, "invalid_parameter_error", "Range of input length should be [1, 9]", Action.FAIL_ROW),
        (400, "InvalidParameter", "temperature is wrong", Action.REJECT),
        (400, "", "This model's maximum context length is 2048 tokens.", Action.FAIL_ROW),
        (403, "Model.AccessDenied", "", Action.STOP),
        (403, "AllocationQuota.FreeTierOnly", "", Action.STOP),
        (404, "ModelNotFound", "", Action.REJECT),
    ],
)
def test_errors_are_classified_by_code_then_message_then_status(status, code, message, action):
    assert classify(status, code, message) is action


@pytest.mark.parametrize(("code", "start"), [(400, "400"), ("400", "400"), (None, "400"), ("Bad", "400 Bad")])
def test_an_error_gives_its_status_once(code, start):
    assert str(provider_error(400, code, "Too long.", {})) == f"{start}: Too long."


def test_at_openai_insufficient_quota_is_final():
    assert classify(429, "insufficient_quota", "", quota_is_final=True) is Action.STOP


def test_show_prompt_is_exactly_what_is_sent(provider, cli, tmp_path):
    spec = f"openai:m,examples={write_pairs(tmp_path / 'examples.jsonl', make_pairs(6))},shots=2"
    result = cli("match", spec, "a red sofa", "my sofa", "--show-prompt")
    sent = "\n".join(f"[{each['role']}]\n{each['content']}" for each in provider.requests[0]["messages"])
    assert result.out.startswith(f"{sent}\n\n")
    assert '"predicted": 1' in result.out


def test_swap_averages_both_orders(provider):
    provider.behave = lambda body: with_logprobs(body, 0.9 if pairs_in(body)[0][0].startswith("my") else 0.7)
    assert load("openai:m,swap=true").score(make_pairs(2)).scores == pytest.approx([0.8, 0.2])
    assert provider.billed == 4


def test_the_reason_is_kept(provider):
    answer = api.match("openai:m,reason=true", "a sofa", "a ladder")
    assert (answer["predicted"], answer["reason"]) == (0, "I compared their last words.")


def test_pack_asks_about_several_pairs_in_a_call(provider, hosted):
    pairs = make_pairs(25)
    assert load(hosted, pack=10).score(pairs).predicted == labels_of(pairs)
    assert sorted(len(pairs_in(body)) for body in provider.requests) == [5, 10, 10]
    assert load(hosted, pack=10).score(pairs[::-2]).usage.calls == 0


@pytest.mark.parametrize(
    "spoil", [lambda body: completion(body, "1. Yes"), lambda body: Refusal(400, "data_inspection_failed")]
)
def test_a_pack_that_does_not_line_up_is_asked_pair_by_pair(provider, spoil):
    provider.behave = lambda body: spoil(body) if len(pairs_in(body)) > 1 else None
    pairs = make_pairs(4)
    for _ in range(2):
        assert load("openai:m,pack=4").score(pairs).predicted == labels_of(pairs)
    assert [len(pairs_in(body)) for body in provider.requests] == [4, 1, 1, 1, 1]


def test_a_saved_folder_reaches_its_own_address_only_if_the_user_names_it(provider, monkeypatch, tmp_path):
    load("openai:m", base_url=provider.url).save(tmp_path / "theirs")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        load(tmp_path / "theirs").score(make_pairs(1))
    assert not provider.requests
    assert load(tmp_path / "theirs", base_url=provider.url).score(make_pairs(1)).predicted == [1]
