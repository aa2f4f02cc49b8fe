"""A kind in another package is a spec in every command."""

import json
import pickle
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import pairwright
from pairwright import Capabilities, InputError, Matcher, Options, api, load, testing
from tests.support import column, labels_of, make_pairs, start, write_jsonl, write_pairs

PAIRS = make_pairs(60)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        target,
    ]
    subprocess.run([sys.executable, "-m", *install, Path(__file__).parent / "plugin"], check=True)
    return target


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    write_pairs(Path("pairs.jsonl"), PAIRS)
    write_pairs(Path("pool.jsonl"), make_pairs(60, start=100), labelled=False)


@pytest.mark.parametrize("check", testing.CHECKS)
def test_it_keeps_the_contract(installed, check):
    check(load("last-word"))


def test_it_is_calibrated_saved_loaded_and_labels(installed, cli):
    assert cli("train", "last-word", "pairs.jsonl", "-o", "model").code == 0
    assert load("model").threshold == pytest.approx(0.3)
    assert "last_word" not in Path("model/matcher.json").read_text()
    assert cli("label", "model", "pairs.jsonl", "-o", "out.jsonl").code == 0
    assert column(Path("out.jsonl"), "predicted") == labels_of(PAIRS)


def test_it_is_compared_and_links(installed, cli):
    report = api.compare(
        "pairs.jsonl", ["last-word"], dev=write_pairs(Path("dev.jsonl"), make_pairs(20, 500)), output="r"
    )
    assert (report["matchers"][0]["kind"], report["matchers"][0]["metrics"]["accuracy"]) == ("last-word", 1)
    write_jsonl(Path("a.jsonl"), [{"text": "red sofa"}, {"text": "red kettle"}])
    write_jsonl(Path("b.jsonl"), [{"text": "my kettle"}, {"text": "my sofa"}])
    words = [
        "a.jsonl",
        "b.jsonl",
        "--matcher",
        "last-word,threshold=0.3",
        "--retriever",
        "bm25",
        "-o",
        "j.jsonl",
    ]
    assert cli("link", *words).code == 0
    assert column(Path("j.jsonl"), "right_text") == ["my sofa", "my kettle"]


def test_it_is_a_student_by_name_or_as_an_object_and_a_teacher(installed, provider):
    from last_word import LastWord

    for number, student in enumerate(("last-word", LastWord())):
        api.distill(
            "pool.jsonl", teacher="qwen:qwen-plus", student=student, test="pairs.jsonl", output=f"{number}"
        )
        assert load(f"{number}/student").score(PAIRS).predicted == labels_of(PAIRS)
    api.distill("pool.jsonl", teacher="last-word", student="tfidf", dev="pairs.jsonl", output="taught")
    assert column(Path("taught/labels.jsonl"), "predicted") == labels_of(make_pairs(60, start=100))


def test_it_is_served(installed):
    with start("serve", "last-word,threshold=0.3", "--port", 0) as server:
        try:
            body = json.dumps({"text_a": "a sofa", "text_b": "my sofa"}).encode()
            url = f"{server.stderr.readline().split()[-1]}/match"
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            with urllib.request.urlopen(request) as reply:
                assert json.load(reply) == {"score": 0.4, "predicted": 1, "error": None}
        finally:
            server.terminate()


def test_a_folder_names_the_kind_that_is_not_installed(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.syspath_prepend(site)
        load("last-word").save("model")
    with pytest.raises(InputError, match="'last-word': no installed package provides it"):
        load("model")


class Scaled(Options):
    factor: float = 1


class Length(Matcher):
    options_type = Scaled
    capabilities = Capabilities(lexical=True)

    def score_batch(self, pairs):
        return [self.options.factor * len(pair.text_a) if pair.text_b != "?" else None for pair in pairs]


def test_a_class_that_no_package_provides_scores_but_is_refused_as_a_student_before_any_call(provider):
    scores = Length().score([("abc", "d"), ("ab", "?")])
    assert (scores.scores[0], scores.predicted, scores.errors[1]) == (3, [1, None], "Length gave no score")
    pool = write_pairs(Path("pool.jsonl"), PAIRS)
    with pytest.raises(InputError, match=r"entry points \"pairwright\.matchers\""):
        api.distill(pool, teacher="qwen:qwen-plus", student=Length(), output="out")
    assert provider.requests == []


def test_too_few_scores_are_an_error():
    class Short(pairwright.Matcher):
        def score_batch(self, pairs):
            return [1.0]

    with pytest.raises(InputError, match=r"shape \(1,\), and \(2,\)"):
        Short().score(PAIRS[:2])


def test_the_checks_find_a_batch_dependence_and_a_pickle(installed):
    class Ranked(Matcher):
        def score_batch(self, pairs):
            return list(range(len(pairs)))

    with pytest.raises(AssertionError, match="depend on the order"):
        testing.check_matcher(Ranked())
    matcher = load("last-word")
    matcher.write_files = lambda folder: (folder / "state.pkl").write_bytes(pickle.dumps(1))
    with pytest.raises(AssertionError, match=r"state\.pkl"):
        testing.check_matcher(matcher)
