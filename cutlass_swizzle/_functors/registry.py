"""The registry: built-in functors, installed plugins and those added with `register`."""

from __future__ import annotations

import enum
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .._base.errors import InputError, PluginError, PluginWarning, listed, unknown
from .._families.discovery import families, kernel_family
from .._families.versions import OLDEST, cutlass_version, is_at_least
from .._schedule.functor import Functor, check_plugin
from .discovery import Plugin, admit, discover
from .order_arguments import values_in
from .stock import RasterOrder, SwizzlingFunctor, built_in, is_functor_enum, is_stock, reserved
from .tile_order import TileOrder
from .widths import at_another_width

FunctorLike = str | Functor | enum.Enum
_F = TypeVar("_F", bound=Functor)
_STEM_AND_VALUES = re.compile(r"(.*?):([^:=]*=.*)")  # the stem may have colons of its own


class Registry:
    def __init__(self, path: Sequence[str] | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._this_thread = threading.local()
        self._installed: list[Plugin] | None = None
        self._registered: dict[str, Plugin] = {}
        self._marked: list[Plugin] | None = None  # both kinds, until another is registered

    def register(self, functor: Functor, replace: bool) -> None:
        name = admit(functor).name
        origin = getattr(functor, "_function", type(functor))
        target = f"{origin.__module__}:{getattr(origin, '__qualname__', name)}"
        with self._lock:
            earlier = self._registered.get(name.lower())
            if earlier and earlier.functor is not functor and not replace:
                raise PluginError(
                    f"{target} cannot be registered as {name}: {earlier.target} has that name. "
                    "Choose another, or pass replace=True."
                )
            self._registered[name.lower()] = Plugin(name, "register()", target, functor)
            self._marked = None

    def plugins(self) -> list[Plugin]:
        """Every plugin. Those that share a name come back with an error and no functor."""
        installed = self._discovered()
        with self._lock:
            marked = self._marked or _mark_clashes([*installed, *self._registered.values()])
            if installed is self._installed:  # and not while they are being imported
                self._marked = marked
        return list(marked)

    def _discovered(self) -> list[Plugin]:
        if self._installed is not None or getattr(self._this_thread, "is_discovering", False):
            return self._installed or []
        # Plugins are imported without the lock: one that registers as it loads would deadlock.
        self._this_thread.is_discovering = True
        try:
            found = discover(sys.path if self._path is None else self._path)
        finally:
            self._this_thread.is_discovering = False
        with self._lock:
            if self._installed is not None:
                return self._installed
            self._installed = found
        for plugin in _mark_clashes(found):
            if plugin.error:
                warnings.warn(_left_out(plugin), PluginWarning, stacklevel=5)
        return found

    def functors(self) -> list[Functor]:
        plugins = [plugin.functor for plugin in self.plugins() if plugin.functor]
        taken = {functor.name.lower() for functor in plugins}
        return [*(f for f in built_in() if f.name.lower() not in taken), *plugins]

    def find(self, name: str) -> Functor:
        key = name.strip().lower()
        if key in reserved():
            return reserved()[key]
        named = [plugin for plugin in self.plugins() if plugin.name.lower() == key]
        for plugin in named:
            if plugin.functor:
                return plugin.functor
        if named:
            raise PluginError(_left_out(named[0]))
        known = self.functors()
        found = next((functor for functor in known if functor.name.lower() == key), None)
        if found := found or at_another_width(key, known):
            return found
        parts = _STEM_AND_VALUES.fullmatch(key)
        if parts and isinstance(order := self.find(parts[1]), TileOrder):
            return order.with_values(**values_in(parts[2]))
        raise unknown("functor", name, (functor.name for functor in known))


def _left_out(plugin: Plugin) -> str:
    return f"The plugin {plugin.name} of {plugin.distribution} is left out. {plugin.error}"


def _mark_clashes(plugins: list[Plugin]) -> list[Plugin]:
    claims: dict[str, dict[int, Plugin]] = {}
    for plugin in plugins:
        if plugin.functor:
            # One functor that is both installed and registered is no clash.
            claims.setdefault(plugin.name.lower(), {}).setdefault(id(plugin.functor), plugin)
    marked = []
    for plugin in plugins:
        rivals = claims[plugin.name.lower()] if plugin.functor else {}
        if len(rivals) > 1:
            owners = listed(f"{rival.distribution} ({rival.target})" for rival in rivals.values())
            error = f"The name is claimed by {owners}. Remove or rename one."
            marked.append(Plugin(plugin.name, plugin.distribution, plugin.target, error=error))
        elif not rivals or rivals[id(plugin.functor)] is plugin:
            marked.append(plugin)
    return marked


current = Registry()


def get_swizzling_functors(kernel: str | None = None, *, cutlass: str = OLDEST) -> list[Functor]:
    """A new list: CUTLASS's nine, then plugins' functors for 2.x kernels.

    With `kernel`, the functors that this kernel family accepts instead. Either way, only those
    that this version of `cutlass` can compile.
    """
    version = cutlass_version(cutlass)
    functors = [f for f in current.functors() if is_at_least(version, f.oldest_cutlass)]
    if kernel is not None:
        kernel = kernel_family(kernel)
        return [functor for functor in functors if kernel in functor.kernels]
    for_2x = {name for name, family in families().items() if not family.refuses_2x_functors}
    return [
        functor
        for functor in functors
        if isinstance(functor, SwizzlingFunctor) or for_2x.intersection(functor.kernels)
    ]


def get_functor(functor: FunctorLike) -> Functor:
    """The functor with that name, in any letter case. Takes a functor or CUTLASS's enum too."""
    if isinstance(functor, str):
        return current.find(functor)
    if isinstance(functor, enum.Enum) and is_functor_enum(functor):
        return current.find(functor.name)
    if isinstance(functor, Functor):
        return functor if is_stock(functor) else check_plugin(functor)
    raise InputError(f"Expected a functor or its name, not {functor!r:.80}.")


def register(functor: _F, *, replace: bool = False) -> _F:
    """Add a functor to the registry, and return it. `replace` overrides an earlier `register`."""
    current.register(functor, replace)
    return functor


def require_fit(functor: Functor, kernel: str) -> None:
    """Refuse a functor that the kernel family cannot take, and say what it can."""
    if kernel in functor.kernels:
        return
    reason = functor.why_not(kernel)
    others = [f.name for f in built_in() if kernel in f.kernels and f.oldest_cutlass == OLDEST]
    if not families()[kernel].refuses_orders:
        others.append("a @tile_order plugin")
    advice = f"Use {listed(others, 'or')}"
    if functor.kernels:
        advice += f"; or keep {functor.name} with the kernel {listed(functor.kernels, 'or')}"
    raise InputError(f"{functor.name} does not fit the {kernel} kernel: {reason}. {advice}.")


def candidates(
    among: Iterable[FunctorLike] | None, kernel: str, cutlass: str = OLDEST
) -> list[Functor]:
    """The functors named, which must fit `kernel`; or else all that do, each order once."""
    if among is None:
        # A Heuristic order is always one of the explicit two.
        return [
            functor
            for functor in get_swizzling_functors(kernel, cutlass=cutlass)
            if not (isinstance(functor, RasterOrder) and functor.raster_order == "Heuristic")
        ]
    functors = named_functors(among)
    for functor in functors:
        require_fit(functor, kernel)
    return functors


def named_functors(among: Iterable[FunctorLike]) -> list[Functor]:
    if isinstance(among, str) or not isinstance(among, Iterable):
        raise InputError(f"among takes a list of functors, such as [{among!r:.60}].")
    functors = [get_functor(functor) for functor in among]
    if not functors:
        raise InputError("among is empty. Name a functor, or leave it out to get all.")
    return functors
