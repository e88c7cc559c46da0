"""The manual's examples that need a GPU, on the stand-in."""

import json
import shlex
from pathlib import Path

import pytest
from manual.pages import commands, example

import cutlass_swizzle as cs
from cutlass_swizzle._cli.synopses import SYNOPSES


def run_each(cli, lines):
    for line in lines:
        code, _, error = cli(*shlex.split(line, comments=True)[1:])
        assert (code, error) == (0, ""), line


def test_the_commands_that_measure(card, cli):
    Path("layers.csv").write_text("m,n,k\n512,4096,4096\n")
    Path("mine.json").write_text(json.dumps([{"tile": [128, 128, 64]}]))
    run_each(cli, example("docs/measuring.md", "--build-only").splitlines())
    assert {"Adaptive", "cuBLAS"} < set(card.timed)


def test_measuring_in_python(card):
    exec(example("docs/measuring.md", "cs.profile("), names := {})
    assert len(names["record"].timings()) == 2 and names["record"].peer_seconds


@pytest.mark.slow
def test_a_new_card_is_calibrated(card, cli):
    ((_, figures),) = commands(example("docs/how-to/new-card.md", "cat card.json"))
    Path("card.json").write_text(figures)
    device = cs.get_device("card.json")
    same = device.model_dump(include={"name", "sm_count", "l2_bytes"})
    measured = card.card().model_copy(update=same)
    card.card = lambda: measured
    run_each(cli, example("docs/how-to/new-card.md", "--sweep").splitlines())
    assert cs.choose({"m": 4096, "n": 4096, "k": 4096}, device="calibrated.json").error_band


@pytest.mark.slow
def test_the_examples_that_help_shows(card, cli):
    for name in ("profile", "calibrate"):
        run_each(cli, (f"cutlass-swizzle {name} {each}" for each in SYNOPSES[name].examples))
    assert cs.get_device("card.json").calibration
