"""Replacing the nodes and weights of an ONNX graph."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
"""Of ONNX Runtime's own operators."""


class Rewriter:
    """Add nodes with `node`, then put them in the place of an old one with `replace`."""

    def __init__(self, graph: bytes) -> None:
        self._model = onnx.load_from_string(graph)
        self.nodes = list(self._model.graph.node)
        self._weights = {weights.name: weights for weights in self._model.graph.initializer}
        self._numbers = count()
        self._added: list[Any] = []
        self._replacements: dict[str, list[Any]] = {}
        # The exporter stores equal weights once, and reaches them through Identity nodes.
        aliases: dict[str, str] = {}
        self.readers: dict[str, list[Any]] = defaultdict(list)
        for node in self.nodes:
            node.input[:] = [aliases.get(name, name) for name in node.input]
            if node.op_type == "Identity" and node.input[0] in self._weights:
                aliases[node.output[0]], self._replacements[node.output[0]] = node.input[0], []
            for name in node.input:
                self.readers[name].append(node)

    def shape(self, name: str) -> tuple[int, ...]:
        """Empty for a value that is computed, and not stored."""
        return tuple(self._weights[name].dims) if name in self._weights else ()

    def array(self, name: str) -> NDArray[Any]:
        return np.asarray(numpy_helper.to_array(self._weights[name]))

    def products(self) -> dict[str, list[Any]]:
        """The products with a weight matrix, by the activations that they read."""
        found = defaultdict(list)
        for node in self.nodes:
            if node.op_type == "MatMul" and len(self.shape(node.input[1])) == 2:
                found[node.input[0]].append(node)
        return found

    def constant(self, value: Any) -> str:
        name = f"constant_{next(self._numbers)}"
        self._weights[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Returns the name of its output."""
        name = f"{operator}_{next(self._numbers)}_output"
        self._added.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def replace(self, old: Any) -> None:
        """The last node that was added takes over the output of `old`."""
        self._added[-1].output[0] = old.output[0]
        self._replacements[old.output[0]], self._added = self._added, []

    def expose(self, name: str) -> None:
        self._model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))

    def serialize(self) -> bytes:
        """Without the weights that nothing reads any more."""
        old = self._model.graph
        nodes = [new for node in self.nodes for new in self._replacements.get(node.output[0], [node])]
        read = {name for node in nodes for name in node.input}
        weights = [weights for name, weights in self._weights.items() if name in read]
        graph = helper.make_graph(nodes, old.name, old.input, old.output, weights)
        opsets = [*self._model.opset_import, helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=self._model.ir_version)
        return bytes(model.SerializeToString())
