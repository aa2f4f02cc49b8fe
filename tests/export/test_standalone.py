"""An export's `score.py`, where it can import nothing but its three requirements."""

import json
import random
import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import fuzz
from tokenizers import Tokenizer

from pairwright import api, load
from pairwright.core.rules import Rules, are_near_copies
from pairwright.core.text import simplified, simplified_characters
from pairwright.matchers.manifest import TrainingRecord
from tests.students.test_prefixes import write_prompted
from tests.support import make_pairs, read_jsonl, write_jsonl

STORED = Path(__file__).parents[1] / "stored" / "version_1"
TRAIN, DEV = make_pairs(24), make_pairs(24, 100)
WORDS = [
    "sofa",
    "Sofa",
    "ＳＯＦＡ",
    "sofas",
    "kettle",
    "camera",
    "guitar",
    "国",
    "國",
    "中",
    "for the big",
    "2.5",
    "é",
]
ODD = ["", " \u200b", "🙂🙂", "long " * 600, "e\u0301\xa0x ", "[SEP]", 12, None]
UNDER_RULES = [("my 中", "the 国"), ("a big camera", "A big guitar!"), ("a big camera", "sell my old guitar")]
RULES = Rules([("sofa", "kettle"), ("中", "國")], [("camera", "guitar")])


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Runs a folder's script in a Python that has only those three packages."""
    site = tmp_path_factory.mktemp("site")
    for name in ("numpy", "onnxruntime", "tokenizers"):
        (site / name).symlink_to(Path(find_spec(name).origin).parent)

    def run(folder, lines, code=0):
        command = [sys.executable, "-S", Path(folder, "score.py")]
        done = subprocess.run(
            command, input=lines, capture_output=True, env={"PYTHONPATH": site, "LC_ALL": "C"}
        )
        assert done.returncode == code, done.stderr.decode()
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture(scope="module")
def encoders(tiny_bert, tmp_path_factory):
    """Small exports. The bi-encoder has prefixes, which it leaves out of its pooling."""
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PAIRWRIGHT_HOME", str(folder))
        patch.setattr("pairwright.export.encoder.speedups", lambda *_: [1.0])
        write_prompted(tiny_bert, pooled=False)
        named = [replace(pair, label=["same", "other", "unsure"][n % 3]) for n, pair in enumerate(TRAIN)]
        cross = f"cross:{tiny_bert},precision=fp32,epochs=1,lr=1e-2"
        api.export("bi:prompted", dev=DEV, precision="int8", tolerance=1, output="bi")
        api.export(
            load(cross).fit(TRAIN, dev=DEV), dev=DEV, precision="blockwise", tolerance=1, output="cross"
        )
        api.export(load(cross).fit(named, dev=named), precision="fp32", output="classes")
    return folder


def random_rows(count, side=lambda text, generator: text):
    """Half are near copies."""
    generator, rows = random.Random(0), []
    for number in range(count):
        a = generator.choices(WORDS, k=generator.randint(1, 6))
        b = [generator.choice(WORDS), *a[1:]] if number % 2 else generator.choices(WORDS, k=3)
        rows.append({"text_a": side(" ".join(a), generator), "text_b": side(" ".join(b), generator)})
    return rows


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def check_same(found, wanted):
    assert [row["error"] for row in found] == [row["error"] for row in wanted]
    for ours, theirs in zip(found, wanted, strict=True):
        for name in (name for name in theirs if re.match("score|predicted|probability", name)):
            assert ours.get(name) == pytest.approx(theirs[name], abs=1e-5), (name, theirs)


def check_like_label(bare, folder):
    rows = [*random_rows(100), *({"text_a": "a sofa", "text_b": each} for each in ODD)]
    rows += [{"text_a": a, "text_b": b} for a, b in UNDER_RULES]
    api.label(folder, write_jsonl(Path("pairs.jsonl"), rows), output="out.jsonl")
    check_same(bare(folder, as_lines(rows)), wanted := read_jsonl(Path("out.jsonl")))
    assert len({row["error"] for row in wanted}) == 4
    return wanted


def blend_of(folders, train, dev, monkeypatch):
    monkeypatch.setattr("pairwright.ensembles.standings.forward_selection", lambda *_: [1, 2])
    spec = f"auto,bi=none,cross=none,base=none,blend={','.join(map(str, folders))}"
    return load(spec).fit(train, dev=dev)


@pytest.mark.parametrize("name", ["cross", "bi", "classes"])
def test_it_scores_as_label_does(name, bare, encoders):
    assert len({row["score"] for row in check_like_label(bare, encoders / name)}) > 50
    assert len((encoders / name / "score.py").read_bytes().splitlines()) < 300
    needs = (encoders / name / "requirements.txt").read_text()
    assert re.findall(r"^\w+", needs, re.MULTILINE) == ["onnxruntime", "tokenizers", "numpy"]


def test_a_blend_keeps_its_own_rules_and_those_of_its_members(bare, encoders, monkeypatch):
    member = load(encoders / "bi")
    member.never_match = Rules([("sofa", "camera")])
    member.save("member")
    blend = blend_of([encoders / "cross", "member"], TRAIN, DEV, monkeypatch)
    blend.never_match = RULES
    api.export(blend, output="out")
    assert [row["score"] == 0 for row in check_like_label(bare, "out")[-3:]] == [True, True, False]
    examples = read_jsonl(Path("out/examples.jsonl"))
    check_same(bare("out", as_lines(examples)), examples)
    assert [run["model"] for run in examples[0]["runs"]] == [
        "saved-1/model.onnx",
        *["saved-2/model.onnx"] * 2,
    ]


def test_a_blend_of_named_classes(bare, encoders, monkeypatch):
    load(encoders / "classes").save("twin")
    named = [replace(pair, label=["same", "other", "unsure"][n % 3]) for n, pair in enumerate(DEV)]
    blend_of([encoders / "classes", "twin"], named, named, monkeypatch).save("out")
    assert "probability_unsure" in check_like_label(bare, "out")[0]


def test_records_are_read_in_every_spelling(bare, encoders):
    def side(text, generator):
        price = generator.choice([2.5, 10, None, "9 €"])
        return generator.choice(
            [
                {"name": text, "price": price, "first": "a", "last": "b", "other": {"x": 1}},
                {"name": [text, "x"], "title": "my kettle"},
                f"name: {text} | price: {price}",
                f"Title：{text}\nprice: {price}",
                json.dumps({"NAME": text}),
                text,
            ]
        )

    matcher = load(encoders / "cross")
    matcher.training |= TrainingRecord(fields=["name", "price", "first+last"], right_names={"name": "title"})
    matcher.never_match = RULES
    matcher.save("out")
    rows = random_rows(200, side)
    wanted = load("out").score([(row["text_a"], row["text_b"]) for row in rows]).to_frame()
    check_same(
        bare("out", as_lines(rows)), wanted.astype(object).where(wanted.notna(), None).to_dict("records")
    )
    assert wanted.error.nunique() == 2 and (wanted.score == 0).sum() > 5
    assert read_jsonl(Path("out/examples.jsonl"))[0]["text_a"] == {"name": "How do I reset my password?"}
    lint = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--select",
        "F",
        "out/score.py",
    ]
    subprocess.run(lint, check=True)  # No name is missing, even on a path that no row took.


@pytest.mark.parametrize("name", ["cross", "bi"])
def test_the_examples_let_a_port_check_each_step(name, encoders):
    session = onnxruntime.InferenceSession(encoders / name / "model.onnx")
    tokenizer = Tokenizer.from_file(str(encoders / name / "tokenizer.json"))
    examples = read_jsonl(encoders / name / "examples.jsonl")
    runs = [run for example in examples for run in example["runs"]]
    for run in runs:
        assert (
            tokenizer.encode_batch([run["text"] if name == "bi" else tuple(run["text"])])[0].ids
            == run["input_ids"]
        )
        inputs = {each.name: np.array([run[each.name]]) for each in session.get_inputs()}
        assert session.run(None, inputs)[0][0] == pytest.approx(run["output"], abs=0.02)
    assert max(len(run["input_ids"]) for run in runs) == 512 and examples[-1]["error"]
    assert not any(pair.text_a in json.dumps(examples) for pair in [*TRAIN, *DEV])


def test_a_bad_line_fails_alone_and_is_named(bare, encoders):
    good = b'{"id": 7, "text_a": "a sofa", "text_b": "my sofa"}'
    bad = [b"a,b", b"[1]", b'{"text_a": "x"}', '{"text_a": "沙发", "text_b": "x"}'.encode("gbk")]
    odd = [b'{"text_a": {"name": "x"}, "text_b": "x"}', rb'{"text_a": "a\ud800", "text_b": "x"}']
    rows = bare(encoders / "cross", b"\r\n".join([b"\xef\xbb\xbf" + good, b"", *bad, *odd, good]))
    assert rows[0] == rows[-1] and (rows[0]["id"], rows[0]["error"]) == (7, None)
    assert [row["error"].partition(":")[0] for row in rows[1:5]] == [
        f"<stdin>, line {n}" for n in range(3, 7)
    ]
    assert all(row["error"] and row["predicted"] is None for row in rows[1:-1])
    assert len(bare(encoders / "cross", b"a,b\n", code=2)) == 1


def test_a_program_imports_it_and_gets_scores_and_vectors(encoders):
    spec = spec_from_file_location("score", encoders / "bi" / "score.py")
    spec.loader.exec_module(script := module_from_spec(spec))
    model, matcher = script.Model(), load(encoders / "bi")
    assert model.score("a", "b")["score"] == pytest.approx(matcher.score([("a", "b")]).scores[0], abs=1e-5)
    assert model.scorer.embed("a sofa", "query") == pytest.approx(
        matcher.embed_queries(["a sofa"])[0], abs=1e-5
    )


def test_an_export_of_the_first_release_gains_the_script_when_it_is_saved_again(bare, caplog):
    load(STORED / "onnx-cross").save("out")
    assert not caplog.text
    pairs = [("a red sofa", "my sofa"), ("🙂", "my sofa")]
    alone = [load("out").score([pair]).scores[0] for pair in pairs]
    found = bare("out", as_lines({"text_a": a, "text_b": b} for a, b in pairs))
    assert [row["score"] for row in found] == pytest.approx(alone, abs=1e-5)


def test_features_has_no_script_and_says_what_it_needs(caplog):
    caplog.set_level("INFO")
    api.export(load("features").fit(TRAIN), output="out")
    assert not Path("out/score.py").exists() and "It has no score.py" in caplog.text
    assert "needs `pairwright-slim`" in Path("out/README.md").read_text()


@given(st.text("abc国", max_size=90), st.text("abc国", max_size=5), st.integers(0, 90))
def test_near_copies_are_those_of_rapidfuzz(text, other, place):
    edited = text[:place] + other + text[place + len(text) // 4 :]
    assert are_near_copies(text, edited) == (fuzz.ratio(text, edited) >= 80)


def test_the_scripts_table_simplifies_as_pairwright_does():
    text = "".join(map(chr, range(0x3400, 0x32400, 7)))
    assert text.translate(str.maketrans(simplified_characters())) == simplified(text) != text
