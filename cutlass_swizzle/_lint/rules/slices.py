"""A wrapper that launches a kernel on slices, or in a loop, leaves out no part of its output."""

from __future__ import annotations

from ..host.tensors import Cut
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Term, atom
from .case import Case
from .coverage import any_index


def check_slices(case: Case, base: Atom) -> None:
    """The other rules take a slice for a whole tensor."""
    launch, tensor = case.launch, case.launch.tensors[base]
    if not all(_is_alike_in_inputs(case, each) for each in tensor.cuts if _moves(case, each)):
        case.leave_open(launch.place, f"an input is not sliced where {base} is")
    is_owed = tensor.storage.is_returned and tensor.storage.is_new
    if (
        tensor.cuts
        and (is_owed or _moves(case, *tensor.cuts))
        and not _are_tiled(case, tensor.cuts)
    ):
        case.leave_open(launch.place, f"{base} is a slice, and the rest is not proved written")
    if tensor.storage.is_returned and not _moves(case, *tensor.cuts):
        _check_sum_of_slices(case, base)


def _check_sum_of_slices(case: Case, base: Atom) -> None:
    """The wrapper's loop goes through an input, as along K, and the output stays."""
    inputs = [x for x in case.samples.tensors.values() if _moves(case, *x.cuts)]
    own = [each for each in case.trace.accesses if each.base is base]
    if not inputs or any(_number(case) in each.offset.operands for each in own):
        return
    if all(each.kind == "store" for each in own):
        case.leave_open(own[0].place, f"each launch of the wrapper's loop may overwrite {base}")
    elif not all(_are_tiled(case, each.cuts) for each in inputs):
        case.leave_open(case.launch.place, "the wrapper's loop is not proved to take every slice")


def _is_alike_in_inputs(case: Case, cut: Cut) -> bool:
    tensors = case.samples.tensors.values()
    starts = {x.start for each in tensors for x in each.cuts if x.size == cut.size}
    return starts == {cut.start} and not any(cut.size in x.shape for x in tensors if not x.cuts)


def _moves(case: Case, *cuts: Cut) -> bool:
    turn = case.launch.turn
    return bool(turn and any(turn.number.atom in each.start.inputs for each in cuts))


def _number(case: Case) -> Atom | None:
    """Of the wrapper's iteration, if every iteration makes this launch alike."""
    turn = case.launch.turn
    if not (turn and (number := turn.number.atom)):
        return None
    tests = (x for x in case.launch.facts.conjuncts if number in x.inputs)
    return number if all(each is turn.test for each in tests) else None


def _are_tiled(case: Case, cuts: tuple[Cut, ...]) -> bool:
    """Whether the iterations' slices together are the whole tensor."""
    (cut, *others), number, turn = cuts, _number(case), case.launch.turn
    if others or not (number and turn):
        return False
    (row,) = any_index([cut.size])
    claim = turn.test & sym.within(row - cut.start, cut.length)
    # The start is a multiple of the number, which Python's slicing may have clamped.
    starts = (cut.start, *(x for each in cut.start.args for x in each.args if isinstance(x, Term)))
    steps = (x for x in dict.fromkeys(each.coefficient(number) for each in starts) if x.low >= 1)
    return any(
        case.prover.proves(sym.Substitution({number: sym.div(row, x)})(claim)) for x in steps
    )


def over_all_turns(case: Case, write: Access) -> tuple[sym.Substitution, tuple[Atom, ...]]:
    """Its terms and variables, as if the wrapper's loop were one more axis of the grid."""
    number, turn = _number(case), case.launch.turn
    if not (number and turn and number in write.offset.operands):
        return sym.Substitution({}), write.variables
    counter = atom("counter", name=number.name, extent=turn.total)
    values = {number: counter.term}
    for each in write.variables:
        if each.extent and number in each.inputs:
            extent = sym.Substitution(values)(each.extent)
            values[each] = atom(each.op, name=each.name, extent=extent).term
    variables = (values[each].args[0] if each in values else each for each in write.variables)
    return sym.Substitution(values), (counter, *variables)
