"""An exported network and its tokenizer, run by ONNX Runtime. Nothing here imports torch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from tokenizers import Encoding, Tokenizer

from pairwright.core.matchers.manifest import read_record, write_record
from pairwright.encoders.prefixes import UNPOOLED, Prefixes
from pairwright.training.batching import scoring_batches

# ONNX Runtime reports usage unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_GRAPH, _TOKENIZER, _CONFIG = "model.onnx", "tokenizer.json", "export.json"
_TOKENS_PER_BATCH = 256
# On a CPU, this kernel takes twice as long as the two that it replaces.
_SLOWER_FUSED = ["SkipLayerNormFusion"]
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class ExportConfig(BaseModel):
    format_version: int = 1
    precision: str
    pad_id: int
    outputs: int
    """The length of each input's row of logits, or of its embedding."""
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exported:
    graph: bytes
    tokenizer: bytes
    config: ExportConfig
    prefixes: Prefixes = field(default_factory=Prefixes)

    @classmethod
    def read(cls, folder: Path) -> "Exported":
        config = read_record(folder / _CONFIG, ExportConfig)
        graph, tokenizer = (folder / _GRAPH).read_bytes(), (folder / _TOKENIZER).read_bytes()
        return cls(graph, tokenizer, config, Prefixes.read(folder))

    def write(self, folder: Path) -> None:
        (folder / _GRAPH).write_bytes(self.graph)
        (folder / _TOKENIZER).write_bytes(self.tokenizer)
        write_record(folder / _CONFIG, self.config)
        if self.prefixes != Prefixes():
            self.prefixes.write(folder)


class Runtime:
    def __init__(self, exported: Exported, threads: int | None, options: Any = None) -> None:
        self.exported = exported
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 3
        try:
            self.tokenizer = Tokenizer.from_buffer(exported.tokenizer)
            self.session = onnxruntime.InferenceSession(
                exported.graph, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
            )
        except Exception as error:  # Neither library has a base class for its errors.
            raise ValueError(error) from error
        self._names = [each.name for each in self.session.get_inputs() if each.name != UNPOOLED]

    def run(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        return self.read(inputs)[0]

    def read(self, inputs: Sequence[Any]) -> tuple[NDArray[np.float32], list[bool]]:
        """A row for each input, in order, computed in batches of similar length, and whether each was cut."""
        encodings, prefixes = self.tokenizer.encode_batch_fast(list(inputs)), self.exported.prefixes
        cut = [bool(encoding.overflowing) for encoding in encodings]
        outputs = np.empty((len(encodings), self.exported.config.outputs), dtype=np.float32)
        for batch in scoring_batches(list(map(len, encodings)), _TOKENS_PER_BATCH):
            feed = self._padded([encodings[index] for index in batch])
            if prefixes.unpooled:
                feed[UNPOOLED] = np.array([[prefixes.unpooled_tokens(inputs[i])] for i in batch], np.int64)
            outputs[batch] = self.session.run(None, feed)[0]
        return outputs, cut

    def _padded(self, encodings: Sequence[Encoding]) -> dict[str, NDArray[np.int64]]:
        longest = max(map(len, encodings))
        for encoding in encodings:
            encoding.pad(longest, pad_id=self.exported.config.pad_id)
        return {
            name: np.array([getattr(encoding, _FIELDS[name]) for encoding in encodings], dtype=np.int64)
            for name in self._names
        }
