"""Whether a claim follows from facts. The answer "no" means only that no proof was found.

Terms become linear constraints in which a product is a variable of its own, and facts are
multiplied by the sizes that they meet in products. Only if that fails does z3 learn what the
products are. Effort is counted in z3's steps, so a proof takes the same course on any machine.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ..._base.errors import optional_module
from ..._expr.constraints import Constraints, Literal
from ..._expr.polynomials import Polynomial
from .arithmetic import Substitution, at_most, below, div, is_plainly_within, within
from .budget import Budget
from .counterexamples import has_counterexample
from .magnitudes import bounds_on_products
from .terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Cond,
    Monomial,
    Term,
    all_of,
    atom,
    remembered,
    times,
)

_MOST_PRODUCTS = 150
_LARGE = 2**15  # a bound such as a type's or the grid's
_MOST_PADDING = 64  # programs by which a grid is rounded up, as to a multiple of the dies
_STEPS = 150_000  # of z3, at an effort of 1
_UNITS_A_FACT, _UNITS_A_LINE, _UNITS_A_COUNTEREXAMPLE = 60, 90, 10_000  # of the budget


class Prover:
    """`facts` hold throughout a launch."""

    def __init__(self, facts: Iterable[Cond], budget: Budget) -> None:
        self.facts, self.budget = list(facts), budget
        self._known: dict[tuple[Cond, Cond, int, int], bool] = {}

    def proves(self, claim: Cond, given: Cond = TRUE, effort: int = 1) -> bool:
        """A variable that the question mentions is taken to be within its extent.

        At an effort of 0, only linear reasoning is tried.
        """
        self.budget.spend(_UNITS_A_FACT * len(claim.conjuncts))
        rest = all_of(part for part in claim.conjuncts if not _is_plain(part, given))
        if rest is TRUE or given is FALSE:
            return True
        effort *= self.budget.seeks_proof
        key = (rest, given, effort, len(self.facts))
        if key not in self._known and (lets := [x for x in rest.operands if x.op == "let"]):
            opened = Substitution(
                {x: x.args[0] for x in rest.operands | given.operands if x.op == "let"}
            )
            self._known[key] = self._proves_for_any(min(lets), rest, given, effort) or self.proves(
                opened(rest), opened(given), effort
            )
        if key not in self._known:
            is_proved = _follows(rest, tuple(self._relevant(rest, given)), effort, self.budget)
            if not is_proved and effort and (lemma := self._row_bound(rest, given, effort)):
                is_proved = self.proves(rest, given & lemma, effort)
            if not is_proved and effort and (remap := _remap_in(rest)):
                is_proved = self._proves_for_any(remap, rest, given, effort)
            self._known[key] = is_proved
        return self._known[key]

    def _row_bound(self, claim: Cond, given: Cond, effort: int) -> Cond | None:
        """`tile // cols < rows`, where it takes a proof of its own that `tile < rows * cols`."""
        parts = (x for each in claim.atoms | given.atoms for x in (*each.args, each.extent))
        terms = (each for each in parts if isinstance(each, Term) and each.is_uniform)
        counts = sorted({x for each in terms for x in each.parts if len(x) == 2})
        spares = (0, _MOST_PADDING) if _is_large(claim) else (0,)
        for row in filter(_is_varying_quotient, claim.args[0].args if claim.op == ">=" else ()):
            tile, cols = row.args
            for count, spare in itertools.product((Term({x: 1}) for x in counts), spares):
                rows, rest = count.divided(cols)
                lemma, premise = below(row.term, rows + spare), below(tile, count + spare)
                is_new = rest == ZERO and cols.low >= 1 and lemma not in (TRUE, *given.conjuncts)
                if is_new and self.proves(premise, given, effort):
                    return lemma
        return None

    def _proves_for_any(self, named: Atom, claim: Cond, given: Cond, effort: int) -> bool:
        """With nothing known of a value but a count that it is below."""
        value = named.args[0] if named.op == "let" else named.term
        compared = (x.args[0] for x in claim.tests | given.tests if named in x.operands)
        divided = (x.args[0] for x in claim.operands if x.op in ("div", "mod"))
        counts = (
            x.only(lambda part: part and all(y.is_uniform for y in part))
            for x in (*divided, *compared)
        )
        options = sorted(
            {x for x in counts if x.low > 0 and x.inputs <= value.inputs}, key=_by_size
        )
        count = next((x for x in options if self.proves(within(value, x), TRUE, effort)), None)
        if count is None:
            return False
        put = Substitution({named: atom("element", name="any", extent=count).term})
        claim = put(claim)
        facts = (x for x in put(given).conjuncts if x.variables <= claim.variables)
        return self.proves(claim, all_of(facts), effort)

    def _relevant(self, claim: Cond, given: Cond) -> list[Cond]:
        """Facts that share an unknown with the claim, or with others that do.

        One about other variables is left out: it would imply that their loops are not empty.
        """
        asked = claim.variables | given.variables
        facts = [*given.conjuncts, *(each for each in self.facts if each.variables <= asked)]
        reached, chosen = set(claim.atoms), dict[Cond, None]()
        while more := [x for x in facts if x not in chosen and not reached.isdisjoint(x.atoms)]:
            chosen.update(dict.fromkeys(more))
            reached.update(*(each.atoms for each in more))
        if _is_large(claim):
            chosen |= dict.fromkeys([*bounds_on_products(claim, chosen), *_whole_blocks(chosen)])
        return facts if claim is FALSE or FALSE in facts else list(chosen)


def _is_large(claim: Cond) -> bool:
    return any(x.op == ">=" and x.args[0].offset >= _LARGE for x in claim.conjuncts)


def _whole_blocks(facts: Collection[Cond]) -> Iterator[Cond]:
    """`32 * i < K` is `32 * i + 32 <= K` where 32 divides K. Only this form can be multiplied."""
    remainders = (each.args[0].atom for each in facts if each.op == "==")
    for size, unit in (each.args for each in remainders if each and each.op == "mod"):
        starts = (size - 1 - each.args[0] for each in facts if each.op == ">=")
        for start in (x for x in starts if x.variables and x.divided(unit)[1] == ZERO):
            yield at_most(unit, 0) | at_most(start + unit, size)


def _remap_in(claim: Cond) -> Atom | None:
    """A program's id that was remapped, and is then divided into a tile's row and column."""
    divided = (each.args[0].atom for each in sorted(claim.operands) if _is_varying_quotient(each))
    return next((each for each in divided if each and each.op == "where"), None)


def _by_size(count: Term) -> tuple[int, int, str]:
    return -count.high, len(count.parts), str(count)


@remembered
def _is_plain(claim: Cond, given: Cond) -> bool:
    if claim in given.conjuncts:
        return True
    if claim.op != ">=":
        return False
    slack: Term = claim.args[0]
    if any(each.op == ">=" and (slack - each.args[0]).low >= 0 for each in given.conjuncts):
        return True
    index = -slack.only(lambda monomial: monomial and slack.parts[monomial] < 0)
    return is_plainly_within(index, slack + index + 1)


class _Denial(NamedTuple):
    """In SMT-LIB: that the facts hold and the claim does not; and what the products are."""

    linear: str
    products: str


@remembered
def _denial(claim: Cond, facts: tuple[Cond, ...], multiplies: bool) -> _Denial:
    encoder = Encoder()
    goal = encoder.literal(claim)
    for fact in facts:
        encoder.assume(fact)
    encoder.suppose(~claim)
    encoder.compare_quotients()
    encoder.bound_quotients()
    if multiplies:
        encoder.multiply_facts()
    encoder.facts.assume(-goal)
    names = encoder.facts.monomials
    products = "".join(
        f"(assert (= {name} (* {' '.join(names[x,] for x in monomial)})))"
        for monomial, name in names.items()
        if len(monomial) > 1
    )
    return _Denial("(define-sort Number () Int)" + "\n".join(encoder.facts.lines), products)


def _follows(claim: Cond, facts: tuple[Cond, ...], effort: int, budget: Budget) -> bool:
    """The cheapest means first. Most claims need no products of facts."""
    if has_counterexample(claim, facts):
        budget.spend_once((claim, facts), _UNITS_A_COUNTEREXAMPLE)
        return False
    plain = _denial(claim, facts, multiplies=False)
    if _is_impossible(plain, 0, budget):
        return True
    return bool(plain.products) and _is_impossible(_denial(claim, facts, True), effort, budget)


def _is_impossible(denial: _Denial, effort: int, budget: Budget) -> bool:
    linear, products = denial
    budget.spend_once(linear, _UNITS_A_LINE * linear.count("\n"))
    answer = _solved(linear, _STEPS * 2, 0, budget)
    # z3 finds a proof about products soon or never, so it is started afresh several times.
    for attempt in range(effort if products and answer != "unsat" else 0):
        answer = _solved(linear + products, _STEPS << attempt, attempt, budget)
        if answer != "unknown":
            break
    return answer == "unsat"


def _solved(text: str, steps: int, seed: int, budget: Budget) -> str:
    context, answers = _session()
    if (key := (text, seed)) not in answers:
        solver = optional_module("z3", "prove").SimpleSolver(context)
        solver.set(rlimit=steps, timeout=budget.milliseconds_left, random_seed=seed, ctrl_c=False)
        solver.set("arith.nl.nra", False)  # it does not count its steps
        solver.from_string(text)
        answer = str(solver.check())
        budget.check()
        answers[key] = answer
    budget.spend_once(key, steps // 2 if answers[key] == "unknown" else len(text) // 2)
    return answers[key]


@remembered
def _session() -> tuple[Any, dict[tuple[str, int], str]]:
    """z3's context and answers, for one kernel: what a context has seen steers its search."""
    return optional_module("z3", "prove").Context(), {}


class Encoder:
    def __init__(self) -> None:
        self.facts = Constraints(over_fractions=False)
        self._atoms: dict[Atom, Polynomial] = {}
        self._monomials: dict[Monomial, Polynomial] = {(): Polynomial.of(1)}
        self._literals: dict[Cond, Literal] = {}
        self._signs: dict[Term, Literal] = {}
        self._not_negative: dict[Term, None] = {}  # facts that may be multiplied

    def assume(self, fact: Cond) -> None:
        for part in fact.conjuncts:
            self.facts.assume(self.literal(part))
            if part.op in (">=", "=="):
                self._not_negative[part.args[0]] = None
            if part.op == "==":
                self._not_negative[-part.args[0]] = None

    def suppose(self, test: Cond) -> None:
        """Its comparisons may be multiplied like facts, wherever they hold."""
        if test.op == ">=":
            self._not_negative[test.args[0]] = None
        for part in test.args[0].conjuncts if test.op == "not" else ():
            self.suppose(~part if part.op == ">=" else TRUE)

    def literal(self, test: Cond) -> Literal:
        if test not in self._literals:
            facts = self.facts
            match test.op:
                case ">=":
                    found = self._sign(test.args[0])
                case "==":
                    found = facts.equal(self.polynomial(test.args[0]), 0)
                case "not":
                    found = -self.literal(test.args[0])
                case _:
                    found = facts.all_of([self.literal(each) for each in test.args])
            self._literals[test] = found
        return self._literals[test]

    def polynomial(self, term: Term) -> Polynomial:
        parts = term.parts.items()
        return Polynomial([(x, a * c) for each, c in parts for x, a in self._monomial(each).terms])

    def _monomial(self, monomial: Monomial) -> Polynomial:
        if monomial not in self._monomials:
            *others, last = monomial
            factors = self._monomial(tuple(others)), self._atom(last)
            self._monomials[monomial] = self.facts.product(*factors)
            if len(monomial) == 2 and sorted(min(x.low, 1) for x in monomial) in ([0, 1], [1, 1]):
                a, b = (each.term - min(each.low, 1) for each in monomial)
                self.facts.assume(self._sign(a * b))  # so a product is the largest
        return self._monomials[monomial]

    def _atom(self, each: Atom) -> Polynomial:
        if each not in self._atoms:
            self._atoms[each] = self.facts.variable(each.low, each.high)
            self._define(each)
        return self._atoms[each]

    def _define(self, each: Atom) -> None:
        own, facts = each.term, self.facts
        operation: list[Any] = [each.op, *each.args]
        match operation:
            case "div", a, b:
                self._if_positive(b, a - own * b, own * b + b - 1 - a)
                if own.low < 0:
                    self.assume(below(a, 0) | at_most(b, 0) | at_most(0, own))
            case "mod", a, b:
                quotient = div(a, b)
                self._if_positive(b, a - quotient * b - own, quotient * b + own - a, b - 1 - own)
            case "min" | "max" as op, a, b:
                gaps = [(x - own) * (1 if op == "min" else -1) for x in (a, b)]
                self._if_positive(ONE, *gaps)
                facts.assume(facts.any_of([self._sign(-gap) for gap in gaps]))
                self._not_negative |= dict.fromkeys(-gap for gap in gaps)
            case "where", test, a, b:
                for holds, value in ((test, a), (~test, b)):
                    same = facts.equal(self._atoms[each], self.polynomial(value))
                    facts.assume(same, [self.literal(holds)])
                    if not (a.args or b.args):
                        self._not_negative |= dict.fromkeys((own - value, value - own))
            case "let", a:
                self._if_positive(ONE, own - a, a - own)
            case "pow2", a:
                self.assume(at_most(a, own))
                self._if_positive(a, a * 2 - 1 - own)
            case _ if each.extent is not None:
                self.assume(at_most(own + 1, each.extent))
                self._not_negative[each.extent - 1 - own] = None

    def _if_positive(self, divisor: Term, *not_negative: Term) -> None:
        for each in not_negative:
            self.assume(at_most(divisor, 0) | at_most(0, each))
            self._not_negative[each] = None

    def compare_quotients(self) -> None:
        """a // b >= c is a >= c * b; and (x * y + r) // b < y, where x < b and r < y."""
        for test in [each for each in self._literals if each.op == ">="]:
            slack = test.args[0]
            for each in filter(_is_varying_quotient, slack.args if len(slack.parts) <= 3 else ()):
                (a, b), sign = each.args, slack.parts.get((each,), 0)
                if abs(sign) == 1 and each not in (rest := slack - each.term * sign).operands:
                    same = at_most(-rest * b, a) if sign > 0 else below(a, (rest + 1) * b)
                    self.assume(at_most(b, 0) | (test & same) | (~test & ~same))
                    self._not_negative |= dict.fromkeys((slack, -slack, -slack - 1))
        for each in [*filter(_is_varying_quotient, self._atoms)]:
            a, b = each.args
            for pair in (x for x, c in a.parts.items() if len(x) == 2 and c == 1):
                for x, y in itertools.permutations(factor.term for factor in pair):
                    digits = below(x, b) & below(a - x * y, y) & at_most(0, y) & at_most(1, b)
                    self.assume(~digits | below(each.term, y))

    def bound_quotients(self) -> None:
        """If i < rows * cols is known, then i // cols < rows."""
        for each in [each for each in self._atoms if each.op == "div" and each.variables]:
            whole, divisor = each.args
            if not divisor.is_uniform:  # it may be below a count that it is no quotient of
                for count in (x for x in sorted(whole.operands) if x.op == "div" and x.is_uniform):
                    self._not_negative[each.term - count.term] = None
                for count in (
                    x
                    for y in sorted(whole.operands)
                    if y.op == "mod"
                    for x in y.args[1].args
                    if x.name
                ):
                    self._not_negative[each.term - count.term] = None
            for fact in [*self._not_negative] if divisor.is_uniform and divisor.low >= 1 else ():
                if (most := fact + whole).is_uniform:
                    bound = _quotient(most, divisor) - each.term
                    self.facts.assume(self._sign(bound), [self._sign(fact)])
                    self._not_negative[bound] = None

    def multiply_facts(self) -> None:
        """If row < M is known and row * N is asked about, then row * N <= M * N - N."""
        done: set[tuple[Term, Monomial]] = set()
        for _ in range(2):
            products = [monomial for monomial in self._monomials if len(monomial) > 1]
            cofactors: dict[Monomial, dict[Monomial, None]] = {}
            for monomial in products:
                for part, rest in _halves(monomial):
                    if all(each.op != "lane" for each in rest):
                        cofactors.setdefault(part, {})[rest] = None
            pairs = {
                (fact, rest): None
                for fact in self._not_negative
                for monomial in fact.parts
                for rest in cofactors.get(monomial, ())
                if (fact, rest) not in done
            }
            simplest = sorted(pairs, key=lambda pair: self._new_products(*pair))
            for fact, rest in simplest[: _MOST_PRODUCTS - len(done)]:
                done.add((fact, rest))
                self._multiply(fact, Term({rest: 1}))
            if len(done) == _MOST_PRODUCTS:
                return

    def _new_products(self, fact: Term, rest: Monomial) -> int:
        return sum(times(x, rest) not in self._monomials for x in fact.parts)

    def _multiply(self, fact: Term, factor: Term) -> None:
        excess = factor - max(factor.low, 0)
        self.facts.assume(self._sign(fact * excess), [self._sign(fact), self._sign(excess)])

    def _sign(self, term: Term) -> Literal:
        """That it is not negative."""
        if term not in self._signs:
            self._signs[term] = self.facts.not_negative(self.polynomial(term))
        return self._signs[term]


def _is_varying_quotient(each: Atom) -> bool:
    return each.op == "div" and bool(each.variables) and each.args[1].constant is None


def _quotient(whole: Term, divisor: Term) -> Term:
    """With `(a * c - 1) // (b * c)` as `(a - 1) // b`."""
    for factor in divisor.args:
        (a, left), (b, right) = (each.divided(factor.term) for each in (whole + 1, divisor))
        if factor.low >= 1 and left == right == ZERO:
            return _quotient(a - 1, b)
    return div(whole, divisor)


def _halves(monomial: Monomial) -> Iterable[tuple[Monomial, Monomial]]:
    for count in (1, 2)[: len(monomial) - 1]:
        for places in itertools.combinations(range(len(monomial)), count):
            part = tuple(monomial[at] for at in places)
            yield part, tuple(x for at, x in enumerate(monomial) if at not in places)
