"""The benchmarks that measure through `profile`, on the stand-in GPU."""

import json
from pathlib import Path

from support import TESTS

import cutlass_swizzle as cs
from benchmarks import cache_aware, orders
from benchmarks.__main__ import main

DATA = TESTS / "data"


def first_records(name, count):
    records = cs.read_profile(DATA / f"{name}.jsonl.gz")[:count]
    Path("stored.jsonl").write_text("\n".join(record.model_dump_json() for record in records))
    return records


def test_a_fitted_set_is_measured_again_in_the_fits_mode(card):
    (stored,) = first_records("h100_fp8", 1)
    assert main(["accuracy", "run", "stored.jsonl", "out.jsonl", "--fields", '{"m": 24}']) == 0
    (record,) = cs.read_profile("out.jsonl")
    assert (record.mode, record.problem.m, record.problem.n) == ("burst", 24, stored.problem.n)
    assert {each.config for each in record.timings()} == {each.config for each in stored.timings()}


def test_a_plan_is_timed_beside_cublas(card, capsys):
    configs = [{"tile": [128, width, 64]} for width in (64, 128)]
    plan = [[{"m": m, "n": 512, "k": 512}, *configs] for m in (1, 128, 1024)]
    Path("plan.json").write_text(json.dumps(plan))
    card.seconds = lambda _, built: 1e-6 * (built.config.tile[1] if built.config else 32)
    assert main(["cublas", "run", "plan.json", "out.jsonl"]) == 0
    assert "| All | 3 | 2.000 (2.00) | 4.000 (4.00) | 0.500 (0.50) |" in capsys.readouterr().out


def test_cache_aware_is_scored_against_the_stock_order_that_won(card, capsys, monkeypatch):
    first_records("cache_aware", 2)
    monkeypatch.setattr(cache_aware, "STORED", "stored.jsonl")
    card.seconds = lambda _, built: {"Sm90AlongN4": 1e-5, "CacheAware": 3e-5}.get(
        built.functor, 2e-5
    )
    assert main(["cache_aware", "run", "out.jsonl"]) == 0
    assert "| 3.000 (3.00) | 2 | 2.000 (2.00) | 2.000 (2.00) | 1.000" in capsys.readouterr().out


def test_the_stored_orders_are_measured_again(card, monkeypatch):
    (stored,) = first_records("h200_held_out", 1)
    monkeypatch.setattr(orders, "STORED", "stored.jsonl")
    assert main(["orders", "run", "out.jsonl"]) == 0
    (record,) = cs.read_profile("out.jsonl")
    assert (record.mode, record.kernel) == ("graph", stored.kernel)
    assert orders.values(record).keys() == orders.values(stored).keys()
