"""The disk cache, under the accidents that a shared cache meets."""

import json
import subprocess
import sys
import time

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._build import cache
from cutlass_swizzle._build.cache import cached

# Prints its entry. Its maker signs a log, and waits until the file `go` exists.
PROCESS = """
import os, pathlib, time
from cutlass_swizzle._build.cache import cached

def make(path):
    path.write_bytes(b"half")
    with open("log", "a") as log:
        log.write("made ")
    while not os.path.exists("go"):
        time.sleep(0.01)
    path.write_bytes(b"whole")
    return {"maker": os.getpid()}

pathlib.Path(f"{os.getpid()}.started").touch()
print(cached(["key"], ".cubin", make, "cache")[1:])
"""


class Maker:
    calls = 0

    def __call__(self, path):
        self.calls += 1
        path.write_bytes(b"cubin")
        return {"registers": 168, "grid": (2, 1)}


def start(folder):
    return subprocess.Popen([sys.executable, "-c", PROCESS], cwd=folder, stdout=subprocess.PIPE)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_hit_is_what_the_miss_gave(tmp_path):
    make = Maker()
    miss, hit = (cached(["source", 90], ".cubin", make, tmp_path) for _ in range(2))
    assert miss == hit and make.calls == 1
    assert hit.path.read_bytes() == hit.content == b"cubin"
    assert hit.metadata == {"registers": 168, "grid": [2, 1]}


def test_keys_do_not_run_together(tmp_path):
    keys = [["ab", "c"], ["a", "bc"], ["abc"], ["abc", ""], ["abc", 90], ["abc", 80]]
    assert len({cached(key, ".cubin", Maker(), tmp_path).path for key in keys}) == len(keys)


def test_eight_processes_build_once(tmp_path):
    processes = [start(tmp_path) for _ in range(8)]
    wait_until(lambda: len(list(tmp_path.glob("*.started"))) == 8)
    time.sleep(0.5)  # for all eight to reach the lock
    (tmp_path / "go").touch()
    (answer,) = {process.communicate(timeout=120)[0] for process in processes}
    assert b"whole" in answer and (tmp_path / "log").read_text() == "made "


def test_a_killed_build_leaves_no_lock_and_no_half(tmp_path):
    with start(tmp_path) as process:
        wait_until((tmp_path / "log").exists)
        process.kill()
    entry = cached(["key"], ".cubin", Maker(), tmp_path / "cache")
    assert entry.content == b"cubin"
    assert list(tmp_path.rglob("*.cubin")) == [entry.path]


def test_a_failed_build_is_tried_again(tmp_path):
    def fail(path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(["key"], ".so", fail, tmp_path)
    assert cached(["key"], ".so", Maker(), tmp_path).content == b"cubin"


DAMAGE = {
    "cut short": lambda file, manifest: file.write_bytes(b"cub"),
    "one byte": lambda file, manifest: file.write_bytes(b"cubit"),
    "no file": lambda file, manifest: file.unlink(),
    "no manifest": lambda file, manifest: manifest.unlink(),
    "zeroed manifest": lambda file, manifest: manifest.write_bytes(bytes(40)),
    "other JSON": lambda file, manifest: manifest.write_text(json.dumps(7)),
    "metadata": lambda file, manifest: manifest.write_text(
        manifest.read_text().replace("168", "8")
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    make = Maker()
    first = cached(["key"], ".cubin", make, tmp_path)
    DAMAGE[damage](first.path, first.path.with_name("entry.json"))
    assert cached(["key"], ".cubin", make, tmp_path) == first
    assert cached(["key"], ".cubin", make, tmp_path) == first and make.calls == 2


@pytest.fixture
def unwritable(tmp_path):
    """A folder that not even root can create."""
    (tmp_path / "file").touch()
    return tmp_path / "file" / "home"


def test_an_unwritable_home_still_builds_once_a_process(unwritable, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(unwritable))
    cache._temporary_folder.cache_clear()
    make = Maker()
    with pytest.warns(RuntimeWarning, match="Set XDG_CACHE_HOME") as warned:
        miss, hit = (cached(["key"], ".cubin", make) for _ in range(2))
    assert miss == hit and hit.path.read_bytes() == b"cubin"
    assert (make.calls, len(warned)) == (1, 1)


def test_a_named_folder_that_is_unwritable_is_refused(unwritable):
    with pytest.raises(cs.InputError, match=f"Cannot keep kernels in {unwritable}: Not a dir"):
        cached(["key"], ".cubin", Maker(), unwritable)


def test_a_hit_writes_nothing(tmp_path):
    entry = cached(["key"], ".cubin", Maker(), tmp_path)
    entry.path.with_name("lock").unlink(missing_ok=True)
    before = set(tmp_path.rglob("*"))
    assert cached(["key"], ".cubin", None, tmp_path) == entry
    assert set(tmp_path.rglob("*")) == before
