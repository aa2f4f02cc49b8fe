"""What particular providers take and refuse, replayed by the loopback server."""

import os

import pytest

from pairwright import InputError, StoppedEarly, load
from tests.loopback.model import completion, with_logprobs
from tests.loopback.server import Provider, Refusal
from tests.support import labels_of, make_pairs

PAIRS = make_pairs(4)


def thinks(body):
    return completion(body, "", message={"reasoning_content": "Hmm"}, finish_reason="length")


def gpt_5_mini(body):
    for name in ("chat_template_kwargs", "thinking"):
        if name in body:
            return Refusal(400, "unknown_parameter", f"Unknown parameter: '{name}'.")
    if "max_tokens" in body:
        return Refusal(
            400, "unsupported_parameter", "'max_tokens' is not supported. Use 'max_completion_tokens'."
        )
    if "temperature" in body:
        return Refusal(400, "unsupported_value", "'temperature' does not support 0 with this model.")
    if body.get("logprobs"):
        return Refusal(403, "", "You are not allowed to request logprobs from this model")
    if body.get("reasoning_effort") == "none":
        return Refusal(
            400, "unsupported_value", "'none' is not supported. Supported values are: 'minimal', 'low'."
        )
    return None if body.get("reasoning_effort") == "minimal" else thinks(body)


def gpt_4o_mini(body):
    unknown = Refusal(400, "", "Unrecognized request argument supplied: reasoning_effort")
    return unknown if "reasoning_effort" in body else with_logprobs(body)


SERVERS = {
    "ollama": lambda body: None if body.get("reasoning_effort") == "none" else thinks(body),
    "deepseek": lambda body: None if body.get("thinking") == {"type": "disabled"} else thinks(body),
    "gpt-5-mini": gpt_5_mini,
    "gpt-4o-mini": gpt_4o_mini,
    "silent about logprobs": lambda body: Refusal(400, "") if "logprobs" in body else None,
    "silent about thinking": lambda body: Refusal(422, "") if "thinking" in body else None,
}


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("server", SERVERS.values(), ids=SERVERS)
def test_a_model_works_without_options(provider, server, batch):
    provider.behave = server
    assert load("openai:m", batch=batch).score(PAIRS).predicted == labels_of(PAIRS)
    assert len(provider.batches.jobs) == batch


@pytest.mark.parametrize(("tokens", "effort"), [(500, "low"), (8000, "medium")])
def test_thinking_is_switched_on_where_it_is_off_by_default(provider, tokens, effort):
    refusal = Refusal(400, "unsupported_value", "'temperature' needs reasoning_effort to be 'none'.")
    provider.behave = lambda body: refusal if "temperature" in body else None
    assert load("openai:m", thinking=tokens).score(PAIRS).predicted == labels_of(PAIRS)
    sent = provider.requests[-1]
    assert (sent["reasoning_effort"], sent["thinking"]) == (effort, {"type": "enabled"})
    assert sent["chat_template_kwargs"] == {"enable_thinking": True}


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ("qwen:qwen-plus,region=us-east-1", "no batch jobs in us-east-1"),
        ("qwen:unlisted,region=eu-central-1", "no batch jobs in eu-central-1"),
        ("qwen:qwen-flash,region=ap-southeast-1", "no batch jobs for qwen-flash in ap-southeast-1"),
    ],
)
def test_batch_is_refused_before_any_call_where_dashscope_has_none(provider, spec, fault):
    with pytest.raises(InputError, match=fault):
        load(spec, batch=True).score(PAIRS)
    assert not provider.paths
    assert load(spec).score(PAIRS).predicted == labels_of(PAIRS)


def test_extra_body_is_sent_saved_and_part_of_the_question(provider, hosted):
    load(hosted).score(PAIRS[:1])
    load(hosted + ',extra_body={"min_p": 0.5, "temperature": null}').save("saved")
    load("saved").score(PAIRS[:1])
    assert (provider.requests[1]["min_p"], "temperature" in provider.requests[1]) == (0.5, False)


@pytest.mark.parametrize("value", ["{", "[1]", '{"n": 9}'])
def test_a_bad_extra_body_is_refused(value):
    with pytest.raises(InputError, match="extra_body"):
        load(f"openai:m,extra_body={value}")


def test_a_notice_names_a_model_with_log_probabilities(provider, cli):
    assert "qwen-plus-2025-12-01" in cli("match", "qwen:qwen-plus", "a sofa", "my sofa").err
    assert "log-prob" not in cli("match", "qwen:qwen-plus,logprobs=false", "a sofa", "my sofa").err


def test_jobs_shrink_to_the_providers_queue_and_go_one_after_another(provider):
    def validate(requests):
        queued = [job for job in provider.batches.jobs.values() if job["status"] == "in_progress"]
        if sum(len(provider.batches.requests_of(job)) for job in queued) > 6:
            return [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}]

    provider.batches.validate = validate
    assert not any(load("openai:m,batch=true").score(make_pairs(21)).errors)
    assert not any(load("openai:m,batch=true,job_size=6").score(make_pairs(10, start=50)).errors)
    assert provider.batches.sizes() == [20, 10, 5, 5, 5, 5, 6, 3]


def test_a_queue_that_takes_nothing_stops_the_run(provider):
    provider.batches.validate = lambda requests: [{"code": "token_limit_exceeded", "message": "Full."}]
    with pytest.raises(StoppedEarly, match="token_limit_exceeded"):
        load("openai:m,batch=true").score(PAIRS)


def test_a_line_that_fails_a_whole_job_is_left_out(provider):
    provider.batches.validate = lambda requests: [
        {"code": "invalid_request", "message": "Bad line.", "line": line}
        for line, request in enumerate(requests, 1)
        if "order 2 " in str(request)
    ]
    assert load("openai:m,batch=true").score(PAIRS).predicted == [1, 0, None, 0]


@pytest.mark.parametrize("region", ["eu-central-1", "ap-northeast-1"])
def test_a_region_without_a_shared_host_needs_a_workspace(region):
    with pytest.raises(InputError, match="workspace="):
        load("qwen:qwen-plus", region=region).score(PAIRS)


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_is_named_unless_it_does_not_apply(provider, hosted, monkeypatch, scheme):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Provider() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.origin.replace("http", scheme))
        with pytest.raises(InputError, match="ALL_PROXY"):
            load(hosted).score(PAIRS)
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        load(hosted).score(PAIRS[:1])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        load(hosted).score(PAIRS)
    assert (proxy.billed, provider.billed) == (1, 3)
