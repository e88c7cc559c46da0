"""What the command asks of a server."""

from __future__ import annotations

import abc
import importlib.util
import math
import zipfile
from pathlib import Path
from typing import ClassVar

import cutlass_swizzle as cs

from .._experts import Experts
from .._model import SCALE_BLOCK, Model

Folder = Path | zipfile.Path
_SMALLEST_BLOCK = 32  # the K of one FP8 instruction


class Server(abc.ABC):
    title: ClassVar[str]
    package: ClassVar[str]
    variable: ClassVar[str]  # of the environment, which names the folder of tables
    configs: ClassVar[str]  # the folder in the package with the tables that it ships
    triton_flag: ClassVar[str]

    def __init__(self, wheel: Path | None, triton_version: str | None) -> None:
        self.shipped = self._installed() if wheel is None else self._in_wheel(wheel)

    @abc.abstractmethod
    def layers(self, model: Model) -> list[Experts]:
        """Each way in which it may hold the model's experts. Each needs a table."""

    @abc.abstractmethod
    def path(self, experts: Experts, card: str) -> Path:
        """Where it looks for the table, under the folder that `variable` names."""

    @abc.abstractmethod
    def shipped_table(self, name: str) -> Folder | None:
        """The table of that file name that it would read, were `variable` not set."""

    @abc.abstractmethod
    def preferred_backend(self, model: Model, capability: int) -> str | None:
        """What it runs by default in place of the Triton kernel, if anything."""

    @abc.abstractmethod
    def command(self, model: Model) -> str:
        """That starts it with the experts divided as the table assumes."""

    def hidden_tables(self) -> dict[Path, bytes] | None:
        """The shipped tables that setting `variable` would hide; None if they are not at hand."""
        return {}

    def _installed(self) -> Folder | None:
        spec = importlib.util.find_spec(self.package)  # importing a server takes many seconds
        roots = (spec and spec.submodule_search_locations) or ()
        return next((it for root in roots if (it := Path(root, self.configs)).is_dir()), None)

    def _in_wheel(self, wheel: Path) -> Folder:
        if zipfile.is_zipfile(wheel):
            folder = zipfile.Path(wheel, f"{self.package}/{self.configs}/")
            if folder.exists():
                return folder
        raise cs.InputError(
            f"--wheel {wheel} is no wheel with {self.title}'s tables. "
            f"`pip download --no-deps {self.package}` fetches one."
        )


def file_stem(experts: Experts, card: str) -> str:
    stem = f"E={experts.local},N={experts.down.k},device_name={card.replace(' ', '_')}"
    stem += ",dtype=fp8_w8a8" if experts.is_fp8 else ""
    block = experts.up.block_shape
    return stem + (f",block_shape={list(block)}" if block else "")


def refined_block(model: Model, server: str) -> int:
    """Where a rank's columns end inside a block, the servers repeat its scale on finer blocks."""
    experts = model.experts
    block = math.gcd(SCALE_BLOCK, experts.down.k, experts.up.k)
    if block == SCALE_BLOCK or (block >= _SMALLEST_BLOCK and model.quant_method == "fp8"):
        return block
    why = f"to no fewer than {_SMALLEST_BLOCK}" if model.quant_method == "fp8" else "only for fp8"
    raise cs.InputError(
        f"A rank's experts are {experts.down.k} x {experts.up.k}, which is no multiple of the "
        f"scales' block of {SCALE_BLOCK}. {server} refines blocks {why}, and this checkpoint's "
        f"quant_method is {model.quant_method}. Use a smaller --tp, or --expert-parallel."
    )
