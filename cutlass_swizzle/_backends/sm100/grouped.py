"""Blackwell's grouped scheduler, which is Hopper's inside: it strides, and steals no work."""

from __future__ import annotations

from ..._base.errors import InputError
from ..._families.records import takes_no_order
from ..._schedule.formula import Formula
from ..._schedule.model import Model
from ..._schedule.setup import Setup
from ..sm90.grouped import with_raster

__all__ = ["with_order", "with_raster"]


def with_order(setup: Setup, formula: Formula) -> Model:
    raise InputError(takes_no_order(setup._family, formula.name))
