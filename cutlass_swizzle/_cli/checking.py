"""check: read the kernels in a project's files, and prove their tile orders."""

from __future__ import annotations

import shlex
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cutlass_swizzle as cs

from .._base.errors import InputError, LimitError, PluginError
from .arguments import Args, command, given
from .functor_files import Reference, is_to_be_run, run_for_functor
from .output import complain, print_json, say

if TYPE_CHECKING:
    from .._read.source import Source

_SIDE = 128  # of a tile, in the command that reproduces a fault


@dataclass(frozen=True)
class _Result:
    """`status` is a proof's, or "unread", or "skipped" for a kernel with no tile."""

    kernel: str
    status: str
    message: str
    tile: tuple[str, str] | None = None
    assumed: list[str] = field(default_factory=list)
    counterexample: dict[str, Any] | None = None
    reproduce: str | None = None


def add_commands(commands: Any) -> None:
    parser = command(commands, "check", _check, "prove the tile orders of Triton kernels")
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE[:FUNCTION]",
        help="a .py file or a folder of them, which is read and never run",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a constant, as GROUP_M=8; or the variable that is m, n, rows or cols",
    )
    parser.add_argument(
        "--limit",
        type=int,
        metavar="TILES",
        help="prove grids up to so many on a side (default: 4096)",
    )
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="for each proof (default: 60)"
    )


def _check(args: Args) -> int:
    results, proofs = [], dict[object, cs.Proof]()
    for reference, source in _sources(args):
        for result, order in _orders(reference, source):
            if order:
                key = _arithmetic_of(order)
                if key not in proofs:
                    proofs[key] = cs.prove(order, **given(args, "limit", "timeout"))
                result = _judged(result, order, replace(proofs[key], functor=result.kernel))
            results.append(result)
            if not args.json:
                _report(result, order)
    counts = Counter(result.status for result in results)
    code = 1 if counts["refuted"] or counts["unknown"] else 2 * (counts["unread"] > 0 or not proofs)
    if args.json:
        print_json({"ok": code == 0, "results": [asdict(result) for result in results]})
    elif results:
        say("\n" + ", ".join(f"{count} {status}" for status, count in counts.items() if count))
    if not (proofs or counts["unread"]):
        complain("error", "Nothing was checked: no kernel with a tile of a 2D grid was found.")
    return code


def _arithmetic_of(order: cs.TileOrder) -> object:
    """Many kernels share an order, which is then proved once."""
    if order.parameters or order._padding:
        return order
    return (*order._graph.nodes.items(), order._graph.outputs)


def _sources(args: Args) -> list[tuple[Reference, Source | cs.SwizzleError]]:
    from .._read.from_triton import warn_of_strange_constants
    from .._read.source import Source

    found: list[tuple[Reference, Source | cs.SwizzleError]] = []
    for text in args.files:
        named = Reference.parse(text)
        named = named._replace(settings=(*args.set, *named.settings))
        hints, sources = named.hints(), []
        for path in _python_files(named.path) if named.path.is_dir() else [named.path]:
            try:
                sources.append(Source.of_file(path))
                found.append((named._replace(path=path), sources[-1]))
            except (InputError, LimitError) as error:
                if path == named.path:
                    raise
                found.append((named._replace(path=path), error))
        warn_of_strange_constants(sources, hints)
    return found


def _python_files(folder: Path) -> Iterator[Path]:
    """Those that mention Triton, outside hidden folders and installed packages."""
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).parts
        is_own = not any(part.startswith(".") or part == "site-packages" for part in parts)
        if is_own and path.is_file() and _mentions_triton(path):
            yield path


def _mentions_triton(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b"triton" in line or b"program_id" in line for line in file)


def _orders(
    reference: Reference, source: Source | cs.SwizzleError
) -> Iterator[tuple[_Result, cs.TileOrder | None]]:
    """Each order with a result that awaits its proof, and a result for all else."""
    from .._read.from_triton import kernels_in
    from .._read.kernel import Kernel, NoTile, is_order_function

    if isinstance(source, cs.SwizzleError):
        yield _Result(str(reference.path), "unread", str(source)), None
    elif is_to_be_run(reference, source):
        order = run_for_functor(reference, source)
        if not isinstance(order, cs.TileOrder):
            raise PluginError(f"{reference} is a full model, which only `verify` can check.")
        yield _Result(str(reference), "", ""), order
    elif _is_ours_and_sees_more(source):
        text = "emit wrote it, with inputs or padding that are not read. Prove its order instead."
        yield _Result(str(reference), "skipped", text), None
    else:
        for function in kernels_in(source, reference.function):
            is_defined = function in source.definitions
            named = reference._replace(function=function.name if is_defined else None)
            try:
                readings = list(Kernel(source, function, named.hints(), guesses=True).readings())
            except (InputError, LimitError) as error:
                is_other = isinstance(error, NoTile) and reference.function is None
                yield _Result(str(named), "skipped" if is_other else "unread", str(error)), None
                continue
            roles = [
                x for x in named.settings if x.partition("=")[0] not in named.hints().constants
            ]
            for reading in readings:
                values = [f"{name}={value!r}" for name, value in reading.constants.items()]
                label = str(named._replace(settings=(*roles, *values)))
                if reading.launch_fault:
                    yield _Result(label, "unread", reading.launch_fault), None
                else:
                    best = "proved" if is_order_function(function) else "partial"
                    yield _Result(label, best, "", reading.tile, reading.assumed), reading.order


def _is_ours_and_sees_more(source: Source) -> bool:
    """A plain order's module starts with its one function, of (i, rows, cols)."""
    if not (source.is_emitted and source.definitions) or source.kernels:
        return False
    return [arg.arg for arg in source.definitions[0].args.args] != ["i", "rows", "cols"]


def _judged(result: _Result, order: cs.TileOrder, proof: cs.Proof) -> _Result:
    if proof and result.status == "partial":
        grids = f"{proof.covered:,} x {proof.covered:,} tiles"
        text = f"Its tile order is right up to {grids}; its launch, loops and stores were not read."
        return replace(result, message=f"{result.kernel}: partial. {text}")
    result = replace(result, status=proof.status, message=str(proof))
    if (fault := proof.counterexample) is None:
        return result
    unset = {name: value for name, value in fault.values.items() if name not in order._given}
    named = result.kernel + "".join(f":{name}={value}" for name, value in unset.items())
    words = [named, fault.rows * _SIDE, fault.cols * _SIDE, 64, "--kernel", "triton"]
    reproduce = f"cutlass-swizzle verify {shlex.join(map(str, words))}"
    return replace(result, counterexample=asdict(fault), reproduce=reproduce)


def _report(result: _Result, order: cs.TileOrder | None) -> None:
    say(result.message if order else f"{result.kernel}: {result.status}. {result.message}")
    if result.tile and result.tile != ("pid_m", "pid_n"):
        say(f"  The tile is ({', '.join(result.tile)}).")
    if result.assumed:
        say(f"  Assumed: {'; '.join(result.assumed)}.")
    if order and (fault := result.counterexample):
        shape = {"m": fault["rows"] * _SIDE, "n": fault["cols"] * _SIDE, "k": 64}
        try:
            plan = cs.schedule(order.with_values(**fault["values"]), shape, kernel="triton")
            say(f"\n{cs.draw_text(plan, width=shutil.get_terminal_size().columns, legend=True)}")
        except cs.SwizzleError:
            say("\nThere is no picture: the grid is too large, or its arithmetic is at fault.")
        say(f"To see it again: {result.reproduce}")
