"""The command in a process of its own: odd locales, closed streams, pipes and noisy plugins."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from cutlass_swizzle._base.terminal import progress_bar

ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
NOISY_PLUGIN = """
import cutlass_swizzle as cs
print("loading")

@cs.tile_order(name="Noisy")
def order(i, rows, cols):
    print("tracing")
    return divmod(i, cols)
"""


@pytest.fixture
def shell(tmp_path):
    def run(line, **variables):
        return subprocess.run(
            f"{shlex.quote(sys.executable)} -m cutlass_swizzle {line}",
            shell=True,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | variables,
        )

    return run


def test_an_ascii_locale_keeps_names_and_a_pipe_gets_no_progress_bar(shell, tmp_path):
    (tmp_path / "s.csv").write_text("name,m,n,k\n" + "naïve,8,8,8\n" * 60, encoding="utf-8")
    done = shell("recommend --shapes s.csv --among Identity1 --csv out.csv", **ASCII)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(r"na\xefve") == 60
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").count("naïve") == 60


@pytest.mark.parametrize(
    ("redirection", "cause"), [(">&-", "Standard output is closed"), (">/dev/full", "No space")]
)
def test_an_answer_that_cannot_be_written_is_one_line_of_error(shell, redirection, cause):
    done = shell(f"list {redirection}")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_a_closed_stderr_loses_no_answer(shell, tmp_path):
    (tmp_path / "s.csv").write_text("m,n,k,time\n" + "8,8,8,1\n" * 60)
    done = shell("recommend --shapes s.csv --among Identity1 --json 2>&-")
    assert (done.returncode, len(json.loads(done.stdout)["shapes"])) == (0, 60)


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert list(progress_bar(range(3), "ranking")) == [0, 1, 2]
    assert "ranking" in capsys.readouterr().err


def test_a_plugins_prints_stay_out_of_json(shell, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_PLUGIN)
    (info := tmp_path / "noisy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cutlass_swizzle.functors]\nNoisy = noisy:order\n")
    done = shell("map Noisy 256 256 8 --json")
    assert len(json.loads(done.stdout)["work"]) == 4
    assert "loading" in done.stderr


def test_control_characters_in_a_name_are_spelled_out(cli, tmp_path):
    (path := tmp_path / "d.json").write_text(json.dumps({"name": "A\x1b[2J\x07", "sm_count": 4}))
    _, out, error = cli("recommend", 256, 256, 64, "--device", path)
    assert r"A\x1b[2J\x07" in out + error
    assert not {"\x1b", "\x07"} & set(out + error)
