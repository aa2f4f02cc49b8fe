"""Cross-encoders read both texts at once. They are the more accurate students."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from pairwright.core.checks import never_trained
from pairwright.core.pair import Pair, named_classes, sides_of
from pairwright.encoders.base import CrossOptions, EncoderClassifier, Encodings, lengths_of
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.pretrained import loading_model, quietly
from pairwright.training.classifier import Objective
from pairwright.training.loop import Task

_HEAD_READS_FIRST_TOKEN = ("bert", "roberta", "xlm-roberta")


_PAIRS_AT_ONCE = 256


def _is_causal(config: Any) -> bool:
    return any(name.endswith("ForCausalLM") for name in config.architectures or ())


class CausalReranker:
    """A causal model that scores a pair by its logits for yes and no, as Qwen3-Reranker does.

    sentence-transformers renders the model's own template and prompt, and reads its answer tokens.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        probe = self._preprocess([("a", "b")])
        self._settings = {name: value for name, value in probe.items() if not torch.is_tensor(value)}

    @classmethod
    def load(cls, source: str, **settings: Any) -> "CausalReranker | None":
        """None for a chat model, whose template has no place for a query and a document."""
        from sentence_transformers import CrossEncoder

        model = CrossEncoder(source, trust_remote_code=False, activation_fn=torch.nn.Sigmoid(), **settings)
        tokenizer = model.tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        try:
            return cls(model.eval())
        except ValueError:
            return None

    def _preprocess(self, pairs: Sequence[tuple[str, str]], **settings: Any) -> dict[str, Any]:
        prompt = self.model.prompts.get(self.model.default_prompt_name)
        return self.model.preprocess(pairs, prompt=prompt, **settings)

    def ids(self, pairs: Sequence[tuple[str, str]], max_length: int) -> list[list[int]]:
        """A pair that is cut keeps the end of the template, where the answer is read."""
        found = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):  # Each call pads to its longest pair.
            some = pairs[start : start + _PAIRS_AT_ONCE]
            features = self._preprocess(some, processing_kwargs={"text": {"max_length": max_length}})
            rows = zip(features["input_ids"], features["attention_mask"].bool(), strict=True)
            found += [ids[real].tolist() for ids, real in rows]
        return found

    def logits(self, inputs: dict[str, Any]) -> torch.Tensor:
        # Padding is on the left, and must not shift the positions.
        positions = (inputs["attention_mask"].cumsum(dim=1) - 1).clamp(min=0)
        features = self._settings | inputs | {"position_ids": positions, "use_cache": False}
        return self.model(features)["scores"].float().reshape(-1, 1)

    def save(self, folder: Path) -> None:
        with quietly():
            self.model.save(str(folder), create_model_card=False)


class CrossMatcher(EncoderClassifier):
    options_type = CrossOptions
    model_example = "cross-encoder/ms-marco-MiniLM-L6-v2"
    _head_is_untrained = False
    _reranker: CausalReranker | None = None

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, exportable=True)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return self._load(None)

    def transformer(self) -> tuple[Any, Any]:
        return self._loaded

    @property
    def network(self) -> torch.nn.Module:
        model = self._loaded[0]
        return self._reranker.model if self._reranker else model

    def _load(self, classes: Sequence[str] | None) -> tuple[Any, Any]:
        """`classes` asks for a head with those outputs, or with one if empty. None keeps the model's own."""
        with loading_model(self._source), torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)
            config = AutoConfig.from_pretrained(self._source, trust_remote_code=False)
            self._reranker = self._load_reranker(config) if _is_causal(config) and not classes else None
            if self._reranker:
                self._head_is_untrained = False
                model, tokenizer = self._reranker.model.transformers_model, self._reranker.model.tokenizer
                self._set_up_tokenizer(model, tokenizer)
                return model, tokenizer
            has_head = any("SequenceClassification" in name for name in config.architectures or ())
            config.update(self._config_overrides(config))
            if classes is not None or not has_head:
                names = list(classes or ["LABEL_0"])
                config.id2label = dict(enumerate(names))
                config.label2id = {name: index for index, name in enumerate(names)}
            model = AutoModelForSequenceClassification.from_pretrained(
                self._source,
                config=config,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                trust_remote_code=False,
                use_safetensors=True if self.folder else None,
            )
            tokenizer = AutoTokenizer.from_pretrained(self._source, trust_remote_code=False)
        self._set_up_tokenizer(model, tokenizer)
        if _is_causal(config):  # Its head needs a padding token to find the last real token.
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            model.config.pad_token_id = tokenizer.pad_token_id
        if config.model_type in _HEAD_READS_FIRST_TOKEN:
            model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(_first_token_only)
        self._head_is_untrained = not has_head
        return model.to(self.device).eval(), tokenizer

    def _load_reranker(self, config: Any) -> CausalReranker | None:
        return CausalReranker.load(
            self._source,
            device=str(self.device),
            config_kwargs=self._config_overrides(config),
            model_kwargs={"dtype": torch.float32, "use_safetensors": True if self.folder else None},
        )

    def _head_names(self) -> list[str]:
        labels = self._loaded[0].config.id2label
        return ["LABEL_0"] if self._reranker else [name for _, name in sorted(labels.items())]

    @property
    def classes(self) -> tuple[str, ...]:
        names = self._head_names()
        if len(names) == 1 or names == ["LABEL_0", "LABEL_1"]:
            return ()
        return named_classes(Pair("", "", name) for name in names)

    def _task(self, pairs: Sequence[Pair]) -> Task:
        classes = self._classes_to_learn(pairs)
        if classes != self.classes or (not classes and len(self._head_names()) > 1):
            self._loaded = self._load(classes)
        self._ready_for_training(pairs)
        self._head_is_untrained = False
        objective = Objective(pairs, classes, self.options)
        encodings, cut = self._read_pairs(objective.pairs)

        def loss(batch: list[int]) -> torch.Tensor:
            return objective.loss(self._forward_rows(encodings, objective.rows(batch)), batch)

        task = objective.task(self.network, lengths_of(encodings), loss)
        if self._reranker:
            longer = {max(p.text_a, p.text_b, key=len) for p in compress(objective.pairs, cut)}
            return replace(task, truncated=len(longer))
        return replace(task, truncated=self._count_truncated(*sides_of(objective.pairs)))

    def _read_pairs(self, pairs: Sequence[Pair]) -> tuple[Encodings, list[bool]]:
        limit, reranker = self._loaded[1].model_max_length, self._reranker
        if not reranker:
            return super()._read_pairs(pairs)
        texts = [(pair.text_a, pair.text_b) for pair in pairs]
        rows = reranker.ids(texts, limit)
        cut = [
            len(ids) >= limit and len(reranker.ids([pair], limit + 1)[0]) > limit
            for pair, ids in zip(texts, rows, strict=True)
        ]
        return {"input_ids": rows}, cut

    def forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        """A logit for each of `classes`; without any, the log-odds of a match."""
        if self._reranker:
            return self._reranker.logits(inputs)
        logits, names = self.network(**inputs).logits.float(), self._head_names()
        if self.classes:
            return logits[:, [names.index(name) for name in self.classes]]
        return logits if len(names) == 1 else logits[:, 1:] - logits[:, :1]

    def _check_trained(self) -> None:
        if self._loaded and self._head_is_untrained:
            raise never_trained(self._source)

    def write_files(self, folder: Path) -> None:
        self._check_trained()
        super().write_files(folder)
        model, tokenizer = self._loaded
        # sentence-transformers then gives the same probabilities, whatever the base model asked for.
        activation = "activation.Sigmoid" if len(self._head_names()) == 1 else "linear.Identity"
        vars(model.config).pop("sbert_ce_default_activation_function", None)
        model.config.sentence_transformers = {"activation_fn": f"torch.nn.modules.{activation}"}
        if self._reranker:
            self._reranker.save(folder)
            return
        with quietly():
            model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def _first_token_only(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """After the last attention nothing reads the other tokens, which are three quarters of a layer's work."""
    return tuple(states[:, :1] for states in inputs)
