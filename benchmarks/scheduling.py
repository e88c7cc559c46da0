"""The time of an import, of `work()` and of `verify()`, each beside a baseline."""

import ctypes
import functools
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs

from ._common import print_table

C_LOOP = """
#include <stdint.h>
void fill(int64_t *row, int grid_x, int grid_y, int log_tile, int k) {
  for (int y = 0; y < grid_y; ++y)
    for (int x = 0; x < grid_x; ++x, row += 6) {
      row[0] = x + (int64_t)grid_x * y;
      row[1] = x >> log_tile;
      row[2] = (y << log_tile) + (x & ((1 << log_tile) - 1));
      row[3] = row[4] = 0;
      row[5] = k;
    }
}
"""


def side_by_side(calls, rounds):
    samples = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def importing(folder):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True, cwd=folder)

    listing = "import cutlass_swizzle as cs; cs.get_swizzling_functors()"
    ours, theirs = side_by_side([python(listing), python("import cutlass_cppgen.swizzle")], 11)
    yield "Start Python, import and list", "`import cutlass_cppgen.swizzle`", f"{ours / theirs:.2f}"


def dense(rows, cols):
    return {"m": 128 * rows, "n": 128 * cols, "k": 4096}


def experts(tiles, cols=56, ragged=False):
    """256 groups of uneven rows, some empty; if `ragged`, each with its own n and k too."""
    draw = np.random.default_rng(0)
    widths = draw.integers(cols // 2, 3 * cols // 2, 256) if ragged else np.full(256, cols)
    shares = draw.exponential(size=256) * (draw.random(256) > 0.1)
    rows = np.round(shares * tiles / (shares @ widths)).astype(int)
    depths = draw.integers(8, 64, 256) * 128 if ragged else 4096
    return cs.GroupedProblem(m=np.maximum(128 * rows - 5, 0), n=128 * widths, k=depths)


def working(folder):
    (source := folder / "fill.c").write_text(C_LOOP)
    subprocess.run(["gcc", "-O3", "-shared", "-fPIC", source, "-o", folder / "fill.so"], check=True)
    library = ctypes.CDLL(str(folder / "fill.so"))

    def c_loop():
        rows = np.empty((1000 * 1000, 6), np.int64)
        library.fill(ctypes.c_void_p(rows.ctypes.data), 1000 * 8, 1000 // 8, 3, 4096)
        return rows

    even, odd, pair = dense(1000, 1000), dense(1001, 1001), {"cluster": (2, 1)}
    assert np.array_equal(c_loop(), cs.schedule("Identity8", even).work())
    cases = [(name, even, {}) for name in ("Identity8", "Horizontal", "SnakeM16", "Adaptive")]
    cases += [
        ("Identity8", odd, {}),
        ("StreamK", odd, {}),
        ("Sm90AlongM8", odd, pair),
        ("Sm90AlongN2", odd, pair | {"decomposition": "stream_k"}),
        ("Sm100AlongN3", odd, pair),
        ("Sm90AlongM2", experts(10**6), pair | {"host_shapes": False}),
        ("Sm90AlongM2", experts(10**6, ragged=True), pair | {"host_shapes": False}),
        ("SnakeM8", experts(10**6), pair),
        ("ProblemVisitor", experts(10**6, ragged=True), {}),
        ("GroupedM8", experts(10**6), {"kernel": "triton"}),
    ]
    for name, problem, options in cases:
        plan = cs.schedule(name, problem, **options)
        ours, theirs = side_by_side([plan.work, c_loop], 21)
        tracemalloc.start()
        size = plan.work().nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        groups = " in 256 groups" if isinstance(problem, cs.GroupedProblem) else ""
        ratios = f"{ours / theirs:.1f}; memory {peak / size:.2f}"
        yield f"`work()`, {name}{groups}", "A C loop that fills the array", ratios


def verifying():
    for name, options in [
        ("Sm90AlongN1", {}),
        ("Sm90AlongM2", {"cluster": (2, 1)}),
        ("Sm90AlongM8", {"cluster": (2, 1)}),
        ("SnakeM8", {"kernel": "sm90", "cluster": (2, 1)}),
    ]:
        for ragged in (False, True):
            many, one = experts(100_000, ragged=ragged), cs.GemmProblem(**dense(1786, 56))
            grouped, single = side_by_side(
                [
                    functools.partial(checked, name, many, host_shapes=False, **options),
                    functools.partial(checked, name, one, **options),
                ],
                31,
            )
            what = f"`verify`, {name} in 256 {'ragged' if ragged else 'MoE'} groups"
            yield what, "One dense problem", f"{grouped / single:.1f}"


def checked(functor, problem, **options):
    return cs.verify(cs.schedule(functor, problem, **options))


def report():
    """Measures and prints the table. Needs gcc, and no GPU."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = itertools.chain(importing(scratch), working(Path(scratch)), verifying())
        print_table(["What", "Over", "Ratio"], rows)


ACTIONS = [report]
