"""What a user should know before building a pick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._base.integers import ceil_div
from .._families.config import Config
from .._functors.stock import is_swizzled
from .._perf.validation import doubt_of
from .picks import described
from .search import Found

_REFUSALS_SHOWN = 3
_SWIZZLED_GROUPS = (
    "A grouped kernel's swizzle does nothing in CUTLASS 4.2, and with host shapes it can drop "
    "tiles in 4.7. So what is pasted gives no host shapes with a swizzle, and unless cutlass is "
    "given, the time is the slower version's."
)


def notes_on(found: Sequence[Found], refused: Mapping[Config, str]) -> list[str]:
    problem, kernel, functor = found[0].case
    config, (m, n, k), (tile_m, tile_n, tile_k) = kernel.config, problem.gemm_size, kernel.tile
    notes = [*kernel.notes, doubt_of(functor, m * n / (tile_m * tile_n))]
    if problem._grouped and any(is_swizzled(it.case.functor) for it in found):
        notes.append(_SWIZZLED_GROUPS)
    if config.split_k > (iterations := ceil_div(k, tile_k)):
        notes.append(
            f"split_k is {config.split_k}, but K has only {iterations} k-iterations to split."
        )
    shown = list(refused.items())[:_REFUSALS_SHOWN]
    notes += [f"{described(each)} is left out. {reason}" for each, reason in shown]
    if len(refused) > len(shown):
        notes.append(f"{len(refused) - len(shown)} more are left out; see refused.")
    return [note for note in notes if note]
