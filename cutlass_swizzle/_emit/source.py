"""A tile order as a whole header or module."""

from __future__ import annotations

import functools
import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace

from .._base import templates
from .._expr.graph import Graph
from .._expr.inputs import LAUNCH_INPUTS
from .._expr.languages import PLAIN_PYTHON, Language
from .._functors.order_arguments import spelt
from .._functors.tile_order import TileOrder
from .arithmetic import Program, Variable, render
from .targets import targets


def order_symbol(order: TileOrder, target: str) -> str:
    return targets()[target].order_symbol.format(id=order._identifier)


@functools.lru_cache(maxsize=256)
def source_of(order: TileOrder, target: str) -> str:
    language = targets()[target].language
    program = render(order._graph, language)
    fields = {
        "id": order._identifier,
        "symbol": order_symbol(order, target),
        "about": _comment(f"{order.name}: {order.description}", language.comment),
        "members": "".join(f"\n  {kind} {name};" for kind, name, _ in program.per_launch),
        "preparation": "".join(f"\n    {name} = {value};" for _, name, value in program.per_launch),
        "per_launch": _statements(program.per_launch, language),
        "prepared": _read_per_tile(program, ["rows", "cols", *order._inputs, *order.parameters]),
        "body": _statements(program.per_tile, language),
        "m": program.m,
        "n": program.n,
        **_input_fields(order),
    }
    if order._padding:
        fields |= _padding_fields(order._padding, replace(language, prepares=False), "")
        fields |= _padding_fields(order._padding, PLAIN_PYTHON, "host_")
    return templates.render(targets()[target].template, **fields, has=_features(order))


def _features(order: TileOrder) -> dict[str, bool]:
    return {
        **{name: name in order._inputs for name in LAUNCH_INPUTS},
        "parameters": bool(order.parameters),
        "padding": bool(order._padding),
        "fixed": bool(order._fixed_inputs),
        "more": bool(order._inputs or order.parameters or order._padding),
    }


def _statements(variables: Sequence[Variable], language: Language) -> str:
    lines = (language.statement.format_map(variable._asdict()) for variable in variables)
    return "".join(f"\n    {line}" for line in lines)


def _read_per_tile(program: Program, inputs: Sequence[str]) -> str:
    """The inputs and the prepared values that a tile needs, as a list of names."""
    text = " ".join([*(variable.value for variable in program.per_tile), program.m, program.n])
    words = set(re.findall(r"\w+", text))
    names = [*inputs, *(variable.name for variable in program.per_launch)]
    return ", ".join(name for name in names if name in words)


def _padding_fields(padding: Graph, language: Language, prefix: str) -> dict[str, str]:
    program = render(padding, language)
    return {
        f"{prefix}padding": _statements(program.per_tile, language),
        f"{prefix}padded_rows": program.m,
        f"{prefix}padded_cols": program.n,
    }


def _input_fields(order: TileOrder) -> dict[str, str]:
    """Lists of its inputs and parameters, in each form that a template has a use for."""
    values, fixed = order._values, order._fixed_inputs
    meanings = {name: LAUNCH_INPUTS[name].meaning for name in order._inputs}
    meanings |= {name: spelt(allowed) for name, allowed in order.parameters.items()}

    def each(form: str, names: Collection[str], separator: str = "") -> str:
        return separator.join(
            form.format(name=name, value=values.get(name, 0), meaning=meanings[name])
            for name in names
        )

    return {
        "legend": each("# {name}: {meaning}", meanings, "\n") or "# It has no further inputs.",
        "inputs": each(", {name}", order._inputs),
        "parameters": each(", {name}={value}", values),
        "parameter_names": each(", {name}", values),
        "fields": each("\n  int {name} = {value};  // {meaning}", meanings),
        "unpacked": each("\n    [[maybe_unused]] int const {name} = given.{name};", values),
        "cpp_inputs": each(", int {name}", order._inputs),
        "cpp_parameters": each(", int {name} = {value}", values),
        "packed": each("\n  given.{name} = {name};", meanings),
        "parameters_packed": each("\n  given.{name} = {name};", values),
        "fixed_packed": each("\n    given.{name} = {name};", fixed),
        "fixed": ", ".join(f"int {name} = {LAUNCH_INPUTS[name].usual}" for name in fixed),
        "allowed": " && ".join(_is_among(*pair) for pair in order.parameters.items()),
    }


def _is_among(name: str, values: Sequence[int]) -> str:
    if max(values) - min(values) + 1 == len(values):
        return f"{min(values)} <= {name} && {name} <= {max(values)}"
    return f"({' || '.join(f'{name} == {value}' for value in values)})"


def _comment(text: str, prefix: str) -> str:
    # No backslash, trigraph or `$`: a compiler, or a generator's template pass, acts on those.
    plain = re.sub(r"[^A-Za-z0-9.,:;()'+=<>%-]+", " ", text[:600]).rstrip(": ")
    return textwrap.fill(plain, 96, initial_indent=prefix, subsequent_indent=prefix)
