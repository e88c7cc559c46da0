import torch
import triton
import triton.language as tl


def wide_enough(configs, args, **kwargs):
    return [c for c in configs if c.kwargs["BLOCK"] >= args["N"]]


@triton.autotune(
    [triton.Config({"BLOCK": block}) for block in (128, 1024)],
    key=["N"],
    prune_configs_by={"early_config_prune": wide_enough},
)
@triton.jit
def scale_rows(x, y, N, BUCKET, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * N + cols
    tl.store(y + at, 2 * tl.load(x + at, cols < N), cols < N)


def double(x):
    M, N = x.shape
    assert N <= 1024
    x = x.contiguous()
    y = torch.empty_like(x)
    scale_rows[(M,)](x, y, N, N // 256)
    return y
