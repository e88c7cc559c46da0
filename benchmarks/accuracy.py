"""How well the model picks among measured kernels. It needs no GPU, and takes a few minutes.

    python accuracy.py            prints the tables of docs/figures.md
    python accuracy.py --write    also fits to everything, and rewrites the two Hopper presets

Shapes are cut into 2 parts and tiles into 4. Each timing is predicted by one of 8 fits, which
starts from the nominal constants, and sees neither that timing's shape nor its tile.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
from recordings import all_sets

import cutlass_swizzle as cs
from cutlass_swizzle._cost.fit import Constants, fitted, folds_of, seconds_of
from cutlass_swizzle._hardware import constants as nominal
from cutlass_swizzle._profiler.fit_data import FitData

SHAPE_FOLDS, TILE_FOLDS = 2, 4
ANCHOR, CARDS_ANCHOR = 0.05, 0.2
CARDS = ("H100", "H200")
CONTENDERS = 1.4
PRESETS = Path(nominal.__file__).parent / "presets"


def gather():
    """All the evidence; and for each pipeline, the set that each timing is from."""
    evidence, labels, kinds = FitData(), {}, {}
    for card, name, records in all_sets():
        evidence.kinds = kinds.setdefault(card, set())
        evidence.add(records, cs.get_device(card))
        for pipeline, timed in evidence.timed().items():
            own = labels.setdefault(pipeline, [])
            own += [f"{card} {name}"] * (len(timed.values) - len(own))
    assert not evidence.left_out, evidence.left_out
    return evidence.timed(), evidence.counted(), {k: np.array(v) for k, v in labels.items()}, kinds


def start(traffic, pipelines):
    """A 2.x kernel skips its loads past the edge."""
    own = {"multistage": {"overhang_rate": 1e12}}
    return Constants(traffic, {p: nominal.PipelineConstants(**own.get(p, {})) for p in pipelines})


def on_card(measured, card):
    return np.flatnonzero(measured.card.bandwidth == cs.get_device(card).dram_bytes_per_second)


def constants_by_card(timed, counted):
    """Both cards together, and then each from there."""
    both = fitted(timed, counted, start(nominal.TrafficConstants(), timed), ANCHOR)
    by_card = {}
    for card in CARDS:
        own = {name: it.some(on_card(it, card)) for name, it in timed.items()}
        by_card[card] = fitted(own, counted.some(on_card(counted, card)), both, CARDS_ANCHOR)
    return by_card


def held_out(timed, counted):
    """For each pipeline, every timing's prediction."""
    everything = [*timed.values(), counted]
    *folds, (counts_shape, counts_tile) = folds_of(everything, SHAPE_FOLDS, TILE_FOLDS)
    predicted = {name: np.empty(len(each.values)) for name, each in timed.items()}
    for out_shape, out_tile in itertools.product(range(SHAPE_FOLDS), range(TILE_FOLDS)):
        seen = {
            name: each.some(np.flatnonzero((shape != out_shape) & (tile != out_tile)))
            for (name, each), (shape, tile) in zip(timed.items(), folds, strict=True)
        }
        is_seen = (counts_shape != out_shape) & (counts_tile != out_tile)
        for card, constants in constants_by_card(
            seen, counted.some(np.flatnonzero(is_seen))
        ).items():
            for (name, each), (shape, tile) in zip(timed.items(), folds, strict=True):
                trials = np.flatnonzero((shape == out_shape) & (tile == out_tile))
                if len(trials := np.intersect1d(trials, on_card(each, card))):
                    predicted[name][trials] = seconds_of(each.some(trials), constants, name)
    return predicted


def groups(keys):
    by_key = np.argsort(keys, kind="stable")
    return np.split(by_key, np.flatnonzero(np.diff(keys[by_key])) + 1)


def geomean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def losses(timed, predicted, keys, first):
    """For each group of rivals, the best time among the first picks, over the fastest."""
    return [
        timed.values[rivals[np.argsort(predicted[rivals], kind="stable")[:first]]].min()
        / timed.values[rivals].min()
        for rivals in groups(keys)
    ]


def errors(timed, predicted):
    return np.quantile(np.abs(predicted / timed.values - 1)[timed.behind <= CONTENDERS], (0.5, 0.9))


def row(name, timed, predicted):
    first, four = (losses(timed, predicted, timed.contest, count) for count in (1, 4))
    orders = [
        geomean(losses(timed.some(own), predicted[own], timed.contest[own], 1))
        for own in groups(timed.kernel)
        if len(own) > len(set(timed.contest[own])) >= 10
    ]
    median, large = errors(timed, predicted)
    cells = [
        name,
        len(first),
        round(len(predicted) / len(first)),
        f"{geomean(first):.3f} ({max(first):.2f})",
        f"{geomean(four):.3f}",
        f"{geomean(orders):.3f} ({max(orders):.3f})" if orders else "",
        f"{median:.1%}, {large:.1%}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def report(timed, predicted, labels, pipeline):
    for name in dict.fromkeys(labels):
        own = np.flatnonzero(labels == name)
        print(row(f"{name}, {pipeline}", timed.some(own), predicted[own]), flush=True)


def write_presets(timed, counted, kinds, predicted):
    timings = sum(len(each.values) for each in timed.values())
    for card, constants in constants_by_card(timed, counted).items():
        pipelines = {}
        for name, each in timed.items():
            own = on_card(each, card)
            median, large = errors(each.some(own), predicted[name][own]).round(3).tolist()
            pipelines[name] = nominal.Pipeline(
                constants=constants.pipelines[name], median_error=median, large_error=large
            )
        calibration = nominal.Calibration(
            traffic=constants.traffic,
            pipelines=pipelines,
            measured=sorted(set().union(*kinds.values())),
        )
        file = PRESETS / f"{card.lower()}.json"
        device = json.loads(file.read_text())
        device["calibration"] = calibration.model_dump(exclude={"time"})
        device["sources"]["calibration"] = (
            f"Fitted to {timings:,} timings and {len(counted.values):,} DRAM counts of an H100 and "
            "an H200, and then to this card's alone."
        )
        file.write_text(json.dumps(device, indent=2) + "\n")


def main():
    timed, counted, labels, kinds = gather()
    predicted = held_out(timed, counted)
    print("| set | shapes | rivals | first pick | best of four | order alone | time's error |")
    print("|---|---|---|---|---|---|---|")
    for pipeline, own in timed.items():
        report(own, predicted[pipeline], labels[pipeline], pipeline)
    if "--write" in sys.argv:
        write_presets(timed, counted, kinds, predicted)


if __name__ == "__main__":
    main()
