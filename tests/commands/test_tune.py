import pytest

from pairwright import InputError, api, load
from tests.loopback.model import completion, pairs_in, reply_to
from tests.support import labels_of, make_pairs, write_pairs

DEV = make_pairs(300)


@pytest.fixture
def dev(provider, tmp_path):
    return write_pairs(tmp_path / "dev.jsonl", DEV)


def needs_the_product_template_and_examples(body):
    """Wrong on 6 pairs in 10; on 3 with the right template; on none with examples too."""
    wrong = 6 if "product" not in body["messages"][0]["content"] else 3 * (len(body["messages"]) == 2)
    number = int(pairs_in(body)[0][0].split()[1])
    return completion(body, {"Yes": "No", "No": "Yes"}[reply_to(body)]) if number // 2 % 10 < wrong else None


def test_the_best_variant_is_found_saved_and_measured_on_pairs_it_never_saw(provider, dev):
    provider.behave = needs_the_product_template_and_examples
    report = api.tune_prompt("openai:m", dev, output="tuned", shots=[2])
    assert report["best"] == "same_product_en with 2 fixed examples"
    accuracy = {role: row["metrics"]["accuracy"] for role, row in report["held_out"].items()}
    assert accuracy["tuned"] == 1 and accuracy["untuned"] < 0.6

    variants = {row["name"]: row for row in report["variants"]}
    assert (
        variants["intent_en"]["dropped"] and "same_product_en with 2 examples that it got wrong" in variants
    )
    assert variants[report["best"]]["fixed"] == round((1 - variants["untuned"]["accuracy"]) * 160)
    assert report["calls_saved"] == sum(160 - row["pairs"] for row in variants.values()) > 0
    assert provider.billed == report["calls_in_full"] - report["calls_saved"] + 40 + 2 * 100

    earlier, last = provider.requests[:-200], provider.requests[-200:]
    shown = "".join(message["content"] for body in earlier for message in body["messages"])
    assert not any(pairs_in(body)[0][0] in shown for body in last)
    unseen = make_pairs(20, start=1000)
    assert load("tuned").score(unseen).predicted == labels_of(unseen)


def test_a_prompt_with_examples_from_dev_can_be_used_with_that_dev(provider, dev):
    provider.behave = needs_the_product_template_and_examples
    api.tune_prompt("openai:m", dev, output="tuned", prompts=["same_product"], shots=[2])
    provider.requests.clear()
    report = api.compare(make_pairs(20, start=1000), ["tuned"], dev=dev, output="out")
    assert report["matchers"][0]["metrics"]["accuracy"] == 1 and "own answer" in str(report["notes"])
    assert {len(body["messages"]) for body in provider.requests} == {6}


def test_a_prompt_that_nothing_beats_is_kept(provider, dev):
    report = api.tune_prompt("openai:m,pack=10", dev, output="tuned", prompts=["intent"], shots=[2])
    assert report["best"] == "untuned" and report["sentence"].startswith("No variant beat")


def test_a_lead_of_one_pair_does_not_change_the_prompt(provider, dev):
    seen = []

    def slips_once(body):
        seen.append(body)
        return completion(body, {"Yes": "No", "No": "Yes"}[reply_to(body)]) if body == seen[0] else None

    provider.behave = slips_once
    report = api.tune_prompt("openai:m", dev, output="tuned", prompts=["same_product"], shots=[0])
    assert [row["fixed"] for row in report["variants"]] == [0, 1] and report["best"] == "untuned"


@pytest.mark.parametrize("tuned_before", [False, True])
def test_no_predictions_outlive_the_comparison_that_a_tuning_report_replaces(
    provider, tmp_path, tuned_before
):
    def tune():
        return api.tune_prompt("openai:m", DEV[:60], output="out", prompts=["intent"], shots=[0])

    if tuned_before:
        tune()
    api.compare(DEV[:20], ["tfidf"], output="out")
    assert tune()["sentence"] in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    assert not (tmp_path / "out" / "predictions.parquet").exists()


def test_a_spent_budget_stops_the_tuning_and_the_command_resumes(provider, dev, cli, tmp_path):
    command = ("prompts", "tune", "qwen:qwen-plus", dev, "--prompt", "intent", "--shots", 0, "-o", "tuned")
    assert (cli(*command, "--budget", 0.01).code, (tmp_path / "tuned").exists()) == (3, False)
    assert (cli(*command).code, provider.billed) == (0, 2 * 160 + 100)


@pytest.mark.parametrize(
    ("spec", "count", "options", "message"),
    [
        ("bm25", 100, {}, "no LLM"),
        ("openai:m", 20, {}, "at least 60"),
        ("openai:m", 100, {"shots": [50]}, "--shots"),
        ("openai:m", 100, {"prompts": ["nli"]}, "labels are 1 and 0"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_any_call(provider, tmp_path, spec, count, options, message):
    with pytest.raises(InputError, match=message):
        api.tune_prompt(spec, write_pairs(tmp_path / "dev.jsonl", DEV[:count]), output="tuned", **options)
    assert not provider.requests
