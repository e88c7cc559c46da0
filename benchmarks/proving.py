"""The CPU time that `prove` takes at its default limit."""

import runpy
import statistics
import time

import cutlass_swizzle as cs

from ._common import ROOT, print_table


def row(title, orders):
    seconds, proved = {}, 0
    for order in orders:
        start = time.process_time()
        proved += bool(cs.prove(order, timeout=None))
        seconds[order.name] = time.process_time() - start
    slowest = max(seconds, key=seconds.get)
    median, most = statistics.median(seconds.values()), seconds[slowest]
    return title, f"{proved} of {len(seconds)}", f"{median:.1f} s", f"{most:.1f} s, `{slowest}`"


def report():
    """Measures and prints the table. Needs the extra `prove`, and no GPU."""
    cs.prove("GroupedM1", limit=1)  # loads z3
    installed = [f for f in cs.get_swizzling_functors("triton") if isinstance(f, cs.TileOrder)]
    widths = (1, 2, 3, 7, 64, 100, 1000, 4096)
    known = runpy.run_path(str(ROOT / "tests/known_orders.py"))["ORDERS"].values()
    groups = {
        "The locality and template plugins": installed,
        "`GroupedM` at widths from 1 to 4,096": [cs.get_functor(f"GroupedM{w}") for w in widths],
        "`tests/known_orders.py`": known,
    }
    print_table(["Orders", "Proved", "Median", "Slowest"], (row(*it) for it in groups.items()))


ACTIONS = [report]
