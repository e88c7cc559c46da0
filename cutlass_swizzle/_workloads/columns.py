"""What a heading means, be it a table's, a JSON key or a command's flag."""

from __future__ import annotations

import functools
import itertools
import re

# Each column, and its other names. Letter case and separators do not count.
_NAMES = {
    "name": "layer_name op_name bm_name label layer tag",
    **{side: f"size_{side} dim_{side} gemm_{side}" for side in "mnk"},
    "batch": "batch_count batch_size batches num_batches bs",
    "groups": "num_groups group_count g",
    "launch": "",
    "weight": "call_count calls num_calls count counts occurrences",
    "operation": "op function rocblas_function routine",
    "dtype": "data_type in_dtype input_dtype dtype_in input_type in_type precision type gemm_dtype",
    "dtype_ab": "ab_dtype q_dtype_w",
    **{f"dtype_{x}": f"{x}_dtype {x}_type type_{x} element_{x} q_dtype_{x}" for x in "abc"},
    "dtype_d": "d_dtype d_type type_d out_dtype output_dtype dtype_out out_type output_type",
    "dtype_acc": "acc_dtype accum accumulator_type compute_type",
    "layout": "layouts trans",
    **{f"layout_{x}": f"{x}_layout" for x in "abc"},
    **{f"trans_{x}": f"transpose_{x} {x}_transpose {x}_trans {x}_t t{x}" for x in "ab"},
    **dict.fromkeys("abcd", ""),  # CUTLASS's profiler writes an operand as f16:row
    "scaling": "q_type scale_a scale_b",
    "fast_accum": "use_fast_acc use_fast_accum fast_acc",
    "residual": "",
    "beta": "",
    **{f"alignment_{x}": f"align_{x}" for x in "abc"},
    **{f"stride_{x}": f"ld{x}" for x in "ab"},
    "stride_c": "ldc ldd stride_d",
    "bias": "bias_vector",
    "activation": "activation_type",
    # Features of hipBLASLt and AITER that no problem here has, so they must be off.
    "off": "alphai betai gradient use_e scale_c scale_d scale_e scale_ab scale_alpha_vector "
    "swizzle_a swizzle_b amax_d grouped_gemm batch_mode bpreshuffle",
}
COLUMNS = tuple(name for each in _NAMES.items() for name in " ".join(each).split() if name[3:])
IGNORED, PASSED_OVER = "ignored", "passed over"  # the second is a judgement, which users are told
_IGNORED_KEYS = (
    "alpha scale_type bias_type bias_source any_stride api_method algo_method algo flags rotating "
    "flush initialization atomics_mode requested_solution i j v"
)
_WHOLE_SIZES = ("shape", "size", "problemsize", "problemshape")


def _words(text: str) -> set[str]:
    return set(text.split())


# A heading that ends in one of these words is a measurement, whatever comes before it.
_MEASUREMENTS = _words(
    """time times runtime latency duration elapsed seconds sec ms us ns µs μs usec msec cycles flop
    flops gflops tflops tops gbps bw bandwidth throughput bytes gb tb speedup efficiency
    utilization intensity accuracy err error"""
)
# These say how or where a GEMM was run, or describe it to a person.
_CONTEXT = _words(
    """kernel tile cta cluster stages warps split splitk ksplit swizzle raster functor mainloop
    decomposition persistent mma config configs solution solidx libtype waves workspace sm cu
    gfx gpu device arch cublas cublaslt cutlass triton torch aten rocblas hipblaslt provider
    backend iters iterations warmup seed verify verification verbose status passed id idx index
    unnamed name note notes comment comments remark remarks description source model network
    category owner author date timestamp version url"""
)
_TUNING = re.compile(r"block_(size_)?[mnk]|group_(size_)?m|swap_ab")
_PROBLEM_WORDS = _words(
    """dtype type precision scale scales scaling quant layout trans transpose sparse sparsity bias
    activation epilogue batch groups"""
)


def _squashed(heading: str) -> str:
    """d_type is the type of D, and so keeps its separator."""
    name = re.sub(r"[\s-]", "_", heading[:200].strip().lower())
    return name if name == "d_type" else name.replace("_", "")


_BY_NAME = {
    _squashed(name): column
    for column, others in (_NAMES | {IGNORED: _IGNORED_KEYS}).items()
    for name in (column, *others.split())
}
_NAME_RANKS = {_squashed(name): at for at, name in enumerate(["name", *_NAMES["name"].split()])}


@functools.lru_cache(maxsize=64)  # every row asks again
def columns_of(headings: tuple[str, ...]) -> tuple[str | None, ...]:
    """The column that each heading names. None is for a heading that is not understood.

    >>> columns_of(("B", "M", "DType A", "Time (us)", "_mine", "sparsity"))
    ('batch', 'm', 'dtype_a', 'passed over', 'ignored', None)
    >>> columns_of(tuple("MNKL")), columns_of(tuple("LMNK")), columns_of(("Tag", "Layer"))
    (('m', 'n', 'k', 'batch'), (None, 'm', 'n', 'k'), ('passed over', 'name'))
    """
    names = list(map(_squashed, headings))
    columns = list(map(_column, headings))
    if ("k", "l") in itertools.pairwise(names):  # as in MNKL; elsewhere L may number a layer
        columns[names.index("l")] = "batch"
    elif "b" in names and "a" not in names:  # beside A, B is a matrix
        columns[names.index("b")] = "batch"
    labels = [at for at, column in enumerate(columns) if column == "name"]
    for at in sorted(labels, key=lambda at: _NAME_RANKS[names[at]])[1:]:
        columns[at] = PASSED_OVER
    if {"m", "n", "k"} <= set(columns):
        return tuple(PASSED_OVER if column == "size" else column for column in columns)
    return tuple(columns)


def _column(heading: str) -> str | None:
    if heading.startswith("_"):
        return IGNORED
    if column := _BY_NAME.get(_squashed(heading)):
        return column
    if sides_in(heading):
        return "size"
    words = re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading[:200]).lower()
    )
    is_context = bool((_MEASUREMENTS | _CONTEXT) & set(words)) and not _PROBLEM_WORDS & set(words)
    if is_context or _MEASUREMENTS & set(words[-1:]) or _TUNING.fullmatch("_".join(words)):
        return PASSED_OVER
    return None


def sides_in(heading: str) -> list[str]:
    """The extents in a column that holds a whole size.

    >>> sides_in("(M, K, N)"), sides_in("BxMxNxK"), sides_in("shape"), sides_in("time")
    (['m', 'k', 'n'], ['batch', 'm', 'n', 'k'], ['m', 'n', 'k'], [])
    """
    name = _squashed(heading)
    letters = "mnk" if name in _WHOLE_SIZES else re.sub(r"^(shape|size)|[\Wx]", "", name)
    if "".join(sorted(letters)) not in ("kmn", "bkmn", "klmn"):
        return []
    return ["batch" if letter in "bl" else letter for letter in letters]
