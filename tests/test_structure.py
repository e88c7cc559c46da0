"""Imports run one way, and the package works when installed outside the checkout."""

import ast
import graphlib
import importlib.util
import os
import re
import shutil
import sys

import pytest
from installing import as_git_url, files, runner
from support import ROOT

import cutlass_swizzle as cs
from cutlass_swizzle._families.discovery import families

PACKAGE = ROOT / "cutlass_swizzle"
LAYERS = [
    "_base",
    "_build",
    "_problems _hardware",
    "_families _expr _layouts _workloads",
    "_schedule",
    "_functors",
    "_check _emit _read",
    "_kernels _lint",
    "_backends _perf",
    "_search _dispatch _profiler _viz interop testing",
    "_runtime",
    "__init__ _cli __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}

MAY_NAME_A_FAMILY = {
    "_families.config": "the public default of Config.kernel",
    "_schedule.functor": "the public default of Functor.kernels",
    "_functors.stock": "which kernels take CUTLASS's nine",
    "_hardware.old_formats": "a key of stored files",
    "interop": "cutlass_library's kinds of operation",
    **dict.fromkeys(
        (
            "_read.source",
            "_cli.check_orders",
            "_cli.emit",
            "_lint.reading.modules",
            "_lint.host.imports",
        ),
        "Triton, as a language",
    ),
}


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


FILES = {module_name(file): file for file in PACKAGE.rglob("*.py")}


def imported_by(module):
    """Wherever the import stands: in a function, or under TYPE_CHECKING."""
    folder = module if FILES[module].name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), folder)
            named = (f"{source}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else source for name in named if source in FILES)


def test_imports_run_one_way():
    def rank(module):
        return RANK[[*module.split("."), "__init__"][1]]

    graph = {module: set(imported_by(module)) for module in FILES}
    assert sum(map(len, graph.values())) > 300
    assert [(user, used) for user in graph for used in graph[user] if rank(used) > rank(user)] == []
    graphlib.TopologicalSorter(graph).prepare()  # raises at a circle


def test_nothing_outside_the_backends_imports_one():
    outside = [module for module in FILES if "._backends" not in module]
    assert [(it, used) for it in outside for used in imported_by(it) if "._backends" in used] == []


def test_only_the_backends_name_their_families():
    # "gemm", "conv" and "strided_dgrad" are kinds of problem too.
    names = set(families()) - {"gemm", "conv", "strided_dgrad"}
    naming = {
        module.removeprefix("cutlass_swizzle.")
        for module, file in FILES.items()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in names and "._backends" not in module
    }
    assert naming == set(MAY_NAME_A_FAMILY)


def test_what_a_public_function_returns_has_a_public_name():
    functions = [getattr(cs, name) for name in cs.__all__ if name[0].islower()]
    returned = {word for f in functions for word in re.findall(r"\w+", f.__annotations__["return"])}
    not_ours = {"Any", "Callable", "Figure", "Key", "OrderFunction", "_F", "dict", "list", "str"}
    not_ours |= {"Module", "Tensor", "int"}
    assert returned - not_ours - set(cs.__all__) == set()


def test_plugins_use_only_public_names():
    sources = [file for file in ROOT.glob("plugins/**/*.py") if "build" not in file.parts]
    assert len(sources) >= 40
    for file in sources:
        assert not re.search(r"\b(cutlass_swizzle|cs)(\.| import )_[a-z]", file.read_text()), file


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(tmp_path, route):
    run = runner(tmp_path)
    pip, source, site = [sys.executable, "-m", "pip"], tmp_path / "source", tmp_path / "site"
    shutil.copytree(PACKAGE, source / PACKAGE.name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", source)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = as_git_url(source)
    run(*pip, "install", "--no-deps", "--target", site, requirement)

    assert files(site / PACKAGE.name) == files(PACKAGE)
    environment = os.environ | {"PYTHONPATH": str(site)}
    code = "import cutlass_swizzle; print(cutlass_swizzle.__file__)"
    assert run(sys.executable, "-c", code, env=environment).startswith(str(site))
    assert "StreamK" in run(
        site / "bin/cutlass-swizzle", "recommend", "64", "64", "9999", env=environment
    )
