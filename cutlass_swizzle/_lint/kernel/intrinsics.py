"""The functions of `triton.language`, and the attributes of its values."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

from ..._read.source import quoted
from ..host.launch import LEAST_DEPTH, is_block_size, is_usual_side
from ..reading.library import library_call
from ..reading.values import (
    DTYPES,
    DType,
    External,
    Method,
    Range,
    Record,
    Unreadable,
    Value,
    is_constant,
)
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, TRUE, Cond, Term, all_of, product
from . import reductions, shapes
from .blocks import (
    Block,
    Shape,
    Window,
    as_block,
    finished,
    in_doubt,
    lane,
    lanes_of,
    unfollowed,
    with_padding,
)
from .memory import Memory
from .signatures import arguments, is_elementwise
from .trace import Gap

_REDUCTIONS = {"sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce", "reduce_or"}
_SCANS = {"cumsum", "cumprod", "associative_scan"}
_HINTS = {"multiple_of", "max_contiguous", "max_constancy", "constexpr"}
_NO_EFFECT = {"debug_barrier", "static_print", "device_print", "print", "device_assert"}
_NO_EFFECT |= {"gdc_wait", "gdc_launch_dependents"}
_OTHER_SHAPE = {"cat", "gather", "histogram", "topk"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "fdiv": "/", "div_rn": "/"}
_OPERATORS |= {"minimum": "min", "maximum": "max"}
_NOT_NEGATIVE = {"abs", "exp", "exp2", "sqrt", "sigmoid"}
_SEVERAL = {"randint4x": 4, "rand4x": 4, "randn4x": 4, "philox": 4}
_LARGEST_OPERAND = 2**17  # that fits in shared memory, at a byte each
_INT32, _INT64 = DType.named("int32"), DType.named("int64")


class Intrinsics(Memory):
    def attribute(self, owner: Value, name: str) -> Value:
        match owner, name:
            case External(name="triton.language" | "torch"), _ if dtype := DType.named(name):
                return dtype
            case External(), _:
                return External(f"{owner.name}.{name}")
            case Record(kind="module"), _:
                return self.launch.global_named(owner.fields[""], name)
            case Block(shape=tuple(shape)), "shape":
                return shape
            case Window(), "block_shape":
                return owner.block_shape
            case Window(), "dtype" | "type":
                return self.attribute(owner.base, name)
            case Block(), "dtype" | "type":
                return self._type_of(owner)
            case Block(), "T":
                return self.intrinsic("trans", [owner], {})
            case (DType(), "element_ty" | "scalar") | (_, "value"):
                return owner
            case DType(), "primitive_bitwidth":
                return owner.bits or self.uniform(f"{owner.code}.bits", 1, 64)
        return Method(owner, name)

    def _type_of(self, block: Block) -> DType | None:
        if block.base:
            return self.launch.tensors[block.base].dtype
        is_index = isinstance(block.value, Term) and not block.value.has("load", "unknown")
        if is_index and block.bits == 32 and block.is_narrow in (TRUE, FALSE):
            return _INT32 if block.is_narrow is TRUE else _INT64
        return DType(self.uniform(self.unique("dtype"), 0, len(DTYPES) - 1))

    def library(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        match callee:
            case Method(owner=DType()):
                return sym.at_most(1, self.uniform(f"{callee.owner.code}.{callee.name}"))
            case Method(owner=Window(offsets=()) as descriptor):
                return self._through(descriptor, callee.name, *args, **keywords)
            case Method(owner=Block() | Window() | Term() | Cond() | int() | float()):
                return self.intrinsic(callee.name, [callee.owner, *args], keywords)
            case External(name="float"):
                return float(args[0]) if is_constant(args) else unfollowed(as_block(args[0]))
            case External(name="min" | "max" as op):
                return functools.reduce(functools.partial(self.binary, op), args)
            case External() if "." not in callee.name and callee.name not in _NO_EFFECT:
                if (found := library_call(self, callee.name, args, keywords)) is not NotImplemented:
                    return found
                return self.intrinsic(callee.name, args, keywords)
            case External():
                return self.intrinsic(callee.name, args, keywords)
        raise Unreadable(f"it is not known what {quoted(self.node)} calls")

    def _through(self, descriptor: Window, name: str, offsets: Value, value: Value = None) -> Value:
        if name not in ("load", "store") and not name.startswith("atomic"):
            raise Unreadable(f"a descriptor's {name} is not followed")
        window = replace(descriptor, offsets=tuple(map(as_block, offsets)))
        return self.access(name, *self.pointers(window, [*range(len(offsets))]), value)

    def intrinsic(self, dotted: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        name = dotted.rpartition(".")[2].removeprefix("_experimental_")
        if (name := "cast" if name == "to" else name) in _NO_EFFECT:
            return None
        if (given := arguments(name, args, keywords)) is not None:
            for family in (self._of_memory, self._of_numbers, self._of_shapes, self._of_lanes):
                if (found := family(name, given)) is not NotImplemented:
                    return found
        values = [x for each in (*args, *keywords.values()) for x in self._tuple(each)]
        blocks = [as_block(each) for each in values if isinstance(each, Block | Term | Cond)]
        if any(each.base for each in blocks) or any(isinstance(x, Window) for x in values):
            raise Unreadable(f"{quoted(self.node)} is given a pointer, and is not followed")
        if not is_elementwise(dotted):
            # Reading goes on, since the addresses may still show a fault.
            self.trace.doubts.append(Gap(self.place, f"{quoted(self.node)} is not followed"))
            result = replace(unfollowed(*blocks), reads=frozenset())
            if name in _OTHER_SHAPE:
                return Block(self._other_shape(name, args), sources=result.sources)
            return result
        if name == "abs" and isinstance(blocks[0].value, Term) and not blocks[0].reads:
            return self.binary("max", args[0], self.binary("-", 0, args[0]))
        result = replace(
            in_doubt(finished(unfollowed(*blocks))), is_not_negative=name in _NOT_NEGATIVE
        )
        if len(blocks) == len(args) == 1:
            result = with_padding(name, result, *blocks)
        types = keywords.get("dtype") if name == "inline_asm_elementwise" else None
        several = len(types) if isinstance(types, tuple | list) else _SEVERAL.get(name)
        return (result,) * several if several else result

    def _other_shape(self, name: str, args: list[Value]) -> Shape | None:
        call: list[Value] = [name, *args]
        match call:
            case "histogram", _, bins, *_:
                return (self.term(bins),)
            case "gather", _, Block(shape=shape), *_:
                return shape
            case "topk", Block(shape=(*rest, _)), count, *_:  # only along the last axis
                return (*rest, self.term(count))
            case "cat", Block(shape=(one,)), Block(shape=(other,)), *_:
                return (one + other,)
        return None

    def _of_memory(self, name: str, args: list[Value]) -> Value:
        match name, *args:
            case "load", Window() as window, None, None, checked, padding:
                fill = math.nan if padding == "nan" else None
                return self.access(name, *self.pointers(window, checked), fill)
            case "store", Window() as window, value, None, checked:
                return self.access(name, *self.pointers(window, checked), value)
            case "load", pointer, mask, other, _, _:
                return self.access(name, pointer, mask, other)
            case "store", pointer, value, mask, _:
                return self.access(name, pointer, mask, value)
            case "atomic_cas", pointer, _, value:
                return self.access(name, pointer, None, value)
            case "atomic_xchg", pointer, Block(reads=reads) as value, mask if reads:  # not a lock
                return self.access("store", pointer, mask, value)
            case _, pointer, value, mask if name.startswith("atomic_"):
                return self.access(name, pointer, mask, value)
            case "make_block_ptr", base, shape, strides, offsets, block_shape:
                return self.window(base, shape, strides, block_shape, offsets)
            case "make_tensor_descriptor", base, shape, strides, block_shape, None | "zero":
                sizes = [self.cast(each, _INT32) for each in self._tuple(shape)]
                return self.window(base, sizes, strides, block_shape)
            case "advance", Window() as window, steps:
                return self.advanced(window, steps)
            case _, Window() as descriptor, *rest if name.endswith("_tensor_descriptor"):
                return self._through(descriptor, name.partition("_")[0], *rest)
        return NotImplemented

    def _of_numbers(self, name: str, args: list[Value]) -> Value:
        match name, *args:
            case "program_id", int(axis):
                return Block(value=self.ids[axis])
            case "num_programs", int(axis):
                return Block(value=self.launch.grid[axis])
            case "arange", start, end:
                extent = self.term(end) - self.term(start)
                if self.guard.is_uniform:
                    self.note_fact(sym.is_power_of_2(extent))
                self.compiles_if(is_block_size(extent))
                return Block((extent,), self.term(start) + lane(0, extent))
            case "range" | "static_range", first, second, step:
                start, stop = (0, first) if second is None else (first, second)
                return Range(start, stop, 1 if step is None else step)
            case "cast", value, dtype:
                return self.cast(value, dtype)
            case "cdiv", a, b:
                return self.binary("//", self.binary("+", a, self.binary("-", b, 1)), b)
            case "next_power_of_2", int() | Term() as size:
                return sym.next_power_of_2(size)
            case "_log2", int(size) if size > 0:
                return size.bit_length() - 1
            case _, a, b if name in _OPERATORS:
                return self.binary(_OPERATORS[name], a, b)
            case "fma", a, b, c:
                return self.binary("+", self.binary("*", a, b), c)
            case "clamp", value, low, high:
                return self.binary("min", self.binary("max", value, low), high)
            case "where", test, a, b:
                return self.selected(as_block(test), as_block(a), as_block(b))
            case "swizzle2d", i, j, rows, cols, group:
                return self._swizzled(i, j, rows, cols, group)
            case "static_assert", test:
                self.note_fact(self.truth(test))
                return self.compiles_if(self.truth(test))
            case "assume", _:  # nothing checks it, so it is no fact
                return None
            case _, value if name in _HINTS:
                return value
        return NotImplemented

    def _swizzled(self, i: Value, j: Value, rows: Value, cols: Value, group: Value) -> Value:
        do = self.binary
        flat, band = do("+", do("*", i, cols), j), do("*", group, cols)
        top, place = do("*", do("//", flat, band), group), do("%", flat, band)
        height = do("min", do("-", rows, top), group)
        return do("+", top, do("%", place, height)), do("//", place, height)

    def _of_shapes(self, name: str, args: list[Value]) -> Value:
        def extents(shape: Value) -> tuple[Term, ...]:
            return tuple(map(self.term, self._tuple(shape)))

        match name, *args:
            case "zeros", shape, dtype:
                return self._of_shapes("full", [shape, 0, dtype])
            case "full", shape, value, dtype:
                return replace(self.cast(value, dtype), shape=extents(shape))
            case "zeros_like", Block() as model:
                value = Term.of(0) if isinstance(model.value, Term) and not model.reads else None
                return Block(model.shape, value, model.bits, model.is_narrow, fill=0)
            case "broadcast_to", block, shape:
                return replace(as_block(block), shape=extents(shape))
            case "broadcast", Block() as a, Block() as b:
                return tuple(replace(each, shape=unfollowed(a, b).shape) for each in (a, b))
            case "reshape" | "view", Block(shape=tuple()) as block, shape:
                if name == "view":
                    self.trace.doubts.append(Gap(self.place, "tl.view may reorder its lanes"))
                self.compiles_if(sym.equal(product(block.shape or ()), product(extents(shape))))
                return shapes.reshaped(block, extents(shape))
            case "ravel", Block(shape=tuple(shape)) as block:
                return shapes.reshaped(block, (product(shape),))
            case "trans" | "permute", Block(shape=tuple(shape)) as block, order:
                last_two = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
                return shapes.permuted(block, last_two if order is None else self._tuple(order))
            case "expand_dims", Block(shape=tuple(shape)) as block, int(axis):
                axes: list[int | None] = [*range(len(shape))]
                axes.insert(axis % (len(axes) + 1), None)
                return shapes.permuted(block, axes)
            case "flip", Block(shape=(_, *_)) as block, None | int() as axis:
                return shapes.flipped(block, -1 if axis is None else axis)
            case "gather", Block(shape=(_, *_) as shape) as block, Block(
                shape=tuple(new), value=Term() as index
            ), int(axis) if not index.has("load", "unknown") and self.prover.proves(
                sym.within(index, shape[axis]), self.guard, effort=0
            ):
                self.note(args[1].needed_exactly())
                return shapes.gathered(block, index, axis, new)
            case "split", Block(shape=(_, *_)) as block:
                return shapes.halves(block)
            case "join", Block(shape=tuple(one)) as a, Block(shape=tuple(other)) as b:
                a, b = (
                    shapes.permuted(x, [*range(len(y)), None]) for x, y in ((a, one), (b, other))
                )
                two = Term.of(2)
                return self.selected(Block((two,), sym.below(lane(0, two), 1)), a, b)
            case "interleave", Block(shape=(*rest, last)), Block(shape=tuple()):
                return shapes.reshaped(self._of_shapes("join", args), (*rest, last * 2))
        return NotImplemented

    def _of_lanes(self, name: str, args: list[Value]) -> Value:
        """Those that combine the lanes along an axis."""
        inner = self.unique("k"), self.place
        match name, *args:
            case "dot", Block(shape=(*_, _, depth)) as a, Block(shape=(*_, _, _)) as b, start:
                fit = (sym.at_most(product(x.shape or ()), _LARGEST_OPERAND) for x in (a, b))
                usual = all_of(is_usual_side(x) for each in (a, b) for x in (each.shape or ())[-2:])
                self.compiles_if(sym.at_most(LEAST_DEPTH, depth) & all_of(fit), usual)
                result = reductions.multiplied(a, b, *inner)
                return result if start is None else self.on_blocks("+", result, as_block(start))
            case "dot_scaled", Block(shape=(_, _)) as a, _, _, Block(shape=(_, _)) as b, *_, start:
                self.trace.doubts.append(
                    Gap(self.place, "the scales of dot_scaled are not followed")
                )
                result = reductions.multiplied(a, b, *inner)
                return result if start is None else self.on_blocks("+", result, as_block(start))
            case "reduce" | "associative_scan", tuple(blocks), *rest:
                found = [self._of_lanes(name, [each, *rest]) for each in blocks]
                return (
                    NotImplemented
                    if NotImplemented in found
                    else (unfollowed(*found),) * len(found)
                )
            case "sum" | "max" | "min" | "cumsum", Block() as block, _, *flags if (
                reductions.is_short_table(block) and not any(flags)
            ):
                return reductions.folded(name, block, self.term(block))
            case "sum" | "max" | "min" | "cumsum", Block(shape=(_,)) as block, _, *flags if (
                block.value is not None and self.is_from_lists(block.leaves) and not any(flags)
            ):
                self.note(block.needed_exactly())
                shape = block.shape if name == "cumsum" else ()
                value = self.found(inner[0], block.leaves, *lanes_of(shape or ()))
                return Block(shape, value, is_narrow=block.is_narrow)
            case "softmax", Block(shape=(_, *_)) as block, None | int() as axis:
                powers = self.intrinsic("exp", [block], {})
                return self.on_blocks("/", powers, self._of_lanes("sum", [powers, axis or 0, True]))
            case _, Block(shape=(_, *_)) as block, None | int() as axis, *_, reverse if (
                name in _SCANS
            ):
                return reductions.scanned(name, block, axis or 0, bool(reverse), *inner)
            case _, Block(shape=tuple()) as block, None | int() as axis, *flags if (
                name in _REDUCTIONS
            ):
                result = reductions.reduced(name, block, axis, bool(flags[-1]), *inner)
                return (result, result) if name in ("max", "min") and flags[0] else result
        return NotImplemented
