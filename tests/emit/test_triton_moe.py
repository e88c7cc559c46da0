import numpy as np
import pytest
from emit.moe import kernel_of, modelled_log, routing
from hypothesis import example, given
from hypothesis import strategies as st
from interpreter import tiles_taken
from random_orders import random_order

import cutlass_swizzle as cs
from cutlass_swizzle._emit import line_to_paste


def walked(plan, expert_ids, padded):
    """The pasted line's answer for each program."""
    height, cols = plan.setup.tile[0], plan.tiles[1]
    tiles = tiles_taken(
        cs.emit(plan.functor, "triton_moe"),
        line_to_paste(plan.functor, plan.setup),
        len(expert_ids) * cols,
        num_pid_m=len(expert_ids),
        num_pid_n=cols,
        expert_ids_ptr=expert_ids,
        num_tokens_post_padded_ptr=np.array([padded]),
        BLOCK_SIZE_M=height,
    )
    return np.where(tiles[:, :1] * height < padded, tiles, -1).tolist()


def moe_plan(order, counts, cols, per_expert=None):
    problem = {"m": counts, "n": 16 * cols, "k": 16}
    return cs.schedule(order, problem, kernel="triton", tile=(16, 16, 16), per_expert=per_expert)


@given(
    st.sampled_from(["SnakeM8", "Adaptive", "GroupedM4", random_order(5)]),
    st.lists(st.integers(0, 150), min_size=1, max_size=6).filter(any),
    st.integers(1, 4),
    st.sampled_from([None, True, False]),
)
@example("SnakeM8", [16 * 128, 16 * 129, 0, 16 * 300 + 1], 2, None)  # longer than one search
def test_programs_take_the_modelled_tiles(order, counts, cols, per_expert):
    plan, routed = moe_plan(order, counts, cols, per_expert), routing(counts, 16)
    assert walked(plan, routed.expert_ids, routed.padded) == modelled_log(plan)


@pytest.mark.parametrize("per_expert", [True, False])
def test_the_line_uses_vllms_name_for_a_tiles_k(per_expert):
    plan = moe_plan("CacheAware", [5, 40], 2, per_expert)
    assert "tl.cdiv(K, BLOCK_SIZE_K)" in line_to_paste(plan.functor, plan.setup)


def test_experts_of_other_ranks_leave_every_tile_covered():
    counts = [40, 100, 17, 70, 33]
    routed = routing(counts, 16)
    local_ids = np.array([-1, 1, -1, -1, 0])[routed.expert_ids]
    plan = moe_plan("SnakeM4", counts, 3)
    assert sorted(walked(plan, local_ids, routed.padded)) == sorted(modelled_log(plan))


@pytest.mark.slow
@pytest.mark.parametrize("order", ["Adaptive", random_order(5)], ids=["Adaptive", "random"])
def test_triton_compiles_the_kernel(tmp_path, order):
    triton = pytest.importorskip("triton")
    kernel = kernel_of(moe_plan(order, [5], 1), tmp_path)
    kinds = ["*fp16", "*fp16", "*fp32", *["*i32"] * 4, *["i32"] * 4, *["constexpr"] * 3]
    source = triton.compiler.ASTSource(
        kernel,
        dict(zip(kernel.arg_names, kinds, strict=True)),
        dict.fromkeys(kernel.arg_names[-3:], 64),
    )
    built = triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32))
    assert "wgmma" in built.asm["ptx"]
