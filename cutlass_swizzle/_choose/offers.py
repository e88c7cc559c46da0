"""What can be offered for a problem on a device: only what builds and runs."""

from __future__ import annotations

import functools
from typing import Any

from .._base.errors import InputError, SwizzleError
from .._cost.blocks import build_of
from .._cost.configs import Compiled, compiled_for
from .._cost.model import CostModel
from .._emit.kernels import functor_of, kernel_text
from .._emit.kernels.parts import Form
from .._families.config import Config
from .._families.kernels import FAMILIES, KernelFamily
from .._families.versions import OLDEST, VERSIONS
from .._functors import registry
from .._functors.registry import candidates, get_functor
from .._functors.stock import is_stock, is_swizzled
from .._functors.tile_order import TileOrder, with_variants
from .._hardware.architectures import AMPERE
from .._hardware.devices import Device
from .._problems.elements import ELEMENTS
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from .._problems.kinds import Matmul
from .orders import Orders
from .search import Search
from .spaces import SPACES

_FEWEST_STAGES = 3  # with two, a 3.x kernel runs at under 60% of its rate
_NOT_FIGURES = ("calibration", "sources")
_MOST_SEARCHES = 32
_searches: dict[tuple[object, ...], Search] = {}
_PREFERRED = ("sm90", "sm100", "sm120", "gemm_universal", "gemm_grouped", "triton")


def why_not_family(family: KernelFamily, form: Form, device: Device) -> str | None:
    """Why no kernel of this family runs such problems on this device."""
    if form.is_fp8 and device.fp8_peak is None:
        return f"{device.name} has no FP8 instructions. Use a 16-bit type, or another device."
    if (device.compute_capability or AMPERE) < AMPERE:
        return (
            f"choose writes kernels for Ampere and later, and {device.name} is "
            f"sm_{device.compute_capability}. recommend ranks the orders of a kernel of your own."
        )
    capability = device.compute_capability or max(90, family.capabilities[0])
    return _why_not_family(family.name, form, device.name, capability)


@functools.lru_cache(maxsize=256)
def _why_not_family(kernel: str, form: Form, name: str, capability: int) -> str | None:
    family, card = FAMILIES[kernel], Device(name=name, sm_count=132, compute_capability=capability)
    config = Config(kernel=kernel, tile=(128, 128, 64))
    try:
        compiled = compiled_for(config, _stand_in(form), card)
        kernel_text(config, functor_of(config), form)
    except SwizzleError as error:
        return str(error)
    if form.grouped and not form.experts and "per_expert" in family.options:
        return "The experts of Triton's MoE kernel share one n and one k. Use sm90 or gemm_grouped."
    is_along_k = (form.a.layout, form.b.layout) == ("row", "column")
    if form.is_fp8 and not (is_along_k or build_of(family).transposes_fp8):
        return "FP8 kernels read both operands along K. Make A row-major and B column-major."
    narrowest = min(each.alignment * ELEMENTS[each.dtype].bits for each in (form.a, form.b))
    if narrowest < build_of(family).narrowest_copy_bits:
        return (
            "cp.async moves at least 4 bytes, which A's or B's lines are no multiple of. Pad them."
        )
    return None if capability in family.capabilities else compiled.needs.obstacle


def family_for(kernel: str | None, form: Form, device: Device) -> tuple[KernelFamily, list[str]]:
    """The one that is named, or else the card's own; and a note if another has to stand in."""
    capability = device.compute_capability or 90
    families = [FAMILIES[name] for name in _PREFERRED if capability in FAMILIES[name].capabilities]
    own, *others = (
        family for family in families if family.capabilities.start or family.runs(form.grouped)
    )
    own = FAMILIES[kernel] if kernel else own
    if not (obstacle := why_not_family(own, form, device)):
        return own, []
    lacks_the_type = own.fp8_only and not form.is_fp8
    other = next((each for each in others if not why_not_family(each, form, device)), None)
    if other is None or (kernel and not lacks_the_type):
        raise InputError(obstacle)
    if lacks_the_type:
        obstacle = f"CUTLASS's {own.name} kernels take no 16-bit operands."
    note = f"These are {other.name} kernels, since no {own.name} one runs this. {obstacle}"
    if not lacks_the_type and other is not others[-1]:
        note += f" The card's own are usually much faster, and kernel='{others[-1].name}' may be."
    return other, [note]


def _stand_in(form: Form) -> Matmul:
    fields: dict[str, Any] = {"m": 1024, "n": 1024, "k": 1024}
    for name, operand in zip("abc", (form.a, form.b, form.c), strict=True):
        fields |= {f"dtype_{name}": operand.dtype, f"layout_{name}": operand.layout}
    return (
        GroupedProblem(**fields) if form.grouped else GemmProblem(**fields, batch=1 + form.batched)
    )


def search_for(family: KernelFamily, form: Form, model: CostModel, cutlass: str | None) -> Search:
    """It depends on no size, and so is set up once for each device and set of functors."""
    constants = model.pipeline(build_of(family).pipeline).constants
    figures = (value for name, value in vars(model.device).items() if name not in _NOT_FIGURES)
    key = (family.name, form, cutlass, *figures, constants, model.traffic_constants)
    key += tuple(plugin.functor for plugin in registry.current.plugins())
    if (search := _searches.get(key)) is None:
        problem = _stand_in(form)
        kernels = _kernels(family, problem, model.device, cutlass)
        usual = min(kernels, key=_oddness)
        orders = _orders(family, form.grouped, cutlass).promising(problem, usual, model)
        if len(_searches) >= _MOST_SEARCHES:
            _searches.clear()
        search = _searches[key] = Search(model, kernels, orders)
    return search


def _oddness(kernel: Compiled) -> tuple[float, ...]:
    """Least for a plain kernel of 128 x 128, in which the order matters."""
    block, request = kernel.block, kernel.request
    unusual = block.cluster_m * block.cluster_n + request.decomposition + request.splits
    return abs(block.tile_m - 128) + abs(block.tile_n - 128), unusual, -block.stages


def _kernels(
    family: KernelFamily, problem: Matmul, device: Device, cutlass: str | None
) -> list[Compiled]:
    line, offered, obstacle = 1024 // ELEMENTS[problem.dtypes[0]].bits, [], None
    for fields in SPACES[family.build].kernels(line, isinstance(problem, GroupedProblem)):
        try:
            config = Config(kernel=family.name, **fields)
            compiled = compiled_for(config, problem, device, cutlass=cutlass)
        except InputError as error:
            obstacle = obstacle or str(error)
            continue
        needs = compiled.needs
        obstacle = obstacle or needs.obstacle
        has_stages = "stages" in fields or needs.stages >= _FEWEST_STAGES
        if has_stages and not (needs.obstacle or needs.spill):
            offered.append(compiled)
    if not offered:
        raise InputError(f"No {family.name} kernel runs on {device.name}. {obstacle}")
    return offered


def _orders(family: KernelFamily, grouped: bool, cutlass: str | None) -> Orders:
    """With the version left open, only those that every version builds and runs rightly."""
    known = with_variants(candidates(None, family.name, cutlass or OLDEST))
    ready = [*map(get_functor, SPACES[family.build].orders), *filter(is_stock, known)]
    # A full model's C++ is its author's own, so it is ranked only where it is asked for.
    plugins = [order for order in known if isinstance(order, TileOrder) and order not in ready]
    if grouped:
        plugins = [order for order in plugins if "groups" in order.also_takes]
    if grouped and family.computes_padding:
        ready = [order for order in ready if not is_swizzled(order)]
        if not VERSIONS[cutlass or OLDEST].takes_grouped_orders:
            plugins = []
    return Orders(ready, plugins)
