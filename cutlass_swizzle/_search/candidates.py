"""What can be offered for a kind of problem on a device: only what builds and runs."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from .._base.errors import InputError
from .._families.config import Config
from .._families.discovery import families
from .._families.records import KernelFamily
from .._families.versions import OLDEST, VERSIONS
from .._functors.registry import candidates, get_functor
from .._functors.stock import is_stock, is_swizzled
from .._functors.tile_order import TileOrder, with_variants
from .._hardware.devices import Device
from .._kernels.kernel import Kernel, kernel_class
from .._perf.model import CostModel
from .._problems.signature import Signature
from .orders import Orders
from .search import Search

_FEWEST_STAGES = 3  # with two, a 3.x kernel runs at under 60% of its rate


class Limits(NamedTuple):
    """What a search is held to, beside its family."""

    cutlass: str | None = None
    persistent: bool = False  # as keeping to a number of SMs needs
    with_plugins: bool = True
    k_slices: int | None = None  # every tile's K is cut into so many, as batch invariance needs


@functools.lru_cache(maxsize=256)
def family_for(
    name: str | None, signature: Signature, model: CostModel, limits: Limits
) -> tuple[KernelFamily, list[str]]:
    """The one that is named, or else the card's own; and a note if another has to stand in."""
    device = model.device
    capability = device.compute_capability or 90
    usual = [it for it in families().values() if capability in it.capabilities and it.is_default]
    usual = [it for it in usual if not it.is_portable or it.runs(signature.grouped)]
    own, *others = sorted(usual, key=lambda family: family.is_portable)
    own = families()[name] if name else own
    if not (reason := _why_not(own, signature, device, limits)):
        return own, []
    lacks_the_type = own.fp8_only and signature.a.element.bits > 8
    other = next((it for it in others if not _why_not(it, signature, device, limits)), None)
    if other is None or (name and not lacks_the_type):
        raise InputError(reason)
    note = f"These are {other.name} kernels, since no {own.name} one runs this. {reason}"
    if not lacks_the_type and other is not others[-1]:
        note += f" The card's own are usually much faster, and kernel='{others[-1].name}' may be."
    return other, [note]


def _why_not(
    family: KernelFamily, signature: Signature, device: Device, limits: Limits
) -> str | None:
    try:
        kernel_class(family.name).check_signature(family, signature, device)
    except InputError as error:
        return str(error)
    if limits.persistent and not any(
        each.persistent and each.grouped == signature.grouped for each in family.schedulers
    ):
        return f"A {family.name} kernel takes every SM that is free, so it cannot keep to sm_count."
    return None


@functools.lru_cache(maxsize=64)
def search_for(
    family: str, signature: Signature, model: CostModel, limits: Limits, plugins: tuple[Any, ...]
) -> Search:
    """It depends on no size. `plugins` are the registry's, so that a new one makes a new search."""
    kernels = _kernels(family, signature, model.device, limits)
    orders = _orders(kernels[0], limits).promising(min(kernels, key=_oddness), model)
    return Search(model, kernels, orders)


def _oddness(kernel: Kernel) -> tuple[float, ...]:
    """Least for a plain kernel of 128 x 128, in which the order matters."""
    config, (tile_m, tile_n, _) = kernel.config, kernel.tile
    unusual = config.cluster[0] * config.cluster[1] + bool(config.decomposition) + config.split_k
    return abs(tile_m - 128) + abs(tile_n - 128), unusual, -kernel.resources.stages


def _kernels(family: str, signature: Signature, device: Device, limits: Limits) -> list[Kernel]:
    kind, offered, first_refusal = kernel_class(family), [], ""
    for fields in kind.candidates(signature):
        kernel = kind(Config(kernel=family, **fields), signature, device, cutlass=limits.cutlass)
        if limits.persistent and not kernel.scheduler.persistent:
            config = kernel.config.model_copy(update={"persistent": True})
            kernel = kind(config, signature, device, cutlass=limits.cutlass)
        if limits.k_slices not in (None, kernel.k_slices):
            continue
        if limits.persistent:
            kernel = kernel.with_options(occupancy=1)  # two CTAs may well take two SMs
        try:
            kernel.check_config()
            kernel.resident_ctas  # noqa: B018 (refuses a cluster that the SMs cannot hold)
        except InputError as error:
            first_refusal = first_refusal or str(error)
            continue
        resources = kernel.resources
        if ("stages" in fields or resources.stages >= _FEWEST_STAGES) and not resources.spill:
            offered.append(kernel)
    if not offered:
        raise InputError(f"No {family} kernel runs on {device.name}. {first_refusal}")
    return list({each.config: each for each in offered}.values()) if limits.persistent else offered


def _orders(kernel: Kernel, limits: Limits) -> Orders:
    """With the version left open, only those that every version builds and runs rightly."""
    family, grouped, cutlass = kernel.family, kernel.signature.grouped, limits.cutlass
    known = with_variants(
        candidates(None, family.name, cutlass or OLDEST) if limits.with_plugins else []
    )
    ready = [*map(get_functor, kernel.extra_orders), *filter(is_stock, known)] or [kernel.functor]
    # A full model's C++ is its author's own, so it is ranked only where it is asked for.
    plugins = [order for order in known if isinstance(order, TileOrder) and order not in ready]
    if grouped:
        takes_orders = kernel.scheduler.takes_orders
        plugins = [order for order in plugins if takes_orders and "groups" in order.also_takes]
    if grouped and "host_shapes" in family.options and family.computes_padding:
        ready = [order for order in ready if not is_swizzled(order)]
        if not VERSIONS[cutlass or OLDEST].takes_grouped_orders:
            plugins = []
    return Orders(ready, plugins)
