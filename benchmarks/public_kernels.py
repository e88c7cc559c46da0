"""`check` on public repositories: how many of their kernels it decides, and how soon."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from ._common import print_table

STATUSES = ("proved", "refuted", "partial", "unread")
WORST_FIRST = ("refuted", "unknown", "unread", "partial", "skipped", "proved")


def run(*folders: Path, ignore="SWZ501", keep=""):
    """Checks each folder, such as an unpacked wheel. --keep names a folder for the results."""
    rows = []
    for folder in folders:
        words = ["check", folder, "--ignore", ignore, "--json"]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "cutlass_swizzle", *words], capture_output=True
        )
        seconds = time.perf_counter() - start
        if keep:
            Path(keep, f"{folder.name}.json").write_bytes(done.stdout)
        kernels = by_kernel(json.loads(done.stdout)["results"])
        counts = Counter(each["status"] for each in kernels)
        counts["unread"] += counts["unknown"] + counts["skipped"]
        codes = [{finding["code"] for finding in each["findings"]} for each in kernels]
        decided = (counts["proved"] + counts["refuted"]) / len(kernels)
        cells = *(counts[each] for each in STATUSES), codes.count({"SWZ402"})
        rows.append([folder.name, len(kernels), *cells, f"{decided:.0%}", round(seconds)])
    titles = *map(str.capitalize, STATUSES), "Refuted by the grid's limit alone"
    print_table(["Source", "Kernels", *titles, "Decided", "Seconds"], rows)


def by_kernel(results):
    """The worst result of each Triton kernel. Helpers and other languages' files are left out."""
    found = {}
    for each in sorted(results, key=lambda each: WORST_FIRST.index(each["status"])):
        if ".py:" in each["kernel"] and "A helper is read" not in each["message"]:
            found.setdefault(each["definition"] or ":".join(each["kernel"].split(":")[:2]), each)
    return [*found.values()]


ACTIONS = [run]
