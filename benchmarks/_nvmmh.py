"""NVIDIA's nvMatmulHeuristics, the baseline of several cases."""

import ctypes
import functools

import nvMatmulHeuristics as library
from cutlass_library import DataType, LayoutType
from cutlass_library.heuristics_provider import MatmulHeuristics

import cutlass_swizzle as cs

SWIZZLE_AND_ORDER = 48

for interface in (library.NvMatmulHeuristicsInterface, library.NvMatmulHeuristicsInterfaceEx):
    interface.__del__ = lambda self: None  # its own crashes at interpreter exit


def generator_search():
    """What CUTLASS's generator calls for an f16 shape's eight best kernels."""
    provider = MatmulHeuristics("H100_SXM")
    types = (DataType.f16, DataType.f16, DataType.f32, DataType.f16, DataType.f16)
    layouts = (LayoutType.RowMajor, LayoutType.ColumnMajor, LayoutType.RowMajor)
    return lambda shape: provider.get_configs(*shape.values(), 1, types, layouts, 8, 8, count=8)


class Search:
    """Its whole kernel, with its tuned model and its discovery set.

    Of widths in steps of 8, 16, 32 and 64, `choose` predicts its picks to be fastest with 32.
    """

    def __init__(self, width_step=32):
        target = library.NvMatmulHeuristicsTarget.CUTLASS3
        self._api = library.NvMatmulHeuristicsInterfaceEx(
            backend=target,
            flags=library.NvMatmulHeuristicsFlags.PERF_MODEL_BASED_AUTO_TUNING,
            load_discovery_implicitly=True,
            gpu=library.NvMatmulHeuristicsNvidiaGpu.H100_SXM,
        )
        self._layout = library.NvMatmulHeuristicsMatmulLayout.TN_ROW_MAJOR
        self._backend = self._api.createBackend(target)
        for side, step in (("M", 64), ("N", width_step)):
            name = library.NvMatmulHeuristicsBackendProperty[f"CTA_TILE_{side}_DIV_REQUIREMENT"]
            self._api.setBackendValueProperty(
                self._backend, name, ctypes.byref(ctypes.c_int(step)), 4
            )

    def pick(self, problem):
        """Its first that can be built with three stages or more.

        It names no main loop, so ping-pong is taken for 64 rows. The stages are all that fit, and
        a width that needs CUTLASS's extended instructions gets them.
        """
        size = self._api.makeNvMatmulHeuristicsProblem(*problem.gemm_size, self._layout, 1)
        for answer in self._api.getEx(size, 32, self._backend, precision="TST"):
            kernel = answer["kernel"]
            tile = kernel.cta_tile_m, kernel.cta_tile_n, kernel.cta_tile_k
            swizzle = max(width for width in (1, 2, 4, 8) if width <= max(1, kernel.swizzle_factor))
            config = cs.Config(
                tile=tile,
                cluster=(kernel.cluster_m, kernel.cluster_n),
                functor=f"Sm90Along{'MN'[kernel.cta_order]}{swizzle}",
                mainloop="pingpong" if tile[0] % 128 else "cooperative",
                split_k=kernel.split_k,
                extended_mma=tile[1] not in (8, 16, 32, 64, 96, 128, 192, 256),
            )
            try:
                cs.choose(problem, among=[config.model_copy(update={"stages": 3})])
            except cs.SwizzleError:
                continue
            return config
        raise RuntimeError(f"nvMatmulHeuristics has no kernel for {problem}")


class Heuristics:
    """Its order for a kernel whose tile and cluster are fixed."""

    def __init__(self, card):
        self._api = library.NvMatmulHeuristicsInterface(precision="HSH")
        self._hardware = self._api.createHardwareDescriptor()
        gpu = library.NvMatmulHeuristicsNvidiaGpu[f"{card}_SXM"]
        self._api.setHardwarePredefinedGpu(self._hardware, gpu)
        self._layout = library.NvMatmulHeuristicsMatmulLayout.TN_ROW_MAJOR
        for self._api.target in (
            library.NvMatmulHeuristicsTarget.CUTLASS,
            library.NvMatmulHeuristicsTarget.CUTLASS3,
        ):
            self._api.loadInternalDiscoverySet(self._layout, self._hardware)

    def prepare(self, problem, tile, cluster, is_3x=True):
        """The bare library call, and the configuration that it fills in."""
        config = self._api.nvmmhKernelConfiguration(
            cta=tile,
            warp=(64, tile[1], tile[2])
            if is_3x
            else (min(64, tile[0] // 2), min(64, tile[1] // 2), tile[2]),
            instr=(64, 8, 16) if is_3x else (16, 8, 16),
            splitK=1,
            loadStages=4,
            gridSwizzle=1,
            ctaOrder=0,
            cluster=cluster,
        )
        size = self._api.makeNvMatmulHeuristicsProblem(*map(problem.get, "mnk"), self._layout)
        target = library.NvMatmulHeuristicsTarget["CUTLASS3" if is_3x else "CUTLASS"]
        flags = library.NvMatmulHeuristicsFlags.PERF_MODEL_BASED_AUTO_TUNING
        call = functools.partial(
            self._api.lib.nvMatmulHeuristicsOptimizeGemmConfig,
            *(self._api.handle, b"HSH", int(flags), int(target), ctypes.byref(size)),
            *(ctypes.byref(config), SWIZZLE_AND_ORDER, self._hardware),
        )
        return call, config

    def pick(self, problem, tile, cluster, is_3x):
        """The name of the stock functor that it chooses."""
        call, config = self.prepare(problem, tile, cluster, is_3x)
        if (status := call()) != 1:
            raise RuntimeError(f"nvMatmulHeuristics gave status {status} for {problem}")
        # CUTLASS rounds any other swizzle down to one of these.
        swizzle = max(size for size in (1, 2, 4, 8) if size <= max(1, config.gridSwizzle))
        if is_3x:
            return f"Sm90Along{'MN'[config.ctaOrder]}{swizzle}"
        return "Horizontal" if config.ctaOrder == 1 and swizzle == 1 else f"Identity{swizzle}"
