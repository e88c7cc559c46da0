"""What a kernel finds in a tensor that it loads or adds to: nothing stale, and nothing in flux."""

from __future__ import annotations

from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Term, atom
from .case import Case
from .layout import indices, is_data

_KIND = "added-to-uninitialised"
_RESET = "Name it in the autotuner's reset_to_zero or restore_value."


def check_contents(case: Case, base: Atom, accesses: list[Access]) -> None:
    first, storage = accesses[0], case.launch.tensors[base].storage
    if _KIND not in case.kinds:
        return
    if base in case.launch.unwritten and first.kind != "store" and not _is_aliased(case, base):
        verb = "loads" if first.kind == "load" else "adds to"
        message = f"This {verb} {base}, which the wrapper allocates and does not fill."
        # Another program may have stored it, as behind a lock.
        is_sure = case.is_fresh(base) and all(each.kind != "store" for each in accesses[1:])
        is_sure |= (
            case.is_fresh(base)
            and not case.has_atomics
            and first.guard is accesses[-1].guard
            and not first.guard.has("counter")
        )
        _fault(
            case,
            first,
            is_sure and _is_used(case, first),
            message,
            "Use torch.zeros.",
            f"{base} may not be filled before this",
        )
    for each in (x for x in accesses if x.written):
        is_update = any(read.base is base for read in each.written.reads) if each.written else False
        if base.name in case.launch.rerun and (each.adds or is_update):
            message = f"Each trial of the autotuner adds to {base} again."
            is_sure = each.adds and all(x.adds for x in accesses)
            _fault(
                case,
                each,
                is_sure,
                message,
                _RESET,
                f"each trial of the autotuner changes {base} again",
            )
        is_zeroed = storage.origin == "zeros" and base not in case.launch.written
        if is_zeroed and _needs_other_start(each):
            case.leave_open(each.place, f"it is not proved that 0 is the right start for {base}")
        if is_zeroed and each.kind == "store" and _is_scattered(case, each):
            case.leave_open(each.place, f"this overwrites where an index of {base} comes twice")


def _fault(case: Case, at: Access, is_sure: bool, message: str, fix: str, doubt: str) -> None:
    if is_sure and (found := case.refutation(at.guard, at_any_size=False)):
        case.report(_KIND, at.place, message, found[0], found[1].sizes, fix)
    else:
        case.leave_open(at.place, doubt)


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
    places = indices(store.offset, case.launch.tensors[store.base].strides) or ()
    tables = (case.trace.loaded.get(x.atom.name) for x in places if x.atom and x.atom.op == "load")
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
    if is_data(load.offset) or is_data(write.offset):  # the data are assumed to name none twice
        return True
    if write.kind == "store" and _in_any_loop(load.offset) == _in_any_loop(write.offset):
        return True
    strides = case.launch.tensors[write.base].strides
    mine, theirs = (indices(each.offset, strides) for each in (load, write))
    pairs = [*zip(mine or (), theirs or (), strict=False)]
    is_own_row = all(a == b or not (a.has("pid") or b.has("pid")) for a, b in pairs)
    return write.kind == "store" and bool(pairs) and is_own_row


def _in_any_loop(offset: Term) -> Term:
    """With its counters named by their extents, so that two passes over a row look alike."""
    counters = (each for each in offset.variables if each.op == "counter")
    alike = {x: atom("counter", name="any", extent=x.extent).term for x in counters}
    return sym.Substitution(alike)(offset)
