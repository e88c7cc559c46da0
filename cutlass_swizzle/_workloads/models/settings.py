"""The text model inside a config.json, and its settings under one set of names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from ..._base.errors import InputError, listed, warn
from ..._base.explanations import shown
from ..._base.integers import INT32_MAX
from .architectures import ARCHITECTURES, NESTED_DEFAULTS, SYNONYMS, Architecture, Like

_TEXT_MODELS = ("text_config", "llm_config", "language_config", "thinker_config")
_BY_CLASS = {f"{name.replace('_', '')}forcausallm": name for name in ARCHITECTURES}
_BY_CLASS["minimaxm3sparseforcausallm"] = "minimax_m3_text"


def is_model(value: object) -> TypeGuard[dict[str, Any]]:
    keys = {"model_type", "architectures", "hidden_size", *_TEXT_MODELS}
    return isinstance(value, dict) and bool(keys & value.keys())


@dataclass(frozen=True)
class Settings:
    model_type: str
    architecture: Architecture
    given: Mapping[str, Any]
    outer: tuple[Mapping[str, Any], ...]  # the configurations around it, nearest first

    def get(self, key: str, default: Any = None) -> Any:
        for name in _names(key):
            value: Any = self.given
            for part in name.split("."):
                value = value.get(part) if isinstance(value, dict) else None
            if value is not None:
                return value
        value = self.architecture.defaults.get(key, default)
        return value.times * self.size(value.key) if isinstance(value, Like) else value

    def size(self, key: str, default: int | None = None) -> int:
        """A whole number. It may be 0 only if that is its default."""
        value, least = self.get(key, default), int(default != 0)
        if value is None:
            raise self.missing(key)
        if type(value) not in (int, float) or not least <= value <= INT32_MAX or value % 1:
            raise InputError(
                f"{key} = {shown(value)} must be a whole number from {least} to {INT32_MAX:,}."
            )
        return int(value)

    def missing(self, key: str) -> InputError:
        others = f" It is also called {listed(_names(key)[1:], 'or')}." if key in SYNONYMS else ""
        return InputError(f"{key} is missing, and a {self.model_type} model needs it.{others}")

    def items(self, key: str) -> list[Any] | None:
        """A list, of which a text gives one letter each."""
        if not isinstance(value := self.get(key), list | str | None):
            raise InputError(f"{key} = {shown(value)} must be a list.")
        return None if value is None else list(value)

    def of_layer(self, key: str, layer: int) -> str | None:
        if (items := self.items(key)) is not None and layer >= len(items):
            raise InputError(f"{key} has {len(items)} entries, and the model has more layers.")
        return None if items is None else str(items[layer])

    def in_layer(self, layer: int) -> Settings:
        """With that layer's entry of `per_layer_config`, whose keys may have leading zeros."""
        layers = self.get("per_layer_config", {})
        if not isinstance(layers, dict) or not all(isinstance(x, dict) for x in layers.values()):
            raise InputError("per_layer_config must hold an object for each layer that differs.")
        for key, own in layers.items():
            if key.lstrip("0") == str(layer).lstrip("0"):
                return replace(self, given={**self.given, **own})
        return self

    def inherited(self, *keys: str) -> Any:
        values = (config.get(key) for config in (self.given, *self.outer) for key in keys)
        return next(filter(None, values), None)


def _names(key: str) -> list[str]:
    return [key, *SYNONYMS.get(key, "").split()]


def text_model(config: Mapping[str, Any]) -> Settings:
    outer: tuple[Mapping[str, Any], ...] = ()
    while inner := [config[key] for key in _TEXT_MODELS if isinstance(config.get(key), dict)]:
        config, outer = inner[0], (config, *outer)
    name = _model_type(config) or (outer and _model_type(outer[0]))
    if outer and f"{name}_text" in ARCHITECTURES:
        name = f"{name}_text"
    if not name:
        raise InputError("model_type is missing, so the model's layers are not known.")
    if name not in ARCHITECTURES:
        inside = f" in {_model_type(outer[-1])!r:.60}" if outer else ""
        raise not_understood(f"The model type {name!r:.60}{inside}")
    if outer or "vision_config" in config:
        warn("Only the text model is read, not its image or audio encoders.")
    architecture = ARCHITECTURES[name]
    if outer:
        architecture = architecture.assuming(**NESTED_DEFAULTS.get(name, {}))
    settings = Settings(name, architecture, config, outer)
    for key in architecture.needs:
        if key not in architecture.defaults and config.keys().isdisjoint(_names(key)):
            raise settings.missing(key)
    _refuse_variants(settings)
    return settings


def not_understood(what: str) -> InputError:
    return InputError(f"{what} is not understood. List its GEMMs in a CSV of m, n and k instead.")


def _model_type(config: Mapping[str, Any]) -> str:
    """Without a model_type, the class in `architectures` says which it is."""
    classes = config.get("architectures")
    first = str(classes[0]) if isinstance(classes, list) and classes else ""
    return str(config.get("model_type") or _BY_CLASS.get(first.lower(), first))


def _refuse_variants(model: Settings) -> None:
    """Models with code of their own often keep the type of the one that they grew from."""
    kind = model.architecture
    usual = {
        "num_experts": kind.experts or model.model_type == "gemma4_text",
        "kv_lora_rank": kind.attention == "latent",
        "add_cross_attention": False,
        "block_configs": False,
    }
    for key, is_usual in usual.items():
        if model.get(key) and not is_usual:
            raise not_understood(f"A {model.model_type} model with {key}")
