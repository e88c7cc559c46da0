"""A GEMM is proved in any order that is a permutation of its tiles, and in no other."""

import contextlib
import itertools
import textwrap
from types import SimpleNamespace

import pytest
from lint.mutants import mutants
from lint.sound_kernels import changed, verdict

# Of the place p, on R x C tiles and in bands of G.
ORDERS = {
    "last strip by its quotient": """
        g = p // (G * R)
        j = p % (G * R)
        w = tl.where(g < C // G, G, C % G)
        m = j // w
        n = g * G + j % w
    """,
    "last band by its number": """
        g = p // (G * C)
        j = p - g * G * C
        last = tl.cdiv(R, G) - 1
        h = tl.where(g == last, R - last * G, G)
        m = g * G + j % h
        n = j // h
    """,
    "whole bands, then the rest": """
        full = R // G * G
        if p < full * C:
            m = p // (G * C) * G + p % G
            n = p % (G * C) // G
        else:
            q = p - full * C
            m = full + q % (R - full)
            n = q // (R - full)
    """,
    "whole bands, then rows": """
        full = R // G * G
        if p < full * C:
            m = p // (G * C) * G + p % G
            n = p // G % C
        else:
            m = p // C
            n = p % C
    """,
    "diagonals": """
        m = p % R
        n = (p // R + m) % C
    """,
    "squares": """
        g = p // (G * C)
        h = min(R - g * G, G)
        j = p % (G * C)
        s = j // (h * G)
        w = min(C - s * G, G)
        k = j % (h * G)
        m = g * G + k // w
        n = s * G + k % w
    """,
    "dies, and a rest in order": """
        T = R * C
        per = T // 8
        q = tl.where(p < per * 8, p % 8 * per + p // 8, p)
        m = q // C
        n = q % C
    """,
    "uneven dies, then bands": """
        T = R * C
        x = p % 8
        q = x * (T // 8) + min(x, T % 8) + p // 8
        g = q // (G * C)
        h = min(R - g * G, G)
        m = g * G + q % (G * C) % h
        n = q % (G * C) // h
    """,
    "swapped pairs": """
        q = p
        if (p | 1) < R * C:
            q = p ^ 1
        m = q // C
        n = q % C
    """,
    "rotated": """
        q = (p + C // 2) % (R * C)
        m = q // C
        n = q % C
    """,
    "bands if they are whole": """
        if R % G == 0:
            m = p // (G * C) * G + p % G
            n = p % (G * C) // G
        else:
            m = p // C
            n = p % C
    """,
    "a short band first": """
        r = R % G
        if p < r * C:
            m = p % r
            n = p // r
        else:
            q = p - r * C
            m = r + q // (G * C) * G + q % G
            n = q % (G * C) // G
    """,
}
GEMM = """
import torch
import triton
import triton.language as tl


@triton.jit
def order(p, R, C, G: tl.constexpr):
{order}
    return m, n


@triton.jit
def gemm(A, B, O, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, G: tl.constexpr):
    R, C = tl.cdiv(M, BM), tl.cdiv(N, BN)
    {loop}
        m, n = order(p, R, C, G)
        rm = (m * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
        rn = (n * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            rk = k + tl.arange(0, BK).to(tl.int64)
            a = tl.load(A + rm * K + rk[None, :], (rm < M) & (rk[None, :] < K), 0.0)
            b = tl.load(B + rk[:, None] * N + rn, (rn < N) & (rk[:, None] < K), 0.0)
            acc += tl.dot(a, b)
        tl.store(O + rm * N + rn, acc, (rm < M) & (rn < N))


def matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert b.shape[0] == K
    out = a.new_empty(M, N)
    tiles = triton.cdiv(M, 64) * triton.cdiv(N, 128)
    gemm[({grid},)](a.contiguous(), b.contiguous(), out, M, N, K, 64, 128, 32, 4)
    return out
"""
LAUNCHES = {
    "a program each": ("for p in (tl.program_id(0),):", "tiles"),
    "persistent": (
        "for p in range(tl.program_id(0), R * C, tl.num_programs(0)):",
        "min(tiles, 132)",
    ),
}
QUICK = ("whole bands, then rows", "persistent"), ("last band by its number", "a program each")
TL = SimpleNamespace(where=lambda test, a, b: a if test else b, cdiv=lambda a, b: -(-a // b))


def gemm(order, launch="persistent"):
    loop, grid = LAUNCHES[launch]
    return GEMM.format(order=textwrap.indent(textwrap.dedent(order), "    "), loop=loop, grid=grid)


def is_permutation(order, rows, cols):
    code, tiles = compile(order, "order", "exec"), set()
    for place in range(rows * cols):
        exec(code, names := dict(p=place, R=rows, C=cols, G=4, tl=TL))
        tiles.add((names["m"], names["n"]))
    return tiles == {*itertools.product(range(rows), range(cols))}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(each, id=", ".join(each), marks=() if each in QUICK else pytest.mark.slow)
        for each in itertools.product(ORDERS, LAUNCHES)
    ],
)
def test_a_permutation_is_proved(case):
    name, launch = case
    assert verdict(gemm(ORDERS[name], launch)).status == "proved"


@pytest.mark.slow
@pytest.mark.parametrize("name", ORDERS)
def test_a_slip_that_misses_a_tile_is_not_proved(name):
    function = "def order():" + textwrap.indent(textwrap.dedent(ORDERS[name]), "    ")
    slips = [textwrap.dedent(text.partition(":")[2]) for _, text in mutants(function, 6)]
    wrong = []
    for slip in slips:
        with contextlib.suppress(ZeroDivisionError, NameError):
            grids = itertools.product((1, 5, 8, 11), repeat=2)
            wrong += [slip] * (not all(is_permutation(slip, *each) for each in grids))
    assert wrong
    assert [slip for slip in wrong if verdict(gemm(slip)).status == "proved"] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("R * C, tl.num", "R * C - 1, tl.num"),
        ("tl.num_programs(0)):", "132):"),
        ("tl.load(A + rm * K", "tl.load(A + (rm - (m - p // C) * BM) * K"),
        ("acc, (rm < M) & (rn < N))", "acc, ((rm < M) | (p // C < R - 1)) & (rn < N))"),
    ],
    ids=["a place left out", "another step", "a load by the place", "a mask by the place"],
)
def test_an_order_is_not_replaced_where_the_place_has_another_use(old, new):
    text = changed(gemm(ORDERS["last band by its number"]), old, new)
    assert verdict(text.replace("min(tiles, 132)", "128")).status == "refuted"
