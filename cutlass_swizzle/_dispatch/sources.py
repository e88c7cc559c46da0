"""A table as a Python module and as a C++ header. Neither needs this package."""

from __future__ import annotations

import json
import re
from typing import Any

from .._base.templates import render
from .._families.config import Config
from .._kernels.source import KernelSource
from .._problems.signature import Signature
from .._search.picks import described
from .records import Table, build_name

_KERNELS_NAMESPACE = "namespace chosen"


def python_module(table: Table) -> str:
    return render("_dispatch/module.py.j2", **_fields(table))


def header(table: Table, name: str) -> str:
    fields, includes, kernels = _fields(table), dict[str, None](), {}
    for (number, _), (_, source) in fields["launches"].items():
        opening, mark, rest = KernelSource(source.compiled).pasted.partition(_KERNELS_NAMESPACE)
        includes |= dict.fromkeys(re.findall("^#include .*", opening, re.M))
        body = (mark + rest).replace(_KERNELS_NAMESPACE, f"namespace kernel_{number}")
        kernels[number] = f"// {build_name(table.kernels[number])}\n{body}"
    return render(
        "_dispatch/header.h.j2",
        **fields,
        namespace="_".join(["dispatch", *re.findall("[A-Za-z0-9]+", name)]),
        choices=[
            (number, described(config), _alignment(signature))
            for (number, config), (signature, _) in fields["launches"].items()
        ],
        extended_mma=any(each.extended_mma for each in table.kernels),
        parallel_split_k=any(each.parallel_split_k for each in table.kernels),
        includes=includes,
        kernels=kernels.values(),
    )


def _fields(table: Table) -> dict[str, Any]:
    launches: dict[tuple[int, Config], tuple[Signature, KernelSource]] = {}
    for (number, config), kernel in table._launches().items():
        kernel.check_functor(kernel.functor)  # a stored table may hold a split that rounds to C
        launches[number, config] = kernel.signature, kernel.source(kernel.functor, {})
    numbers = {launch: number for number, launch in enumerate(launches)}
    return {
        "launches": launches,
        "layers": [
            (layer, [(it, numbers[it.kernel, table._config(it)]) for it in layer.ranges])
            for layer in table.layers
        ],
        "operands": table._operands,
        "device": _quoted(table.device),
        "quoted": _quoted,
    }


def _alignment(signature: Signature) -> int:
    return max(it.alignment * it.element.bits // 8 for it in signature.operands.values())


def _quoted(*names: str) -> str:
    """For a comment: one line of ASCII whose last character, a quote, cannot continue it."""
    return ", ".join(map(json.dumps, names))
