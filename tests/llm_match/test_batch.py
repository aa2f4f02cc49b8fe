import pytest

from pairwright import Pair, Run, StoppedEarly, load
from tests.loopback.model import completion, pairs_in
from tests.loopback.server import Refusal
from tests.support import column, labels_of, make_pairs, start, wait_until, write_pairs

SPEC = "qwen:qwen-plus,batch=true"


def test_shuffled_results_are_joined_by_id_at_half_price(provider):
    pairs = [*make_pairs(30), Pair("line\u2028break sofa", "怎么 sofa", 1)] * 2
    scores = load(SPEC).score(pairs)
    assert scores.predicted == labels_of(pairs)
    assert (scores.usage.calls, scores.usage.spent) == (31, pytest.approx(provider.bill(0.8, 2) / 2))
    assert (provider.batches.sizes(), provider.batches.deleted) == ([31], ["file-0"])
    assert not provider.paths


def test_answers_are_shared_with_real_time_calls(provider):
    load("qwen:qwen-plus").score(make_pairs(10))
    load(SPEC).score(make_pairs(25))
    assert load("qwen:qwen-plus").score(make_pairs(25)).usage.calls == 0
    assert provider.batches.sizes() == [15]


def test_jobs_are_split_to_the_providers_limits(provider, monkeypatch):
    monkeypatch.setattr("pairwright.llm_match.providers.batch.tracker.MOST_REQUESTS", 10)
    load(SPEC).score(make_pairs(25))
    assert provider.batches.sizes() == [10, 10, 5]
    monkeypatch.setattr("pairwright.llm_match.providers.batch.tracker.MOST_BYTES", 3000)
    load(SPEC).score(make_pairs(9, start=100))
    later = [provider.batches.files[job["input_file_id"]] for job in provider.batches.jobs.values()][3:]
    assert len(later) > 1 and all(len(content) <= 3000 for content in later)


def test_only_what_an_expired_job_left_out_is_submitted_again(provider):
    provider.batches.expire_after = 12
    pairs = make_pairs(20)
    assert load(SPEC).score(pairs).predicted == labels_of(pairs)
    assert provider.batches.sizes() == [20, 8]


def test_a_job_with_only_an_error_file_is_reconciled(provider):
    def behave(body):
        if "order 3 " in pairs_in(body)[0][0]:
            return Refusal(400, "data_inspection_failed")
        return Refusal(500, "InternalError") if len(provider.batches.jobs) == 1 else None

    provider.behave = behave
    scores = load(SPEC).score(make_pairs(5))
    assert scores.predicted == [1, 0, 1, None, 1]
    assert provider.batches.sizes() == [5, 4]


@pytest.mark.parametrize(
    ("refusal", "jobs"), [(Refusal(400, "Arrearage"), 1), (Refusal(500, "InternalError"), 3)]
)
def test_jobs_that_give_nothing_stop_the_run(provider, refusal, jobs):
    provider.behave = lambda body: refusal
    with pytest.raises(StoppedEarly, match=refusal.code):
        load(SPEC).score(make_pairs(3))
    assert len(provider.batches.jobs) == jobs


def test_arrears_that_hit_only_the_jobs_stop_the_run_and_fail_no_row(provider):
    provider.behave = lambda body: Refusal(400, "Arrearage") if provider.billed >= 3 else None
    with pytest.raises(StoppedEarly, match="Arrearage"):
        load("openai:m,batch=true").score(make_pairs(6))
    provider.behave = lambda body: None
    assert not any(load("openai:m,batch=true").score(make_pairs(6)).errors)


def test_a_parameter_that_a_job_refuses_is_settled_by_a_live_call(provider):
    provider.behave = lambda body: Refusal(400, "InvalidParameter", "Bad seed.") if "seed" in body else None
    assert load(SPEC).score(make_pairs(4)).predicted == [1, 0, 1, 0]
    assert provider.batches.sizes() == [4, 3 + 1]  # With a probe.


def test_a_lost_reply_to_the_submission_does_not_submit_twice(provider):
    provider.batches.lose_next_creation = True
    assert load(SPEC).score(make_pairs(4)).predicted == [1, 0, 1, 0]
    assert len(provider.batches.jobs) == 1


def test_a_killed_command_reattaches_to_its_job(provider, cli, tmp_path):
    pairs, out = make_pairs(20), tmp_path / "out.jsonl"
    command = ("label", SPEC, write_pairs(tmp_path / "in.jsonl", pairs), "-o", out)
    provider.batches.paused = True
    process = start(*command)
    wait_until(lambda: provider.batches.jobs)
    process.kill()
    process.communicate()
    with Run() as run:
        assert "batch job" in load("qwen:qwen-plus").score(pairs, run=run).errors[0]
    provider.batches.paused = False
    assert cli(*command).code == 0
    assert (column(out, "predicted"), provider.batches.sizes(), provider.billed) == (
        labels_of(pairs),
        [20],
        20,
    )


def test_packs_go_into_jobs_and_fall_back_to_single_requests(provider):
    provider.behave = lambda body: completion(body, "1. Yes") if len(pairs_in(body)) == 3 else None
    pairs = make_pairs(13)
    assert load(SPEC, pack=5).score(pairs).predicted == labels_of(pairs)
    assert provider.batches.sizes() == [3, 3]
