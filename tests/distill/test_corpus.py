"""`distill --corpus`, with tiny real models and the real SDK."""

import json
from pathlib import Path

import numpy as np
import pytest

from pairwright import InputError, StoppedEarly, api, load
from tests.distill import zoo

TEACHER = "qwen:qwen-plus"


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def ndcg(report):
    return {row["name"]: row["metrics"]["ndcg@10"] for row in report["matchers"]}


def kept(report):
    return {trial["part"] for trial in report["teaching"]["trials"] if trial["kept"]}


@pytest.fixture
def models(tiny_bert, provider):
    provider.behave = zoo.behaviour()
    write("corpus.jsonl", zoo.passages())
    prefixes = "query_prefix=query:,document_prefix=passage:"
    return {"retriever": f"bi:{tiny_bert},lr=2e-3,epochs=30,{prefixes}", "student": f"cross:{tiny_bert}"}


@pytest.fixture
def distill(models):
    def run(queries=None, **changes):
        usual = {"corpus": "corpus.jsonl", "teacher": TEACHER, "output": "run", "max_labels": 576, **models}
        return api.distill(queries, **usual | changes)

    return run


def test_passages_alone_give_a_better_index_that_is_shipped_rerun_and_updated(cli, provider, models):
    from sentence_transformers import SentenceTransformer

    command = ["distill", "--corpus", "corpus.jsonl", "--teacher", TEACHER, "--max-labels", 576, "-o", "run"]
    first = [*command, "--retriever", models["retriever"], "--student", models["student"]]
    result = cli(*first)
    assert result.code == 0, result.err
    report = json.loads(Path("run/report.json").read_bytes())
    figures, bought = ndcg(report), provider.billed
    assert figures["taught index"] > figures["untaught index"] + 0.03
    assert figures["taught retriever alone"] > figures["untaught retriever alone"] + 0.15
    assert {"retriever", "retriever_in_index"} <= kept(report)
    assert report["teaching"]["trials"][-1]["part"] == "trained_reranker"
    rise = "For the whole index, nDCG@10 rose from {untaught index:.3f} to {taught index:.3f}."
    assert rise.format(**figures) in result.out
    assert report["measured_on"] == "written" and bought <= 576
    assert "held-out written queries" in Path("run/report.md").read_text(encoding="utf-8")
    sides = [
        {row["written_for"] for row in rows_of("run/queries.jsonl") if row["held_out"] is b}
        for b in (True, False)
    ]
    assert all(sides) and sides[0].isdisjoint(sides[1])
    assert not Path("run/.unfinished-training").exists()

    # The report measured what was saved, and its two files serve as queries and qrels.
    held_out = write("held.jsonl", [row for row in rows_of("run/queries.jsonl") if row["held_out"]])
    again = api.compare(
        held_out,
        ["run/index", "run/retriever"],
        corpus="corpus.jsonl",
        qrels="run/labels.jsonl",
        output="again",
    )
    assert ndcg(again)["index"] == pytest.approx(figures["taught index"], abs=0.01)

    ours, theirs, text = load("run/retriever"), SentenceTransformer("run/retriever"), ["a ruby cat"]
    assert theirs.prompts["query"] == "query: "
    assert np.allclose(
        theirs.encode_query(text, normalize_embeddings=True), ours.embed_queries(text), atol=0.02
    )
    assert np.allclose(
        theirs.encode_document(text, normalize_embeddings=True), ours.embed_documents(text), atol=0.02
    )
    assert cli("export", "run/retriever", "-o", "onnx").code == 0
    assert load("onnx").embed_queries(text)[0] @ ours.embed_queries(text)[0] > 0.98

    assert "calls          0 " in cli(*first, "--dry-run").out
    rerun = cli(*first)
    assert "Training" not in rerun.err and provider.billed == bought
    assert ndcg(json.loads(Path("run/report.json").read_bytes())) == pytest.approx(figures)
    assert "Nothing is new" in cli(*command, "--update").err and provider.billed == bought

    write("corpus.jsonl", zoo.passages([*zoo.ANIMALS[1:], "goat"]))
    provider.requests.clear()
    update = cli("distill", "--corpus", "corpus.jsonl", "--update", "-o", "run")
    assert update.code == 0 and "The new index is in use" in update.out and "8 passages" in update.err
    written_for = list(filter(None, map(zoo.passage_to_write_for, provider.requests)))
    assert len(written_for) == 8 and all("goat" in each for each in written_for)
    keys = set(api.load_index("run/index").keys)
    assert "red-goat" in keys and "red-cat" not in keys
    assert cli("restore", "run").code == 0
    assert "red-cat" in api.load_index("run/index").keys
    assert np.allclose(load("run/retriever").embed_queries(text), ours.embed_queries(text))

    # A retriever that learns nothing is left out, and so the candidate is worse than what is in use.
    write("corpus.jsonl", zoo.passages())
    idle = models["retriever"].replace("lr=2e-3,epochs=30", "lr=1e-12,epochs=1")
    refused = api.distill(corpus="corpus.jsonl", update=True, retriever=idle, student="tfidf", output="run")
    assert not refused["update"]["replaced"] and ndcg(refused)["taught index"] == figures["taught index"]
    assert not json.loads(Path("run/candidate/teaching.json").read_bytes())["trials"][1]["kept"]
    assert load("run/candidate/retriever").training.pairs == 0 < load("run/retriever").training.pairs


def test_an_interrupted_run_buys_and_trains_nothing_twice(distill, provider, monkeypatch, models):
    from pairwright.encoders.cross import CrossMatcher
    from pairwright.encoders.retrieval import RetrievalObjective

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    def stop_at_the_third_step(objective, batch, embed):
        steps.append(batch)
        return interrupt() if len(steps) == 3 else loss(objective, batch, embed)

    retriever, steps, loss = models["retriever"].replace("epochs=30", "epochs=2"), [], RetrievalObjective.loss
    monkeypatch.setattr(RetrievalObjective, "loss", stop_at_the_third_step)
    with pytest.raises(KeyboardInterrupt):
        distill(retriever=retriever, max_labels=300)
    bought = provider.billed
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CrossMatcher, "fit", interrupt)
        distill(retriever=retriever, max_labels=300)
    assert steps[3] == steps[2] and steps.count(steps[0]) == 1
    monkeypatch.setattr("pairwright.encoders.bi.BiMatcher.fit_to_corpus", interrupt)
    assert distill(retriever=retriever, max_labels=300)["teaching"]["trials"]
    assert provider.billed == bought


def test_the_writer_and_the_teacher_can_use_batch_jobs(distill, provider):
    report = distill(teacher=f"{TEACHER},batch=true", time=0, max_labels=60)
    assert report["teaching"]["written_queries"] == 20 and report["teaching"]["labels"] > 20
    assert not any(path.endswith("completions") for path in provider.paths)


def test_a_log_comes_first_and_lends_its_style_but_tested_queries_are_never_sent(distill, provider):
    queries = [
        {"_id": "log", "text": "find the navy fish"}, {"_id": "test", "text": "where is the ruby cat"},
    ]  # fmt: skip
    Path("qrels.tsv").write_text("query-id\tcorpus-id\tscore\ntest\tred-cat\t1\n", encoding="utf-8")
    report = distill(write("asked.jsonl", queries), qrels="qrels.tsv", time=0, max_labels=420)
    assert report["measured_on"] == "qrels" and report["test"]["queries"] == 1
    assert report["teaching"]["logged_queries"] == 1 and not report["teaching"]["trials"]
    sent = [each["messages"][-1]["content"] for each in provider.requests]
    assert not any("where is the ruby cat" in each for each in sent)
    assert all("find the navy fish" in each for each in sent if "\n\nWrite" in each)
    labels = [row for row in rows_of("run/labels.jsonl") if row["query"] == "find the navy fish"]
    assert len(labels) >= 20 and [row["passage_id"] for row in labels if row["label"]] == ["blue-fish"]


def test_an_ample_log_needs_no_writer(distill, provider):
    log = [query for each in zoo.passages() for query in zoo.queries_for(each["text"])[:2]]
    report = distill(log, time=0, max_labels=200)
    assert not any(map(zoo.passage_to_write_for, provider.requests)) and provider.billed == 200
    assert report["measured_on"] == "qrels" and any("agreement" in each for each in report["warnings"])


def test_bad_queries_are_dropped_and_a_relevant_rival_becomes_a_match(distill, provider):
    def write_badly(passage):
        return [zoo.queries_for(passage)[0], passage, "What is this passage about?", "tell me about the zoo"]

    def by_animal(query, passage):
        return query.split()[-1] in passage and "frog" not in passage

    provider.behave = zoo.behaviour(write_badly, by_animal)
    write("corpus.jsonl", zoo.passages(zoo.ANIMALS[4:]))
    report = distill(time=0)
    dropped = {row["fault"]: row["count"] for row in report["teaching"]["dropped"]}
    assert dropped["copies"] == 32 and dropped["generic"] >= 64 and dropped["rejected"] > 0
    sources = {row["text"]: row["written_for"] for row in rows_of("run/queries.jsonl")}
    assert all(text.startswith("where is") and "frog" not in text for text in sources)
    assert any(
        row["label"] and row["passage_id"] != sources[row["query"]] for row in rows_of("run/labels.jsonl")
    )


def test_a_writer_that_gives_nothing_usable_is_named(distill, provider):
    provider.behave = zoo.behaviour(lambda passage: ["Yes"])
    with pytest.raises(InputError, match=r"would fit any passage: .*'Yes'.*--writer"):
        distill(max_labels=30)


def test_the_writer_and_the_teacher_share_one_budget(distill, provider, models):
    priced = f"{TEACHER},price_in=100,price_out=100"
    arguments = {"teacher": priced, "writer": priced.replace("plus", "max"), "time": 0, "max_labels": 240}
    estimate = api.dry_run(api.distill, corpus="corpus.jsonl", output="run", **models | arguments)
    assert estimate.calls == 240 and not provider.requests and not Path("run").exists()
    with pytest.raises(StoppedEarly):
        distill(budget=0.6, **arguments)
    assert {each["model"] for each in provider.requests} == {"qwen-plus", "qwen-max"}
    assert 0.4 < provider.bill(100, 100) <= 0.6
    assert api.load_index("run/index").search(["red cat"])[0].match == "red-cat"
    distill(**arguments)
    assert max(provider.bought.values()) == 1 and provider.bill(100, 100) <= estimate.cost


def test_a_chinese_corpus_is_asked_about_in_chinese_and_other_results_are_set_aside(distill, provider):
    distill(time=0, max_labels=30)
    Path("docs").mkdir()
    things = ("发票", "退款", "快递", "密码", "会员", "优惠券")
    Path("docs/帮助.md").write_text(
        "".join(f"# {each}\n\n本页说明{each}的办理方法。\n\n" for each in things), "utf-8"
    )
    provider.behave = zoo.behaviour(
        lambda passage: [f"{passage.split()[0]}怎么弄"], lambda a, b: a[:2] == b[:2]
    )
    report = distill(corpus="docs", time=0)
    assert report["language"] == "zh" and "训练了什么" in Path("run/report.html").read_text(encoding="utf-8")
    assert {row["text"] for row in rows_of("run/queries.jsonl")} == {f"{each}怎么弄" for each in things}
    (earlier,) = Path("run").glob("earlier*")
    assert "red-cat" in api.load_index(earlier / "index").keys


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"retriever": "bm25"}, "cannot be taught"),
        ({"teacher": "tfidf"}, "cannot write queries"),
        ({"writer": "tfidf"}, "cannot write queries"),
        ({"student": TEACHER}, "cannot be the reranker"),
        ({"time": -1}, "--time must be"),
        ({"qrels": "corpus.jsonl"}, "Name that file"),
        ({"test": "corpus.jsonl"}, "--test cannot be used"),
        ({"update": True}, "nothing to update"),
        ({"corpus": None}, "Name a file of pairs"),
        ({"corpus": None, "writer": TEACHER}, "--writer needs --corpus"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_bought(distill, provider, changes, cause):
    with pytest.raises(InputError, match=cause):
        distill(**changes)
    assert not provider.requests
