"""An interpreter for the JSON graph of `torch.export`, whose schema is `torch._export.serde.schema`.

A node can call only a tensor operator of ATen or an arithmetic function on sizes. No text in the graph is evaluated.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from spoofkit.errors import DataError
from spoofkit.neural.networks.exported import EXPORT_REMEDY

DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    10: torch.complex64,
    11: torch.complex128,
    12: torch.bool,
    13: torch.bfloat16,
}
"""The data types by their number in the schema."""

_ENUMERATIONS: dict[str, Mapping[int, object]] = {
    "as_scalar_type": DTYPES,
    "as_layout": {7: torch.strided},
    "as_memory_format": dict(
        enumerate((torch.contiguous_format, torch.channels_last, torch.channels_last_3d, torch.preserve_format), 1)
    ),
}
_LITERAL_KINDS = ("as_int", "as_ints", "as_int_lists", "as_bool", "as_bools", "as_string", "as_strings")
_UNION_KINDS = ("as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor")
_UNION_LIST_KINDS = ("as_sym_ints", "as_sym_bools", "as_sym_floats", "as_optional_tensors")
_KEYWORD_KIND = 2

_SIZE_OPERATORS = "add sub mul floordiv truediv mod pow neg pos eq ne lt le gt ge and_ or_"
_SIZE_FUNCTIONS: dict[str, Callable[..., object]] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _SIZE_OPERATORS.split()},
    **{f"torch.sym_{name}": getattr(torch, f"sym_{name}") for name in ("int", "float", "not", "min", "max", "ite")},
    "torch._sym_sqrt": math.sqrt,
    "math.trunc": math.trunc,
}
_ATEN_TARGET = re.compile(r"torch\.ops\.aten\.(\w+)\.(\w+)")
# `from_file` maps a file, and `set_` replaces storage. Private operators may omit bounds checks, so they are listed.
_ALLOWED_OPERATOR = re.compile(
    r"(?!from_file$|set_?$)[a-z]\w*|__i?(and|or|xor)__|_(to_copy|softmax|log_softmax|safe_softmax|convolution|"
    r"weight_norm\w*|fft_\w+|native_batch_norm_legit\w*|adaptive_avg_pool[23]d|local_scalar_dense|unsafe_view|"
    r"native_multi_head_attention|transformer_encoder_layer_fwd|scaled_dot_product_\w+|assert_\w+)"
)
_METADATA_ASSERTION = "torch.ops.aten._assert_tensor_metadata.default"  # It pins the device of the export.
# These run a subgraph in a context; the value is the number of arguments before the subgraph.
_CONTEXT_TARGETS = {
    "torch.ops.higher_order.wrap_with_set_grad_enabled": 1,
    "torch.ops.higher_order.wrap_with_autocast": 4,
}
_TRAINING_ARGUMENTS = ("train", "training")

DEVICE_NAME = "<device>"
"""The name of the value that replaces every device in the graph."""

type _Json = Mapping[str, Any]


class _Reference(NamedTuple):
    name: str


class _Step(NamedTuple):
    function: Callable[..., object]
    arguments: list[object]
    keyword_arguments: dict[str, object]
    outputs: object


class Graph:
    """The runnable form of `content`, a JSON graph. It is stateless, so threads can share it.

    Raises
    ------
    DataError
        If a node calls anything but an allowed operator, or is in training mode.
    """

    def __init__(self, content: _Json) -> None:
        self._inputs = list(map(_parse_argument, content["inputs"]))
        self._outputs = list(map(_parse_argument, content["outputs"]))
        self._steps = [_parse_node(node) for node in content["nodes"] if node["target"] != _METADATA_ASSERTION]
        self._expired_names: list[set[str]] = []  # For each step, the values that no later step needs.
        needed_names = set(_iterate_names(self._outputs))
        for step in reversed(self._steps):
            names = set(_iterate_names([step.arguments, list(step.keyword_arguments.values()), step.outputs]))
            self._expired_names.append(names - needed_names)
            needed_names |= names
        self._expired_names.reverse()

    def compute_outputs(self, inputs: Mapping[str, object]) -> list[Any]:
        """Return the graph's outputs. `inputs` holds each input by name, and the device as `DEVICE_NAME`."""
        values = dict(inputs)
        for step, expired_names in zip(self._steps, self._expired_names, strict=True):
            keyword_arguments = {name: _resolve_argument(item, values) for name, item in step.keyword_arguments.items()}
            _bind_result(
                step.outputs, step.function(*_resolve_argument(step.arguments, values), **keyword_arguments), values
            )
            for name in expired_names:
                del values[name]
        return list(_resolve_argument(self._outputs, values))

    def run_as_subgraph(self, device: object, *arguments: object) -> object:
        """Return the graph's output for positional `arguments`, or a list if it has several."""
        inputs = {DEVICE_NAME: device}
        _bind_result(self._inputs, arguments, inputs)
        outputs = self.compute_outputs(inputs)
        return outputs[0] if len(outputs) == 1 else outputs


def _parse_node(node: _Json) -> _Step:
    parsed_outputs = list(map(_parse_argument, node["outputs"]))
    outputs = parsed_outputs[0] if len(parsed_outputs) == 1 else parsed_outputs
    if node["target"] in _CONTEXT_TARGETS:
        subgraph, *operands = (item["arg"] for item in node["inputs"][_CONTEXT_TARGETS[node["target"]] :])
        arguments = [_Reference(DEVICE_NAME), *map(_parse_argument, operands)]
        return _Step(Graph(subgraph["as_graph"]["graph"]).run_as_subgraph, arguments, {}, outputs)

    step = _Step(_find_function(node["target"]), [], {}, outputs)
    named_values = {item["name"]: _parse_argument(item["arg"]) for item in node["inputs"]}
    if any(named_values.get(name) is True for name in _TRAINING_ARGUMENTS) and _depends_on_mode(named_values):
        raise DataError(f"was exported in training mode ({node['target']}); call the module's eval() before the export")
    for item in node["inputs"]:
        if item["kind"] == _KEYWORD_KIND:
            step.keyword_arguments[item["name"]] = named_values[item["name"]]
        else:
            step.arguments.append(named_values[item["name"]])
    return step


def _depends_on_mode(named_values: Mapping[str, object]) -> bool:
    """Return whether a call with a training flag has dropout or running statistics."""
    return any(named_values.get(name) for name in ("p", "dropout", "running_mean"))


def _find_function(target: str) -> Callable[..., object]:
    if target in _SIZE_FUNCTIONS:
        return _SIZE_FUNCTIONS[target]
    match = _ATEN_TARGET.fullmatch(target)
    if match and _ALLOWED_OPERATOR.fullmatch(match[1]):
        function = getattr(getattr(torch.ops.aten, match[1], None), match[2], None)
        # The namespace also has TorchScript's built-in functions, such as `save`, which are not in the dispatcher.
        qualified_name = f"aten::{match[1]}.{match[2]}".removesuffix(".default")
        if isinstance(function, torch._ops.OpOverload) and torch._C._dispatch_has_kernel(qualified_name):
            return function
    raise DataError(f"calls {target}, which is not a supported tensor operator; give the module as a plug-in")


def _parse_argument(argument: _Json) -> object:
    """Return a constant, a `_Reference`, or a list of these."""
    ((kind, value),) = argument.items()
    match kind:
        case "as_none":
            return None
        case "as_name":
            return _Reference(value)
        case "as_tensor":
            return _Reference(value["name"])
        case "as_tensors":
            return [_Reference(item["name"]) for item in value]
        case "as_device":
            return _Reference(DEVICE_NAME)
        case "as_float":
            return float(value)  # Infinity and NaN are strings.
        case "as_floats":
            return list(map(float, value))
        case "as_complex":
            return complex(float(value["real"]), float(value["imag"]))
        case _ if kind in _LITERAL_KINDS:
            return value
        case _ if kind in _UNION_KINDS:
            return _parse_argument(value)
        case _ if kind in _UNION_LIST_KINDS:
            return list(map(_parse_argument, value))
        case _ if kind in _ENUMERATIONS and value in _ENUMERATIONS[kind]:
            return _ENUMERATIONS[kind][value]
    raise DataError(f"has an unsupported argument of kind {kind}; {EXPORT_REMEDY}")


def _iterate_names(argument: object) -> Iterator[str]:
    if isinstance(argument, _Reference):
        yield argument.name
    elif isinstance(argument, list):
        for item in argument:
            yield from _iterate_names(item)


def _resolve_argument(argument: object, values: Mapping[str, object]) -> Any:
    if isinstance(argument, list):
        return [_resolve_argument(item, values) for item in argument]
    return values[argument.name] if isinstance(argument, _Reference) else argument


def _bind_result(target: object, result: Any, values: dict[str, object]) -> None:
    """Store `result` in `values` under the names in `target`, which has the same nesting."""
    if isinstance(target, _Reference):
        values[target.name] = result
    elif isinstance(target, list) and target:
        for item, value in zip(target, result, strict=True):
            _bind_result(item, value, values)
