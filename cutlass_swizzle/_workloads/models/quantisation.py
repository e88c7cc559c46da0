"""The types and scales with which a quantised checkpoint multiplies each of its matrices."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict

from ..._base.errors import InputError, LimitError, warn
from ..._base.validated import Validated, validated
from ..._problems.signature import SCALE_BLOCK
from .rank import Linear
from .settings import Settings, not_understood


class Scheme(NamedTuple):
    """A is the activations and B the weights. None is the model's own type, or no scales."""

    dtype_a: str | None = None
    dtype_b: str | None = None
    scaling: str | None = None


MAX_PATTERNS = 2_000
_PLAIN = Scheme()
_SCHEMES = {
    "fp8": Scheme("e4m3", "e4m3", "tensor"),
    **dict.fromkeys(("fbgemm_fp8", "fp8_per_channel_per_token"), Scheme("e4m3", "e4m3", "row")),
    **dict.fromkeys(("fp8_pb_wo", "fp8_block_scales"), Scheme("e4m3", "e4m3", "block")),
    "mxfp8": Scheme("e4m3", "e4m3", "mxfp8"),
    "mxfp4": Scheme(None, "e2m1", "mxfp4"),
    "w4a16_nvfp4": Scheme(None, "e2m1", "nvfp4"),
    **dict.fromkeys(("nvfp4", "nvfp4_awq"), Scheme("e2m1", "e2m1", "nvfp4")),
    "w4a16_awq": Scheme(None, "s4"),
    "w4a8_awq": Scheme("e4m3", "s4"),
}
_EXPERT_DTYPES = {"fp4": _SCHEMES["mxfp4"], "mxfp4": _SCHEMES["mxfp4"], "fp8": None}
_FP8_METHODS = ("fp8", "deepseek_v4_fp8")
_WEIGHT_ONLY = ("awq", "gptq", "auto-round")
_FORMATS = {("float", 8): "e4m3", ("float", 4): "e2m1", ("int", 8): "s8", ("int", 4): "s4"}
_GROUP_SCALINGS = {("e4m3", 32): "mxfp8", ("e2m1", 32): "mxfp4", ("e2m1", 16): "nvfp4"}
_PREFIXES = ("model.", "model.language_model.", "language_model.model.", "backbone.")
# The servers' names for fused matrices, where they differ from ours.
_FUSED_NAMES = {
    "qkv_a_proj": ("fused_qkv_a_proj", "fused_qkv_a_proj_with_mqa"),
    "wqa_wkv": ("fused_wqa_wkv",),
}
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: names or ())]
_Block = Annotated[
    tuple[int, int],
    BeforeValidator(lambda block: block.split("x") if isinstance(block, str) else block),
]


class _Open(Validated):
    model_config = ConfigDict(extra="ignore")


class _Format(_Open):
    type: str = "int"
    num_bits: int = 8
    strategy: str | None = None
    group_size: int | None = None
    block_structure: _Block | None = None

    def name(self) -> str:
        if (self.type, self.num_bits) not in _FORMATS:
            raise InputError(f"Quantisation to {self.num_bits}-bit {self.type:.20} is not known.")
        return _FORMATS[self.type, self.num_bits]


class _Group(_Open):
    input_activations: _Format | None = None
    weights: _Format | None = None
    targets: _Names = ("Linear",)

    def scheme(self) -> Scheme:
        activations, weights = self.input_activations, self.weights
        if not weights:
            return _PLAIN
        dtype_a, dtype_b = activations.name() if activations else None, weights.name()
        if weights.block_structure:
            return Scheme(dtype_a, dtype_b, _block_scaling(weights.block_structure))
        if scaling := _GROUP_SCALINGS.get((dtype_b, weights.group_size or 0)):
            return Scheme(dtype_a, dtype_b, scaling)
        if weights.num_bits == 4 or (weights.group_size or 0) > 0:
            if dtype_a == dtype_b:  # it would pass for a GEMM with no scales
                raise not_understood(f"{dtype_b} with a scale for every {weights.group_size}")
            return Scheme(dtype_a, dtype_b)
        by_row = weights.strategy == "channel" or (activations and activations.strategy == "token")
        return Scheme(dtype_a, dtype_b, "row" if by_row else "tensor")


def _block_scaling(block: tuple[int, int]) -> str:
    if block not in (known := {(SCALE_BLOCK, SCALE_BLOCK): "block", (1, 32): "mxfp8"}):
        raise not_understood(f"Quantisation in blocks of {block[0]} x {block[1]}")
    return known[block]


class _Layer(_Open):
    quant_algo: str


class _Override(_Open):
    bits: int | None = None


class _QuantizationConfig(_Open):
    quant_method: str | None = None
    quant_algo: str | None = None
    moe_quant_algo: str | None = None  # of the routed experts
    store_dtype: str | None = None  # of an FP8 checkpoint's routed experts
    expert_dtype: str | None = None  # the same
    bits: int = 4
    data_type: str = "int"
    load_in_8bit: bool = False
    fmt: str | None = None
    weight_block_size: tuple[int, int] | None = None
    config_groups: dict[str, _Group] | None = None
    quantized_layers: dict[str, _Layer] | None = None
    dynamic: dict[str, _Override] | None = None  # GPTQ's rules; the first that matches holds
    extra_config: dict[str, _Override] | None = None  # AutoRound's rules
    lm_head: bool = False
    ignore: _Names = ()
    ignored_layers: _Names = ()
    exclude_modules: _Names = ()
    modules_to_not_convert: _Names = ()
    llm_int8_skip_modules: _Names = ()

    @property
    def is_requantised(self) -> bool:
        """Whether an FP8 checkpoint has had some of its modules quantised again."""
        is_mixed = (self.quant_algo or "").upper() == "MIXED_PRECISION"
        has_changes = self.moe_quant_algo or (is_mixed and self.quantized_layers)
        return self.quant_method in (*_FP8_METHODS, "mxfp8") and bool(has_changes)


class _ModelOptFile(_Open):
    quantization: dict[str, Any]


class _Plan(NamedTuple):
    """A module takes its rule if it has one, or else the scheme for its kind."""

    default: Scheme = _PLAIN
    rules: Mapping[str, Scheme] = {}
    experts: Scheme | None = None  # None is the default
    head: Scheme = _PLAIN


class Quantisation:
    """Modules are named in full, by a part of the name, by a wildcard, or after `re:`."""

    def __init__(self, model: Settings, beside: object) -> None:
        given = model.inherited("quantization_config", "compression_config")
        is_beside = not given and beside is not None
        if is_beside:
            given = validated(_ModelOptFile, beside).quantization
        config = validated(_QuantizationConfig, given or {})
        # ModelOpt's file names no method if only the KV cache is quantised.
        self._plan = _plan(config, model, needs_method=bool(given) and not is_beside)
        self._rules = _Rules(self._plan.rules)
        self._moe = _named(config.moe_quant_algo) if config.moe_quant_algo else None
        plain = config.ignored_layers + config.modules_to_not_convert + config.llm_int8_skip_modules
        ignored = config.ignore + config.exclude_modules
        # What a second quantisation ignores stays as the first one left it.
        plain, kept = (plain, ignored) if config.is_requantised else (plain + ignored, ())
        self._left_out = _Rules(dict.fromkeys(plain, _PLAIN))
        self._kept = _Rules(dict.fromkeys(kept, _PLAIN))

    def scheme(self, linear: Linear) -> Scheme:
        if not linear.module or self._left_out.find(paths := _paths(linear)):
            return _PLAIN
        own = self._rules.find(paths) or (self._moe if linear.experts else None)
        if own and not self._kept.find(paths):
            return own
        if linear.experts and self._plan.experts:
            return self._plan.experts
        return self._plan.head if linear.module == "lm_head" else self._plan.default


def _paths(linear: Linear) -> list[str]:
    """What a file may call the matrix: by its first part, or by its fused name."""
    if linear.module == "lm_head":
        return ["lm_head", "language_model.lm_head"]
    parent, dot, _ = linear.module.rpartition(".")
    parent = parent.removesuffix(".0") if linear.experts else parent
    name = linear.name.rpartition(".")[2]
    fused = [parent + dot + each for each in _FUSED_NAMES.get(name, (name,))]
    modules = dict.fromkeys([linear.module, *fused])
    return [prefix + module for module in modules for prefix in _PREFIXES]


def _plan(config: _QuantizationConfig, model: Settings, needs_method: bool) -> _Plan:
    layers = config.quantized_layers or {}
    rules = {name: _named(each.quant_algo) for name, each in layers.items()}
    if config.is_requantised:
        return _by_method(config, model)._replace(rules=rules)
    if rules:
        return _Plan(rules=rules)
    if config.quant_algo:
        return _Plan(_named(config.quant_algo))
    if config.config_groups:
        groups = config.config_groups.values()
        rules = {name: group.scheme() for group in groups for name in group.targets}
        return _Plan(rules.pop("Linear", _PLAIN), rules)
    if config.quant_method:
        return _by_method(config, model)
    if needs_method:
        raise not_understood("A quantization_config with no quant_method, such as MLX writes,")
    return _Plan()


def _by_method(config: _QuantizationConfig, model: Settings) -> _Plan:
    method = config.quant_method or ""
    if method in _WEIGHT_ONLY:
        return _weight_only_plan(config)
    if method in _FP8_METHODS:
        fp8, block = "e5m2" if "e5m2" in (config.fmt or "") else "e4m3", config.weight_block_size
        default = Scheme(fp8, fp8, _block_scaling(block) if block else "tensor")
        return _Plan(default, experts=_fp8_experts(config, model))
    if method == "w4afp8":
        return _Plan(_SCHEMES["fp8_block_scales"], experts=_SCHEMES["w4a8_awq"])
    if method == "bitsandbytes":  # NF4 and its FP4 are 4-bit indices into a table
        return _Plan(Scheme("s8", "s8", "row") if config.load_in_8bit else _weight_only(4))
    if method == "compressed-tensors":  # with no config_groups, the weights are not quantised
        return _Plan()
    return _Plan(_named(method))


def _fp8_experts(config: _QuantizationConfig, model: Settings) -> Scheme | None:
    stated = model.given.get("expert_dtype") or config.store_dtype or config.expert_dtype
    name = str(stated or model.get("expert_dtype", "fp8"))
    if name not in _EXPERT_DTYPES:
        raise not_understood(f"The experts' type {name!r:.40}")
    if name == "fp4" and not stated and not config.is_requantised:
        warn(
            'The model names no expert_dtype, so fp4 is assumed. For FP8 experts, set it to "fp8".'
        )
    return _EXPERT_DTYPES[name]


def _weight_only_plan(config: _QuantizationConfig) -> _Plan:
    if config.data_type != "int":
        raise not_understood(f"{config.quant_method} with data_type = {config.data_type!r:.40}")
    widths: dict[str, int] = {}
    for rule, override in (config.dynamic or {}).items():
        bits = 16 if rule[:2] == "-:" else override.bits or config.bits
        widths.setdefault(f"re:{re.sub('^[-+]:', '', rule)}", bits)
    if config.dynamic and not config.lm_head:
        widths["lm_head"] = 16
    for name, override in (config.extra_config or {}).items():
        is_pattern = re.search(r"[*+?^$()[\]{}|\\]", name)  # which may match anywhere in a path
        widths[f"re:.*(?:{name})" if is_pattern else name] = override.bits or config.bits
    schemes = {bits: _weight_only(bits) for bits in sorted({config.bits, *widths.values()})}
    default, rules = schemes[config.bits], {name: schemes[bits] for name, bits in widths.items()}
    return _Plan(default, rules, head=default if config.lm_head else _PLAIN)


def _named(name: str) -> Scheme:
    if name.lower() not in _SCHEMES:
        raise not_understood(f"The quantisation {name!r:.40}")
    return _SCHEMES[name.lower()]


def _weight_only(bits: int) -> Scheme:
    if bits in (16, 32):
        return _PLAIN
    if not 2 <= bits <= 8:
        raise not_understood(f"Quantisation to {bits} bits")
    if (width := next(width for width in (2, 4, 8) if width >= bits)) != bits:
        warn(f"No element type has {bits} bits, so such weights are listed as u{width}.")
    return Scheme(None, f"u{width}")


class _Rules:
    def __init__(self, rules: Mapping[str, Scheme]) -> None:
        self._exact = rules
        patterns = [name for name in rules if name.startswith("re:") or "*" in name]
        if len(patterns) > MAX_PATTERNS:
            raise LimitError(f"quantization_config has more than {MAX_PATTERNS:,} patterns.")
        self._patterns = [(_compiled(name), rules[name]) for name in patterns]

    def find(self, paths: Sequence[str]) -> Scheme | None:
        for path in paths if self._exact else ():
            parts = path.split(".")
            runs = [".".join(parts[i:j]) for j in range(len(parts), 0, -1) for i in range(j)]
            for run in runs:
                if run in self._exact:
                    return self._exact[run]
        for pattern, scheme in self._patterns:
            if any(map(pattern.match, paths)):
                return scheme
        return None


def _compiled(name: str) -> re.Pattern[str]:
    if not name.startswith("re:"):
        return re.compile(f"{fnmatch.translate(name)}|{fnmatch.translate(name + '.*')}")
    try:
        if re.search(r"\)[*+{]", name) or name.count("*") + name.count("+") > 5:
            raise re.error("it has so many repeats that a match could take hours")
        return re.compile(name.removeprefix("re:"))
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"The pattern {name!r:.60} cannot be used: {error}.") from None
