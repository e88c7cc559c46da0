"""`choose()`: whole configurations for a problem, ranked by predicted time."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from .._base.errors import InputError, LimitError, listed, suggesting_keywords
from .._base.validated import Extent, Validated, Whole
from .._families.discovery import families, kernel_family
from .._families.versions import cutlass_version
from .._functors import registry
from .._hardware.devices import STAND_IN, DeviceLike, get_device
from .._perf.cases import is_ordinary
from .._perf.caveats import caveats_of, kinds_of
from .._perf.estimate import rounded
from .._perf.model import model_of
from .._problems.kinds import Matmul, ProblemLike, as_matmul
from .._problems.signature import Signature
from .among import Among, ConfigLike, Ranked, configs_among
from .candidates import Limits, family_for, search_for
from .notes import notes_on
from .picks import Pick, Picks
from .search import Found, Search

_USUAL_COUNT = 16
_MAX_FLOPS = 2**60  # past this, the search's float32 times overflow
_SHAPES_AT_ONCE = 16  # keeps the arrays in the CPU's cache


class _Options(Validated):
    model_config = ConfigDict(title="option")

    kernel: Annotated[str, BeforeValidator(kernel_family)] | None = None
    count: Annotated[Whole, Field(ge=1)] | None = None
    cutlass: Annotated[str, BeforeValidator(cutlass_version)] | None = None
    sm_count: Extent | None = None


@suggesting_keywords
def choose(
    problem: ProblemLike,
    *,
    device: DeviceLike | None = None,
    kernel: str | None = None,
    among: Iterable[ConfigLike] | None = None,
    count: int | None = None,
    cutlass: str | None = None,
    sm_count: int | None = None,
) -> Picks:
    """Search what the family can build for this device, or rank all of `among` that can run.

    problem   a dense, batched or grouped GEMM, in f16, bf16, FP8 or FP4
    device    by default the H100, or the family's usual card
    kernel    the family; by default CUTLASS's own for the card, and if that cannot run the problem,
              2.x and then Triton, with a note
    among     `Config`s to rank, with no search; it is an error if none can run
    count     how many to give; by default a search gives 16 kernels, each in its best order
    cutlass   "4.2", "4.7" or "4.8"; left out, a search offers only what is right in all
    sm_count  the most SMs to use; a search then offers only persistent kernels
    """
    options: dict[str, Any] = {
        "kernel": kernel,
        "count": count,
        "cutlass": cutlass,
        "sm_count": sm_count,
    }
    return Chooser(device=device, among=among, **options).picks(as_matmul(problem))


class Chooser:
    """The device, the candidates and the functors are resolved once, for any number of problems.

    With `first_only`, a search keeps no rivals, which is quicker but leaves no reason or ties.
    """

    def __init__(
        self,
        *,
        device: DeviceLike | None = None,
        among: Iterable[ConfigLike] | None = None,
        first_only: bool = False,
        limits: Limits = Limits(),  # noqa: B008 (a tuple)
        **options: Any,
    ) -> None:
        self._options = given = _Options(**options)
        self._kept = 1 if first_only else max(given.count or 0, _USUAL_COUNT)
        self._configs = None if among is None else configs_among(among, given.kernel)
        kernels = [given.kernel, *(config.kernel for config in self._configs or ())]
        self._device = get_device(usual_device(kernels) if device is None else device)
        budget = min(given.sm_count or self._device.sm_count, self._device.sm_count)
        self._limits = limits._replace(
            cutlass=given.cutlass, persistent=limits.persistent or budget < self._device.sm_count
        )
        self._model = model_of(self._device, budget)
        self._searches: dict[Signature, tuple[Search, list[str]]] = {}
        self._named: dict[Signature, Among] = {}

    def check(self, problem: Matmul) -> None:
        """Raises if nothing can run it. That is quick, but for the first problem of each kind."""
        signature = problem._signature
        if not (is_ordinary(problem) and (signature in self._searches or signature in self._named)):
            self.picks(problem)

    def picks(self, problem: Matmul) -> Picks:
        """A search that was made before is looked up."""
        if self._configs is not None:
            return next(self.picks_for([problem]))
        search, notes = self._search(_within_limit(problem)._signature)
        return self._picks(_searched(search, problem, self._kept), notes)

    def picks_for(self, problems: Iterable[Matmul]) -> Iterator[Picks]:
        remaining = iter(problems)
        while some := list(itertools.islice(remaining, _SHAPES_AT_ONCE)):
            alike: dict[tuple[Signature, int], list[int]] = {}
            for number, problem in enumerate(some):
                signature = _within_limit(problem)._signature
                alike.setdefault((signature, number * signature.grouped), []).append(number)
            found: dict[int, Picks] = {}
            for (signature, _), numbers in alike.items():
                picks = self._picks_of_kind([some[number] for number in numbers], signature)
                found.update(zip(numbers, picks, strict=True))
            yield from (found[number] for number in range(len(some)))

    def _search(self, signature: Signature) -> tuple[Search, list[str]]:
        if signature not in self._searches:
            model, limits = self._model, self._limits
            family, notes = family_for(self._options.kernel, signature, model, limits)
            known = registry.current.plugins() if limits.with_plugins else ()
            plugins = tuple(plugin.functor for plugin in known)
            search = search_for(family.name, signature, model, limits, plugins)
            self._searches[signature] = search, notes
        return self._searches[signature]

    def _picks_of_kind(self, problems: list[Matmul], signature: Signature) -> Iterator[Picks]:
        if self._configs is None:
            search, notes = self._search(signature)
            return (self._picks(_ranked(it), notes) for it in search.best(problems, self._kept))
        if signature not in self._named:
            self._named[signature] = Among(
                self._configs, signature, self._model, self._limits.cutlass
            )
        return (self._picks(ranked, []) for ranked in self._named[signature].ranked(problems))

    def _picks(self, ranked: Ranked, notes: list[str]) -> Picks:
        configs, found, refused = ranked
        picks = [
            Pick(config, rounded(it.seconds), round(it.reads), it.wasted_work, it, case)
            for config, (case, it) in zip(configs, found, strict=True)
        ]
        problem, kernel, _ = found[0].case
        unchecked = caveats_of(self._device, kernel.family, kinds_of(kernel, problem))
        error = None if unchecked else self._model.pipeline(kernel.pipeline).large_error
        caveats = [*notes, *notes_on(found, refused), *unchecked]
        return Picks(picks, self._options.count, caveats, refused, error)


@functools.lru_cache(maxsize=1024)
def _searched(search: Search, problem: Matmul, count: int) -> Ranked:
    return _ranked(next(search.best([problem], count)))


def _ranked(found: list[Found]) -> Ranked:
    return Ranked([case.kernel.config_in(case.functor.name) for case, _ in found], found, {})


def _within_limit(problem: Matmul) -> Matmul:
    if problem.flops > _MAX_FLOPS:
        raise LimitError(
            f"This problem has {problem.flops:.2g} FLOP, and choose's limit is {_MAX_FLOPS:.2g}. "
            "Split it into smaller GEMMs."
        )
    return problem


def usual_device(kernels: Iterable[str | None]) -> str:
    """Of the families that run on few cards, if there are any."""
    named = [families()[kernel] for kernel in kernels if kernel]
    cards = sorted({family.device for family in named if not family.is_portable})
    if len(cards) > 1:
        raise InputError(f"among holds kernels for {listed(cards)}. Say which device is meant.")
    return cards[0] if cards else STAND_IN
