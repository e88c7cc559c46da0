"""Sound Triton kernels, each with a change that gives it one fault.

A model wrote and labelled them without seeing the linter. The labels were confirmed in Triton's
interpreter, and those of overflows and grid limits by arithmetic.
"""

import json

from support import TESTS

from cutlass_swizzle._lint.findings import CODES
from cutlass_swizzle._lint.host.inputs import Bounds
from cutlass_swizzle._lint.linter import Question, examined
from cutlass_swizzle._lint.reading.modules import launched_kernels
from cutlass_swizzle._read.source import Source

FOLDER = TESTS / "data/kernels"
FAULTS = json.loads((FOLDER / "faults.json").read_text())
# A model wrote these to probe the linter, with several faults to a kernel.
MORE_FAULTS = json.loads((FOLDER / "more_faults.json").read_text())
# Sound kernels that are another with a few edits.
VARIANTS = json.loads((FOLDER / "variants.json").read_text())


def sound(name):
    if name in VARIANTS:
        return edited(sound(VARIANTS[name]["of"]), VARIANTS[name]["edits"])
    return (FOLDER / f"{name}.py").read_text()


def faulty(name):
    return changed(sound(name), FAULTS[name]["sound"], FAULTS[name]["faulty"])


def changed(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def edited(text, edits):
    for old, new in edits:
        text = changed(text, old, new)
    return text


def verdict(text, without=(), name=None):
    source = Source(text)
    (kernel,) = (each for each in launched_kernels(source) if name in (None, each.name))
    question = Question(source, kernel, CODES.keys() - {*without}, Bounds(), {}, 600)
    return examined(question).result("kernel")
