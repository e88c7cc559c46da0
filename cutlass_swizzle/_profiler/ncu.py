"""DRAM reads, counted by Nsight Compute. It runs this module as its child process."""

from __future__ import annotations

import csv
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._base.validated import Validated
from .._problems.kinds import Matmul
from .candidates import BuiltCandidate
from .gpu import Gpu, LaunchError
from .launchers import bench_for

_METRIC = "dram__bytes_read.sum"
_OPTIONS = {
    "--metrics": _METRIC,
    "--cache-control": "all",
    "--clock-control": "none",
    "--kernel-name": "regex:^(Kernel2?|device_kernel|matmul)$",
    "--print-units": "base",
}
_SECONDS_TO_START, _SECONDS_A_LAUNCH = 120, 5


class Job(Validated):
    cases: list[tuple[Matmul, list[BuiltCandidate]]]


def count_reads(ncu: str, job: Job) -> list[int]:
    """The bytes that each order of each case reads in one launch on a cold cache."""
    launches = sum(len(orders) for _, orders in job.cases)
    with tempfile.TemporaryDirectory() as scratch:
        job_file, log = Path(scratch) / "job.json", Path(scratch) / "log.csv"
        job_file.write_text(job.model_dump_json())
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


def _launch_each(job: Job) -> None:
    gpu = Gpu()
    for problem, orders in job.cases:
        with bench_for(gpu, problem) as bench:
            for order in orders:
                bench.prepare(order).launch(*bench.inputs)
            gpu.torch.cuda.synchronize()


if __name__ == "__main__":
    _launch_each(Job.model_validate_json(Path(sys.argv[1]).read_text()))
