"""The matchers that `export` saves: a network and its tokenizer, run by ONNX Runtime without torch."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt
from tokenizers import Encoding, Tokenizer

from pairwright.core.installation import usable_cores
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.encoders.outputs import (
    UNPOOLED,
    CosineMatcher,
    Prefixes,
    Vectors,
    scores_of_logits,
    unpooled_tokens,
)
from pairwright.encoders.standalone import write_standalone
from pairwright.matchers.batching import scoring_batches
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import Alphabet, CutScores, TokenizingMatcher, length_limit
from pairwright.matchers.spec import Options
from pairwright.storage.migrations import read_record, write_record

# ONNX Runtime reports usage unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_GRAPH, _TOKENIZER, _CONFIG = "model.onnx", "tokenizer.json", "export.json"
_TOKENS_PER_BATCH = 256
_FEWEST_BATCHES_AT_ONCE = 4
# On a CPU, this kernel takes twice as long as the two that it replaces.
_SLOWER_FUSED = ["SkipLayerNormFusion"]
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class ExportConfig(BaseModel):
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
        self.prefixes.write(folder)


def open_session(graph: bytes, options: Any) -> Any:
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
    )


def network_inputs(
    names: Sequence[str], encodings: Sequence[Encoding], texts: Sequence[Any], unpooled: Mapping[str, int]
) -> dict[str, NDArray[np.int64]]:
    """The encodings have one length. Some bi-encoders leave a prefix's tokens out of their pooling."""
    inputs = {name: [getattr(each, _FIELDS[name]) for each in encodings] for name in names if name in _FIELDS}
    if unpooled:
        inputs[UNPOOLED] = [[unpooled_tokens(text, unpooled)] for text in texts]
    return {name: np.array(rows, dtype=np.int64) for name, rows in inputs.items()}


class Runtime:
    def __init__(self, exported: Exported, threads: int | None, options: Any = None) -> None:
        self.exported, self._cores = exported, threads or usable_cores()
        try:
            self.tokenizer = Tokenizer.from_buffer(exported.tokenizer)
            self.session = self._open(threads or 0, options)
        except Exception as error:  # Neither library has a base class for its errors.
            raise ValueError(error) from error
        self._names = [each.name for each in self.session.get_inputs()]

    def _open(self, threads: int, options: Any = None) -> Any:
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return open_session(self.exported.graph, options)

    @cached_property
    def _single_threaded(self) -> Any:
        """It holds the weights a second time, so it is opened only for a long input."""
        return self._open(1)

    def run(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        return self.read(inputs)[0]

    def read(self, inputs: Sequence[Any]) -> tuple[NDArray[np.float32], list[bool]]:
        """A row for each input, in order, computed in batches of similar length, and whether each was cut."""
        encodings = self.tokenizer.encode_batch_fast(list(inputs))
        cut = [bool(encoding.overflowing) for encoding in encodings]
        outputs = np.empty((len(encodings), self.exported.config.outputs), dtype=np.float32)
        batches = list(scoring_batches(list(map(len, encodings)), _TOKENS_PER_BATCH))

        def compute(session: Any, batch: list[int]) -> None:
            # The blockwise kernel rounds a row by its place, which would move a score by up to 0.01.
            for rows in [[i] for i in batch] if self.exported.config.precision == "blockwise" else [batch]:
                feed = self._feed([encodings[i] for i in rows], [inputs[i] for i in rows])
                outputs[rows] = session.run(None, feed)[0]

        # Cores that share a batch wait for each other after every node. With a batch each, they do not.
        if self._cores > 1 and len(batches) >= max(self._cores, _FEWEST_BATCHES_AT_ONCE):
            with ThreadPoolExecutor(self._cores) as pool:
                list(pool.map(partial(compute, self._single_threaded), batches))
        else:
            for batch in batches:
                compute(self.session, batch)
        return outputs, cut

    def values(self, names: Sequence[str], text: Any) -> list[NDArray[np.float32]]:
        """These outputs of the graph, for one input."""
        return list(self.session.run(names, self._feed(self.tokenizer.encode_batch_fast([text]), [text])))

    def trace(self, text: Any) -> dict[str, Any]:
        """One input, with the rows that go into the graph and the row that comes out."""
        feed = self._feed(self.tokenizer.encode_batch_fast([text]), [text])
        rows = feed | {"output": self.session.run(None, feed)[0]}
        return {"text": text} | {name: each[0].tolist() for name, each in rows.items()}

    def _feed(self, encodings: Sequence[Encoding], inputs: Sequence[Any]) -> dict[str, NDArray[np.int64]]:
        longest = max(map(len, encodings))
        for encoding in encodings:
            encoding.pad(longest, pad_id=self.exported.config.pad_id)
        return network_inputs(self._names, encodings, inputs, self.exported.prefixes.unpooled)


class OnnxOptions(Options):
    threads: PositiveInt | None = None


class OnnxMatcher(TokenizingMatcher):
    options_type = OnnxOptions
    options: OnnxOptions
    model_example = "MODEL"
    _runtime: Runtime
    _capabilities = Capabilities(frozen=True)

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities

    def use(self, exported: Exported) -> None:
        self._runtime = Runtime(exported, self.options.threads)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._runtime.exported.config.classes

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of_tokenizer(self._runtime.tokenizer, reads_bytes=False)

    @property
    def most_tokens(self) -> int:
        truncation = self._runtime.tokenizer.truncation
        assert truncation
        return truncation["max_length"]

    @property
    def length_limit(self) -> str:
        advice = "An export keeps its limit. To read more, export the original with a higher max_length=."
        return length_limit(self.most_tokens, advice)

    def learn(self, pairs: list[Pair]) -> None:
        log.warning(f"{self.name} is exported, so its weights learn no more. Only its threshold is chosen.")

    def write_files(self, folder: Path) -> None:
        self._runtime.exported.write(folder)
        write_standalone(self, folder)

    def read_files(self, folder: Path) -> None:
        self.use(Exported.read(folder))

    def _saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._saved_options().items() if name != "threads"}


class OnnxCrossMatcher(OnnxMatcher):
    _capabilities = Capabilities(frozen=True, gives_probabilities=True)

    def score_batch(self, pairs: list[Pair]) -> Scores:
        logits, cut = self._runtime.read([(pair.text_a, pair.text_b) for pair in pairs])
        return CutScores.of(scores_of_logits(logits), sum(cut))

    def network_runs(self, pair: Pair) -> list[dict[str, Any]]:
        return [self._runtime.trace((pair.text_a, pair.text_b))]


class OnnxBiMatcher(OnnxMatcher, CosineMatcher):
    @property
    def prefixes(self) -> Prefixes:
        return self._runtime.exported.prefixes

    def network_runs(self, pair: Pair) -> list[dict[str, Any]]:
        return list(map(self._runtime.trace, self.prefixes.sides(pair)))

    def vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        return self._runtime.read(texts)

    def cuts_documents(self, texts: Sequence[str]) -> list[bool]:
        encodings = self._runtime.tokenizer.encode_batch_fast([self.prefixes.document + t for t in texts])
        return [bool(each.overflowing) for each in encodings]
