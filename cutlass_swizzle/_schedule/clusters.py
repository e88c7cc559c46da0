"""How many blocks are resident at once when they come in clusters, as CUTLASS 3.x reckons it."""

from __future__ import annotations

from .._base.errors import InputError


def hinted_blocks(sms: int, cluster: tuple[int, int], max_active_clusters: int) -> int:
    """The blocks of that many clusters, or 0 where CUTLASS passes the hint over."""
    size = cluster[0] * cluster[1]
    blocks = max_active_clusters * size
    return blocks if size > 1 and blocks <= sms else 0


def resident_in_clusters(
    sms: int, cluster: tuple[int, int], max_active_clusters: int, per_gpc: int
) -> int:
    """A cluster cannot span two GPCs, so large clusters leave SMs unused."""
    size = cluster[0] * cluster[1]
    if size == 1:
        return sms
    if blocks := hinted_blocks(sms, cluster, max_active_clusters):
        return blocks
    if sms < size:
        raise InputError(f"A cluster of {size} blocks does not fit on {sms} SMs.")
    if sms < per_gpc:
        return min(sms, per_gpc // size * size)
    whole_gpcs, rest = divmod(sms, per_gpc)
    return (whole_gpcs * (per_gpc // size) + rest // size) * size
