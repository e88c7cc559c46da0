"""Real kernels, built, checked and timed. These skip without a Hopper GPU."""

import pytest
from manual.pages import example
from seeing_orders import PADDED, TELLING

import cutlass_swizzle as cs
from cutlass_swizzle._base.errors import MissingToolError
from cutlass_swizzle._problems.kinds import as_matmul
from cutlass_swizzle._profiler.baseline import why_no_baseline
from cutlass_swizzle._profiler.gpu import Gpu

SIZE = {"m": 200, "n": 784, "k": 1040}
ROWS = SIZE | {"m": [5, 0, 200, 64]}
FP8 = {"dtype": "e4m3", "dtype_c": "bf16"}
TRITON = {"kernel": "triton", "tile": (64, 64, 64)}
OLDER = {"tile": (64, 64, 32)}
PARALLEL = {"tile": (128, 64, 64), "parallel_split_k": True}
CASES = {
    "batched": (SIZE | {"batch": 3}, [TRITON, TRITON | {"persistent": True}]),
    "transposed": (
        SIZE | {"layout_a": "column", "layout_b": "row", "layout_c": "column"},
        [
            TRITON,
            OLDER | {"kernel": "gemm"},
            {"tile": (128, 64, 64), "swap_ab": True},
        ],
    ),
    "unaligned": (dict(m=33, n=50, k=102), [TRITON, OLDER | {"kernel": "gemm_universal"}]),
    "fp8": (SIZE | FP8, [TRITON, {"kernel": "gemm_universal", "tile": (128, 64, 64)}]),
    "fp8 result": (SIZE | {"dtype": "e4m3", "dtype_c": "e4m3"}, [TRITON]),
    "block scales": (
        SIZE | {"k": 1024, "n": 768} | FP8 | {"scaling": "block"},
        [
            TRITON,
            {"tile": (128, 128, 128)},
            {"tile": (128, 32, 128), "swap_ab": True, "split_k": 2},
            PARALLEL | {"tile": (128, 32, 128), "swap_ab": True, "split_k": 3},
            {"tile": (128, 64, 128), "swap_ab": True, "mainloop": "pingpong"},
        ],
    ),
    "row scales": (
        SIZE | FP8 | {"scaling": "row", "bias": True},
        [TRITON, {"tile": (128, 64, 128)}, {"tile": (64, 32, 128), "swap_ab": True}],
    ),
    "tensor scales": (
        SIZE | FP8 | {"scaling": "tensor", "fast_accum": True},
        [TRITON, {"tile": (128, 64, 128)}],
    ),
    "residual": (
        SIZE | {"residual": True},
        [TRITON, OLDER | {"kernel": "gemm_universal"}, {"tile": (128, 128, 64)}],
    ),
    "epilogue": (
        SIZE | {"batch": 2, "bias": True, "activation": "gelu", "residual": True},
        [TRITON, {"tile": (128, 64, 64), "swap_ab": True}],
    ),
    # K is 17 k-tiles, so slices differ in length; the swizzle and the cluster both pad.
    "parallel split-K": (
        SIZE | {"m": 600, "batch": 3, "bias": True},
        [
            *(PARALLEL | {"split_k": it, "functor": "Sm90AlongM4"} for it in (2, 5, 17, 40)),
            PARALLEL | {"decomposition": "split_k"},  # one slice, as a dispatch table may launch it
            PARALLEL | {"split_k": 3, "cluster": (2, 1), "functor": "SnakeM4"},
        ],
    ),
    "scaled experts": (
        ROWS | FP8 | {"n": 768, "scaling": "block", "activation": "swiglu"},
        [TRITON],
    ),
    "grouped": (
        ROWS | {"dtype": "bf16"},
        [
            TRITON,
            TRITON | {"functor": "SnakeM4"},
            OLDER | {"kernel": "gemm_grouped"},
            {"tile": (128, 128, 64), "functor": "Sm90AlongM2"},
        ],
    ),
}


@pytest.fixture(scope="module")
def hopper():
    try:
        if Gpu().arch != 90:
            pytest.skip("these kernels need a Hopper GPU")
    except MissingToolError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", CASES)
def test_products_are_right(hopper, nvcc, name):
    problem, configs = CASES[name]
    among = [*configs, *["cuBLAS"] * (not why_no_baseline(as_matmul(problem)))]
    (record,) = cs.profile(problem, among, seconds=0.01, dram=False)
    assert [result.failure for result in record.results] == [None] * len(among)
    assert all(1e-6 < result.median < 1e-3 for result in record.results)


def test_the_timers_example(hopper):
    exec(example("docs/measuring.md", "cs.time_kernels("), names := {"cs": cs})
    assert 2 * 14336 * 4096 / 5e12 < names["times"]["linear"].median < 2e-4


def test_the_timer_sees_dram_only_where_operands_rotate(hopper):
    import torch

    x = torch.randn(2**22, device="cuda")  # 16 MiB, which stays in L2
    times = cs.time_kernels({"rotating": torch.sum, "fixed": lambda _: x.sum()}, x)
    assert times["rotating"].median > max(times["fixed"].median, x.nbytes / 5e12)


def test_the_timer_refuses_a_launch_on_another_stream(hopper):
    import torch

    x, other = torch.ones(8, device="cuda"), torch.cuda.Stream()

    def elsewhere():
        with torch.cuda.stream(other):
            x.add_(1)

    with pytest.raises(cs.InputError, match="current stream"):
        cs.time_kernels({"elsewhere": elsewhere})


@pytest.mark.parametrize("persistent", [False, True])
def test_triton_runs_orders_that_see_more(hopper, persistent):
    orders = [TELLING, PADDED.with_values(width=4)]
    options = TRITON | {"persistent": persistent, "seconds": 0.01, "dram": False}
    (record,) = cs.profile(SIZE | {"m": 300, "batch": 3}, orders, **options)
    assert [result.failure for result in record.results] == [None, None]
