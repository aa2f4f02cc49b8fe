"""pairwright-slim, in a fresh environment. `make test-slim` builds it, and names it in PAIRWRIGHT_SLIM."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import pairwright
from pairwright.demo.sample import write_sample_faq
from tests.linkage.jobs import LINK, TEACHER, write_products
from tests.support import BI, CROSS, column, make_pairs, write_jsonl, write_pairs

SLIM = Path(os.environ["PAIRWRIGHT_SLIM"])
ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored" / "version_1"
INSTALL_FULL = f'pip install "{ROOT / "slim"}[full]"'


@pytest.fixture(autouse=True)
def only_slim(home, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", str(SLIM / "bin"), prepend=os.pathsep)
    for name, count, start in (("train", 120, 0), ("dev", 80, 200), ("test", 40, 300)):
        write_pairs(Path(f"{name}.jsonl"), make_pairs(count, start))
    write_pairs(Path("pool.jsonl"), make_pairs(120, 400), labelled=False)
    write_jsonl(Path("faq.jsonl"), [{"question": "Where is my parcel?"}, {"question": "I want a refund"}])
    write_jsonl(Path("queries.jsonl"), [{"text": "refund please"}, {"text": "where is the parcel"}])


def run(*words, code=0, program="pairwright"):
    result = subprocess.run([program, *map(str, words)], capture_output=True, text=True)
    assert result.returncode == code and "Traceback" not in result.stderr, result.stderr
    return result.stdout + result.stderr


@contextmanager
def serving(words):
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.]+:\d+", line)))
        finally:
            server.send_signal(signal.SIGINT)
        server.communicate()


def report_of(folder):
    return json.loads(Path(folder, "report.json").read_bytes())


def test_it_is_small_and_has_no_torch():
    names = {line.partition("==")[0] for line in run("list", "--format=freeze", program="pip").splitlines()}
    assert "pairwright-slim" in names and not names & {"torch", "transformers", "datasets", "pairwright"}
    assert sum(path.lstat().st_size for path in SLIM.rglob("*")) < 1.1e9
    assert pairwright.__version__ in run("--version")


def test_the_main_job_runs_with_no_flags_and_its_student_exports(provider):
    assert "calls" in run("distill", "pool.jsonl", "--teacher", TEACHER, "-o", "run", "--dry-run").lower()
    said = run("distill", "pool.jsonl", "--teacher", TEACHER, "--dev", "dev.jsonl", "-o", "run")
    assert INSTALL_FULL in said
    assert {"auto", "openai"} <= {row["kind"] for row in report_of("run")["matchers"]}
    assert report_of("run")["provenance"]["versions"]["pairwright"] == pairwright.__version__
    run("export", "run/student", "-o", "fast")
    run("label", "fast", "test.jsonl", "-o", "out.jsonl")
    assert column(Path("out.jsonl"), "predicted") == column(Path("test.jsonl"), "label")


def test_it_labels_and_compares_through_both_sdks(provider):
    run("label", "qwen:qwen-plus", "test.jsonl", "-o", "out.xlsx")
    run("compare", "test.jsonl", TEACHER, "features", "--train", "train.jsonl", "-o", "report")
    assert provider.billed >= 80 and Path("report/report.html").is_file()


def test_it_links_and_deduplicates(provider, monkeypatch):
    links = write_products(monkeypatch)
    for flags in ([], ["--teacher", TEACHER], ["--matcher", TEACHER]):
        run(*LINK, *flags, "-o", "out.jsonl")
        found = zip(*(column(Path("out.jsonl"), name) for name in ("left_sku", "right_code")), strict=True)
        assert len(links.intersection(found)) > 0.7 * len(links)
    run("dedup", "ours.csv", "-o", "marked.csv")
    run("mine", "queries.jsonl", "faq.jsonl", "-o", "mined.csv")


@pytest.mark.parametrize("kind", ["onnx-cross", "onnx-bi"])
def test_an_export_scores_as_in_the_whole_package(kind):
    run("label", STORED / kind, "test.jsonl", "-o", "out.jsonl")
    expected = pairwright.load(STORED / kind).score(make_pairs(40, 300)).scores
    assert column(Path("out.jsonl"), "score") == pytest.approx(expected, abs=2e-3)


def test_an_index_uses_bm25_or_an_exported_retriever():
    assert "bm25" in run("index", "faq.jsonl", "-o", "plain")
    run("search", "plain", "queries.jsonl", "-o", "found.jsonl")
    assert column(Path("found.jsonl"), "match") == ["I want a refund", "Where is my parcel?"]
    run("index", "faq.jsonl", "--retriever", STORED / "onnx-bi", "-o", "dense")
    run("search", "dense", "queries.jsonl", "-o", "found.jsonl")
    assert column(Path("found.jsonl"), "error") == [None, None]


def test_an_faq_learns_from_its_log(provider):
    write_sample_faq(Path())
    catalogue, log = "faq.csv", "questions.csv"
    run("distill", log, "--catalogue", catalogue, "--teacher", TEACHER, "--max-labels", 200, "-o", "run")
    run("gaps", "run/index", log, "-o", "gaps.csv")
    assert "index" in report_of("run")


@pytest.mark.parametrize(
    "words",
    [
        ["train", CROSS, "train.jsonl", "-o", "out"],
        ["train", "esim", "train.jsonl", "-o", "out"],
        ["train", "auto,bi=some/model", "train.jsonl", "-o", "out"],
        ["distill", "pool.jsonl", "--teacher", TEACHER, "--student", "lora", "-o", "out"],
        ["match", "local:google/flan-t5-small", "a", "b"],
        ["match", STORED / "whitening", "a", "b"],
        ["label", "tfidf", "hf:some/set:train", "-o", "out.csv"],
        ["label", f"{TEACHER},tokenizer=some/model", "test.jsonl", "-o", "out.csv", "--dry-run"],
        ["index", "faq.jsonl", "--retriever", BI, "-o", "out"],
        ["cluster", "queries.jsonl", "-o", "out.csv"],
        ["demo", "-o", "out"],
    ],
    ids=lambda words: f"{words[0]} {Path(words[1]).name}",
)
def test_what_needs_torch_ends_with_the_command_that_installs_it(provider, words):
    assert INSTALL_FULL in run(*words, code=2)
    assert provider.requests == [] and not list(Path().glob("out*"))


def test_the_advice_to_install_an_extra_works_when_it_is_followed():
    serve = ["pairwright", "serve", STORED / "onnx-cross", "--port", "0"]
    advice = re.search(r"pip install .*", run(*serve[1:], code=2))[0]
    run(*shlex.split(advice)[1:], "--quiet", program="pip")
    with serving(serve) as url:
        reply = httpx.post(f"{url}/match", json={"text_a": "a red sofa", "text_b": "my sofa"}, timeout=60)
    assert reply.json()["score"] == pytest.approx(0.4734, abs=2e-3)


def test_the_dockerfiles_steps_give_a_server():
    """Without Docker: its COPY and pip lines run under a folder that stands for the image's root."""
    lines = [
        line.split(" ", 1) for line in (ROOT / "Dockerfile").read_text().splitlines() if line[:1].isupper()
    ]
    sent = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    image, last = Path("image").absolute(), dict(lines)
    for step, words in ((step, shlex.split(rest)) for step, rest in lines):
        if step == "COPY":
            assert words[0] in sent
            (target := Path(f"{image}{words[1]}")).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / words[0]).is_dir() else shutil.copy)(ROOT / words[0], target)
        elif step == "RUN" and words[0] == "pip":
            run(*words[1:-1], f"{image}{words[-1]}", program="pip")
    shutil.rmtree(image / "source")
    model = f"{image}{json.loads(last['CMD'])[0]}"
    pairwright.load("features").fit(make_pairs(120)).save(model)
    here = {"0.0.0.0": "127.0.0.1", last["EXPOSE"]: "0"}
    with serving([*(here.get(word, word) for word in json.loads(last["ENTRYPOINT"])), model]) as url:
        program, *check = json.loads(last["HEALTHCHECK"].removeprefix("CMD"))
        run(*(word.replace(f"http://127.0.0.1:{last['EXPOSE']}", url) for word in check), program=program)
        pairs = [{"text_a": pair.text_a, "text_b": pair.text_b} for pair in make_pairs(4, 300)]
        results = httpx.post(f"{url}/match", json={"pairs": pairs}, timeout=60).json()["results"]
    assert [row["predicted"] for row in results] == [1, 0, 1, 0]
