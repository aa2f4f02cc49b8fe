"""Two ways to put a graph's weights into int8. In both, no token's rounding depends on another's.

In a BERT a few channels are tens of times larger than the rest. Rounded to one scale with those, the others
keep only two or three bits. So either each block of channels has its own scale, or the outliers are smoothed
as in SmoothQuant (Xiao et al. 2023): their activations are scaled down, and their weights up.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from pairwright.export.rewriting import RUNTIME_DOMAIN, Rewriter

Matrix = NDArray[np.float32]

_ACTIVATION_LEVELS = 127
_WEIGHT_LEVELS = 63
"""Without VNNI, a CPU's sums overflow on weights of eight full bits. The file must run on any CPU."""

_STRENGTHS = (0.3, 0.4, 0.5, 0.6, 0.7)
_WORTH_A_PASS = 0.8
"""Smoothing takes one more pass over the activations, so it must leave at most this share of the error."""

_BLOCK = 128
_ZERO_POINT = 128
_LEAST_SCALE = np.float32(1e-12)


def smoothing_factors(activations: Matrix, weights: Matrix) -> Matrix | None:
    """What to divide each channel by in `activations @ weights`, or None where that gains little."""
    peaks, weight_peaks = _floored(np.abs(activations).max(axis=0)), _floored(np.abs(weights).max(axis=1))
    tried: list[Matrix] = [peaks**strength / weight_peaks ** (1 - strength) for strength in _STRENGTHS]
    errors = [_rounding_error(activations / factors, weights * factors[:, None]) for factors in tried]
    if min(errors) >= _WORTH_A_PASS * _rounding_error(activations, weights):
        return None
    return tried[int(np.argmin(errors))]


def _floored(peaks: Matrix) -> Matrix:
    """A channel that is quiet on these texts may be loud on others, and must not become the outlier then."""
    floored: Matrix = np.maximum(peaks, max(float(np.median(peaks)) / 2, 1e-6))
    return floored


def _rounding_error(activations: Matrix, weights: Matrix) -> float:
    """In proportion to the expected squared error of a row of the product."""
    token_steps = np.abs(activations).max(axis=1) / _ACTIVATION_LEVELS
    column_steps = np.abs(weights).max(axis=0) / _WEIGHT_LEVELS
    of_activations = np.square(token_steps).mean() * np.square(weights).sum()
    # What the mean activation makes of the weights' error is constant, and goes into the bias.
    return float(of_activations + np.square(column_steps).sum() * activations.var(axis=0).sum())


def smoothed_int8(graph: bytes, samples: Mapping[str, Matrix]) -> bytes:
    """Each token has one scale, after smoothing. `samples` holds some rows of each product's activations."""
    rewriter = Rewriter(graph)
    # Layers that share their matrices, as ALBERT's do, must be smoothed alike.
    uses: dict[tuple[str, ...], list[list[Any]]] = defaultdict(list)
    for products in rewriter.products().values():
        uses[tuple(node.input[1] for node in products)].append(products)
    for names, layers in uses.items():
        activations = np.concatenate([samples[products[0].input[0]] for products in layers])
        _quantise_products(rewriter, names, layers, activations)
    _quantise_word_table(rewriter)
    return rewriter.serialize()


def blockwise_int8(graph: bytes) -> bytes:
    """Each block of a token's channels has its own scale: slower, and closer to the original.

    ONNX Runtime has a quantiser for this, but it needs one more package, onnx-ir.
    """
    rewriter, stored = Rewriter(graph), {}
    for node in (node for products in rewriter.products().values() for node in products):
        rows, columns = rewriter.shape(name := node.input[1])
        if name not in stored:
            padded = np.pad(rewriter.array(name).T, ((0, 0), (0, -rows % _BLOCK)))
            levels, scales = _rounded(padded.reshape(columns, -1, _BLOCK), axis=2)
            packed = (levels.astype(np.int16) + _ZERO_POINT).astype(np.uint8)
            stored[name] = rewriter.constant(packed), rewriter.constant(scales[..., 0])
        shape = {"K": rows, "N": columns, "bits": 8, "block_size": _BLOCK}
        # Accuracy level 4 has the activations quantised too.
        rewriter.node(
            "MatMulNBits", node.input[0], *stored[name], domain=RUNTIME_DOMAIN, accuracy_level=4, **shape
        )
        rewriter.replace(node)
    _quantise_word_table(rewriter)
    return rewriter.serialize()


def _rounded(values: Matrix, axis: int, most: int = 127) -> tuple[NDArray[np.int8], Matrix]:
    """Whole numbers up to `most`, and the scales along `axis` that turn them back."""
    scales = np.maximum(np.abs(values).max(axis=axis, keepdims=True) / most, _LEAST_SCALE)
    return np.round(values / scales).astype(np.int8), scales


def _quantise_products(
    rewriter: Rewriter, names: Sequence[str], layers: Sequence[Sequence[Any]], activations: Matrix
) -> None:
    """In each layer, the matrices `names` multiply the same activations, which are rounded once."""
    matrices, mean = list(map(rewriter.array, names)), activations.mean(axis=0)
    factors = smoothing_factors(activations, np.concatenate(matrices, axis=1))
    if factors is not None:
        matrices, mean = [matrix * factors[:, None] for matrix in matrices], mean / factors
    stored = []
    for matrix in matrices:
        levels, scales = _rounded(matrix, axis=0, most=_WEIGHT_LEVELS)
        stored.append(
            (rewriter.constant(levels), rewriter.constant(scales[0]), mean @ (matrix - levels * scales))
        )
    one, zero_point = rewriter.constant(np.float32(1)), rewriter.constant(np.uint8(_ZERO_POINT))
    for products in layers:
        states = products[0].input[0]
        if factors is not None:
            states = rewriter.node("Mul", states, rewriter.constant(1 / factors))
        peaks = rewriter.node("ReduceMax", rewriter.node("Abs", states), axes=[-1])
        steps = rewriter.node("Div", peaks, rewriter.constant(np.float32(_ACTIVATION_LEVELS)))
        steps = rewriter.node("Add", steps, rewriter.constant(_LEAST_SCALE))
        rounded = rewriter.node("QuantizeLinear", rewriter.node("Div", states, steps), one, zero_point)
        for node, (weights, columns, mean_error) in zip(products, stored, strict=True):
            inputs = rounded, weights, one, columns, zero_point
            rewriter.node("Mul", rewriter.node("MatMulIntegerToFloat", *inputs, domain=RUNTIME_DOMAIN), steps)
            rewriter.replace(node)
            _add_to_bias(rewriter, node, mean_error)


def _add_to_bias(rewriter: Rewriter, product: Any, amount: Matrix) -> None:
    for reader in rewriter.readers[product.output[0]]:
        for place, name in enumerate(reader.input):
            if reader.op_type == "Add" and rewriter.shape(name) == amount.shape:
                reader.input[place] = rewriter.constant(rewriter.array(name) + amount)


def _quantise_word_table(rewriter: Rewriter) -> None:
    """It is four fifths of a small multilingual model. Each word has its own scale."""
    for node in rewriter.readers["input_ids"]:
        if node.op_type == "Gather" and len(rewriter.shape(node.input[0])) == 2:
            rows, scales = (
                rewriter.node("Gather", rewriter.constant(part), "input_ids")
                for part in _rounded(rewriter.array(node.input[0]), axis=1)
            )
            rewriter.node("Mul", rewriter.node("Cast", rows, to=TensorProto.FLOAT), scales)
            rewriter.replace(node)
