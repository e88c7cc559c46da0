"""One kernel's verdict, from every launch of it that its file makes."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

from .._base.errors import counted, listed
from .._check.proving.deadline import OutOfTime
from .._read.source import Source
from .findings import CODES, OF_RARE_INPUTS, Finding, Key, Result, Status
from .host.inputs import Bounds, Inputs, MayBeLess, OtherRank, Paths
from .host.launch import Launch
from .host.objects import SAMPLE_LENGTH
from .host.wrapper import Wrapper
from .kernel.trace import Gap, Trace
from .reading.modules import constexprs, names_in, wrappers
from .reading.values import Place, Rejected, Unreadable, Value
from .rules.bounds import check_bounds
from .rules.case import Case
from .rules.contract import prover_for, settled
from .rules.limits import check_divisions, check_grid, check_overflows
from .rules.masks import check_all_padding
from .rules.operands import check_operands
from .rules.orders import in_row_major
from .rules.tables import Sampled, with_sample_tables
from .rules.writes import check_owed_writes, check_writes
from .settings import kinds_named
from .symbolic.budget import Budget, OutOfBudget
from .symbolic.prover import Prover
from .symbolic.terms import FALSE, ONE, Term, own_terms

_UNITS = 10_000_000
_UNITS_FOR_TABLES = 600_000
_MOST_PATHS = 300
_FIRST_PATHS = 100  # that may be read for each launch that is found
WRITES = "each output element is written once"
_OPERANDS = "operands follow the tile and sums are whole"
_NOT_EXAMINED = "the rest of it was not examined"
Rule = Callable[[Case], None]
# Each rule, by what it proves, with the codes of its findings.
_RULES: dict[str, tuple[Rule, str]] = {
    "the grid is within CUDA's limits": (check_grid, "SWZ402"),
    "every access is within its tensor": (check_bounds, "SWZ1"),
    WRITES: (check_writes, "SWZ2"),
    _OPERANDS: (check_operands, "SWZ3"),
    "no divisor is 0": (check_divisions, "SWZ401"),
    "no integer overflows": (check_overflows, "SWZ501"),
}


@dataclass
class Verdict:
    kinds: Collection[str]  # of the findings that were looked for
    launches: int = 0  # that were examined, each under one config and along one path
    loads: set[Place] = field(default_factory=set)
    stores: set[Place] = field(default_factory=set)
    proved: list[str] = field(default_factory=list)
    findings: dict[Key, Finding] = field(default_factory=dict)
    gaps: dict[str, None] = field(default_factory=dict)
    assumed: dict[str, None] = field(default_factory=dict)
    lists: dict[str, Place] = field(default_factory=dict)  # that were read at one length
    totals: dict[str, bool] = field(default_factory=dict)  # tables that could be, as in `Objects`
    tables: set[str] = field(default_factory=set)  # the kernel's arguments with known entries
    ranks: dict[str, int] = field(default_factory=dict)  # higher ones that the wrapper may mean
    needs_ranks: bool = False  # since the kernel's addresses do not fit the lower ones
    unknown: dict[str, None] = field(default_factory=dict)  # constexprs that were not followed
    is_out_of_time: bool = False

    def __post_init__(self) -> None:
        self.proved = [x for x, (_, code) in _RULES.items() if kinds_named([code]) <= {*self.kinds}]

    def leave_open(self, gap: Gap, claim: str | None = None) -> None:
        """A gap that belongs to no one claim leaves all of them unproved."""
        self.gaps[f"{gap.place.source.place(gap.place.node)}: {gap.text}"] = None
        self.proved = [each for each in self.proved if claim not in (None, each)]

    @property
    def distance(self) -> int:
        """From a proof, but for rare inputs: 0 if it is one, and 2 if it has a fault."""
        if any(each.kind not in OF_RARE_INPUTS for each in self.findings.values()):
            return 2
        return int(bool(self.gaps or self.is_out_of_time or not self.stores))

    def note_ranks(
        self, given: Launch, settled: Launch, trace: Trace, raised: Container[str]
    ) -> None:
        for base in {each.base for each in trace.accesses}:
            if (tensor := given.tensors[base]).rank and tensor.has_axis_named_twice:
                self.ranks[tensor.rank.name] = len(tensor.shape) + 1
                self.needs_ranks |= base in settled.inferred
            is_idle = settled.tensors[base].shape.count(ONE) > tensor.shape.count(ONE)
            if is_idle and base in settled.resized and tensor.rank and tensor.rank.name in raised:
                self.leave_open(Gap(given.place, f"no address moves along an axis of {base}"))

    def examine(self, case: Case) -> None:
        self.launches += 1
        self.tables |= {base.name for base, each in case.launch.tensors.items() if each.contents}
        for each in case.trace.accesses:
            (self.loads if each.kind == "load" else self.stores).add(each.place)
        for name in sorted(constexprs(case.launch.kernel.node)):
            value = case.launch.arguments[name]
            if isinstance(value, Term) and value.has("opaque") and value.high > 1:
                self.unknown[name] = None
        for gap in case.trace.gaps:
            self.leave_open(gap)
        for claim, (rule, _) in _RULES.items() if case.trace.accesses or case.trace.gaps else ():
            gaps, findings = len(case.gaps), len(case.findings)
            try:
                rule(case)
            finally:
                self.assumed |= dict.fromkeys(case.assumed)
                for gap in case.gaps[gaps:]:
                    self.leave_open(gap, claim)
                self._add(case.findings[findings:], claim)
        if not case.prover.budget.seeks_proof:  # so only faults were looked for
            self.proved = [each for each in self.proved if each != _OPERANDS]

    def examine_tables(self, case: Case, budget: Budget) -> None:
        """For faults alone: what holds of sample contents proves nothing."""
        claims = {rule: claim for claim, (rule, _) in _RULES.items()}
        with contextlib.suppress(OutOfBudget):
            samples = with_sample_tables(case.launch, case.trace) if budget.is_left else ()
            for sampled, both in ((x, y) for x in samples for y in settled(x.launch, budget)):
                sample = Case(*both, self.kinds, budget, self.findings)
                for rule, like in _rules_for(sampled).items():
                    try:
                        rule(sample)
                    finally:
                        self._add(sample.findings, claims[like])
                        sample.findings.clear()

    def _add(self, findings: list[Finding], claim: str) -> None:
        for found in findings:
            self.findings.setdefault((found.kind, found.file, found.line), found)
            self.proved = [each for each in self.proved if each != claim]

    def result(self, name: str) -> Result:
        off = [kind for kind in CODES if kind not in self.kinds]
        assumed = [f"{OF_RARE_INPUTS[x]} ({CODES[x]} is off)" for x in off if x in OF_RARE_INPUTS]
        gaps = [*self.gaps, *(f"{CODES[x]} is off" for x in off if x not in OF_RARE_INPUTS)]
        if self.gaps and self.unknown and not self.findings:
            gaps.insert(0, f"the launch's {listed(self.unknown)} could not be read: try --set")
        accesses = listed([counted(len(self.loads), "load"), counted(len(self.stores), "store")])
        seen = f"{accesses}, under {counted(self.launches, 'configuration')}"
        findings = sorted(self.findings.values(), key=lambda x: (x.kind in OF_RARE_INPUTS, x.line))
        status: Status
        if findings:
            status, message = "refuted", f"It has {counted(len(findings), 'finding')}."
        elif self.is_out_of_time:
            status, message = "unknown", "The time ran out. Raise --timeout."
        elif not self.stores:
            status, message = "unread", "No launch of it was read as far as a store."
        else:
            status, message = "partial" if gaps else "proved", f"Read: {seen}."
        proved = [] if self.is_out_of_time or not self.stores else self.proved
        read = [seen, *proved] if self.launches else []
        return Result(name, status, message, findings, [*self.assumed, *assumed], read, gaps)


def _rules_for(sampled: Sampled) -> dict[Rule, Rule]:
    """Each with the rule of whose claim it checks a part."""
    if sampled.is_computed:
        return {check_overflows: check_overflows}
    if sampled.is_padding:
        return {check_bounds: check_bounds, check_owed_writes: check_writes}
    whole = {each: each for each in (check_overflows, check_bounds, check_writes)}
    return whole | {check_all_padding if sampled.gathers else check_operands: check_operands}


@dataclass(frozen=True)
class Question:
    """`source` launches the kernel, and `kinds` are those of the findings that are looked for."""

    source: Source
    kernel: ast.FunctionDef
    kinds: Collection[str]
    bounds: Bounds
    constants: Mapping[str, Value]
    seconds: float
    ranks: Mapping[str, int] = field(default_factory=dict)  # of tensors, where it is not the least


def examined(question: Question) -> Verdict:
    verdict = _at_any_rank(question)
    verdict.assumed |= dict.fromkeys(question.bounds.stated(names_in(question.source.tree)))
    return verdict


def _at_any_rank(question: Question) -> Verdict:
    verdict = _with_any_tables(question)
    if verdict.ranks and (verdict.needs_ranks or verdict.distance):
        higher = _with_any_tables(replace(question, ranks=verdict.ranks))
        return higher if verdict.needs_ranks or higher.distance < verdict.distance else verdict
    return verdict


def _with_any_tables(question: Question) -> Verdict:
    verdict = _at_any_length(question, {})
    if verdict.totals and verdict.result("").status == "partial":
        sampled = _at_any_length(question, verdict.totals)
        return sampled if sampled.result("").status in ("proved", "refuted") else verdict
    return verdict


def _at_any_length(question: Question, tables: Mapping[str, bool]) -> Verdict:
    """A sample checks exactly what is computed from the caller's lists, and from these tables."""
    verdict = _read(question, tables)
    if verdict.lists and verdict.result("").status == "proved":
        general = _read(question, {}, sample=verdict)
        if general.result("").status == "proved":
            text = "the tables that are made from {} are right at any length, as they are at {}"
            general.assumed |= verdict.assumed
            general.assumed |= {text.format(x, SAMPLE_LENGTH): None for x in verdict.lists}
            return general
        verdict.gaps |= general.gaps
    for name, place in verdict.lists.items():
        verdict.leave_open(Gap(place, f"{name} was read as a list of {SAMPLE_LENGTH} only"))
    return verdict


@own_terms()
def _read(question: Question, tables: Mapping[str, bool], sample: Verdict | None = None) -> Verdict:
    """With lists of one length, unless `sample` is the verdict on those."""
    source, kernel, kinds = question.source, question.kernel, question.kinds
    inputs = functools.partial(
        Inputs, bounds=question.bounds, samples_lists=not sample, sampled_tables=tables
    )
    verdict, budget = Verdict(kinds), Budget(_UNITS, question.seconds)
    for_tables = Budget(_UNITS_FOR_TABLES, question.seconds)
    for_tables.give_up_proof()
    whole = Place(source, kernel if kernel in source.parents else source.launches[kernel.name][0])
    try:
        launches = _launches(question, inputs, budget, verdict)
        launches = (replace(x, listed=frozenset(sample.tables)) if sample else x for x in launches)
        for given, (launch, trace) in ((x, y) for x in launches for y in settled(x, budget)):
            verdict.note_ranks(given, launch, trace, question.ranks)
            if verdict.gaps or trace.gaps:
                budget.give_up_proof()
            elif launch.config and not verdict.findings:
                budget.grant()
            trace = in_row_major(launch, trace, prover_for(launch, budget))
            case = Case(launch, trace, kinds, budget, verdict.findings)
            verdict.examine_tables(case, for_tables)
            try:
                verdict.examine(case)
            except OutOfBudget:
                verdict.leave_open(Gap(whole, _NOT_EXAMINED))
            if verdict.gaps and not (verdict.findings or case.trace.gaps or case.launch.assumed):
                budget.grant_for_faults()
    except OutOfBudget:
        verdict.leave_open(Gap(whole, _NOT_EXAMINED))
    except OutOfTime:
        verdict.is_out_of_time = True
    except RecursionError:
        verdict.leave_open(Gap(whole, "its expressions are nested too deeply"))
    return verdict


def _launches(
    question: Question, inputs: Callable[[Paths], Inputs], budget: Budget, verdict: Verdict
) -> Iterator[Launch]:
    source, kernel = question.source, question.kernel
    entries, leads = wrappers(source, kernel)
    seen, reached = set[object](), set[ast.AST]()
    for entry in entries:
        paths, count = Paths(question.ranks), 0
        while paths.waiting:
            if (count := count + 1) > min(_MOST_PATHS, _FIRST_PATHS * (1 + len(seen))):
                verdict.leave_open(Gap(Place(source, entry), f"it has over {count - 1} paths"))
                break
            if verdict.gaps:
                budget.give_up_proof()
            wrapper = Wrapper(source, kernel, leads, inputs(paths), budget)
            try:
                wrapper.read(entry, question.constants)
            except MayBeLess:
                paths.waiting.append(wrapper.inputs.given)
                continue
            except OtherRank:
                continue
            except Rejected:
                pass
            except Unreadable as error:
                wrapper.unread.append(error)
            for unread in wrapper.unread:
                verdict.leave_open(Gap(unread.place or Place(source, entry), str(unread)))
            if not all(Prover([], budget).proves(FALSE, x, effort=0) for x in wrapper.left_empty):
                text = "on some path it uses or returns a tensor that nothing has written"
                verdict.leave_open(Gap(Place(source, entry), text), WRITES)
            for each in wrapper.lists if wrapper.launches else ():
                budget.widen()
                verdict.lists.setdefault(each.name, Place(source, entry))
            verdict.totals |= wrapper.totals
            if not wrapper.launches:
                paths.turn_back()
            for launch in wrapper.launches:
                reached.add(launch.place.node)
                if launch.key not in seen:
                    seen.add(launch.key)
                    yield from launch.alternatives()
    for call in source.launches.get(kernel.name, ()):
        if (
            call not in reached
            and source.scope_of(call) is not source.tree
            and getattr(source.scope_of(call), "name", "") in leads
        ):
            verdict.leave_open(
                Gap(Place(source, call), "no path that was read leads to this launch")
            )
