"""Two ways to put a graph's weight matrices into int8."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_BLOCK = 128


def fast_int8(graph: bytes) -> bytes:
    """All the states of a batch share one scale."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(
            onnx.load_from_string(graph),
            target := Path(folder, "int8.onnx"),
            op_types_to_quantize=["MatMul"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            # Without VNNI, a CPU's sums overflow on weights of eight full bits. The file must run on any CPU.
            reduce_range=True,
        )
        return target.read_bytes()


def blockwise_int8(graph: bytes) -> bytes:
    """Each block of a token's channels has its own scale: slower, and much closer to the original."""
    model = onnx.load_from_string(graph)
    for node, weights in _weight_matmuls(model):
        rows, columns = weights.dims
        padded = np.pad(numpy_helper.to_array(weights).T, ((0, 0), (0, -rows % _BLOCK)))
        blocks, name = padded.reshape(columns, -1, _BLOCK), weights.name
        scales = np.maximum(np.abs(blocks).max(axis=2), 1e-12) / 127
        packed = (np.round(blocks / scales[..., None]) + 128).astype(np.uint8)
        weights.CopyFrom(numpy_helper.from_array(packed, name))
        model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        shape = {"K": rows, "N": columns, "bits": 8, "block_size": _BLOCK}
        inputs = [node.input[0], name, f"{name}.scales"]
        # Accuracy level 4 has the states quantised too.
        node.CopyFrom(
            helper.make_node(
                "MatMulNBits", inputs, list(node.output), domain="com.microsoft", accuracy_level=4, **shape
            )
        )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def _weight_matmuls(model: Any) -> list[tuple[Any, Any]]:
    """Each product with a weight matrix of its own. Shared matrices, as ALBERT's, cannot be rewritten."""
    matrices = {weights.name: weights for weights in model.graph.initializer if len(weights.dims) == 2}
    uses = Counter(name for node in model.graph.node for name in node.input)
    return [
        (node, matrices[node.input[1]])
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1] in matrices and uses[node.input[1]] == 1
    ]


# From the fastest to the most accurate.
PRECISIONS: dict[str, Callable[[bytes], bytes]] = {
    "int8": fast_int8,
    "blockwise": blockwise_int8,
    "fp32": bytes,
}
