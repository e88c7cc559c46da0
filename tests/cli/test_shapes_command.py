import csv
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import cutlass_swizzle as cs

MODEL = dict(
    model_type="mixtral",
    hidden_size=512,
    intermediate_size=1024,
    num_hidden_layers=2,
    num_attention_heads=8,
    num_key_value_heads=2,
    num_local_experts=8,
    num_experts_per_tok=2,
    vocab_size=2048,
    torch_dtype="bfloat16",
)
SIZES = st.integers(1, 2**31 - 1)
GROUPS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 2)), min_size=1, max_size=6).filter(
    lambda groups: any(m for m, _ in groups)
)
SHAPES = st.builds(
    lambda size, rest: size | rest,
    st.fixed_dictionaries(dict(m=SIZES, n=SIZES, batch=SIZES))
    | GROUPS.map(lambda groups: dict(zip("mn", zip(*groups, strict=True), strict=True))),
    st.fixed_dictionaries(
        dict(
            k=SIZES,
            name=st.text("=+-@'#\", \t\ré1", max_size=5),
            weight=st.floats(0, 1e29, exclude_min=True),
            dtype=st.sampled_from(["bf16", "e4m3"]),
            dtype_c=st.sampled_from([None, "f32"]),
            residual=st.booleans(),
            alignment_a=st.sampled_from([None, 2]),
            layout=st.sampled_from(["rcr", "ccc"]),
        )
    ),
)


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "config.json").write_text(json.dumps(MODEL))
    return path


def meaning(path):
    types = {"dtype", "dtype_a", "dtype_b", "dtype_c"}
    return [
        (name, weight, problem.dtypes, problem.model_dump(exclude=types))
        for problem, weight, name, _ in cs.read_shapes(path)
    ]


@given(st.lists(SHAPES, min_size=1, max_size=3), st.booleans())
@example([dict(name="''=", m=1, n=1, k=1)], True)
@example([dict(name="a\r=1+1", m=1, n=1, k=1)], False)
def test_the_output_reads_back_without_loss(cli, tmp_path, shapes, as_json):
    (source := tmp_path / "in.json").write_text(json.dumps(shapes))
    code, text, error = cli("shapes", source, *["--json"] * as_json)
    (copy := tmp_path / "out").write_bytes(text.encode())
    assert (code, error) == (0, "")
    assert meaning(copy) == meaning(source)


def test_names_stay_text_in_a_spreadsheet_and_in_any_locale(tmp_path):
    (path := tmp_path / "s.csv").write_text("name,m,n,k\n=é(),1,2,3", encoding="utf-8")
    command = [sys.executable, "-m", "cutlass_swizzle", "shapes", path]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.stdout.decode().splitlines()[1].startswith("'=é(),1,2,3,1,1,f16,f16,f16,")


def test_every_size_is_a_number_so_that_rows_add_up(cli, model):
    rows = csv.DictReader(io.StringIO(cli("shapes", model, "--tp", 2, "--tokens", "1,5")[1]))
    assert [
        tuple(int(row[name]) for name in ("m", "n", "k", "batch", "launch", "groups"))
        for row in rows
        if row["name"] == "experts.down_proj"
    ] == [(1, 512, 512, 2, 2, 8), (2, 512, 512, 2, 4, 8), (1, 512, 512, 6, 4, 8)]


@pytest.mark.filterwarnings("always::cutlass_swizzle.InputWarning")
def test_recommend_takes_a_model_or_its_table(cli, model, tmp_path):
    serving = ("--tp", 2, "--tokens", "1,5")
    (table := tmp_path / "table.csv").write_text(cli("shapes", model, *serving)[1])
    code, direct, _ = cli("recommend", "--shapes", model, *serving, "--json")
    assert (code, direct) == (0, cli("recommend", "--shapes", table, "--json")[1])
    left_out = [each["name"] for each in json.loads(direct)["left_out"]]
    assert left_out == ["experts.gate_up_proj", "experts.down_proj"]


def test_choose_keeps_the_experts_grouped(cli, model):
    code, text, _ = cli("choose", "--shapes", model, "--tokens", 5, "--json")
    (pick,) = (each for each in json.loads(text)["shapes"] if each["name"] == "experts.down_proj")
    experts = cs.GroupedProblem(m=[2, 2, 1, 1, 1, 1, 1, 1], n=512, k=1024, dtype="bf16")
    assert (code, pick["m"], pick["batch"]) == (0, 2, 8)
    assert pick["seconds"] == pytest.approx(cs.choose(experts, device="H100")[0].seconds)


def test_tp_and_tokens_need_a_model(cli, tmp_path):
    (path := tmp_path / "s.csv").write_text("m,n,k\n1,2,3")
    for words, cause in (
        (("shapes", path, "--tp", 2), "is for a model's config.json"),
        (("recommend", 8, 8, 8, "--tokens", 2), "need --shapes"),
    ):
        code, text, error = cli(*words)
        assert (code, text) == (2, "")
        assert cause in error
