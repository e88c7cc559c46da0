"""The model, against timings of vLLM's kernel."""

import numpy as np
import pytest
from cutlass_swizzle_moe import _constants
from cutlass_swizzle_moe._blocks import block_of
from cutlass_swizzle_moe._cards import DRIVER_NAMES
from cutlass_swizzle_moe._duration import microseconds
from cutlass_swizzle_moe._experts import Experts, Projection
from cutlass_swizzle_moe._launches import card_of, launches_of
from cutlass_swizzle_moe._shortlist import shortlists
from cutlass_swizzle_moe._space import kernels_for
from hypothesis import given, settings
from hypothesis import strategies as st

import cutlass_swizzle as cs

H100 = cs.get_device("H100")
MIXTRAL = Experts(8, 2, Projection(14336, 4096), Projection(4096, 7168))
BLOCK = (128, 128)
DEEPSEEK = Experts(
    256, 8, Projection(512, 7168, BLOCK), Projection(7168, 256, BLOCK), "e4m3", "block"
)


@st.composite
def layers(draw):
    ranks = draw(st.sampled_from([1, 2, 32]))
    routed = ranks * draw(st.integers(1, 16))
    hidden, width = (64 * draw(st.integers(1, 200)) for _ in range(2))
    dtype, scaling = draw(st.sampled_from([("f16", None), ("e4m3", "row"), ("e4m3", "block")]))
    block = (64, 64) if scaling == "block" else None
    shapes = Projection(2 * width, hidden, block), Projection(hidden, width, block)
    top_k, has_twin = draw(st.integers(1, min(10, routed))), draw(st.booleans())
    return Experts(routed, top_k, *shapes, dtype, scaling, ranks, has_twin)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(layers(), st.sampled_from(list(DRIVER_NAMES)), st.integers(1, 8192))
def test_no_time_is_below_that_of_the_arithmetic_or_the_weights(experts, name, tokens):
    device, rows = cs.get_device(name), experts.rows(tokens)
    card, (n, k, _) = card_of(device), experts.up
    kernels = [it for it in kernels_for(experts, tokens) if block_of(it, experts, device).resident]
    up, _ = launches_of(kernels, experts, device, tokens, rows)
    arithmetic = 2 * n * k * rows.sum(axis=1) / (card.sms * card.fp8_peak)
    weights = n * k * experts.element_bytes * (rows > 0).sum(axis=1) / card.bandwidth
    times = microseconds(up, card, _constants.Constants())
    assert np.isfinite(times).all()
    assert (times.min(axis=1) > np.maximum(arithmetic, weights)).all()


@pytest.mark.parametrize("tokens", [1, 16, 512, 8192])
def test_routing_is_uneven_and_loses_few_tokens(tokens):
    rows = DEEPSEEK.rows(tokens)
    assert rows.sum(axis=1).mean() == pytest.approx(8 * tokens, rel=0.01)
    assert rows.min() < 8 * tokens / 256 < rows.max() <= tokens


def test_a_rank_gets_its_share_of_routes_and_a_shared_expert_gets_all_tokens():
    assert DEEPSEEK._replace(ep_size=8).rows(512).sum(axis=1).mean() == pytest.approx(512, rel=0.03)
    assert (DEEPSEEK._replace(fused_shared=True).rows(512)[:, 256] == 512).all()


@pytest.mark.parametrize(
    "experts",
    [MIXTRAL, Experts(128, 8, Projection(1408, 4096), Projection(4096, 704), "e4m3", "row")],
    ids=["wide experts", "scales by channel, with which an SM holds one block of 128 x 128"],
)
def test_a_large_batch_gets_the_wide_tile(experts):
    assert shortlists(experts, H100, 1)[4096][0][:2] == (128, 256)


def test_a_short_list_spends_no_place_on_another_band():
    for kernels in shortlists(DEEPSEEK, H100, 6).values():
        assert len({kernel._replace(group=1) for kernel in kernels}) == 6


def test_every_kernel_on_offer_was_timed(script):
    fitting = script("moe_fit")
    timed = {(heat.kind, kernel) for heat in fitting.heats() for kernel in heat.kernels}
    for kind in fitting.TYPES:
        for kernel in kernels_for(fitting.experts_of(kind, 8, 256, 256), tokens=1):
            assert (kind, kernel) in timed


def test_a_fit_picks_well_on_layers_that_it_did_not_see(script):
    fitting = script("moe_fit")
    seen = fitting.LAYERS[::2]
    heats = list(fitting.heats())
    constants = fitting.fit([heat for heat in heats if heat.layer in seen])
    losses = [fitting.losses(heat, constants) for heat in heats if heat.layer not in seen]
    first, of_six = fitting.gmean(losses)
    assert first < 1.025 and of_six < 1.01


def test_the_scored_models_were_kept_out_of_the_fit(script, tmp_path):
    fitted = {(held, width) for held, _, width in script("moe_layers").LAYERS}
    scored = [model.save(tmp_path) for model in script("moe").MODELS]
    assert fitted.isdisjoint((layer.local, layer.down[1]) for layer in scored)
