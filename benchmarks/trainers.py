"""LoRA on Quora, beside trl's SFTTrainer. `benchmarks.gpu` also times the encoders with this code."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import roc_auc_score

from benchmarks.harness import arguments, read_pairs, record, workspace
from pairwright import Matcher, Pair, load
from pairwright.matchers.pretrained import quietly
from pairwright.tables.splits import without

_WARM_UP_PAIRS = 32


def auc(matcher: Matcher, test: Sequence[Pair]) -> float:
    return float(roc_auc_score([pair.hard_label for pair in test], matcher.score(test).scores))


def _arguments(ours: Any, folder: Path, lr: float) -> dict[str, Any]:
    """pairwright's recipe and precision, with nothing logged or saved on the way."""
    return {
        "output_dir": str(folder),
        "num_train_epochs": ours.options.epochs,
        "per_device_train_batch_size": ours.options.batch_size,
        "learning_rate": lr,
        "warmup_steps": ours.options.warmup,
        "weight_decay": 0.01,
        "bf16": ours.dtype == torch.bfloat16,
        "use_cpu": ours.device.type == "cpu",
        "gradient_checkpointing": False,
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def _sft(ours: Any, pairs: Sequence[Pair], folder: Path) -> Callable[[], Matcher]:
    from datasets import Dataset
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    def row(pair: Pair) -> dict[str, Any]:
        words = {label: word for word, label in ours.prompt.template_for(pair).answers.items()}
        answer = {"role": "assistant", "content": words[pair.label]}
        return {"prompt": ours.prompt.messages(pair), "completion": [answer]}

    settings = SFTConfig(**_arguments(ours, folder, ours.options.lr), model_init_kwargs={"dtype": ours.dtype})
    adapter = LoraConfig(task_type="CAUSAL_LM", **ours.options.shape.model_dump())
    trainer = SFTTrainer(
        ours.spec.model, settings, train_dataset=Dataset.from_list(list(map(row, pairs))), peft_config=adapter
    )
    trainer.train()

    def opened() -> Matcher:
        trainer.model.float().merge_and_unload().save_pretrained(folder)
        trainer.processing_class.save_pretrained(folder)
        return load(f"local:{folder}")

    return opened


def _sentence_transformers(ours: Any, pairs: Sequence[Pair], folder: Path) -> Callable[[], Matcher]:
    import sentence_transformers as st
    from datasets import Dataset
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
    from sentence_transformers.sentence_transformer.losses import CoSENTLoss

    rows = Dataset.from_list([{"a": pair.text_a, "b": pair.text_b, "label": pair.label} for pair in pairs])
    settings, device = _arguments(ours, folder, ours.options.lr), str(ours.device)
    if ours.spec.kind == "cross":
        model = st.CrossEncoder(ours.spec.model, num_labels=1, device=device)
        settings, loss = st.CrossEncoderTrainingArguments(**settings), BinaryCrossEntropyLoss(model)
        st.CrossEncoderTrainer(model, settings, rows, loss=loss).train()
    else:
        model = st.SentenceTransformer(ours.spec.model, device=device)
        settings, loss = st.SentenceTransformerTrainingArguments(**settings), CoSENTLoss(model)
        st.SentenceTransformerTrainer(model, settings, rows, loss=loss).train()

    def opened() -> Matcher:
        model.save(str(folder), create_model_card=False)
        return load(f"{ours.spec.kind}:{folder}")

    return opened


def beside_peer(
    spec: str, train: Sequence[Pair], dev: Sequence[Pair], test: Sequence[Pair], folder: Path
) -> dict[str, Any]:
    """Each time covers loading, tokenising and training. Only pairwright's also covers scoring dev.

    `spec` must name `lr`, which the peer is given too.
    """

    def ours(pairs: Sequence[Pair]) -> Callable[[], Matcher]:
        matcher = load(spec).fit(pairs, dev=dev[: len(pairs)])
        return lambda: matcher

    def peer(pairs: Sequence[Pair]) -> Callable[[], Matcher]:
        with quietly():
            return (_sft if spec.startswith("lora") else _sentence_transformers)(load(spec), pairs, folder)

    figures: dict[str, Any] = {}
    for name, fit in (("pairwright", ours), ("peer", peer)):
        fit(train[:_WARM_UP_PAIRS])  # Imports, and the start of CUDA.
        started = time.perf_counter()
        opened = fit(train)
        rate = len(train) * load(spec).options.epochs / (time.perf_counter() - started)
        figures[name] = {"pairs a second": round(rate, 1), "auc": round(auc(opened(), test), 4)}
    ratio = figures["pairwright"]["pairs a second"] / figures["peer"]["pairs a second"]
    return figures | {"ratio": round(ratio, 2), "dtype": str(load(spec).dtype)}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pairs", type=int, default=1000)
    given = parser.parse_args()
    train, dev, test = (
        read_pairs(given.data.file(f"quora/{name}.jsonl.gz")) for name in ("train_part", "dev", "test")
    )
    splits = (without(train, dev + test), given.pairs), (dev, 100), (test, 1000)
    folder = workspace("trainers", fresh=True)
    samples = (random.Random(0).sample(pairs, count) for pairs, count in splits)
    record(folder, beside_peer(f"lora:{given.model},epochs=1,lr=3e-4", *samples, folder / "peer"))


if __name__ == "__main__":
    main()
