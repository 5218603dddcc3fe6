"""Makes a converted graph fast: int8 products, and fused activations and norms.

Each token is scaled by its own largest value. ONNX Runtime's quantizer takes one scale
over the batch, which would make a review's findings depend on its neighbours.

A few of a transformer's channels are far larger than the rest, and would set every scale.
So part of their size moves into the weights, as in SmoothQuant (Xiao et al., 2023).
"""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from keras_cabsa.src.serving.int8.sessions import weight_levels

_RUNTIME_DOMAIN = "com.microsoft"


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, weights: Mapping[str, np.ndarray]) -> None:
        self.graph, self.weights, self.nodes = graph, weights, list[onnx.NodeProto]()
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {each.name: each for each in graph.initializer}
        self._numbers, self._scaled = itertools.count(), dict[str, tuple[str, str]]()
        self.channel_sizes: dict[str, np.ndarray] = {}

    def is_product(self, node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and self.weight_behind(node.input[1]) is not None

    def measure(self, model: onnx.ModelProto, sample: Mapping[str, np.ndarray]) -> None:
        """Notes how large each product's input channels become on a `sample`."""
        names = sorted({x.input[0] for x in self.graph.node if self.is_product(x)})
        probe = copy.deepcopy(model)
        probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        session = onnxruntime.InferenceSession(probe.SerializeToString())
        given = {**sample, **self.weights}
        feed = {each.name: given[each.name] for each in session.get_inputs()}
        for name, x in zip(names, session.run(names, feed), strict=True):
            sizes = abs(x.reshape(-1, x.shape[-1])).max(axis=0)
            self.channel_sizes[name] = np.sqrt(sizes.clip(max(np.median(sizes), 1e-6)))

    def constant(self, value: Any) -> str:
        name = f"constant_{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{kind}_{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def weight_behind(self, name: str) -> np.ndarray | None:
        if name in self.makers and self.makers[name].op_type == "Reshape":
            weight = self.weight_behind(self.makers[name].input[0])
            if weight is None:
                return None
            return weight.reshape(
                numpy_helper.to_array(self.constants[self.makers[name].input[1]])
            )
        return self.weights.get(name)

    def ancestors(self, node: onnx.NodeProto, *kinds: str) -> list[onnx.NodeProto]:
        """Returns the chain of nodes of those kinds that leads to `node`, or none."""
        chain = [node]
        for kind in kinds:
            makers = (self.makers[x] for x in chain[-1].input if x in self.makers)
            if not (found := [maker for maker in makers if maker.op_type == kind]):
                return []
            chain.append(found[-1])
        return chain

    def constant_in(self, names: Iterable[str]) -> Any:
        (name,) = (name for name in names if name in self.constants)
        return numpy_helper.to_array(self.constants[name])

    def product(self, node: onnx.NodeProto) -> bool:
        if not self.is_product(node):
            return False
        x, step = node.input[0], self.constant(np.float32(1 / 127))
        zero, channels = self.constant(np.uint8(128)), self.channel_sizes[x]
        kernel = self.weight_behind(node.input[1]) * channels[:, None]
        if x not in self._scaled:
            even = self.add("Mul", x, self.constant(1 / channels))
            size = self.add("ReduceMax", self.add("Abs", even), self.constant([-1]))
            size = self.add("Max", size, self.constant(np.float32(1e-12)))
            unit = self.add("Mul", even, self.add("Reciprocal", size))
            self._scaled[x] = self.add("QuantizeLinear", unit, step, zero), size
        rounded, size = self._scaled[x]
        levels, steps = _rounded(kernel, 0, weight_levels())
        arguments = (
            rounded,
            self.constant(levels),
            step,
            self.constant(steps.ravel()),
            zero,
        )
        result = self.add("MatMulIntegerToFloat", *arguments, domain=_RUNTIME_DOMAIN)
        self.add("Mul", result, size, output=node.output[0])
        return True

    def lookup(self, node: onnx.NodeProto) -> bool:
        if (
            node.op_type != "Gather"
            or (table := self.weight_behind(node.input[0])) is None
        ):
            return False
        levels, steps = (
            self.add("Gather", self.constant(x), node.input[1])
            for x in _rounded(table, 1, 127)
        )
        rows = self.add("Cast", levels, to=onnx.TensorProto.FLOAT)
        self.add("Mul", rows, steps, output=node.output[0])
        return True

    def gelu(self, node: onnx.NodeProto) -> bool:
        """Finds `x * ((erf(x * c) + 1) * 0.5)`, as `backbones.block` writes it."""
        chain = self.ancestors(node, "Mul", "Add", "Erf", "Mul")
        if node.op_type != "Mul" or not chain or chain[-1].input[0] != node.input[0]:
            return False
        self.add("Gelu", node.input[0], output=node.output[0], domain=_RUNTIME_DOMAIN)
        return True

    def norm(self, node: onnx.NodeProto) -> bool:
        """Finds the layer norm that `backbones.block` writes out."""
        kinds = "Mul", "Mul", "Reciprocal", "Sqrt", "Add", "ReduceMean", "Mul", "Sub"
        chain = self.ancestors(node, *kinds)
        if node.op_type != "Add" or not chain:
            return False
        # The two products may have been regrouped, so either may hold the scale.
        factors = [*chain[1].input, *chain[2].input]
        if chain[-1].output[0] not in factors:
            return False
        gamma, beta, epsilon = map(
            self.constant_in, (factors, node.input, chain[5].input)
        )
        gamma, beta = self.constant(gamma.ravel()), self.constant(beta.ravel())
        x, output = chain[-1].input[0], node.output[0]
        self.add(
            "LayerNormalization", x, gamma, beta, output=output, epsilon=float(epsilon)
        )
        return True


def _rounded(matrix: np.ndarray, axis: int, levels: int) -> tuple[np.ndarray, np.ndarray]:
    steps = np.maximum(matrix.max(axis, keepdims=True), -matrix.min(axis, keepdims=True))
    steps = np.maximum(steps, 1e-12) / levels
    scaled = matrix / steps
    return scaled.round(out=scaled).astype("int8"), steps


def _needed(nodes: list[onnx.NodeProto], names: set[str]) -> Iterator[onnx.NodeProto]:
    """Yields from the last the nodes that `names` depend on, and adds to `names`."""
    for node in reversed(nodes):
        if names & {*node.output}:
            names |= {*node.input}
            yield node


def rewrite(
    model: onnx.ModelProto,
    weights: Mapping[str, np.ndarray],
    sample: Mapping[str, np.ndarray],
) -> None:
    """Changes `model` in place.

    `weights` are the values of some of its inputs, and `sample` of the others.
    """
    graph = model.graph
    rewriter = _Rewriter(graph, weights)
    if weights:
        rewriter.measure(model, sample)
    rules = (
        rewriter.product,
        rewriter.lookup,
        rewriter.gelu,
        rewriter.norm,
    )
    for node in graph.node:
        if not any(rule(node) for rule in rules):
            rewriter.nodes.append(node)
    used = {output.name for output in graph.output}
    nodes = [*_needed(rewriter.nodes, used)][::-1]
    inputs = [each for each in graph.input if each.name in used - weights.keys()]
    graph.initializer.extend(
        numpy_helper.from_array(weights[x], x) for x in sorted(used & weights.keys())
    )
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in used:
            del graph.initializer[at]
    for field, kept in (("node", nodes), ("input", inputs)):
        graph.ClearField(field)
        getattr(graph, field).extend(kept)
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
