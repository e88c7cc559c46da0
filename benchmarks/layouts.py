"""`choose`'s CUTLASS kernel beside cuBLAS, in a linear layer's forward pass and both gradients."""

import random
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.candidates import ProfileCase, candidate
from cutlass_swizzle._profiler.runner import only_build

from ._common import DATA, mean_and_worst, print_table, profile_each
from .cublas import LAYERS

UNALIGNED = [(1152, 4304), (4304, 1152)]  # rows of 4,304 are no multiple of 128 bytes
PASSES = {
    "Forward": ("row", "column"),
    "Input gradient": ("row", "row"),
    "Weight gradient": ("column", "row"),
}


def passes(m, n, k):
    """The three GEMMs of a linear layer on `m` tokens, by name."""
    sizes = (m, n, k), (m, k, n), (n, k, m)
    return {
        name: cs.GemmProblem(m=m, n=n, k=k, dtype="bf16", layout_a=a, layout_b=b)
        for (m, n, k), (name, (a, b)) in zip(sizes, PASSES.items(), strict=True)
    }


def problems(seed):
    """M is random in its logarithm, from 16 to 16,384."""
    rng = random.Random(seed)
    layers = LAYERS + UNALIGNED
    ms = [round(16 * 1024 ** ((at + rng.random()) / len(layers))) for at in range(len(layers))]
    for m, (n, k) in zip(rng.sample(ms, len(ms)), layers, strict=True):
        yield from passes(m, n, k).values()


def picks(device, seed):
    return [(it, [cs.choose(it, device=device)[0].config]) for it in problems(seed)]


def build(device: str, seed: int = 0):
    """Fills the cache with the picks for that device. It needs no GPU."""
    cases = [ProfileCase(it, [*map(candidate, configs)]) for it, configs in picks(device, seed)]
    only_build(cases, 90, None, False)


def run(device: str, output: Path, seed: int = 0):
    """Builds and times the picks for that device, which is the one at hand."""
    profile_each(picks(device, seed), output, seconds=0.02)
    report(output)


def report(results: Path = DATA / "layout_times.jsonl.gz"):
    """Prints the table."""
    records = cs.read_profile(results)
    cards = sorted({it.card.name for it in records})

    def cells(card, layouts):
        on_card = (it for it in records if it.card.name == card)
        own = [it for it in on_card if (it.problem.layout_a, it.problem.layout_b) in layouts]
        return len(own), mean_and_worst(it.results[0].median / it.peer_seconds for it in own)

    def row(name, *layouts):
        return name, *(cell for card in cards for cell in cells(card, layouts))

    rows = [*(row(*it) for it in PASSES.items()), row("All", *PASSES.values())]
    headings = (x for it in cards for x in ("Shapes", f"`choose` / cuBLAS, {it.split()[1]}"))
    print_table(["", *headings], rows)


ACTIONS = [report, build, run]
