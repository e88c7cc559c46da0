"""Random weights and routed tokens, laid out as the servers hold them."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from .._experts import BlockShape, Experts, Projection

_LARGEST_FP8 = 448
_TOLERANCE = 0.05  # of a row's norm; Hopper sums FP8 products with few bits


class Scaled(NamedTuple):
    """A scale serves the whole of a matrix, or one block of an even grid over it."""

    values: torch.Tensor
    scales: torch.Tensor | None

    def exact(self) -> torch.Tensor:
        values, scales = self.values.float(), self.scales
        if scales is None or scales.ndim < 2:
            return values if scales is None else values * scales
        rows, cols = scales.shape
        blocks = values.view(rows, len(values) // rows, cols, -1)
        return (blocks * scales[:, None, :, None]).view_as(values)


class Weights:
    """Of one GEMM, for all the experts that a rank holds."""

    def __init__(self, experts: Experts, projection: Projection) -> None:
        n, k, self.block_shape = projection
        self.values = torch.empty(experts.local, n, k, dtype=_operand_type(experts))
        self.scales = _scales(experts, (experts.local,), n, k, self.block_shape)
        # Rows are checked by their products with one random vector, which every element enters.
        self.probe = torch.randn(n)
        self.probed = torch.empty(experts.local, k)
        for expert, values in enumerate(self.values):
            values.copy_(torch.randn(n, k))
            scales = None if self.scales is None else self.scales[expert]
            self.probed[expert] = self.probe @ Scaled(values, scales).exact()


class Sorted(NamedTuple):
    """The routes by expert, with each expert's padded to whole tiles."""

    routes: torch.Tensor
    experts: torch.Tensor  # of each row of tiles
    length: torch.Tensor  # of the part in use
    unsorted_length: torch.Tensor  # if each route had a row of tiles to itself


class Routing:
    """Each token goes to `top_k` experts at random, as in the servers' tuners."""

    def __init__(self, experts: Experts, tokens: int) -> None:
        self.layer = experts
        chosen = torch.rand(tokens, experts.routed).topk(experts.top_k).indices
        chosen = torch.where(chosen < experts.routed // experts.ep_size, chosen, -1)
        if experts.fused_shared:
            chosen = torch.cat([chosen, torch.full((tokens, 1), experts.local - 1)], dim=1)
        self.experts = chosen.int()  # -1 for one on another rank
        self.weights = torch.rand(chosen.shape) + 0.5
        self.local = (chosen.view(-1) >= 0).nonzero().view(-1)
        self.local_experts = chosen.view(-1)[self.local]
        self.counts = self.local_experts.bincount(minlength=experts.local)
        self._sorted: dict[int, Sorted] = {}

    def sorted(self, height: int) -> Sorted:
        if height not in self._sorted:
            self._sorted[height] = self._sort(height)
        return self._sorted[height]

    def _sort(self, height: int) -> Sorted:
        total, room = self.experts.numel(), self.layer.max_padded_rows(len(self.experts), height)
        tiles = (self.counts + height - 1) // height
        padding = tiles * height - self.counts
        experts, order = self.local_experts.sort(stable=True)
        places = torch.arange(len(order)) + (padding.cumsum(0) - padding)[experts]
        routes = torch.full((room,), total, dtype=torch.int32)
        routes[places] = self.local[order].int()
        owners = torch.full((math.ceil(room / height),), -1, dtype=torch.int32)
        owners[places // height] = experts.int()
        length = (tiles.sum() * height).int().view(1)
        return Sorted(routes, owners, length, torch.full_like(length, total * height))


class Gemm:
    """The first takes a row for each token. The second takes one for each route, and weighs it."""

    def __init__(self, weights: Weights, routing: Routing, is_down: bool) -> None:
        self.weights, self.routing, self.is_down = weights, routing, is_down
        experts, (tokens, top_k) = routing.layer, routing.experts.shape
        _, n, k = weights.values.shape
        self.routes_per_row = 1 if is_down else top_k
        self.rows = _activations(
            experts, tokens * top_k // self.routes_per_row, k, weights.block_shape
        )
        wide = torch.float16 if experts.dtype == "f16" else torch.bfloat16
        self.unscaled = self.rows.exact().to(wide)
        self.out = torch.full((tokens, top_k, n), torch.nan, dtype=wide)
        rows = self.unscaled[routing.local // self.routes_per_row]
        self._expected = (rows * weights.probed[routing.local_experts]).sum(dim=1)
        if is_down:
            self._expected *= routing.weights.view(-1)[routing.local]

    def is_right(self) -> bool:
        """Checks the product and then spoils it, so that the next launch has to write it all."""
        rows = self.out.flatten(0, 1)[self.routing.local].float()
        self.out.fill_(torch.nan)
        errors = (rows @ self.weights.probe - self._expected).abs()
        return bool((errors < _TOLERANCE * (rows.norm(dim=1) + self._expected.abs())).all())


class Layer:
    def __init__(self, experts: Experts) -> None:
        self.experts = experts
        self._up, self._down = Weights(experts, experts.up), Weights(experts, experts.down)

    def gemms(self, tokens: int) -> list[Gemm]:
        """Both, under a fresh routing."""
        routing = Routing(self.experts, tokens)
        return [Gemm(self._up, routing, is_down=False), Gemm(self._down, routing, is_down=True)]


def _operand_type(experts: Experts) -> torch.dtype:
    types = {"f16": torch.float16, "bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn}
    return types[experts.dtype]


def _activations(experts: Experts, rows: int, k: int, weight_block: BlockShape | None) -> Scaled:
    values = torch.randn(rows, k)
    if experts.is_fp8:  # each row spans the type, so a server that quantises it again loses nothing
        values = (100 * values).clamp(-_LARGEST_FP8, _LARGEST_FP8)
        values[:, 0] = _LARGEST_FP8
    block = weight_block and (1, weight_block[1])
    return Scaled(values.to(_operand_type(experts)), _scales(experts, (), rows, k, block))


def _scales(
    experts: Experts, stack: tuple[int, ...], rows: int, k: int, block: BlockShape | None
) -> torch.Tensor | None:
    """Powers of two, which scale without rounding."""
    if not experts.is_fp8:
        return None
    shape = stack or (1,)
    if block:
        shape = (*stack, rows // block[0], k // block[1])
    elif experts.scaling == "row":
        shape = (*stack, rows, 1)
    return torch.randint(1, 3, shape) / 128
