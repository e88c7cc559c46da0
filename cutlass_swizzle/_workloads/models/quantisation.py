"""The types in which a quantised checkpoint multiplies each of its matrices."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from ..._base.errors import InputError, LimitError
from ..._base.validated import Validated, validated

Types = tuple[str | None, str | None]  # of activations and weights; None is the model's own

MAX_PATTERNS = 2_000
_PLAIN: Types = (None, None)
_SCHEMES: dict[str, Types] = {
    **dict.fromkeys(("fp8", "fbgemm_fp8", "mxfp8", "fp8_pb_wo"), ("e4m3", "e4m3")),
    **dict.fromkeys(("fp8_per_channel_per_token", "fp8_block_scales"), ("e4m3", "e4m3")),
    **dict.fromkeys(("mxfp4", "w4a16_nvfp4"), (None, "e2m1")),
    "nvfp4": ("e2m1", "e2m1"),
}
_WEIGHT_ONLY = ("awq", "gptq", "auto-round")
_FORMATS = {("float", 8): "e4m3", ("float", 4): "e2m1", ("int", 8): "s8", ("int", 4): "s4"}
_PREFIXES = ("model.", "model.language_model.", "language_model.model.", "backbone.")
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: names or ())]


class _Open(Validated):
    model_config = ConfigDict(extra="ignore")


class _Format(_Open):
    type: str = "int"
    num_bits: int = 8

    def name(self) -> str:
        if (self.type, self.num_bits) not in _FORMATS:
            raise InputError(f"Quantisation to {self.num_bits}-bit {self.type:.20} is not known.")
        return _FORMATS[self.type, self.num_bits]


class _Group(_Open):
    input_activations: _Format | None = None
    weights: _Format | None = None
    targets: _Names = ("Linear",)

    def types(self) -> Types:
        activations, weights = self.input_activations, self.weights
        return activations.name() if activations else None, weights.name() if weights else None


class _Layer(_Open):
    quant_algo: str


class _QuantizationConfig(_Open):
    quant_method: str | None = None
    quant_algo: str | None = None
    bits: int = 4
    fmt: str | None = None
    config_groups: dict[str, _Group] | None = None
    quantized_layers: dict[str, _Layer] | None = None
    ignore: _Names = ()
    ignored_layers: _Names = ()
    exclude_modules: _Names = ()
    modules_to_not_convert: _Names = ()


class Quantisation:
    """Modules are named in full, by a part of the name, by a wildcard, or after `re:`."""

    def __init__(self, given: Any, note: Callable[[str], None]) -> None:
        config = validated(_QuantizationConfig, given or {})
        self._note, self._default = note, _PLAIN
        rules: dict[str, Types] = {}
        if config.quantized_layers:
            rules = {
                name: self._scheme(each.quant_algo)
                for name, each in config.quantized_layers.items()
            }
        elif config.config_groups:
            groups = config.config_groups.values()
            rules = {name: group.types() for group in groups for name in group.targets}
            self._default = rules.pop("Linear", _PLAIN)
        elif config.quant_method in _WEIGHT_ONLY and config.bits in (2, 4, 8):
            self._default = None, f"u{config.bits}"
        elif config.quant_method == "fp8" and "e5m2" in (config.fmt or ""):
            self._default = "e5m2", "e5m2"
        elif given:
            self._default = self._scheme(config.quant_algo or config.quant_method or "")
        left_out = config.ignore + config.ignored_layers + config.exclude_modules
        self._left_out = _Rules(dict.fromkeys(left_out + config.modules_to_not_convert, _PLAIN))
        self._rules = _Rules(rules)

    def _scheme(self, name: str) -> Types:
        if name.lower() not in _SCHEMES:
            self._note(f"The quantisation {name!r:.40} is not known, so types are unquantised.")
        return _SCHEMES.get(name.lower(), _PLAIN)

    def types(self, module: str) -> Types:
        if module.endswith("router"):
            return _PLAIN
        is_head = module == "lm_head"  # which is quantised only if a rule names it
        paths = [prefix + module for prefix in (("", "language_model.") if is_head else _PREFIXES)]
        found = self._left_out.find(paths) or self._rules.find(paths)
        return found or (_PLAIN if is_head else self._default)


class _Rules:
    def __init__(self, rules: dict[str, Types]) -> None:
        self._exact = rules
        patterns = [name for name in rules if name.startswith("re:") or "*" in name]
        if len(patterns) > MAX_PATTERNS:
            raise LimitError(f"quantization_config has more than {MAX_PATTERNS:,} patterns.")
        self._patterns = [(_compiled(name), rules[name]) for name in patterns]

    def find(self, paths: Iterable[str]) -> Types | None:
        for path in paths:
            parts = path.split(".")
            runs = [".".join(parts[i:j]) for j in range(len(parts), 0, -1) for i in range(j)]
            for run in runs:
                if run in self._exact:
                    return self._exact[run]
            for pattern, types in self._patterns:
                if pattern.match(path):
                    return types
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
