"""One layer's table: predicted, timed, or the server's own where that may be faster."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

import cutlass_swizzle as cs

from ._experts import Experts
from ._kernel import Kernel, nearest_entry
from ._servers import Server
from ._shortlist import shortlists
from ._timer import Timer


class Table(NamedTuple):
    content: bytes
    notes: list[str]


def table_for(
    experts: Experts,
    name: str,
    server: Server,
    device: cs.Device,
    timer: Timer | None,
    replace_shipped: bool,
) -> Table:
    found = server.shipped_table(name)
    shipped = found.read_bytes() if found else None
    is_validated = _is_validated(experts, server, device)
    if shipped and not replace_shipped:
        if b"USE_TMA" in shipped or server.shipped_table(name.replace(".json", "_down.json")):
            why = "It was tuned with TMA or with a _down table, and ours are not."
            return _kept(shipped, name, server, why)
        if not (timer or is_validated):
            why = "A prediction may be slower here; --time would race the two."
            return _kept(shipped, name, server, why)

    lists = shortlists(experts, device, timer.count if timer else 1)
    if timer:
        for tokens, kernels in lists.items():
            if shipped and (theirs := nearest_entry(json.loads(shipped), tokens)) not in kernels:
                kernels.append(theirs)
        return Table(_content(timer.winners(experts, lists)), [])
    notes = ["The table is predicted. --time would time the best few kernels on the card."]
    if not is_validated:
        notes.append(
            "Predictions were measured only in vLLM's kernel on an H100 and an H200, and with "
            "blocks of scales only of 128 x 128."
        )
    if shipped:
        notes.append(f"It takes the place of {server.title}'s own table of that name.")
    elif server.shipped is None:
        notes.append(f"It takes the place of any table of that name that {server.title} ships.")
    return Table(_content({tokens: kernels[0] for tokens, kernels in lists.items()}), notes)


def _is_validated(experts: Experts, server: Server, device: cs.Device) -> bool:
    """Whether predicted tables of this kind were measured beside the server's tuned ones."""
    has_usual_blocks = experts.up.block_shape in (None, (128, 128))
    return server.package == "vllm" and device.name in ("H100", "H200") and has_usual_blocks


def _kept(shipped: bytes, name: str, server: Server, why: str) -> Table:
    note = f"{name} is {server.title}'s own tuned table. {why} --replace-shipped writes ours."
    return Table(shipped, [note])


def _content(best: Mapping[int, Kernel]) -> bytes:
    entries = {tokens: kernel.entry for tokens, kernel in best.items()}
    return f"{json.dumps(entries, indent=4)}\n".encode()
