"""A grouped GEMM that searches the caller's offsets for its tile's group."""

import pytest
from lint.sound_kernels import changed, verdict

GROUPED = """
import torch, triton, triton.language as tl

@triton.jit
def grouped(x, w, y, tile_ends, starts, G, B: tl.constexpr):
    tile = tl.program_id(0)
    SEARCH
    first = tl.load(tile_ends + group - 1, group > 0, 0)
    lanes = tl.arange(0, B)
    rows = tl.load(starts + group) + (tile - first) * B + lanes
    inside = rows[:, None] < tl.load(starts + group + 1)
    at = rows[:, None] * B + lanes[None, :]
    weights = tl.load(w + (tl.cast(group, tl.int64) * B + lanes[:, None]) * B + lanes[None, :])
    tl.store(y + at, tl.dot(tl.load(x + at, inside, 0.0), weights), inside)

def wrapper(x, w, sizes):
    G = len(sizes)
    assert min(sizes) >= 0 and x.shape == (sum(sizes), 16) and w.shape == (G, 16, 16)
    assert G <= 256
    starts, tile_ends, tiles = [0], [], 0
    for size in sizes:
        tiles += triton.cdiv(size, 16)
        starts.append(starts[-1] + size)
        tile_ends.append(tiles)
    x, w = x.contiguous(), w.contiguous()
    y = torch.empty_like(x)
    grouped[(tiles,)](x, w, y, torch.tensor(tile_ends), torch.tensor(starts), G, 16)
    return y
"""
SEARCHES = {
    "where": """group = 0
    for g in range(G):
        group += tl.where(tl.load(tile_ends + g) <= tile, 1, 0)""",
    "if": """group = 0
    for g in range(G):
        if tl.load(tile_ends + g) <= tile:
            group = g + 1""",
    "while": """group = 0
    while tl.load(tile_ends + group) <= tile:
        group += 1""",
    "vector": """all_groups = tl.arange(0, 256)
    ends = tl.load(tile_ends + all_groups, all_groups < G, 0)
    group = tl.sum(((ends <= tile) & (all_groups < G)).to(tl.int32))""",
}


def searching(form):
    return changed(GROUPED, "SEARCH", SEARCHES[form])


@pytest.mark.parametrize("form", SEARCHES)
def test_a_search_is_proved(form):
    result = verdict(searching(form))
    assert result.status == "proved", result


@pytest.mark.parametrize("form", SEARCHES)
def test_a_search_that_is_off_by_one_is_refuted_with_its_tables(form):
    finding, *_ = verdict(changed(searching(form), "<= tile", "< tile")).findings
    assert len(finding.witness["contents"]["starts"]) == 4


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [("where", "range(G)", "range(min(G, 8))"), ("vector", "arange(0, 256)", "arange(0, 8)")],
)
def test_a_search_with_a_cap_above_the_sample_is_not_proved(form, old, new):
    assert verdict(changed(searching(form), old, new)).status != "proved"


@pytest.mark.parametrize("group", ["0", "tile % G"])
def test_the_weights_are_those_of_the_tiles_group(group):
    text = changed(searching("where"), "tl.cast(group", f"tl.cast({group}")
    assert verdict(text).status != "proved"
