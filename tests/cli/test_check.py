import json
import re
import shlex
from pathlib import Path

import pytest
from kernel_texts import BANDS, FIRST_LINE, RIGHT, ROW_MAJOR, UNSHORTENED, inside, kernel
from seeing_orders import PADDED

import cutlass_swizzle as cs

ELEMENTWISE = "@triton.jit\ndef add(x, B: tl.constexpr):\n    at = tl.program_id(0) * B\n"
SNAKE = """
import cutlass_swizzle as cs

def snake(i, rows, cols):
    m, n = divmod(i, cols)
    return m, cs.where(m % 2, cols - 1 - n, n)

doubled = cs.tile_order(lambda i, rows, cols: (0, i % cols), name="Doubled")
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(cli):
    def run(text, *words):
        Path("k.py").write_text(text)
        code, out, _ = cli("check", "k.py", "--limit", 12, "--json", *words)
        return code, {each["kernel"]: each["status"] for each in json.loads(out)["results"]}

    return run


def test_a_right_kernel_is_proved_in_full(cli):
    Path("k.py").write_text(kernel(ROW_MAJOR, before="raise SystemExit") + ELEMENTWISE)
    code, out, _ = cli("check", "k.py")
    assert code == 0 and "4,096 x 4,096" in out and "1 partial, 1 skipped" in out


def test_a_fault_is_drawn_and_can_be_reproduced(cli):
    Path("my k.py").write_text(kernel(UNSHORTENED))
    code, out, _ = cli(
        "check", "my k.py", "--set", "GROUP_M=2", "--set", "m=pid_m", "--set", "n=pid_n"
    )
    assert code == 1 and "refuted on 1 x 2 tiles" in out
    _, _, *words = shlex.split(out.partition("To see it again: ")[2].splitlines()[0])
    code, report, _ = cli("verify", *words)
    assert code == 1 and "Tile (0, 1) is never computed" in report
    picture = cli("show", *words)[1].split("\n\n")[1].splitlines()[:2]
    assert "\n".join(picture) in out


def test_every_config_is_proved(check):
    tuned = "@autotune([Config({'GROUP_M': 1}), Config({'GROUP_M': 2})])"
    statuses = {"k.py:matmul:GROUP_M=1": "partial", "k.py:matmul:GROUP_M=2": "refuted"}
    assert check(kernel(UNSHORTENED, before=tuned)) == (1, statuses)


def test_constants_of_one_config_stay_together(check):
    tuned = "@autotune([Config({'A': 2, 'B': 2}), Config({'A': 3, 'B': 3})])"
    code, statuses = check(kernel("pid = pid * A // B", ROW_MAJOR, before=tuned))
    assert (code, len(statuses)) == (0, 2)


def test_usual_values_are_guessed_aloud(check, cli):
    code, statuses = check(kernel(UNSHORTENED).replace(" = 4", ""))
    assert (code, list(statuses.values())) == (1, ["partial", "refuted", "refuted"])
    assert "GROUP_M's value is a guess" in cli("check", "k.py", "--limit", 2)[1]
    code, statuses = check(kernel("if FLAG:\n    pid += 1", ROW_MAJOR))
    assert statuses == {"k.py:matmul:FLAG=False": "partial", "k.py:matmul:FLAG=True": "refuted"}


def test_the_loads_tile_is_checked_as_well_as_the_stores(check):
    use = "a, b = pid_m * BLOCK_M, pid_n * BLOCK_N"
    assert check(kernel(UNSHORTENED, use, RIGHT, use))[0] == 1


@pytest.mark.parametrize(
    ("body", "grid", "code"),
    [
        (RIGHT, "(triton.cdiv(m, c['BLOCK_M']) * triton.cdiv(n, 32),)", 0),
        (RIGHT, "(m // c['BLOCK_M'] * triton.cdiv(n, c['BLOCK_N']),)", 2),
        (RIGHT, "(triton.cdiv(m, 32) * triton.cdiv(n, 64),)", 2),
        ("pid_m, pid_n = pid, tl.program_id(1)", "(triton.cdiv(m, 64), triton.cdiv(n, 32))", 0),
        ("pid_n, pid_m = pid, tl.program_id(1)", "(triton.cdiv(m, 64), triton.cdiv(n, 32))", 2),
        (
            "pid_n, pid_m = pid, tl.program_id(1)",
            "(tl.cdiv(m, c['BLOCK_M']), tl.cdiv(n, c['BLOCK_N']))",
            1,
        ),
        *(
            (inside("for t in range(pid, num_pid_m * num_pid_n, SMS):", BANDS.format(pid="t")), *x)
            for x in [
                ("(min(sms, triton.cdiv(m, 64) * triton.cdiv(n, 32)),)", 0),
                ("(2 * sms,)", 2),
            ]
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_the_launch_must_agree(check, body, grid, code):
    host = (
        f"def host(m, n, sms):\n    grid = lambda c: {grid}\n    matmul[grid](0, m, n, 64, 32, sms)"
    )
    assert check(kernel(body, after=host).replace("GROUP_M: ", "SMS, GROUP_M: "))[0] == code


@pytest.mark.parametrize("text", ["", "x = 1", ELEMENTWISE])
def test_checking_nothing_is_no_success(check, text):
    assert check(text)[0] == 2


def test_what_is_unread_or_unknown_is_no_success(check, cli):
    lost = kernel("pid = tl.load(out + pid)", ROW_MAJOR).replace("matmul", "lost")
    code, statuses = check(lost + kernel(ROW_MAJOR))
    assert (code, list(statuses.values())) == (2, ["unread", "partial"])
    assert f"k.py, line {FIRST_LINE}" in cli("check", "k.py:lost")[1]
    assert check(kernel(ROW_MAJOR), "--timeout", 0) == (1, {"k.py:matmul": "unknown"})


def test_a_folder(cli):
    for name, body in {"a/good.py": RIGHT, "a/b/bad.py": UNSHORTENED, "a/.venv/c.py": "("}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(kernel(body))
    code, out, _ = cli("check", "a", "--limit", 9)
    assert code == 1 and out.endswith("1 refuted, 1 partial\n")


def test_a_function_stands_for_a_functor(cli):
    Path("o.py").write_text(SNAKE)
    shape = (256, 384, 64)
    assert cli("verify", "o.py:snake", *shape) == (
        0,
        "256 x 384 x 64, f16\nsnake: every tile is computed exactly once\n",
        "",
    )
    assert cli("verify", "o.py:doubled", *shape)[0] == 1
    assert cli("check", "o.py:doubled")[0] == 1
    for words in (
        ("map", "o.py:snake", *shape),
        ("show", "o.py:snake,Identity2", *shape),
        ("recommend", *shape, "--among", "Identity1,o.py:snake"),
        ("emit", "o.py:snake", "triton"),
        ("list", "o.py:snake"),
    ):
        code, out, _ = cli(*words)
        assert code == 0 and "snake" in out
    assert "overwrite an input" in cli("emit", "o.py:snake", "-o", "o.py")[2]


def test_a_table_stands_for_a_functor(cli):
    Path("t.csv").write_text("block,m,n\n0,0,0\n1,0,1\n")
    assert [cli("verify", "t.csv", 128, n, 64)[0] for n in (256, 384)] == [0, 1]
    assert cli("emit", "t.csv")[0] == 2


@pytest.mark.parametrize(
    ("functor", "message"),
    [
        ("gone.py:f", "Cannot read gone.py"),
        ("o.py:snak", "Did you mean snake"),
        ("o.py:snake:A=1", "takes no NAME=VALUE"),
        ("o.py:cs", "neither a function"),
        ("o.py", "tl.program_id"),
        ("bad.py:f", "bad.py, line 2: running the file raised ZeroDivisionError"),
    ],
)
def test_bad_files(cli, functor, message):
    Path("o.py").write_text(SNAKE)
    Path("bad.py").write_text("f = 1\n1 / 0")
    code, _, error = cli("verify", functor, 64, 64, 64)
    assert code == 2 and message in error


@pytest.mark.parametrize("loop", ["range(turns - 1)", "tl.static_range(TURNS - 1)"])
def test_a_loop_with_its_last_turn_peeled_is_unread_rather_than_refuted(cli, loop):
    def tile(turn):
        return ROW_MAJOR.replace("pid /", f"(pid + 4 * {turn}) /").replace(
            "pid %", f"(pid + 4 * {turn}) %"
        )

    text = kernel(
        "turns = tl.cdiv(num_pid_m * num_pid_n, 4)",
        inside(f"for turn in {loop}:", tile("turn")),
        tile("(turns - 1)"),
    ).replace("GROUP_M: tl.constexpr = 4", "TURNS: tl.constexpr")
    Path("k.py").write_text(text)
    code, said, _ = cli("check", "k.py", "--limit", 12)
    assert (code, "changes in this loop and again after it" in said) == (2, True)


HELPERS = """
@triton.jit
def from_sizes(pid, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    return pid // tl.cdiv(N, BLOCK_N), pid % tl.cdiv(N, BLOCK_N) % tl.cdiv(M, BLOCK_M)

@triton.jit
def in_bands(tile_id, num_pid_in_group, num_pid_m):
    return tile_id % num_pid_in_group % num_pid_m, tile_id // num_pid_in_group

@triton.jit
def clamp(x, low, high):
    return tl.minimum(high, tl.maximum(low, x))

@triton.jit
def MyOrder_padded(rows, cols, width):
    return rows, (cols + width - 1) // width * width

@triton.jit
def by_columns(i, r, c):
    return i % r, i // r

chosen = by_columns
"""


def test_a_helpers_arguments_are_not_always_rows_and_cols(cli):
    Path("helpers.py").write_text(HELPERS)
    results = json.loads(cli("check", "helpers.py", "--json", "--limit", "20")[1])["results"]
    verdicts = {each["kernel"].split(":")[1]: each["status"] for each in results}
    listed = {"clamp": "skipped", "MyOrder_padded": "skipped"}
    assert (
        verdicts == {"from_sizes": "refuted", "in_bands": "unread", "by_columns": "proved"} | listed
    )
    Path("helpers.py").write_text(HELPERS.replace(" % tl.cdiv(M, BLOCK_M)", ""))
    assert cli("check", "helpers.py:from_sizes", "--limit", "20")[0] == 0


def test_rows_and_cols_can_be_named_in_a_helper():
    source = "@triton.jit\ndef f(i, across, down):\n    return i // across, i % across\n"
    assert not cs.prove(cs.from_triton(source), 4)
    assert cs.prove(cs.from_triton(source, rows="down", cols="across"), 4)


def test_a_helper_under_another_name_from_a_starred_import(check):
    Path("helpers.py").write_text(HELPERS)
    body = "pid_m, pid_n = chosen(pid, num_pid_m, num_pid_n)"
    assert check(kernel(body, before="from helpers import *"))[0] == 0
    Path("helpers.py").write_text(HELPERS.replace("i % r, i // r", "i % r, i // c"))
    assert check(kernel(body, before="from helpers import *"))[0] == 1


def test_sizes_with_their_usual_names_exchanged_are_no_fault(check):
    text = """
@triton.jit
def eye(out, N, M, BLOCK_i: tl.constexpr, BLOCK_j: tl.constexpr):
    pid_i, pid_j = tl.program_id(0), tl.program_id(1)
    off_i = pid_i * BLOCK_i + tl.arange(0, BLOCK_i)
    off_j = pid_j * BLOCK_j + tl.arange(0, BLOCK_j)

def launch(out, n, m):
    SIDE = 32
    eye[triton.cdiv(n, SIDE), triton.cdiv(m, SIDE)](out, n, m, SIDE, SIDE)
"""
    assert check(text)[0] == 0


LAUNCHED = """
def launch(out, m, n):
    matmul[lambda meta: ({grid},)](out, m, {n}, BLOCK_M=64, BLOCK_N=64)
"""
ROWS, COLS = 'triton.cdiv(m, meta["BLOCK_M"])', 'triton.cdiv(n, meta["BLOCK_N"])'


@pytest.mark.parametrize(
    "grid", [f"{ROWS}, {COLS}", ROWS, f'(m // meta["BLOCK_M"] + 1) * {COLS}'], ids=range(3)
)
def test_a_launch_that_differs_says_on_which_sizes(cli, grid):
    Path("k.py").write_text(kernel(RIGHT, after=LAUNCHED.format(grid=grid, n="n")))
    code, said, _ = cli("check", "k.py", "--limit", 12)
    assert code == 2
    assert re.search(r"\d against [\d,]+, with BLOCK_M = 64, BLOCK_N = 64, M = \d+ and N", said)


@pytest.mark.parametrize(("grid", "n"), [(f"{ROWS} * {ROWS}", "m"), (ROWS, 64), ("count()", "n")])
def test_a_launch_that_cannot_be_compared_is_said_to_be_assumed(cli, grid, n):
    Path("k.py").write_text(kernel(RIGHT, after=LAUNCHED.format(grid=grid, n=n)))
    code, said, _ = cli("check", "k.py", "--limit", 12)
    assert (code, "could not be compared" in said) == (0, True)


def test_emitted_modules_do_not_fail_a_folder(cli):
    for name, order in {"a": "SnakeM4", "b": "CacheAware", "c": PADDED}.items():
        Path(f"{name}.py").write_text(cs.emit(order, "triton"))
    code, said, _ = cli("check", ".", "--limit", 12)
    assert (code, said.splitlines()[-1]) == (0, "1 proved, 2 skipped")


def test_a_ranking_names_the_file_to_emit_from(cli):
    Path("mine.py").write_text(SNAKE)
    said = cli("recommend", 512, 512, 64, "--kernel", "sm90", "--among", "mine.py:snake")[1]
    words = re.search("comes from: cutlass-swizzle (.*)", said)[1]
    assert "snakeScheduler" in cli(*shlex.split(words))[1]


def test_a_suffix_of_another_language_is_refused(cli):
    assert "is C++" in cli("emit", "SnakeM4", "cutlass2", "-o", "snake.py")[2]
    assert cli("emit", "SnakeM4", "triton", "-o", "snake.py")[2] == ""
