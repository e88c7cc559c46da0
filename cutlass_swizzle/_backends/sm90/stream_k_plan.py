"""What Hopper's Stream-K scheduler decides on the host. Tiles and blocks count whole clusters."""

from __future__ import annotations

from typing import NamedTuple

from ..._schedule.work import SHORTEST_SHARE

_MOST_TEAMS = 8


class Plan(NamedTuple):
    """Every tile is cut into `splits` slices, or the first `tiles` are cut into `shares` shares.

    Those tiles and shares go in turn to `teams`, which walk K side by side.
    """

    splits: int = 1
    tiles: int = 0
    shares: int = 0
    teams: int = 1


def plan_shares(
    decomposition: str, tiles: int, iterations: int, wave: int, band_length: int
) -> Plan:
    """For `tiles` tiles, each `iterations` long, of which `wave` run at once.

    >>> plan_shares("heuristic", tiles=140, iterations=64, wave=132, band_length=10)
    Plan(splits=1, tiles=140, shares=132, teams=4)
    >>> plan_shares("heuristic", tiles=4, iterations=64, wave=132, band_length=2)
    Plan(splits=8, tiles=0, shares=0, teams=1)
    """
    full_waves, tail = divmod(tiles, wave)
    is_heuristic = decomposition == "heuristic"
    if tail == 0 or iterations <= SHORTEST_SHARE or (is_heuristic and 2 * tail >= wave):
        return Plan()
    # The last full wave joins the tail, so that no share is shorter than a tile.
    shared = tail + wave * min(full_waves, 1)
    shares = min(wave, shared * iterations // SHORTEST_SHARE)
    if is_heuristic and shares > shared and shares % shared == 0:
        return Plan(splits=shares // shared)
    return Plan(1, shared, shares, _teams(shared, shares, iterations, band_length))


def _teams(tiles: int, shares: int, iterations: int, band_length: int) -> int:
    """The most that divide both shares and tiles; failing that, the most that divide the shares."""
    possible = [
        teams
        for teams in range(min(band_length, _MOST_TEAMS), 1, -1)
        if shares % teams == 0
        and tiles // teams * iterations // (shares // teams) >= SHORTEST_SHARE
    ]
    even = [teams for teams in possible if tiles % teams == 0]
    return (even or possible or [1])[0]
