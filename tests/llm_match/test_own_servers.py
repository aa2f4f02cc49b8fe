"""A tuned LLM on the user's server, and what Ollama and llama.cpp do differently. None of it needs torch."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, StoppedEarly, api, load
from pairwright.llm_match.providers.served import model_name
from tests.loopback.model import completion, pairs_in, with_logprobs
from tests.loopback.own_servers import LlamaCpp, Ollama, tokens_in
from tests.support import labels_of, make_pairs, write_pairs

STORED = Path(__file__).parents[1] / "stored"
TEMPLATE = "{% set instructions %}Our own rule.{% endset %}\nOurs: {{ text_a }}\nTheirs: {{ text_b }}"
PAIRS = make_pairs(4)


def write_tuned(name="tuned", template=TEMPLATE, **changes):
    """An adapter of an earlier release, without its base model."""
    folder = Path(shutil.copytree(STORED / "release_18f2c4b" / "lora", name))
    manifest = json.loads((folder / "matcher.json").read_bytes())
    curve = {"slope": 2.0, "intercept": 0.0, "on_log_odds": True}
    manifest |= {"model": "gone", "threshold": 0.9, "calibration": curve, "options": {"rank": 2}} | changes
    (folder / "matcher.json").write_text(json.dumps(manifest))
    (folder / "prompt.json").write_text(json.dumps({"templates": [template], "examples": []}))
    return folder


def test_the_saved_prompt_threshold_and_calibration_apply(provider):
    provider.behave = with_logprobs
    scores = load(f"{write_tuned()},base_url={provider.url}").score(PAIRS[:2])
    assert scores.scores == pytest.approx([0.8, 0.2])
    assert scores.predicted == [0, 0]
    assert scores.probabilities[:, 1] == pytest.approx([16 / 17, 1 / 17])
    assert (provider.requests[0]["model"], provider.requests[0]["max_tokens"]) == ("tuned", 1)
    assert provider.requests[0]["messages"] == [
        {"role": "system", "content": "Our own rule.\nReply with one word: Yes or No."},
        {"role": "user", "content": f"Ours: {PAIRS[0].text_a}\nTheirs: {PAIRS[0].text_b}"},
    ]


def test_it_loads_neither_torch_nor_transformers(provider):
    provider.behave = with_logprobs
    code = (
        f"import sys, pairwright; served = pairwright.load('{write_tuned()},base_url={provider.url}');"
        "served.score([('a', 'b')]);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert provider.billed == 1


@pytest.mark.parametrize("said", ["No", "The"])
def test_the_score_does_not_depend_on_the_token_that_the_server_went_on_with(provider, said):
    top = {"The": 0.5, "Yes": 0.25, " yes": 0.05, "No": 0.1}
    provider.behave = lambda body: completion(body, said, top=top, finish_reason="length")
    assert load(write_tuned(), base_url=provider.url).score(PAIRS[:1]).scores == pytest.approx([0.75])


def test_an_answer_word_that_starts_with_half_a_character_is_read_from_the_reply(provider, cli):
    """llama.cpp lists such a token as empty."""

    def behave(body):
        reply = completion(body, "", top={"": 0.6, "The": 0.1})
        reply["choices"][0]["message"]["content"] = "Yes"
        return reply

    provider.behave = behave
    result = cli("match", f"{write_tuned()},base_url={provider.url}", "a sofa", "my sofa")
    assert json.loads(result.out)["score"] == 1 and "so they score 0 or 1" in result.err


def test_a_template_that_speaks_of_json_is_asked_as_in_training(provider):
    provider.behave = with_logprobs
    folder = write_tuned(
        template=TEMPLATE.replace("Our own rule.", 'Reply in JSON: {"match": "Yes" or "No"}')
    )
    served = load(folder, base_url=provider.url)
    assert served.templates[0].json and served.score(PAIRS[:1]).scores == pytest.approx([0.8])
    assert "response_format" not in provider.requests[0]
    assert "JSON object alone" not in str(provider.requests[0]["messages"])


def test_typed_records_and_rules_are_read_as_by_the_original(provider):
    provider.behave = lambda body: completion(body, "Yes", top={"Yes": 0.95, "No": 0.05})
    rules = {
        "format_version": 3,
        "never_match": [["red", "blue"]],
        "trained_on": {"fields": ["name", "colour"]},
    }
    served = load(write_tuned(**rules), base_url=provider.url)
    sofa = json.dumps({"name": "sofa", "colour": "red"})
    assert served.score([(sofa, sofa), (sofa, sofa.replace("red", "blue"))]).predicted == [1, 0]
    assert "{" not in provider.requests[0]["messages"][-1]["content"]


def test_a_long_text_is_cut_to_the_saved_length_and_counted(provider, cli):
    provider.behave = with_logprobs
    pairs = write_pairs(Path("pairs.jsonl"), [Pair("long " * 500, "my sofa"), PAIRS[0]], labelled=False)
    spec = f"{write_tuned(options={'max_length': 100})},base_url={provider.url}"
    assert "1 of 2 pairs was cut" in cli("label", spec, pairs, "-o", "out.jsonl").err
    assert 40 < max(pairs_in(body)[0][0].count("long") for body in provider.requests) < 92


@pytest.mark.parametrize("listed", ["my-model:latest", "My Model", "/srv/models/My Model/", "my-model.gguf"])
def test_the_model_is_found_under_the_name_that_each_server_gives_it(provider, listed):
    provider.behave, provider.models = with_logprobs, [{"id": "base"}, {"id": listed}]
    load(write_tuned("My Model"), base_url=provider.url).score(PAIRS[:1])
    assert provider.requests[0]["model"] == listed


def test_a_servers_only_model_is_not_taken_for_the_tuned_one(provider):
    url = LlamaCpp(provider, "base.gguf", 100).url
    with pytest.raises(InputError, match=r"no model named tuned\. It has base\.gguf\. .* model=NAME"):
        load(write_tuned(), base_url=url).score(PAIRS)
    assert provider.requests == []
    assert load("tuned,model=base.gguf", base_url=url).score(PAIRS).errors == [None] * 4


@given(st.text())
def test_any_folder_has_a_name_that_ollama_takes(name):
    assert re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,79}", model_name(name))


def test_answers_are_reused_until_the_model_is_another(provider):
    ollama = Ollama(provider, "tuned", 100)

    def calls():
        return load("tuned", base_url=ollama.url).score(PAIRS).usage.calls

    write_tuned()
    assert [calls(), calls()] == [4, 0]
    ollama.create(at=2)
    assert [calls(), calls()] == [4, 0]
    shutil.rmtree("tuned")
    write_tuned(trained_on={"pairs": 5, "seconds": 1.5})
    assert calls() == 4
    LlamaCpp(provider, "tuned.gguf", 100)
    assert calls() == 4
    provider.models[0]["created"] += 1
    assert calls() == 0
    provider.models[0]["meta"]["size"] //= 2
    assert calls() == 4


def test_a_saved_one_sends_nothing_until_the_address_is_named_again(provider):
    url = Ollama(provider, "tuned", 100).url
    dev = write_pairs(Path("dev.jsonl"), make_pairs(24))
    trained = api.train(f"{write_tuned()},base_url={url}", dev, output="served")
    assert trained.threshold == pytest.approx(0.5)
    sent = provider.paths.total()
    with pytest.raises(InputError, match="an address that only the folder names"):
        load("served").score(PAIRS)
    assert api.estimate(f"served,base_url={url}", make_pairs(3, start=50)).calls == 3
    assert provider.paths.total() == sent
    assert load("served", base_url=url).score(make_pairs(24)).usage.reused == 24


def test_a_folder_of_the_first_version_keeps_its_name_threshold_and_prompt(provider):
    provider.behave = with_logprobs
    served = load(STORED / "served_1", base_url=provider.url)
    assert served.score(PAIRS[:2]).predicted == [1, 0]
    assert (provider.requests[0]["model"], served.threshold) == ("tuned", pytest.approx(0.768, abs=0.001))
    assert "mean the same" in provider.requests[0]["messages"][0]["content"]


def test_a_server_that_is_down_stops_the_run(provider):
    with type(provider)() as gone:
        url = gone.url
    with pytest.raises(StoppedEarly, match="Cannot reach tuned"):
        load(write_tuned(), base_url=url).score(PAIRS)


@pytest.mark.parametrize("option", ["pack=2", "reason=true", "logprobs=false"])
def test_what_it_has_not_learned_is_refused(provider, option):
    with pytest.raises(InputError, match="probability of its answer word"):
        load(f"{write_tuned()},base_url={provider.url},{option}")


def test_a_prompt_that_ollama_cuts_by_a_little_gets_no_label(provider):
    long = Pair("long " * 100, "sofa")
    ollama = Ollama(provider, "m", tokens_in(load("openai:m").prompt.messages(long)) - 1)
    scores = load("openai:m", base_url=ollama.url).score([PAIRS[0], long, PAIRS[1]])
    assert scores.predicted == [1, None, 0]
    assert f"context of {ollama.context}" in scores.errors[1] and "OLLAMA_CONTEXT_LENGTH" in scores.errors[1]
    assert ollama.native_calls == 1


def test_a_prompt_whose_examples_ollama_drops_gets_no_label(provider):
    examples = [Pair(f"example {number} " * 20, "sofa", number % 2) for number in range(4)]
    spec = f"openai:m,examples={write_pairs(Path('examples.jsonl'), examples)}"
    pairs = [PAIRS[0], Pair("long " * 30, "sofa")]
    ollama = Ollama(provider, "m", tokens_in(load(spec).prompt.messages(pairs[1])) - 1)
    assert load(spec, base_url=ollama.url).score(pairs).predicted == [1, None]


def test_an_ollama_behind_a_proxy_still_answers(provider):
    url, provider.ollama = Ollama(provider, "m", 100).url, None
    assert load("openai:m", base_url=url).score(PAIRS).predicted == labels_of(PAIRS)


def test_calls_that_fill_llama_cpps_context_together_are_sent_again_and_fewer_at_once(provider):
    server, pairs = LlamaCpp(provider, "m.gguf", 150), make_pairs(80)
    scores = load("openai:m", base_url=server.url).score([Pair("long " * 150, "sofa"), *pairs])
    assert scores.predicted == [None, *labels_of(pairs)]
    assert "exceeds the available context size" in scores.errors[0]
    assert 0 < server.overflows < 10
