"""`Trace`: all that one reading of a kernel found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Cond, Node, Term, atom
from .blocks import Block, Overflow


class Gap(NamedTuple):
    """Something that was not read or not proved."""

    place: Place
    text: str


@dataclass(frozen=True, eq=False)
class Access:
    """It happens at each value of `variables`, within their extents, where `guard` holds."""

    kind: Literal["load", "store", "atomic"]
    base: Atom
    offset: Term
    guard: Cond
    variables: tuple[Atom, ...]
    place: Place
    written: Block | None = None
    function: str = ""  # Triton's, such as "atomic_add"

    @property
    def adds(self) -> bool:
        return self.function == "atomic_add"

    @property
    def element_variables(self) -> frozenset[Atom]:
        """Those that tell which element is written. Of an atomic, the others tell which part."""
        if self.kind != "atomic":
            return frozenset(self.variables)
        # Many entries of a table may name one element.
        return self.offset.only(lambda part: not any(x.has("load") for x in part)).variables


class Division(NamedTuple):
    """The terms are right only if its divisor is positive."""

    dividend: Term
    divisor: Term
    result: Term
    guard: Cond
    place: Place


class Share(NamedTuple):
    """In Stream-K, a program takes the k-iterations from `start` to `end`. A tile has `depth`."""

    start: Term
    end: Term
    depth: Term
    tile: Atom
    whole: tuple[Term, Term] | None  # the range that the shares partition, if that is proved

    @property
    def skipped(self) -> Term:
        """How many of the tile's k-iterations come before the share."""
        before = sym.maximum(self.start - self.tile.term * self.depth, 0)
        return atom("min", before, self.depth - 1, extent=self.depth).term

    @property
    def position(self) -> Term:
        return self.tile.term * self.depth + self.skipped

    @property
    def has_tile(self) -> Cond:
        is_begun = sym.below(self.start, (self.tile.term + 1) * self.depth)
        return is_begun & sym.below(self.position, self.end)


@dataclass
class Trace:
    accesses: list[Access] = field(default_factory=list)
    overflows: dict[Overflow, None] = field(default_factory=dict)
    other_overflows: dict[Overflow, None] = field(default_factory=dict)  # that no address has
    divisions: dict[Division, None] = field(default_factory=dict)
    facts: list[Cond] = field(default_factory=list)  # without which it does not compile
    compiles: dict[Cond, None] = field(default_factory=dict)  # all that a witness is held to
    usual: dict[Cond, None] = field(default_factory=dict)  # and what it keeps to if it can
    loaded: dict[str, Atom] = field(default_factory=dict)  # each load's tensor, by its atom's name
    bypassed: dict[Atom, Place] = field(default_factory=dict)  # tensors in a branch that none takes
    signed: set[Term] = field(default_factory=set)  # remainders of a loaded index less a constant
    shares: list[Share] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    doubts: list[Gap] = field(default_factory=list)  # about values alone, so no access is missing
    # What the kernel shows its arguments to be. The launch is then corrected, and read again.
    pointers: set[Atom] = field(default_factory=set)
    signs: dict[Atom, int] = field(default_factory=dict)

    def for_trial(self) -> Trace:
        """An empty one, which shares what holds of the kernel whatever is being tried."""
        names = "pointers", "loaded", "facts", "compiles", "usual"
        return Trace(**{name: getattr(self, name) for name in names})

    def tables_in(self, node: Node) -> set[Atom | None]:
        """The tensors from which its data are loaded. None is for data that were computed."""
        return {self.loaded.get(each.name) for each in node.leaves if each.op == "load"}
