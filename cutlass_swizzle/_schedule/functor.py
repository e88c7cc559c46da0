"""`Functor`: what the registry holds. Light, so that listing loads no NumPy."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import PluginError
from .._families.discovery import families, kernel_family
from .._families.records import KernelFamily, Scheduler
from .._families.versions import OLDEST, VERSIONS
from .launch import Launch

if TYPE_CHECKING:
    from .model import Model
    from .setup import Setup

API_VERSION = 1
# What a functor is taken to read only if it names it in `also_takes`.
EXTRAS = ("groups", "decomposition", "avail_sms", "epilogue_fragments")
ALONG_SHORTER = 0.5


class Raster(NamedTuple):
    """A banded order before it meets a grid. The cost model puts arrays in the fields."""

    along_n: Any  # 1, 0, or ALONG_SHORTER
    width: Any
    snakes: Any = 0.0
    pads: Any = 0.0  # 1 if, as on Hopper, bands are narrowed to the grid and both sides padded


class Functor:
    """A way to hand tiles to blocks. Subclass it for a full model; else see `tile_order`.

    name            what it is looked up by, in any letter case
    description     one line, for lists
    cpp_type        its C++ type
    header          the file that defines that type
    kernels         the families that take it
    also_takes      which it reads of "groups", "decomposition", "avail_sms", "epilogue_fragments"
    oldest_cutlass  the first version that can compile it
    with_width      if its name ends in a width: gives the same functor at any other, which then
                    resolves by name too
    api_version     of the plugin interface that it is written for
    """

    name: str
    cpp_type: str
    header: str
    kernels: tuple[str, ...] = ("gemm_universal",)
    description: str = ""
    api_version: int = API_VERSION
    also_takes: tuple[str, ...] = ()
    oldest_cutlass: str = OLDEST
    with_width: Callable[[int], Functor] | None = None
    _name_is_reserved = False
    _raster: Raster | None = None  # of a stock order; a plugin's is read from what it does

    def launch(self, setup: Setup) -> Launch:
        """A full model's one method: the grid, and what each block does in it."""
        raise PluginError(f"{self.name} has no launch() of its own. Use schedule() to run it.")

    def why_not(self, kernel: str) -> str | None:
        """Why that kernel family cannot take this functor, or None if it can."""
        kernel = kernel_family(kernel)
        return None if kernel in self.kernels else self._obstacle(families()[kernel])

    def _obstacle(self, family: KernelFamily) -> str:
        return self._refused_by(family) or f"it is not written for {family.title}"

    def _refused_by(self, family: KernelFamily) -> str | None:
        """Why the family takes no plugin of this kind."""
        return family.refuses_full_models

    def _lacks(self, scheduler: Scheduler) -> str | None:
        """What that scheduler needs, and `also_takes` does not name."""
        needs = {"groups": scheduler.grouped, "decomposition": "decomposition" in scheduler.options}
        return next((name for name in needs if needs[name] and name not in self.also_takes), None)

    @property
    def _group_m(self) -> int | None:
        """The width, if this is the order that every Triton matmul has built in."""
        return None

    @property
    def _fixed_inputs(self) -> list[str]:
        """What it asks of its launch that is the same for all problems on one kernel and card."""
        return []

    def _fixed_inputs_in(self, setup: Setup) -> dict[str, int]:
        return {}

    def _modelled_kernels(self) -> tuple[str, ...]:
        return self.kernels

    def _model(self, setup: Setup) -> Model:
        from .plugin import PluginModel

        return PluginModel(self.name, self.launch, setup)

    def __repr__(self) -> str:
        return f"<functor {getattr(self, 'name', type(self).__name__)}>"


def cannot_pad_groups(name: str) -> str:
    return (
        f"{name} pads its grid, and a grouped kernel finds a tile's group by counting tiles "
        "without padding. Use an order that has none."
    )


def identifier(name: str) -> str:
    """A C++ and Python identifier that differs for different names.

    >>> identifier("SnakeM8"), identifier("8-wide")
    ('SnakeM8', 'Order8wide_2ccc421e')
    """
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"Order{re.sub('[^A-Za-z0-9]', '', name)}_{digest}"


def check_name(name: object) -> None:
    is_text = isinstance(name, str) and name.isprintable() and name == name.strip()
    if not (is_text and 0 < len(str(name)) <= 200):
        raise PluginError(
            f"A functor's name is 1 to 200 printable characters with no space at either end, "
            f"not {name!r:.80}."
        )


def check_plugin(functor: object) -> Functor:
    """`functor`, if it is fit for the registry. Its C++ names go into source code as they are."""
    if not isinstance(functor, Functor):
        raise PluginError(
            f"Expected a @tile_order function or an instance of a Functor, not {functor!r:.80}."
        )
    check_name(getattr(functor, "name", None))
    if functor.api_version != API_VERSION:
        raise PluginError(
            f"{functor.name} is written for plugin API version {functor.api_version!r}, "
            f"and this package has version {API_VERSION}."
        )
    patterns = {"cpp_type": r"[A-Za-z_:][\w:<>, -]*", "header": r"[\w./+ -]+"}
    for field, pattern in patterns.items():
        value = getattr(functor, field, None)
        if not (isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII)):
            raise PluginError(f"{functor.name} needs a plain C++ {field}, not {value!r:.80}.")
    allowed = [name for name, family in families().items() if not functor._refused_by(family)]
    kernels = functor.kernels
    if not (isinstance(kernels, tuple | list) and kernels and all(k in allowed for k in kernels)):
        raise PluginError(f"{functor.name} needs kernels from {allowed}, not {kernels!r:.80}.")
    takes = functor.also_takes
    if not (isinstance(takes, tuple | list) and all(each in EXTRAS for each in takes)):
        raise PluginError(f"{functor.name} needs also_takes from {EXTRAS}, not {takes!r:.80}.")
    if functor.oldest_cutlass not in list(VERSIONS):
        raise PluginError(f"{functor.name} needs an oldest_cutlass from {list(VERSIONS)}.")
    return functor
