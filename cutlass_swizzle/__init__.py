"""CUTLASS's threadblock swizzling functors: look one up, verify it, draw it, rank it, add one."""

import importlib
from typing import TYPE_CHECKING

from ._base import notebook as _notebook
from ._base.errors import (
    InputError,
    InputWarning,
    LimitError,
    MissingToolError,
    OrderArithmeticError,
    PluginError,
    PluginWarning,
    SwizzleError,
)
from ._expr.graph import maximum, minimum, where
from ._functors.registry import get_functor, get_swizzling_functors, register
from ._functors.stock import SwizzlingFunctor
from ._functors.tile_order import TileOrder, tile_order
from ._schedule.functor import Functor
from ._schedule.launch import Launch

IdentitySwizzle1 = SwizzlingFunctor.Identity1
IdentitySwizzle2 = SwizzlingFunctor.Identity2
IdentitySwizzle4 = SwizzlingFunctor.Identity4
IdentitySwizzle8 = SwizzlingFunctor.Identity8
HorizontalSwizzle = SwizzlingFunctor.Horizontal
ThreadblockSwizzleStreamK = SwizzlingFunctor.StreamK
StridedDgradIdentitySwizzle1 = SwizzlingFunctor.StridedDgradIdentity1
StridedDgradIdentitySwizzle4 = SwizzlingFunctor.StridedDgradIdentity4
StridedDgradHorizontalSwizzle = SwizzlingFunctor.StridedDgradHorizontal

# These load on first use, so that listing functors needs neither NumPy nor pydantic.
_LAZY = {
    "Block": "_schedule.schedule",
    "CompiledKernel": "_kernels.compiled",
    "Config": "_families.config",
    "ConvProblem": "_problems.conv",
    "Device": "_hardware.devices",
    "DispatchTable": "_dispatch.table",
    "Estimate": "_perf.estimate",
    "Finding": "_check.findings",
    "GemmProblem": "_problems.gemm",
    "GroupedProblem": "_problems.grouped",
    "Measurement": "_profiler.timer",
    "MemoryLayout": "_layouts.memory",
    "Options": "_families.options",
    "Page": "_viz.explorer.page",
    "Pick": "_search.picks",
    "Picks": "_search.picks",
    "Proof": "_check.proving.prove",
    "Ranking": "_search.recommend",
    "Record": "_profiler.records",
    "Report": "_check.findings",
    "Run": "_schedule.schedule",
    "Schedule": "_schedule.schedule",
    "Setup": "_schedule.setup",
    "Shape": "_workloads.shape_file",
    "Summary": "_schedule.schedule",
    "TileSpace": "_problems.tile_space",
    "calibrate": "_profiler.calibrate",
    "choose": "_search.choose",
    "compile": "_kernels.compile",
    "dispatch_table": "_dispatch.planning",
    "draw": "_viz.draw",
    "draw_text": "_viz.text",
    "emit": "_emit",
    "estimate": "_perf.estimate",
    "execute": "_check.execute",
    "from_table": "_read.from_table",
    "from_triton": "_read.from_triton",
    "get_device": "_hardware.devices",
    "layout": "_layouts.memory",
    "grouped_matmul": "_runtime.api",
    "matmul": "_runtime.api",
    "patch_linear": "_runtime.api",
    "profile": "_profiler.profile",
    "prove": "_check.proving.prove",
    "read_profile": "_profiler.results_file",
    "read_shapes": "_workloads.shape_file",
    "recommend": "_search.recommend",
    "schedule": "_functors.scheduling",
    "time_kernels": "_profiler.timer",
    "verify": "_check.verify",
    "warm_up": "_runtime.api",
}

if TYPE_CHECKING:
    from ._check.execute import execute
    from ._check.findings import Finding, Report
    from ._check.proving.prove import Proof, prove
    from ._check.verify import verify
    from ._dispatch.planning import dispatch_table
    from ._dispatch.table import DispatchTable
    from ._emit import emit
    from ._families.config import Config
    from ._families.options import Options
    from ._functors.scheduling import schedule
    from ._hardware.devices import Device, get_device
    from ._kernels.compile import compile
    from ._kernels.compiled import CompiledKernel
    from ._layouts.memory import MemoryLayout, layout
    from ._perf.estimate import Estimate, estimate
    from ._problems.conv import ConvProblem
    from ._problems.gemm import GemmProblem
    from ._problems.grouped import GroupedProblem
    from ._problems.tile_space import TileSpace
    from ._profiler.calibrate import calibrate
    from ._profiler.profile import profile
    from ._profiler.records import Record
    from ._profiler.results_file import read_profile
    from ._profiler.timer import Measurement, time_kernels
    from ._read.from_table import from_table
    from ._read.from_triton import from_triton
    from ._runtime.api import grouped_matmul, matmul, patch_linear, warm_up
    from ._schedule.schedule import Block, Run, Schedule, Summary
    from ._schedule.setup import Setup
    from ._search.choose import choose
    from ._search.picks import Pick, Picks
    from ._search.recommend import Ranking, recommend
    from ._viz.draw import draw
    from ._viz.explorer.page import Page
    from ._viz.text import draw_text
    from ._workloads.shape_file import Shape, read_shapes
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __all__


def _paint(subject: object, form: str) -> object:
    return importlib.import_module("._viz.draw", __name__).for_notebook(subject, form)


_notebook.painters.append(_paint)

__all__ = [
    "Block",
    "CompiledKernel",
    "Config",
    "ConvProblem",
    "Device",
    "DispatchTable",
    "Estimate",
    "Finding",
    "Functor",
    "GemmProblem",
    "GroupedProblem",
    "HorizontalSwizzle",
    "IdentitySwizzle1",
    "IdentitySwizzle2",
    "IdentitySwizzle4",
    "IdentitySwizzle8",
    "InputError",
    "InputWarning",
    "Launch",
    "LimitError",
    "Measurement",
    "MemoryLayout",
    "MissingToolError",
    "Options",
    "OrderArithmeticError",
    "Page",
    "Pick",
    "Picks",
    "PluginError",
    "PluginWarning",
    "Proof",
    "Ranking",
    "Record",
    "Report",
    "Run",
    "Schedule",
    "Setup",
    "Shape",
    "StridedDgradHorizontalSwizzle",
    "StridedDgradIdentitySwizzle1",
    "StridedDgradIdentitySwizzle4",
    "Summary",
    "SwizzleError",
    "SwizzlingFunctor",
    "ThreadblockSwizzleStreamK",
    "TileOrder",
    "TileSpace",
    "calibrate",
    "choose",
    "compile",
    "dispatch_table",
    "draw",
    "draw_text",
    "emit",
    "estimate",
    "execute",
    "from_table",
    "from_triton",
    "get_device",
    "get_functor",
    "get_swizzling_functors",
    "grouped_matmul",
    "layout",
    "matmul",
    "maximum",
    "minimum",
    "patch_linear",
    "profile",
    "prove",
    "read_profile",
    "read_shapes",
    "recommend",
    "register",
    "schedule",
    "tile_order",
    "time_kernels",
    "verify",
    "warm_up",
    "where",
]
