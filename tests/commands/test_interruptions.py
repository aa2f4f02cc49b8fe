"""Whatever stops a command, no version is lost, and the same command finishes the job."""

import errno
import json
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from pairwright.distill.history import History
from pairwright.storage.atomic import JOURNAL
from tests.commands.killing import PLOTS, Forker, writer_of
from tests.support import make_pairs, write_jsonl

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="They fork.")

DISTILL = "--teacher column:truth --student features --dev dev.jsonl --test test.jsonl -o run"
UPDATE, RESTORE = f"distill week3.jsonl --update {DISTILL}", "restore run"
INDEX, REINDEX = "index faq.jsonl --retriever bm25 -o faq", "index more.jsonl --update -o faq"
THINGS = ["kettle", "bicycle", "camera", "sofa"]
MINE = ["run/README.md", "run/student/README.md", "run/student/.git/HEAD", "run/previous/student/notes.txt"]
STOPPED = {"SIGKILL": -signal.SIGKILL, "SIGINT": 130, "full disk": 3}


@pytest.fixture(scope="module")
def forker():
    yield (forker := Forker())
    forker.close()


@pytest.fixture(scope="module")
def two_weeks(forker, tmp_path_factory):
    """`run` has learned 60 labels, and its previous version 30. Each later week adds 30."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("weeks"))
        for week in range(1, 5):
            pairs = make_pairs(30, start=100 * week)
            rows = [{"text_a": p.text_a, "text_b": p.text_b, "truth": p.hard_label} for p in pairs]
            write_jsonl(Path(f"week{week}.jsonl"), rows)
        for name, start in {"dev": 0, "test": 50}.items():
            rows = [
                {"text_a": p.text_a, "text_b": p.text_b, "label": p.hard_label, "truth": p.hard_label}
                for p in make_pairs(40, start)
            ]
            write_jsonl(Path(f"{name}.jsonl"), rows)
        for name, things in {"faq": THINGS[:3], "more": THINGS}.items():
            write_jsonl(
                Path(f"{name}.jsonl"), [{"text": f"order a {each}", "intent": each} for each in things]
            )
        for line in (f"distill week1.jsonl {DISTILL}", f"distill week2.jsonl --update {DISTILL}", INDEX):
            assert forker.run(line) == [0]
    return folder


@pytest.fixture
def reset(two_weeks, monkeypatch):
    for name in PLOTS:
        monkeypatch.setattr(f"pairwright.eval.plots.{name}", lambda *_: None)
    monkeypatch.setattr("pairwright.storage.locking._LONGEST_PAUSE", 0.001)

    def reset(*mine):
        for name in ("run", "faq"):
            shutil.rmtree(name, ignore_errors=True)
        shutil.copytree(two_weeks, ".", dirs_exist_ok=True)
        for path in map(Path, mine):
            path.parent.mkdir(exist_ok=True)
            path.write_text(str(path))

    reset()
    return reset


def labels_of(folder):
    """Of a whole version: its student, its history and its report all belong together."""
    labels = load(Path(folder, "student")).training.labels
    assert len(History.read(Path(folder)).labelled) == labels
    assert ("update" in json.loads(Path(folder, "report.json").read_bytes())) == (labels > 30)
    return labels


def versions():
    return labels_of("run"), labels_of("run/previous")


def entries():
    return len(api.load_index("faq").keys)


def litter():
    patterns = (".pairwright-*", "*-edited-*", "*-recovered-*", "candidate")
    return [path for pattern in patterns for path in Path().rglob(pattern)]


# Each command, what a reader finds, and that before and after it.
JOBS = {
    "restore": (RESTORE, versions, (60, 30), (30, 60)),
    "update": (UPDATE, versions, (60, 30), (90, 60)),
    "index": (REINDEX, entries, 3, 4),
}


@pytest.mark.parametrize(
    ("job", "fault", "stride", "mine"),
    [
        ("restore", "SIGKILL", 1, []),
        ("restore", "SIGKILL", 5, MINE),
        ("update", "SIGKILL", 1, []),
        ("index", "SIGKILL", 1, ["faq/README.md"]),
        ("restore", "SIGINT", 4, []),
        ("index", "SIGINT", 3, []),
        ("restore", "full disk", 4, []),
        ("update", "full disk", 13, []),
        ("index", "full disk", 3, []),
    ],
    ids=lambda value: f"{len(value)} files" if isinstance(value, list) else None,
)
def test_a_command_that_is_stopped_at_any_step_loses_nothing_and_is_finished_by_a_rerun(
    forker, reset, cli, job, fault, stride, mine
):
    line, read, before, after = JOBS[job]
    found = set()
    for point, step in enumerate(count(1, stride)):
        reset(*mine)
        if (codes := forker.run(line, fault=fault, at=step)) == [0]:
            break
        assert codes == [STOPPED[fault]], step
        assert all(Path(name).read_text() == name for name in mine), step
        if point % 2 == 0:  # Otherwise the rerun is the first to open the folder.
            found.add(read())
        assert cli(*line.split()).code == 0, step
        assert (read(), litter()) == (after, []), step
        assert all(Path(name).read_text() == name for name in mine), step
    print(f"{point} points")
    assert found == {before, after} and read() == after


@pytest.mark.parametrize(
    ("job", "size"), [("restore", 100), ("update", 2000), ("update", 20_000), ("index", 100)]
)
def test_a_limit_on_file_sizes_changes_nothing(forker, reset, cli, job, size):
    line, read, before, after = JOBS[job]
    assert forker.run(line, fault="file size", at=size) == [3] and read() == before
    assert cli(*line.split()).code == 0 and (read(), litter()) == (after, [])


def test_an_index_and_its_student_change_versions_together(forker, reset, cli):
    def read():
        return [
            (len(api.load_index(f"{each}/index").keys), load(f"{each}/student").spec.kind)
            for each in ("taught", "taught/previous")
        ]

    for name, start in {"log1": 0, "log2": 100}.items():
        rows = [{"text": f"{n} order a {THINGS[n % 3]}"} for n in range(start, start + 20)]
        write_jsonl(Path(f"{name}.jsonl"), rows)
    given = "--teacher levenshtein,threshold=0.7 -o taught"
    first = f"distill log1.jsonl --catalogue faq.jsonl --retriever bm25 --student tfidf {given}"
    assert forker.run(first) == [0]
    assert forker.run(f"distill log2.jsonl --catalogue more.jsonl --update --student bm25 {given}") == [0]
    expected = [(4, "bm25"), (3, "tfidf")]
    for step in range(1, 30, 4):
        assert forker.run("restore taught", fault="SIGKILL", at=step) != [0]
        assert read() in (expected, expected[::-1])
        assert cli("restore", "taught").code == 0
        expected.reverse()
        assert (read(), litter()) == (expected, [])


def test_a_restore_copies_no_version(forker, reset):
    assert forker.run(RESTORE, fault="file size", at=2000) == [0] and versions() == (30, 60)


def test_a_restore_after_a_finished_one_or_after_an_update_swaps_again(forker, reset, cli):
    assert forker.run(RESTORE, fault="SIGKILL", at=10) != [0] and versions() == (30, 60)
    assert cli(*UPDATE.split()).code == 0 and versions() == (60, 30)
    for expected in ((30, 60), (60, 30)):
        api.restore("run")
        assert versions() == expected


def test_a_file_that_cannot_be_moved_leaves_everything_as_it_was(reset, monkeypatch):
    """On Windows, that is any file which is open."""
    rename = Path.rename

    def refuse_the_page(source, target):
        if source.parts[-2:] == ("run", "report.html"):
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refuse_the_page)
    with pytest.raises(InputError, match="open elsewhere"):
        api.restore("run")
    assert (litter(), versions()) == ([], (60, 30))


def test_the_users_files_stay_in_place_through_an_update_and_a_restore(reset, cli):
    reset(*MINE)
    Path("run/report.md").write_text("my own words")
    for line, expected in ((UPDATE, (90, 60)), (RESTORE, (60, 90)), (RESTORE, (90, 60))):
        assert cli(*line.split()).code == 0 and versions() == expected
        assert all(Path(name).read_text() == name for name in MINE)
    assert [(path.name, path.read_text()) for path in litter()] == [("report-edited-1.md", "my own words")]


def test_of_two_updates_at_once_neither_undoes_the_other(forker, reset, cli):
    lines = [UPDATE, UPDATE.replace("week3", "week4")]
    codes = forker.run(*lines)
    assert sorted(codes) in ([0, 0], [0, 2])
    for line in (line for line, code in zip(lines, codes, strict=True) if code):
        assert versions() == (90, 60) and cli(*line.split()).code == 0
    assert (versions(), litter()) == ((120, 90), [])


def test_a_folder_and_one_within_it_have_one_writer(reset, cli):
    with writer_of("run", "student", "index"):
        assert "is writing" in cli(*INDEX.replace("-o faq", "-o run/index").split()).err
        with pytest.raises(InputError, match="another pairwright command"):
            load("bm25").save("run/student")
        load("bm25").save("run/other")
        assert versions() == (60, 30) and cli(*UPDATE.split(), "--dry-run").code == 0
    for inner in ("run/student", "run/index", "run/previous/student"):
        with writer_of(inner):
            for line in (UPDATE, RESTORE):
                result = cli(*line.split())
                assert result.code == 2 and f"is writing {Path(inner).resolve()}" in result.err
    with writer_of("."):
        api.restore("run")
    assert (versions(), litter()) == ((30, 60), [])


def test_the_folder_is_claimed_before_it_is_read(reset, cli, monkeypatch):
    opened, codes = api.Index.load, []

    def open_and_try_another(folder):
        with ThreadPoolExecutor() as elsewhere:
            codes.append(elsewhere.submit(load("bm25").save, "faq").exception())
        return opened(folder)

    monkeypatch.setattr(api.Index, "load", open_and_try_another)
    assert cli(*REINDEX.split()).code == 0 and "another pairwright command" in str(codes[0])


@pytest.mark.parametrize(
    "move",
    [
        ["../mine/notes.txt", "old/0"],
        ["{mine}/notes.txt", "old/0"],
        ["link/notes.txt", "old/0"],
        ["documents.jsonl", "../../mine/planted"],
        ["documents.jsonl", "link/planted"],
        None,
    ],
)
def test_a_strangers_journal_moves_nothing_outside_its_folder(reset, move):
    (mine := Path("mine").absolute()).mkdir()
    (mine / "notes.txt").write_text("mine")
    (work := Path("faq/.pairwright-swap-0")).joinpath("next/link").mkdir(parents=True)
    (work / "next/link/planted").write_text("theirs")
    for link in (Path("faq/link"), work / "link"):
        link.symlink_to(mine)
    moves = [[name.format(mine=mine) for name in move]] if move else []
    Path("faq", JOURNAL).write_text(
        json.dumps({"format_version": 1, "work": work.name, "changes": [], "moves": moves})
    )
    assert entries() == 3
    assert [(path.name, path.read_text()) for path in mine.iterdir()] == [("notes.txt", "mine")]
    if move:
        with pytest.raises(InputError, match="outside"):
            api.index("more.jsonl", output="faq", update=True)


@pytest.mark.parametrize(
    ("job", "folder"), [("update", "run/student"), ("restore", "run/previous"), ("index", "faq")]
)
def test_a_folder_that_version_0_1_left_aside_is_put_back(reset, cli, job, folder):
    line, read, before, after = JOBS[job]
    for reads_first in (True, False):
        reset()
        Path(folder).rename(f"{folder}.old.pairwright-k3x_9abc")
        assert not reads_first or read() == before
        assert cli(*line.split()).code == 0 and read() == after


def test_other_versions_that_version_0_1_left_behind_are_kept_in_sight(reset, cli):
    shutil.copytree("run/previous/student", "run/student.old.pairwright-k3x_9abc")
    shutil.copytree("run/student", "run/.pairwright-0q1w2e3r/previous/student")
    said = cli(*UPDATE.split()).err
    for kept, labels in {"run/student-recovered-1": 30, "run/previous-recovered-1/student": 60}.items():
        assert load(kept).training.labels == labels and kept.removesuffix("/student") in said
    assert versions() == (90, 60) and not list(Path("run").glob("*.pairwright-*"))


def test_an_update_that_version_0_1_half_put_in_use_keeps_the_previous_version(reset, cli):
    assert cli(*UPDATE.split()).code == 0
    shutil.copytree("run/student", "run/candidate/student")
    History.read(Path("run")).write(Path("run/candidate"))
    History.read(Path("run/previous")).write(Path("run"))
    assert cli(*UPDATE.split()).code == 0 and (versions(), litter()) == ((90, 60), [])
