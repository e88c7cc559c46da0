"""The benchmark runner, and that docs/figures.md says what the stored results do."""

import importlib

import pytest
from manual.pages import example
from support import ROOT

from benchmarks.__main__ import cases, main

FIGURES = (ROOT / "docs/figures.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "case",
    [
        *("matmul", "cublas", "layouts", "dispatch", "inductor", "dsl", "cache_aware", "gb10"),
        "split_k",
        *(pytest.param(name, marks=pytest.mark.adapters) for name in ("autotune", "moe", "orders")),
    ],
)
def test_a_published_table_is_what_its_case_prints(capsys, case):
    assert main([case]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert len(rows) > 3
    assert [row for row in rows if row not in FIGURES] == []


@pytest.mark.adapters
@pytest.mark.parametrize("case", cases())
def test_every_case_loads_and_explains_its_actions(capsys, case):
    with pytest.raises(SystemExit, match="0"):
        main([case, "--help"])
    actions = importlib.import_module(f"benchmarks.{case}").ACTIONS
    assert all(action.__doc__ for action in actions)


def test_the_pages_commands(capsys):
    listing, table, explaining = (
        line.partition("#")[0].split()[3:]
        for line in example("docs/figures.md", "python -m benchmarks").splitlines()
    )
    assert (main(listing), main(table)) == (0, 0)
    with pytest.raises(SystemExit, match="0"):
        main(explaining)
    assert "Builds and times the picks" in capsys.readouterr().out


def test_a_missing_case_or_file_is_named(capsys):
    assert main(["cublass"]) == "There is no case 'cublass'."
    assert "cublas " in capsys.readouterr().out
    assert "Cannot read none.jsonl" in main(["cublas", "report", "none.jsonl"])


def test_the_published_sweep_is_what_its_case_prints(capsys):
    assert main(["native_sweep"]) == 0
    assert capsys.readouterr().out.strip() in FIGURES
