"""No change to a kernel that Triton's interpreter shows to be wrong is proved."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from lint import on_cpu
from lint.mutants import mutants
from lint.sound_kernels import sound, verdict

pytestmark = pytest.mark.adapters
COUNT = int(os.environ.get("MUTANTS", 8))  # of each kernel
SIZES = [dict(M=70, N=33, K=45), dict(M=33, N=130, K=130), dict(M=290, N=70, K=3)]
NN, NT, BATCHED = "(R(M, K), R(K, N))", "(R(M, K), R(N, K))", "(R(2, M, K), R(2, K, N))"
CALLS = {
    "adaptive_gemm": "matmul" + NN,
    "banded_gemm": "run_gemm" + NN,
    "bias_relu": "dense_relu(R(M, K), R(K, N), R(N))",
    "chiplet_gemm": "gemm" + NN,
    "decode_gemv": "matvec(R(M, K), R(K))",
    "dense_relu": "dense_relu" + NT,
    "folded_bmm": "batched" + BATCHED,
    "gated_act": "swiglu(R(2, M, N), R(2, M, N))",
    "l2_gemm": "Matmul.apply" + NN,
    "layer_norm": "LayerNorm(5 * N)(R(3, 5 * N))[0]",
    "online_softmax": "softmax(R(3, 5 * N)) * N",
    "raster_gemm": "RasterGemm()" + NN,
    "resident_bmm": "resident_bmm" + BATCHED,
    "resident_gemm": "matmul_resident" + NN,
    "residual_gemm": "addmm(R(M, N), R(M, K), R(K, N))",
    "skinny_gemm_2": "skinny_matmul" + NN,
    "tile_transpose": "transpose(R(M, N))",
    "two_pass_gemm": "deterministic_matmul" + NN,
    "wgrad_accum": "accumulate_weight_grad(R(K, M), R(K, N), R(M, N).float())",
    # These load their indices.
    "cache_write": "write(R(M, K), R(M + 2, K), torch.randperm(M))",
    "cross_entropy": "loss(R(M, N), torch.arange(M) % N)",
    "gather_rows": "lookup(R(M, K), torch.randint(0, M, (N,)).int())",
    "jagged_gemm": "jagged(R(M, K), R(2, K, N), torch.tensor([0, M // 3, M]), M)",
    "masked_batches": "masked(R(2, M, K), R(2, K, N), torch.tensor([M // 3, M]).int())",
    "group_search": "grouped(R(M, K), R(4, N, K), [M // 3, 0, 1, M - M // 3 - 1])",
    "empty_expert": "expert_weight_grad(R(M, N), R(M, K), [M // 3, 0, 1, M - M // 3 - 1])",
    "varlen_scale": "varlen(R(M, 64), torch.tensor([0, M // 3, M]), M)",
}


@pytest.fixture(scope="module")
def interpreter():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda *arguments: process.submit(on_cpu.result_of, *arguments).result()


@pytest.mark.parametrize("name", CALLS)
def test_no_wrong_mutant_is_proved(tmp_path, interpreter, name):
    def results(text):
        (file := tmp_path / "kernel.py").write_text(text)
        return (interpreter(file, CALLS[name], sizes) for sizes in SIZES)

    def is_wrong(text):
        for found, wanted in zip(results(text), expected, strict=True):
            if isinstance(found, str):
                return found.startswith("fault")  # any other error is one that Triton reports
            if found.shape != wanted.shape or not np.allclose(found, wanted, atol=1e-2, rtol=1e-2):
                return True
        return False

    expected = [*results(sound(name))]
    assert all(np.isfinite(each).all() for each in expected), expected
    changed = dict(mutants(sound(name), COUNT))
    proved = [said for said, text in changed.items() if verdict(text).status == "proved"]
    assert len(proved) < len(changed)
    assert [said for said in proved if is_wrong(changed[said])] == []


def test_the_interpreter_shows_faults(tmp_path, interpreter):
    (file := tmp_path / "kernel.py").write_text(sound("tile_transpose").replace(" < ", " <= "))
    assert interpreter(file, CALLS["tile_transpose"], SIZES[0]) == "fault: out of bounds"
