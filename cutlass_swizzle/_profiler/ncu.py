"""DRAM reads, counted by Nsight Compute. It runs this module as its child process."""

from __future__ import annotations

import csv
import itertools
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._kernels.compiled import LaunchError
from .._problems.kinds import Matmul
from .candidates import BuiltCandidate
from .gpu import Gpu
from .measure import operands_for

_METRIC = "dram__bytes_read.sum"
_OPTIONS = {
    "--metrics": _METRIC,
    "--cache-control": "all",
    "--clock-control": "none",
    "--kernel-name": "regex:^(Kernel2?|device_kernel|matmul|gemm)$",
    "--print-units": "base",
}
_SECONDS_TO_START, _SECONDS_A_LAUNCH = 120, 5


Cases = list[tuple[Matmul, list[BuiltCandidate]]]


def count_reads(ncu: str, cases: Cases) -> list[int]:
    """The bytes that each order of each case reads in one launch on a cold cache."""
    launches = sum(len(orders) for _, orders in cases)
    with tempfile.TemporaryDirectory() as scratch:
        job_file, log = Path(scratch) / "cases.pickle", Path(scratch) / "log.csv"
        job_file.write_bytes(pickle.dumps(cases))
        child = [sys.executable, "-m", __name__, str(job_file)]
        command = [
            ncu,
            *itertools.chain(*_OPTIONS.items()),
            "--csv",
            "--log-file",
            str(log),
            *child,
        ]
        deadline = _SECONDS_TO_START + _SECONDS_A_LAUNCH * launches
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=deadline)
        except subprocess.TimeoutExpired:
            raise LaunchError(f"Nsight Compute did not finish in {deadline} s.") from None
        lines = log.read_text().splitlines() if log.exists() else []
    counts = parse_counts(lines)
    if len(counts) != launches:
        said = [line for line in lines if "ERROR" in line] or done.stderr.splitlines()[-3:]
        raise LaunchError(f"Nsight Compute counted {len(counts)} of {launches} launches: {said}")
    return counts


def parse_counts(lines: Sequence[str]) -> list[int]:
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    values = (row["Metric Value"].replace(",", "") for row in rows if row["Metric Name"] == _METRIC)
    return [int(value) for value in values if value.isdigit()]


def _launch_each(cases: Cases) -> None:
    gpu = Gpu()
    for problem, orders in cases:
        with operands_for(gpu, problem) as operands:
            for kernel in filter(None, (order.kernel for order in orders)):
                operands.launcher(kernel)(*operands.inputs)
            gpu.torch.cuda.synchronize()


if __name__ == "__main__":
    _launch_each(pickle.loads(Path(sys.argv[1]).read_bytes()))
