"""The benchmarks run from a clone: each one starts, names the file that it lacks, and has a teacher."""

import gzip
import json
import math
import sys
from importlib import import_module
from pathlib import Path

import httpx
import pytest

from benchmarks import harness, qwen_answers
from benchmarks.harness import DATA_PAGE, ROOT, Data, read_jsonl, write_csv, write_jsonl
from benchmarks.teacher import AnswerKey, Conditions, SimulatedTeacher, teaching
from pairwright import Pair, load
from pairwright.core.records import record_text

SHARED_CODE = {
    "__init__",
    "comparison",
    "generated_tables",
    "harness",
    "intents",
    "launchers",
    "planted",
    "qwen_answers",
}
# splink_peer runs in Splink's environment.
SCRIPTS = sorted({path.stem for path in (ROOT / "benchmarks").glob("*.py")} - SHARED_CODE - {"splink_peer"})
REQUIRED = {
    "afqmc_blend": ["student"],
    "auto": ["lcqmc"],
    "cascade": ["--student", "student"],
    "ditm": ["quora"],
    "teaching": ["filings"],
    "export": ["--model", "model"],
    "features_speed": ["ratio"],
    "bulk": ["peers"],
    "link": ["chicago_sites"],
    "link_scale": ["chinese"],
    "records_curve": ["curve.png"],
    "scale": ["bm25"],
}
ROWS = [{"text_a": f"sofa {n}", "text_b": f"couch {n}", "label": n % 2} for n in range(200)]
PAIRS = [Pair(row["text_a"], row["text_b"]) for row in ROWS]


@pytest.fixture(autouse=True)
def contained(tmp_path, monkeypatch):
    """Results go to the test's folder, and the addresses that a benchmark sets are put back."""
    monkeypatch.setattr(harness, "OUT", tmp_path / "out")
    for provider in ("OPENAI", "DASHSCOPE"):
        monkeypatch.setenv(f"{provider}_BASE_URL", "")
        monkeypatch.setenv(f"{provider}_API_KEY", "none")


@pytest.fixture
def ending_of(monkeypatch):
    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *words])
        with pytest.raises(SystemExit) as ending:
            import_module(f"benchmarks.{name}").main()
        return ending.value.code

    return run


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_has_help_and_names_the_data_that_it_lacks(ending_of, capsys, name):
    assert ending_of(name, "--help") == 0
    said = capsys.readouterr().out
    assert said.startswith("usage:")
    if "--data" in said:
        line = ending_of(name, *REQUIRED.get(name, []), "--data", "empty")
        missing = Path(line.split()[0]).relative_to("empty")
        page = (ROOT / DATA_PAGE).read_text(encoding="utf-8")
        assert DATA_PAGE in line and "\n" not in line
        assert f"`{missing.parent.as_posix()}`" in page and f"`{missing.name}`" in page


def test_without_a_data_folder_a_benchmark_asks_for_one(ending_of):
    assert ending_of("topics").startswith("Give --data, with a folder that has banking77/test.csv.")


def teacher_of(labels, fields="", **conditions):
    return SimulatedTeacher(AnswerKey(labels, fields), Conditions(**conditions))


def predicted(teacher, pairs):
    return load(f"openai:simulated,prompt=same_entity,base_url={teacher.url}").score(pairs).predicted


def test_the_teacher_replays_labels_in_either_order_and_bills_by_bytes():
    rows = [*ROWS[:2], {"text_a": "怎么退货？", "text_b": "如何退货", "label": 1}]
    pairs = [PAIRS[0], Pair("Couch 1!", "sofa 1"), Pair("怎么退货", "如何退货")]
    with teaching(write_jsonl(Path("labels.jsonl"), rows), latency=0.01) as server:
        matcher = load("qwen:qwen-plus,prompt=same_meaning")
        assert matcher.score(pairs).predicted == [0, 1, 1]
        stats = server.stats()
        assert matcher.score([Pair("sofa 0", "couch 1")]).predicted == [None]
    sizes = [sum(len(each["content"].encode()) for each in matcher.prompt.messages(pair)) for pair in pairs]
    assert stats["prompt_tokens"] == sum(math.ceil(size / 4) for size in sizes)
    assert stats["requests"] == stats["billed"] == stats["completion_tokens"] == stats["distinct_pairs"] == 3


def test_the_teacher_answers_for_records_from_their_groups():
    sites = [
        {"name": "Oak School", "address": "1 Elm St\nFloor: 2"},
        {"name": "The Oak School", "address": ""},
        {"name": "Ash School", "address": "9 Elm St"},
    ]
    groups = [{"text": " | ".join(site.values()), "intent": n} for site, n in zip(sites, "aab", strict=True)]
    pairs = [Pair(record_text(sites[0]), record_text(site)) for site in sites[1:]]
    with teacher_of(write_csv(Path("groups.csv"), groups), "name,address") as teacher:
        assert predicted(teacher, pairs) == [1, 0]


def test_the_teacher_errs_on_the_same_pairs_in_any_order():
    with teacher_of(write_jsonl(Path("labels.jsonl"), ROWS), error_rate=0.2) as teacher:
        first = predicted(teacher, PAIRS)
        second = predicted(teacher, [Pair(pair.text_b, pair.text_a) for pair in reversed(PAIRS)])
    assert first == second[::-1]
    assert 25 <= sum(said != row["label"] for said, row in zip(first, ROWS, strict=True)) <= 55


def post(teacher, pair):
    body = {"model": "simulated", "messages": load("openai:simulated").prompt.messages(pair)}
    headers = {"Authorization": "Bearer none"}
    return httpx.post(f"{teacher.url}/chat/completions", json=body, headers=headers, trust_env=False)


@pytest.mark.parametrize(
    ("conditions", "status", "counter"),
    [
        ({"limit": 0.001}, 429, "throttled"),
        ({"refusal_rate": 1}, 400, "refused"),
        ({"fault_rate": 1}, 200, "page"),
    ],
)
def test_the_teacher_counts_what_it_turns_down_and_bills_none_of_it(conditions, status, counter):
    with teacher_of(write_jsonl(Path("labels.jsonl"), ROWS), **conditions) as teacher:
        assert post(teacher, PAIRS[0]).status_code == status
        stats = harness.Server(teacher.origin).stats()
    assert (stats["requests"], stats[counter], stats["billed"]) == (1, 1, 0)


def write_gzipped(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode()))


def test_without_recorded_answers_the_teacher_is_simulated_and_says_so(tmp_path, capsys):
    records = [{"name_left": r["text_a"], "name_right": r["text_b"], "label": r["label"]} for r in ROWS]
    for name, rows in {"train": records[:160], "dev": records[160:180], "test": records[180:]}.items():
        write_gzipped(tmp_path / "abt_buy" / "records" / f"{name}.jsonl.gz", rows)
    qwen = qwen_answers.recorded_or_simulated(Data(tmp_path), "abt_buy/records")
    assert "the teacher is simulated" in capsys.readouterr().out
    assert read_jsonl(qwen.pool) == [{"name_left": p.text_a, "name_right": p.text_b} for p in PAIRS[:160]]
    assert 0 < sum(said != row for said, row in zip(read_jsonl(qwen.answers), ROWS, strict=True)) < 15
    assert qwen.workspace("records", fresh=False) == harness.OUT / "simulated" / "records"
    with pytest.raises(SystemExit, match=r"qwen_answers\.jsonl\.gz is missing"):
        qwen_answers.recorded(Data(tmp_path), "abt_buy/records")
