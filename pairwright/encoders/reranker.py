"""A causal model that scores a pair by its logits for yes and no, as Qwen3-Reranker does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from pairwright.training.hub import quietly

_PAIRS_AT_ONCE = 256


def is_causal(config: Any) -> bool:
    return any(name.endswith("ForCausalLM") for name in config.architectures or ())


class CausalReranker:
    """sentence-transformers renders the model's own template and prompt, and reads its answer tokens."""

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
