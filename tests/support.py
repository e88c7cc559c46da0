"""Helpers that several test modules share."""

import gzip
import json
import runpy
import subprocess
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._build.nvcc import cutlass_headers
from cutlass_swizzle._profiler.candidates import kernel_on

TESTS = Path(__file__).parent
ROOT = TESTS.parent


def recorded(name):
    with gzip.open(TESTS / "data" / f"{name}.jsonl.gz") as file:
        return [json.loads(line) for line in file]


def on_tiles(functor, rows, cols, k=256, batch=1, **options):
    problem = {"m": 128 * rows, "n": 128 * cols, "k": k, "batch": batch}
    return cs.schedule(functor, problem, tile=(128, 128, 32), **options)


def docs_generator():
    return runpy.run_path(str(ROOT / "docs" / "generator.py"))


def run_nvcc(nvcc, source, *flags):
    """A CUTLASS that `flags` name with -I comes before the wheel's."""
    command = [nvcc, "-std=c++17", *flags, f"-I{cutlass_headers()}", f"-I{TESTS / 'cpp'}"]
    command += ["--expt-relaxed-constexpr", "-DNDEBUG", str(source)]
    return subprocess.run(command, capture_output=True, text=True, timeout=1200)


def host_program(nvcc, source, folder, *flags):
    """Compiles C++ that answers each line of numbers with a line of numbers."""
    program = folder / "program"
    built = run_nvcc(nvcc, source, "-o", str(program), *flags)
    assert built.returncode == 0, built.stderr[:4000]

    def ask(*words):
        line = " ".join(map(str, words))
        done = subprocess.run([program], input=line, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return [int(word) for word in done.stdout.split()]

    return ask


def grid_and_work(plan):
    return [*plan.grid, *plan.work().ravel().tolist()]


class Replay(cs.Functor):
    """A full model that gives row i of a work table to block i."""

    name, cpp_type, header = "Replay", "Replay", "replay.h"

    def __init__(self, rows):
        self.rows = np.array(rows)

    def launch(self, setup):
        return cs.Launch((len(self.rows), 1, 1), lambda block, turn: self.rows[block, 1:].T)


@cs.tile_order(name="Unshortened")
def unshortened(i, rows, cols):
    """Bands of 8 rows, with the fault of not shortening the last one."""
    band, within = divmod(i, 8 * cols)
    return band * 8 + within % 8, within // 8


def paste_config(config, problem):
    (kernel := kernel_on(config, problem, None)).can_implement()
    kernel.check_functor(kernel.functor)
    return kernel.source(kernel.functor, {}).pasted
