"""Laying out a C program's buffers, so that those not needed at the same time share memory.

Each C type has its own array, since C does not let one type's memory be read as another's.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tsfeat.export._generator import Buffer, Call

# These only copy their first input, so its memory can serve as their output.
_COPIES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"}
# These read each place before they write it, and so may overwrite an input of the output's size.
# Max and Min are not among them: they write their first input before they read the second.
_ELEMENTWISE = {"Abs", "Add", "And", "Clip", "Div", "Log", "Mul", "Relu", "Sqrt", "Sub", "Where"}


class Layout(NamedTuple):
    calls: list[Call]  # those that are still needed
    offsets: dict[str, int]  # of each buffer, in its type's array
    sizes: dict[str, int]  # of each type's array


@dataclass(eq=False)
class _Block:
    """Memory that is in use from one call to another, by one buffer or several in turn."""

    buffer: Buffer
    first: int
    last: int
    offset: int = 0


def lay_out(buffers: dict[str, Buffer], calls: list[Call]) -> Layout:
    last_use = {name: i for i, call in enumerate(calls) for name in call.arguments}
    blocks: dict[str, _Block] = {}
    needed = []
    for i, call in enumerate(calls):
        inputs = [blocks[name] for name in call.arguments if name in blocks]
        outputs = [name for name in call.arguments if name in buffers and name not in blocks]
        is_copy = call.operator in _COPIES and call.arguments[0] in blocks and bool(outputs)
        for name in outputs:
            spent = [block for block in inputs if block.last == i and block.buffer == buffers[name]]
            if is_copy:
                block = inputs[0]
            elif spent and call.operator in _ELEMENTWISE:
                block = spent[0]
            else:
                block = _Block(buffers[name], i, i)
            block.last = max(block.last, last_use[name])
            blocks[name] = block
        if not is_copy:
            needed.append(call)
    sizes = _place(list(dict.fromkeys(blocks.values())))
    return Layout(needed, {name: block.offset for name, block in blocks.items()}, sizes)


def _place(blocks: list[_Block]) -> dict[str, int]:
    """Put each block, largest first, in the lowest gap that is free for as long as it lives."""
    placed: list[_Block] = []
    sizes: dict[str, int] = {}
    for block in sorted(blocks, key=lambda block: -block.buffer.size):
        kind, size = block.buffer
        rivals = [
            other
            for other in placed
            if other.first <= block.last and block.first <= other.last and other.buffer.type == kind
        ]
        for other in sorted(rivals, key=lambda other: other.offset):
            if block.offset + size <= other.offset:
                break
            block.offset = max(block.offset, other.offset + other.buffer.size)
        placed.append(block)
        sizes[kind] = max(sizes.get(kind, 1), block.offset + size)
    return sizes
