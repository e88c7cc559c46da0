"""The functions of `triton.language` that are read, and their parameters.

A function or an argument that is not listed here leaves its kernel partial.
"""

from __future__ import annotations

import re

from ..reading.values import Value

# Parameters that are followed; and after the bar, those that move no index and no lane.
_SIGNATURES = {
    "load": "pointer mask other boundary_check padding_option"
    " | cache_modifier eviction_policy volatile",
    "store": "pointer value mask boundary_check | cache_modifier eviction_policy",
    "atomic_add atomic_max atomic_min atomic_and atomic_or atomic_xor atomic_xchg": (
        "pointer val mask | sem scope"
    ),
    "atomic_cas": "pointer cmp val | sem scope",
    "make_block_ptr": "base shape strides offsets block_shape | order",
    "make_tensor_descriptor": "base shape strides block_shape padding_option",
    "load_tensor_descriptor": "desc offsets",
    "store_tensor_descriptor": "desc offsets value",
    "advance": "base offsets",
    "program_id num_programs": "axis",
    "arange": "start end",
    "range static_range": "arg1 arg2 step | num_stages loop_unroll_factor"
    " disallow_acc_multi_buffer flatten warp_specialize disable_licm",
    "cast": "input dtype | fp_downcast_rounding bitcast",
    "cdiv": "x div",
    "next_power_of_2": "n",
    "minimum maximum": "x y | propagate_nan",
    "add sub mul": "x y | sanitize_overflow",
    "fdiv div_rn": "x y | ieee_rounding",
    "fma": "x y z",
    "clamp": "x min max | propagate_nan",
    "where": "condition x y",
    "swizzle2d": "i j size_i size_j size_g",
    "static_assert assume": "cond | msg",
    "multiple_of max_contiguous max_constancy constexpr": "input | values",
    "zeros": "shape dtype",
    "full": "shape value dtype",
    "zeros_like": "input",
    "broadcast": "input other",
    "broadcast_to reshape view": "input *shape",
    "trans permute": "input *dims",
    "ravel": "x",
    "gather": "src index axis",
    "_log2": "i",
    "expand_dims": "input axis",
    "split": "a",
    "join interleave": "a b",
    "flip": "x dim",
    "dot": "input other acc | input_precision allow_tf32 max_num_imprecise_acc out_dtype",
    "dot_scaled": "lhs lhs_scale lhs_format rhs rhs_scale rhs_format acc | fast_math out_dtype",
    "sum xor_sum reduce_or": "input axis keep_dims | dtype",
    "max min": "input axis return_indices return_indices_tie_break_left keep_dims",
    "argmax argmin": "input axis tie_break_left keep_dims",
    "reduce": "input axis combine_fn keep_dims",
    "softmax": "x dim | keep_dims ieee_rounding",
    "cumsum cumprod": "input axis reverse | dtype",
    "associative_scan": "input axis combine_fn reverse",
}
_PARAMETERS = {
    name: [part.split() for part in text.partition("|")[::2]]
    for names, text in _SIGNATURES.items()
    for name in names.split()
}
# Each lane of the result comes from that lane of the operands.
_ELEMENTWISE = {
    *("abs", "ceil", "floor", "round", "rint", "sqrt", "sqrt_rn", "rsqrt", "pow", "umulhi"),
    *("exp", "exp2", "log", "log2", "log1p", "sin", "cos", "tanh", "erf", "sigmoid", "isnan"),
    *("rand", "randn", "randint", "rand4x", "randn4x", "randint4x", "philox", "float"),
    *("uint_to_uniform_float", "pair_uniform_to_normal", "inline_asm_elementwise"),
    *("logical_and", "logical_or", "pointer_type", "get_int_dtype", "num_threads", "num_warps"),
}
_MATH_LIBRARY = re.compile(r"(libdevice|tldevice|math|shim)(#\d+)?\.\w+$")


def is_elementwise(dotted: str) -> bool:
    name = dotted.rpartition(".")[2].partition("#")[0]
    is_of_library = name not in _PARAMETERS and _MATH_LIBRARY.search(dotted)
    return name in _ELEMENTWISE or bool(is_of_library)


def arguments(name: str, args: list[Value], keywords: dict[str, Value]) -> list[Value] | None:
    """Those that are followed, in order. None if the function or one of them is not listed.

    >>> arguments("sum", ["x"], {"keep_dims": True}), arguments("ravel", ["x", True], {})
    (['x', None, True], None)
    """
    if name not in _PARAMETERS:
        return None
    followed, ignored = _PARAMETERS[name]
    if followed[-1].startswith("*"):
        followed = [*followed[:-1], followed[-1][1:]]
        rest = args[len(followed) - 1 :]
        args = [*args[: len(followed) - 1], *(rest if len(rest) < 2 else [tuple(rest)])]
    names = [*followed, *ignored]
    # False is the default of every flag that is left out above, such as `can_reorder`.
    others = (*args[len(names) :], *(y for x, y in keywords.items() if x not in names))
    if any(each is not False for each in others):
        return None
    given = dict(zip(names, args, strict=False)) | keywords
    return [given.get(each) for each in followed]
