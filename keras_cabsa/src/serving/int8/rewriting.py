"""Makes a converted graph fast: int8 products, and fused activations and norms.

Each token is scaled by its own largest value. ONNX Runtime's quantizer takes one scale
over the batch, which would make a review's findings depend on its neighbours.

A few of a transformer's channels are far larger than the rest, and would set every scale.
So part of their size moves into the weights, as in SmoothQuant (Xiao et al., 2023).
"""

import copy
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from keras_cabsa.src.serving.int8.graphs import FULL_RANGE, quantization_range

_RUNTIME_DOMAIN = "com.microsoft"


class _Quantized(NamedTuple):
    """A matrix as int8 `values`, and the `scales` that they are multiplied by."""

    values: np.ndarray
    scales: np.ndarray


def _quantize(matrix: np.ndarray, axis: int, limit: int) -> _Quantized:
    """Rounds to whole numbers up to `limit`, with one scale for all along `axis`."""
    largest = np.maximum(
        matrix.max(axis, keepdims=True), -matrix.min(axis, keepdims=True)
    )
    scales = np.maximum(largest, 1e-12) / limit
    scaled = matrix / scales
    return _Quantized(scaled.round(out=scaled).astype("int8"), scales)


class _Rewriter:
    """Builds a graph's new nodes.

    Each `rewrite_` method tells whether it knew a node, and if so, has added those that
    give the same output.

    Attributes:
        nodes: The new nodes, in order.
        producers: The old node that gives each tensor.
        smoothing: By each product's input, what to divide its channels by.
    """

    def __init__(self, graph: onnx.GraphProto, weights: Mapping[str, np.ndarray]) -> None:
        self.graph = graph
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.producers = {name: node for node in graph.node for name in node.output}
        self.constants = {each.name: each for each in graph.initializer}
        self.smoothing: dict[str, np.ndarray] = {}
        self._counter = itertools.count()
        # Several products may share an input, such as attention's three.
        self._quantized_inputs: dict[str, tuple[str, str]] = {}

    def calibrate(self, model: onnx.ModelProto, sample: Mapping[str, np.ndarray]) -> None:
        """Sets `smoothing` by how large the products' inputs become on a `sample`."""
        products = filter(self.is_weight_product, self.graph.node)
        names = sorted({node.input[0] for node in products})
        probe = copy.deepcopy(model)
        probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        session = onnxruntime.InferenceSession(probe.SerializeToString())
        given = {**sample, **self.weights}
        feed = {each.name: given[each.name] for each in session.get_inputs()}
        for name, inputs in zip(names, session.run(names, feed), strict=True):
            largest = np.abs(inputs.reshape(-1, inputs.shape[-1])).max(axis=0)
            floor = max(np.median(largest), 1e-6)
            self.smoothing[name] = np.sqrt(largest.clip(min=floor))

    def add_constant(self, value: Any) -> str:
        name = f"constant_{next(self._counter)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, op_type: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Adds a node, and returns the name of its output."""
        output = output or f"{op_type}_{next(self._counter)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def weight_behind(self, name: str) -> np.ndarray | None:
        """Returns a tensor's value if it is one of `weights`, perhaps reshaped."""
        producer = self.producers.get(name)
        if producer is None or producer.op_type != "Reshape":
            return self.weights.get(name)
        source, shape = producer.input
        weight = self.weight_behind(source)
        if weight is None:
            return None
        return weight.reshape(numpy_helper.to_array(self.constants[shape]))

    def is_weight_product(self, node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and self.weight_behind(node.input[1]) is not None

    def ancestors(self, node: onnx.NodeProto, *op_types: str) -> list[onnx.NodeProto]:
        """Walks back from `node` through those operations, or else returns no nodes."""
        chain = []
        for op_type in op_types:
            producers = [self.producers.get(name) for name in node.input]
            matches = [each for each in producers if each and each.op_type == op_type]
            if not matches:
                return []
            node = matches[-1]
            chain.append(node)
        return chain

    def constant_among(self, names: Iterable[str]) -> np.ndarray:
        (name,) = (name for name in names if name in self.constants)
        return numpy_helper.to_array(self.constants[name])

    def rewrite_product(self, node: onnx.NodeProto) -> bool:
        """Turns `inputs @ kernel` into an integer product, scaled back for each token."""
        if not self.is_weight_product(node):
            return False
        inputs, kernel_name = node.input
        smoothing = self.smoothing[inputs]
        input_scale = self.add_constant(np.float32(1 / FULL_RANGE))
        zero_point = self.add_constant(np.uint8(128))
        if inputs not in self._quantized_inputs:
            smoothed = self.add("Mul", inputs, self.add_constant(1 / smoothing))
            sizes = self.add("Abs", smoothed)
            largest = self.add("ReduceMax", sizes, self.add_constant([-1]))
            largest = self.add("Max", largest, self.add_constant(np.float32(1e-12)))
            normalized = self.add("Mul", smoothed, self.add("Reciprocal", largest))
            quantized = self.add("QuantizeLinear", normalized, input_scale, zero_point)
            self._quantized_inputs[inputs] = (quantized, largest)
        quantized, largest = self._quantized_inputs[inputs]
        smoothed_kernel = self.weight_behind(kernel_name) * smoothing[:, None]
        kernel = _quantize(smoothed_kernel, axis=0, limit=quantization_range())
        product = self.add(
            "MatMulIntegerToFloat",
            quantized,
            self.add_constant(kernel.values),
            input_scale,
            self.add_constant(kernel.scales.ravel()),
            zero_point,
            domain=_RUNTIME_DOMAIN,
        )
        self.add("Mul", product, largest, output=node.output[0])
        return True

    def rewrite_embedding(self, node: onnx.NodeProto) -> bool:
        """Turns a look-up in a table into one in int8, with a scale for each row."""
        if node.op_type != "Gather":
            return False
        table_name, ids = node.input
        table = self.weight_behind(table_name)
        if table is None:
            return False
        quantized = _quantize(table, axis=1, limit=FULL_RANGE)
        values = self.add("Gather", self.add_constant(quantized.values), ids)
        scales = self.add("Gather", self.add_constant(quantized.scales), ids)
        rows = self.add("Cast", values, to=onnx.TensorProto.FLOAT)
        self.add("Mul", rows, scales, output=node.output[0])
        return True

    def rewrite_gelu(self, node: onnx.NodeProto) -> bool:
        """Fuses `x * ((erf(x * c) + 1) * 0.5)`, as `backbones.block` writes it."""
        chain = self.ancestors(node, "Mul", "Add", "Erf", "Mul")
        if node.op_type != "Mul" or not chain:
            return False
        *_, inside_erf = chain
        if inside_erf.input[0] != node.input[0]:
            return False
        self.add("Gelu", node.input[0], output=node.output[0], domain=_RUNTIME_DOMAIN)
        return True

    def rewrite_layer_norm(self, node: onnx.NodeProto) -> bool:
        """Fuses `(x - mean) * rsqrt(variance + epsilon) * gamma + beta`."""
        chain = self.ancestors(
            node, "Mul", "Mul", "Reciprocal", "Sqrt", "Add", "ReduceMean", "Mul", "Sub"
        )
        if node.op_type != "Add" or not chain:
            return False
        outer_product, inner_product, _, _, plus_epsilon, _, _, centring = chain
        # The two products may have been regrouped, so either may hold the scale.
        factors = [*outer_product.input, *inner_product.input]
        if centring.output[0] not in factors:
            return False
        self.add(
            "LayerNormalization",
            centring.input[0],
            self.add_constant(self.constant_among(factors).ravel()),
            self.add_constant(self.constant_among(node.input).ravel()),
            output=node.output[0],
            epsilon=float(self.constant_among(plus_epsilon.input)),
        )
        return True


def rewrite(
    model: onnx.ModelProto,
    weights: Mapping[str, np.ndarray],
    sample: Mapping[str, np.ndarray],
) -> None:
    """Quantizes and fuses `model` in place.

    Args:
        weights: The values of some of its inputs, which become constants.
        sample: Typical values of its other inputs.
    """
    rewriter = _Rewriter(model.graph, weights)
    if weights:
        rewriter.calibrate(model, sample)
    rules = (
        rewriter.rewrite_product,
        rewriter.rewrite_embedding,
        rewriter.rewrite_gelu,
        rewriter.rewrite_layer_norm,
    )
    for node in model.graph.node:
        if not any(rule(node) for rule in rules):
            rewriter.nodes.append(node)
    _replace_nodes(model.graph, rewriter.nodes, weights)
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _replace_nodes(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], weights: Mapping[str, np.ndarray]
) -> None:
    """Leaves in `graph` only the `nodes`, inputs and constants that its outputs need."""
    used = {output.name for output in graph.output}
    needed_nodes = []
    for node in reversed(nodes):
        if used.intersection(node.output):
            used.update(node.input)
            needed_nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(reversed(needed_nodes))

    input_names = used - weights.keys()
    inputs = [each for each in graph.input if each.name in input_names]
    graph.ClearField("input")
    graph.input.extend(inputs)

    for name in sorted(used & weights.keys()):
        graph.initializer.append(numpy_helper.from_array(weights[name], name))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
