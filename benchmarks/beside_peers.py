"""The free search's pick beside nvMatmulHeuristics' and cuBLAS, on an H100.

python beside_peers.py plan PLAN.json           # no GPU: what each of them picks
python beside_peers.py run PLAN.json OUT.jsonl  # build and time them, all in one run
python beside_peers.py report [OUT.jsonl]
"""

import ctypes
import json
import os
import random
import statistics
import sys
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._base.tables import table
from cutlass_swizzle._profiler import candidates
from cutlass_swizzle._profiler.runner import Runner
from cutlass_swizzle._profiler.timer import Method

RESULTS = Path(__file__).parents[1] / "tests/data/beside_peers.jsonl.gz"
# N and K of linear layers in open language models. No recording that was fitted has any of them.
LAYERS = [
    (12288, 4096),
    (22016, 4096),
    (4096, 11008),
    (15360, 5120),
    (6912, 2560),
    (4608, 3584),
    (3584, 3584),
    (9216, 3072),
    (16384, 3072),
    (2560, 9728),
    (2880, 2880),
    (11264, 2048),
    (17920, 1536),
    (1536, 8960),
    (7168, 5120),
    (5120, 17408),
    (32000, 4096),
    (2304, 9216),
]
ROWS = [1, 2, 8, 16, 32, 64, 128, 256, 384, 512, 1000, 1024, 2048, 4096, 8192, 16384]
BANDS = {"M to 64": (1, 64), "128 to 512": (65, 512), "from 1000": (513, 2**31), "all": (1, 2**31)}
CONTESTANTS = ("choose", "nvMatmulHeuristics")


def shapes():
    draw = random.Random(0)
    return [
        cs.GemmProblem(m=m, n=n, k=k, dtype="bf16") for m in ROWS for n, k in draw.sample(LAYERS, 4)
    ]


class Rival:
    """With its tuned model and its discovery set, as `cutlass_library` sets it up.

    Of widths in steps of 8, 16, 32 and 64, `choose` predicts its picks to be fastest with 32.
    """

    def __init__(self, width_step=32):
        import nvMatmulHeuristics as library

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


def plan(file):
    rival = Rival()
    rows = [
        {
            "problem": problem.model_dump(),
            "configs": [
                config.model_dump()
                for config in (cs.choose(problem, device="H100")[0].config, rival.pick(problem))
            ],
        }
        for problem in shapes()
    ]
    Path(file).write_text(json.dumps(rows))
    os._exit(0)  # the library's wrapper crashes at an ordinary exit


def contests(file):
    return [
        candidates.ProfileCase(
            cs.GemmProblem(**row["problem"]),
            [
                *(candidates.candidate(cs.Config(**each)) for each in row["configs"]),
                candidates.BASELINE,
            ],
        )
        for row in json.loads(Path(file).read_text())
    ]


def run(file, output):
    Runner(output, None, True).measure(contests(file), Method(seconds=0.02))


def ratios(records):
    """For each shape: choose over cuBLAS, its rival over cuBLAS, and choose over its rival."""
    for record in records:
        ours, rival = (result.median for result in record.results[: len(CONTESTANTS)])
        yield ours / record.peer_seconds, rival / record.peer_seconds, ours / rival


def report(file=RESULTS):
    records, rows = cs.read_profile(file), []
    for name, (fewest, most) in BANDS.items():
        found = list(ratios(r for r in records if fewest <= r.problem.m <= most))
        columns = zip(*found, strict=True)
        cells = [f"{statistics.geometric_mean(each):.3f} ({max(each):.2f})" for each in columns]
        rows.append([name, len(found), *cells, sum(ratio < 1 for *_, ratio in found)])
    headings = ["choose / cuBLAS", "nvMMH / cuBLAS", "choose / nvMMH", "shapes won"]
    print(f"{records[0].card.name}; time over time, geomean (worst)")
    print(table(["", "shapes", *headings], rows))


if __name__ == "__main__":
    {"plan": plan, "run": run, "report": report}[sys.argv[1]](*sys.argv[2:])
