"""Terms, the prover and the solver, against Python's own integers."""

import itertools
import operator

from hypothesis import assume, given
from hypothesis import strategies as st

from cutlass_swizzle._lint.symbolic import arithmetic as sym
from cutlass_swizzle._lint.symbolic.budget import Budget
from cutlass_swizzle._lint.symbolic.evaluation import Evaluation
from cutlass_swizzle._lint.symbolic.inverse import solved
from cutlass_swizzle._lint.symbolic.magnitudes import bounds_on_products
from cutlass_swizzle._lint.symbolic.prover import Prover
from cutlass_swizzle._lint.symbolic.terms import TRUE, Term, atom, product

N = atom("size", name="n", low=1, high=5)
PID = atom("pid", name="pid", extent=N.term * 2)
LANE = atom("lane", name="0", extent=Term.of(4))
POINTS = [
    {N: n, PID: pid, LANE: lane} for n in range(1, 6) for pid in range(2 * n) for lane in range(4)
]
# On terms, and on integers.
OPERATIONS = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "min": (sym.minimum, min),
    "max": (sym.maximum, max),
    "//": (sym.div, operator.floordiv),
    "%": (sym.mod, operator.mod),
    "|": (lambda a, b: sym.bitwise("|", a, b), operator.or_),
    "&": (lambda a, b: sym.bitwise("&", a, b), operator.and_),
    "^": (lambda a, b: sym.bitwise("^", a, b), operator.xor),
    "where": (
        lambda a, b: sym.where(sym.below(a, b), a + 1, a),
        lambda a, b: a + (a < b),
    ),
}
leaves = st.sampled_from([N, PID, LANE]) | st.integers(-3, 9)
divisors = st.sampled_from([N, 2, 4, ("*", N, 2), ("+", N, 1), ("min", N, 3)])
trees = st.recursive(
    leaves,
    lambda inner: (
        st.tuples(st.sampled_from(sorted(OPERATIONS.keys() - {"//", "%"})), inner, inner)
        | st.tuples(st.sampled_from(["//", "%"]), inner, divisors)
    ),
    max_leaves=7,
)


def term_of(tree):
    if isinstance(tree, tuple):
        return sym.recombined(OPERATIONS[tree[0]][0](*map(term_of, tree[1:])))
    return Term.of(tree) if isinstance(tree, int) else tree.term


def value_of(tree, point):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]][1](*(value_of(each, point) for each in tree[1:]))
    return point.get(tree, tree)


def prover():
    return Prover([], Budget(10**9, 600))


@given(trees)
def test_a_term_has_the_value_and_the_bounds_of_its_arithmetic(tree):
    term = term_of(tree)
    for point in POINTS:
        assert term.low <= Evaluation(point)(term) == value_of(tree, point) <= term.high


@given(trees, trees)
def test_only_what_is_true_is_proved(a, b):
    gap, claim = max(value_of(a, x) - value_of(b, x) for x in POINTS), term_of(a) - term_of(b)
    assert not prover().proves(sym.below(claim, gap), effort=2)


def test_a_bound_on_products_is_proved():
    assert prover().proves(sym.below(sym.div(PID.term, N.term) * N.term, 2 * N.term))


def remapped(tree, divisor, form):
    quotient, remainder = ("//", tree, divisor), ("%", tree, divisor)
    return [
        ("+", ("*", remainder, 10), quotient),
        ("+", ("*", quotient, 10), remainder),
        ("%", ("+", tree, 1), ("*", N, 2)),
        ("where", tree, divisor),
        ("+", tree, ("min", tree, divisor)),
        ("-", 9, tree),
    ][form]


remaps = st.recursive(
    st.just(PID),
    lambda inner: st.builds(remapped, inner, divisors, st.integers(0, 5)),
    max_leaves=2,
)


@given(remaps)
def test_the_pieces_of_a_solution_count_the_writes_to_each_element(tree):
    target = atom("element", name="target", low=-1000, high=1000)
    index = ("+", ("*", tree, 4), LANE)
    pieces = solved([(term_of(index), target.term)], TRUE, [PID, LANE], prover())
    assume(pieces is not None and not any(each.free for each in pieces))
    for n, element in itertools.product(range(1, 6), range(-8, 60, 3)):
        writes = sum(value_of(index, x) == element for x in POINTS if x[N] == n)
        assert sum(Evaluation({N: n, target: element})(x.region) for x in pieces) == writes


@given(st.data())
def test_a_bound_on_a_product_of_tile_counts_holds(data):
    sizes = [atom("size", name=name, low=1, high=2**10) for name in "bmn"]
    units = data.draw(st.tuples(*[st.integers(1, 70)] * 3))
    counts = product(sym.cdiv(each.term, unit) for each, unit in zip(sizes, units, strict=True))
    limit = sym.at_most(product(each.term for each in sizes), 2**13)
    bounds = [*bounds_on_products(sym.at_most(counts, 1), [limit])]
    # Just past a whole number of tiles is where a count is largest for its size.
    m, n = (data.draw(st.integers(0, 1)) * unit + 1 for unit in units[1:])
    evaluate = Evaluation(dict(zip(sizes, (min(2**13 // (m * n), 2**10), m, n), strict=True)))
    assert bounds and evaluate(limit) and all(map(evaluate, bounds))
