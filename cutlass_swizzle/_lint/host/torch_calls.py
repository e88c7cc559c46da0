"""PyTorch's functions and methods, as far as they decide shapes and strides."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Protocol

from ..reading.values import (
    DTYPES,
    DType,
    External,
    Method,
    Opaque,
    Unreadable,
    Value,
    is_constant,
    plain,
)
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Term, all_of, product
from . import contents
from .inputs import Inputs
from .tensors import VIEW, Cut, Shape, Sizes, Tensor, Tensors, row_major, with_new_strides

_FACTORIES = {"empty": "empty", "zeros": "zeros", "ones": "filled", "full": "filled"}
_FACTORIES |= dict.fromkeys(("rand", "randn"), "computed")
_INT64 = DType(Term.of(DTYPES.index("int64")))
_CASTS = {"float", "half", "bfloat16", "double", "long", "int", "bool"}
_ELEMENTWISE = {"clone", "abs", "exp", "log", "neg", "sqrt", "rsqrt", "sigmoid", "clamp", "cumsum"}
_ELEMENTWISE |= {"relu", "gelu", "silu", "tanh", "argsort"}
_OF_AXES = {"size", "stride", "flatten", "transpose", "squeeze", "unsqueeze", "unbind"}
OF_THE_DEVICE = {"device", "is_cuda", "is_xpu", "is_cpu", "requires_grad", "layout", "data_ptr"}
OF_THE_DEVICE |= {"get_device", "is_floating_point", "is_complex", "storage_offset"}
TENSOR_ATTRIBUTES = {
    *("shape", "size", "stride", "numel", "nelement", "ndim", "dim", "contiguous", "is_contiguous"),
    *("view", "reshape", "flatten", "unsqueeze", "squeeze", "transpose", "permute", "t", "T", "mT"),
    *("dtype", "element_size", "new_empty", "new_zeros", "new_ones", "new_full", "view_as", "to"),
    *("expand", "chunk", "split", "narrow", "unbind", "detach", "zero_", "fill_", "clone"),
    *("tolist", "unflatten", "expand_as", "cuda", "type_as"),
    *_CASTS,
}


class Host(Protocol):
    inputs: Inputs
    tensors: Tensors
    lists: list[Opaque]
    target: str  # the variable that is being assigned

    def tensor(self, value: Value) -> Tensor: ...
    def integer(self, value: Value) -> Term: ...
    def is_number(self, value: Opaque) -> bool: ...
    def small(self, value: Value) -> Value: ...
    def items(self, value: Value, count: int | None = None) -> list[Value]: ...
    def subscript(self, owner: Value, index: Value) -> Value: ...
    def binary(self, op: str, a: Value, b: Value) -> Value: ...


def tensor_attribute(host: Host, tensor: Tensor, name: str) -> Value:
    match name:
        case "shape":
            return Sizes(tensor)
        case "dtype":
            return tensor.dtype
        case "ndim":
            return host.tensors.ndim(tensor)
        case "T" | "mT":
            return tensor_method(host, tensor, "t" if name == "T" else "transpose", [-2, -1], {})
        case "data":
            return tensor
    if name in OF_THE_DEVICE:
        return Opaque(f"{tensor.storage.name}.{name}")
    return Method(tensor, name)


def torch_function(host: Host, name: str, args: list[Value], keywords: Value) -> Value:
    """NotImplemented if it is not followed."""
    kind = name.removesuffix("_like")
    if "out" in keywords or keywords.get("inplace"):
        return NotImplemented
    if kind in _FACTORIES and kind != name and args:
        model = host.tensor(args[0])
        dtype = _dtype(host, keywords.get("dtype"), model)
        made = host.tensors.like(model, host.target, _FACTORIES[kind], dtype)
        return _in_format(made, keywords)
    if kind in _FACTORIES:
        return _in_format(_allocated(host, kind, None, args, keywords), keywords)
    if name == "tensor" and args and (isinstance(args[0], list | tuple) or args[0] in host.lists):
        return _from_list(host, host.items(args[0]), keywords)
    if name == "tensor" and args and isinstance(args[0], Opaque) and not host.inputs.samples_lists:
        made = host.tensor(Opaque(host.inputs.unique(host.target)))
        return replace(made, dtype=_dtype(host, keywords.get("dtype", _INT64), None))
    if found := _from_contents(host, name, args, keywords):
        return found
    if name == "pad" and args[1:] and isinstance(args[1], tuple | list):
        return _padded(host, host.tensor(args[0]), [*map(host.integer, args[1])])
    if name == "empty_strided" and len(args) == 2:
        made = _allocated(host, "empty", None, args[:1], keywords)
        strides = _shape(host, args[1:])
        host.tensors.fix_rank(made, len(strides))
        made.storage.is_strided = True
        return replace(made, strides=strides)
    if args and (name in TENSOR_ATTRIBUTES | _ELEMENTWISE or contents.listed(args[0])):
        return tensor_method(host, host.tensor(args[0]), name, args[1:], keywords)
    return NotImplemented


def resized(host: Host, tensor: Tensor, sizes: list[Value]) -> Tensor:
    """As `resize_`, which keeps the strides only if the shape stays."""
    made = _allocated(host, "empty", tensor, sizes, {})
    if len(made.shape) == len(tensor.shape):
        pairs = zip(made.shape, tensor.shape, strict=True)
        if host.inputs.decide(all_of(itertools.starmap(sym.equal, pairs))):
            return tensor
    tensor.storage.users.append("resize_")
    return replace(made, storage=tensor.storage)


def _padded(host: Host, tensor: Tensor, margins: list[Term]) -> Tensor:
    """`margins` are before and after each axis, from the last."""
    shape = [*tensor.shape]
    for at, margin in enumerate(margins):
        shape[host.tensors.axis(tensor, -1 - at // 2)] += margin
    model = replace(tensor, shape=tuple(shape), rank=None)
    return host.tensors.like(model, host.target, "computed", tensor.dtype)


def _from_list(host: Host, items: list[Value], keywords: Value) -> Value:
    shape: tuple[int, ...] = (len(items),)
    if items and all(isinstance(each, list | tuple) for each in items):
        shape, items = (len(items), len(items[0])), [x for row in items for x in row]
    dtype = keywords.get("dtype", _INT64)
    if not (isinstance(dtype, DType) and "int" in (dtype.name or "")):
        return _allocated(host, "rand", None, [shape], keywords)
    return contents.table(host.tensors, host.target, shape, [*map(host.integer, items)], dtype)


def _from_contents(host: Host, name: str, args: list[Value], keywords: Value) -> Tensor | None:
    if keywords.keys() & {"prepend", "append"} or not (items := contents.computed(name, args)):
        return None
    given = (x for x in (*args, keywords.get("dtype")) if isinstance(x, DType))
    kept = (args[0][-1] if name == "cat" else args[0]).dtype
    dtype = next(given, _INT64 if name == "cumsum" else DType.named(name) or kept)
    is_whole = "int" in (dtype.name or "") or dtype == kept
    shape = (len(items),)
    return contents.table(host.tensors, host.target, shape, items, dtype) if is_whole else None


def _in_format(tensor: Tensor, keywords: Value) -> Value:
    match keywords.get("memory_format"):
        case None | External(name="torch.preserve_format"):
            return tensor
        case External(name="torch.contiguous_format"):
            return replace(tensor, strides=row_major(tensor.shape), model=None)
    return NotImplemented


def _allocated(host: Host, kind: str, model: Tensor | None, args: Value, keywords: Value) -> Tensor:
    sizes = [keywords["size"]] if "size" in keywords else args[:1] if kind == "full" else args
    dtype = _dtype(host, keywords.get("dtype"), model)
    made = host.tensors.new(host.target, _FACTORIES[kind], _shape(host, sizes), dtype)
    is_alike = len(sizes) == 1 and isinstance(sizes[0], Sizes)
    return replace(made, rank=sizes[0].tensor.rank) if is_alike else made


def _dtype(host: Host, given: Value, model: Tensor | None) -> DType:
    if given is None and model:
        return model.dtype
    return given if isinstance(given, DType) else host.tensors.any_dtype(given)


def _shape(host: Host, args: list[Value]) -> Shape:
    if len(args) == 1 and isinstance(args[0], Sizes):
        return args[0].terms
    is_packed = len(args) == 1 and isinstance(args[0], tuple | list)
    if len(args) == 1 and isinstance(args[0], Opaque) and not host.is_number(args[0]):
        raise Unreadable(f"{args[0].name} may be a size or a whole shape")
    return tuple(map(host.integer, host.items(args[0]) if is_packed else args))


def tensor_method(host: Host, tensor: Tensor, name: str, args: Value, keywords: Value) -> Value:
    """NotImplemented if it is not followed."""
    tensors, axes = host.tensors, list[int | None](range(len(tensor.shape)))
    if name.removeprefix("new_") in _FACTORIES and name.startswith("new_"):
        return _allocated(host, name.removeprefix("new_"), tensor, args, keywords)
    if found := _from_contents(host, name, [tensor, *args], keywords):
        return found
    items = None if args or keywords else contents.listed(tensor)
    if items and (total := contents.folded(name, items)) is not None:
        return total
    if name == "type_as" and args:
        return _converted(host, tensor, "to", [host.tensor(args[0]).dtype], {})
    if name in ("to", "type", *_CASTS, *_ELEMENTWISE):
        return _converted(host, tensor, name, args, keywords)
    if keywords.keys() - {"dim"}:
        return NotImplemented
    given = [*args, *keywords.values()]
    call: list[Value] = [name, *(map(host.small, given) if name in _OF_AXES else given)]
    match call:
        case ("size" | "stride",):
            return Sizes(tensor, name == "stride")
        case "size" | "stride", int(at):
            return tensors.some_of(Sizes(tensor, name == "stride"), at)
        case ("numel" | "nelement",):
            tensors.flatten(tensor)
            return tensor.numel
        case ("dim" | "ndimension",):
            return tensors.ndim(tensor)
        case ("element_size",):
            return tensors.itemsize(tensor.dtype)
        case ("is_contiguous",):
            return tensor.is_contiguous
        case ("contiguous",):
            return replace(tensor, strides=row_major(tensor.shape), model=None).copied_from(tensor)
        case ("detach" | "cuda" | "requires_grad_", *_):
            return tensor
        case "copy_" | "zero_" | "fill_", *_:  # which leave a source as it is
            tensor.storage.add_user(name, tensor)
            return tensor
        case "add_" | "sub_" | "mul_" | "div_", *_ if tensor.storage.is_unwritten:  # it stays so
            return tensor
        case "view", DType() as dtype:
            is_as_wide = dtype == tensor.dtype or (dtype.bits and dtype.bits == tensor.dtype.bits)
            return replace(tensor, dtype=dtype) if is_as_wide else NotImplemented
        case "view", Opaque(name=text) if "dtype" in text:
            return NotImplemented
        case "view_as" | "reshape_as", other:
            return _reshaped(host, tensor, host.tensor(other).shape)
        case "view" | "reshape", _, *_:
            made = _reshaped(host, tensor, _shape(host, args))
            return (
                made if name == "view" or made.shape == tensor.shape else made.copied_from(tensor)
            )
        case "flatten" | "ravel", *ends if all(isinstance(each, int) for each in ends):
            first, last = (
                (tensors.axis(tensor, x) for x in (*ends, -1)[:2]) if ends else (0, len(axes))
            )
            tensors.flatten(tensor)
            middle = product(tensor.shape[first : last + 1])
            shape = (*tensor.shape[:first], middle, *tensor.shape[last + 1 :])
            made = tensors.reshaped(tensor, shape)
            return made if shape == tensor.shape else made.copied_from(tensor)
        case "t", *_:
            tensors.fix_rank(tensor, 2)
            return tensor.with_axes([1, 0])
        case "transpose", int(a), int(b):
            a, b = tensors.axis(tensor, a), tensors.axis(tensor, b)
            axes[a], axes[b] = b, a
            return replace(tensor.with_axes(axes), rank=tensor.rank)
        case "permute", _, *_ if is_constant(
            order := [host.small(plain(each)) for each in _shape(host, args)]
        ):
            tensors.fix_rank(tensor, len(order))
            return tensor.with_axes(order)
        case "unsqueeze", int(at):
            tensors.need(tensor, at if at >= 0 else -at - 1)
            axes.insert(at % (len(tensors.all_of(Sizes(tensor), None)) + 1), None)
            return tensor.with_axes(axes)
        case "squeeze", int(at):
            if host.inputs.decide(sym.equal(tensor.shape[at := tensors.axis(tensor, at)], 1)):
                return tensor.with_axes(axes[:at] + axes[at + 1 :])
            return tensor
        case "expand_as", other:
            return _expanded(host, tensor, tensors.all_of(Sizes(host.tensor(other)), None))
        case "unflatten", int(at), tuple(sizes) | list(sizes):
            at = tensors.axis(tensor, at)
            tensors.all_of(Sizes(tensor), None)
            return _unflattened(host, tensor, at, _shape(host, [sizes]))
        case "expand" | "broadcast_to", _, *_:
            return _expanded(host, tensor, _shape(host, args))
        case "chunk" | "split" | "unbind" | "narrow", *given if not keywords or name != "narrow":
            return _parts(host, tensor, name, given)
    return NotImplemented


def _parts(host: Host, tensor: Tensor, name: str, args: list[Value]) -> Value:
    """Slices along one axis."""
    axes = args[:1] if name in ("unbind", "narrow") else args[1:]
    if not isinstance(axis := axes[0] if axes else 0, int):
        return NotImplemented
    size = tensor.shape[at := host.tensors.axis(tensor, axis)]

    def part(start: Term, length: Term) -> Tensor:
        host.inputs.require(sym.at_most(start + length, size))
        tensor.storage.users.append(VIEW)
        shape = (*tensor.shape[:at], length, *tensor.shape[at + 1 :])
        cuts = (*tensor.cuts, Cut(start, length, size))
        return replace(tensor, shape=shape, contents=(), is_whole=False, cuts=cuts)

    call: list[Value] = [name, *args]
    match call:
        case "narrow", _, start, length:
            return part(_position(host, start, size), host.integer(length))
        case "chunk", int(count), *_ if host.inputs.decide(sym.equal(sym.mod(size, count), 0)):
            return tuple(part(sym.div(size, count) * x, sym.div(size, count)) for x in range(count))
        case "split", list(lengths) | tuple(lengths), *_:
            host.inputs.require(sym.equal(sum(map(host.integer, lengths), ZERO), size))
            starts = itertools.accumulate(map(host.integer, lengths), initial=ZERO)
            return tuple(map(part, starts, map(host.integer, lengths)))
        case "unbind", *_ if size.constant:
            others = [each for each in range(len(tensor.shape)) if each != at]
            return tuple(part(Term.of(x), ONE).with_axes(others) for x in range(size.constant))
    return NotImplemented


def _converted(host: Host, tensor: Tensor, name: str, args: Value, keywords: Value) -> Value:
    """`to` gives the tensor itself if nothing changes, and otherwise a copy."""
    types = [each for each in (*args, keywords.get("dtype")) if isinstance(each, DType)]
    dtype = _INT64 if name == "argsort" else DType.named(name) or next(iter(types), None)
    if dtype is None:
        stays = name in _ELEMENTWISE - {"cumsum"} or [*keywords] == ["device"]
        stays |= name == "cumsum" and tensor.dtype == _INT64
        dtype = tensor.dtype if stays else host.tensors.any_dtype(None)
    if any(isinstance(each, Tensor) for each in args):
        return NotImplemented
    if name in _ELEMENTWISE:
        origin = "given" if name == "clone" and tensor.storage.origin == "given" else "computed"
        return _in_format(host.tensors.like(tensor, host.target, origin, dtype), keywords)
    if tensor.storage.origin == "empty" and not tensor.storage.users:
        tensor.storage.users.append(VIEW)
    is_original = tensor.is_original & sym.equal(dtype.code, tensor.dtype.code)
    made = replace(host.tensors.maybe_copied(tensor), dtype=dtype, is_original=is_original)
    return _in_format(made, keywords)


def _reshaped(host: Host, tensor: Tensor, shape: Shape) -> Tensor:
    host.tensors.flatten(tensor)
    host.tensors.note_leading(tensor, has_batch=shape[:1] == (Term.of(-1),) and bool(shape[1:]))
    if Term.of(-1) in shape:
        rest = host.binary("//", tensor.numel, product(x for x in shape if x != Term.of(-1)))
        shape = tuple(host.integer(rest) if x == Term.of(-1) else x for x in shape)
    if len(shape) == 2 and shape[-1:] == tensor.shape[-1:]:  # its rows are a dimension like any
        host.inputs.limits.append(sym.at_most(shape[0], host.inputs.bounds.dimension))
    host.inputs.require(sym.equal(sym.recombined(tensor.numel - product(shape)), 0))
    return host.tensors.reshaped(tensor, shape)


def _unflattened(host: Host, tensor: Tensor, at: int, sizes: Shape) -> Tensor:
    inner = _reshaped(host, replace(tensor.with_axes([at]), strides=(ONE,)), sizes)
    strides = (each * tensor.strides[at] for each in row_major(inner.shape))
    return replace(
        tensor,
        shape=(*tensor.shape[:at], *inner.shape, *tensor.shape[at + 1 :]),
        strides=(*tensor.strides[:at], *strides, *tensor.strides[at + 1 :]),
        rank=None,
    )


def _expanded(host: Host, tensor: Tensor, shape: Shape) -> Tensor:
    if len(shape) < host.tensors.ndim(tensor):
        raise Unreadable("the tensor has too many dimensions to expand")
    old = tensor.with_axes([*[None] * (len(shape) - len(tensor.shape)), *range(len(tensor.shape))])
    shape = tuple(a if b == Term.of(-1) else b for a, b in zip(old.shape, shape, strict=True))
    strides = []
    for before, after, stride in zip(old.shape, shape, old.strides, strict=True):
        stays = before != ONE and host.inputs.decide(sym.equal(before, after))
        host.inputs.require(sym.equal(before, after if stays else 1))
        strides.append(stride if stays else ZERO)
    return replace(old, shape=shape, strides=tuple(strides))


def sliced(host: Host, tensor: Tensor, index: Value) -> Value:
    """NotImplemented for an index that is not of numbers and slices."""
    if (items := contents.listed(tensor)) and is_constant(index) and not isinstance(index, tuple):
        found = host.subscript(items, index)
        if isinstance(found, Term):
            return found
        return contents.table(host.tensors, host.target, (len(found),), found, tensor.dtype)
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(x is None or x is ... or isinstance(x, int | Term | slice) for x in parts):
        return NotImplemented
    named = sum(each is not None and each is not ... for each in parts)
    host.tensors.need(tensor, named)
    at = next((at for at, each in enumerate(parts) if each is ...), len(parts))
    parts[at : at + 1] = [slice(None)] * (len(tensor.shape) - named)
    dimensions, old = [], iter(zip(tensor.shape, tensor.strides, strict=True))
    cuts = [*tensor.cuts]
    for part in parts:
        size, stride = (ONE, ONE) if part is None else next(old)
        if not isinstance(part, slice | None):
            cuts.append(Cut(_position(host, part, size), ONE, size))
            continue
        if part is not None:
            step = plain(host.integer(part.step or 1))
            first = sym.minimum(_position(host, part.start or 0, size), size)
            end = size if part.stop is None else sym.minimum(_position(host, part.stop, size), size)
            length = sym.cdiv(sym.maximum(end - first, 0), step)
            cuts += [Cut(first, length, size)] * (length != size)
            size, stride = length, stride * step
        dimensions.append((size, None if part is None else stride))
    shape = tuple(size for size, _ in dimensions)
    strides = with_new_strides(shape, [stride for _, stride in dimensions])
    is_whole = tensor.is_whole and product(shape) == tensor.numel
    tensor.storage.users += [] if is_whole else [VIEW]
    rank = tensor.rank if len(shape) == len(tensor.shape) else None
    return replace(
        tensor,
        shape=shape,
        strides=strides,
        contents=(),
        is_whole=is_whole,
        rank=rank,
        parent=None if rank or not tensor.may_have_more_dimensions else (tensor, shape),
        cuts=(*cuts,),
    )


def _position(host: Host, index: Value, size: Term) -> Term:
    at = host.integer(index)
    return sym.where(sym.below(at, 0), sym.maximum(at + size, 0), at)
