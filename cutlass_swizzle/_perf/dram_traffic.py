"""DRAM reads: each panel once, and again wherever L2 has lost it by the time that it is reused."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._hardware.constants import TrafficConstants
from .launches import Card, Floats, Gaps, Launches, any_of


class Operand(NamedTuple):
    asked: Floats  # bytes, of L2
    reads: Floats  # bytes, from DRAM
    repeated: Floats  # for each kind of gap, the share that the same wave has asked for already


class Traffic(NamedTuple):
    reads: Floats
    requested: Floats
    operands: tuple[Operand, Operand]


def _likelihood(ratio: Floats, steepness: Floats) -> Floats:
    """A step from 0 to 1 that passes one half where `ratio` is 1."""
    power = np.minimum(ratio + 1e-9, 1e4) ** steepness
    return power / (1 + power)


def eviction(read: Floats, stored: Floats, l2_bytes: Floats, c: TrafficConstants) -> Floats:
    """The chance that a panel is gone, once so many other bytes were read and stored."""
    passed = read + c.store_weight * stored
    return _likelihood(passed / (c.l2_share * l2_bytes), min(c.l2_steepness, 30))


def _lost_by_teams(
    gaps: Gaps, asked: Floats, once: Floats, l2_bytes: Floats, c: TrafficConstants
) -> Floats:
    """In 3.x Stream-K a few neighbours in the order walk K side by side, and other teams are
    elsewhere along K. Between two teams' reads of a line, L2 sees a part of all that a wave `asked`
    for: the smaller, the more teams share that panel.
    """
    returns = np.maximum(gaps.of_a, gaps.of_b) + 1e-9
    in_team = np.minimum(1, np.maximum(1 - gaps.places / c.team_size, 0) / returns)
    teams = 1 / ((1.0001 - returns) * np.maximum(c.team_size / gaps.places, 1))
    passed = np.minimum(c.drift_teams * asked / teams, once)
    return (1 - in_team) * _likelihood(passed / (c.l2_share * l2_bytes), 4)


def traffic_of(launches: Launches, card: Card, constants: TrafficConstants) -> Traffic:
    cta, job, work, gaps = launches
    c, l2_bytes = constants, card.l2_bytes
    size = cta.cluster_m * cta.cluster_n
    layer = work.rows * work.cols
    places = layer * (job.batch * work.splits)
    wave = np.minimum(work.slots / size, places)
    waves = np.ceil(places / wave - 1e-9)
    once = job.a_bytes + job.b_bytes
    all_a, all_b = job.a_bytes * work.cols, job.b_bytes * work.rows
    again_a, again_b = gaps.of_a * all_a, gaps.of_b * all_b
    again = again_a + again_b

    # A stretch of the order holds a new panel wherever the last use lies before its start.
    window = np.maximum(gaps.places, wave)
    footprint = (wave * once + (again * np.minimum(gaps.places, wave)).sum(axis=0)) / places
    footprint = np.minimum(footprint, once)
    between = window * once + (again * np.minimum(gaps.places, window[:, None])).sum(axis=1)
    evicted = eviction(
        np.minimum(between / places, once), window * (job.c_bytes / places), l2_bytes, c
    )
    spacing = gaps.places / window
    in_wave = (1 - spacing * ((waves - 1) * wave / places)) * (spacing < 1)

    # Blocks of one wave drift apart along K. One that trails far enough finds L2 turned over.
    age = waves / 2
    tiles = layer * size
    touched = np.ceil(job.m / cta.tile_m) * np.ceil(job.n / cta.tile_n) / tiles
    # Tiles on the edge, or past it, run at another pace. Multicast keeps peers together.
    ragged = np.sqrt(np.maximum(touched - job.m * job.n / (tiles * cta.tile_m * cta.tile_n), 0))
    resident = np.where(size > 1, c.drift_clustered, c.drift_persistent + c.drift_ragged * ragged)
    resident = (resident + c.drift_padding * np.maximum(1 - touched, 0)) * age**c.drift_growth
    turnover = footprint / (c.l2_share * l2_bytes)
    # Resident blocks wander as in a random walk; launched ones start in order as others end.
    lag, steepness = np.sqrt(spacing) * resident, 2
    if any_of(work.persistent == 0):
        launched = np.where(cta.occupancy > 1, c.drift_crowded, c.drift_alone) * age / (age + 0.7)
        lag, steepness = (
            np.where(work.persistent, lag, spacing * launched),
            1.5 + work.persistent / 2,
        )
    trailing = _likelihood(lag * turnover, steepness)
    if any_of(work.shared):
        staggered = work.shared / (work.shared + work.work_tiles)
        apart = _likelihood(c.drift_staggered * turnover, 2)
        if any_of(work.persistent):
            asked = wave * (all_a + all_b) / places
            apart = np.where(work.persistent, _lost_by_teams(gaps, asked, once, l2_bytes, c), apart)
        trailing += staggered * (apart - trailing)

    lost, drifted = evicted * (1 - in_wave), in_wave * trailing
    if any_of(size > 1):
        # Clusters drift only while DRAM has time to spare: those that wait for it are caught up.
        multiplying = tiles * (2 * cta.tile_m * cta.tile_n / cta.peak) * (job.k * job.batch)
        room = multiplying * (c.drift_room * card.bandwidth / card.sms)
        spare = np.maximum(room - once - (again * lost).sum(axis=0), 1)
        drifted /= np.maximum(1, (size > 1) * (again * drifted).sum(axis=0) / spare)
    lost += drifted
    a = Operand(all_a, job.a_bytes + (again_a * lost).sum(axis=0), gaps.of_a * in_wave)
    b = Operand(all_b, job.b_bytes + (again_b * lost).sum(axis=0), gaps.of_b * in_wave)
    return Traffic(a.reads + b.reads, all_a + all_b, (a, b))
