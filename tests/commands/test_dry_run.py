"""Every command that can spend estimates its bill without a key, a call or a file."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from pairwright import InputError, Run, api, load
from pairwright.cli import app
from pairwright.core.run import DryRunError, running_dry
from pairwright.matchers.dry_run import end_dry_run
from tests.loopback.model import with_logprobs
from tests.support import make_pairs, write_jsonl, write_pairs

LLM = "qwen:qwen-plus"
THINGS = ["kettle", "bicycle", "camera", "sofa"]
EXACT = [
    f"match {LLM} one two",
    f"label {LLM} pool.jsonl -o out.csv",
    f"train {LLM},shots=2 pool.jsonl --dev dev.jsonl -o out",
    f"distill pool.jsonl --teacher {LLM} --student bm25 --dev dev.jsonl --test test.jsonl -o out",
    f"distill log.jsonl --catalogue faq.jsonl --retriever bm25 --teacher {LLM} --student bm25 -o out",
    f"cascade tfidf {LLM} dev.jsonl --target 0.8 -o out",
    f"compare test.jsonl {LLM} {LLM},prompt=intent tfidf --dev dev.jsonl -o out",
    f"index faq.jsonl --retriever bm25 --reranker {LLM} --dev log.jsonl -o out",
    "search index log.jsonl -o out.csv",
    f"annotate pool.jsonl --matcher {LLM} --sample 40 --no-page -o out",
    "annotate log.jsonl --matcher index --no-page -o out",
    f"link log.jsonl faq.jsonl --retriever bm25 --matcher {LLM} -o out.csv",
]
ROUGH = [
    f"dedup log.jsonl --retriever bm25 --matcher {LLM} -o out.csv",
    f"prompts tune {LLM} dev.jsonl --prompt intent --shots 2 -o out",
    f"gaps plain strays.jsonl --teacher {LLM} -o out.csv",
    f"link log.jsonl faq.jsonl --teacher {LLM} --max-labels 40 -o out.csv",
]


@pytest.fixture(autouse=True)
def files(provider):
    provider.behave = with_logprobs
    for name, start in {"dev": 0, "test": 100, "pool": 200}.items():
        write_pairs(Path(f"{name}.jsonl"), make_pairs(70, start=start))
    write_jsonl(Path("faq.jsonl"), [{"text": f"order a {thing}", "intent": thing} for thing in THINGS])
    write_jsonl(
        Path("log.jsonl"),
        [{"text": f"order {n} {THINGS[n % 4]}", "intent": THINGS[n % 4]} for n in range(30)],
    )
    api.index("faq.jsonl", retriever="bm25", reranker=LLM, output="index")
    api.index("faq.jsonl", retriever="bm25", output="plain")
    strays = [f"{ask} opening hours {n}" for ask in ("what are your", "tell me the") for n in range(4)]
    write_jsonl(Path("strays.jsonl"), [{"text": text} for text in strays])


def calls_in(result):
    assert result.code == 0, result.err
    return int(re.search(r"^calls +([\d,]+)", result.out, re.MULTILINE)[1].replace(",", ""))


def test_every_command_with_a_budget_is_covered():
    commands = get_command(app).commands
    spending = {name for name, each in commands.items() if any("--budget" in p.opts for p in each.params)}
    assert spending - {"serve"} | {"prompts"} == {line.split()[0] for line in EXACT + ROUGH}


@pytest.mark.parametrize("line", EXACT + ROUGH)
def test_the_estimate_is_what_the_command_then_buys(cli, provider, monkeypatch, line):
    with monkeypatch.context() as without_a_key:
        without_a_key.delenv("DASHSCOPE_API_KEY")
        estimated = calls_in(cli(*line.split(), "--dry-run"))
        assert calls_in(cli(*line.partition(" -o ")[0].split(), "--dry-run")) == estimated
    assert provider.requests == [] and not list(Path().glob("out*"))
    assert cli(*line.split()).code == 0
    assert provider.billed > 0
    assert provider.billed == pytest.approx(estimated, rel=0 if line in EXACT else 0.3)
    if line in EXACT:
        assert calls_in(cli(*line.split(), "--dry-run")) == 0


NOT_LIVE = [
    f"label {LLM},batch=true pool.jsonl -o out.csv",
    f"label {LLM} pool.jsonl --ray local -o out.csv",
]
FREE = [
    "label tfidf pool.jsonl -o out/rows.csv",
    "train tfidf dev.jsonl -o out",
    "index faq.jsonl --retriever bm25 -o plain",
    "annotate pool.jsonl --no-page -o out",
]


@pytest.mark.parametrize("line", EXACT + ROUGH + NOT_LIVE + FREE)
def test_a_command_that_never_ends_its_dry_run_sends_and_writes_nothing(cli, provider, monkeypatch, line):
    def written():
        paths = [path for path in Path().rglob("*") if path.parts[0] != "home"]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    # Each caller has imported the function itself, so its body is what must be replaced.
    monkeypatch.setattr(end_dry_run, "__code__", (lambda run, workload, note: None).__code__)
    before = written()
    with pytest.raises(DryRunError, match="may not write" if line in FREE else "A dry run may"):
        cli(*line.split(), "--dry-run")
    assert (provider.requests, provider.paths, provider.batches.files, written()) == ([], {}, {}, before)


def test_a_dry_run_stays_dry_wherever_it_is_used(provider):
    with running_dry():
        run = Run()
    with run, pytest.raises(DryRunError, match="may send nothing"):
        load(LLM).score(make_pairs(3), run=run)
    assert provider.requests == []
    assert load(LLM).score(make_pairs(3)).answered.all()


def test_a_prompt_can_be_seen_without_buying_its_answer(cli, provider):
    result = cli("match", LLM, "a red sofa", "my sofa", "--show-prompt", "--dry-run")
    assert "a red sofa" in result.out and calls_in(result) == 1 and provider.requests == []


def test_two_currencies_are_not_added_up():
    priced = ["openai:m,price_in=1,price_out=1,currency=USD", LLM]
    estimate = api.dry_run(api.compare, "test.jsonl", priced, output="out")
    assert (
        (estimate.calls, estimate.cost) == (140, None) and "USD" in estimate.basis and "CNY" in estimate.basis
    )


def test_a_command_that_cannot_spend_is_not_run():
    with pytest.raises(InputError, match=r"api\.link"):
        api.dry_run(api.mine, "log.jsonl", output="out.csv")


def test_a_service_has_no_dry_run():
    with pytest.raises(InputError, match=r"api\.link"):
        api.dry_run(api.serve, "plain", port=0)


def test_a_dry_run_loads_no_student(cli, provider):
    result = cli("distill", "pool.jsonl", "--teacher", LLM, "--student", "cross:./no_model", "--dry-run")
    assert (result.code, calls_in(result) > 0) == (0, True)
