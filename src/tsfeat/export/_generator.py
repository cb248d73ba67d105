"""An ONNX graph as C: emx-onnx-cgen writes every loop, and we take its source apart.

Left as it is, that source gives each intermediate result its own buffer, repeats equal functions
and exports its weights' names. So we keep its pieces, and `_memory` lays out the buffers anew.
"""

import math
import re
from importlib.metadata import version
from typing import Any, NamedTuple

_INDEXING = ("Gather", "GatherElements")
_COMMENT = re.compile(r"^/\*.*?\*/\n", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"^EMX_NODE_FN void (\w+)(\(.*?^}\n)", re.MULTILINE | re.DOTALL)
_LOADER = re.compile(r"^_Bool model_load\(.*?^}\n", re.MULTILINE | re.DOTALL)  # has nothing to load
_OPERATOR = re.compile(r"^ \* OpType: (\w+)$", re.MULTILINE)
_BUFFER = re.compile(r" *(\w+) (tmp\w+)((?:\[\d+\])+);")
_CALL = re.compile(r" *(node\w+)\((.*)\);")
# On a microcontroller, libm's two functions cost ten times a comparison. They differ from one only
# for NaN, which never gets into the graph.
_QUICKER = {
    "return fmaxf(a, b);": "return a > b ? a : b;",
    "return fminf(a, b);": "return a < b ? a : b;",
}


class Buffer(NamedTuple):
    type: str
    size: int  # in values


class Call(NamedTuple):
    operator: str  # in ONNX
    function: str
    arguments: list[str]  # the inputs, then the outputs


class Program(NamedTuple):
    definitions: str  # includes, macros, weights and scalar helpers, all private to the file
    functions: dict[str, str]  # each one's source
    buffers: dict[str, Buffer]
    calls: list[Call]


def generate(model: Any) -> Program:
    """Translate a graph of fixed shapes. The calls use the names of its input and outputs."""
    from emx_onnx_cgen.compiler import Compiler, CompilerOptions

    _narrow_indices(model.graph)
    # Zero turns off the heap, and the separate file for weights.
    options = CompilerOptions(
        restrict_arrays=False, large_temp_threshold_bytes=0, large_weight_threshold=0
    )
    top, entry = Compiler(options).compile(model).split("\nvoid model(")

    functions, operators, twins = {}, {}, {}
    first_with_body: dict[str, str] = {}
    for (name, body), operator in zip(_FUNCTION.findall(top), _OPERATOR.findall(top), strict=True):
        operators[name], twins[name] = operator, first_with_body.setdefault(body, name)
        functions[name] = f"EMX_NODE_FN void {name}{body}"

    buffers, calls = {}, []
    for line in entry.strip().splitlines()[1:-1]:
        if match := _BUFFER.fullmatch(line):
            shape = map(int, re.findall(r"\d+", match[3]))
            buffers[match[2]] = Buffer(match[1], math.prod(shape))
        elif match := _CALL.fullmatch(line):
            calls.append(Call(operators[match[1]], twins[match[1]], match[2].split(", ")))
        else:
            raise RuntimeError(
                f"emx-onnx-cgen {version('emx-onnx-cgen')} wrote a line that tsfeat cannot "
                f"place: {line.strip()!r}. Install emx-onnx-cgen 1.4."
            )
    return Program(_definitions(top), functions, buffers, calls)


def _definitions(source: str) -> str:
    source = _COMMENT.sub("", _FUNCTION.sub("", source))
    source = _LOADER.sub("", source)
    source = re.sub(r"^extern const .*\n", "", source, flags=re.MULTILINE)
    source = re.sub(r"^const ", "static const ", source, flags=re.MULTILINE)
    for slow, quick in _QUICKER.items():
        source = source.replace(slow, quick)
    return re.sub(r"\n{3,}", "\n\n", source).strip()


def _narrow_indices(graph: Any) -> None:
    """Store tables of indices in 32 bits, where torch has 64."""
    from onnx import numpy_helper

    other_uses = {
        name
        for node in graph.node
        for place, name in enumerate(node.input)
        if not (node.op_type in _INDEXING and place == 1)
    }
    for tensor in graph.initializer:
        if tensor.name not in other_uses:
            narrow = numpy_helper.to_array(tensor).astype("int32")
            tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))
