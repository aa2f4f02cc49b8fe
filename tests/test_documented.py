"""What the manual lists keeps working: the Python API, what a kind may provide, and the commands."""

import inspect
import re
from dataclasses import asdict
from pathlib import Path

import pytest
from typer.main import get_command

from pairwright import Capabilities, InputError, Matcher, Options, Pair, Run, StoppedEarly, api, load
from pairwright.cli import app
from tests.support import make_pairs

# The arguments in their order, and then after a star the keywords.
FUNCTIONS = {
    "match": "matcher text_a text_b * budget",
    "render_prompt": "matcher text_a text_b *",
    "label": "matcher pairs * output budget columns",
    "estimate": "matcher pairs * columns",
    "train": "matcher pairs * output dev pool budget columns",
    "export": "matcher * output dev pool layers",
    "cascade": "student teacher dev * output target budget",
    "distill": "pool * output teacher dev update budget columns",
    "compare": "test matchers * output corpus qrels budget columns",
    "tune_prompt": "matcher dev * output budget",
    "demo": "* output",
    "audit": "files * catalogue columns",
    "annotate": "source * output catalogue sample",
    "mine": "texts catalogue * output",
    "link": "left right * output matcher teacher budget columns",
    "dedup": "texts * output teacher budget columns",
    "cluster": "texts * output",
    "index": "catalogue * output update passages",
    "load_index": "folder *",
    "search": "index queries * output",
    "restore": "folder *",
    "gaps": "index log * output teacher",
    "serve": "served * log budget",
    "list_prompts": "*",
    "show_prompt": "name *",
    "Columns": "* text_a text_b label group id encoding header fields tables",
}
METHODS = {
    "score": "pairs * run",
    "stream": "pairs * run",
    "fit": "pairs * dev run",
    "calibrate": "dev * run",
    "prepare": "sample * train dev test will_fit run",
    "save": "folder *",
    "release": "*",
    "score_batch": "pairs *",
    "learn": "pairs *",
    "write_files": "folder *",
    "read_files": "folder *",
    "check": "sample run *",
}
SPENDS = "--budget --dry-run"
COMMANDS = {
    "": "--version",
    "demo": "-o",
    "match": f"--show-prompt {SPENDS}",
    "label": f"-o {SPENDS}",
    "train": f"-o --dev --pool {SPENDS}",
    "distill": f"-o --teacher --update {SPENDS}",
    "restore": "",
    "export": "-o --dev --pool --layers",
    "cascade": f"-o --target {SPENDS}",
    "compare": f"-o --train --corpus --qrels {SPENDS}",
    "audit": "--catalogue --json",
    "annotate": "-o --catalogue --sample",
    "mine": "-o --fields",
    "index": f"-o --update --passages --faq {SPENDS}",
    "search": f"-o {SPENDS}",
    "gaps": f"-o --teacher {SPENDS}",
    "link": f"-o --teacher {SPENDS}",
    "dedup": f"-o --teacher {SPENDS}",
    "cluster": "-o",
    "serve": "--log --budget",
    "prompts list": "",
    "prompts show": "",
    "prompts tune": f"-o {SPENDS}",
}


def check_signature(function, documented):
    arguments, keywords = (part.split() for part in documented.split("*"))
    signature = inspect.signature(function)
    assert list(signature.parameters)[: len(arguments)] == arguments
    assert set(keywords) <= set(signature.parameters)
    signature.bind_partial(*arguments, **dict.fromkeys(keywords))


def lacks(value, members):
    return [name for name in members.split() if not hasattr(value, name)]


def flags_of(words):
    command = get_command(app)
    for word in words.split():
        command = command.commands[word]
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_its_arguments(name):
    check_signature(getattr(api, name), FUNCTIONS[name])


@pytest.mark.parametrize("name", METHODS)
def test_a_matchers_method_takes_its_arguments(name):
    check_signature(getattr(load("bm25"), name), METHODS[name])


def test_a_matcher_and_its_scores_have_their_members():
    matcher = load("bm25", tokens="char").fit(make_pairs(10))
    assert lacks(matcher, "name threshold calibrated classes capabilities options spec") == []
    assert lacks(matcher, "options_type model_example extra_columns batch_size") == []
    assert lacks(matcher.training, "pairs fields seconds teacher labels labels_cost") == []
    scores = matcher.score(make_pairs(2))
    assert lacks(scores, "scores predicted errors answered probabilities classes extras to_frame") == []
    assert lacks(scores.usage, "calls reused input_tokens output_tokens seconds cost spent currency") == []
    assert isinstance(matcher, Matcher) and isinstance(matcher.options, Options) and Matcher.batch_size == 512


@pytest.mark.parametrize(
    ("spec", "members"),
    [
        ("bi:some-model", "embed embed_queries embed_documents"),
        ("whitening:some-model", "embed embed_queries embed_documents"),
        ("features", "explain"),
        ("auto", "explain"),
    ],
)
def test_a_kind_has_its_further_methods(spec, members):
    assert lacks(load(spec), members) == []


def test_trained_on_is_the_training_record_as_a_dict():
    matcher = load("bm25")
    assert matcher.trained_on == {}
    matcher.fit(make_pairs(10)).save("saved")
    assert type(matcher.trained_on) is dict
    assert (
        matcher.trained_on == load("saved").trained_on == {"pairs": matcher.training.pairs} == {"pairs": 10}
    )


def test_a_clone_is_unfitted_and_keeps_the_other_options():
    clone = load("bm25,k1=2,b=0.5").fit(make_pairs(10)).clone(b=0.1)
    assert (clone.options.k1, clone.options.b, clone.trained_on, clone.calibrated) == (2, 0.1, {}, False)


def test_the_capabilities_have_their_defaults():
    off = ["trains", "learns_classes", "frozen", "gives_probabilities", "costs_money", "uses_prompts"]
    off += ["lexical", "constant", "exportable"]
    on = {"answers_at_once": True, "distributable": True}
    others = {"learns_from": "labels", "scale": None, "accelerators": 0}
    assert asdict(Capabilities()).items() >= (dict.fromkeys(off, False) | on | others).items()


def test_a_pair_and_the_errors_keep_their_form():
    check_signature(Pair, "text_a text_b label * group weight fields record_a record_b graded")
    assert issubclass(InputError, Exception) and issubclass(StoppedEarly, Exception)


def test_a_run_says_why_it_stopped(provider):
    check_signature(Run, "* budget retry_failed retry_bare")
    with Run(budget=0) as run:
        assert (run.stop, run.stopped) == (None, None)
        load("qwen:qwen-plus").score(make_pairs(2), run=run)
    assert (type(run.stopped), run.stop.reason, run.stop.message) == (str, "budget", run.stopped)
    with Run() as run:
        run.stopped = "Enough."
        with pytest.raises(StoppedEarly, match="Enough"):
            run.raise_if_stopped()
    assert run.stop.reason == "requested"


def test_the_results_have_their_members():
    assert lacks(api.label("bm25", make_pairs(2), output="out.csv"), "rows failed usage") == []
    estimate = api.estimate("bm25", make_pairs(2))
    assert type(estimate) is type(api.dry_run(api.label, "bm25", make_pairs(2))) is api.Estimate
    assert lacks(estimate, "calls reused input_tokens output_tokens cost currency seconds basis") == []
    assert api.match("bm25", "my sofa", "a sofa").keys() >= {"score", "predicted", "error"}
    assert api.audit([make_pairs(4)]).keys() >= {"files", "leakage"}


def test_an_index_and_its_answers_have_their_members():
    index = api.index([{"id": "sofa", "text": "about my sofa"}], retriever="bm25", output="index")
    check_signature(index.search, "queries * top run")
    (found,) = index.search(["my sofa"])
    assert lacks(index, "threshold save") == lacks(found, "match score doubtful hits error") == []
    assert lacks(found.hits[0], "key score text entry title") == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_its_flags(command):
    assert set(COMMANDS[command].split()) <= flags_of(command)


def test_each_flag_on_the_page_of_commands_exists():
    page = (Path(__file__).parents[1] / "docs/commands.md").read_text(encoding="utf-8")
    named = set(re.findall(r"(?<![\w#-])--[a-z][a-z-]*", page))
    assert named and named <= {"--help"}.union(*map(flags_of, COMMANDS))
