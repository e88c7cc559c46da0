"""Finding the backends. Each module or package in `_backends` may define three tuples:

FAMILIES  its `KernelFamily` records
TARGETS   the `EmitTarget` of each of their schedulers, unless a plain C++ function serves
FUNCTORS  the orders that its kernels have built in
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from typing import Any

from .._base.errors import choose, listed
from .records import KernelFamily

_PACKAGE = "cutlass_swizzle._backends"


def declared(name: str) -> list[Any]:
    """What all backends give under that name, by the backends' own names."""
    found = pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}.")
    # So that sm90 comes before sm100.
    backends = sorted((module.name for module in found), key=lambda name: (len(name), name))
    modules = map(importlib.import_module, backends)
    return [each for module in modules for each in getattr(module, name, ())]


@functools.cache
def families() -> dict[str, KernelFamily]:
    """By name, in the order in which they are tried when none is named."""
    ranked = sorted(declared("FAMILIES"), key=lambda family: family.rank)
    return {family.name: family for family in ranked}


def kernel_family(name: object) -> str:
    return choose("kernel family", name, families())


def no_clusters(family: KernelFamily) -> str:
    others = listed((each.name for each in families().values() if each.largest_cluster > 1), "or")
    return f"The {family.name} kernel has no clusters. Leave cluster out, or use {others}."


def why_not_on(family: KernelFamily, card: str, capability: int | None) -> str | None:
    """Why the family's kernels do not run on that card."""
    if capability is None or capability in family.capabilities:
        return None
    others = (
        other.name
        for other in families().values()
        if capability in other.capabilities and other.problem == family.problem
    )
    return (
        f"{family.title} cannot run here: {card} is sm_{capability}. Name another device, such as "
        f"{family.device}, or use the kernel {listed(others, 'or')}."
    )
