"""A kernel ignores no stride that its wrapper leaves to the caller."""

from __future__ import annotations

from ..kernel.trace import Gap
from ..reading.modules import may_be_made_contiguous
from ..symbolic import arithmetic as sym
from ..symbolic.terms import TRUE, ZERO, Atom, all_of
from .case import Case
from .contract import by_tensor
from .layout import is_data, is_stride, span

_DENSE = "Call .contiguous() on it, assert that it is contiguous, or pass its strides."
_OWN_STRIDES = "Address each tensor by its own strides, or assert that they are the same."


def check_strides(case: Case) -> None:
    if (
        "not-contiguous" in case.kinds
        and case.is_whole
        and not may_be_made_contiguous(case.launch.place)
    ):
        _check_contiguity(case)
        _check_borrowed(case)
        _check_models(case)
        if not any(each.kind == "not-contiguous" for each in case.findings):
            _check_assumed(case)


def _sees_to_strides(case: Case, rank: int) -> bool:
    """Whether nothing is assumed of the strides of some input with so many dimensions or more."""
    tensors = case.samples.tensors.items()
    others = (x for base, x in tensors if not case.launch.has_assumed_strides(base))
    return any(each.storage.origin == "given" and len(each.shape) >= rank for each in others)


def _is_all_else_checked(case: Case, base: Atom) -> bool:
    launch = case.launch
    given = {x for x in launch.restrided if launch.tensors[x].storage.origin == "given"}
    return given == {base} and _moves_along(case, base) and not (launch.inferred or launch.resized)


def _is_stand_in(case: Case, base: Atom) -> bool:
    """Whether an earlier argument is the same tensor, as in `x if bias is None else bias`."""
    tensors = case.launch.tensors
    return next(x for x in tensors if tensors[x].storage is tensors[base].storage) is not base


def _moves_along(case: Case, base: Atom) -> bool:
    return any(each.base is base and each.offset != ZERO for each in case.trace.accesses)


def _check_borrowed(case: Case) -> None:
    accesses = by_tensor(case.trace.accesses)
    for base, owner, axis, is_plain in case.launch.misaddressed:
        if owner not in accesses or base in case.launch.unchecked or _is_stand_in(case, base):
            continue
        if not (is_plain or (_is_all_else_checked(case, base) and _sees_to_strides(case, 1))):
            continue
        access, (size, stride) = accesses[base][0], case.axes(base)[axis]
        index = sym.mod(sym.div(access.offset, stride), size)  # of a flat offset too
        if found := case.refutation(access.guard & sym.at_most(1, index)):
            samples, (sizes, evaluate) = found
            wider = enumerate(case.launch.tensors[owner].strides)
            message = f"This does not use the stride of {base} along axis {axis}, "
            message += f"so it goes wrong if {owner} is a slice of a wider tensor."
            case.report("not-contiguous", access.place, message, samples, sizes, _OWN_STRIDES)
            case.findings[-1].witness["strides"] = {
                owner.name: [evaluate(x) * (2 if at <= axis else 1) for at, x in wider]
            }


def _check_models(case: Case) -> None:
    """`empty_like` of a transposed tensor is transposed too."""
    tensors = case.samples.tensors
    copied = {each.storage for each in tensors.values() if each.is_original is not TRUE}
    for base, tensor in tensors.items():
        is_flat = len(tensor.shape) == 1 and tensor.rank and not tensor.rank.is_known
        is_expected = tensor.model in copied or not any(map(is_stride, tensor.is_row_major.inputs))
        is_doubted = tensor.model and is_expected and (is_flat or base in case.launch.restrided)
        if is_doubted and not case.prover.proves(tensor.is_row_major, effort=0):
            text = (
                f"{base} has the strides of the tensor that it is made like, and may be transposed"
            )
            case.gaps.append(Gap(case.launch.place, text))


def _check_contiguity(case: Case) -> None:
    """Only where the wrapper sees to another input's strides, and so seems to have missed these."""
    launch, accesses = case.launch, by_tensor(case.trace.accesses)
    bases = (x for x in launch.unchecked if not _is_stand_in(case, x))
    for base in bases if _sees_to_strides(case, 2) else ():
        access, shape = accesses[base][0], launch.tensors[base].shape
        is_wide = all_of(sym.at_most(2, size) for size in shape[-2:])
        is_inside = sym.within(access.offset, span(case.axes(base)))
        fault = is_wide & access.guard & (TRUE if is_data(access.offset) else is_inside)
        if found := case.refutation(fault, at_any_size=False):
            message = f"This ignores the strides of {base}, so a transposed one is misread."
            case.report("not-contiguous", access.place, message, found[0], found[1].sizes, _DENSE)


def _check_assumed(case: Case) -> None:
    """Never all of a matrix's; nor, where all shapes are checked, a flat input's or a lone one."""
    launch = case.launch
    bases = {x for x in launch.restrided if launch.tensors[x].storage.origin == "given"}
    guessed = launch.guessed
    for base in sorted(bases):
        tensor = launch.tensors[base]
        ranks = tensor.rank.alike if tensor.rank else []
        is_operand = base not in case.tables and tensor.storage.name.isidentifier()
        is_lone = bases - case.tables == {base}
        is_examined = any(x.is_flattened or (x.is_known and is_lone) for x in ranks)
        is_missed = base in launch.unchecked or (guessed <= case.tables and is_examined)
        if (is_operand and is_missed and _moves_along(case, base)) or _is_all_else_checked(
            case, base
        ):
            text = f"it ignores a stride of {base}, which the wrapper does not check"
            case.gaps.append(Gap(launch.place, text))  # the other rules still seek their proofs
