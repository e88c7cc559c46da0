"""Our best predicted time over vendor libraries' public times, on cards that we have not run on.

The file is a sample of ai-dynamo/aiconfigurator's measurements, in JSON Lines with `device`,
`dtype`, `m`, `n`, `k` and `us`. Every second row of a card is kept apart, for the score.
"""

import json
import math
import statistics
import warnings
from pathlib import Path
from unittest import mock

import cutlass_swizzle as cs
from cutlass_swizzle._hardware import architectures

from ._common import ROOT, print_table, read_lines

LEAST_US = 15  # shorter times are mostly the launch's
LONG_US = {"mma_share": 200, "dram_share": 40}
SOURCE = "the median over long bf16 GEMMs in github.com/ai-dynamo/aiconfigurator, at 095f58a"


def by_card(file):
    cards = {}
    for row in read_lines(file):
        if row["dtype"] == "bf16" and row["us"] > LEAST_US:
            problem = cs.GemmProblem(m=row["m"], n=row["n"], k=row["k"], dtype="bf16")
            cards.setdefault(cs.get_device(row["device"]).name, []).append((problem, row["us"]))
    return cards


def ratios(card, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.InputWarning)
        return [cs.choose(it, device=card, count=1)[0].seconds * 1e6 / us for it, us in rows]


def report(file: Path):
    """Prints the table, from the rows that were kept apart."""

    def row(card, rows):
        own = ratios(card, rows)
        first, *_, last = statistics.quantiles(own, n=10)
        return card, len(own), f"{statistics.geometric_mean(own):.2f}", f"{first:.2f} to {last:.2f}"

    cards = sorted(by_card(file).items())
    headings = ["Card", "GEMMs", "Predicted / measured", "Eight in ten"]
    print_table(headings, (row(card, rows[1::2]) for card, rows in cards))


def fit(file: Path):
    """Writes each card's `mma_share` and `dram_share`, from the other rows."""
    cards = by_card(file)
    for preset in (ROOT / "cutlass_swizzle/_hardware/presets").glob("*.json"):
        device = json.loads(preset.read_text())
        shares = {name: [] for name in LONG_US}
        for problem, us in cards.get(device["name"], [])[::2]:
            limits = {
                "mma_share": problem.flops / device["f16_flops"],
                "dram_share": sum(problem.operand_bytes) / device["dram_bytes_per_second"],
            }
            if us > LONG_US[name := max(limits, key=limits.get)]:
                shares[name].append(limits[name] * 1e6 / us)
        if all(shares.values()):
            device |= {name: round(statistics.median(own), 2) for name, own in shares.items()}
            device["sources"] |= dict.fromkeys(shares, SOURCE)
            preset.write_text(json.dumps(device, indent=2) + "\n")


def tma_width(file: Path, *widths: float):
    """Prints, for each `tma_width` of data-centre Blackwell, the other rows' error."""
    cards, usual = by_card(file), architectures.architecture(100)
    target = statistics.geometric_mean(ratios("H100", cards["H100"][::2]))
    for width in widths:
        architectures.architecture.cache_clear()
        with mock.patch.dict(architectures._ARCHITECTURES, {100: usual._replace(tma_width=width)}):
            errors = [
                math.log(ratio / target) ** 2
                for name in ("B200", "GB200", "GB300")
                # A card of another name gets a cost model of its own.
                for card in [cs.get_device(name).model_copy(update={"name": f"{name} {width}"})]
                for ratio in ratios(card, cards[name][::2])
            ]
        print(
            f"{width}: {math.sqrt(statistics.fmean(errors)):.4f} in the root mean square of the log"
        )


ACTIONS = [report, fit, tma_width]
