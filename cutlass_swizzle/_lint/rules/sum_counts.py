"""Refutes a sum, by counting at small sizes how often it takes each element."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..symbolic.terms import TRUE, inputs_of
from .layout import is_stride, masked_ranges
from .passes import Passes, loops_of
from .samples import Sizes
from .witnesses import UNITS_AN_INSTANCE, TooLarge, every_point, small_instances

_KINDS = {
    "incomplete-reduction": (
        "leaves out index {:,}",
        "Loop up to tl.cdiv(size, BLOCK) with a mask, or assert that the size is a multiple of it.",
    ),
    "repeated-reduction": ("takes index {:,} twice", "Give each part of the sum its own range."),
}
MISCOUNTED = tuple(_KINDS)  # too seldom, and too often
_LONGEST = 2**22
_ELEMENTS_TRIED = 6
_MOST_PARTS = 256


class CountedSum(Passes):
    def refuted(self) -> bool:
        """Only where it is meant to be whole, as when it is right at some sizes."""
        case, samples, first = self.case, self.case.samples, self.passes[0]
        nodes, variables = [*self.nodes, self.size], first.variables
        if self.result is not None:
            nodes += (self.store.offset, self.store.guard, *self.store.variables)
            variables = self.store.variables
        is_plain_product = self.read.is_multiplied and not (self.size.args and self.size.offset)
        is_plain_product &= len(case.axes(self.read.base)) < 3 or any(
            is_stride(x) for axis in case.axes(self.read.base) for x in axis.stride.inputs
        )
        is_guess = self.read.base in case.launch.inferred and not is_plain_product
        if is_guess or self.peeled or not (case.is_whole and samples.may_choose(*nodes)):
            return False
        told = [*self.nodes, *(each.read.guard for each in self.passes if each.read.is_multiplied)]
        if not self.size.inputs <= inputs_of(told):  # then nothing says that it is to be whole
            return False
        writes = (x for x in case.trace.accesses if x.base is self.store.base and x.written)
        if (
            self._may_be_partial()
            or self._is_up_to_caller()
            or (self.result is not None and len([*writes]) > 1)
        ):
            return False  # another store may have the rest
        # Other loads may take an element again on purpose, and a mask on a wrapped index is lost.
        is_plain = len(self.passes) == 1 and first.index.atoms >= {*first.variables}
        may_count = self.may_not_repeat(first) and (is_plain or self.result is not None)
        is_folded = any(x.variables and not x.name for x in first.index.operands)
        may_count &= self.read.is_multiplied or not is_folded
        fault, is_ever_right, uneven = None, False, None
        watched = [self.size, *(size for size, _ in self.result or ())]
        for instance in small_instances(samples, variables, watched, first.variables):
            case.prover.budget.spend(UNITS_AN_INSTANCE)
            if not samples.at(instance)(self.asked & case.has_programs):
                continue
            with contextlib.suppress(TooLarge):
                totals = np.array([*self._totals(instance)], ndmin=2)
                is_right = totals.all() and not (may_count and totals.max(initial=0) > 1)
                is_ever_right |= bool(is_right) and totals.shape[1] > 1
                if totals.shape[1] < 2 or not (totals.any() or self._is_always_owed):
                    continue
                if totals.all() and self._has_several_loops:
                    # Whole passes take every index equally often, whatever the size's remainder.
                    (counts,) = totals
                    if counts.min() < counts.max():
                        uneven = uneven or (instance, counts)
                    elif uneven and len(counts) > len(uneven[1]):
                        at = (uneven[1] != counts[0]).argmax()
                        fault = fault or (
                            MISCOUNTED[bool(uneven[1][at] > counts[0])],
                            uneven[0],
                            at,
                        )
                elif not totals.all():
                    fault = fault or ("incomplete-reduction", instance, totals.min(0).argmin())
                elif not is_right and (self.result is not None or totals.min() == 1):
                    fault = fault or ("repeated-reduction", instance, totals.max(0).argmax())
            # The parts of a product are never meant to overlap.
            is_split = self.result is not None and self.read.is_multiplied and self.store.adds
            is_sure = is_ever_right or (is_split and fault and fault[0] == "repeated-reduction")
            is_sure = is_sure or self._is_masked_to_its_end() or self._is_only_pass()
            if fault and is_sure and fault[0] in case.kinds:
                self._report(*fault)
                return True
        return False

    @property
    def _is_always_owed(self) -> bool:
        """Whether it is a product that no size can spare, since one store takes it at all sizes."""
        is_alone = self.case.is_accessed_once(self.store.base) and self.result is None
        return self.read.is_multiplied and is_alone and self.store.guard.uniform_part is TRUE

    @property
    def _has_several_loops(self) -> bool:
        """Each through the axis in plain blocks, and for the same result."""
        indices = [each.index for each in self.passes]
        is_plain = all(x.name or x.is_uniform for each in indices for x in each.args)
        is_own = self.result is None and all(map(self.may_not_repeat, self.passes))
        return is_plain and is_own and len({frozenset(loops_of(x)) for x in self.passes}) > 1

    def _may_be_partial(self) -> bool:
        """Whether a number bounds it; or programs share what data or a diagonal bound."""
        sizes = inputs_of(x for each in self.case.samples.tensors.values() for x in each.shape)
        ends = (
            end for each in self.passes for x, end in masked_ranges(each.guard) if x == each.index
        )
        starts = (
            each.index - x.args[0]
            for each in self.passes
            for x in each.guard.conjuncts
            if x.op == ">="
        )
        has_end = any(
            x.is_uniform and any(y.name in self.case.launch.numbers for y in x.inputs - sizes)
            for x in (*ends, *starts)
        )
        lengths = inputs_of(self.case.launch.tables.values())
        is_ragged = self.is_masked_by_diagonal or not lengths.isdisjoint(self.size.inputs)
        tests = (x.read.chosen for x in self.passes if not x.read.is_multiplied)
        has_border = any(x.variables & self.store.element_variables for x in tests)  # of an image
        return has_end or has_border or (self.result is not None and is_ragged)

    def _is_up_to_caller(self) -> bool:
        """Whether the loop goes by other sizes, and nothing ties this one to any."""
        tensors = self.case.samples.tensors
        others = (
            size for base, x in tensors.items() if base is not self.read.base for size in x.shape
        )
        extents = inputs_of(x for each in self.passes for x in each.variables)
        return bool(extents and self.size.inputs) and self.size.inputs.isdisjoint(
            extents | inputs_of(others)
        )

    def _is_masked_to_its_end(self) -> bool:
        """Then a product is meant to take all of the axis, though it does at no size."""
        first, *others = self.passes
        is_plain = not others and self.read.is_multiplied and self.may_not_repeat(first)
        return is_plain and (first.index, self.size) in masked_ranges(first.guard)

    def _is_only_pass(self) -> bool:
        """Whether one loop, which this axis's size bounds, is all that ever reads the tensor."""
        first, *others = self.passes
        is_alone = not others and self.case.is_accessed_once(self.read.base)
        loops = [x for x in first.index.variables if x.op == "counter"]
        is_bounded = bool(self.size.inputs) and inputs_of(loops) == self.size.inputs
        return is_alone and is_bounded and self.may_not_repeat(first)

    def _report(self, kind: str, instance: Sizes, index: np.intp) -> None:
        samples, (does, fix) = self.case.samples, _KINDS[kind]
        length = samples.at(instance)(self.size)
        message = (
            f"The sum {does.format(index)} of the {length:,} along an axis of {self.read.base}."
        )
        self.case.report(kind, self.read.place, message, samples, instance, fix)

    def _totals(self, instance: Sizes) -> Iterator[NDArray[np.intp]]:
        """How often each index is taken: in all, or for each of a few results."""
        store = self.store
        if all(map(self.is_turned, self.passes)):
            tiles = sorted(store.element_variables & {*self.passes[0].variables})
            grid = every_point(self.case.samples, instance, tiles, TRUE)
            for point in itertools.islice(
                zip(*map(grid.values, tiles), strict=True), _ELEMENTS_TRIED
            ):
                yield self._counts(instance | dict(zip(tiles, map(int, point), strict=True)))
            return
        if self.result is None:
            yield self._counts(instance)
            return
        grid = every_point(self.case.samples, instance, store.variables, store.guard)
        keys = np.zeros(int(grid.is_active.sum()), np.int64)
        for size, index in self.result:
            keys = keys * grid.evaluate(size) + grid.values(index)
        results, parts = np.unique(keys, return_counts=True)
        if not results.size or parts.max() > _MOST_PARTS:
            raise TooLarge
        spread = np.linspace(0, results.size - 1, _ELEMENTS_TRIED).astype(int)
        values = {each: grid.values(each) for each in store.variables}
        for key in results[sorted({*spread, parts.argmax(), parts.argmin()})]:
            points = (
                {x: int(y[at]) for x, y in values.items()} for at in np.flatnonzero(keys == key)
            )
            yield np.sum([self._counts(instance | point) for point in points], axis=0)

    def _counts(self, given: Sizes) -> NDArray[np.intp]:
        samples = self.case.samples
        if (size := samples.at(given)(self.size)) > _LONGEST:
            raise TooLarge
        grids = ((every_point(samples, given, x.variables, x.guard), x.index) for x in self.passes)
        found = np.concatenate([grid.values(index) for grid, index in grids])
        return np.bincount(found[(found >= 0) & (found < size)], minlength=size)
