"""`@tile_order`: a short Python function as a functor."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast, overload

from .._base.errors import InputError, PluginError, listed, unknown
from .._expr.graph import ORDER_INPUTS, Graph, trace
from .._expr.inputs import LAUNCH_INPUTS
from .._expr.surgery import with_constants
from .._expr.target import replay
from .._families.discovery import families
from .._families.records import KernelFamily
from .._schedule.functor import API_VERSION, Functor, check_name, identifier
from .order_arguments import (
    REQUIRED,
    checked_parameters,
    checked_value,
    defaults_of,
    further_arguments,
    is_int32,
    launch_inputs_among,
)

if TYPE_CHECKING:
    from .._schedule.model import Model
    from .._schedule.setup import Setup

OrderFunction = Callable[..., tuple[Any, Any]]
WidthMaker = Callable[[int], Functor]
Parameters = Mapping[str, Collection[int]]
Padding = tuple[int, int] | Callable[..., tuple[Any, Any]]


class TileOrder(Functor):
    """Made by `tile_order`. It can still be called, with numbers or inside another order.

    parameters  the values that each of its run-time parameters may take
    """

    also_takes: tuple[str, ...] = ("groups", "decomposition")
    _base: TileOrder | None = None  # of a variant, the order that `with_values` made it from
    _padding: Graph | None = None

    def __init__(
        self,
        function: OrderFunction,
        name: str,
        api_version: int,
        with_width: WidthMaker | None = None,
        parameters: Parameters | None = None,
        padding: Padding | None = None,
    ) -> None:
        self._name_it(name)
        self.api_version, self.with_width = api_version, with_width
        self.description = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
        self._function = function
        self._given: Mapping[str, int] = {}
        try:
            self.parameters = checked_parameters({} if parameters is None else parameters)
            further = further_arguments(function, 3)
            self._arguments = tuple(further)  # of the function, after (i, rows, cols)
            self._inputs = launch_inputs_among(further, self.parameters)
            self._defaults = defaults_of(self.parameters, further)
            self._graph = _traced(function, ORDER_INPUTS, (*self._inputs, *self.parameters))
            if padding is not None:
                self._padding = _traced_padding(padding, self.parameters)
                self.also_takes = ("decomposition",)
        except Exception as error:
            cause = error if isinstance(error, PluginError) else repr(error)
            raise PluginError(f"Cannot trace {name}(i, rows, cols): {cause}") from error
        self.kernels = tuple(name for name, it in families().items() if not self._refused_by(it))

    def _name_it(self, name: str) -> None:
        check_name(name)
        self.name = name
        self.cpp_type = f"cutlass_swizzle::{self._identifier}Swizzle"
        self.header = f"{self._identifier}Swizzle.h"

    @property
    def _identifier(self) -> str:
        return identifier(re.sub("[:=]", "_", self.name) if self._base else self.name)

    def __call__(self, i: Any, rows: Any, cols: Any, *more: Any, **named: Any) -> tuple[Any, Any]:
        if len(more) > len(self._arguments) or named.keys() & self._arguments[: len(more)]:
            raise TypeError(f"{self.name} takes {listed((*ORDER_INPUTS, *self._arguments))}.")
        named.update(zip(self._arguments, more, strict=False))
        return self._function(i, rows, cols, **{**self._defaults, **self._given, **named})

    def with_values(self, **values: int) -> TileOrder:
        """The same order with these parameters set, or with these inputs of the launch held fixed.

        Its name, such as `Banded:width=8`, resolves wherever the order's own does.
        """
        base = self._base or self
        allowed: dict[str, Collection[int]] = {
            name: range(1, LAUNCH_INPUTS[name].most + 1) for name in base._inputs
        }
        allowed |= base.parameters
        for name, value in values.items():
            if not allowed:
                raise InputError(f"{base.name} has no parameters, so leave {name} out.")
            if name not in allowed:
                raise unknown(f"parameter of {base.name}", name, allowed)
            values[name] = checked_value(base.name, name, value, allowed[name])
        given = {**self._given, **values}
        return _variant(base, tuple((name, given[name]) for name in allowed if name in given))

    @property
    def _values(self) -> dict[str, int]:
        """Of its parameters, as it runs."""
        return {name: self._given.get(name, usual) for name, usual in self._defaults.items()}

    @property
    def _fixed_inputs(self) -> list[str]:
        return [name for name in self._inputs if name != "depth"]

    def _fixed_inputs_in(self, setup: Setup) -> dict[str, int]:
        from .._schedule.formula import launch_inputs

        return launch_inputs(self.name, self._fixed_inputs, setup)

    @property
    def _compiled(self) -> TileOrder:
        """The order whose source serves this one, where parameters are set at run time."""
        held = {name: value for name, value in self._given.items() if name not in self.parameters}
        return (self._base or self).with_values(**held)

    def _variants(self) -> list[TileOrder]:
        """One for each way to set the parameters that are still open."""
        names = [name for name in self.parameters if name not in self._given]
        ways = itertools.product(*(self.parameters[name] for name in names))
        return [self.with_values(**dict(zip(names, way, strict=True))) for way in ways]

    def __getstate__(self) -> dict[str, Any]:
        # A decorated function cannot be found again by its name, but its graph says the same.
        stand_in = functools.partial(_replayed, (self._base or self)._graph)
        return self.__dict__ | {"_function": stand_in, "with_width": None}

    def _refused_by(self, family: KernelFamily) -> str | None:
        if self._padding and all(each.grouped for each in family.schedulers):
            return family.refuses_orders or "it pads its grid, and groups are counted without that"
        return family.refuses_orders

    @property
    def _group_m(self) -> int | None:
        # The name says so, since a plugin may register its own functor for that order.
        found = re.fullmatch(r"GroupedM(\d+)", self.name)
        return int(found[1]) if found else None

    def _model(self, setup: Setup) -> Model:
        from .._schedule.formula import Formula

        formula = Formula(self.name, self._graph, self._padding, self._values, self._group_m, setup)
        return cast("Model", setup._scheduler.models.with_order(setup, formula))


def with_variants(functors: Iterable[Functor]) -> list[Functor]:
    """In place of an order with open parameters, that order at each of their values."""
    every = (each._variants() if isinstance(each, TileOrder) else [each] for each in functors)
    return list(dict.fromkeys(itertools.chain.from_iterable(every)))


@functools.lru_cache(maxsize=4096)  # so that a name gives the same object each time
def _variant(base: TileOrder, given: tuple[tuple[str, int], ...]) -> TileOrder:
    if not given:
        return base
    variant = copy.copy(base)
    variant._base, variant._given, variant._function = base, dict(given), base._function
    variant._name_it(base.name + "".join(f":{name}={value}" for name, value in given))
    variant._inputs = tuple(name for name in base._inputs if name not in variant._given)
    held = {name: value for name, value in given if name in base._inputs}
    variant._graph = with_constants(base._graph, held)
    return variant


def _traced(function: OrderFunction, leading: tuple[str, ...], named: tuple[str, ...]) -> Graph:
    def call(*inputs: Any) -> tuple[Any, Any]:
        by_name = dict(zip(named, inputs[len(leading) :], strict=True))
        return function(*inputs[: len(leading)], **by_name)

    return trace(call, (*leading, *named))


def _traced_padding(padding: Padding, parameters: Parameters) -> Graph:
    """Its inputs are rows, cols and all the parameters."""
    if callable(padding):
        asked = further_arguments(padding, 2)
        for name, default in asked.items():
            if default is REQUIRED and name not in parameters:
                raise PluginError(f"padding sees rows, cols and the parameters, not {name}.")
    elif not (
        isinstance(padding, tuple | list)
        and len(padding) == 2
        and all(is_int32(multiple) and multiple > 0 for multiple in padding)
    ):
        raise PluginError(
            "padding is the multiples that rows and cols are rounded up to, such as (1, 8), or a "
            f"function (rows, cols) -> (rows, cols); not {padding!r:.60}."
        )

    def padded(rows: Any, cols: Any, **values: Any) -> tuple[Any, Any]:
        if callable(padding):
            return padding(rows, cols, **{name: values[name] for name in asked if name in values})
        return _rounded_up(rows, padding[0]), _rounded_up(cols, padding[1])

    return _traced(padded, ("rows", "cols"), tuple(parameters))


def _rounded_up(side: Any, multiple: int) -> Any:
    """Not `round_up`, which divides a negative number."""
    return side if multiple == 1 else (side + (multiple - 1)) // multiple * multiple


def _replayed(graph: Graph, /, i: Any, rows: Any, cols: Any, **named: Any) -> tuple[Any, Any]:
    return replay(graph, i=i, rows=rows, cols=cols, **named)


@overload
def tile_order(
    function: OrderFunction,
    /,
    *,
    name: str | None = ...,
    api_version: int = ...,
    with_width: WidthMaker | None = ...,
    parameters: Parameters | None = ...,
    padding: Padding | None = ...,
) -> TileOrder: ...
@overload
def tile_order(
    *,
    name: str | None = ...,
    api_version: int = ...,
    with_width: WidthMaker | None = ...,
    parameters: Parameters | None = ...,
    padding: Padding | None = ...,
) -> Callable[[OrderFunction], TileOrder]: ...
def tile_order(
    function: OrderFunction | None = None,
    /,
    *,
    name: str | None = None,
    api_version: int = API_VERSION,
    with_width: WidthMaker | None = None,
    parameters: Parameters | None = None,
    padding: Padding | None = None,
) -> TileOrder | Callable[[OrderFunction], TileOrder]:
    """Make a functor of `f(i, rows, cols) -> (m, n)`, the tile of the i-th block to start.

    The function may also ask, by naming them as arguments, for its launch's `depth`, `wave`,
    `unit_m`, `unit_n`, `cluster_size`, `a_bytes`, `b_bytes`, `tile_bytes` and `l2_bytes`.

    name        by default, the function's
    parameters  further arguments that are set at run time, each with the values that it may take,
                as in `{"width": range(1, 9)}`; `recommend` and `choose` try them all
    padding     the multiples that rows and cols are rounded up to, or a function of them and the
                parameters that gives the larger grid; the order then runs on that grid
    with_width  if the name ends in a width, `with_width(3)` gives the same order at a width of 3,
                whose name then resolves too, with no entry point of its own
    """

    def decorate(function: OrderFunction) -> TileOrder:
        if not callable(function):
            raise PluginError(f"tile_order decorates a function. Write name={function!r:.60}.")
        chosen = getattr(function, "__name__", "") if name is None else name
        return TileOrder(function, chosen, api_version, with_width, parameters, padding)

    return decorate if function is None else decorate(function)
