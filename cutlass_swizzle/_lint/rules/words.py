"""Terms as a user would write them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..host.launch import Launch
from ..reading.modules import prose_in
from ..symbolic.terms import Atom, Cond, Term

_OPERATORS = {"div": "//", "mod": "%"}

GRID_IS_ENOUGH = "the grid is large enough for the longest length that is loaded"


def spelled(value: Term | Cond | Atom | Sequence[Term]) -> str:
    if isinstance(value, Sequence):
        return f"({', '.join(map(spelled, value))})"
    if isinstance(value, Term):
        words = (
            " * ".join([str(c)] * (c != 1 or not part) + [*map(spelled, part)])
            for part, c in sorted(value.parts.items(), key=lambda each: not each[0])
        )
        return " + ".join(words).replace("+ -1 * ", "- ").replace("+ -", "- ") or "0"
    if name := getattr(value, "name", ""):
        return re.sub(r"#\d+", "", name)
    parts = [spelled(each) for each in value.args]
    if value.op in _OPERATORS:
        a, b = (f"({each})" if " " in each else each for each in parts)
        return f"({a} {_OPERATORS[value.op]} {b})"
    if value.op in (">=", "=="):
        return f"{parts[0]} {value.op} 0"
    return f"{value.op.replace('pow2', 'next_power_of_2')}({', '.join(parts)})"


def prose_of(launch: Launch) -> str:
    """The comments and docstrings of the kernel, and of the function that launches it."""
    source, call = launch.place
    functions = (source, source.scope_of(call)), (launch.kernel.source, launch.kernel.node)
    return "\n".join(x for each in functions for x in prose_in(*each))
