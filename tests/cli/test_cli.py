import json
import shlex
import subprocess
import sys

import pytest
from support import unshortened

import cutlass_swizzle as cs
from cutlass_swizzle.testing import isolated_registry


@pytest.mark.parametrize(
    ("line", "path", "value"),
    [
        ("list --kernel strided_dgrad", [1, "name"], "StridedDgradIdentity4"),
        ("list streamk", [0, "kernels"], ["gemm_universal"]),
        ("plugins", [0, "distribution"], "cutlass-swizzle-locality"),
        ("map Identity8 128 1152 64", ["idle_blocks"], 7),
        ("map Identity1 --tile 64 64 32 128 64 8", ["work", 1], [1, 1, 0, 0, 0, 8]),
        ("map Identity1 256 384 8 --layout rcc", ["work", 1], [1, 0, 1, 0, 0, 8]),
        ("map Identity2 512 512 64 --block 3,1", ["runs", 0, "n"], 3),
        ("map Identity2 512 512 64 --blocks-for 1,3", ["blocks"], [[3, 1, 0]]),
        ("map Identity8 2000000000 2000000 64 --limit 0", ["work"], []),
        ("map StridedDgradIdentity1 --conv 1,8,8,8,8,1,1 --operator dgrad --stride 2", ["runs"], 1),
        ("map Identity1 --conv 2,8,8,8,8,8,1,1,1", ["tiles"], [8, 1]),
        ("map Sm90AlongN1 128,0,96 128 64,64,8", ["work", 1], [1, 0, 0, 2, 0, 8]),
        ("map Sm90AlongN1 96, 128 64", ["groups"], 1),
        ("map ProblemVisitor 512,0,96 256 64 --threadblock-count 3", ["grid"], [3, 1, 1]),
        ("map Sm90AlongN1 128 128 256 --decomposition split_k --split-k 2", ["runs"], 2),
        ("map Sm100AlongN3 512 768 64 --cluster 2x1 --two-sm", ["grid"], [12, 2, 1]),
        ("map GroupedM2 128,200 256 64 --kernel triton --per-expert", ["work", 1, 2], 1),
        ("verify Sm90AlongM2 136,160 384 64 --cluster 2x1 --cutlass 4.2 --execute", ["ok"], True),
        ("verify Sm90AlongM2 136,160 384 64 --cluster 2x1 --no-host-shapes", ["ok"], True),
        ("verify StreamK 300 300 900 --execute --dtype cf32 --alpha 1+2j", ["executed"], True),
        ("emit SnakeM8 triton", ["target"], "triton"),
        ("emit Sm90AlongM2", ["target"], "cutlass3"),
        ("show Identity2 256 256 8", [0, "start"], [[0, 1], [2, 3]]),
        ("layout (2,2):(2,1)", ["offsets"], [[0, 1], [2, 3]]),
        ("recommend 512 512 32768", ["ranking", 0, "functor"], "StreamK"),
    ],
)
def test_every_command_as_json_and_as_text(cli, line, path, value):
    code, out, error = cli(*line.split(), "--json")
    assert (code, error) == (0, "")
    found = json.loads(out)
    for key in path:
        found = found[key]
    assert found == value
    code, text, error = cli(*line.split())
    assert (code, error) == (0, "")
    assert text.strip() not in ("", out.strip())


def test_a_failed_verification_exits_with_1(cli):
    assert cli("verify", "Identity1", 128, 8_960_000, 64)[0] == 1
    with isolated_registry():
        cs.register(unshortened)
        code, out, _ = cli("verify", "Unshortened", 1152, 1152, 64, "--execute", "--json")
    assert code == 1
    assert {f["kind"] for f in json.loads(out)["findings"]} == {"out_of_range", "missed", "product"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("map Identity8 0 1 1", "m = 0"),
        ("map Identity8 -5 1 1", "m = -5"),
        ("map Identity8 1.5 1 1", "'1.5'"),
        ("map Identity8", "M N K"),
        ("map Idntity8 1 1 1", "Did you mean Identity8"),
        ("map Identity8 1 1 1 --tile 128", "tile"),
        ("map Identity8 1 1 1 --block 9", "outside the grid"),
        ("map Identity8 1 1 1 --layout xyz", "three letters"),
        ("map Identity8 1 1 1 --stride 2", "stride"),
        ("map Identity8 2000000000 2000000 64 --json", "--limit"),
        ("verify Identity8 1 1 1 --alpha 2", "--execute"),
        ("verify Identity8 1 1 1 --device none.json", "none.json"),
        ("emit Identity8 cutlass3", "ignore"),
        ("emit SnakeM8 -o no/such/folder.h", "no/such"),
        ("show Identity8 1 1 1 -o x.gif", ".png or .svg"),
        ("show Identity8 1 1 1 -o x.png --wave 3", "no wave 3"),
        ("show Identity8 999999 999999 1", "limit"),
        ("layout RowMajor --extent=4", "extent"),
        ("layout RowMajor --vectorize=3", "must divide"),
        ("recommend --shapes none.csv", "none.csv"),
        ("recommend 1 1 1 --among ''", "empty"),
        ("list Identity1 --kernel bogus", "Unknown kernel family 'bogus'"),
        ("show Identity1 256 256 8 --wave 99", "--wave has no effect without -o"),
        ("map Identity1 256 256 8 --blocks-for 0,0 --limit 0", "--limit has no effect"),
        ("layout RowMajor --dtype f32", "--dtype has no effect"),
        ("layout RowMajor --json --output-shape 4", "--output-shape has no effect"),
        ("dispatch --read t.json --residual", "--residual has no effect"),
        ("emit SnakeM8 triton --target cutlass3", "not allowed with"),
        ("emit SnakeM8 cutlass3 -o order.py", "is C++"),
        ("emit SnakeM8 triton -o order.h", "is Python"),
        ("map Identity1 8 8 8 --scaling block", "needs an operand in e4m3"),
        ("map Identity1 8 8 8 --alignment 0", "alignment_a = 0"),
        ("map Identity1 --conv 1,8,8,8,8,1,1 --residual", "residual"),
        ("choose 2147483647 2147483647 2147483647", "limit"),
        ("calibrate none.jsonl -o x.json", "none.jsonl"),
    ],
)
def test_bad_input_exits_with_2(cli, line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, error = cli(*shlex.split(line))
    assert (code, out) == (2, "")
    assert cause in error


def test_a_reader_that_leaves_causes_no_traceback():
    command = f"{shlex.quote(sys.executable)} -m cutlass_swizzle map Identity1 99999 99999 8 --json"
    done = subprocess.run(f"{command} | head -1", shell=True, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ('{"work": [\n', "")


def test_a_thousands_separator_is_not_taken_for_groups(cli):
    code, _, error = cli("map", "Sm90AlongN1", "4,096", "4096", "4096")
    assert (code, "Write 4096" in error) == (2, True)


def test_one_functor_is_described_for_one_family(cli):
    out = cli("list", "Identity1", "--kernel", "sm90")[1]
    assert out.splitlines()[-1].split()[:2] == ["sm90", "no:"] and "triton" not in out


def test_orders_are_shown_in_a_kernel_that_takes_them_all(cli):
    out = cli("show", "SnakeM2,Sm90AlongN1", 256, 256, 64)[1]
    assert "SnakeM2 in sm90" in out and "Sm90AlongN1 in sm90" in out


def test_a_faulty_order_is_shown_with_no_prediction(cli):
    with isolated_registry():
        cs.register(unshortened)
        out = cli("show", "Unshortened", 1152, 1152, 64)[1]
    assert "fails verification" in out and "Predicted" not in out


def test_two_files_orders_of_one_name_are_told_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.py").write_text("def order(i, rows, cols): return divmod(i, cols)")
    (tmp_path / "new.py").write_text("def order(i, rows, cols): return i % rows, i // rows")
    _, out, error = cli(
        "recommend", 512, 8192, 64, "--among", "old.py:order,new.py:order", "--json"
    )
    assert {each["functor"] for each in json.loads(out)["ranking"]} == {"order", "new.py:order"}
    assert error == ""
