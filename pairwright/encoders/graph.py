"""From a torch encoder to ONNX graphs, the fastest first."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer

from pairwright.core.errors import InputError, first_line
from pairwright.core.pair import Pair, texts_of
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.outputs import CosineMatcher
from pairwright.encoders.runtime import Exported, Layout, Runtime
from pairwright.training.hub import quietly

_MOST_BYTES = 2**31  # Protobuf's limit.
_NOISE = 0.01
# Of unequal lengths, so that the trace goes the way that reads the attention mask.
_EXAMPLES = [Pair("one", "two"), Pair("one two three", "four five")]


def exports(encoder: EncoderMatcher) -> Iterator[Exported]:
    """Each is slower and closer to the original than the one before, and is built only if asked for."""
    tokenizer = encoder._transformer()[1]
    rules = _tokenizer_file(encoder)
    with tempfile.TemporaryDirectory() as aside:
        plain, quantised = Path(aside, "fp32.onnx"), Path(aside, "int8.onnx")
        outputs = _trace(encoder, plain)

        def exported(precision: str, path: Path) -> Exported:
            layout = Layout(
                precision=precision, pad_id=tokenizer.pad_token_id, outputs=outputs, classes=encoder.classes
            )
            return Exported(path.read_bytes(), rules, layout)

        _check_trace(encoder, exported("fp32", plain))
        _quantise(plain, quantised, spare_outliers=False)
        yield exported("int8", quantised)
        _quantise(plain, quantised, spare_outliers=True)
        yield exported("partial int8", quantised)
        yield exported("fp32", plain)


def _tokenizer_file(encoder: EncoderMatcher) -> bytes:
    tokenizer = encoder._transformer()[1]
    if not tokenizer.is_fast or tokenizer.padding_side != "right":
        raise InputError(f"Cannot export {encoder.name}: it needs a fast tokenizer that pads on the right.")
    rules = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    rules.no_padding()
    rules.enable_truncation(tokenizer.model_max_length, direction=tokenizer.truncation_side)
    return rules.to_str().encode()


class _Traceable(torch.nn.Module):
    def __init__(self, encoder: EncoderMatcher, names: list[str]) -> None:
        super().__init__()
        self.network, self._encoder, self._names = encoder._network, encoder, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self._encoder._forward(dict(zip(self._names, inputs, strict=True)))


def _trace(encoder: EncoderMatcher, path: Path) -> int:
    """Returns the length of an output row."""
    if sum(weight.nbytes for weight in encoder._network.parameters()) >= _MOST_BYTES:
        raise InputError(f"Cannot export {encoder.name}: its weights exceed 2 GB. Shrink it with --layers.")
    inputs = encoder._padded(encoder._inputs(_EXAMPLES), [0, -1])
    module = _Traceable(encoder, list(inputs)).eval()
    axes = {name: {0: "batch", 1: "tokens"} for name in inputs} | {"output": {0: "batch"}}
    with _plain_attention(encoder._transformer()[0]), _silence(), torch.no_grad():
        try:
            torch.onnx.export(
                module,
                tuple(inputs.values()),
                str(path),
                input_names=list(inputs),
                output_names=["output"],
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
        except RuntimeError as error:
            raise InputError(f"Cannot export {encoder.name}: {first_line(error)}") from error
        return int(module(*inputs.values()).shape[1])


def _check_trace(encoder: EncoderMatcher, exported: Exported) -> None:
    """A trace can freeze the shapes that it saw, so it is tried on others."""
    probes = [Pair("a", "b c " * 20), Pair("花呗怎么还款", "How?"), Pair("d e f g h", "i")]
    texts = texts_of(probes) if isinstance(encoder, CosineMatcher) else [(p.text_a, p.text_b) for p in probes]
    with torch.no_grad():
        wanted = encoder._forward(encoder._padded(encoder._inputs(probes), range(len(texts)))).cpu()
    if not np.allclose(Runtime(exported, None).run(texts), wanted, atol=_NOISE):
        raise InputError(f"Cannot export {encoder.name}: in ONNX it does not score as it does in torch.")


def _quantise(source: Path, target: Path, *, spare_outliers: bool) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = onnx.load(source)
    with _silence():
        quantize_dynamic(
            model,
            target,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=_narrowing_products(model) if spare_outliers else [],
            weight_type=QuantType.QInt8,
            per_channel=True,
            # Without VNNI, a CPU's sums overflow on weights of eight full bits. The file may go to any CPU.
            reduce_range=True,
        )


def _narrowing_products(model: Any) -> list[str]:
    """The second product of each feed-forward block. Its inputs have outliers, which int8 serves worst."""
    shapes = {weight.name: weight.dims for weight in model.graph.initializer}
    products = (node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in shapes)
    return [node.name for node in products if shapes[node.input[1]][0] > shapes[node.input[1]][-1]]


@contextmanager
def _plain_attention(model: Any) -> Iterator[None]:
    """It traces to fewer nodes than torch's fused attention does."""
    before = model.config._attn_implementation
    with quietly():
        model.set_attn_implementation("eager")
        try:
            yield
        finally:
            model.set_attn_implementation(before)


@contextmanager
def _silence() -> Iterator[None]:
    """The exporter's and the quantiser's advice is for programmers. The check on dev speaks to users."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    # Without a handler, the quantiser's logging would give the root logger one for good.
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(handler)
        logging.disable(before)
