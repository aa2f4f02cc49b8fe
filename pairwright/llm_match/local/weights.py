"""Where a model that runs here finds its weights: a whole model, and perhaps a LoRA adapter over it."""

import hashlib
import logging
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveFloat, PositiveInt

from pairwright.matchers.manifest import Manifest, is_saved_matcher, read_manifest
from pairwright.matchers.pretrained import loading_model
from pairwright.storage.cards import CARD_NAMES, is_card
from pairwright.storage.migrations import read_record, write_record

_ADAPTER_CONFIG, _ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_TUNED_FORMAT = "chat_format.json"
_SAMPLED_BLOCKS = 64


class AdapterShape(BaseModel):
    """All that is read from an adapter's configuration, which may come from a stranger."""

    r: PositiveInt
    lora_alpha: PositiveInt | PositiveFloat
    target_modules: list[str] | str


class TunedFormat(BaseModel):
    """How a tuned model was asked in training."""

    closes_thinking: bool

    @classmethod
    def read(cls, folder: Path) -> "TunedFormat":
        return read_record(folder / _TUNED_FORMAT, cls)

    def write(self, folder: Path) -> None:
        write_record(folder / _TUNED_FORMAT, self)


@dataclass(frozen=True)
class Weights:
    model: str
    """A hub name or a folder."""
    adapter: Path | None = None

    @classmethod
    def saved_in(cls, folder: Path, base: str) -> "Weights":
        return cls(base, folder) if (folder / _ADAPTER_CONFIG).exists() else cls(str(folder))

    @classmethod
    def named(cls, name: str) -> "Weights":
        manifest = tuned_manifest(name)
        return cls.saved_in(Path(name), str(manifest.model)) if manifest else cls(name)

    @property
    def is_merged(self) -> bool:
        """Whether `model` is a saved matcher's own folder, from which no pickle may be read."""
        return is_saved_matcher(Path(self.model))

    @property
    def closes_thinking(self) -> bool:
        tuned = self.adapter or (Path(self.model) if tuned_manifest(self.model) else None)
        return TunedFormat.read(tuned).closes_thinking if tuned else True

    def identity(self, revision: str) -> str:
        """Tells one set of weights from another, so that a retrained model gets no stale answers."""
        whole = _sampled_digest(Path(self.model)) if Path(self.model).is_dir() else f"{self.model}@{revision}"
        return f"{whole}+{_sampled_digest(self.adapter)}" if self.adapter else whole

    def adapter_shape(self) -> AdapterShape:
        assert self.adapter
        with loading_model(str(self.adapter)):
            (self.adapter / _ADAPTER_WEIGHTS).stat()  # Or vLLM would look for a pickle.
            return AdapterShape.model_validate_json((self.adapter / _ADAPTER_CONFIG).read_bytes())

    def attach_adapter(self, model: Any) -> Any:
        """Changes `model` in place, and returns peft's wrapper of it."""
        from peft import get_peft_model_state_dict, set_peft_model_state_dict
        from safetensors.torch import load_file

        assert self.adapter
        with loading_model(str(self.adapter)):
            tuned = with_new_adapter(model, self.adapter_shape())
            saved = load_file(self.adapter / _ADAPTER_WEIGHTS)
            if set(saved) != set(get_peft_model_state_dict(tuned, save_embedding_layers=False)):
                raise ValueError(f"the adapter does not fit the layers of {self.model}")
            set_peft_model_state_dict(tuned, saved)
        return tuned


def import_bitsandbytes() -> None:
    """Before peft does. On some CPUs, the import would fetch a compiled kernel from the hub, and run it."""
    if "bitsandbytes" in sys.modules or not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    modules: dict[str, Any] = sys.modules
    kernels, modules["kernels"] = modules.get("kernels"), None
    try:
        import_module("bitsandbytes")
    finally:
        del modules["kernels"]
        modules |= {"kernels": kernels} if kernels else {}


def with_new_adapter(model: Any, shape: AdapterShape, seed: int = 0) -> Any:
    import torch
    from peft import LoraConfig, get_peft_model

    import_bitsandbytes()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **shape.model_dump())).eval()


def tuned_manifest(name: str) -> Manifest | None:
    """The manifest of the folder `name`, if `lora:` saved it."""
    manifest = read_manifest(Path(name)) if is_saved_matcher(Path(name)) else None
    return manifest if manifest and manifest.kind == "lora" else None


def _only_describes(path: Path) -> bool:
    """A card, or a README in its place. Releases that saved no figures counted the user's README."""
    if path.name not in CARD_NAMES or not is_saved_matcher(path.parent):
        return False
    return is_card(path) or read_manifest(path.parent).figures is not None


def _sampled_digest(folder: Path) -> str:
    """Reads a few megabytes, spread over each file."""
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file() and not _only_describes(path)):
        size = path.stat().st_size
        digest.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // _SAMPLED_BLOCKS, 65_536)):
                file.seek(start)
                digest.update(file.read(65_536))
    return digest.hexdigest()
