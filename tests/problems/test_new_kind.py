"""A new kind of problem is one file: here, a triangular product, whose tiles sum different K."""

import numpy as np
import pytest

import cutlass_swizzle as cs


class Triangle(cs.TileSpace):
    """A is upper triangular and B is too, so tile (m, n) sums from row m's start to column n's end.

    Below the diagonal that would be nothing, so there it keeps one k-tile, as a kernel would.
    """

    def __init__(self, square, tile):
        super().__init__(1, square.rows, square.cols, square.depth)
        self.tile = tile

    def k_range(self, group, row, col):
        begin = row * self.tile[0]
        end = np.maximum((col + 1) * self.tile[1], begin + self.tile[2])
        return begin, np.minimum(end, self.depth)


class TriangularProblem(cs.GemmProblem):
    def tile_space(self, tile, transposed=False):
        return Triangle(super().tile_space(tile), tile)


PROBLEM = TriangularProblem(m=700, n=700, k=700)
TILE = (128, 128, 64)


@pytest.mark.parametrize(
    ("functor", "options"),
    [
        ("Identity4", {}),
        ("Horizontal", {"split_k": 3}),
        ("Sm90AlongN2", {"cluster": (2, 1), "device": {"sm_count": 6}}),
        ("Sm100AlongM2", {}),
        ("GroupedM4", {"kernel": "triton", "persistent": True, "device": {"sm_count": 5}}),
    ],
)
def test_each_tile_sums_its_own_range(functor, options):
    schedule = cs.schedule(functor, PROBLEM, tile=TILE, **options)
    assert cs.verify(schedule).ok

    summed = np.zeros((6, 6, 700), int)
    for _, m, n, _, begin, end in schedule.work():
        summed[m, n, begin:end] += 1
    m, n, k = np.indices(summed.shape)
    assert np.array_equal(summed, (k >= 128 * m) & ((k < 128 * (n + 1)) | (k < 128 * m + 64)))


@pytest.mark.parametrize(("shift", "kind"), [(-1, "out_of_range"), (1, "missed")])
def test_verify_holds_a_functor_to_those_ranges(shift, kind):
    class Shifted(cs.Functor):
        name, cpp_type, header = "Shifted", "Shifted", "shifted.h"

        def launch(self, setup):
            def run(block, turn):
                m, n = divmod(block, setup.cols)
                begin, end = setup.space.k_range(0, m, n)
                return m, n, 0, begin + shift * (m == 2), end

            return cs.Launch((setup.space.tiles, 1, 1), run)

    report = cs.verify(cs.schedule(Shifted(), PROBLEM, tile=TILE))
    assert {(finding.kind, finding.tile[0]) for finding in report.findings} == {(kind, 2)}
