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

PACKAGE = ROOT / "cutlass_swizzle"
LAYERS = [
    "_base",
    "_build",
    "_problems _hardware",
    "_families _expr _layouts _workloads",
    "_schedule",
    "_functors",
    "_check _cost _emit _read",
    "_choose _dispatch _profiler _viz interop testing",
    "__init__ _cli __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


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


def test_only_their_records_name_the_families():
    def compares_a_name(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        texts = {getattr(part, "value", None) for side in sides for part in ast.walk(side)}
        # "gemm", "conv" and "strided_dgrad" are kinds of problem too.
        return texts & {"gemm_universal", "gemm_grouped", "sm90", "sm100", "sm120", "triton"}

    trees = {module: ast.parse(file.read_text(encoding="utf-8")) for module, file in FILES.items()}
    del trees["cutlass_swizzle._read.source"]  # where "triton" is the name of a module
    assert [module for module in trees if any(map(compares_a_name, ast.walk(trees[module])))] == []


def test_what_a_public_function_returns_has_a_public_name():
    functions = [getattr(cs, name) for name in cs.__all__ if name[0].islower()]
    returned = {word for f in functions for word in re.findall(r"\w+", f.__annotations__["return"])}
    not_ours = {"Any", "Callable", "Figure", "Key", "OrderFunction", "_F", "dict", "list", "str"}
    assert returned - not_ours - set(cs.__all__) == set()


def test_plugins_use_only_public_names():
    sources = [*ROOT.glob("plugins/*/*/__init__.py"), *ROOT.glob("plugins/*/tests/*.py")]
    assert len(sources) >= 4
    for file in sources:
        assert not any(word in file.read_text() for word in ("cutlass_swizzle._", "cs._"))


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
