"""From a torch encoder to ONNX graphs."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from pairwright.core.errors import InputError, first_line
from pairwright.core.pair import Pair
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.exported import ExportConfig, Exported, Runtime
from pairwright.encoders.outputs import UNPOOLED, CosineMatcher, Prefixes
from pairwright.export.quantising import Matrix, blockwise_int8, smoothed_int8
from pairwright.export.rewriting import Rewriter
from pairwright.matchers.pretrained import quietly
from pairwright.tables.splits import sample_and_count

PRECISIONS = ("int8", "blockwise", "fp32")
"""From the coarsest to the most exact."""

_CALIBRATION_PAIRS, _CALIBRATION_TOKENS = 48, 32
_MAX_BYTES = 2**31  # Protobuf's limit.
_TRACE_TOLERANCE = 0.01
# Of unequal lengths, so that the trace takes the branch that uses the attention mask.
_EXAMPLES = [Pair("one", "two"), Pair("one two three", "four five")]


def exports(
    encoder: EncoderMatcher, precisions: Sequence[str], calibration: Sequence[Pair]
) -> Iterator[Exported]:
    """One for each precision, built only when it is asked for. int8 finds its outliers on `calibration`."""
    tokenizer, (graph, outputs) = _tokenizer_file(encoder), _trace(encoder)
    pad_id = encoder.transformer()[1].pad_token_id
    config = ExportConfig(precision="fp32", pad_id=pad_id, outputs=outputs, classes=encoder.classes)
    exact = Exported(
        graph, tokenizer, config, encoder.prefixes if isinstance(encoder, CosineMatcher) else Prefixes()
    )
    _check_trace(encoder, exact)
    builders: dict[str, Callable[[], bytes]] = {
        "int8": lambda: smoothed_int8(graph, _activations(encoder, exact, calibration)),
        "blockwise": lambda: blockwise_int8(graph),
        "fp32": lambda: graph,
    }
    for name in precisions:
        yield replace(exact, graph=builders[name](), config=config.model_copy(update={"precision": name}))


def _inputs(encoder: EncoderMatcher, pairs: Sequence[Pair]) -> list[Any]:
    if isinstance(encoder, CosineMatcher):
        return encoder.prefixes.texts(pairs)
    return [(pair.text_a, pair.text_b) for pair in pairs]


def _activations(encoder: EncoderMatcher, exact: Exported, pairs: Sequence[Pair]) -> dict[str, Matrix]:
    """What each product with a weight matrix reads, for some tokens of some of the pairs."""
    rewriter = Rewriter(exact.graph)
    samples: dict[str, list[Matrix]] = {name: [] for name in rewriter.products()}
    for name in samples:
        rewriter.expose(name)
    runtime = Runtime(replace(exact, graph=rewriter.serialize()), None)
    for text in _inputs(encoder, sample_and_count(pairs, _CALIBRATION_PAIRS)[0]):
        for rows, states in zip(samples.values(), runtime.values(list(samples), text), strict=True):
            tokens = states.reshape(-1, states.shape[-1])
            # The first and the last are special tokens, which hold the largest outliers.
            rows.append(tokens[np.unique(np.linspace(0, len(tokens) - 1, _CALIBRATION_TOKENS).astype(int))])
    return {name: np.concatenate(samples.pop(name)) for name in list(samples)}


def _tokenizer_file(encoder: EncoderMatcher) -> bytes:
    tokenizer = encoder.transformer()[1]
    if not tokenizer.is_fast or tokenizer.padding_side != "right":
        raise InputError(f"Cannot export {encoder.name}: it needs a fast tokenizer that pads on the right.")
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.enable_truncation(tokenizer.model_max_length, direction=tokenizer.truncation_side)
    return backend.to_str().encode()


class _Traceable(torch.nn.Module):
    def __init__(self, encoder: EncoderMatcher, names: list[str]) -> None:
        super().__init__()
        self.network, self._encoder, self._names = encoder.network, encoder, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self._encoder.forward(dict(zip(self._names, inputs, strict=True)))


def _trace(encoder: EncoderMatcher) -> tuple[bytes, int]:
    """The graph, and the length of an output row."""
    if sum(weight.nbytes for weight in encoder.network.parameters()) >= _MAX_BYTES:
        raise InputError(f"Cannot export {encoder.name}: its weights exceed 2 GB. Shrink it with --layers.")
    inputs = encoder.padded(encoder.inputs(_EXAMPLES), [0, -1])
    module = _Traceable(encoder, list(inputs)).eval()
    axes = {name: {0: "batch"} if name == UNPOOLED else {0: "batch", 1: "tokens"} for name in inputs}
    axes["output"] = {0: "batch"}
    # Users cannot act on the exporter's warnings.
    with (
        _eager_attention(encoder.transformer()[0]),
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
    ):
        try:
            torch.onnx.export(
                module,
                tuple(inputs.values()),
                graph := io.BytesIO(),  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=["output"],
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
        except RuntimeError as error:
            raise InputError(f"Cannot export {encoder.name}: {first_line(error)}") from error
        return graph.getvalue(), int(module(*inputs.values()).shape[1])


def _check_trace(encoder: EncoderMatcher, exported: Exported) -> None:
    """A trace can freeze the shapes that it saw, so it is tried on others."""
    probes = [Pair("a", "b c " * 20), Pair("花呗怎么还款", "How?"), Pair("d e f g h", "i")]
    texts = _inputs(encoder, probes)
    with torch.no_grad():
        wanted = encoder.forward(encoder.padded(encoder.inputs(probes), range(len(texts)))).cpu()
    if not np.allclose(Runtime(exported, None).run(texts), wanted, atol=_TRACE_TOLERANCE):
        raise InputError(f"Cannot export {encoder.name}: in ONNX it does not score as it does in torch.")


@contextmanager
def _eager_attention(model: Any) -> Iterator[None]:
    """It traces to fewer nodes than torch's fused attention does."""
    before = model.config._attn_implementation  # noqa: SLF001  transformers has no getter for it.
    with quietly():
        model.set_attn_implementation("eager")
        try:
            yield
        finally:
            model.set_attn_implementation(before)
