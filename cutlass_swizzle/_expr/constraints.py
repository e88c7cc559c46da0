"""Facts about bounded integers, written as linear SMT-LIB.

Each product of variables is written as a variable of its own. That only forgets facts, so what
follows from the linear text is true; a solution of it may be spurious, which `products` reveals.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from .polynomials import Monomial, Polynomial

Literal = int  # a statement by its number; the negative is its denial
TRUE, FALSE = 1, -1


class Constraints:
    def __init__(self, over_fractions: bool = True) -> None:
        self._over_fractions = over_fractions  # whether the reader may define Number as Real
        self.monomials: dict[Monomial, str] = {}  # with their names in the text
        self.products: dict[tuple[Polynomial, Polynomial], None] = {}
        self.compared: dict[Polynomial, None] = {}  # those whose sign matters somewhere
        self.digits: dict[Polynomial, dict[int, tuple[Polynomial, Polynomial]]] = {}  # by divisor
        self._bounds: list[tuple[int, int]] = []
        self._literals: dict[str, Literal] = {"true": TRUE}
        self._assumed: set[frozenset[Literal]] = set()
        # Of the sort Number, which the reader defines. The list only grows.
        self.lines = ["(declare-const b1 Bool) (assert b1)"]

    def variable(self, low: int, high: int) -> Polynomial:
        if low >= high:
            return Polynomial.of(low)
        self._bounds.append((low, high))
        variable = Polynomial.variable(len(self._bounds) - 1)
        self._name(variable.terms[0][0])
        self.compared.update({variable - low: None, variable - high - 1: None})
        return variable

    def product(self, a: Polynomial, b: Polynomial) -> Polynomial:
        product = a * b
        if not (a.is_constant or b.is_constant or (b, a) in self.products):
            self.products[a, b] = None
            self._linear(product)
        return product

    def bounds(self, polynomial: Polynomial) -> tuple[int, int]:
        low = high = 0
        for monomial, coefficient in polynomial.terms:
            ends = [coefficient * end for end in self._monomial_bounds(monomial)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def span(self, polynomial: Polynomial) -> int:
        low, high = self.bounds(polynomial)
        return high - low

    def at_most(self, a: Polynomial | int, b: Polynomial | int) -> Literal:
        slack = Polynomial.of(b) - a
        literal = self.not_negative(slack)
        if abs(literal) != TRUE:
            self.watch(slack)
        return literal

    def equal(self, a: Polynomial | int, b: Polynomial | int) -> Literal:
        return self.all_of([self.at_most(a, b), self.at_most(b, a)])

    def watch(self, polynomial: Polynomial) -> None:
        """Offer `polynomial >= 0` as a premise for lemmas."""
        if not polynomial.is_constant:
            self.compared[canonical(polynomial)[0]] = None

    def not_negative(self, polynomial: Polynomial) -> Literal:
        low, high = self.bounds(polynomial)
        if low >= 0 or high < 0:
            return TRUE if low >= 0 else FALSE
        polynomial, sign = canonical(polynomial)
        offset = polynomial.offset
        total = self._linear(polynomial - offset)
        text = f"(>= {total} {_number(-offset)})"
        if self._over_fractions and text not in self._literals:  # no value lies between
            self.lines.append(f"(assert (or {text} (<= {total} {_number(-offset - 1)})))")
        return sign * self._define(text)

    def all_of(self, literals: Iterable[Literal]) -> Literal:
        open_ones = set(literals) - {TRUE}
        if FALSE in open_ones or any(-literal in open_ones for literal in open_ones):
            return FALSE
        if len(open_ones) <= 1:
            return next(iter(open_ones), TRUE)
        return self._define(f"(and {' '.join(map(spelled, sorted(open_ones)))})")

    def any_of(self, literals: Iterable[Literal]) -> Literal:
        return -self.all_of(-literal for literal in literals)

    def assume(self, fact: Literal, given: Iterable[Literal] = ()) -> None:
        options = frozenset([fact, *(-literal for literal in given)])
        if TRUE not in options and options not in self._assumed:
            self._assumed.add(options)
            self.lines.append(f"(assert (or {' '.join(map(spelled, sorted(options)))}))")

    def _define(self, text: str) -> Literal:
        if text not in self._literals:
            self._literals[text] = number = len(self._literals) + 1
            self.lines.append(f"(declare-const b{number} Bool) (assert (= b{number} {text}))")
        return self._literals[text]

    def _linear(self, polynomial: Polynomial) -> str:
        terms = (f"(* {_number(c)} {self._name(monomial)})" for monomial, c in polynomial.terms)
        return f"(+ 0 {' '.join(terms)})"

    def _name(self, monomial: Monomial) -> str:
        if not monomial:
            return "1"
        if monomial not in self.monomials:
            self.monomials[monomial] = name = "v" + "_".join(map(str, monomial))
            low, high = map(_number, self._monomial_bounds(monomial))
            self.lines.append(f"(declare-const {name} Number) (assert (<= {low} {name} {high}))")
        return self.monomials[monomial]

    def _monomial_bounds(self, monomial: Monomial) -> tuple[int, int]:
        low = high = 1
        for variable in monomial:
            corners = [x * y for x in (low, high) for y in self._bounds[variable]]
            low, high = min(corners), max(corners)
        return low, high


def spelled(literal: Literal) -> str:
    return f"b{literal}" if literal > 0 else f"(not b{-literal})"


def _number(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def canonical(polynomial: Polynomial) -> tuple[Polynomial, int]:
    """One form for all ways to write `polynomial >= 0`, and -1 if that form is its denial."""
    sign = 1 if polynomial.terms[-1][1] > 0 else -1
    if sign < 0:
        polynomial = -polynomial - 1
    common = math.gcd(*(coefficient for monomial, coefficient in polynomial.terms if monomial))
    if common > 1:
        polynomial = Polynomial((monomial, c // common) for monomial, c in polynomial.terms)
    return polynomial, sign
