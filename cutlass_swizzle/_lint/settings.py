"""A project's `[tool.cutlass-swizzle]` table."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import tomli
from pydantic import Field, field_validator

from .._base.errors import InputError, listed
from .._base.files import read_bytes
from .._base.validated import Validated, Whole, validated
from .findings import CODES
from .host.inputs import Bounds

_LARGEST_FILE = 10_000_000
_Bound = Annotated[Whole, Field(ge=1, le=2**48)]


class Settings(Validated):
    """`exclude` and `baseline` are relative to `folder`, which holds the pyproject.toml."""

    folder: Path = Path()
    select: tuple[str, ...] = ("SWZ",)
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    baseline: Path | None = None
    max_dimension: _Bound = Bounds.dimension
    max_elements: _Bound = Bounds.elements
    bounds: dict[str, _Bound] = Field(default_factory=dict)

    @field_validator("select", "ignore")
    @classmethod
    def _name_codes(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not kinds_named([name]):
                raise ValueError(f"{name!r:.40} is none of the codes {listed(CODES.values())}")
        return names

    @property
    def kinds(self) -> frozenset[str]:
        return kinds_named(self.select) - kinds_named(self.ignore)

    @property
    def input_bounds(self) -> Bounds:
        return Bounds(min(self.max_dimension, self.max_elements), self.max_elements, self.bounds)


def kinds_named(names: Iterable[str]) -> frozenset[str]:
    """By code, by the start of a code, or by kind.

    >>> sorted(kinds_named(["swz4", "overflow"]))
    ['division-by-zero', 'grid-limit', 'overflow']
    """
    names = [name.strip().upper() for name in names if name.strip()]
    return frozenset(
        kind
        for kind, code in CODES.items()
        if code.startswith(tuple(names)) or kind.upper() in names
    )


def settings_for(path: Path) -> Settings:
    """From the nearest pyproject.toml that has the table."""
    for file in (folder / "pyproject.toml" for folder in (path, *path.parents)):
        if not file.is_file():
            continue
        try:
            tools = tomli.loads(read_bytes(file, _LARGEST_FILE).decode("utf-8-sig")).get("tool")
            if isinstance(tools, dict) and "cutlass_swizzle" in tools:
                raise InputError("the table is [tool.cutlass-swizzle], with a hyphen.")
            if isinstance(tools, dict) and (table := tools.get("cutlass-swizzle")) is not None:
                fields = {key.replace("-", "_"): value for key, value in dict(table).items()}
                return validated(Settings, fields | {"folder": file.parent})
        except (ValueError, TypeError) as error:
            raise InputError(f"{file}: {error}") from None
    return Settings()
