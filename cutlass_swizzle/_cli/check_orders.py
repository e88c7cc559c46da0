"""check, where only a tile order can be read: a function, or a kernel with no launch."""

from __future__ import annotations

import ast
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError, LimitError
from .._check.proving.grids import Counterexample
from .._lint.findings import Result, Status, finding_at
from .._read.kernel import Kernel, NoTile, is_order_function
from .._read.source import Source
from .functor_files import Reference

_SIDE = 128  # of a tile, in the command that reproduces a fault
_FIX = "Make the order take each tile of this grid once."
_NOT_READ = "its launch, loops and stores"


class OrderChecker:
    """`options` are those of `prove`. Many kernels share an order, which is then proved once."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options, self._proofs = options, dict[object, cs.Proof]()

    def of_function(
        self, reference: Reference, source: Source, function: ast.FunctionDef
    ) -> Iterator[Result]:
        """A result for each set of its constants."""
        is_defined = function in source.definitions
        named = reference._replace(function=function.name if is_defined else None)
        try:
            readings = list(Kernel(source, function, named.hints(), guesses=True).readings())
        except (InputError, LimitError) as error:
            is_other = isinstance(error, NoTile) and reference.function is None
            yield Result(str(named), "skipped" if is_other else "unread", str(error))
            return
        roles = [x for x in named.settings if x.partition("=")[0] not in named.hints().constants]
        for reading in readings:
            values = [f"{name}={value!r}" for name, value in reading.constants.items()]
            label = str(named._replace(settings=(*roles, *values)))
            if reading.launch_fault:
                yield Result(label, "unread", reading.launch_fault)
                continue
            best: Status = "proved" if is_order_function(function) else "partial"
            start = Result(label, best, "", assumed=reading.assumed, tile=reading.tile)
            yield self.judged(start, reading.order, source, function)

    def judged(self, start: Result, order: cs.TileOrder, source: Source, node: ast.AST) -> Result:
        """The status of `start` is the best that it can get."""
        is_plain = not (order.parameters or order._padding)
        key = (*order._graph.nodes.items(), order._graph.outputs) if is_plain else order
        if key not in self._proofs:
            self._proofs[key] = cs.prove(order, **self._options)
        proof = replace(self._proofs[key], functor=start.kernel)
        result = replace(start, read=["its tile order"])
        if proof and start.status == "partial":
            grids = f"{proof.covered:,} x {proof.covered:,} tiles"
            text = f"Its tile order is right up to {grids}; {_NOT_READ} were not read."
            return replace(result, message=text, not_read=[_NOT_READ])
        result = replace(result, status=proof.status, message=str(proof))
        if (fault := proof.counterexample) is None:
            return result
        unset = {name: value for name, value in fault.values.items() if name not in order._given}
        named = start.kernel + "".join(f":{name}={value}" for name, value in unset.items())
        words = [named, fault.rows * _SIDE, fault.cols * _SIDE, 64, "--kernel", "triton"]
        return replace(
            result,
            findings=[finding_at(source, node, "tile-order", str(proof), asdict(fault), _FIX)],
            counterexample=asdict(fault),
            reproduce=f"cutlass-swizzle verify {shlex.join(map(str, words))}",
            picture=_picture(order, fault),
        )


def _picture(order: cs.TileOrder, fault: Counterexample) -> str:
    shape = {"m": fault.rows * _SIDE, "n": fault.cols * _SIDE, "k": 64}
    try:
        plan = cs.schedule(order.with_values(**fault.values), shape, kernel="triton")
        return cs.draw_text(plan, width=shutil.get_terminal_size().columns, legend=True)
    except cs.SwizzleError:
        return "There is no picture: the grid is too large, or its arithmetic is at fault."
