"""A family is one file in `_backends`, with no change outside it."""

import shutil
import subprocess
import sys

from support import ROOT

TOY = """
from .._families.records import KernelFamily, Scheduler

FAMILIES = (KernelFamily("toy", "a toy", f"{__name__}:ToyKernel", (Scheduler(__name__),)),)


def with_order(setup, formula):
    from .._schedule.dispatch import OneEach, Walk
    from .._schedule.work import Work

    walk = Walk(Work(setup), formula.on(setup.rows, setup.cols))
    return OneEach(walk, (setup.rows * setup.cols, 1, setup.batch))


def __getattr__(name):
    if name != "ToyKernel":
        raise AttributeError(name)
    from .._kernels.kernel import Kernel
    from .._kernels.resources import Resources, require_shared_memory

    class ToyKernel(Kernel):
        pipeline, default_functor = "multistage", "GroupedM8"

        @classmethod
        def candidates(cls, signature):
            return ({"tile": (side, side, 64)} for side in (32, 64, 128, 1024))

        def _resources(self):
            return Resources(3, 4, 3 * self.stage_bytes, 2 * sum(self.tile[:2]))

        def check_config(self):
            require_shared_memory(self.resources, self.device)

    return ToyKernel
"""
USE = """
import cutlass_swizzle as cs

small, large = (cs.choose(dict(m=m, n=m, k=512), kernel="toy") for m in (64, 4096))
assert (small[0].config.tile[0], large[0].config.tile[0]) == (32, 128)
assert 1024 not in [pick.config.tile[0] for pick in large]
plan = cs.schedule("SnakeM2", dict(m=512, n=384, k=64), kernel="toy")
assert cs.verify(plan).ok
assert cs.draw_text(plan).split()[:3] == ["0", "2", "4"]
cs.draw(plan, "toy.png")
"""


def test_a_toy_backend_is_chosen_verified_and_drawn(tmp_path):
    shutil.copytree(ROOT / "cutlass_swizzle", tmp_path / "cutlass_swizzle")
    (tmp_path / "cutlass_swizzle/_backends/toy.py").write_text(TOY)
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "toy.png").stat().st_size > 1000
