"""Names, predictions, slices, seeds, grades and provenance."""

import hashlib
import json
import pickle
import statistics

import numpy as np
import pandas
import pytest
from scipy.stats import pearsonr, spearmanr

from pairwright import InputError, api, load
from tests.eval.recorded import compared, rows_of, wrong_on
from tests.support import make_pairs, write_jsonl, write_pairs


def test_names_are_short_and_distinct_and_no_sentence_holds_an_address_or_a_price(provider, tmp_path):
    test = write_pairs(tmp_path / "t.jsonl", make_pairs(20))
    for folder in ("monday/student", "friday/student"):
        api.train("tfidf", write_pairs(tmp_path / "r.jsonl", make_pairs(20, start=50)), output=folder)
    priced = f"openai:org/big-model,base_url={provider.url},price_in=1,price_out=2,examples={test},shots=0"
    specs = [priced, "qwen:qwen-plus", "qwen:qwen-plus,prompt=intent", "monday/student", "friday/student"]
    specs += ["jaccard,name=旧规则"]
    report = api.compare(test, specs, output="out")
    assert [row["name"] for row in report["matchers"]] == [*specs, "majority", "bm25"]
    assert [row["display_name"] for row in report["matchers"]][:6] == [
        "big-model", "qwen-plus", "qwen-plus (prompt=intent)", "monday/student", "friday/student", "旧规则",
    ]  # fmt: skip
    assert report["recommendation"]["matcher"] == priced
    assert "price_in" not in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="old is listed twice"):
        api.compare(test, ["tfidf,name=old", "jaccard,name=old"], output="out")


def test_a_name_is_saved_with_the_matcher_and_buys_nothing_again(provider, tmp_path):
    pool = write_pairs(tmp_path / "p.jsonl", make_pairs(60), labelled=False)
    api.distill(pool, teacher="qwen:qwen-plus", student="tfidf", output="first")
    billed = provider.billed
    report = api.distill(pool, teacher="qwen:qwen-plus,name=Big", student="tfidf,name=Small", output="out")
    assert [row["display_name"] for row in report["matchers"][:2]] == ["Big", "Small"]
    assert (provider.billed, load("out/student").options.name) == (billed, "Small")


def test_predictions_hold_every_score_and_add_up_to_the_confusion_matrix(tmp_path):
    rows = rows_of(40, old=lambda n, label: None if n == 3 else n % 5 / 4, key=lambda n, _: n or "none")
    row = compared(tmp_path, rows, "column:old")["matchers"][0]
    frame = pandas.read_parquet(tmp_path / "out" / "predictions.parquet")
    assert frame["key"].tolist() == ["none", *map(str, range(1, 40))]
    assert frame["score:column:old"].dropna().tolist() == [n % 5 / 4 for n in range(40) if n != 3]
    assert "is empty" in frame["error:column:old"][3] and frame["score:bm25"].notna().all()
    counts = pandas.crosstab(frame["label"], frame["predicted:column:old"]).to_numpy()
    assert (row["confusion"], row["errors"]) == (counts.tolist(), counts[0, 1] + counts[1, 0])
    assert f"5 of {row['errors']} errors" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_figures_by_slice(tmp_path):
    def shop(n, _):
        return "web" if n < 60 else None if n < 80 else f"shop {n}"

    slices = compared(tmp_path, rows_of(110, old=wrong_on(range(15)), shop=shop), "column:old", by="shop")[
        "slices"
    ]
    web, empty, *_, rest = slices["values"]
    assert [(each["value"], each["pairs"]) for each in (web, empty, rest)] == [
        ("web", 60),
        ("", 20),
        (None, 13),
    ]
    assert [each["matchers"][0]["value"] for each in (web, empty)] == [0.75, 1]
    assert web["matchers"][0]["interval"] == pytest.approx([0.64, 0.86], abs=0.03)
    low, high = web["matchers"][0]["interval"]
    markdown = (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    assert f"| web (60 pairs) | 0.750 ({low:.3f}–{high:.3f}) |" in markdown


def test_seeds_give_one_row_and_the_report_records_how_it_was_made(cli, tmp_path):
    test = write_pairs(tmp_path / "t.jsonl", make_pairs(40))
    train = write_pairs(tmp_path / "r.jsonl", make_pairs(60, start=100))
    spec = "dssm,hidden=8,dimensions=8,epochs=1,seed=4"
    words = ["compare", "t.jsonl", spec, "tfidf", "--train", "r.jsonl", "--seeds", "3", "-o", "out"]
    assert " ± " in cli(*words).out
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    row, made = report["matchers"][0], report["provenance"]
    assert [each["name"] for each in report["matchers"]] == [spec, "tfidf", "majority", "bm25"]
    aucs = [each["metrics"]["auc"] for each in row["seeds"]]
    assert len(set(aucs)) > 1 and "seeds" not in report["matchers"][1]
    assert (row["metrics"]["auc"], row["spread"]["auc"]) == pytest.approx(
        (np.mean(aucs), statistics.stdev(aucs))
    )
    assert f"score:{spec},seed=6" in pandas.read_parquet("out/predictions.parquet")
    assert (made["command"], made["seeds"]["matchers"]) == (
        f"pairwright {' '.join(words)}",
        {spec: [4, 5, 6]},
    )
    assert made["versions"]["numpy"] == np.__version__
    assert [made["data"][role]["sha256"] for role in ("test", "train")] == [
        hashlib.sha256(file.read_bytes()).hexdigest() for file in (test, train)
    ]


def test_a_dry_run_counts_every_seed_of_a_prompt_with_examples(provider, tmp_path):
    test, train = (write_pairs(tmp_path / f"{n}.jsonl", make_pairs(20, start=n)) for n in (0, 100))
    arguments = {"train": train, "seeds": 3, "output": "out"}
    estimate = api.dry_run(api.compare, test, ["qwen:qwen-plus,shots=2", "openai:m"], **arguments)
    api.compare(test, ["qwen:qwen-plus,shots=2", "openai:m"], **arguments)
    assert estimate.calls == provider.billed == 80


def graded_rows(top):
    random = np.random.default_rng(0)
    grades = random.integers(0, 6, 200)
    close, far = (grades + random.normal(0, noise, 200) for noise in (1, 3))
    return [
        {"text_a": f"a {n}", "text_b": "b", "label": grades[n] * top / 5, "close": close[n], "far": far[n]}
        for n in range(200)
    ]


def test_with_a_scale_the_headline_is_spearman(cli, tmp_path):
    rows = graded_rows(5)
    printed = cli(
        "compare",
        write_jsonl(tmp_path / "t.jsonl", rows),
        "column:far",
        "column:close",
        "--scale",
        "0:5",
        "-o",
        "out",
    ).out
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    far, close, constant = report["matchers"]
    both = [[row[name] for row in rows] for name in ("label", "close")]
    assert (close["metrics"]["spearman"], close["metrics"]["pearson"]) == pytest.approx(
        (spearmanr(*both).statistic, pearsonr(*both).statistic)
    )
    assert close["intervals"]["pearson"] == pytest.approx(pearsonr(*both).confidence_interval(), abs=0.015)
    assert (far["standing"], constant["standing"], report["warnings"]) == ("behind", "unranked", [])
    assert "Use column:close: its Spearman of" in printed and "Pearson" in printed


def test_labels_between_0_and_1_get_the_correlations_too(tmp_path):
    report = compared(tmp_path, graded_rows(1), "column:close")
    assert report["metric"] == "accuracy" and report["matchers"][0]["metrics"]["spearman"] > 0.8
    assert "spearman" not in compared(tmp_path, rows_of(10), "tfidf")["matchers"][0]["metrics"]


def test_many_named_classes_get_a_floor_and_a_confusion_list(tmp_path):
    rows = rows_of(60, lambda n: "abcdee"[n % 6] * 3, old=lambda n, label: "aaa" if n < 12 else label)
    report = compared(tmp_path, rows, "column:old")
    assert (report["floor"]["answer"], report["matchers"][0]["confusion"][4]) == ("eee", [4, 0, 0, 0, 16])
    assert "<div>Says aaa: 4</div>" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert pickle.loads(pickle.dumps(report)) == report
