"""A kernel as text, and a functor as that text names it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._emit.settings import Setting
from .._schedule.functor import Functor

SETTINGS_MARK = "  // run-time settings"


class KernelOrder(NamedTuple):
    functor: Functor
    target: str
    symbol: str
    declarations: str
    inputs: Mapping[str, int]  # those that it asks for, and that do not change with the problem


class KernelSource(NamedTuple):
    """Configurations that differ only in `settings` have one `compiled` text."""

    compiled: str
    settings: tuple[Setting, ...] = ()
    has_pdl: bool = False  # it defines kPdl

    @property
    def pasted(self) -> str:
        lines = "".join(f"  {setting.statement}\n" for setting in self.settings)
        return self.compiled.replace(f"{SETTINGS_MARK}\n", lines)
