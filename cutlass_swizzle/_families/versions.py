"""The versions of CUTLASS that are modelled, and where their schedulers differ."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._base.errors import InputError, listed


@dataclass(frozen=True)
class Version:
    name: str
    swizzles_groups: bool  # and, on the host, counts an empty group as one row of tiles
    takes_grouped_orders: bool
    clamps_clusters: bool = False  # on a card of fewer SMs than a GPC has, which is not modelled


VERSIONS = {
    "4.2": Version("4.2", swizzles_groups=False, takes_grouped_orders=False),
    "4.7": Version("4.7", swizzles_groups=True, takes_grouped_orders=True),
    "4.8": Version("4.8", swizzles_groups=True, takes_grouped_orders=True, clamps_clusters=True),
}
OLDEST, USUAL = "4.2", "4.7"


def cutlass_version(given: object) -> str:
    """
    >>> cutlass_version("v4.2.1"), cutlass_version(4.7)
    ('4.2', '4.7')
    """
    release = re.fullmatch(r"v?(\d+\.\d+)(\.\d+)*", str(given).strip().lower())
    if release and release[1] in VERSIONS:
        return release[1]
    raise InputError(
        f"Unknown CUTLASS version {given!r:.40}. Choose {listed(VERSIONS, 'or')}; the grouped "
        f"scheduler has swizzled since 4.4, so {USUAL} is the nearest to 4.4, 4.5 and 4.6."
    )


def is_at_least(version: str, wanted: str) -> bool:
    names = list(VERSIONS)
    return names.index(version) >= names.index(wanted)
