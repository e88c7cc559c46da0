"""One kernel's whole source: the files of `cuda/`, and the three parts that are generated."""

from __future__ import annotations

import functools
from pathlib import Path

from ..._functors.tile_order import TileOrder
from ..._problems.signature import ACTIVATIONS, GATES
from .order import order_source
from .spec import Spec

# Each uses only those before it.
_FILES = (
    "params.cuh",
    "block.cuh",
    "groups.cuh",
    "scheduler.cuh",
    "pipeline.cuh",
    "producer.cuh",
    "scales.cuh",
    "mainloop.cuh",
    "fusion.cuh",
    "epilogue.cuh",
    "split_k.cuh",
    "gemm.cu",
)


def kernel_source(spec: Spec, order: TileOrder) -> str:
    generated = [_constants(spec), _wgmma(spec), order_source(order)]
    return "\n".join([_text_of("ptx.cuh"), *generated, *map(_text_of, _FILES)])


@functools.cache
def _text_of(name: str) -> str:
    return (Path(__file__).parent / "cuda" / name).read_text(encoding="ascii")


def _constants(spec: Spec) -> str:
    operation = spec.operation
    values = {
        **dict(zip(("TILE_M", "TILE_N", "TILE_K"), spec.tile, strict=True)),
        **dict(zip(("CLUSTER_M", "CLUSTER_N"), spec.cluster, strict=True)),
        "SPLIT_K": spec.split_k,
        "STAGES": spec.stages,
        "SWAP_AB": spec.swap_ab,
        "PERSISTENT": spec.persistent,
        "PINGPONG": spec.pingpong,
        "HAS_WHOLE_TILES": spec.has_whole_tiles,
        "CONSUMERS": spec.consumers,
        "THREADS": spec.threads,
        "BLOCKS_PER_SM": spec.blocks_per_sm,
        "CONSUMER_REGISTERS": spec.register_limit if spec.moves_registers else 0,
        "PRODUCER_REGISTERS": 32 if spec.consumers == 3 else 40,
        "OPERAND_BYTES": operation.operand_bytes,
        **dict(zip(("A_K_MAJOR", "B_K_MAJOR"), spec.k_major, strict=True)),
        **dict(zip(("A_BOX", "B_BOX"), spec.boxes, strict=True)),
        "B_ROWS": spec.b_rows,
        "WGMMA_N": spec.wgmma_n,
        "PROMOTES": operation.promotes,
        "ROW_SCALED": operation.scaling == "row",
        "BLOCK_SCALED": operation.scaling == "block",
        "K_BLOCK_SCALES": spec.k_block_scales,
        "GROUPS": operation.groups,
        "GATED": operation.gated,
        "HAS_BIAS": operation.bias is not None,
        "HAS_RESIDUAL": operation.residual is not None,
        "D_M_MAJOR": spec.d_m_major,
        "D_ALIGNED": operation.c_aligned,
        "TMA_STORE": spec.tma_store,
        "SLAB_N": spec.slab_n,
        "HELD_SLABS": spec.held_slabs,
        "TILE_FITS_STAGES": spec.tile_fits_stages,
        "BUFFERS_BYTES": spec.buffers_bytes,
        "SHARED_BYTES": spec.shared_bytes,
        "TRACED": spec.traced,
    }
    activation = GATES.get(operation.activation or "", operation.activation or "none")
    lines = [
        "// This kernel's configuration.",
        *(
            f"[[maybe_unused]] constexpr {type(value).__name__} {name} = {str(value).lower()};"
            for name, value in values.items()
        ),
        f"enum class Activation {{ none, {', '.join(ACTIVATIONS)} }};",
        f"constexpr Activation ACTIVATION = Activation::{activation};",
        f"using ElementD = {operation.dtype_c};",
        f"using ElementBias = {operation.bias or 'f32'};",
        f"using ElementResidual = {operation.residual or 'f32'};",
    ]
    return "\n".join([*lines, ""])


def _wgmma(spec: Spec) -> str:
    operation, count = spec.operation, spec.wgmma_n // 2
    types = [operation.dtype_a, operation.dtype_b][:: -1 if spec.swap_ab else 1]
    name = f"wgmma.mma_async.sync.aligned.m64n{spec.wgmma_n}k{spec.block_k // 4}.f32"
    instruction = f"{name}.{'.'.join(types)} {{{', '.join(f'%{i}' for i in range(count))}}}"
    # Only 16-bit operands can be transposed on their way from shared memory.
    transposes = [f", {int(not k_major)}" for k_major in spec.k_major if spec.block_k == 64]
    text = f"{instruction}, %{count}, %{count + 1}, accumulate, 1, 1{''.join(transposes)};"
    sums = ", ".join(f'"+f"(d[{i}])' for i in range(count))
    return f"""\
// d = a b, plus d if `accumulate`. a and b describe operands in shared memory.
DEVICE void wgmma(float *d, u64 a, u64 b, bool accumulate) {{
  asm volatile("{{.reg .pred accumulate; setp.ne.b32 accumulate, %{count + 2}, 0;\\n"
      "{text}}}"
      : {sums}
      : "l"(a), "l"(b), "r"(int(accumulate)));
}}
"""
