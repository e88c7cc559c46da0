"""The package's errors, and the helpers that word them."""

from __future__ import annotations

import difflib
import functools
import importlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import ParamSpec, TypeVar

from .terminal import printable_lines

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_INNER_MODULES = ("cutlass_swizzle.", "pydantic.", "contextlib")


class SwizzleError(Exception):
    """Base of every error that the package raises."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())  # a message may quote a user's text


class InputError(SwizzleError, ValueError):
    """An argument or a file cannot be used."""


class LimitError(SwizzleError):
    """The job is past a documented size limit."""


class PluginError(SwizzleError):
    """A plugin's functor is malformed, or failed when it was called."""


class OrderArithmeticError(PluginError):
    """A tile order does arithmetic on which Python and a GPU would disagree."""


class MissingToolError(SwizzleError):
    """An optional package, a compiler or a GPU is not there."""


class PluginWarning(UserWarning):
    """An installed plugin was left out."""


class InputWarning(UserWarning):
    """An input is doubtful or has no effect, and the work goes on."""


def warn(message: str, category: type[Warning] = InputWarning) -> None:
    """A warning that points at the caller's own line, however deep it is raised."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable_lines(message), category, stacklevel=level)


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    """
    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, given: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest that are."""
    by_lower = {name.lower(): name for name in known}
    near = difflib.get_close_matches(str(given)[:100].lower(), by_lower, n=3)
    if near:
        advice = f"Did you mean {listed((by_lower[name] for name in near), 'or')}?"
    else:
        advice = f"Choose from {listed(by_lower.values(), 'or')}."
    return InputError(f"Unknown {what} {given!r:.100}. {advice}")


def choose(what: str, given: object, known: Iterable[str]) -> str:
    """The name among `known` that `given` spells, in any letter case."""
    names, wanted = list(known), isinstance(given, str) and given.strip().lower()
    for name in names:
        if name.lower() == wanted:
            return name
    raise unknown(what, given, names)


def optional_module(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingToolError(
            f"This needs the module {name} ({error}). It comes with the extra '{extra}': "
            f'in a checkout, run pip install ".[{extra}]".'
        ) from error


def suggesting_keywords(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A misspelt keyword gets our error, with the nearest name, in place of a TypeError."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        for name in kwargs.keys() - known.keys():
            raise unknown("option", name, known)
        return function(*args, **kwargs)

    return checked
