"""Every command that takes a shape takes the whole problem, and says which problem it answered."""

import csv
import json
from pathlib import Path

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._cli.problem_flags import OPERAND_FLAGS

SHAPE = "256 512 1024"
FLAGS = "--dtype e4m3 --scaling block --residual --alignment 4 --alignment-c 2"
FIELDS = {"dtype_a": "e4m3", "dtype_b": "e4m3", "dtype_c": "bf16", "scaling": "block"}
FIELDS |= {"residual": True, "alignment_a": 4, "alignment_b": 4, "alignment_c": 2}


def test_every_field_of_a_problem_has_a_flag():
    without = cs.GemmProblem.model_fields.keys() - OPERAND_FLAGS.keys()
    assert without == {"m", "n", "k", "batch", "layout_a", "layout_b", "layout_c"}


@pytest.mark.parametrize("command", ["map Identity1", "verify Identity1", "show Identity1"])
def test_a_schedule_is_of_the_problem_that_the_flags_give(cli, command):
    words = f"{command} {SHAPE} {FLAGS}".split()
    assert cli(*words)[1].splitlines()[0] == (
        "256 x 512 x 1024, e4m3 x e4m3 = bf16, block scales, residual, "
        "A aligned to 4, B aligned to 4, C aligned to 2"
    )
    answer = json.loads(cli(*words, "--json")[1])
    problem = (answer[0] if isinstance(answer, list) else answer)["problem"]
    assert cs.GemmProblem(**problem) == cs.GemmProblem(m=256, n=512, k=1024, **FIELDS)


@pytest.mark.parametrize("command", ["choose", "recommend"])
@pytest.mark.parametrize("problem", [SHAPE, "--shapes s.csv --csv out.csv"])
def test_a_prediction_is_for_that_problem(cli, command, problem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.csv").write_text("m,n,k\n256,512,1024\n")
    words = f"{command} {problem} --dtype e4m3 --fast-accum".split()
    assert "e4m3 x e4m3 = bf16, fast accumulation" in cli(*words)[1]
    answer = json.loads(cli(*words, "--json")[1])
    assert answer.get("shapes", [answer])[0]["problem"]["fast_accum"]
    if "--csv" in words:
        (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
        assert (row["dtype_a"], row["dtype_c"]) == ("e4m3", "bf16")
