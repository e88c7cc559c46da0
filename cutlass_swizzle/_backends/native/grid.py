"""How one launch divides its work among blocks: the host's side of scheduler.cuh."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..._base.integers import ceil_div

# The SMs of each GPC, from an H200's occupancies; 8 more take only pairs. Cards differ a little.
_GPCS = (18, 18, 16, 16, 16, 16, 16, 8)
_CARD_SMS = 132


class Grid(NamedTuple):
    blocks: int
    whole_places: int  # the rest are split along K


@functools.cache
def resident_clusters(sm_count: int, cluster_size: int, blocks_per_sm: int = 1) -> int:
    """A cluster cannot span two GPCs, so large clusters leave SMs unused.

    >>> [resident_clusters(132, size) for size in (2, 3, 4, 6, 8)]
    [66, 39, 30, 17, 15]
    """
    if cluster_size <= 2:
        return sm_count * blocks_per_sm // cluster_size
    in_gpcs = sum(sms * blocks_per_sm // cluster_size for sms in _GPCS)
    return min(sm_count * blocks_per_sm // cluster_size, in_gpcs * ceil_div(sm_count, _CARD_SMS))


def grid_for(places: int, clusters: int, team_size: int, split_k: int, persistent: bool) -> Grid:
    """`clusters` can be resident at once.

    >>> grid_for(places=5, clusters=2, team_size=1, split_k=2, persistent=True)
    Grid(blocks=4, whole_places=4)
    """
    cluster_size = team_size * split_k
    if not persistent or places <= clusters:
        return Grid(places * cluster_size, places if split_k == 1 else 0)
    last_wave = places % (clusters * split_k)
    whole = places - last_wave if split_k > 1 and last_wave <= clusters else places
    return Grid(min(clusters, ceil_div(places, split_k)) * cluster_size, whole)
