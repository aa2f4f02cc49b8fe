"""No command destroys an input, or a file that the user added or edited."""

import json
import os
import shutil
from pathlib import Path

import openpyxl
import pytest
from typer.main import get_command

from pairwright import api, load
from pairwright.cli import app
from pairwright.storage.inventory import INVENTORY
from pairwright.storage.outputs import replacing_folder
from tests.commands.killing import writer_of
from tests.loopback.model import completion, reply_to
from tests.support import make_pairs, read_jsonl, write_jsonl, write_pairs

STORED = Path(__file__).parents[1] / "stored" / "version_1"
DISTILL = "distill pool.jsonl --teacher qwen:qwen-plus --student bm25 --dev dev.jsonl"
FROM_LOG = "--catalogue faq.jsonl --retriever bm25 --teacher qwen:qwen-plus --student bm25 -o out"
THINGS = ["kettle", "bicycle", "camera", "sofa"]

# Each command, and the folder that it replaces whole.
SAVING = {
    "train": ("train tfidf dev.jsonl -o out", "out"),
    "distill": (f"{DISTILL} -o out", "out/student"),
    "export": ("export bi:{bert} --precision fp32 -o out", "out"),
    "cascade": ("cascade tfidf qwen:qwen-plus dev.jsonl --target 0.8 -o out", "out"),
    "index": ("index faq.jsonl --retriever bm25 -o out", "out"),
    "prompts": ("prompts tune qwen:qwen-plus dev.jsonl --prompt intent --shots 0 -o out", "out"),
}
# Each command, and the files that it writes one by one.
REPORTING = {
    "compare": (
        "compare dev.jsonl tfidf -o out",
        ["report.md", "report.json", "report.html", "predictions.parquet"],
    ),
    "annotate": ("annotate review.jsonl --no-page -o out", ["gold.csv", "history.csv"]),
    "distill": (f"{DISTILL} -o out", ["labels.jsonl", "report.md"]),
    "demo": ("demo -o out", ["sample/dev.csv", "sample/faq.csv", "labels.jsonl"]),
}
# Each command with its input, and whether its output keeps all the input's rows and columns.
WRITING = {
    "label": ("label tfidf {}", "dev", True),
    "search": ("search index {}", "log", True),
    "dedup": ("dedup {}", "log", True),
    "cluster": ("cluster {} --retriever bi:{bert}", "log", True),
    "gaps": ("gaps index {}", "log", False),
    "mine": ("mine {} --retriever bm25", "log", False),
    "link": ("link faq.jsonl {} --matcher tfidf", "log", False),
}


def write_log(name, numbers):
    return write_jsonl(Path(name), [{"text": f"order {n} of a {THINGS[n % 4]}", "n": n} for n in numbers])


@pytest.fixture
def run(cli, provider, monkeypatch, request):
    write_pairs(Path("dev.jsonl"), make_pairs(80))
    write_pairs(Path("pool.jsonl"), make_pairs(60, start=100), labelled=False)
    write_jsonl(Path("faq.jsonl"), [{"text": f"order a {thing}", "intent": thing} for thing in THINGS])
    write_log("log.jsonl", range(40))
    reviewed = {"text_a": "a sofa", "text_b": "my sofa", "teacher": 0, "student": 1, "doubt": 0.9, "label": 1}
    write_jsonl(Path("review.jsonl"), [reviewed])
    monkeypatch.setattr("pairwright.storage.locking._LONGEST_PAUSE", 0.001)
    monkeypatch.setattr("pairwright.api.distilling.DEMO_TEACHER", "tfidf")
    monkeypatch.setattr("pairwright.api.distilling.DEMO_STUDENT", "bm25")

    def run(line, code=0):
        bert = request.getfixturevalue("tiny_bert") if "{bert}" in line else ""
        result = cli(*line.replace("{bert}", str(bert)).split())
        assert result.code == code, result.err
        return result

    return run


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_command_with_an_output_is_covered():
    commands = get_command(app).commands
    writing = {name for name, each in commands.items() if any("-o" in p.opts for p in each.params)}
    assert writing | {"prompts"} == {*SAVING, *REPORTING, *WRITING}


@pytest.mark.parametrize(("line", "folder"), SAVING.values(), ids=SAVING)
def test_the_users_files_in_a_saved_folder_stay_and_block_nothing(run, line, folder):
    def add(*names):
        for path in (Path(folder, name) for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("mine")
            mine[path] = path.stat().st_ino

    mine = {}
    add("README.md", ".git/HEAD")
    run(line)
    add("notes.txt", "tokenizer.model", "student/notes.txt", "docs/config.json")
    marker = Path(folder, "index.json" if line.startswith("index") else "matcher.json")
    first = marker.stat().st_ino
    assert "kept as" not in run(line.replace("--student bm25", "--student tfidf")).err
    assert {path: path.stat().st_ino for path in mine} == mine and marker.stat().st_ino != first
    assert {path.read_text() for path in mine} == {"mine"}
    assert not list(Path().rglob(".pairwright-*"))
    (api.load_index if line.startswith("index") else load)(folder)


def test_an_input_may_be_kept_in_the_models_folder(run):
    run("train tfidf dev.jsonl -o model")
    shutil.copy("dev.jsonl", "model/mine.jsonl")
    run("train bm25 model/mine.jsonl -o model")
    assert load("model").spec.kind == "bm25" and read_jsonl(Path("model/mine.jsonl"))


def test_a_file_whose_name_a_new_save_needs_is_kept_under_a_printed_name(run):
    run("train levenshtein dev.jsonl -o model")
    Path("model/corpus.json").write_text("mine")
    assert "corpus-edited-1.json" in run("train tfidf dev.jsonl -o model").err
    assert Path("model/corpus-edited-1.json").read_text() == "mine" and load("model").spec.kind == "tfidf"


def test_a_saves_own_readme_is_replaced_until_the_user_edits_it():
    def save(text):
        with replacing_folder(Path("model"), "matcher.json") as draft:
            for name in ("matcher.json", "README.md"):
                (draft / name).write_text(text)
        return Path("model/README.md").read_text()

    assert [save("first"), save("second")] == ["first", "second"]
    Path("model/README.md").write_text("mine")
    assert [save("third"), save("fourth")] == ["mine", "mine"]


def test_a_later_kind_without_its_inventory_is_replaced_and_copied(run):
    shutil.copytree(STORED.parent / "later_kinds_1/auto", "model", ignore=shutil.ignore_patterns(INVENTORY))
    trees = Path("model/features/trees.txt").read_bytes()
    run("train tfidf dev.jsonl -o model")
    assert not Path("model/features").exists()
    assert Path("model-edited-1/features/trees.txt").read_bytes() == trees


@pytest.mark.parametrize(
    "line", [line for line, _ in SAVING.values()] + ["compare dev.jsonl tfidf -o out", "demo -o out"]
)
def test_a_folder_that_another_command_writes_is_refused(run, provider, line):
    with writer_of("out"):
        assert "another pairwright command is writing it" in run(line, code=2).err
    assert not provider.requests and not Path("out").exists() and not list(Path().glob(".pairwright-*"))


def test_an_edited_part_is_kept_beside_the_folder(run):
    run("train tfidf dev.jsonl -o model")
    edited = Path("model/matcher.json").read_text().replace('"kind"', ' "kind"')
    Path("model/matcher.json").write_text(edited)
    assert "model-edited-1" in run("train tfidf dev.jsonl -o model").err
    assert Path("model-edited-1/matcher.json").read_text() == edited


@pytest.mark.parametrize("stored", [path for path in STORED.iterdir() if path.is_dir()], ids=lambda p: p.name)
def test_a_folder_of_the_first_release_is_replaced_on_the_same_terms(run, stored):
    shutil.copytree(stored, "out")
    line = SAVING["index" if stored.name == "index" else "train"][0]
    Path("out/report.md").write_text("mine")
    run(line)
    run(line.replace("-o out", "-o fresh"))
    assert Path("out/report.md").read_text() == "mine" and Path("out", INVENTORY).exists()
    assert {path.name for path in Path("out").iterdir()} == {"report.md", *os.listdir("fresh")}  # noqa: PTH208


@pytest.mark.parametrize(
    "line",
    [
        "index empty/documents.jsonl --retriever bm25 -o empty",
        "index index/documents.jsonl --retriever bm25 -o index",
        "search index log.jsonl -o index/documents.jsonl",
        "label model dev.jsonl -o model/corpus.json",
        "label qwen:qwen-plus,examples=dev.jsonl pool.jsonl -o dev.jsonl",
        "mine log.jsonl -o link.jsonl",
        "distill out/labels.jsonl --teacher tfidf --student bm25 -o out",
        "distill pool.jsonl --teacher out/student --student bm25 -o out",
        f"distill out/pool.jsonl --text-a text_a {FROM_LOG}",
    ],
)
def test_an_input_is_never_replaced(run, line):
    for setup in ("train tfidf dev.jsonl -o model", "index faq.jsonl --retriever bm25 -o index"):
        run(setup)
    run(f"distill log.jsonl {FROM_LOG}")
    Path("empty").mkdir()
    shutil.copy("faq.jsonl", "empty/documents.jsonl")
    Path("link.jsonl").symlink_to("log.jsonl")
    before = contents(".")
    assert "input" in run(line, code=2).err
    assert contents(".") == before


@pytest.mark.parametrize(("line", "name", "keeps_all"), WRITING.values(), ids=WRITING)
def test_an_input_is_written_over_only_where_nothing_is_lost(run, line, name, keeps_all):
    run("index faq.jsonl --retriever bm25 -o index")
    rows = read_jsonl(Path(f"{name}.jsonl"))
    book = openpyxl.Workbook()
    for row in (list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(row)
    book.create_sheet("notes")["A1"] = "mine"
    book.save("book.xlsx")
    saved = Path("book.xlsx").read_bytes()
    run(line.replace("{}", "book.xlsx") + " -o ./book.xlsx", code=0 if keeps_all else 2)
    assert Path("book-original-1.xlsx" if keeps_all else "book.xlsx").read_bytes() == saved
    run(line.replace("{}", f"{name}.jsonl") + f" -o {name}.jsonl", code=0 if keeps_all else 2)
    assert [{key: row[key] for key in rows[0]} for row in read_jsonl(Path(f"{name}.jsonl"))] == rows


@pytest.mark.parametrize(("line", "names"), REPORTING.values(), ids=REPORTING)
def test_an_edited_file_in_an_output_folder_is_kept_under_a_printed_name(run, line, names):
    run(line)
    assert "kept as" not in run(line).err
    Path("out/notes.txt").write_text("mine")
    for name in names:
        with Path("out", name).open("a") as file:
            file.write("\n")
    edited = [Path("out", name).read_bytes() for name in names]
    said = run(line).err
    copies = [Path("out", name.replace(".", "-edited-1.")) for name in names]
    assert [copy.read_bytes() for copy in copies] == edited and all(str(copy) in said for copy in copies)
    assert Path("out/notes.txt").read_text() == "mine" and "kept as" not in run(line).err


def test_a_report_of_the_users_own_is_kept(run):
    Path("report.md").write_text("mine")
    assert "report-edited-1.md" in run("compare dev.jsonl tfidf -o .").err
    assert Path("report-edited-1.md").read_text() == "mine"


def test_an_edited_review_is_kept_whole(run):
    run(f"{DISTILL} --select active -o out")
    book = openpyxl.load_workbook("out/review.xlsx")
    book.active["C2"], book.active["A3"].comment = "typed over", openpyxl.comments.Comment("why?", "me")
    book.create_sheet("notes")["A1"] = "mine"
    book.save("out/review.xlsx")
    edited = Path("out/review.xlsx").read_bytes()
    said = run(f"{DISTILL.replace('bm25', 'tfidf')} --select active -o out").err
    assert said.count("kept as") == 1 and "review-edited-1.xlsx" in said
    assert Path("out/review-edited-1.xlsx").read_bytes() == edited


def test_a_new_log_sets_last_weeks_results_aside(run):
    run(f"distill log.jsonl {FROM_LOG}")
    assert "set aside" not in run(f"distill log.jsonl {FROM_LOG}").err
    before = {path.relative_to("out"): content for path, content in contents("out").items()}
    write_log("next.jsonl", range(100, 140))
    assert "earlier-run-1" in run(f"distill next.jsonl {FROM_LOG}").err
    assert {path: Path("out/earlier-run-1", path).read_bytes() for path in before} == before
    assert api.load_index("out/earlier-run-1/index").search(["order 3 of a sofa"])[0].match == "sofa"


def test_another_pool_sets_the_results_aside_and_a_grown_one_does_not(run):
    run(f"{DISTILL} -o out")
    write_pairs(Path("pool.jsonl"), make_pairs(80, start=100), labelled=False)
    assert "set aside" not in run(f"{DISTILL} -o out").err
    write_pairs(Path("pool.jsonl"), make_pairs(60, start=500), labelled=False)
    assert "set aside" in run(f"{DISTILL} -o out").err
    assert len(read_jsonl(Path("out/earlier-run-1/labels.jsonl"))) == 80


@pytest.mark.parametrize("select", ["random", "active"])
@pytest.mark.parametrize("budget", [0.02, 0.008])
def test_a_rerun_that_buys_nothing_gives_the_same_result(run, cli, provider, select, budget):
    def lean(body):
        share = 0.95 if reply_to(body) == "Yes" else 0.7
        return completion(body, "Yes", top={"Yes": share, "No": 1 - share})

    def result(budget):
        code = cli(*f"{DISTILL} --test test.jsonl --select {select} --budget {budget} -o out".split()).code
        report = json.loads(Path("out/report.json").read_bytes())
        labels = [(row["text_a"], row["predicted"]) for row in read_jsonl(Path("out/labels.jsonl"))]
        return (
            code,
            [each for each in labels if each[1] is not None],
            Path("out/student/matcher.json").stat().st_mtime_ns,
            [row["metrics"] for row in report["matchers"]],
        )

    provider.behave = lean
    write_pairs(Path("test.jsonl"), make_pairs(80, start=1000))
    first, billed = result(budget), provider.billed
    right = {pair.text_a: pair.hard_label for pair in make_pairs(60, start=100)}
    assert len(first[1]) >= 20 and all(right[text] == label for text, label in first[1])
    assert (result(0), provider.billed) == (first, billed)
