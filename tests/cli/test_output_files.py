"""No output replaces an input under any name, and a failed run leaves an output as it was."""

import os
import resource
import sys
from pathlib import Path

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._base.files import text_output, write_files

FILES = {
    "s.csv": "m,n,k\n256,256,64\n",
    "d.json": '{"sm_count": 100, "l2_bytes": 50000000, "f16_flops": 1e15}',
    "old.csv": "kept",
    "old.png": "kept",
}


@pytest.fixture(autouse=True)
def _files_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    yield
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES
    assert not list(tmp_path.glob(".*"))


def another_name(source, how):
    if how == "symbolic link":
        Path("link.png").symlink_to(source)
    elif how == "hard link":
        os.link(source, "link.png")
    else:
        Path("folder").mkdir()
        return {"same": source, "absolute": Path(source).resolve()}.get(how, f"folder/../{source}")
    return "link.png"


@pytest.mark.parametrize("how", ["same", "absolute", "roundabout", "symbolic link", "hard link"])
@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("recommend --shapes s.csv --device d.json --csv", "d.json"),
        ("recommend --shapes s.csv --csv", "s.csv"),
        ("show Identity1 8 8 8 --device d.json -o", "d.json"),
    ],
)
def test_an_input_is_not_overwritten(cli, line, source, how):
    code, out, error = cli(*line.split(), another_name(source, how))
    assert (code, out) == (2, "")
    assert f"would overwrite an input, {source}" in error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recommend --shapes s.csv --among Nothing --csv old.csv", "Nothing"),
        ("show Identity1 8 8 8 --wave 5 -o old.png", "no wave 5"),
        ("emit Identity8 triton -o old.csv", "Identity8"),
        ("layout (2,2 -o old.png", "Cannot read the layout"),
        ("layout (2,2) -o old.csv", ".png or .svg"),
        ("emit SnakeM8 -o .", "it is a folder"),
    ],
)
def test_a_failed_command_leaves_its_output(cli, line, cause):
    code, _, error = cli(*line.split())
    assert code == 2
    assert cause in error


def test_an_interrupted_write_leaves_the_old_file():
    with pytest.raises(KeyboardInterrupt), text_output("old.csv") as file:
        file.write("half" * 10_000)
        raise KeyboardInterrupt


def test_an_output_keeps_its_mode_and_the_link_to_it(cli):
    (header := Path("order.h")).write_text("old")
    header.chmod(0o640)
    Path("link.h").symlink_to(header)
    assert cli("emit", "SnakeM8", "-o", "link.h")[0] == 0
    assert header.read_text() == cli("emit", "SnakeM8")[1]
    assert header.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("command", "flag"),
    [("choose", "--csv"), ("recommend", "--csv"), ("profile", "--csv"), ("dispatch", "-o")],
)
def test_the_config_in_a_models_folder_is_an_input(cli, tmp_path, command, flag):
    (config := tmp_path / "config.json").write_text(text := '[{"m": 64, "n": 64, "k": 64}]')
    code, _, error = cli(command, "--shapes", tmp_path, flag, config)
    assert (code, "would overwrite an input" in error, config.read_text()) == (2, True, text)


KERNEL = """
from helpers import swizzle

@triton.jit
def matmul(num_pid_m, num_pid_n):
    pid_m, pid_n = swizzle(tl.program_id(0), num_pid_m, num_pid_n)
"""
HELPER = "def swizzle(i, rows, cols):\n    return i // cols, i % cols\n"


@pytest.mark.parametrize(
    ("functor", "source", "decorator"),
    [
        ("kernel.py", KERNEL, "@triton.jit\n"),  # which is read
        ("kernel.py:swizzle", "from helpers import swizzle", ""),  # which is imported
    ],
)
@pytest.mark.parametrize("output", ["kernel.py", "helpers.py"])
def test_emit_overwrites_no_file_that_it_read(cli, functor, source, decorator, output):
    texts = {"kernel.py": source, "helpers.py": decorator + HELPER}
    write_files(texts)
    try:
        assert cli("emit", functor, "-o", "other.py") == (0, "", "")
        code, _, error = cli("emit", functor, "triton", "-o", output)
    finally:
        sys.modules.pop("helpers", None)
    assert "@triton.jit" in Path("other.py").read_text()
    assert (code, "would overwrite an input" in error) == (2, True)
    assert {name: Path(name).read_text() for name in texts} == texts


def test_dispatch_writes_no_output_if_one_does_not_fit(cli):
    write_files(old := {"a.json": "old table", "a.h": "old header"})
    words = ["dispatch", "--shapes", "s.csv", "--budget", 1, "-o", "b.json"]
    assert cli(*words)[0] == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("b.json").stat().st_size, limits[1]))
    try:
        code, out, error = cli("dispatch", "--read", "b.json", "-o", "a.json", "-o", "a.h")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, out, "Cannot write a.h" in error) == (2, "", True)
    assert {name: Path(name).read_text() for name in old} == old


def test_a_rename_that_fails_undoes_those_before_it(monkeypatch):
    rename = Path.replace

    def refusing(source, target):
        if target.name == "old.png":
            raise PermissionError(1, "Operation not permitted")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(cs.InputError, match=r"Cannot write old\.png"):
        write_files({"old.csv": "new", "new.csv": "new", "old.png": "new"})
    assert not Path("new.csv").exists()
