"""`shortlist()`: the few configurations that are worth compiling and timing."""

from __future__ import annotations

import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cutlass_swizzle as cs

from ._call import (
    Arguments,
    Size,
    card_of,
    find_name,
    operand_fields,
    operands_of,
    scaling_of,
    size_of,
)

TritonConfig = Any
Prune = Callable[..., Sequence[TritonConfig]]
_USUAL_NAMES = {
    **{
        f"block_{side.lower()}": (
            *(f"{stem}{side}" for stem in ("BLOCK_", "BLOCK_SIZE_", "TILE_", "TILE_SIZE_", "B")),
            f"{side}_BLOCK",
        )
        for side in "MNK"
    },
    "group_m": ("GROUP_M", "GROUP_SIZE_M", "GROUP_SIZE"),
    "split_k": ("SPLIT_K", "SPLITK", "NUM_KSPLIT"),
}
# The arguments or keys that say so, and the value without one. `tl.dot(a, b, total)` keeps FP8
# sums in Hopper's short accumulator.
_FLAGS = {
    "persistent": ((), False),
    "fast_accum": (("FAST_ACCUM", "USE_FAST_ACCUM", "FP8_FAST_ACCUM"), True),
    "residual": (("BETA",), False),
}
_Flag = bool | str | None


def shortlist(
    count: int = 6,
    *,
    m: Size | None = None,
    n: Size | None = None,
    k: Size | None = None,
    batch: Size = 1,
    operands: Sequence[str] | None = None,
    block_m: str | None = None,
    block_n: str | None = None,
    block_k: str | None = None,
    group_m: str | None = None,
    split_k: str | None = None,
    persistent: bool | str = False,
    scaling: str | None = None,
    fast_accum: bool | str | None = None,
    residual: bool | str | None = None,
    device: str | os.PathLike[str] | cs.Device | None = None,
    after: Prune | None = None,
) -> dict[str, Prune]:
    """The value for `triton.autotune(prune_configs_by=...)`.

    A size is an argument's name, a number, or a function of the arguments by name. `operands`
    names the tensors A, B and C, by default the first three. `block_m` to `split_k` name keys of
    the configurations. `persistent`, `fast_accum` and `residual` are each True, False, or the name
    of an argument or a key. `scaling` is as in a `GemmProblem`, and by default is read from the
    tensors with "scale" in their names. `after` is your own `early_config_prune`, which runs first.
    """
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise cs.InputError(f"count = {count!r} must be a whole number of at least 1.")
    if operands is not None and (isinstance(operands, str) or len(operands) != 3):
        raise cs.InputError(f"operands = {operands!r} must be three names: of A, B and C.")
    sizes = {"m": m, "n": n, "k": k, "batch": batch}
    keys = dict(zip(_USUAL_NAMES, (block_m, block_n, block_k, group_m, split_k), strict=True))
    flags: dict[str, _Flag] = {
        "persistent": persistent,
        "fast_accum": fast_accum,
        "residual": residual,
    }
    pruner = _Pruner(count, sizes, operands, keys, flags, scaling, device, after)
    return {"early_config_prune": pruner}


class _Variant(NamedTuple):
    """Configurations that differ in one of these are not ranked against each other."""

    split_k: int
    fast_accum: bool
    residual: bool
    unmodelled: str


@dataclass(eq=False)
class _Pruner:
    count: int
    sizes: Mapping[str, Size | None]
    operands: Sequence[str] | None
    keys: Mapping[str, str | None]
    flags: Mapping[str, _Flag]
    scaling: str | None
    device: str | os.PathLike[str] | cs.Device | None
    after: Prune | None
    said: set[str] = field(default_factory=set)

    def __call__(
        self, configs: Sequence[TritonConfig], named_args: Arguments, /, **kwargs: Any
    ) -> Sequence[TritonConfig]:
        if self.after:
            configs = self.after(configs, named_args, **kwargs)
        if len(configs) <= self.count:
            return configs
        try:
            kept, notes = self._best(configs, {**named_args, **kwargs})
        except Exception as error:  # whatever it is, a full sweep still works
            reason = error if isinstance(error, cs.SwizzleError) else f"{error!r}."
            kept, notes = list(configs), [f"Every configuration is timed. {reason}"]
        for note in notes:
            if note not in self.said:
                self.said.add(note)
                warnings.warn(note, cs.InputWarning, stacklevel=2)
        return kept

    def _best(
        self, configs: Sequence[TritonConfig], arguments: Arguments
    ) -> tuple[list[TritonConfig], list[str]]:
        m, n, k, batch = (size_of(name, given, arguments) for name, given in self.sizes.items())
        tensors = operands_of(self.operands, arguments)
        device = cs.get_device(self.device or card_of(tensors[0]))
        fields, is_fp8 = operand_fields(m, n, k, tensors), tensors[0].element_size() == 1
        scaling = self.scaling or (scaling_of(m, n, k, batch, arguments) if is_fp8 else None)

        variants: dict[_Variant, dict[cs.Config, TritonConfig]] = defaultdict(dict)
        for config in configs:
            modelled, variant = self._read(config, arguments)
            variants[variant][modelled] = config

        rankings, refusals = [], []
        for (splits, fast_accum, residual, _), members in variants.items():
            # Each split is a GEMM over a part of K, and the parts start at whole tiles.
            problem = cs.GemmProblem(
                m=m,
                n=n,
                k=k if splits == 1 else -(-k // (16 * splits)) * 16,
                batch=batch * splits,
                scaling=scaling,
                fast_accum=fast_accum
                and is_fp8
                and scaling != "block",  # each block is summed apart
                residual=residual,
                **fields,
            )
            try:
                picks = cs.choose(problem, device=device, among=list(members))
            except cs.SwizzleError as error:
                refusals.append(error)
                continue
            ranked = _spread(picks, self.count)
            rankings.append([(each, members[each]) for each in ranked])
            caveats = cs.choose(problem, device=device, among=ranked[:1]).caveats
        if not rankings:
            raise refusals[0]

        in_turn = [pair for row in itertools.zip_longest(*rankings) for pair in row if pair]
        kept = in_turn[: max(self.count, len(rankings))]
        # A kernel may load more than A and B. Were none to fit the card, its launch would fail.
        size, room = tensors[0].element_size(), device.block_shared_limit // 2
        lean = min(in_turn, key=lambda pair: max(room, _staged(pair[0]) * size))
        if lean not in kept and self.count > 1:
            kept = [*kept[: max(self.count - 1, len(rankings))], lean]
        return [config for _, config in kept], caveats

    def _read(self, config: TritonConfig, arguments: Arguments) -> tuple[cs.Config, _Variant]:
        """What the model sees of it, and the rest."""
        unseen, values = dict(config.kwargs), {}
        settings = {**arguments, **config.kwargs}
        for option, given in self.keys.items():
            usual = _USUAL_NAMES[option]
            name = (
                given
                or find_name(option, usual, config.kwargs)
                or find_name(option, usual, arguments)
            )
            if name in settings:
                values[option] = int(settings[name])
                unseen.pop(name, None)
            elif given or option.startswith("block"):
                missing = given or option.upper()
                raise cs.InputError(f"The kernel has no {missing}. Give its name as {option}=.")
        persistent, fast_accum, residual = (_flag(it, self.flags[it], settings) for it in _FLAGS)
        modelled = cs.Config(
            kernel="triton",
            tile=(values["block_m"], values["block_n"], values["block_k"]),
            functor=f"GroupedM{max(1, values.get('group_m', 1))}",
            stages=max(1, config.num_stages),
            warps=config.num_warps,
            persistent=persistent,
        )
        rest = sorted(unseen.items()), config.num_ctas, config.maxnreg
        return modelled, _Variant(values.get("split_k", 1), fast_accum, residual, repr(rest))


def _flag(option: str, given: _Flag, settings: Arguments) -> bool:
    usual, default = _FLAGS[option]
    if given is None:
        given = find_name(option, usual, settings) or default
    if isinstance(given, str) and given not in settings:
        raise cs.InputError(f"The kernel has no {given}, which {option}= names.")
    return bool(settings[given] if isinstance(given, str) else given)


def _spread(picks: Iterable[cs.Pick], count: int) -> list[cs.Config]:
    """Best first, but each of the first `count` sets back the others that are like it."""
    seconds = {pick.config: pick.seconds for pick in picks}
    taken: list[cs.Config] = []
    while seconds and len(taken) < count:
        taken.append(min(seconds, key=seconds.__getitem__))
        del seconds[taken[-1]]
        for config in seconds:
            seconds[config] *= _setback(config, taken[-1])
    return taken + sorted(seconds, key=seconds.__getitem__)


def _setback(one: cs.Config, other: cs.Config) -> float:
    """Where the model errs about a kernel, it errs about its near copies too."""
    if one.tile[:2] != other.tile[:2]:
        return 1.0
    if one.tile != other.tile:
        return 1.03
    if one.stages != other.stages:
        return 1.04
    return 1.08 if one.warps != other.warps else 1.12


def _staged(config: cs.Config) -> int:
    """Elements of A and B in shared memory."""
    tile_m, tile_n, tile_k = config.tile
    return (config.stages or 1) * (tile_m + tile_n) * tile_k
