"""Whether `check`'s witnesses go out of bounds on a GPU, under compute-sanitizer.

`plan` takes the tests' faults that lie in a kernel's own code, and whose finding is an address out
of bounds or an overflow. `run` launches the sound kernel at each witness, and then the faulty one.
"""

import ast
import json
import os
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ._common import ROOT, print_table, read_lines

CODES = ("SWZ101", "SWZ102", "SWZ501")
SOUND_IS_DONE = "The sound kernel has run."
SECONDS = 60


def plan(output: Path):
    """Needs z3, and no GPU."""
    sys.path.append(str(ROOT / "tests"))
    from lint.sound_kernels import FAULTS, MORE_FAULTS, changed, sound, verdict

    faults = [*FAULTS.items(), *((x, y) for x, own in MORE_FAULTS.items() for y in own)]
    with output.open("w") as file:
        for name, fault in faults:
            texts = sound(name), changed(sound(name), fault["sound"], fault["faulty"])
            if host_code(texts[0]) != host_code(texts[1]):
                continue
            found = next((x for x in verdict(texts[1]).findings if x.code in CODES), None)
            if found and "contents" not in found.witness:
                case = dict(name=name, code=found.code, texts=texts, witness=found.witness)
                print(json.dumps(case), file=file, flush=True)


def host_code(text):
    def is_kernel(node):
        return any("jit" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))

    statements = ast.parse(text).body
    return [ast.dump(y) for x in statements for y in (x.decorator_list if is_kernel(x) else [x])]


def run(cases: Path, *, jobs: int = 6):
    """`cases` is what `plan` wrote. A job may hold several tensors of over 4 GB."""
    rows = read_lines(cases)
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = [*pool.map(lambda at: outcome(cases, at, rows[at]["name"]), range(len(rows)))]
    counts = Counter((row["code"], each) for row, each in zip(rows, outcomes, strict=True))
    print_table(["Code", "Outcome", "Faults"], [(*key, n) for key, n in sorted(counts.items())])


def outcome(cases, at, name):
    sanitizer = ["timeout", str(SECONDS), "compute-sanitizer", "--padding=256", "--print-limit=1"]
    done = subprocess.run(
        [*sanitizer, sys.executable, "-m", "benchmarks", "witnesses", "launch", cases, str(at)],
        env=os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    of_sound, is_sound_done, of_faulty = done.stdout.partition(SOUND_IS_DONE)
    if "Invalid __global__" in of_sound:
        found = "the sound kernel faults"
    elif is_sound_done and "Invalid __global__" in of_faulty:
        found = "only the faulty kernel faults"
    else:
        found = "not launched, or out of time" if done.returncode else "neither faults"
    print(f"{name}: {found}", *done.stdout.splitlines()[-3:] * found.startswith("not"), flush=True)
    return found


def launch(cases: Path, at: int):
    """One case, as `run` starts it. Tensors hold 16 bits, and other numbers are 1.0."""
    import torch
    from triton.runtime import JITFunction, KernelInterface

    case = read_lines(cases)[at]
    witness = case["witness"]
    given = dict(witness["arguments"])
    for name, shape in witness["shapes"].items():
        strides = witness.get("strides", {}).get(name) or torch.empty(shape, device="meta").stride()
        given[name] = torch.empty_strided(shape, strides, dtype=torch.half, device="cuda").zero_()
    for text, after in zip(case["texts"], (SOUND_IS_DONE, ""), strict=True):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:  # Triton reads the source
            print(text, file=file, flush=True)
            names = runpy.run_path(file.name)
            (kernel,) = (
                x
                for name, x in names.items()
                if isinstance(x, KernelInterface) and f"{name}[" in text
            )
            while not isinstance(kernel, JITFunction):
                kernel = kernel.fn
            kernel[tuple(witness["grid"])](*(given.get(name, 1.0) for name in kernel.arg_names))
            torch.cuda.synchronize()
            print(after, flush=True)


ACTIONS = [run, plan, launch]
