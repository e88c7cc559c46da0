"""A PyTorch tensor as its shape and strides, and the operations that make one from another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..reading.values import DTYPES, DType, Opaque, Rejected
from ..symbolic.arithmetic import Substitution, at_most, below, equal
from ..symbolic.terms import ONE, TRUE, ZERO, Cond, Term, all_of, product
from .inputs import Inputs, OtherRank
from .paths import Choices, Worth

Shape = tuple[Term, ...]
MOST_DIMENSIONS = 6
VIEW = "a view"  # among a storage's users: it writes nothing, but another launch may through it


@dataclass(eq=False)
class Storage:
    """`origin` is "given" by the caller, "empty", "zeros", otherwise "filled", or "computed"."""

    name: str
    origin: str
    users: list[object] = field(default_factory=list)  # launches, and all else that may write it
    returned: list[Tensor] = field(default_factory=list)
    is_kept: bool = False  # from one call of the wrapper to the next
    is_strided: bool = False  # as the wrapper says, so its elements may overlap
    parts: dict[int, Term] = field(default_factory=dict)  # of users that see a slice: its elements

    @property
    def is_returned(self) -> bool:
        return bool(self.returned)

    @property
    def is_unwritten(self) -> bool:
        return self.origin == "empty" and all(each == VIEW for each in self.users)

    @property
    def most_written(self) -> Term | None:
        """How many elements, of one that starts empty and has been written only through slices."""
        writers = {at for at, each in enumerate(self.users) if each != VIEW}
        is_known = self.origin == "empty" and writers and writers <= self.parts.keys()
        return sum(self.parts.values(), ZERO) if is_known else None

    def add_user(self, user: object, through: Tensor) -> None:
        if not through.is_whole:
            self.parts[len(self.users)] = through.numel
        self.users.append(user)

    @property
    def is_new(self) -> bool:
        """Whether the wrapper chose its shape."""
        return self.origin in ("empty", "zeros", "filled")


@dataclass(eq=False)
class Rank:
    """That of a given tensor is the least that the wrapper's code needs."""

    name: str
    choice: int = field(repr=False)  # which of the path's choices it is
    is_known: bool = False
    leading: int = 0  # how many axes the code counts from the start
    trailing: int = 0  # and from the end
    is_flattened: bool = False  # so any other rank comes to the same
    has_batch: bool = False  # the code allows for any leading axes, as in `x.shape[:-1]`
    is_first_named: bool = False
    same: list[Rank] = field(default_factory=list)  # of tensors that have the same shape

    @property
    def alike(self) -> list[Rank]:
        """Itself, and all that comparisons of shapes tie to it."""
        found = [self]
        for each in found:
            found += [x for x in dict.fromkeys(each.same) if x not in found]
        return found


class Cut(NamedTuple):
    """A slice has so many places from `start`, along an axis that had this size."""

    start: Term
    length: Term
    size: Term


@dataclass(frozen=True)
class Tensor:
    storage: Storage
    shape: Shape
    strides: Shape
    dtype: DType
    rank: Rank | None = None
    is_whole: bool = True  # it has every element of its storage
    contents: Shape = ()  # of one that the wrapper makes from a list
    cuts: tuple[Cut, ...] = ()  # that have made it a slice
    is_original: Cond = TRUE  # and no copy, as `contiguous` and `reshape` may make
    model: Storage | None = None  # of `empty_like`, which may keep another order of strides
    is_row_major: Cond = TRUE  # where the model's order is the plain one
    # What it was indexed from, while that one's rank is open; and the shape that this gave.
    parent: tuple[Tensor, Shape] | None = field(default=None, compare=False, repr=False)

    @property
    def numel(self) -> Term:
        return product(self.shape)

    @property
    def is_contiguous(self) -> Cond:
        pairs = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return all_of(equal(stride, dense) for size, stride, dense in pairs if size != ONE)

    @property
    def may_have_more_dimensions(self) -> bool:
        ranks = self.rank.alike if self.rank else []
        return bool(ranks) and not any(each.is_known or each.is_flattened for each in ranks)

    @property
    def has_axis_named_twice(self) -> bool:
        """As `shape[1]` and `shape[-1]` are at rank 2, where the code may mean a higher rank."""
        rank = self.rank if self.may_have_more_dimensions else None
        return rank is not None and rank.leading + rank.trailing > len(self.shape)

    def limits(self, most: int) -> list[Cond]:
        pairs = zip(self.shape, self.strides, strict=True)
        last = sum(((size - 1) * stride for size, stride in pairs), ZERO)
        return [below(last, most), *_size_limits(self.shape, most)]

    def substituted(self, substitution: Substitution) -> Tensor:
        shape, strides, contents = (
            tuple(map(substitution, x)) for x in (self.shape, self.strides, self.contents)
        )
        dtype = DType(substitution(self.dtype.code))
        cuts = tuple(Cut(*map(substitution, each)) for each in self.cuts)
        return replace(
            self,
            shape=shape,
            strides=strides,
            contents=contents,
            dtype=dtype,
            cuts=cuts,
            is_original=substitution(self.is_original),
            is_row_major=substitution(self.is_row_major),
        )

    def copied_from(self, other: Tensor) -> Tensor:
        """As PyTorch does with one that is not contiguous."""
        return replace(self, is_original=other.is_original & other.is_contiguous)

    def with_axes(self, axes: Sequence[int | None]) -> Tensor:
        """None is a new axis of size 1."""
        shape = tuple(ONE if at is None else self.shape[at] for at in axes)
        strides = with_new_strides(shape, [None if at is None else self.strides[at] for at in axes])
        return replace(self, shape=shape, strides=strides, rank=None)


@dataclass(frozen=True)
class Sizes:
    """A tensor's `shape` or `stride()`, whose use may reveal its rank."""

    tensor: Tensor
    are_strides: bool = False

    @property
    def terms(self) -> Shape:
        return self.tensor.strides if self.are_strides else self.tensor.shape


class Rest(tuple[Term, ...]):
    """A slice of a shape whose length depends on the tensor's rank."""

    tensor: Tensor

    def __new__(cls, terms: Shape, tensor: Tensor) -> Rest:
        made = super().__new__(cls, terms)
        made.tensor = tensor
        return made


def _size_limits(shape: Shape, most: int) -> list[Cond]:
    """A matrix of a batch is within the limit too, which a prover is slow to see."""
    has_matrices = all_of(at_most(1, size) for size in shape[:-2])
    return [at_most(product(shape), most), ~has_matrices | at_most(product(shape[-2:]), most)]


def with_new_strides(shape: Shape, strides: Sequence[Term | None]) -> Shape:
    """As in PyTorch, a new axis steps over the whole of the next."""
    found, whole = list[Term](), ONE
    for size, stride in zip(shape[::-1], strides[::-1], strict=True):
        found.insert(0, whole if stride is None else stride)
        whole = size * found[0]
    return tuple(found)


def row_major(shape: Shape) -> Shape:
    return tuple(product(shape[at + 1 :]) for at in range(len(shape)))


class Tensors:
    """Makes the tensors of one path."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.given: dict[Opaque, Tensor] = {}
        self.outputs: list[Storage] = []  # those made while a launch may still come

    def of(self, value: Opaque) -> Tensor:
        if value not in self.given:
            rank = Rank(value.name, len(self._inputs.choices))
            count = self._inputs.choose(value.name, self._inputs.paths.ranks.get(value.name, 1))
            self.given[value] = self._any(value, rank, count)
        return self.given[value]

    def vector(self, value: Opaque, entries: list[Term]) -> Tensor:
        """A caller's table, with these entries."""
        dtype, rank = self.any_dtype(Opaque(f"{value.name}.dtype")), Rank(value.name, 0, True)
        shape, storage = (Term.of(len(entries)),), Storage(value.name, "given")
        return Tensor(storage, shape, (ONE,), dtype, rank, contents=tuple(entries))

    def unexamined(self, value: Opaque) -> Tensor:
        """One that the wrapper only passes on."""
        return self._any(value, Rank(value.name, 0), 1)

    def _any(self, value: Opaque, rank: Rank, count: int) -> Tensor:
        inputs = self._inputs
        # A tensor that an object holds may be of any size too, though its numbers may not.
        value = replace(value, kind="argument") if value.kind == "attribute" else value
        # With its rank unknown, one dimension stands for all of them.
        most = inputs.bounds.elements if count == 1 else inputs.bounds.dimension
        shape = tuple(inputs.size(value, f".shape[{at}]", 1, most) for at in range(count))
        dtype = self.any_dtype(Opaque(f"{value.name}.dtype"))
        storage = Storage(value.name, "computed" if value.kind == "result" else "given")
        return self._strided(Tensor(storage, shape, (), dtype, rank), value)

    def any_dtype(self, given: object) -> DType:
        name = given.name if isinstance(given, Opaque) else self._inputs.unique("dtype")
        return DType(self._inputs.size(Opaque(name), ".code", 0, len(DTYPES) - 1))

    def itemsize(self, dtype: DType) -> Term:
        if dtype.bits:
            return Term.of(-(-dtype.bits // 8))
        inputs = self._inputs
        is_free = not any(dtype.code.inputs & each.inputs for each in inputs.facts)
        owner = Opaque(f"{dtype.code}", "argument" if is_free else "result")
        inputs.defaults[f"{owner.name}.itemsize"] = 2  # so a witness is in 16 bits
        return inputs.size(owner, ".itemsize", 1, 16)

    def _strided(self, tensor: Tensor, owner: Opaque) -> Tensor:
        """With strides of which nothing is known."""
        inputs, most = self._inputs, self._inputs.bounds.elements
        axes = range(len(tensor.shape))
        strides = tuple(inputs.size(owner, f".stride({at})", 0, most) for at in axes)
        tensor = replace(tensor, strides=strides)
        inputs.limits += tensor.limits(most)
        return tensor

    def new(self, name: str, origin: str, shape: Shape, dtype: DType) -> Tensor:
        self._inputs.require(all_of(at_most(0, size) for size in shape))
        self._inputs.limits += _size_limits(shape, self._inputs.bounds.elements)
        storage = Storage(self._inputs.unique(name), origin, is_kept=self._inputs.is_importing)
        self.outputs += [storage] * (self._inputs.worth() is Worth.LAUNCH)
        return Tensor(storage, shape, row_major(shape), dtype)

    def like(self, model: Tensor, name: str, origin: str, dtype: DType) -> Tensor:
        """As `empty_like`, which keeps the order of a dense tensor's strides."""
        dense = replace(self.new(name, origin, model.shape, dtype), rank=model.rank)
        is_row_major = equal(model.strides[1], 1) if len(model.shape) == 2 else model.is_contiguous
        dense = replace(dense, model=model.storage, is_row_major=is_row_major)
        if len(model.shape) < 2:
            return dense
        made = self._dense_if(is_row_major, dense)
        self._inputs.limits.append(~equal(model.strides[-1], 1) | equal(made.strides[-1], 1))
        return made

    def maybe_copied(self, tensor: Tensor) -> Tensor:
        """As `to`, which gives the tensor itself or a dense copy."""
        return self._dense_if(
            tensor.is_contiguous, replace(tensor, strides=row_major(tensor.shape))
        )

    def _dense_if(self, test: Cond, dense: Tensor) -> Tensor:
        if {*test.conjuncts} <= {*self._inputs.facts}:
            return dense
        made = self._strided(dense, Opaque(self._inputs.unique(dense.storage.name), "argument"))
        self._inputs.limits.append(~test | made.is_contiguous)
        return made

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if shape == tensor.shape:
            return replace(tensor, rank=None)
        dense = replace(tensor, shape=shape, strides=row_major(shape), rank=None)
        made = self._dense_if(tensor.is_contiguous, dense)
        if shape and shape[-1:] == tensor.shape[-1:]:
            self._inputs.limits.append(~equal(tensor.strides[-1], 1) | equal(made.strides[-1], 1))
        return made

    def axis(self, tensor: Tensor, at: int) -> int:
        """The place of a dimension that the code names."""
        self.need(tensor, at + 1 if at >= 0 else -at)
        if rank := tensor.rank:
            rank.leading, rank.trailing = max(rank.leading, at + 1), max(rank.trailing, -at)
            if rank.leading and rank.trailing and not rank.is_known:
                self.need(tensor, 2)
        self._bound(tensor, tensor.shape[at])
        return at % len(tensor.shape)

    def _bound(self, tensor: Tensor, size: Term) -> None:
        if tensor.rank and size.atom and size.atom.name.endswith(".shape[0]"):
            self._inputs.limits.append(at_most(size, self._inputs.bounds.dimension))

    def all_of(self, sizes: Sizes, count: int | None) -> Shape:
        """`count` is how many the code expects."""
        tensor = sizes.tensor
        if count is not None:
            self.fix_rank(tensor, count)
        elif tensor.may_have_more_dimensions and len(tensor.shape) > 1:
            self.fix_rank(tensor, len(tensor.shape))
        elif tensor.may_have_more_dimensions:
            self.ndim(tensor)
        return sizes.terms

    def some_of(self, sizes: Sizes, index: int | slice) -> Term | Shape:
        if isinstance(index, int):
            at = self.axis(sizes.tensor, index)
            self.note_leading(sizes.tensor, is_first_named=at == 0)
            return sizes.terms[at]
        ends = [end for end in (index.start, index.stop) if end]
        for end in ends:
            self.axis(sizes.tensor, end - (end > 0 and end == index.stop))
        if (index.stop is None or index.stop < 0) and (index.start or 0) >= 0:
            self.flatten(sizes.tensor)
            self.note_leading(sizes.tensor, has_batch=not index.start and index.stop is not None)
            return Rest(sizes.terms[index], sizes.tensor)
        return sizes.terms[index]

    def note_leading(
        self, tensor: Tensor, has_batch: bool = False, is_first_named: bool = False
    ) -> None:
        """Code that allows for leading axes, and also names one, is read with one more."""
        rank, paths = tensor.rank, self._inputs.paths
        if rank and not rank.is_known:
            rank.has_batch |= has_batch
            rank.is_first_named |= is_first_named
            if rank.has_batch and rank.is_first_named and tensor.shape[1:]:
                count = paths.raised_ranks.setdefault(rank.name, len(tensor.shape) + 1)
                paths.add(self._path(rank, count), rank.name)

    def expect(self, rest: object, count: int) -> None:
        """Where the code takes `rest` to be so long."""
        if isinstance(rest, Rest) and rest.tensor.rank and not rest.tensor.rank.is_known:
            self.fix_rank(rest.tensor, len(rest.tensor.shape) + count - len(rest))

    def need(self, tensor: Tensor, least: int) -> None:
        if len(tensor.shape) < least:
            self._take_up(tensor, least)

    def flatten(self, tensor: Tensor) -> None:
        """Code that counts from the end and multiplies out the rest expects leading axes."""
        if tensor.rank and not tensor.rank.is_known:
            tensor.rank.is_flattened = True
            self.need(tensor, 1 + bool(tensor.rank.trailing))

    def fix_rank(self, tensor: Tensor, count: int) -> None:
        if len(tensor.shape) != count:
            self._take_up(tensor, count)
        if tensor.rank:
            tensor.rank.is_known = True
            for size in tensor.shape:
                self._bound(tensor, size)

    def ndim(self, tensor: Tensor) -> int:
        """Where the code asks, every rank gets a path."""
        if tensor.rank and not tensor.rank.is_known:
            inputs = self._inputs  # a question after a launch tells of that launch's tensors too
            worth = Worth.LAUNCH if tensor.storage.users else inputs.worth()
            for count in range(MOST_DIMENSIONS, 0, -1):
                inputs.paths.add(self._path(tensor.rank, count), tensor.rank.name, worth)
            self.fix_rank(tensor, len(tensor.shape))
        return len(tensor.shape)

    def _path(self, rank: Rank, count: int) -> Choices:
        return (*self._inputs.choices[: rank.choice], count)

    def suggest(self, tensor: Tensor, count: int) -> None:
        """If this path launches nothing, the next gives the tensor this rank."""
        if tensor.rank and count != len(tensor.shape):
            self._inputs.paths.hint = self._path(tensor.rank, count)

    def _take_up(self, tensor: Tensor, count: int) -> None:
        if tensor.parent and tensor.parent[1] is tensor.shape:
            parent = tensor.parent[0]
            return self._take_up(parent, count + len(parent.shape) - len(tensor.shape))
        if tensor.rank is None or tensor.rank.is_known:
            self.suggest(tensor, count)
            raise Rejected
        paths = self._inputs.paths
        paths.ranks[tensor.rank.name] = count
        paths.add(self._path(tensor.rank, count), tensor.rank.name)
        raise OtherRank
