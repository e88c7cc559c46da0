"""What a kernel needs of its caller, where the wrapper does not check it.

Most wrappers take it for granted that a tensor is contiguous, or as long as another. Each such
thing is stated, and put into the launch, so that the rest can be proved. Nothing is assumed
that the wrapper's own code contradicts, and no size is assumed to be a multiple of a block.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..host.launch import Launch, Misaddressed
from ..host.tensors import Tensor, row_major
from ..kernel.interpreter import traced
from ..kernel.trace import Access, Gap, Trace
from ..symbolic import arithmetic as sym
from ..symbolic.budget import Budget
from ..symbolic.prover import Prover
from ..symbolic.terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Term, atom, inputs_of
from .facts import exact_divisions, simplified
from .layout import indices, is_data, is_stride, natural_size, strides_in
from .words import spelled

_MOST_ROUNDS = 12


def settled(launch: Launch, budget: Budget) -> Iterator[tuple[Launch, Trace]]:
    """With the kernel's trace: under each value of a flag that picks a stride, or under none."""
    trace, traced_for = Trace(), None
    for _ in range(_MOST_ROUNDS):
        launch = simplified(launch)
        if (launch.facts & launch.limits) is FALSE:
            return
        seen = launch.grid, repr(launch.arguments), _bounds_in(launch), [*launch.is_none.values()]
        if traced_for != seen:
            trace, traced_for = traced(launch, prover_for(launch, budget)), seen
        if flag := _flag_in_stride(trace):
            for value in (ZERO, ONE):
                yield from settled(launch.substituted({flag: value}), budget)
            return
        changes = (step(launch, trace) for step in (_corrected, _with_strides, _with_sizes))
        if not (changed := next(filter(None, changes), None)):
            break
        launch = changed
    else:
        trace.gaps.append(Gap(launch.place, "what it needs of its arguments could not be settled"))
    yield launch, trace


def _flag_in_stride(trace: Trace) -> Atom | None:
    """As in `step = -dim if REVERSE else dim`."""
    parts = (x for each in trace.accesses for x in each.offset.parts)
    moving = (part for part in parts if any(x.variables for x in part))
    tests = (x.args[0] for part in moving for x in part if x.op == "where" and x.is_uniform)
    flags = (x for test in tests for x in sorted(test.inputs) if (x.low, x.high) == (0, 1))
    return next(flags, None)


def prover_for(launch: Launch, budget: Budget) -> Prover:
    return Prover((launch.facts & launch.limits).conjuncts, budget)


def _bounds_in(launch: Launch) -> list[object]:
    return [each for each in launch.arguments.values() if isinstance(each, Term | Cond | tuple)]


def _corrected(launch: Launch, trace: Trace) -> Launch | None:
    """By what the kernel shows its arguments to be."""
    values = {each: launch.undecided[each].term for each in sorted(trace.pointers)}
    # One that starts higher than it was read has been bounded by the wrapper.
    lows = {x: sign * x.high for x, sign in trace.signs.items() if x.low == launch.numbers[x.name]}
    for each, low in lows.items():
        values.setdefault(each, atom(each.op, name=each.name, low=low, high=each.high).term)
    if values:
        numbers = launch.numbers | {each.name: low for each, low in lows.items()}
        return replace(launch.substituted(values), numbers=numbers)
    new = {part for each in trace.facts for part in each.conjuncts} - {*launch.facts.conjuncts}
    new = new or {*exact_divisions(launch)}
    return launch.given(*new) if new else None


def by_tensor(accesses: Sequence[Access]) -> dict[Atom, list[Access]]:
    found: dict[Atom, list[Access]] = {}
    for each in accesses:
        found.setdefault(each.base, []).append(each)
    return found


def _with_strides(launch: Launch, trace: Trace) -> Launch | None:
    values: dict[Atom, Term] = {}
    sentences, unchecked, misaddressed = [], [*launch.unchecked], [*launch.misaddressed]
    restrided = [*launch.restrided]
    for base, accesses in by_tensor(trace.accesses).items():
        if base in launch.inferred:
            continue
        tensor, used = launch.tensors[base], _in_offsets(accesses)
        shared = dict(_shared_strides(tensor, used, launch))
        own = _dense_where_unused(
            tensor.substituted(sym.Substitution(shared)), used | shared.keys()
        )
        dense = tensor.substituted(sym.Substitution(shared | own))
        if _is_loose(dense, accesses, launch, trace):
            continue
        both = shared | own | values
        is_circular = any(not both.keys().isdisjoint(each.operands) for each in both.values())
        if len(both) > len(values) and not is_circular:
            values = both
            if not shared and _is_seen_to(base, dense, launch):
                continue
            strides = f"has the strides {spelled(dense.strides)}"
            is_dense = dense.strides == row_major(dense.shape)
            sentences.append(f"{base} {'is contiguous' if is_dense else strides}")
            restrided.append(base)
            is_all_open = all(each.atom in both for each in tensor.strides)
            if not any(each.offset.has("unknown") for each in accesses):  # which may hide a stride
                unchecked += [base] * (is_all_open and _is_given_matrix(tensor, launch))
                misaddressed += _misaddressed(base, shared | own, used, launch)
    if values:
        changed = launch.substituted(values).assuming(*sentences)
        return replace(
            changed, restrided=(*restrided,), unchecked=(*unchecked,), misaddressed=(*misaddressed,)
        )
    return None


def _is_seen_to(base: Atom, dense: Tensor, launch: Launch) -> bool:
    """Whether each stride is along an axis of size 1, or checked unless the tensor is None."""
    tensor, is_none = launch.tensors[base], launch.is_none.get(base, FALSE)
    either = ((~fact).conjuncts for fact in launch.facts.conjuncts)
    others = ({*each} - {~is_none} for each in either if ~is_none in each and len(each) == 2)
    checked = {x for (other,) in others for x in (~other).conjuncts}
    axes = zip(tensor.shape, tensor.strides, dense.strides, strict=True)
    return all(size == ONE or sym.equal(old, new) in (TRUE, *checked) for size, old, new in axes)


def _misaddressed(
    base: Atom, assumed: dict[Atom, Term], used: frozenset[Atom], launch: Launch
) -> Iterator[Misaddressed]:
    """Where the kernel uses a caller's stride for the wrong tensor, or for none."""
    tensor = launch.tensors[base]
    passed = {each.atom for each in launch.arguments.values() if isinstance(each, Term)}
    for owner, other in launch.tensors.items():
        if other.shape != tensor.shape or not _is_given(other, launch):
            continue
        for axis, (own, theirs) in enumerate(zip(tensor.strides, other.strides, strict=True)):
            free = theirs.atom
            is_free = free and free.name.startswith(f"{other.storage.name}.stride(")
            tests = (x for x in launch.facts.conjuncts if free in x.inputs)
            if not (free and is_free) or any(
                x.op != ">=" or x.args[0].parts.get((free,)) != 1 for x in tests
            ):
                break
            is_ignored = owner is base and free in assumed
            is_lent = (
                tensor.storage.is_new and free in used and not {free, own.atom}.isdisjoint(assumed)
            )
            # A wrapper that checks only the last stride admits a slice of a wider tensor.
            is_admitted = is_ignored and tensor.strides[-1] == ONE
            is_plain = is_admitted or (free in passed and (is_ignored or is_lent))
            if is_plain or is_ignored:
                yield Misaddressed(base, owner, axis, is_plain and _is_given_matrix(other, launch))


def _in_offsets(accesses: list[Access]) -> frozenset[Atom]:
    return frozenset[Atom]().union(*(each.offset.operands for each in accesses))


def _is_given(tensor: Tensor, launch: Launch) -> bool:
    """Straight from the caller, with nothing that was not read to vouch for its strides."""
    is_own = tensor.storage.origin == "given" and tensor.storage.name not in launch.doubts
    is_known = tensor.rank is not None and not tensor.may_have_more_dimensions
    return is_own and is_known and tensor.storage.name.isidentifier()


def _is_given_matrix(tensor: Tensor, launch: Launch) -> bool:
    ranks = tensor.rank.alike if tensor.rank else []
    return _is_given(tensor, launch) and any(x.is_known for x in ranks) and len(tensor.shape) > 1


def _shared_strides(
    tensor: Tensor, used: frozenset[Atom], launch: Launch
) -> Iterator[tuple[Atom, Term]]:
    """Where it is addressed by the strides of another tensor of its shape."""
    for other in (each for each in launch.tensors.values() if each.shape == tensor.shape):
        for own, theirs in zip(tensor.strides, other.strides, strict=True):
            if not theirs.atom or theirs.atom not in used or own == theirs:
                continue
            if own.atom and is_stride(own.atom):
                yield from () if own.atom in used else [(own.atom, theirs)]
            elif is_stride(theirs.atom):
                yield theirs.atom, own


def _dense_where_unused(tensor: Tensor, used: frozenset[Atom]) -> dict[Atom, Term]:
    values, inner = dict[Atom, Term](), ONE
    axes = sorted(
        zip(tensor.shape[::-1], tensor.strides[::-1], strict=True), key=lambda axis: axis[1] != ONE
    )
    for size, stride in axes:
        if (own := stride.atom) and is_stride(own) and own not in used:
            values[own] = stride = inner
        inner = stride * size
    return values


def _is_loose(tensor: Tensor, accesses: list[Access], launch: Launch, trace: Trace) -> bool:
    """Whether the wrapper says so little of its shape that the kernel's addresses have to."""
    if not tensor.may_have_more_dimensions:
        return False
    if any(indices(each.offset, tensor.strides) is None for each in accesses):
        return True
    if len(tensor.shape) != 1:
        return False
    found = {stride for each in accesses for stride in strides_in(each.offset, each.guard)}
    # A tile's row is `band * 8 + row`, and is no index of a matrix with 8 columns.
    is_entry = all(x.kind == "load" and x.offset.has("div") for x in accesses) and all(
        x.constant for x in found
    )
    is_vector = found <= {*tensor.strides} or (is_entry and not _as_addressed(tensor, accesses))
    return not (is_vector and tensor.shape[0].inputs <= _in_use(launch, trace))


def _in_use(launch: Launch, trace: Trace) -> frozenset[Atom]:
    nodes = [*launch.grid, *(x for each in trace.accesses for x in (each.offset, each.guard))]
    return frozenset[Atom]().union(*(each.inputs for each in nodes))


def _with_sizes(launch: Launch, trace: Trace) -> Launch | None:
    values: dict[Atom, Term] = {}
    tensors, inferred = dict(launch.tensors), {*launch.inferred}
    of_shapes, of_sizes = list[str](), list[str]()
    for base, accesses in by_tensor(trace.accesses).items():
        if base in inferred:
            continue
        tensor = tensors[base]
        unused = _dense_where_unused(tensor, _in_offsets(accesses))
        dense = tensor.substituted(sym.Substitution(unused))
        if _is_loose(dense, accesses, launch, trace):
            inferred.add(base)
            if found := _as_addressed(tensor, accesses):
                tensors[base] = found
                of_shapes.append(
                    f"{base} holds {spelled(found.shape)} at the strides {spelled(found.strides)}"
                )
            else:
                tensors[base] = replace(tensor, shape=(), strides=(), is_whole=False)
            continue
        for size, value in _unrelated_sizes(tensor, accesses, launch, trace):
            if size not in values and not any(
                x in value.operands or size in y.operands for x, y in values.items()
            ):
                values[size] = value
                of_sizes.append(f"{spelled(size.term)} is {spelled(value)}")
    if values:  # first, since the shapes that are inferred may change with them
        resized = {x for x, each in tensors.items() if not inputs_of(each.shape).isdisjoint(values)}
        changed = replace(launch.substituted(values), resized=launch.resized | resized)
        return changed.assuming(*of_sizes)
    if inferred != launch.inferred:
        limits = [
            x for base in sorted(inferred) for x in tensors[base].limits(launch.most_elements)
        ]
        changed = replace(launch, tensors=tensors, inferred=frozenset(inferred))
        return changed.limited(*limits).assuming(*of_shapes)
    return None


def _needed(along: Sequence[tuple[Term, Access]]) -> Term | None:
    """The size of an axis, from these indices along it."""
    sizes = [natural_size(index, access.guard) for index, access in along if not is_data(index)]
    if None in sizes or not sizes or any(each.variables or is_data(each) for each in sizes if each):
        return None
    largest = sizes[0]
    for each in sizes[1:]:
        largest = sym.maximum(largest, each)  # type: ignore[arg-type]
    return largest


def _as_addressed(tensor: Tensor, accesses: list[Access]) -> Tensor | None:
    strides = [*{x: None for each in accesses for x in strides_in(each.offset, each.guard)}]
    if any(indices(each.offset, strides) is None for each in accesses):
        strides += [ONE] * (ONE not in strides)
    strides.sort(key=lambda each: (-each.high, str(each)))
    places, shape = [indices(each.offset, strides) or () for each in accesses], []
    for at, stride in enumerate(strides):
        along = [(index[at], each) for index, each in zip(places, accesses, strict=True)]
        size = _needed(along)
        own = tensor.shape[tensor.strides.index(stride)] if stride in tensor.strides else ONE
        if stride != ONE and own.atom and any(own.atom in x.guard.inputs for x in accesses):
            size = own  # the kernel goes by it, whatever other accesses load
        elif any(
            is_data(index) or any(is_data(x) for x in (natural_size(index, each.guard) or ZERO,))
            for index, each in along
        ):
            size = atom("opaque", name=f"{accesses[0].base}.shape[{at}]", low=1, high=2**30).term
        if stride in tensor.strides and stride != ONE and size is None:
            size = own
            if not any(size.inputs <= index.inputs | each.guard.inputs for index, each in along):
                return None
        if size is None:
            return None
        shape.append(size)
    return replace(tensor, shape=tuple(shape), strides=tuple(strides), rank=None)


def _pitches(
    tensor: Tensor, accesses: list[Access], launch: Launch, trace: Trace
) -> dict[Atom, Term]:
    """A dense tensor's rows have the length that it is addressed by, if theirs is never used."""
    if not tensor.shape[1:] or tensor.strides != row_major(tensor.shape):
        return {}
    in_use = _in_use(launch, trace)
    unused = [x for x in tensor.shape[1:] if x.atom and x.atom not in in_use]
    found = _as_addressed(tensor, accesses) if unused else None
    if (
        not found
        or found.strides != row_major(found.shape)
        or len(found.shape) != len(tensor.shape)
    ):
        return {}
    pairs = [(x, y) for x, y in zip(tensor.shape, found.shape, strict=True) if x != y]
    return {x.args[0]: y for x, y in pairs} if all(x in unused for x, _ in pairs) else {}


def _holders(size: Term, launch: Launch, trace: Trace) -> list[bool]:
    """For each tensor with an axis of this size, whether the kernel writes it."""
    own = (x for base, x in by_tensor(trace.accesses).items() if size in launch.tensors[base].shape)
    return [any(x.kind != "load" for x in each) for each in own]


def _unrelated_sizes(
    tensor: Tensor, accesses: list[Access], launch: Launch, trace: Trace
) -> Iterator[tuple[Atom, Term]]:
    """Each size that nothing ties to the one by which it is indexed."""
    places = [indices(each.offset, tensor.strides) for each in accesses]
    if None in places:
        return
    pitches = _pitches(tensor, accesses, launch, trace)
    groups = [
        frozenset[Atom]().union(*(x.inputs for x in each.shape)) for each in launch.tensors.values()
    ]
    made = [
        x for x, each in zip(groups, launch.tensors.values(), strict=True) if each.storage.is_new
    ]
    groups += [each.inputs for each in launch.facts.conjuncts]
    for at, size in enumerate(tensor.shape):
        along = [(index[at], each) for index, each in zip(places, accesses, strict=True) if index]
        own = size.atom
        if (
            own is None
            or not own.name
            or any(own in x.inputs | each.guard.inputs for x, each in along)
        ):
            continue
        if (needed := pitches.get(own) or _needed(along)) is None or own in needed.inputs:
            continue
        if needed.constant is not None:
            is_tied = own in _in_use(launch, trace) or any(own in each for each in made)
            is_tied |= any(size is each for each in launch.arguments.values())
            is_tied |= (
                needed == ONE and len(holders := _holders(size, launch, trace)) > 1 and any(holders)
            )
            is_tied |= "//" in own.name  # the wrapper lets it be any multiple
        else:
            is_tied = any(own in each and not each.isdisjoint(needed.inputs) for each in groups)
        if not is_tied:
            yield own, needed
