import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from pairwright import InputError, Pair, api, load
from pairwright.llm_match.local.in_process import cut_to_fit
from tests.support import CAUSAL, ENCODER_DECODER, labels_of, make_pairs, write_pairs

CHINESE = [Pair("花呗怎么还款", "如何还花呗", 1.0), Pair("借呗的利息是多少", "今天天气很好", 0.0)]
PAIRS = make_pairs(4) + CHINESE
LONG = Pair("花呗怎么还款 " * 300, "如何还花呗", 1.0)
QUICK = "lr=1e-2,precision=fp32"


@pytest.fixture(scope="module")
def student(tiny_qwen):
    spec = f"lora:{tiny_qwen},{QUICK},epochs=40,prompt=intent,max_length=160,rank=4,alpha=16"
    return load(spec).fit([*PAIRS, LONG], dev=PAIRS)


@pytest.fixture(scope="module")
def adapter(student, tmp_path_factory):
    student.save(folder := tmp_path_factory.mktemp("saved") / "adapter")
    return folder


def scores_of(matcher):
    return matcher.score([*PAIRS, LONG]).scores


def test_the_default_model_is_qwen():
    assert load("lora,rank=8").name == "lora:Qwen/Qwen2-0.5B-Instruct,rank=8"


def test_it_learns_and_takes_its_threshold_from_dev(student):
    assert student.calibrated and student.score(PAIRS).predicted == labels_of(PAIRS)


def test_the_answers_are_qwens_own_tokens(tiny_qwen):
    matcher = load(f"lora:{tiny_qwen}")
    no, yes, different, same = (matcher._chat.plain_ids(word) for word in ("No", "Yes", "不同", "相同"))
    assert len(no + yes + different + same) == 4
    assert matcher._answer_ids([PAIRS[0], CHINESE[0]], (0, 1)) == [[no, yes], [different, same]]
    assert api.render_prompt(matcher, "a", "b")[0].endswith("<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize("model", ["qwen", CAUSAL])
def test_the_loss_is_on_the_answer_to_the_scored_prompt_alone(model, tiny_qwen):
    """Against transformers' own loss on whole rows. SmolLM2 spells the Chinese answers in several tokens."""
    matcher = load(f"lora:{tiny_qwen if model == 'qwen' else model},precision=fp32,rank=2")
    pairs = [PAIRS[0], replace(PAIRS[1], label=0.25), replace(CHINESE[0], label=0.5)]
    task = matcher._task(pairs)
    learning = [weight for weight in task.model.parameters() if weight.requires_grad]

    def plain_loss(pair, word):
        prompt = matcher._chat.plain_ids(api.render_prompt(matcher, pair.text_a, pair.text_b)[0])
        answer = matcher._chat.plain_ids(word)
        labels = torch.tensor([[-100] * len(prompt) + answer])
        return task.model(torch.tensor([prompt + answer]), labels=labels).loss * len(answer)

    english = (
        plain_loss(pairs[0], "Yes") + plain_loss(pairs[1], "Yes") / 4 + 0.75 * plain_loss(pairs[1], "No")
    ) / 2
    ours = task.loss([0, 1])
    assert ours.item() == pytest.approx(english.item(), rel=1e-3)
    for found, expected in zip(
        *(torch.autograd.grad(each, learning) for each in (ours, english)), strict=True
    ):
        assert torch.allclose(found, expected, atol=1e-3)
    chinese = (plain_loss(pairs[2], "相同") + plain_loss(pairs[2], "不同")) / 2
    assert task.loss([2]).item() == pytest.approx(chinese.item(), rel=1e-3)


def test_long_texts_are_cut_and_the_rest_of_the_prompt_is_not(student):
    long, short = (api.render_prompt(student, text, LONG.text_b)[0] for text in (LONG.text_a, "花呗"))
    before, after = short.split("花呗", 1)
    assert long.startswith(f"{before}花呗怎么还款") and long.endswith(after)
    assert 140 < len(student._chat.plain_ids(long)) < 160
    assert (student.trained_on["truncated_texts"], student.score([LONG]).errors) == (1, [None])


@given(st.text("ab", min_size=1, max_size=60), st.text("ab", min_size=1, max_size=60), st.integers(2, 130))
def test_a_cut_keeps_all_that_fits(a, b, room):
    cut = cut_to_fit(Pair(a, b), lambda pair: len(pair.text_a + pair.text_b), room)
    assert a.startswith(cut.text_a) and b.startswith(cut.text_b) and cut.text_a and cut.text_b
    assert min(room - 1, len(a + b)) <= len(cut.text_a + cut.text_b) <= room


def test_adapter_merged_model_and_local_agree(student, adapter):
    load(adapter, merge=True, precision="fp32").save("merged")
    for spec in (adapter, "merged", f"local:{adapter}", "local:merged"):
        saved = load(spec, precision="fp32")
        assert scores_of(saved) == pytest.approx(scores_of(student), abs=1e-4)
        assert saved.threshold == student.threshold
    assert not (adapter / "model.safetensors").exists() and not Path("merged/adapter_config.json").exists()


def test_peft_and_transformers_open_what_is_saved(student, adapter):
    load(adapter, merge=True, precision="fp32").save("merged")
    ids = torch.tensor([student._chat.ids(student.prompt.messages(PAIRS[0]))])
    theirs = AutoPeftModelForCausalLM.from_pretrained(adapter), AutoModelForCausalLM.from_pretrained("merged")
    for model in theirs:
        assert torch.allclose(model(ids).logits[0, -1], student._engine._model(ids).logits[0, -1], atol=1e-3)
    assert (theirs[0].peft_config["default"].r, theirs[0].peft_config["default"].lora_alpha) == (4, 16)


def test_a_merged_model_needs_no_base(tiny_qwen):
    shutil.copytree(tiny_qwen, "base")
    student = load(f"lora:base,{QUICK},epochs=1,merge=true").fit(PAIRS, dev=PAIRS)
    student.save("merged")
    shutil.rmtree("base")
    assert scores_of(load("merged,precision=fp32")) == pytest.approx(scores_of(student), abs=1e-4)


def test_a_base_checkpoint_learns_too(tiny_qwen):
    shutil.copytree(tiny_qwen, "base")
    Path("base/chat_template.jinja").unlink()
    student = load(f"lora:base,{QUICK},epochs=15").fit(PAIRS, dev=PAIRS)
    assert api.render_prompt(student, "a", "b")[0].endswith("Answer:")
    assert student.score(PAIRS).predicted == labels_of(PAIRS)


def test_named_classes_need_a_prompt_that_names_them(tiny_qwen):
    names = ["contradiction", "entailment", "neutral"]
    pairs = [Pair(f"premise {n}", f"it is {names[n % 3]}", names[n % 3]) for n in range(6)]
    with pytest.raises(InputError, match="prompt=nli"):
        load(f"lora:{tiny_qwen}").fit(pairs, dev=pairs)
    answers = dict(zip("ABC", names, strict=True))
    Path("letters.jinja").write_text(f"{{% set answers = {answers} %}}" + "{{ text_a }} {{ text_b }}")
    student = load(f"lora:{tiny_qwen},{QUICK},epochs=30,prompt=letters.jinja").fit(pairs, dev=pairs)
    assert student.score(pairs).predicted == labels_of(pairs)


def test_only_the_named_modules_are_adapted(tiny_qwen):
    load(f"lora:{tiny_qwen},target_modules=q_proj,v_proj,rank=2").save("saved")
    config = json.loads(Path("saved/adapter_config.json").read_bytes())
    assert (sorted(config["target_modules"]), config["lora_alpha"]) == (["q_proj", "v_proj"], 4)


def test_training_on_gives_no_stale_answers(adapter):
    student = load(adapter, epochs=1, precision="fp32")
    before = scores_of(student)
    assert student.score(PAIRS).usage.reused == len(PAIRS)
    flipped = [replace(pair, label=1 - pair.label) for pair in PAIRS]
    after = scores_of(student.fit(flipped, dev=flipped))
    student.save("again")
    assert after != pytest.approx(before, abs=1e-4)
    assert scores_of(load("again,precision=fp32")) == pytest.approx(after, abs=1e-4)


def test_it_is_a_student_like_any_other(tiny_qwen, provider, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(16), labelled=False)
    dev, test = (write_pairs(tmp_path / f"{n}.jsonl", make_pairs(8, start=n)) for n in (100, 200))
    spec = f"lora:{tiny_qwen},{QUICK}"
    report = api.distill(pool, teacher="openai:m", student=spec, dev=dev, test=test, output="run")
    trained, untrained = (row for row in report["matchers"] if row["kind"] == "lora")
    assert trained["coverage"] == untrained["coverage"] == 1 and "before training" in untrained["name"]
    assert load("run/student").trained_on["labels"] == 16


def test_a_prompt_that_does_not_fit_the_teachers_shows_before_any_label_is_bought(
    tiny_qwen, provider, tmp_path
):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(16), labelled=False)
    with pytest.raises(InputError, match="different classes"):
        api.distill(pool, teacher="openai:m,prompt=nli", student=f"lora:{tiny_qwen}", output="run")
    assert provider.requests == []


def test_a_merged_folder_is_never_read_as_a_pickle(adapter):
    load(adapter, merge=True).save("merged")
    torch.save(load_file("merged/model.safetensors"), "merged/pytorch_model.bin")
    Path("merged/model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        scores_of(load("merged"))


def test_an_adapters_configuration_cannot_name_code_to_run(student, adapter):
    shutil.copytree(adapter, "foreign")
    path = Path("foreign/adapter_config.json")
    extra = {"megatron_config": {"a": 1}, "megatron_core": "no_such_module", "base_model_name_or_path": "x"}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | extra))
    assert scores_of(load("foreign,precision=fp32")) == pytest.approx(scores_of(student), abs=1e-4)
    Path("foreign/adapter_model.safetensors").rename("foreign/adapter_model.bin")
    with pytest.raises(InputError, match=r"adapter_model\.safetensors"):
        scores_of(load("foreign"))


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ("lora:{base},target_modules=query", "layers to adapt: down_proj, gate_proj"),
        ("lora:{base},target_modules=q_proj,v_porj", "v_porj"),
        ("lora:{base},target_modules=lm_head", "'lm_head' is not among"),
        ("lora:{base},max_length=30", "Raise max_length"),
        ("lora:{base},reason=true", "answer word alone"),
        (f"lora:{ENCODER_DECODER}", "needs a causal model"),
        ("lora:{adapter}", "without lora: in front"),
        ("{adapter},rank=8", "rank cannot change"),
    ],
)
def test_mistakes_are_named(spec, fault, tiny_qwen, adapter):
    with pytest.raises(InputError, match=fault):
        load(spec.format(base=tiny_qwen, adapter=adapter)).fit(PAIRS[:4], dev=PAIRS[:4])
