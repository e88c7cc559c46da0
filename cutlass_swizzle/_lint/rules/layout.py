"""A tensor's axes, and an offset as an index along each of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Cond, Node, Term, product, remembered

Index = tuple[Term, ...]


class Axis(NamedTuple):
    size: Term
    stride: Term


def indices(offset: Term, strides: Sequence[Term]) -> Index | None:
    """None if it is no sum of multiples of the strides."""
    found = [ZERO] * len(strides)
    for at in sorted(range(len(strides)), key=lambda at: _rank(strides[at]), reverse=True):
        found[at], offset = offset.divided(strides[at])
    return tuple(found) if offset == ZERO else None


def indices_under(guard: Cond, offset: Term, axes: Sequence[Axis]) -> Index | None:
    """With `pixel % W + tap` along the axis of size W, where the mask has such an index.

    The offset alone may not show it, since `pixel // W * W + pixel % W` is simplified to `pixel`.
    """
    masked, strides = [ZERO] * len(axes), [each.stride for each in axes]
    for slack in (each.args[0] for each in guard.conjuncts if each.op == ">=" and each.has("mod")):
        for at, (size, _) in enumerate(axes):
            index = size - 1 - slack
            digits = (x for x in index.args if x.op == "mod" and index.parts.get((x,)) == 1)
            if any(x.args[1] == size and x not in offset.args for x in digits) and not index.atom:
                masked[at] = index
    if all(each == ZERO for each in masked):
        return indices(offset, strides)
    rest = sym.recombined(offset - sum(map(Term.__mul__, masked, strides), ZERO))
    found = indices(rest, strides)
    if found and all(ZERO in pair for pair in zip(masked, found, strict=True)):
        return tuple(map(Term.__add__, masked, found))
    return indices(offset, strides)


def is_masked_as_flat(outer: Axis, inner: Axis, index: Sequence[Term], guard: Cond) -> bool:
    """Whether the inner index runs across both axes, as `token < tokens * top_k` says."""
    is_flat = index[0] == ZERO and sym.below(index[1], outer.size * inner.size) in guard.conjuncts
    return is_flat and outer.stride == inner.size * inner.stride


def _rank(stride: Term) -> tuple[int, int]:
    return max(((len(part), c) for part, c in stride.parts.items()), default=(0, 0))


def span(axes: Iterable[Axis]) -> Term:
    return sum(((each.size - 1) * each.stride for each in axes), ONE)


def lanes_in(node: Node) -> set[Atom]:
    return {each for each in node.variables if each.op == "lane"}


@remembered
def is_data(node: Node) -> bool:
    """Not a tile's number over a count of tiles that is loaded, which moves as any index does."""
    op = getattr(node, "op", "")
    is_ours = op in ("div", "mod") and node.args[0].variables and not node.args[0].has("load")
    return node.has("load") and not is_ours and (op == "load" or any(map(is_data, node.args)))


def is_from_data(size: Term) -> bool:
    """Whether it stands for the size of an axis along which loaded indices go."""
    return bool(size.atom and size.atom.op == "opaque" and ".shape[" in size.atom.name)


def is_switch(test: Cond) -> bool:
    """Whether it compares loaded values with constants, and so bounds no index."""
    return all(x.op == "load" for each in test.tests for x in each.args[0].args)


def without_data(index: Term) -> Term:
    return index.only(lambda part: not any(map(is_data, part)))


def is_fixed(each: Atom) -> bool:
    """Whether it can be part of a stride."""
    return each.is_uniform


def masked_ranges(guard: Cond) -> list[tuple[Term, Term]]:
    """Each `index < size` in it, where the size is the same for all lanes."""
    found = []
    for test in guard.conjuncts:
        slack = test.args[0] if test.op == ">=" else ZERO
        index = -slack.only(lambda part: any(x.variables and not is_data(x) for x in part))
        if index != ZERO and all(c > 0 for c in index.parts.values()):
            found.append((index, slack + index + 1))
    return sorted(found, key=lambda each: -len(each[0].parts))


def strides_in(offset: Term, guard: Cond) -> list[Term]:
    """What its indices are multiplied by, told from the offset alone."""
    found, rest = list[Term](), offset.only(lambda part: not all(map(is_fixed, part)))
    for index, _ in masked_ranges(guard):
        lead = min(index.parts, key=lambda part: (len(part), index.parts[part]))
        stride = rest.divided(Term({lead: index.parts[lead]}))[0].only(
            lambda x: all(map(is_fixed, x))
        )
        left = rest - stride * index
        if stride != ZERO and left.parts.keys() < rest.parts.keys():
            found, rest = [*found, stride], left
    by_unit: dict[tuple[Atom, ...], Term] = {}
    for part, c in rest.parts.items():
        unit = tuple(each for each in part if not is_fixed(each))
        factor = product(each.term for each in part if is_fixed(each)) * c
        by_unit[unit] = by_unit.get(unit, ZERO) + factor
    # A block's number is multiplied by its lanes' extent as well.
    blocks = {
        factor * unit[0].extent
        for unit, factor in by_unit.items()
        if unit[0].op == "lane" and unit[0].extent
    }
    for unit, factor in by_unit.items():
        is_tiled = unit[0].extent and unit[0].extent.has("div") and factor in blocks
        if not is_tiled:
            found.append(-factor if factor.high < 0 else factor)
    return [*dict.fromkeys(found)]


def natural_size(index: Term, guard: Cond) -> Term | None:
    """The size that a mask or an extent says the axis has. One rounded to a block says nothing."""
    size, rest = ONE, index
    for masked, bound in masked_ranges(guard):
        lead = min(masked.parts, key=len)
        times = rest.divided(Term({lead: masked.parts[lead]}))[0].only(
            lambda x: all(map(is_fixed, x))
        )
        left = rest - masked * times
        if times != ZERO and times.low >= 0 and left.parts.keys() < rest.parts.keys():
            if (
                bound.offset > 0
                and bound.atom is None
                and (bound - bound.offset).atom
                and bound.offset == 1
            ):
                return None  # as from `<=`
            size, rest = size + (bound - 1) * times, left
    tiles = {x for x in index.args if x.extent and is_data(x.extent)}
    tiles.update(*(x.variables for x, bound in masked_ranges(guard) if is_data(bound)))
    if not {index.coefficient(x) for x in sorted(tiles) if x.op != "lane"}.isdisjoint(
        x.extent for x in lanes_in(rest)
    ):
        return None  # whole blocks, up to a length that is loaded
    for part, c in rest.parts.items():
        tops = [each.term if is_fixed(each) else _top(each, guard) for each in part]
        if None in tops:
            return None
        size += product(tops) * c if c > 0 or all(map(is_fixed, part)) else ZERO  # type: ignore[arg-type]
    return None if is_rounded(size) else size


def _top(each: Atom, guard: Cond) -> Term | None:
    if each.extent is not None:
        return None if each.extent.variables and not is_data(each.extent) else each.extent - 1
    if (
        each.op == "div"
        and each.args[1].is_uniform
        and (whole := natural_size(each.args[0], guard))
    ):
        quotient, rest = whole.divided(each.args[1])
        return quotient - 1 if rest == ZERO else sym.div(whole - 1, each.args[1])
    if each.op == "min":
        return next((side for side in each.args if side.is_uniform), None)
    return None


def is_rounded(size: Term) -> bool:
    for each in size.args:
        if each.op == "pow2":
            return True
        if each.op == "div" and size.coefficient(each).divided(each.args[1])[1] == ZERO:
            return True
    return False


def is_setting(test: Cond) -> bool:
    """Whether it is the same throughout a launch, and no tensor's size decides it."""
    return test.is_uniform and not any(".shape[" in each.name for each in test.inputs)


def is_stride(each: Atom) -> bool:
    return ".stride(" in each.name


def without_lanes(index: Term) -> Term:
    """Where its block starts."""
    return index.only(lambda part: not any(map(lanes_in, part)))


def group_sizes(fine: Term, coarse: Term) -> list[Term]:
    """How many places of one axis may share a place of the other, as elements share a scale."""
    rounded = (x.args[1] for x in coarse.args if x.op == "div")
    return [x for x in dict.fromkeys([fine.divided(coarse)[0], *rounded]) if x not in (ZERO, ONE)]
