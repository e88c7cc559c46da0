"""`DispatchTable`: looking up, printing, writing and reading."""

from __future__ import annotations

import json
from pathlib import Path

from .._base.errors import InputError, counted, listed
from .._base.files import FilePath, read_bytes, write_text
from .._base.notebook import as_printed
from .._base.tables import table
from .._base.terminal import printable
from .._base.validated import validated
from .._families.config import Config
from .records import Range, Table, build_name
from .sources import header, python_module

_MAX_BYTES = 2**23
_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")
_SUFFIXES = (".json", ".py", *_HEADER_SUFFIXES)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Cannot tell what to write to {path}. End it in {listed(_SUFFIXES, 'or')}."
        )


class DispatchTable(Table):
    """A few kernels, and the values of M that each serves. Made by `dispatch_table`.

    kernels         the `Config`s to compile
    layers          each has `names`, `n`, `k`, `batch`, `operands`, `options`, `m_multiple` and
                    `ranges`; a range has `first_m`, `last_m`, its `kernel` by number, and how
                    that is launched
    losses          for each number of `kernels`, the `mean`, `total` and `worst` time lost
    device          the card's name
    left_out        the shapes that the table does not hold, and why
    caveats         what about this card or workload was never measured
    format_version  2; a table of version 1 is converted as it is read
    """

    def lookup(
        self, m: int, n: int, k: int, batch: int = 1, operands: str | None = None
    ) -> Config | None:
        """The kernel for that GEMM, with its run-time arguments; None if the table has none.

        `operands`, such as "bf16_bf16_bf16_rcr", is needed if the table holds several kinds.
        """
        if operands is None:
            operands, *others = self._operands
            if others:
                raise InputError(f"Say which operands: {listed(self._operands, 'or')}.")
        for layer in self.layers:
            if layer._key == (n, k, batch, operands) and m % layer.m_multiple == 0:
                for each in layer.ranges:
                    if each.first_m <= m <= each.last_m:
                        return self._config(each)
        return None

    def write(self, path: FilePath) -> None:
        """As JSON, a Python module or a C++ header, by the suffix."""
        write_text(path, self._text_for(Path(path)))

    def _text_for(self, path: Path) -> str:
        check_suffix(path)
        if path.suffix.lower() in _HEADER_SUFFIXES:
            return header(self, path.stem)
        if path.suffix.lower() == ".py":
            return python_module(self)
        return json.dumps(self.model_dump(), indent=2) + "\n"

    @classmethod
    def read(cls, path: FilePath) -> DispatchTable:
        """What `write` wrote as JSON."""
        content = read_bytes(Path(path), _MAX_BYTES)
        try:
            fields = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a dispatch table in JSON: {error}") from None
        if not (isinstance(fields, dict) and {"format_version", "kernels"} <= fields.keys()):
            raise InputError(f"{path} is not a dispatch table: it lacks format_version or kernels.")
        if (version := fields["format_version"]) not in (1, 2):
            raise InputError(f"{path} has format {version!r:.20}, and this release reads 1 and 2.")
        try:
            return validated(cls, fields)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _summary(self) -> str:
        """All but the ranges of M."""
        verdict = (
            f"{counted(len(self.kernels), 'kernel')} for {counted(len(self.layers), 'layer')} "
            f"on {self.device}."
        )
        if self.losses:
            verdict += (
                f" Predicted loss against the best kernel at every M: {self.losses[-1].mean:.1%}, "
                f"and {self.losses[-1].worst:.1%} at worst."
            )
        lines = [verdict, *(f"Left out: {each}" for each in self.left_out)]
        lines += [f"Note: {each}" for each in self.caveats]
        kernels = [(at, each.kernel, build_name(each)) for at, each in enumerate(self.kernels)]
        losses = [
            (each.kernels, *(f"{loss:.1%}" for loss in (each.mean, each.total, each.worst)))
            for each in self.losses
        ]
        parts = [
            "\n".join(map(printable, lines)),
            table(["#", "family", "kernel"], kernels, left=3),
            table(["kernels", "geomean loss", "in total time", "at the worst M"], losses),
        ]
        return "\n\n".join(parts)

    def __str__(self) -> str:
        parts = [self._summary()]
        for layer in self.layers:
            batch = f", batch {layer.batch}" if layer.batch > 1 else ""
            step = f", M in multiples of {layer.m_multiple}" if layer.m_multiple > 1 else ""
            title = f"{' '.join(layer.names)} N {layer.n}, K {layer.k}{batch}, {layer.operands}"
            if layer.options.get("fast_accum") and "fast_accum" not in layer.operands:
                title += ", fast accumulation"
            ranges = table(["M", "kernel", "order", "K"], map(_row, layer.ranges), left=4)
            parts.append(f"{printable(title.strip())}{step}\n{ranges}")
        return "\n\n".join(parts)

    _repr_pretty_ = as_printed


def _row(served: Range) -> tuple[object, ...]:
    whole = "Stream-K" if served.decomposition == "stream_k" else "whole"
    depth = f"{served.split_k} splits" if served.split_k > 1 else whole
    return f"{served.first_m} to {served.last_m}", served.kernel, served.functor, depth
