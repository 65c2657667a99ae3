"""Building an ONNX graph node by node. Importing this module imports `onnx`."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
"""The domain of the operators that only ONNX Runtime has."""

_OPSET_VERSION = 23
_IR_VERSION = 11


class GraphBuilder:
    """Collects nodes. A value is the name of a node's output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add_node(self, operator: str, *operands: ArrayLike, domain: str = "", **attributes: int) -> str:
        """Append an ONNX `operator`. An operand is a value, a constant, or an empty string for an omitted input."""
        output_name = f"value{len(self._nodes)}"
        input_names = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands]
        node = helper.make_node(operator, input_names, [output_name], domain=domain)
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self._nodes.append(node)
        return output_name

    def serialise_model(self, graph_name: str, input_name: str, outputs: Mapping[str, Sequence[str]]) -> bytes:
        """Return the ONNX file in which each of `outputs` joins its values along the first axis."""
        output_nodes = [helper.make_node("Concat", values, [name], axis=0) for name, values in outputs.items()]
        input_info, *output_infos = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in (input_name, *outputs)
        )
        nodes = [*self._nodes, *output_nodes]
        graph = helper.make_graph(nodes, graph_name, [input_info], output_infos, self._constants)
        opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def _add_constant(self, values: ArrayLike) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name
