"""check, on one file: a result for each kernel in it, and for whatever is not read."""

from __future__ import annotations

import ast
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError, LimitError, PluginError
from .._lint.files import TRITON, languages_of
from .._lint.findings import Result
from .._lint.linter import WRITES, Question, examined
from .._lint.reading.modules import (
    imported_kernels,
    is_of_other_compiler,
    launched_kernels,
    names_in,
    triton_functions,
    wrappers,
)
from .._lint.settings import Settings
from .._lint.silencing import has_noqa, without_silenced
from .._read.from_triton import kernels_in
from .._read.source import Source, is_jit
from .check_orders import OrderChecker
from .functor_files import Reference, is_to_be_run, run_for_functor

_SECONDS = 60
_OBJECTS_A_COLLECTION = 2_000_000
_QUICK_LIMIT = 8  # tiles on a side, where an order is only searched for a fault


@dataclass(frozen=True)
class FileCheck:
    reference: Reference
    is_named: bool  # and not found in a folder
    settings: Settings
    options: dict[str, Any]  # of `prove`
    is_alone: bool = False  # so that nothing is lost if its error ends the run

    def results(self) -> list[Result]:
        def is_off(finding: Any) -> bool:
            return finding.kind not in self.settings.kinds

        with _collecting_rarely():
            found = [without_silenced(each, has_noqa, "a comment") for each in self._results()]
        return [without_silenced(each, is_off, "the settings") for each in found]

    def _results(self) -> Iterator[Result]:
        path = self.reference.path
        languages = languages_of(path) if path.is_file() else []
        for language in (each for each in languages if each != TRITON):
            yield Result(str(path), "skipped", f"Kernels in {language} are not read.")
        if TRITON not in languages and not (
            self.is_named and (path.suffix == ".py" or not languages)
        ):
            return
        try:
            source = Source.of_file(path)
        except (InputError, LimitError) as error:
            if self.is_alone or not path.is_file():
                raise
            yield Result(str(path), "unread" if TRITON in languages else "skipped", str(error))
            return
        yield from self._of_source(source)

    def _of_source(self, source: Source) -> Iterator[Result]:
        reference, orders = self.reference, OrderChecker(self.options)
        if is_to_be_run(reference, source):
            order = run_for_functor(reference, source)
            if not isinstance(order, cs.TileOrder):
                raise PluginError(f"{reference} is a full model, which only `verify` can check.")
            node = source.functions.get(reference.function or "", source.tree)
            yield orders.judged(Result(str(reference), "proved", ""), order, source, node)
        elif _is_ours_and_sees_more(source):
            text = (
                "emit wrote it, with inputs or padding that are not read. Prove its order instead."
            )
            yield Result(str(reference), "skipped", text)
        else:
            launched = [] if reference.function else launched_kernels(source)
            found = kernels_in(source, reference.function)
            own = (x for x in found if reference.function or not is_of_other_compiler(source, x))
            kernels = sorted({*own, *launched}, key=_line)
            for kernel in kernels:
                yield from self._of_kernel(source, kernel, orders)
            for other, kernel in () if reference.function else imported_kernels(source):
                result = self._linted(source, kernel)
                yield replace(result, definition=_definition(other, kernel))
            for helper in () if reference.function else _uncalled(source, kernels):
                text = "No kernel in its file calls it. A helper is read where it is called."
                yield Result(f"{reference.path}:{helper.name}", "skipped", text)

    def _of_kernel(
        self, source: Source, kernel: ast.FunctionDef, orders: OrderChecker
    ) -> list[Result]:
        """Where its launch cannot be read, its tile order may still be."""
        reference = self.reference
        if not (is_jit(kernel) and wrappers(source, kernel)[0]):
            alone, where = (
                orders.of_function(reference, source, kernel),
                _definition(source, kernel),
            )
            return [_without_launch(replace(each, definition=where)) for each in alone]
        result = self._linted(source, kernel)
        if result.status == "unread":
            found = [*orders.of_function(reference._replace(function=None), source, kernel)]
            if all(each.status != "skipped" for each in found):
                return [replace(x, not_read=[*x.not_read, *result.not_read]) for x in found]
        elif result.status == "partial" and WRITES not in result.read:
            quick = OrderChecker(self.options | {"limit": _QUICK_LIMIT})
            for each in quick.of_function(reference, source, kernel):
                if each.status == "refuted" and not each.assumed:
                    return [replace(each, not_read=result.not_read)]
        return [result]

    def _linted(self, source: Source, kernel: ast.FunctionDef) -> Result:
        name, settings = str(self.reference._replace(function=kernel.name)), self.settings
        given = settings.kinds, settings.input_bounds, self.reference.hints().constants
        question = Question(source, kernel, *given, self.options.get("timeout", _SECONDS))
        try:
            verdict = examined(question)
        except cs.SwizzleError:
            raise
        except Exception as error:  # a bug of ours on one kernel must not end a repository's run
            return Result(name, "unread", f"check itself failed on it, with {error!r:.200}.")
        return verdict.result(name)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """At Python's own rate, going through the syntax trees takes much of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def without_repeats(results: list[Result]) -> list[Result]:
    """A kernel that another file launches is not also listed as one with no launch."""

    def is_own_file(result: Result) -> bool:
        file = os.path.relpath(result.kernel.partition(".py:")[0])
        return (result.definition or "").startswith(f"{file}.py:")

    launched = {each.definition for each in results if not is_own_file(each)} - {None}
    spare = [x for x in results if x.definition in launched and is_own_file(x) and not x.findings]
    return [each for each in results if each not in spare]


def _definition(source: Source, kernel: ast.FunctionDef) -> str:
    return f"{os.path.relpath(source.path or '.')}:{kernel.name}"


def _without_launch(result: Result) -> Result:
    text = f"No function in its file launches it. {result.message}"
    return replace(result, message=text) if result.status == "skipped" else result


def _line(node: ast.FunctionDef) -> int:
    return node.lineno


def _uncalled(source: Source, kernels: list[ast.FunctionDef]) -> list[ast.FunctionDef]:
    mentioned = set[str]().union(*map(names_in, source.definitions))
    return [
        each
        for each in triton_functions(source)
        if each not in kernels and each.name not in mentioned
    ]


def _is_ours_and_sees_more(source: Source) -> bool:
    """A plain order's module starts with its one function, of (i, rows, cols)."""
    if not (source.is_emitted and source.definitions) or source.kernels:
        return False
    return [arg.arg for arg in source.definitions[0].args.args] != ["i", "rows", "cols"]
