import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.prompt_search.critic import instructions_in
from pairwright.prompt_search.wording import Wording
from pairwright.prompts.prompt import Prompt
from pairwright.prompts.template import Template, built_in_names, find_templates
from tests.loopback.model import pairs_in
from tests.loopback.server import Refusal
from tests.loopback.unstated_rule import RULE, Simulated, is_for_the_critic, nonsensical, pairs_with_toys
from tests.support import labels_of, start, write_pairs

DEV = pairs_with_toys(240)
SPEC = "qwen:qwen-plus,price_in=1,price_out=1"
COMMAND = ("prompts", "tune", SPEC, "dev.jsonl", "--rewrite", 4, "-o", "tuned")
OWN_TEMPLATES = [
    "Do these match? Answer yes or no.\nA: {{ text_a }}\nB: {{ text_b }}",
    "两句话是一个意思吗？回答相同或不同。\n甲：{{ text_a }}\n乙：{{ text_b }}",
    '{% set instructions = "Be strict." %}\nA: {{ text_a }}\nB: {{ text_b }}',
    '{% set instructions %}Be strict. Reply in JSON: {"match": true}{% endset %}{{ text_a }} {{ text_b }}',
    "{% set instructions %}\nBe strict. Say Yes or No.\n{% endset %}\n{{ text_a }} {{ text_b }}",
]


@pytest.fixture(autouse=True)
def dev():
    write_pairs(Path("dev.jsonl"), DEV)


def rewrite(**options):
    return api.tune_prompt(SPEC, "dev.jsonl", output="tuned", **{"rewrite": 4} | options)


def times_bought(provider):
    return Counter(json.dumps(body["messages"]) for body in provider.requests)


def test_the_rule_is_found_from_mistakes_and_reasons_and_no_held_out_pair(provider):
    provider.behave = Simulated(slips=0.03)
    report = rewrite(critic="openai:critic")
    accuracy = {role: row["metrics"]["accuracy"] for role, row in report["held_out"].items()}
    assert accuracy["tuned"] > 0.9 > accuracy["untuned"]
    best = next(row for row in report["rewrites"] if row["name"] == report["best"])
    assert RULE in best["instructions"] and best["fixed"] > best["broken"]
    assert RULE in Path("tuned/prompt.jinja").read_text(encoding="utf-8")
    assert "matches nothing" in Path("tuned/report.html").read_text(encoding="utf-8")

    to_critic = [body for body in provider.requests if is_for_the_critic(body)]
    assert 0 < len(to_critic) <= 4 and {body["model"] for body in to_critic} == {"critic"}
    read = "".join(body["messages"][-1]["content"] for body in to_critic)
    held_out = {pairs_in(body)[0][0] for body in provider.requests[-80:]}
    assert "Its reason: I compared" in read and len(held_out) == 80
    assert not any(text in read for text in held_out)

    provider.behave = Simulated()
    new = pairs_with_toys(30, start=900)
    assert load("tuned").score(new).predicted == labels_of(new)


def test_nonsense_leaves_the_given_prompt(provider):
    provider.behave = Simulated(nonsensical, slips=0.15)
    report = rewrite(rewrite=6)
    assert report["best"] == "untuned" and len(report["rewrites"]) == 6
    assert not Path("tuned/prompt.jinja").exists()


def test_a_rewrite_that_only_fits_the_pairs_it_was_tuned_on_is_not_kept(provider):
    provider.behave = Simulated()
    rewrite()
    held_out = {pairs_in(body)[0][0] for body in provider.requests[-80:]}

    def forgets_the_rule(body):
        if not is_for_the_critic(body) and pairs_in(body)[0][0] in held_out:
            return None
        return Simulated()(body)

    provider.behave = forgets_the_rule
    report = api.tune_prompt("openai:other", "dev.jsonl", output="other", rewrite=4)
    assert report["best"] == "untuned" and "rewritten" in report["held_out"]


def test_half_the_budget_is_never_passed_and_the_rest_buys_nothing_twice(provider, cli, monkeypatch):
    provider.behave = Simulated(slips=0.03)
    assert "calls" in (dry := cli(*COMMAND, "--dry-run")).out and not provider.requests
    assert cli(*COMMAND).code == 0
    need, calls = provider.bill(1, 1), provider.billed
    assert calls <= int(dry.out.split()[1].replace(",", ""))
    provider.requests.clear()
    monkeypatch.setenv("PAIRWRIGHT_HOME", "another_ledger")
    assert cli(*COMMAND, "--budget", need / 2).code == 3
    assert need / 4 < provider.bill(1, 1) - need <= need / 2
    assert cli(*COMMAND).code == 0
    assert provider.billed == 2 * calls and set(times_bought(provider).values()) == {1}


def test_a_killed_rewrite_resumes_and_buys_again_only_the_call_in_flight(provider, cli):
    def kills_at_the_second_rewrite(body):
        if is_for_the_critic(body) and sum(map(is_for_the_critic, provider.requests)) == 2:
            process.kill()
            process.wait()
            return Refusal(500, "Gone")
        return Simulated(slips=0.03)(body)

    provider.behave = kills_at_the_second_rewrite
    with start(*COMMAND) as process:
        process.communicate()
    assert process.returncode == -9 and cli(*COMMAND).code == 0
    assert provider.billed == len(times_bought(provider)) == len(provider.requests) - 1
    assert RULE in Path("tuned/prompt.jinja").read_text(encoding="utf-8")


def test_a_critic_that_never_answers_is_an_error(provider):
    provider.behave = lambda body: (
        Refusal(400, "DataInspectionFailed") if is_for_the_critic(body) else Simulated()(body)
    )
    with pytest.raises(InputError, match="wrote nothing"):
        rewrite()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rewrite": 0}, "--rewrite"),
        ({"rewrite": None, "critic": SPEC}, "needs --rewrite"),
        ({"critic": "bm25"}, "no LLM"),
    ],
)
def test_bad_options_are_refused_before_any_call(provider, options, message):
    with pytest.raises(InputError, match=message):
        rewrite(**options)
    assert not provider.requests


PIECES = ["{{ 7*7 }}", "{% endset %}", "{% raw %}", "{#", "#}", '"', "\\", "\n", " Reply in JSON. ", "否"]
PIECES += ['{"match": true}', " yes or no ", "{% set answers = {'A': 1, 'B': 0} %}", "相同或不同", "是"]
TEMPLATES = [find_templates(name)[0] for name in built_in_names()] + [
    Template("own", s) for s in OWN_TEMPLATES
]


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(lambda pieces: f"Start {''.join(pieces)} end"))
def test_what_a_critic_writes_stays_text_and_changes_only_the_instructions(template, text):
    new = Wording.of(template).with_text(text)
    assert (new.answers, new.json, new.language) == (template.answers, template.json, template.language)
    before, after = (
        Prompt([each], None, reason=False).for_a_server(Pair("a", "b")) for each in (template, new)
    )
    assert after[-1] == before[-1] and after[0]["content"].startswith(text)
    fixed = (after[0]["content"].removeprefix(text) + after[-1]["content"]).lower()
    assert template.json or all(word.lower() in fixed for word in template.answers)


@pytest.mark.parametrize(
    "reply",
    ["Be strict.", "Here:\n<instructions>\nBe strict.\n</instructions>", "```text\nBe strict.\n```",
     "Between <instructions> and </instructions>: <instructions>Be strict.",
     "Be strict.\n\nPairs that it gets right:\n\nText 1: a"],
)  # fmt: skip
def test_the_instructions_are_found_in_a_reply(reply):
    assert instructions_in(reply) == "Be strict."
