"""The types and scales with which a quantised checkpoint multiplies each of its matrices."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict

from ..._base.errors import InputError, LimitError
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
}
_WEIGHT_ONLY = ("awq", "gptq", "auto-round")
_FORMATS = {("float", 8): "e4m3", ("float", 4): "e2m1", ("int", 8): "s8", ("int", 4): "s4"}
_GROUP_SCALINGS = {("e4m3", 32): "mxfp8", ("e2m1", 32): "mxfp4", ("e2m1", 16): "nvfp4"}
_PREFIXES = ("model.", "model.language_model.", "language_model.model.", "backbone.")
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: names or ())]


class _Open(Validated):
    model_config = ConfigDict(extra="ignore")


class _Format(_Open):
    type: str = "int"
    num_bits: int = 8
    strategy: str | None = None
    group_size: int | None = None
    block_structure: tuple[int, int] | None = None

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
    bits: int = 4
    fmt: str | None = None
    weight_block_size: tuple[int, int] | None = None
    config_groups: dict[str, _Group] | None = None
    quantized_layers: dict[str, _Layer] | None = None
    dynamic: dict[str, _Override] | None = None  # GPTQ's rules; the first that matches holds
    lm_head: bool = False
    ignore: _Names = ()
    ignored_layers: _Names = ()
    exclude_modules: _Names = ()
    modules_to_not_convert: _Names = ()


class _ModelOptFile(_Open):
    quantization: dict[str, Any]


class Quantisation:
    """Modules are named in full, by a part of the name, by a wildcard, or after `re:`."""

    def __init__(self, model: Settings, beside: object) -> None:
        given = model.inherited("quantization_config", "compression_config")
        if not given and beside is not None:
            given = validated(_ModelOptFile, beside).quantization
        config = validated(_QuantizationConfig, given or {})
        self._default = self._head = _PLAIN
        rules: dict[str, Scheme] = {}
        if config.quantized_layers:
            rules = {
                name: _named(each.quant_algo) for name, each in config.quantized_layers.items()
            }
        elif config.quant_algo:
            self._default = _named(config.quant_algo)
        elif config.config_groups:
            groups = config.config_groups.values()
            rules = {name: group.scheme() for group in groups for name in group.targets}
            self._default = rules.pop("Linear", _PLAIN)
        elif config.quant_method in _WEIGHT_ONLY:
            self._default = _weight_only(config.bits)
            self._head = self._default if config.lm_head else _PLAIN
            for rule, override in (config.dynamic or {}).items():
                scheme = _PLAIN if rule[:2] == "-:" else _weight_only(override.bits or config.bits)
                rules.setdefault(f"re:{re.sub('^[-+]:', '', rule)}", scheme)
            if not config.lm_head:
                rules["lm_head"] = _PLAIN
        elif config.quant_method == "fp8":
            fp8, block = (
                "e5m2" if "e5m2" in (config.fmt or "") else "e4m3",
                config.weight_block_size,
            )
            self._default = Scheme(fp8, fp8, _block_scaling(block) if block else "tensor")
            if model.get("expert_dtype") == "fp4":
                rules["experts"] = _SCHEMES["mxfp4"]
        elif given and (config.quant_method or beside is None):
            self._default = _named(config.quant_method or "")
        left_out = config.ignore + config.ignored_layers + config.exclude_modules
        self._left_out = _Rules(dict.fromkeys(left_out + config.modules_to_not_convert, _PLAIN))
        self._rules = _Rules(rules)

    def scheme(self, linear: Linear) -> Scheme:
        if not linear.module:
            return _PLAIN
        is_head = linear.module == "lm_head"
        prefixes = ("", "language_model.") if is_head else _PREFIXES
        paths = [prefix + linear.module for prefix in prefixes]
        found = self._left_out.find(paths) or self._rules.find(paths)
        return found or (self._head if is_head else self._default)


def _named(name: str) -> Scheme:
    if name.lower() not in _SCHEMES:
        raise not_understood(f"The quantisation {name!r:.40}")
    return _SCHEMES[name.lower()]


def _weight_only(bits: int) -> Scheme:
    if bits not in (2, 4, 8):
        raise not_understood(f"Quantisation to {bits} bits")
    return Scheme(None, f"u{bits}")


class _Rules:
    def __init__(self, rules: dict[str, Scheme]) -> None:
        self._exact = rules
        patterns = [name for name in rules if name.startswith("re:") or "*" in name]
        if len(patterns) > MAX_PATTERNS:
            raise LimitError(f"quantization_config has more than {MAX_PATTERNS:,} patterns.")
        self._patterns = [(_compiled(name), rules[name]) for name in patterns]

    def find(self, paths: Iterable[str]) -> Scheme | None:
        for path in paths:
            parts = path.split(".")
            runs = [".".join(parts[i:j]) for j in range(len(parts), 0, -1) for i in range(j)]
            for run in runs:
                if run in self._exact:
                    return self._exact[run]
            for pattern, scheme in self._patterns:
                if pattern.match(path):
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
