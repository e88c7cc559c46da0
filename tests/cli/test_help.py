import json
import re
import shlex
from pathlib import Path

import pytest

from cutlass_swizzle._cli.synopses import SYNOPSES

MODEL = {
    "model_type": "llama",
    "hidden_size": 512,
    "intermediate_size": 1024,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "vocab_size": 2048,
    "torch_dtype": "bfloat16",
}
KERNEL = """
@triton.jit
def matmul(num_pid_m, num_pid_n, GROUP_M: tl.constexpr = 4):
    i, j = tl.program_id(0) // num_pid_n, tl.program_id(0) % num_pid_n
    pid_m, pid_n = tl.swizzle2d(i, j, num_pid_m, num_pid_n, GROUP_M)
"""


def examples(cli, name):
    lines = cli(name, "--help")[1].partition("\nexamples:\n")[2].splitlines()
    assert lines and all(line.startswith(f"  cutlass-swizzle {name}") for line in lines)
    return [shlex.split(line)[1:] for line in lines]


@pytest.mark.parametrize("name", sorted(SYNOPSES.keys() - {"profile", "calibrate"}))
def test_the_examples_that_help_shows_run(cli, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.json").write_text(json.dumps(MODEL))
    Path("kernel.py").write_text(KERNEL)
    for words in examples(cli, name):
        code, _, error = cli(*words)
        assert (code, error) == (0, ""), words


@pytest.mark.parametrize("name", SYNOPSES)
def test_help_explains_every_argument_and_fits_a_terminal(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli(name, "--help")[1]
    assert max(map(len, text.splitlines())) <= 80
    arguments = re.findall(r"^  \S.*(?:\n   .*)*", text.partition("\nexamples:")[0], re.M)
    assert [each for each in arguments if "  " not in each.strip()] == []


def test_a_mistake_is_not_buried_under_every_flag(cli):
    code, _, error = cli("show", "Identity1", 128, 128, "x")
    assert code == 2 and len(error.splitlines()) == 2


def test_the_overview_lists_every_command_once_under_its_job(cli):
    code, text, _ = cli("--help")
    listed = re.findall(r"^  ([a-z]+)  +\S", text, re.M)
    assert (code, sorted(listed)) == (0, sorted(SYNOPSES))
    assert max(map(len, text.splitlines())) <= 80
    assert cli() == (2, "", text)
