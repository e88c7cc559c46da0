"""A file where a command takes a functor: `file.py:function`, a Triton kernel, or a table."""

from __future__ import annotations

import ast
import copy
import re
import sys
import traceback
import types
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cutlass_swizzle as cs

from .._base.errors import InputError, PluginError, unknown
from .._functors.order_arguments import values_in
from .arguments import Args

if TYPE_CHECKING:
    from .._read.kernel import Hints
    from .._read.source import Source

_PYTHON = re.compile(r"(.+?\.py)((?::[^:]*)*)")
_TABLE = re.compile(r"(?i).+\.(csv|tsv|txt|npy)")
_ROLES = ("m", "n", "rows", "cols")


class Reference(NamedTuple):
    """`FILE[:FUNCTION][:NAME=VALUE...]`"""

    path: Path
    function: str | None = None
    settings: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Reference:
        if not (found := _PYTHON.fullmatch(text)):
            return cls(Path(text))
        parts = found[2].split(":")[1:]
        function = parts.pop(0) if parts and "=" not in parts[0] else None
        return cls(Path(found[1]), function, tuple(parts))

    def __str__(self) -> str:
        return ":".join(filter(None, [str(self.path), self.function, *self.settings]))

    def hints(self) -> Hints:
        from .._read.from_triton import checked_hints

        given = {}
        for setting in self.settings:
            name, _, value = (part.strip() for part in setting.partition("="))
            if not (name.isidentifier() and value):
                raise InputError(f"{setting!r:.60} is not NAME=VALUE, such as GROUP_M=8.")
            given[name] = value
        m, n, rows, cols = (given.pop(role, None) for role in _ROLES)
        if (m is None) != (n is None):
            raise InputError("Name both of the tile's variables, such as m=pid_m and n=pid_n.")
        constants = {name: _literal(name, value) for name, value in given.items()}
        return checked_hints(m and (m, n), rows, cols, constants)


def _literal(name: str, text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise InputError(
            f"{name}={text:.60} is not a whole number, True, False or a quoted string."
        ) from None


def load_functor_files(args: Args) -> None:
    """Puts the functor in place of each argument that names a file."""
    args.functor_texts = {}
    for field in ("functor", "functors", "among"):
        given = getattr(args, field, None)
        if isinstance(given, list):
            setattr(args, field, [_loaded(text, args) for text in given])
        elif isinstance(given, str):
            setattr(args, field, _loaded(given, args))


def _loaded(text: str, args: Args) -> str | cs.Functor:
    from .._functors import registry

    if not (_PYTHON.fullmatch(text) or _TABLE.fullmatch(text)):
        return text
    if any(text.lower() == plugin.name.lower() for plugin in registry.current.plugins()):
        return text
    from .._read.from_table import Table
    from .._read.from_triton import order_in
    from .._read.source import Source

    reference = Reference.parse(text)
    if not _PYTHON.fullmatch(text):
        if not getattr(args, "takes_tables", False):
            raise InputError(f"{text} is a table of one launch, and this command needs a functor.")
        return Table(reference.path)
    source = Source.of_file(reference.path)
    if is_to_be_run(reference, source):
        functor = run_for_functor(reference, source)
    else:
        functor = order_in(source, reference.function, reference.hints())
    if args.functor_texts.setdefault(functor.name, text) != text:
        functor = _renamed(functor, text, args.functor_texts[functor.name])
    if base := getattr(functor, "_base", None):
        args.functor_texts.setdefault(base.name, str(reference._replace(settings=())))
    return functor


def _renamed(functor: cs.Functor, text: str, namesake: str) -> cs.Functor:
    """The second of two functors with one name goes by what was typed, as in old.py, new.py."""
    if not isinstance(functor, cs.TileOrder):
        raise InputError(f"{namesake} and {text} are both named {functor.name}. Rename one.")
    (functor := copy.copy(functor))._name_it(text[-200:])
    return functor


def is_to_be_run(reference: Reference, source: Source) -> bool:
    """Only where it names something that the file defines, and that is not Triton's."""
    from .._read.source import is_jit

    if reference.function is None:
        return False
    function = source.functions.get(reference.function)
    if function and (is_jit(function) or function in source.kernels):
        return False
    defined = [*source.assignments(source.tree), *source.imported]
    if reference.function not in defined:
        raise unknown("function", reference.function, defined or ["none"])
    return True


def run_for_functor(reference: Reference, source: Source) -> cs.Functor:
    path, name = reference.path.resolve(), reference.function or ""
    module = types.ModuleType(f"cutlass_swizzle_file_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    sys.path.insert(0, str(path.parent))  # as for a script
    try:
        exec(compile(source.tree, path, "exec", dont_inherit=True), vars(module))
        found = getattr(module, name)
        if isinstance(found, type) and issubclass(found, cs.Functor):
            found = found()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = source.line(lines[-1] or 1) if lines else reference.path
        raise PluginError(f"{place}: running the file raised {error!r}") from error
    finally:
        sys.path.remove(str(path.parent))
    if not (isinstance(found, cs.Functor) or callable(found)):
        raise InputError(f"{reference} is neither a function f(i, rows, cols) nor a functor.")
    is_functor = isinstance(found, cs.Functor)
    functor = cs.get_functor(found) if is_functor else cs.tile_order(found, name=name)
    if not reference.settings:
        return functor
    if not (isinstance(functor, cs.TileOrder) and (functor.parameters or functor._inputs)):
        raise InputError(
            f"{name} is not a Triton kernel and has no parameters, so it takes no NAME=VALUE."
        )
    return functor.with_values(**values_in(":".join(reference.settings)))
