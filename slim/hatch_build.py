"""The slim package's dependencies: pairwright's, with those that train moved into the extra `full`."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

LEFT_OUT = {
    "accelerate", "datasets", "gguf", "onnx", "peft", "safetensors", "sentence-transformers", "torch",
    "transformers",
}  # fmt: skip


class SlimMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        whole = tomllib.loads(Path(self.root, "../pyproject.toml").read_text(encoding="utf-8"))["project"]
        left_out = [each for each in whole["dependencies"] if Requirement(each).name in LEFT_OUT]
        extras = whole["optional-dependencies"]
        metadata["requires-python"] = whole["requires-python"]
        metadata["dependencies"] = [each for each in whole["dependencies"] if each not in left_out]
        metadata["optional-dependencies"] = {
            "full": left_out,
            "serve": extras["serve"],
            "ray": extras["ray"],
            "vllm": left_out + extras["vllm"],
        }
