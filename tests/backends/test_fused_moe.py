"""The servers' fused-MoE kernels. `plugins/moe` holds them against the compiler and timings."""

import pytest

import cutlass_swizzle as cs

EXPERTS = {"m": [40, 0, 300], "n": 1024, "k": 2048, "dtype": "e4m3"}
CONFIG = cs.Config(kernel="vllm_moe", tile=(64, 128, 128), functor="GroupedM16", warps=4, stages=3)


def test_what_is_pasted_is_an_entry_of_the_servers_table():
    names = {}
    exec(cs.choose(EXPERTS | {"scaling": "block"}, among=[CONFIG]).paste, names)
    assert names["config"] == {
        "BLOCK_SIZE_M": 64,
        "BLOCK_SIZE_N": 128,
        "BLOCK_SIZE_K": 128,
        "GROUP_SIZE_M": 16,
        "num_warps": 4,
        "num_stages": 3,
    }


def test_vllms_weights_come_by_tma_and_leave_registers_for_another_cta():
    configs = [CONFIG, CONFIG.model_copy(update={"kernel": "sglang_moe"})]
    picks = cs.choose(EXPERTS | {"scaling": "block"}, among=configs)
    found = {pick.config.kernel: pick._case.kernel.resources.occupancy for pick in picks}
    assert found == {"vllm_moe": 3, "sglang_moe": 2}


@pytest.mark.parametrize("kernel", ["vllm_moe", "sglang_moe"])
def test_a_search_needs_experts_and_sums_that_the_kernel_has(kernel):
    assert cs.choose(EXPERTS | {"fast_accum": True}, kernel=kernel)[0].config.kernel == kernel
    with pytest.raises(cs.InputError, match="Give fast_accum=True"):
        cs.choose(EXPERTS, kernel=kernel)
    with pytest.raises(cs.InputError, match="not modelled for a single GEMM"):
        cs.choose({"m": 64, "n": 64, "k": 64}, kernel=kernel)


def test_it_is_not_built():
    with pytest.raises(cs.InputError, match="cannot be compiled"):
        cs.compile(CONFIG, EXPERTS | {"scaling": "block"})
