"""The model card: what it says, what it never says, and that it harms neither a README nor an identity."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from pairwright import Pair, api, load
from pairwright.demo.sample import sample_splits
from pairwright.eval.statistics import measure
from pairwright.eval.truth import Truth
from pairwright.llm_match.local.weights import Weights
from pairwright.storage.cards import is_unedited_card
from tests.support import KEY, SMALL, labels_of, make_pairs, write_pairs

STORED = Path(__file__).parents[1] / "stored"
SECRET = "zebrafish"
PRIVATE = [replace(pair, text_a=f"{SECRET} {pair.text_a}") for pair in make_pairs(60)]


def card_of(folder, name="README.md"):
    return Path(folder, name).read_text(encoding="utf-8")


def write_prompt():
    (source,) = api.show_prompt("intent_en").values()
    Path("mine.jinja").write_text(source.replace("customer", SECRET))
    return "mine.jinja"


def figures_of(folder):
    rows = re.findall(r"^\| (.+) \| ([\d.]+) \| ([\d.]+)–([\d.]+) \|$", card_of(folder), re.MULTILINE)
    return {name: list(map(float, numbers)) for name, *numbers in rows}


def check_lists_what_holds(folder, *secrets):
    """No card has a secret, and the top one names each file that has."""
    listed = re.findall(r"^- `(.+?)`: ", card_of(folder).partition("## Before you share")[2], re.MULTILINE)
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    holders = [
        path.relative_to(folder)
        for path in files
        if any(each.encode() in path.read_bytes() for each in secrets)
    ]
    assert holders and not any(path.suffix == ".md" and path.stem != "report" for path in holders)
    assert [path for path in holders if not any(path.is_relative_to(name) for name in listed)] == []
    return listed


def test_the_figures_are_those_of_dev_with_the_intervals_of_a_report():
    splits = sample_splits()
    dev = splits["dev"]
    matcher = load("tfidf").fit(splits["pool"], dev=dev)
    matcher.save("m")
    scores, shown = matcher.score(dev), figures_of("m")
    assert shown["F1"][0] == pytest.approx(f1_score(labels_of(dev), scores.predicted), abs=1e-3)
    assert shown["AUC"][0] == pytest.approx(roc_auc_score(labels_of(dev), scores.scores), abs=1e-3)
    for name, interval in measure(Truth.of(dev), scores)[1].items():
        if row := shown.get(name) or shown.get(name.upper()):
            assert row[1:] == pytest.approx(interval, abs=0.03)
    for fact in (
        f"**{matcher.threshold:.4g}**",
        f"dev: {len(dev)} pairs",
        f"data: {len(splits['pool'])} pairs",
    ):
        assert fact in card_of("m")
    results = ModelCard.load("m/README.md").data.eval_results
    assert {each.metric_type: each.metric_value for each in results}["auc"] == pytest.approx(
        shown["AUC"][0], abs=1e-3
    )


def test_figures_follow_the_threshold_and_survive_another_save():
    matcher = load("jaccard").fit(make_pairs(40))
    matcher.save("first")
    load("first").save("second")
    assert card_of("second") == card_of("first") and "from its training data" in card_of("first")
    load("first,threshold=0.99").save("fixed")
    assert list(figures_of("fixed")) == ["AUC"]
    matcher.calibration = replace(matcher.calibration, threshold=0.99)
    matcher.save("moved")
    assert figures_of("moved")["recall"][0] == 0 < figures_of("first")["recall"][0]


def test_named_classes_grades_chinese_and_no_dev():
    named = [replace(pair, label="same" if pair.label else "a `b`\n# c") for pair in make_pairs(40)]
    load("features").fit(named, dev=named).save("named")
    assert list(figures_of("named")) == ["accuracy", "macro F1"] and "`a 'b' # c`" in card_of("named")
    load("jaccard").calibrate([replace(pair, graded=True) for pair in make_pairs(40)]).save("graded")
    assert "Spearman" in figures_of("graded")
    chinese = [Pair(f"花呗{n}怎么还", "借呗利息" if n % 2 else "花呗怎么还", 1.0 - n % 2) for n in range(40)]
    load("jaccard").fit(chinese).save("chinese")
    assert "准确率" in figures_of("chinese") and ModelCard.load("chinese/README.md").data.language == "zh"
    load("jaccard").save("bare")
    assert "has not been measured" in card_of("bare") and "That is the default" in card_of("bare")


def test_the_cards_python_runs_for_records():
    records = [({"name": p.text_a, "it's": "1"}, {"name": p.text_b}, p.label) for p in make_pairs(40)]
    load("features").fit(records).save("FOLDER")
    exec(re.search(r"```python\n(.*?)```", card_of("FOLDER"), re.DOTALL)[1], names := {})
    assert names["matcher"].training.fields == ["name", "it's"]


def test_a_students_card_names_its_teacher_but_no_address_path_or_text(provider):
    write_pairs(Path("pool.jsonl"), PRIVATE, labelled=False)
    examples = write_pairs(Path(f"{SECRET}.jsonl").absolute(), make_pairs(8, 900))
    teacher = f"openai:big,prompt=intent,base_url={provider.url},examples={examples}"
    dev = write_pairs(Path("dev.jsonl"), make_pairs(40, 500))
    rule = [(SECRET, "trout")]
    api.distill(
        "pool.jsonl",
        teacher=teacher,
        student="tfidf",
        dev=dev,
        select="active",
        never_match=rule,
        output="run",
    )
    card, labels = card_of("run/student"), load("run/student").training.labels
    assert f"`openai`, with the base model `big`. It gave {labels} labels" in card and "`intent`" in card
    assert "agreement with the teacher" in card and "1 rule" in card
    listed = check_lists_what_holds("run/student", SECRET, provider.origin, KEY, str(Path.cwd()))
    assert set(listed) == {"matcher.json", "corpus.json"}


def test_few_shot_examples_and_prompts_are_listed_also_within_a_cascade(provider):
    load(f"qwen:qwen-plus,prompt={write_prompt()}").save("own")
    assert check_lists_what_holds("own", SECRET) == ["prompt.json"]
    load("qwen:qwen-plus").save("plain")
    assert "pair: `prompt.json`" in card_of("own") and "pair: `same_meaning`" in card_of("plain")
    assert (
        "none of its maker's texts" in card_of("plain")
        and not ModelCard.load("plain/README.md").data.base_model
    )
    examples, dev = (
        write_pairs(Path("shots.jsonl"), PRIVATE),
        write_pairs(Path("dev.jsonl"), make_pairs(80, 100)),
    )
    api.cascade("jaccard", f"qwen:qwen-plus,examples={examples}", dev, target=0.8, output="both")
    assert check_lists_what_holds("both", SECRET) == ["teacher/prompt.json"]
    assert "60 example pairs" in card_of("both") and "95% confidence" in card_of("both")


@pytest.mark.parametrize("command", ["try", "tune --shots 0"])
def test_the_folders_of_prompts_list_their_reports(command, cli, provider):
    name, *flags = command.split()
    dev = write_pairs(Path("dev.jsonl"), [replace(PRIVATE[0], label=0.0), *PRIVATE[1:]])
    spec = f"qwen:qwen-plus,prompt={write_prompt()}"
    assert cli("prompts", name, spec, dev, *flags, "--prompt", "mine.jinja", "-o", "out").code == 0
    assert "report.html" in check_lists_what_holds("out", SECRET)


def test_a_networks_vocabulary_is_listed():
    load(f"dssm,{SMALL},epochs=1").fit(PRIVATE, dev=PRIVATE).save("m")
    assert check_lists_what_holds("m", SECRET) == ["network.json"] and "with torch" in card_of("m")


def test_a_base_model_is_linked_only_if_it_is_on_the_hub():
    manifest = json.loads(
        Path(shutil.copytree(STORED / "version_1/onnx-bi", "old"), "matcher.json").read_bytes()
    )
    for model, linked, shown in [
        ("a/b", ["a/b"], "a/b"),
        (f"/{SECRET}/b", None, "b"),
        (rf"C:\{SECRET}\b", None, "b"),
    ]:
        Path("old/matcher.json").write_text(json.dumps(manifest | {"model": model}))
        load("old").save("m")
        assert ModelCard.load("m/README.md").data.base_model == linked
        assert f"the base model `{shown}`" in card_of("m") and SECRET not in card_of("m")


STEPS = [
    "save",
    "write README.md",
    "edit README.md",
    "write MODEL_CARD.md",
    "edit MODEL_CARD.md",
    "remove README.md",
]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(STEPS), min_size=2, max_size=7))
def test_whatever_the_user_wrote_stays_and_there_is_one_current_card(steps):
    shutil.rmtree(folder := Path("m"), ignore_errors=True)
    folder.mkdir()
    for number, (action, *name) in enumerate(map(str.split, [*steps, "save"])):
        if action == "remove":
            (folder / name[0]).unlink(missing_ok=True)
        elif action != "save":
            with (folder / name[0]).open("w" if action == "write" else "a") as file:
                file.write(f"mine {number}")
        else:
            mine = {
                path.name: path.read_bytes() for path in folder.glob("*.md") if b"mine" in path.read_bytes()
            }
            load(f"jaccard,threshold=0.{number}1").save(folder)
            others = {path.name: path.read_bytes() for path in folder.glob("*.md")}
            card = others.pop("MODEL_CARD.md" if "README.md" in mine else "README.md")
            assert f"**0.{number}1**".encode() in card and sorted(others.values()) == sorted(mine.values())
            assert others.get("README.md") == mine.get("README.md")


def test_a_card_is_still_known_after_git_or_a_copy_without_hidden_files():
    load("jaccard").save("m")
    Path("m/.pairwright.json").unlink()
    Path("m/README.md").write_bytes(Path("m/README.md").read_bytes().replace(b"\n", b"\r\n"))
    load("levenshtein").save("m")
    assert [path.name for path in Path("m").glob("*.md")] == ["README.md"] and "levenshtein" in card_of("m")


def test_cards_move_with_the_versions_of_a_student_and_the_users_readme_does_not(provider):
    pools = [write_pairs(Path(f"{n}.jsonl"), make_pairs(40, 100 * n), labelled=False) for n in (1, 2)]
    dev = write_pairs(Path("dev.jsonl"), make_pairs(40, 500))
    api.distill(pools[0], teacher="qwen:qwen-plus", student="tfidf", dev=dev, output="run")
    first = card_of("run/student")
    Path("run/student/README.md").rename("run/student/MODEL_CARD.md")
    Path("run/student/README.md").write_text("mine")
    api.distill(pools[1], dev=dev, update=True, output="run")
    assert card_of("run/student") == "mine" and "80 labels" in card_of("run/student", "MODEL_CARD.md")
    api.restore("run")
    assert (card_of("run/student"), card_of("run/student", "MODEL_CARD.md")) == ("mine", first)


def test_no_card_changes_a_tuned_models_identity(tiny_qwen, monkeypatch):
    def identity(folder):
        return Weights.named(folder).identity("")

    pairs = make_pairs(20)
    tuned = load(f"lora:{tiny_qwen},epochs=0,precision=fp32").fit(pairs, dev=pairs)
    tuned.save("m")
    first = identity("m")
    assert "only a LoRA adapter" in card_of("m") and "the path of the base model" in card_of("m")
    with monkeypatch.context() as patch:
        patch.setattr("pairwright.matchers.base.write_card", lambda *_: None)
        tuned.save("without")
    assert identity("without") == first and is_unedited_card(Path("m/README.md"))
    Path("m/README.md").write_text("mine")
    tuned.save("m")
    assert identity("m") == first and Path("m/MODEL_CARD.md").exists()


def test_an_earlier_releases_identity_stays_with_the_users_readme_in_it():
    folder = Path(shutil.copytree(STORED / "release_18f2c4b" / "lora", "m"))
    plain = Weights("base", folder).identity("")
    (folder / "README.md").write_text("mine")
    assert (plain[-12:], Weights("base", folder).identity("")[-12:]) == ("77e2f3559c4c", "4b10b1bdb13f")
