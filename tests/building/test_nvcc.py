"""An edited header never gives an old binary."""

import ctypes
import shutil

import pytest

from cutlass_swizzle._backends.cutlass.library import describe
from cutlass_swizzle._build import includes, nvcc
from cutlass_swizzle._build.nvcc import build_library, library_key
from cutlass_swizzle._build.tools import BuildError

pytestmark = pytest.mark.usefixtures("nvcc")

SOURCE = """#include "cutlass/gemm.h"
#include "mine.h"
extern "C" __attribute__((visibility("default"))) int value() { return VALUE; }
"""
HEADERS = {
    "cutlass/include/cutlass/version.h": "",
    "cutlass/include/cutlass/gemm.h": "#pragma once\n#include <cute/layout.hpp>\n",
    "cutlass/include/cute/layout.hpp": '#pragma once\n#include "cutlass/gemm.h"\n',
    "plugin/mine.h": '#include "detail/a.h"\n#if 0\n  #  include <other.h>\n#endif\n',
    "plugin/detail/a.h": '#include "b.inl"\n#include "../../outside.h"\n',
    "plugin/detail/b.inl": "#define VALUE 1\n",
    "second/other.h": "",
    "outside.h": "",
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    root = tmp_path / "tree"
    for name, text in HEADERS.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.chdir(root)
    monkeypatch.setenv("CUTLASS_PATH", "cutlass")
    monkeypatch.setenv("CPATH", "plugin:second")
    return root


def key():
    return library_key(SOURCE, 90)


@pytest.mark.parametrize("name", [name for name in HEADERS if "version" not in name])
def test_every_included_header_is_in_the_key(tree, name):
    before = key()
    (tree / name).write_text(HEADERS[name] + "// edited\n")
    assert key() != before
    (tree / name).write_text(HEADERS[name])
    assert key() == before


def test_a_header_that_was_read_long_ago_is_read_again(tree, monkeypatch):
    monkeypatch.setattr(includes, "_CLOCK_TICK", -1)
    before = key()
    (tree / "new").write_text("#define VALUE 2\n")
    (tree / "new").replace(tree / "plugin/detail/b.inl")
    assert key() != before


def test_a_header_that_hides_another_is_in_the_key(tree):
    before = key()
    (tree / "plugin/other.h").write_text("// found first")
    assert key() != before


def test_a_header_named_by_a_macro_is_in_the_key(tree):
    (tree / "plugin/mine.h").write_text('#define NAME "other.h"\n#include NAME\n')
    before = key()
    (tree / "second/other.h").write_text("// edited")
    assert key() != before


def test_flags_from_the_environment_and_their_headers_are_in_the_key(tree, monkeypatch):
    monkeypatch.setenv("CPATH", "plugin")
    plain = key()
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-lineinfo -I second")
    flagged = key()
    (tree / "second/other.h").write_text("// edited")
    assert plain != flagged != key()
    assert key() != library_key(SOURCE, 80)


def test_other_files_and_the_place_of_the_headers_are_not(tree, tmp_path, monkeypatch):
    before = key()
    (tree / "plugin/results.jsonl").write_text("{}")
    copy = shutil.copytree(tree, tmp_path / "copy")
    monkeypatch.setenv("CUTLASS_PATH", str(copy / "cutlass"))
    monkeypatch.setenv("CPATH", f"{copy}/plugin:{copy}/second")
    assert key() == before


def test_the_library_follows_a_nested_header(tree, tmp_path):
    def value():
        return ctypes.CDLL(str(build_library(SOURCE, 90, tmp_path / "cache").path)).value()

    assert value() == 1
    (tree / "plugin/detail/b.inl").write_text("#define VALUE 2\n")
    assert value() == 2


def test_a_header_edited_during_the_build_keeps_nothing(tree, tmp_path, monkeypatch):
    def edit_and_compile(name, command):
        (tree / "outside.h").write_text("// edited")
        shutil.copy(tree / "outside.h", command[-1])

    monkeypatch.setattr(nvcc, "run_compiler", edit_and_compile)
    with pytest.raises(BuildError, match="edited while"):
        build_library(SOURCE, 90, tmp_path / "cache")
    assert not list(tmp_path.rglob("*.so"))


def test_a_library_that_does_not_load_names_the_folder_to_delete(tmp_path):
    (library := tmp_path / "gemm.so").write_bytes(b"for another machine")
    with pytest.raises(BuildError, match=f"delete {tmp_path}, and"):
        describe(library)
