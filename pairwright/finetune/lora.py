"""`lora:`, a language model that learns the answers to the very prompt that it is scored with."""

import copy
import hashlib
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveFloat, PositiveInt, model_validator
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import Conv1D

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, named_classes, texts_of
from pairwright.core.scores import Floats
from pairwright.llm_match.local.in_process import Ids
from pairwright.llm_match.local.transformers_engine import (
    CausalEngine,
    LocalMatcher,
    LocalOptions,
    common_prefix,
)
from pairwright.llm_match.local.weights import (
    AdapterShape,
    TunedFormat,
    Weights,
    tuned_manifest,
    with_new_adapter,
)
from pairwright.matchers.batching import LEAST_LIMIT, fitting_length
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.pretrained import quietly
from pairwright.matchers.spec import Spec
from pairwright.training.classifier import ClassWeights, weighted_targets
from pairwright.training.device import scoring_dtype
from pairwright.training.loop import Task
from pairwright.training.trainable import TrainableMatcher, TrainingOptions

_ALL_LINEAR = "all-linear"

_NO_LOSS = -100


class LoraEngine(CausalEngine):
    has_learned = False
    """Whether the weights may differ from those on disk."""

    def _load(self) -> Any:
        return self._tuned.get_base_model() if self._tuned else super()._load()

    def release(self) -> None:
        """What it has learned is on no disk, so it waits in main memory."""
        learned = self._tuned.to("cpu") if self.has_learned else None
        super().release()
        self._tuned = learned

    def adapted_model(self, shape: AdapterShape, seed: int) -> Any:
        """The model with its saved adapter, or else with a new one, which changes no score yet."""
        if self._dtype == torch.float16:  # Gradients underflow in it.
            self.release()
            self._dtype = torch.float32
        model = self._model
        if self._tuned is None:
            self._check_targets(shape.target_modules)
            self._tuned = with_new_adapter(model, shape, seed)
        return model

    def _check_targets(self, targets: list[str] | str) -> None:
        """peft passes over a misspelt name as long as another is right."""
        head = self._model.get_output_embeddings()
        linear = [
            f".{name}"
            for name, module in self._model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
        ]
        for target in [] if isinstance(targets, str) else targets:
            if not any(name.endswith(f".{target}") for name in linear):
                names = ", ".join(sorted({name.rpartition(".")[2] for name in linear}))
                raise InputError(f"target_modules: '{target}' is not among the layers to adapt: {names}.")

    def logprobs(self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids) -> Floats:
        if self.has_learned:
            self._prefix = None
        return super().logprobs(prompts, replies, steps, tokens)

    def answer_losses(self, prompts: Sequence[Ids], answers: Sequence[Ids]) -> torch.Tensor:
        """Each answer's negative log-likelihood. The prompts' shared start goes through the model once."""
        prefix = common_prefix([prompt[:-1] for prompt in prompts]) if self._has_plain_cache else []
        ends = [prompt[len(prefix) :] for prompt in prompts]
        examples = list(zip(ends, answers, strict=True))
        # An answer's last token is never read, so the answers to one prompt mostly share a row.
        read = _padded([(end + answer)[:-1] for end, answer in examples], self._pad)
        labels = _padded([[_NO_LOSS] * (len(end) - 1) + answer for end, answer in examples], _NO_LOSS)
        rows, row_of = read.unique(dim=0, return_inverse=True)
        places = (labels != _NO_LOSS).any(dim=0).nonzero()[:, 0]
        labels, places = labels[:, places].to(self._device), places.to(self._device)
        cache = self._cache_of(prefix) if prefix else None
        if cache is not None:
            cache.batch_repeat_interleave(len(rows))
        past = {self._cache_name: cache, "use_cache": bool(prefix)}
        logits = self._model(rows.to(self._device), **past, logits_to_keep=places).logits
        logits = logits if logits.shape[1] == len(places) else logits[:, places]
        logits = logits[row_of.to(self._device)].float().flatten(0, 1)
        losses = cross_entropy(logits, labels.flatten(), ignore_index=_NO_LOSS, reduction="none")
        return losses.view_as(labels).sum(dim=1)

    def save_adapter(self, folder: Path) -> None:
        self._tuned.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card.

    def save_merged(self, folder: Path) -> None:
        with quietly():
            copy.deepcopy(self._tuned).merge_and_unload(safe_merge=True).save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


class LoraOptions(TrainingOptions, LocalOptions):
    batch_size: PositiveInt = 8
    max_length: PositiveInt | None = 8192
    """Unless it is given, the first training lowers it to suit the prompts."""
    class_weights: ClassWeights = None
    rank: PositiveInt = 16
    alpha: PositiveInt | PositiveFloat | None = None
    """Twice the rank by default."""
    target_modules: str = _ALL_LINEAR
    merge: bool = False

    @model_validator(mode="after")
    def _refuse_what_cannot_be_learned(self) -> Self:
        if self.reason:
            raise ValueError("reason=true does not fit lora, which learns the answer word alone")
        return self

    @property
    def shape(self) -> AdapterShape:
        names = [name.strip() for name in self.target_modules.split(",")]
        targets = _ALL_LINEAR if names == [_ALL_LINEAR] else names
        return AdapterShape(r=self.rank, lora_alpha=self.alpha or 2 * self.rank, target_modules=targets)


class LoraMatcher(TrainableMatcher, LocalMatcher):
    options_type = LoraOptions
    options: LoraOptions
    _engine: LoraEngine
    model_example = _default_model = "Qwen/Qwen2-0.5B-Instruct"

    def __init__(self, spec: Spec) -> None:
        spec = spec.with_model(self.model_example, self._default_model)
        base = Path(str(spec.model))
        if tuned_manifest(str(base)):
            raise InputError(f"{base} is a saved matcher. Name it without lora: in front.")
        # The adapter's folder names its base, and may be opened from anywhere.
        super().__init__(Spec(f"lora:{base.absolute()}", spec.options) if base.is_dir() else spec)
        self.name = str(spec)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, learns_classes=True)

    @cached_property
    def _weights(self) -> Weights:
        base = str(self.spec.model)
        return Weights.saved_in(self.folder, base) if self.folder else Weights(base)

    @property
    def _saves_merged(self) -> bool:
        return self.options.merge or self._weights.is_merged

    @property
    def _keeps_answers(self) -> bool:
        return super()._keeps_answers and not self._engine.has_learned

    def _create_engine(self) -> LoraEngine:
        if self._chat.config.is_encoder_decoder:
            raise InputError(f"lora: needs a causal model, and {self.spec.model} is an encoder-decoder.")
        dtype = scoring_dtype(self.device, self.options.precision)
        return LoraEngine(self._weights, self._chat, self.device, dtype)

    def model_folder(self) -> Path | None:
        return None if self._saves_merged else super().model_folder()

    def _default_lr(self) -> float:
        return 3e-4

    def _task(self, pairs: Sequence[Pair]) -> Task:
        if (classes := named_classes(pairs)) and not self.classes:
            raise InputError(
                f"The labels are {', '.join(classes)}, but the prompt asks for a match or none. "
                "Choose one that answers in those classes, such as prompt=nli."
            )
        self._check_classes(pairs)
        if "max_length" not in self.options.model_fields_set:
            whole = [len(self._chat.ids(self.prompt.messages(pair))) for pair in pairs]
            fitting = fitting_length(whole, self._context)
            self.options = self.options.model_copy(update={"max_length": fitting})
        asked = self._asked(pairs)
        prompts = [array("i", self._chat.ids(self.prompt.messages(pair))) for pair in asked]
        if (longest := max(map(len, prompts))) > self._room:
            raise InputError(
                f"{self.name}: a prompt of {longest:,} tokens does not fit {self._room:,}, however its "
                "texts are cut. Raise max_length=."
            )
        labels = self.classes or sorted(self.templates[0].answers.values())
        targets = weighted_targets(asked, labels, self.options.class_weights)
        answers = self._answer_ids(asked, labels)
        model = self._engine.adapted_model(self.options.shape, self.options.seed)
        self._engine.has_learned = True

        def loss(batch: list[int]) -> torch.Tensor:
            # A soft label teaches each answer by its share. Each pair keeps one, should its weight be 0.
            shares = targets[batch]
            rows, columns = ((shares > 0) | (shares == shares.amax(dim=1, keepdim=True))).nonzero().T.tolist()
            each = self._engine.answer_losses(
                [prompts[batch[row]].tolist() for row in rows],
                [answers[batch[row]][column] for row, column in zip(rows, columns, strict=True)],
            )
            return each @ shares[rows, columns].to(each.device) / len(batch)

        cut = set(texts_of(pairs)) - set(texts_of(asked))
        recipe = hashlib.sha256(b"".join(prompts) + repr(answers).encode()).hexdigest()
        return Task(model, list(map(len, prompts)), loss, len(cut), recipe, usual_length=LEAST_LIMIT)

    def _answer_ids(self, pairs: Sequence[Pair], labels: Sequence[float | str]) -> list[list[Ids]]:
        """[pair, label]: the tokens whose probabilities scoring reads."""
        templates = [self.prompt.template_for(pair) for pair in pairs]
        spelled = {}
        for template in set(templates):
            if (tokens := self._label_tokens(template)) is None:
                raise InputError(self._cannot_spell(template))
            words = {label: word for word, label in template.answers.items()}
            spelled[template] = [list(tokens.spellings[words[label]][0]) for label in labels]
        return [spelled[template] for template in templates]

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        fixed = [name for name in ("rank", "alpha", "target_modules") if name in given.options]
        if fixed and self._weights.adapter:
            raise InputError(f"{folder} holds a trained adapter, whose {fixed[0]} cannot change.")

    def _saved_options(self) -> dict[str, Any]:
        """`vllm:` reads `max_length` from here, to cut texts as training did."""
        return super()._saved_options() | {"max_length": self.options.max_length}

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        TunedFormat(closes_thinking=self._chat.closes_thinking).write(folder)
        self._engine.adapted_model(self.options.shape, self.options.seed)
        if self._saves_merged:
            self._engine.save_merged(folder)
        else:
            self._engine.save_adapter(folder)


def _padded(rows: Sequence[Ids], padding: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)
