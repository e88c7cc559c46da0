"""The kernels that a search considers. Those that cannot be built are dropped later."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..._kernels.kernel import Fields
from .limits import why_not
from .spec import Operation, Spec

_PAIRS = ((1, 1), (2, 1), (1, 2))
_LARGER = ((2, 2), (4, 1), (2, 4), (4, 2))  # they fit fewer SMs, so suit only a single wave
_WIDTHS = (*range(8, 257, 8), *range(272, 353, 16))
_SMALL, _LARGE = 128 * 64, 128 * 128  # areas of tiles


def candidates(operation: Operation) -> Iterator[Fields]:
    block_k, parts = 128 // operation.operand_bytes, 1 + operation.gated
    widest = 192 if operation.promotes else 256  # for a single warp group
    for swap_ab, tile_m, tile_n in itertools.product((False, True), (64, 128, 192, 256), _WIDTHS):
        # Only tokens come in ragged numbers, and a narrow tile is worth having only for them.
        if (not swap_ab and (tile_n % 16 or tile_n < 64)) or (tile_m == 64 and tile_n > widest):
            continue
        tile = tile_m, tile_n, block_k * (2 if parts * tile_m + tile_n <= 96 else 1)
        if why_not(plain := Spec(operation, tile, swap_ab=swap_ab, persistent=True)):
            continue
        # A part of a panel wastes loads, so it is tried only where no operand has K contiguous.
        if plain.b_rows > tile_n and (plain.k_major[0] or tile_n % 16 or tile_n < 64):
            continue
        shared = {"tile": (parts * tile_m, *tile[1:]), "swap_ab": swap_ab}
        for form in _forms(parts * tile_m * tile_n, swap_ab, operation.groups > 0):
            if tile_n < 16 * form["cluster"][0] and form["cluster"] != (1, 1):
                continue
            yield shared | form
            # In half of an SM, the next kernel can start beside this one.
            if tile_n <= 64 and form["cluster"] == (1, 1) and (few := plain.most_stages(2)) >= 4:
                yield shared | form | {"stages": few}


def _forms(area: int, swap_ab: bool, grouped: bool) -> Iterator[Fields]:
    # Across tokens, a pair would double a group's padding.
    for cluster in ((1, 1), (2, 1) if swap_ab else (1, 2)) if grouped else _PAIRS:
        looping: Fields = {"cluster": cluster, "persistent": True}
        if grouped or area > _SMALL or cluster == (1, 1):
            yield looping
        if area >= 64 * 64 and (grouped or area >= _SMALL):
            yield looping | {"mainloop": "pingpong"}
        if grouped:
            continue
        if area >= _LARGE and cluster == (1, 1):
            yield looping | {"split_k": 2}
        splits = (1, 2, 3, 4, 6, 8) if cluster == (1, 1) else (1, 2, 3, 4)
        for split_k in splits if swap_ab and area <= 2 * _LARGE else splits[:2]:
            yield {"cluster": cluster, "split_k": split_k}
    if not grouped and 128 * 32 <= area <= _LARGE:
        yield from ({"cluster": cluster} for cluster in _LARGER)
