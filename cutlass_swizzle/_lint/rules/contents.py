"""What a kernel finds in a tensor that it loads or adds to: nothing stale, and nothing in flux."""

from __future__ import annotations

import itertools

from ..host.tensors import Tensor
from ..kernel.trace import Access
from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, TRUE, ZERO, Atom, Cond, Term, atom
from .case import Case
from .layout import indices, is_data, lanes_in, without_data

_KIND = "added-to-uninitialised"
_MASK_IT = "Give the store the mask with which the index was loaded."
_RESET = "Name it in the autotuner's reset_to_zero or restore_value."


def check_contents(case: Case, base: Atom, accesses: list[Access]) -> None:
    if _KIND not in case.kinds:
        return
    launch = case.launch
    if base in {*launch.unwritten, *launch.filled} and (use := _first_use(case, accesses)):
        if base in launch.unwritten and not _is_aliased(case, base):
            _check_unfilled(case, *use, accesses)
        if base in launch.filled:
            is_full = sym.at_most(launch.tensors[base].numel, launch.filled[base])
            if not case.prover.proves(is_full, use[1].uniform_part):
                case.leave_open(use[0].place, f"the wrapper may fill only a part of {base}")
    if launch.tensors[base].storage.is_kept and base not in launch.written:
        for each in (x for x in accesses if x.adds):
            case.leave_open(each.place, f"{base} still holds what the wrapper's last call added")
    if base.name in launch.rerun:
        _check_trials(case, base, accesses)
    if base.name in launch.zeroed and _has_contents(launch.tensors[base]):
        case.leave_open(accesses[0].place, f"the autotuner erases what the wrapper put in {base}")
    is_zeroed = launch.tensors[base].storage.origin == "zeros" and base not in launch.written
    for each in accesses if is_zeroed else ():
        if _needs_other_start(each):
            case.leave_open(each.place, f"it is not proved that 0 is the right start for {base}")
        if each.kind == "store" and _is_scattered(case, each):
            case.leave_open(each.place, f"this overwrites where an index of {base} comes twice")


def _has_contents(tensor: Tensor) -> bool:
    """Such as a bias, to which the parts of a product are added."""
    storage = tensor.storage
    is_copy = "copy_" in storage.users or (storage.origin == "given" and tensor.model is not None)
    return (is_copy or storage.origin in ("filled", "computed")) and "zero_" not in storage.users


def _first_use(case: Case, accesses: list[Access]) -> tuple[Access, Cond] | None:
    """Of what the tensor holds at the launch, and when. A store in another branch is no help."""
    is_stored = FALSE
    for each in accesses:
        if each.kind == "store":
            is_stored |= each.guard.uniform_part
        elif is_stored is FALSE or not case.prover.proves(is_stored, each.guard):
            return each, each.guard & ~is_stored
    return None


def _check_unfilled(case: Case, first: Access, when: Cond, accesses: list[Access]) -> None:
    base = first.base
    accesses = [
        x for x in accesses if not case.prover.proves(~x.guard.uniform_part, when, effort=0)
    ]
    stores = [each for each in accesses if each.kind == "store"]
    # An earlier iteration may have stored it, or another program behind a lock.
    is_once = bool(stores) and first.guard is accesses[-1].guard and not first.guard.has("counter")
    is_first = not stores or (is_once and not case.has_atomics)
    is_sure = is_first and case.is_fresh(base) and _is_used(case, first)
    if is_sure and (found := case.refutation(when, at_any_size=False)):
        verb = "loads" if first.kind == "load" else "adds to"
        message = f"This {verb} {base}, which the wrapper allocates and does not fill."
        case.report(_KIND, first.place, message, found[0], found[1].sizes, "Use torch.zeros.")
    else:
        case.leave_open(first.place, f"{base} may not be filled before this")


def _check_trials(case: Case, base: Atom, accesses: list[Access]) -> None:
    """An autotuner runs each config on the real arguments. Another update may be idempotent."""
    first, tensors = accesses[0], case.launch.tensors
    aliases = {x for x, each in tensors.items() if _is_same(each, tensors[base])}
    updates = (x for x in accesses if x.written and any(y.base in aliases for y in x.written.reads))
    # An earlier launch may be only for tuning.
    users = itertools.dropwhile(lambda x: not isinstance(x, Place), tensors[base].storage.users)
    is_sure = all(each.adds for each in accesses) and "zero_" not in users
    if is_sure and (found := case.refutation(first.guard, at_any_size=False)):
        message = f"Each trial of the autotuner adds to {base} again."
        case.report(_KIND, first.place, message, found[0], found[1].sizes, _RESET)
    elif update := next((each for each in accesses if each.adds), next(updates, None)):
        case.leave_open(update.place, f"each trial of the autotuner changes {base} again")


def _is_same(a: Tensor, b: Tensor) -> bool:
    return (a.storage, a.cuts) == (b.storage, b.cuts)


def _is_aliased(case: Case, base: Atom) -> bool:
    """Whether the kernel also writes it under another name."""
    tensors = case.launch.tensors
    others = (x.base for x in case.trace.accesses if x.kind != "load" and x.base is not base)
    return any(tensors[each].storage is tensors[base].storage for each in others)


def _is_used(case: Case, access: Access) -> bool:
    """Whatever the settings and the data are. A buffer may be loaded and then discarded."""
    reads = (x for each in case.trace.accesses if each.written for x in each.written.reads)
    return access.kind == "atomic" or any(
        x.place == access.place and x.guard is access.guard and not is_data(x.guard) for x in reads
    )


def _needs_other_start(access: Access) -> bool:
    is_positive = access.written is not None and access.written.is_not_negative
    return access.function == "atomic_min" or (access.function == "atomic_max" and not is_positive)


def _is_scattered(case: Case, store: Access) -> bool:
    """To rows that the caller names freely. A tensor is zeroed for that mostly to be added to."""
    tables = (case.trace.loaded.get(x.atom.name) for x, _ in case.along(store) if x.atom)
    is_given = any(x and case.launch.tensors[x].storage.origin == "given" for x in tables)
    reads = store.written.reads if store.written else ()
    return is_given and bool(reads) and not any(each.is_multiplied for each in reads)


def check_races(case: Case, accesses: list[Access]) -> None:
    """A program loads nothing that another one writes."""
    tensors = case.launch.tensors
    storage = tensors[accesses[0].base].storage
    writes = [each for each in accesses if each.kind != "load"]
    loads = (
        x for x in case.trace.accesses if x.kind == "load" and tensors[x.base].storage is storage
    )
    for load in (each for each in loads if tensors[each.base].is_whole or each in accesses):
        if not any(_is_own(case, load, each) for each in writes):
            case.leave_open(load.place, f"another program may write what this loads of {load.base}")


def _is_own(case: Case, load: Access, write: Access) -> bool:
    """Whether each element that it loads could only be this program's to write."""
    start, other = (each.offset - without_data(each.offset) for each in (load, write))
    if ZERO not in (start, other) and (start != other or load.offset == write.offset):
        return True  # the data are assumed to name none twice
    if write.kind == "store" and _in_any_loop(load.offset) == _in_any_loop(write.offset):
        return True
    strides = case.launch.tensors[write.base].strides
    mine, theirs = (indices(each.offset, strides) for each in (load, write))
    pairs = [*zip(map(without_data, mine or ()), map(without_data, theirs or ()), strict=False)]
    is_own_row = all(a == b or not (a.has("pid") or b.has("pid")) for a, b in pairs)
    return write.kind == "store" and bool(pairs) and is_own_row


def _in_any_loop(offset: Term) -> Term:
    """With its counters named by their extents, so that two passes over a row look alike."""
    counters = (each for each in offset.variables if each.op == "counter")
    alike = {x: atom("counter", name="any", extent=x.extent).term for x in counters}
    return sym.Substitution(alike)(offset)


def check_masked_indices(case: Case, store: Access) -> None:
    """A lane whose index was not loaded is not stored, since all of those name one place."""
    for test, index, other in (x.args for x in store.offset.args if x.op == "where"):
        is_masked = is_data(index) and not (is_data(test) or is_data(other))
        if not (is_masked and lanes_in(test)) or case.prover.proves(test, store.guard):
            continue
        is_sure = other == ZERO and not store.adds and "written-twice" in case.kinds
        if is_sure and (found := case.refutation(store.guard & ~test, at_any_size=False)):
            message = f"Each lane whose index was not loaded is stored at index 0 of {store.base}."
            case.report("written-twice", store.place, message, found[0], found[1].sizes, _MASK_IT)
        else:
            case.leave_open(store.place, "this may store lanes whose index was not loaded")


def check_copies(case: Case, base: Atom) -> None:
    """What is written to a copy does not reach the tensor that the caller is left with."""
    tensor = case.launch.tensors[base]
    is_original = (each.is_original is TRUE for each in tensor.storage.returned)
    if any(is_original) and not case.prover.proves(tensor.is_original, effort=0):
        case.leave_open(case.launch.place, f"{base} may be a copy, which nothing writes back")
