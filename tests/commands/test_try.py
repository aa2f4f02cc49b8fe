import json
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from pairwright.api import Columns
from pairwright.prompt_search.trials import Dev, Trials
from tests.annotate.support import read_csv
from tests.loopback.model import completion, pairs_in
from tests.loopback.unstated_rule import RULE, Simulated, pairs_with_toys
from tests.support import labels_of, make_pairs, write_jsonl, write_pairs

DEV = pairs_with_toys(150)
FIRST = api.show_prompt("same_meaning_en")["same_meaning_en"]
SPEC = "qwen:qwen-plus"


def edit(*rules):
    Path("mine.jinja").write_text(
        FIRST.replace("{{ reply_format }}", "\n".join([*rules, "{{ reply_format }}"])), encoding="utf-8"
    )


def try_it(spec=SPEC, dev="dev.jsonl", **options):
    return api.try_prompt(spec, dev, prompt="mine.jinja", output="trials", **options)


def asked(provider):
    return {pairs_in(body)[0][0] for body in provider.requests}


@pytest.fixture(autouse=True)
def first_prompt(provider):
    provider.behave = Simulated()
    write_pairs(Path("dev.jsonl"), DEV)
    edit()


def test_an_edit_shows_what_it_fixed_and_broke_with_the_reasons(provider, cli):
    command = ("prompts", "try", SPEC, "dev.jsonl", "--prompt", "mine.jinja", "-o", "trials")
    first = cli(*command)
    assert first.code == 0 and "I compared their last words." in first.out
    shown = [pair for pair in DEV if pair.text_a in asked(provider)]
    toys = [p for p in shown if "toy" in p.text_b and p.text_a.split()[-1] in p.text_b]
    large = [p for p in shown if "large" in p.text_b and p.label]
    assert len(shown) == 100 and provider.billed == 100 + len(toys)

    edit(RULE, RULE.replace("toy", "large"))
    second = cli(*command)
    assert f"it fixed {len(toys)} and broke {len(large)}." in second.out
    report = json.loads(Path("trials/report.json").read_bytes())
    for listed, pairs, reason in (("fixed", toys, "One is a toy."), ("broken", large, "One is a large.")):
        found = {row["text_a"]: row["reason"] for row in report[f"{listed}_pairs"]}
        assert found == {pair.text_a: reason for pair in pairs}
    row = report["versions"][1]
    low, high = row["intervals"]["accuracy"]
    assert (
        low < row["metrics"]["accuracy"] == pytest.approx(1 - len(large) / 100)
        and row["metrics"]["accuracy"] < high
    )
    assert "One is a toy." in Path("trials/report.html").read_text(encoding="utf-8")


def test_the_cost_of_a_million_leaves_out_the_reasons(provider):
    cost = try_it(f"{SPEC},price_in=1,price_out=10")["versions"][0]["cost_per_million"]
    plain = [body for body in provider.requests if "reason" not in body["messages"][0]["content"]]
    assert cost == pytest.approx(
        sum(completion(b, "Yes")["usage"]["prompt_tokens"] + 10 for b in plain) / 100
    )


def test_it_tells_a_gain_from_chance(provider):
    provider.behave = Simulated(slips=0.02)
    try_it()
    edit("Look closely.")
    assert "may be chance" in try_it()["sentence"]
    edit(RULE)
    assert "The gain is more than chance" in try_it()["sentence"]
    edit()
    assert "The loss is more than chance" in try_it()["sentence"]


def test_an_unchanged_or_restored_prompt_costs_nothing_and_no_edit_is_lost(provider):
    try_it()
    edit(RULE)
    second, billed = try_it(), provider.billed
    assert try_it()["versions"] == second["versions"]
    edit("This was never tried.")
    restored = try_it(restore=1)["versions"]
    assert provider.billed == billed and restored[2]["metrics"] == restored[0]["metrics"]
    assert Path("mine.jinja").read_text(encoding="utf-8") == FIRST
    assert RULE in Path("trials/versions/2.jinja").read_text(encoding="utf-8")
    assert "never tried" in Path("trials/versions/untried.jinja").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no version 9"):
        try_it(restore=9)


def test_held_out_pairs_stay_unseen_until_asked_for_also_when_dev_grows(provider):
    try_it()
    unseen = {pair.text_a for pair in DEV} - asked(provider)
    write_pairs(Path("dev.jsonl"), [*pairs_with_toys(30, start=500), *reversed(DEV)])
    edit(RULE)
    assert try_it()["pairs"] == {"shown": 120, "held_out": 60, "examples": 0, "corrected": 0}
    assert len(unseen) == 50 and not unseen & asked(provider)
    report = try_it(held_out=True)
    before, after = (row["held_out"]["metrics"]["accuracy"] for row in report["versions"])
    assert before < after == 1 and "more than chance" in report["held_out_sentence"]
    assert not any(text in Path("trials/report.md").read_text(encoding="utf-8") for text in unseen)


def test_the_folder_is_the_last_version_as_a_matcher():
    try_it()
    edit(RULE)
    try_it()
    new = pairs_with_toys(30, start=900)
    assert load("trials").score(new).predicted == labels_of(new)


def test_tuning_the_folder_keeps_its_examples_corrections_and_held_out_pairs(provider):
    try_it()
    trials = Trials(Path("trials"), Dev("dev", DEV), None, None)
    example, *others = trials.mistakes(trials.version(1))
    shown, seen = trials.shown[example].text_a, asked(provider)
    trials.choose_examples([example])
    for key in others:
        trials.correct(key, 1)
    try_it()
    provider.requests.clear()
    report = api.tune_prompt("trials", "dev.jsonl", output="tuned", rewrite=1)
    assert report["variants"][0]["accuracy"] == 1 and report["pairs"]["tuning"] == 99
    assert asked(provider) == {pair.text_a for pair in DEV} - seen
    assert [pair.text_a for pair in load("tuned").examples] == [shown]


def test_another_model_is_another_version(provider):
    try_it()
    report = try_it("openai:m,base_url=" + provider.url)
    assert [row["model"] for row in report["versions"]] == [SPEC, "openai:m"]
    assert provider.origin not in Path("trials/report.html").read_text(encoding="utf-8")


def test_a_dry_run_sends_and_writes_nothing_and_a_budget_holds(provider, cli):
    command = ("prompts", "try", f"{SPEC},price_in=1,price_out=1", "dev.jsonl", "--prompt", "mine.jinja")
    dry = cli(*command, "--dry-run")
    assert dry.code == 0 and "calls          200" in dry.out and not provider.requests
    assert cli(*command, "-o", "trials", "--budget", 0.004).code == 3
    assert 0 < provider.bill(1, 1) <= 0.004
    assert "has not answered" in Path("trials/report.md").read_text(encoding="utf-8")
    assert cli(*command, "-o", "trials").code == 0
    assert len({json.dumps(body) for body in provider.requests}) == len(provider.requests)
    assert len(json.loads(Path("trials/report.json").read_bytes())["versions"]) == 1


def test_a_faulty_template_names_its_line_and_adds_no_version(provider):
    edit("{{ txt_a }}")
    with pytest.raises(InputError, match=r"mine\.jinja, line 5: .*txt_a"):
        try_it()
    assert not provider.requests and not Path("trials/trials.json").exists()


def test_a_failed_pair_counts_as_wrong(provider):
    provider.behave = lambda body: completion(body, "Hard to say.") if "order 1" in str(body) else None
    row = try_it(dev=make_pairs(20))["versions"][0]
    assert (row["failed"], row["metrics"]["accuracy"]) == (11, pytest.approx(9 / 20))


@pytest.mark.parametrize(
    ("prompt", "labels", "replies", "metric"),
    [
        ("similarity", [0, 2, 5], ["0", "2", "5"], "spearman"),
        (
            "nli",
            ["entailment", "neutral", "contradiction"],
            ["Entailment", "Neutral", "Contradiction"],
            "accuracy",
        ),
    ],
)
def test_grades_and_classes(provider, prompt, labels, replies, metric):
    provider.behave = lambda body: completion(body, replies[int(pairs_in(body)[0][0].split()[1]) % 3])
    rows = [
        {"text_a": p.text_a, "text_b": p.text_b, "label": labels[n % 3]} for n, p in enumerate(make_pairs(45))
    ]
    write_jsonl(Path("dev.jsonl"), rows)
    columns = Columns(scale=(0, 5) if metric == "spearman" else None)
    report = api.try_prompt(SPEC, "dev.jsonl", prompt=prompt, output="trials", held_out=True, columns=columns)
    assert report["versions"][0]["metrics"][metric] == pytest.approx(1)
    assert (report["metric"] == "spearman") == (metric == "spearman")


def test_records_reach_the_template_and_the_saved_matcher(provider, cli):
    provider.behave = lambda body: None
    rows = [{"name_left": p.text_a, "name_right": p.text_b, "label": p.label} for p in make_pairs(12)]
    Path("mine.jinja").write_text("A: {{ record_a.name }}\nB: {{ record_b.name }}\nSame? Yes or No.")
    write_jsonl(Path("records.jsonl"), rows)
    words = ("prompts", "try", SPEC, "records.jsonl", "--prompt", "mine.jinja", "--fields", "name")
    assert "1.000" in cli(*words, "-o", "trials").out
    assert cli("label", "trials", "records.jsonl", "-o", "out.csv").code == 0
    assert [int(row["predicted"]) for row in read_csv("out.csv")] == [row["label"] for row in rows]
