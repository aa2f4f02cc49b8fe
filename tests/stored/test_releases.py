"""What each release wrote opens, scores the same, and buys nothing again. Only documented names are used."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from pairwright import api, load
from tests.loopback.model import pairs_in
from tests.stored.release_jobs import DISTILL, ENCODER, IN_TORCH, NEXT_WEEK, PAIRS, QUERIES, RECORDS, TEACHER
from tests.support import read_jsonl, write_jsonl

HERE = Path(__file__).parent
FIRST, SECOND = RELEASES = "03a5ad3", "18f2c4b"
ANSWERS = {each: json.loads((HERE / f"release_{each}/answers.json").read_bytes()) for each in RELEASES}
MATCHERS = [(each, folder) for each in RELEASES for folder in ANSWERS[each]["matchers"]]

each_release = pytest.mark.parametrize("release", RELEASES)
second_release = pytest.mark.parametrize("release", [SECOND])


@pytest.fixture(autouse=True)
def stored(release, use_ledger, tmp_path):
    """The current folder and the ledger are as the release left them."""
    for name in ("inputs", f"release_{release}"):
        shutil.copytree(HERE / name, tmp_path, dirs_exist_ok=True)
    use_ledger("home/ledger.sql")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def asked(provider):
    return [pair for body in provider.requests for pair in pairs_in(body)]


def labels(folder):
    rows = read_jsonl(Path(folder, "labels.jsonl"))
    return {(row["text_a"], row["text_b"]): row["predicted"] for row in rows}


def examples():
    rows = read_jsonl(Path("faq/index/documents.jsonl"))
    return {row["text"]: row["key"] for row in rows if row["role"] == "example"}


def check_scores(release, folder, source=None):
    matcher = load(source or folder, **IN_TORCH.get(folder, {}))
    if folder.startswith(("records-", "linker")):
        scores = [api.match(matcher, *records)["score"] for records in RECORDS]
    else:
        scores = matcher.score(PAIRS).scores
    expected = ANSWERS[release]["matchers"][folder]
    assert scores == pytest.approx(expected["scores"], abs=1e-4)
    assert matcher.threshold == expected["threshold"]
    return matcher


def check_hits(release, folder, source=None):
    hits = [found.hits[0] for found in api.load_index(source or folder).search(QUERIES)]
    expected = ANSWERS[release]["indexes"][folder]
    assert [hit.key for hit in hits] == [each["key"] for each in expected]
    assert [hit.score for hit in hits] == pytest.approx([each["score"] for each in expected], abs=1e-4)


@pytest.mark.parametrize(("release", "folder"), MATCHERS)
def test_a_matcher_scores_the_same_and_so_does_its_copy(release, folder, provider):
    before = contents(folder)
    matcher = check_scores(release, folder)
    trained_on = json.loads(Path(folder, "matcher.json").read_bytes())["trained_on"]
    assert json.dumps(matcher.trained_on) == json.dumps(trained_on)  # `distill` hashes it in this form.
    matcher.save("copy")
    check_scores(release, folder, "copy")
    assert (contents(folder), provider.requests) == (before, [])


@each_release
@pytest.mark.parametrize("folder", ["index", "faq/index"])
def test_an_index_finds_the_same_and_so_does_its_copy(release, folder):
    before = contents(folder)
    check_hits(release, folder)
    api.load_index(folder).save("copy")
    check_hits(release, folder, "copy")
    assert contents(folder) == before


@each_release
@pytest.mark.parametrize("folder", ["bi", "network", "cascade", "tuned"])
def test_a_save_replaces_all_of_a_stored_matcher_and_keeps_the_users_file(folder):
    Path(folder, "notes.txt").write_text("mine")
    load("levenshtein").save(folder)
    names = {path.name for path in Path(folder).iterdir()}
    assert names == {"matcher.json", "README.md", ".pairwright.json", "notes.txt"}
    assert not list(Path().glob("*-edited-*"))


@each_release
@pytest.mark.parametrize("job", ["pairs", "faq"])
def test_the_same_distill_buys_nothing_and_keeps_its_labels(release, job, provider):
    before = labels(job)
    if job == "faq" and release == SECOND:  # That folder was updated last.
        api.distill("week2.jsonl", **NEXT_WEEK)
    else:
        api.distill(**DISTILL[job], output=job)
    assert (provider.requests, labels(job)) == ([], before)


@each_release
def test_the_same_distill_keeps_its_student(release):
    api.distill(**DISTILL["pairs"], output="pairs")
    check_scores(release, "pairs/student")


@each_release
def test_a_random_sample_of_the_pool_is_the_same_one_again(provider):
    """Some of the pool's pairs differ from dev pairs in symbols alone."""
    api.distill(**DISTILL["sample"], output="sample")
    assert (provider.requests, len(labels("sample"))) == ([], 40)


@each_release
def test_distill_resumes_its_rounds_and_buys_only_more(provider):
    before = labels("pairs")
    api.distill(**DISTILL["pairs"] | {"max_labels": 150}, output="pairs")
    after = labels("pairs")
    assert before.items() < after.items()
    assert provider.requests and set(asked(provider)) <= after.keys() - before.keys()


@each_release
def test_an_update_of_a_matcher_buys_only_from_the_new_pool(release, provider, home):
    """The folder is enough: it needs no ledger."""
    shutil.rmtree(home)
    old, new = read_jsonl(Path("pool.jsonl")), read_jsonl(Path("pool2.jsonl"))
    before = labels("pairs")
    write_jsonl(Path("grown.jsonl"), [row for row in old if (row["text_a"], row["text_b"]) in before] + new)
    api.distill("grown.jsonl", update=True, output="pairs")
    assert len(asked(provider)) == len(set(asked(provider))) > 0
    assert set(asked(provider)) <= {(row["text_a"], row["text_b"]) for row in new}
    is_taken = Path("pairs/previous").exists()
    check_scores(release, "pairs/student", "pairs/previous/student" if is_taken else None)
    assert load("pairs/student" if is_taken else "pairs/candidate/student").training.labels > len(before)


@each_release
def test_an_update_of_an_faq_keeps_what_it_learned_and_can_be_undone(provider, home):
    shutil.rmtree(home)
    learned, bought, first = examples(), labels("faq"), contents("faq/index")
    write_jsonl(Path("grown.jsonl"), read_jsonl(Path("week1.jsonl")) + read_jsonl(Path("week3.jsonl")))
    api.distill("grown.jsonl", **NEXT_WEEK)
    assert learned.items() < examples().items() and "my tripod" in learned
    assert len(asked(provider)) == len(set(asked(provider))) > 0
    assert bought.keys().isdisjoint(asked(provider))
    api.restore("faq")
    assert contents("faq/index") == first


@each_release
def test_interrupted_training_resumes_from_its_checkpoint(home, caplog):
    caplog.set_level("INFO", "pairwright")
    (checkpoint,) = home.glob("checkpoints/*")
    api.train(ENCODER, "train.jsonl", dev="dev.jsonl", output="resumed")
    assert "Resuming" in caplog.text and not checkpoint.exists()


@each_release
def test_a_report_keeps_its_keys_when_it_is_written_again(release):
    before = json.loads(Path("pairs/report.json").read_bytes())
    after = api.distill(**DISTILL["pairs"], output="pairs")
    assert before.keys() <= after.keys()
    assert before["matchers"][0].keys() <= after["matchers"][0].keys()
    assert before["matchers"][0]["metrics"].keys() <= after["matchers"][0]["metrics"].keys()


@second_release
def test_predictions_keep_their_columns():
    import pyarrow.parquet as pq

    before = pq.read_table("pairs/predictions.parquet")
    api.distill(**DISTILL["pairs"], output="pairs")
    after = pq.read_table("pairs/predictions.parquet")
    assert set(before.column_names) <= set(after.column_names) and len(before) == len(after)


@second_release
def test_the_version_before_an_update_is_restored():
    previous = contents("faq/previous/index")
    api.restore("faq")
    assert contents("faq/index") == previous


@second_release
def test_an_update_learns_from_the_log_of_serve():
    api.distill("served.jsonl", **NEXT_WEEK)
    assert examples()["水开了不断电"] == "faq-kettle"


@second_release
def test_a_saved_linker_makes_the_same_links():
    api.link("ours.jsonl", "theirs.jsonl", matcher="linker", output="again.jsonl")
    before, after = (read_jsonl(Path(name)) for name in ("joined.jsonl", "again.jsonl"))
    assert [row["right_name"] for row in after] == [row["right_name"] for row in before]


@second_release
def test_link_with_a_teacher_buys_nothing_again(provider):
    columns = api.Columns(fields=["price", "name"])
    api.link("ours.jsonl", "theirs.jsonl", teacher=TEACHER, columns=columns, output="again.jsonl")
    assert provider.requests == []


@second_release
def test_peoples_labels_are_kept(database):
    def written():
        with Path("labelled/test.csv").open(encoding="utf-8-sig", newline="") as file:
            return [(row["text_a"], row["text_b"], row["label"]) for row in csv.DictReader(file)]

    database("labelled/annotations.sql", "labelled/annotations.sqlite")
    before = written()
    summary = api.annotate("pool.jsonl", page=False, output="labelled")
    assert (summary["annotators"], written()) == ({"Li": 8}, before)
