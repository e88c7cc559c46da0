"""How well the model picks among measured kernels; and the fit of the presets' constants.

Shapes are cut into 2 parts and tiles into 4. Each timing is predicted by one of 8 fits, which
starts from the nominal constants, and sees neither that timing's shape nor its tile.
"""

import itertools
import json
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._hardware import constants as nominal
from cutlass_swizzle._perf.fit import Constants, fitted, folds_of, seconds_of, with_merging_refitted
from cutlass_swizzle._profiler.fit_data import FitData

from ._common import DATA, mean_and_worst, print_table, profile_each
from ._recordings import MODE, all_sets

SHAPE_FOLDS, TILE_FOLDS = 2, 4
ANCHOR, CARDS_ANCHOR, MERGING_ANCHOR = 0.05, 0.2, 0.1
CARDS = ("H100", "H200")
CONTENDERS = 1.4
# Words in the kinds that other cases measure.
FITTED_ELSEWHERE = "native", "_moe", "parallel", "layouts"
PRESETS = Path(nominal.__file__).parent / "presets"


def gather():
    """All the measurements; and for each pipeline, the set that each timing is from."""
    data, labels, kinds = FitData(), {}, {}
    for card, name, records in all_sets():
        data.kinds = kinds.setdefault(card, set())
        data.add(records, cs.get_device(card))
        for pipeline, timed in data.timed().items():
            own = labels.setdefault(pipeline, [])
            own += [f"{card} {name}"] * (len(timed.values) - len(own))
    assert not data.left_out, data.left_out
    return data.timed(), data.counted(), {k: np.array(v) for k, v in labels.items()}, kinds


def start(traffic, pipelines):
    """A 2.x kernel skips its loads past the edge."""
    own = {"multistage": {"out_of_bounds_rate": 1e12}}
    return Constants(traffic, {p: nominal.PipelineConstants(**own.get(p, {})) for p in pipelines})


def on_card(measured, card):
    return np.flatnonzero(measured.card.bandwidth == cs.get_device(card).dram_bytes_per_second)


def narrow_orders():
    """The H200's times of the stock orders in an unclustered 128x64 tile."""
    data = FitData()
    data.add(cs.read_profile(DATA / "narrow_orders.jsonl.gz"), cs.get_device("H200"))
    return data.timed()["tma"]


def constants_by_card(timed, counted, narrow):
    """Both cards together, and then each from there."""
    both = fitted(timed, counted, start(nominal.TrafficConstants(), timed), ANCHOR)
    by_card = {}
    for card in CARDS:
        own = {name: it.some(on_card(it, card)) for name, it in timed.items()}
        by_card[card] = fitted(own, counted.some(on_card(counted, card)), both, CARDS_ANCHOR)
        if card == "H200" and narrow is not None:
            by_card[card] = with_merging_refitted(
                by_card[card], own["tma"], narrow, "tma", MERGING_ANCHOR
            )
    return by_card


def held_out(timed, counted):
    """For each pipeline, every timing's prediction."""
    everything = [*timed.values(), counted]
    *folds, (counts_shape, counts_tile) = folds_of(everything, SHAPE_FOLDS, TILE_FOLDS)
    # Its shapes are in no other set, but its tile is.
    narrow, cta = narrow_orders(), timed["tma"].launches.cta
    is_its_tile = (cta.tile_m == 128) & (cta.tile_n == 64) & (cta.tile_k == 64)
    its_folds = set(folds[list(timed).index("tma")][1][is_its_tile])
    predicted = {name: np.empty(len(each.values)) for name, each in timed.items()}
    for out_shape, out_tile in itertools.product(range(SHAPE_FOLDS), range(TILE_FOLDS)):
        seen = {
            name: each.some(np.flatnonzero((shape != out_shape) & (tile != out_tile)))
            for (name, each), (shape, tile) in zip(timed.items(), folds, strict=True)
        }
        is_seen = (counts_shape != out_shape) & (counts_tile != out_tile)
        orders = None if out_tile in its_folds else narrow
        for card, constants in constants_by_card(
            seen, counted.some(np.flatnonzero(is_seen)), orders
        ).items():
            for (name, each), (shape, tile) in zip(timed.items(), folds, strict=True):
                trials = np.flatnonzero((shape == out_shape) & (tile == out_tile))
                if len(trials := np.intersect1d(trials, on_card(each, card))):
                    predicted[name][trials] = seconds_of(each.some(trials), constants, name)
    return predicted


def groups(keys):
    by_key = np.argsort(keys, kind="stable")
    return np.split(by_key, np.flatnonzero(np.diff(keys[by_key])) + 1)


def losses(timed, predicted, keys, first):
    """For each group of candidates, the best time among the first picks, over the fastest."""
    return [
        timed.values[candidates[np.argsort(predicted[candidates], kind="stable")[:first]]].min()
        / timed.values[candidates].min()
        for candidates in groups(keys)
    ]


def errors(timed, predicted):
    return np.quantile(np.abs(predicted / timed.values - 1)[timed.behind <= CONTENDERS], (0.5, 0.9))


def row(name, timed, predicted):
    first, four = (losses(timed, predicted, timed.case, count) for count in (1, 4))
    orders = [
        geometric_mean(losses(timed.some(own), predicted[own], timed.case[own], 1))
        for own in groups(timed.kernel)
        if len(own) > len(set(timed.case[own])) >= 10
    ]
    median, large = errors(timed, predicted)
    return [
        name,
        len(first),
        round(len(predicted) / len(first)),
        mean_and_worst(first),
        f"{geometric_mean(four):.3f}",
        mean_and_worst(orders, 3) if orders else "",
        f"{median:.1%}, {large:.1%}",
    ]


def rows(timed, predicted, labels):
    for pipeline, each in timed.items():
        for name in dict.fromkeys(labels[pipeline]):
            own = np.flatnonzero(labels[pipeline] == name)
            yield row(f"{name}, {pipeline}", each.some(own), predicted[pipeline][own])


def write_presets(timed, counted, kinds, predicted):
    timings = sum(len(each.values) for each in timed.values())
    for card, constants in constants_by_card(timed, counted, narrow_orders()).items():
        before = cs.get_device(card).calibration
        pipelines = dict(before.pipelines)  # `native_fit` and `moe_fit` write their own
        for name, each in timed.items():
            own = on_card(each, card)
            median, large = errors(each.some(own), predicted[name][own]).round(3).tolist()
            refitted = dict(
                constants=constants.pipelines[name], median_error=median, large_error=large
            )
            pipelines[name] = pipelines[name].model_copy(update=refitted)
        calibration = nominal.Calibration(
            traffic=constants.traffic,
            pipelines=pipelines,
            measured=sorted(
                {
                    it for it in before.measured if any(word in it for word in FITTED_ELSEWHERE)
                }.union(*kinds.values())
            ),
        )
        file = PRESETS / f"{card.lower()}.json"
        device = json.loads(file.read_text())
        device["calibration"] = calibration.model_dump()
        device["sources"]["calibration"] = (
            f"Fitted to {timings:,} timings and {len(counted.values):,} DRAM counts of an H100 and "
            "an H200, and then to this card's alone."
        )
        file.write_text(json.dumps(device, indent=2) + "\n")


def report(*, write=False):
    """Prints the table in five minutes, with no GPU. --write also refits the Hopper presets,
    after which `graph_fit fit` has to be run.
    """
    timed, counted, labels, kinds = gather()
    predicted = held_out(timed, counted)
    headings = ["Set", "Shapes", "Candidates", "First pick", "Best of four", "Order alone"]
    print_table([*headings, "Time's error"], rows(timed, predicted, labels))
    if write:
        write_presets(timed, counted, kinds, predicted)


def run(source: Path, output: Path, *, mode=MODE, every: int = 1, fields: json.loads = "{}"):
    """Measures the problems and kernels of a results file, such as tests/data/h100_fp8.jsonl.gz,
    again. --every 4 takes each fourth problem, and --fields '{"fast_accum": false}' edits all.
    """
    cases = {"dram": [], mode: []}
    for record in cs.read_profile(source)[::every]:
        problem = type(record.problem)(**record.problem.model_dump() | fields)
        picks = cs.choose(problem, among=[timing.config for timing in record.timings()])
        cases["dram" if record.mode == "dram" else mode].append(
            (problem, [p.config for p in picks])
        )
    for kind, own in cases.items():
        if own:
            profile_each(own, output, mode=mode, dram=kind == "dram")


ACTIONS = [report, run]
