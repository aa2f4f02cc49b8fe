"""`lora:`, a language model that learns the answers to the very prompt that it is scored with."""

import hashlib
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveFloat, PositiveInt, model_validator

from pairwright.core.errors import InputError
from pairwright.core.installation import require
from pairwright.core.pair import Pair, named_classes, texts_of
from pairwright.core.progress import log
from pairwright.finetune.engine import LoraEngine, fills_the_gpu
from pairwright.finetune.passes import AnswerPasses
from pairwright.llm_match.local.chat_format import ChatFormat
from pairwright.llm_match.local.in_process import Ids, cut_to_fit
from pairwright.llm_match.local.transformers_engine import (
    LocalMatcher,
    LocalOptions,
    common_prefix,
)
from pairwright.llm_match.local.weights import (
    AdapterShape,
    TunedFormat,
    Weights,
    tuned_manifest,
)
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.batching import fitting_length
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.spec import Spec
from pairwright.training.classifier import ClassWeights, weighted_targets
from pairwright.training.device import scoring_dtype
from pairwright.training.loop import Task
from pairwright.training.trainable import TrainableMatcher, TrainingOptions

_ALL_LINEAR = "all-linear"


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
    qlora: bool | None = None
    """Holds the base model in 4 bits. By default, a new adapter does so where the GPU is too small."""
    gradient_checkpointing: bool | None = None
    """By default, where the memory is too little for the longest prompt."""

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
    _passes: AnswerPasses
    _said_bytes = 0.0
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

    @cached_property
    def _in_4_bits(self) -> bool:
        if self.options.qlora is not None or self.folder:
            return bool(self.options.qlora)
        return fills_the_gpu(self._chat.config, self.device, self.dtype)

    def _arithmetic(self) -> str:
        return super()._arithmetic() + " nf4" * self._in_4_bits

    def _create_engine(self) -> LoraEngine:
        if self._chat.config.is_encoder_decoder:
            raise InputError(f"lora: needs a causal model, and {self.spec.model} is an encoder-decoder.")
        dtype = scoring_dtype(self.device, self.options.precision)
        if self._in_4_bits:
            why = (
                "qlora=true"
                if self.options.qlora
                else f"{self.spec.model} fits this GPU only in 4 bits. That"
            )
            require(why, "bitsandbytes", otherwise="Without it, add qlora=false.")
        return LoraEngine(self._weights, self._chat, self.device, dtype, in_4_bits=self._in_4_bits)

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
        asked, prompts = self._prompts(pairs)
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
        passes = self._passes = AnswerPasses(
            model,
            list(map(len, prompts)),
            len(common_prefix([list(min(prompts)), list(max(prompts))])),
            self.options.batch_size,
            packs=self._engine.can_pack(longest + max(len(answer) for each in answers for answer in each)),
            checkpointing=self.options.gradient_checkpointing,
        )
        self._say_memory()

        def loss(batch: list[int]) -> torch.Tensor:
            # A soft label teaches each answer by its share. Each pair keeps one, should its weight be 0.
            shares = targets[batch]
            rows, columns = ((shares > 0) | (shares == shares.amax(dim=1, keepdim=True))).nonzero().T.tolist()
            return passes.loss(
                [prompts[batch[row]].tolist() for row in rows],
                [answers[batch[row]][column] for row, column in zip(rows, columns, strict=True)],
                (shares[rows, columns] / len(batch)).tolist(),
            )

        cut = set(texts_of(pairs)) - set(texts_of(asked))
        recipe = hashlib.sha256(b"".join(prompts) + repr(answers).encode()).hexdigest()
        return Task(model, list(map(len, prompts)), loss, len(cut), recipe)

    def _prompts(self, pairs: Sequence[Pair]) -> tuple[list[Pair], list["array[int]"]]:
        """The pairs as they are asked, and their tokens. Only a pair that is too long is rendered again."""

        def tokens(pair: Pair) -> "array[int]":
            return array("i", self._chat.ids(self.prompt.messages(pair)))

        whole = LlmMatcher._asked(self, pairs)  # noqa: SLF001
        prompts = list(map(tokens, whole))
        if "max_length" not in self.options.model_fields_set:
            fitting = fitting_length(list(map(len, prompts)), self._context)
            self.options = self.options.model_copy(update={"max_length": fitting})
        for row in [row for row, prompt in enumerate(prompts) if len(prompt) > self._room]:
            whole[row] = cut_to_fit(whole[row], lambda pair: len(tokens(pair)), self._room)
            prompts[row] = tokens(whole[row])
        return whole, prompts

    def _say_memory(self) -> None:
        """Again only if all the pairs need clearly more than the sample that was timed."""
        if self._passes.bytes_needed < 1.1 * self._said_bytes:
            return
        self._said_bytes = self._passes.bytes_needed
        savers = ["4-bit weights"] * self._in_4_bits + ["gradient checkpointing"] * self._passes.checkpoints
        log.info(
            f"Training needs about {self._passes.bytes_needed / 1e9:.1f} GB of "
            f"{'main' if self.device.type == 'cpu' else 'GPU'} memory"
            f"{', with ' * bool(savers)}{' and '.join(savers)}."
        )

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
        options = super()._saved_options() | {"max_length": self.options.max_length}
        for name in ("qlora", "gradient_checkpointing"):
            options.pop(name, None)
        return options | ({"qlora": True} if self._in_4_bits and not self._saves_merged else {})

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        TunedFormat(closes_thinking=self._chat.closes_thinking).write(folder)
        if self._saves_merged:
            self.save_merged(folder)
        else:
            self._engine.adapted_model(self.options.shape, self.options.seed)
            self._engine.save_adapter(folder)
            self._chat.tokenizer.save_pretrained(folder)  # With it, a server's client cuts texts alike.

    # What `export --to ollama` needs.

    @property
    def chat(self) -> ChatFormat:
        return self._chat

    def full_model(self) -> Any:
        """What is on disk loads in fp16, since bf16 would round away the last digits of a merged model."""
        if self._engine.has_learned or self._in_4_bits:
            return self._engine.full_model()
        cpu = torch.device("cpu")
        return LoraEngine(self._weights, self._chat, cpu, torch.float16, in_4_bits=False).full_model()

    def save_merged(self, folder: Path) -> None:
        self._engine.adapted_model(self.options.shape, self.options.seed)
        self._engine.save_merged(folder)
