"""The CPU time of `choose` and `recommend`, beside nvMatmulHeuristics' in the same run."""

import contextlib
import functools
import io
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._cli import main as command

from ._common import print_table
from ._nvmmh import Heuristics, generator_search

STOCK = [f"Sm90Along{axis}{size}" for axis in "MN" for size in (1, 2, 4, 8)]
TILE, CLUSTER = (128, 256, 64), (2, 1)
DRAW = random.Random(0)
FIRST_ANSWER = """
import time
from cutlass_swizzle import choose
start = time.process_time()
choose(dict(m=512, n=4096, k=4096))
print(time.process_time() - start)
"""


def shapes(count):
    """New ones each time, so that no answer could come from a cache."""

    def side(least, most, unit):
        return unit * round(2 ** DRAW.uniform(least, most))

    return [{"m": side(0, 14, 1), "n": side(2, 8, 128), "k": side(2, 7, 128)} for _ in range(count)]


def each(call, arguments):
    start = time.process_time()
    for argument in arguments:
        call(argument)
    return (time.process_time() - start) / len(arguments)


def compare(name, ours, theirs, count=10, rounds=15):
    """`ours` and `theirs` take a list of shapes, and give the seconds for one."""
    times = [(ours(some), theirs(some)) for some in (shapes(count) for _ in range(rounds + 1))][1:]
    columns = (f"{statistics.median(column) * 1e3:.3f} ms" for column in zip(*times, strict=True))
    return name, *columns, f"{statistics.median(a / b for a, b in times):.1f}"


def asked_again(some):
    each(cs.choose, some)
    return each(cs.choose, some)


def from_a_file(some):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        lines = "".join("{m},{n},{k}\n".format(**shape) for shape in some)
        (file := Path(folder, "shapes.csv")).write_text(f"m,n,k\n{lines}")
        return each(command, [["choose", "--shapes", str(file)]]) / len(some)


def rows():
    search, library = functools.partial(each, generator_search()), Heuristics("H100")
    for kernel in ("sm90", "triton", "gemm_universal"):
        ours = functools.partial(each, functools.partial(cs.choose, kernel=kernel))
        yield compare(f"One search, `{kernel}`", ours, search)
    yield compare("The same question again", asked_again, search)
    yield compare("`choose --shapes`, for each of 200", from_a_file, search, count=200, rounds=5)

    def bare_calls(some):
        return each(lambda call: call(), [library.prepare(it, TILE, CLUSTER)[0] for it in some])

    recommend = functools.partial(cs.recommend, tile=TILE, cluster=CLUSTER, among=STOCK)
    yield compare("`recommend` among eight orders", functools.partial(each, recommend), bare_calls)


def report():
    """Measures and prints the table. Needs nvidia-matmul-heuristics, and no GPU."""
    print_table(["What", "Time", "nvMatmulHeuristics", "Ratio"], rows())
    firsts = [subprocess.check_output([sys.executable, "-c", FIRST_ANSWER]) for _ in range(3)]
    print(f"A process's first answer, after import: {statistics.median(map(float, firsts)):.2f} s")


ACTIONS = [report]
