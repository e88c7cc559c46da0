"""`choose()`: whole configurations for a problem, ranked by predicted time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from .._base.errors import InputError, LimitError, listed
from .._base.validated import Validated, Whole
from .._cost.blocks import build_of
from .._cost.caveats import caveats_of, kinds_of
from .._cost.configs import is_ordinary
from .._cost.estimate import rounded
from .._cost.model import CostModel
from .._emit.kernels.parts import Form, form_of
from .._families.kernels import FAMILIES, kernel_family
from .._families.versions import cutlass_version
from .._functors.settling import suggesting_options
from .._hardware.devices import DeviceLike, get_device
from .._problems.kinds import Matmul, ProblemLike, as_matmul
from .among import Among, ConfigLike, Ranked, configs_among
from .notes import notes_on
from .offers import family_for, search_for
from .picks import Pick, Picks
from .search import Search

_USUAL_COUNT = 16
_MAX_FLOPS = 2**60  # past this, the search's float32 times overflow
_SHAPES_AT_ONCE = 16  # keeps the arrays in the CPU's cache


class _Wishes(Validated):
    model_config = ConfigDict(title="option")

    kernel: Annotated[str, BeforeValidator(kernel_family)] | None = None
    count: Annotated[Whole, Field(ge=1)] | None = None
    cutlass: Annotated[str, BeforeValidator(cutlass_version)] | None = None


@suggesting_options
def choose(
    problem: ProblemLike,
    *,
    device: DeviceLike | None = None,
    kernel: str | None = None,
    among: Iterable[ConfigLike] | None = None,
    count: int | None = None,
    cutlass: str | None = None,
) -> Picks:
    """Search what the family can build for this device, or rank all of `among` that can run.

    problem  a dense, batched or grouped GEMM, in f16, bf16 or FP8
    device   by default the H100, or the family's usual card
    kernel   the family; by default the card's own, and if that cannot run the problem, 2.x and
             then Triton, with a note
    among    `Config`s to rank, with no search; it is an error if none can run
    count    how many to give; by default a search gives 16 kernels, each in its best order
    cutlass  "4.2" or "4.7"; left out, a search offers only what is right in both
    """
    chooser = Chooser(device=device, kernel=kernel, among=among, count=count, cutlass=cutlass)
    return next(chooser.picks_for([as_matmul(problem)]))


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
        **wishes: Any,
    ) -> None:
        self._wishes = _Wishes(**wishes)
        self._kept = 1 if first_only else max(self._wishes.count or 0, _USUAL_COUNT)
        self._configs = None if among is None else configs_among(among, self._wishes.kernel)
        kernels = [self._wishes.kernel, *(config.kernel for config in self._configs or ())]
        self._device = get_device(_usual_device(kernels) if device is None else device)
        self._model = CostModel(self._device)
        self._searches: dict[Form, tuple[Search, list[str]]] = {}
        self._named: dict[Form, Among] = {}

    def check(self, problem: Matmul) -> None:
        """Raises if nothing can run it. That is quick, but for the first problem of each kind."""
        form = form_of(problem)
        if not (is_ordinary(problem) and (form in self._searches or form in self._named)):
            next(self.picks_for([problem]))

    def picks_for(self, problems: Iterable[Matmul]) -> Iterator[Picks]:
        remaining = iter(problems)
        while some := list(itertools.islice(remaining, _SHAPES_AT_ONCE)):
            alike: dict[tuple[Form, int], list[int]] = {}
            for number, problem in enumerate(some):
                if problem.flops > _MAX_FLOPS:
                    raise LimitError(
                        f"This problem has {problem.flops:.2g} FLOP, and choose's limit is "
                        f"{_MAX_FLOPS:.2g}. Split it into smaller GEMMs."
                    )
                form = form_of(problem)
                apart = number if form.grouped else 0
                alike.setdefault((form, apart), []).append(number)
            found: dict[int, Picks] = {}
            for (form, _), numbers in alike.items():
                picks = self._picks_of_form([some[number] for number in numbers], form)
                found.update(zip(numbers, picks, strict=True))
            yield from (found[number] for number in range(len(some)))

    def _picks_of_form(self, problems: list[Matmul], form: Form) -> Iterator[Picks]:
        cutlass = self._wishes.cutlass
        if self._configs is not None:
            if form not in self._named:
                self._named[form] = Among(self._configs, problems[0], form, self._model, cutlass)
            yield from (self._picks(ranked, []) for ranked in self._named[form].ranked(problems))
            return
        if form not in self._searches:
            family, notes = family_for(self._wishes.kernel, form, self._model.device)
            self._searches[form] = search_for(family, form, self._model, cutlass), notes
        search, notes = self._searches[form]
        for found in search.best(problems, self._kept):
            if isinstance(found, str):
                raise InputError(f"No kernel can be launched. {found}")
            configs = [
                case.compiled.config.model_copy(update={"functor": case.functor.name})
                for case, _ in found
            ]
            yield self._picks(Ranked(configs, found, {}), notes)

    def _picks(self, ranked: Ranked, notes: list[str]) -> Picks:
        configs, found, refused = ranked
        picks = [
            Pick(config, rounded(it.seconds), round(it.reads), it.wasted_work, it, case)
            for config, (case, it) in zip(configs, found, strict=True)
        ]
        problem, (best, family, *_), _ = found[0].case
        kinds = kinds_of(family, problem, best.tile, best.split_k > 1, best.swap_ab)
        unchecked = caveats_of(self._device, family, kinds)
        error = None if unchecked else self._model.pipeline(build_of(family).pipeline).large_error
        caveats = [*notes, *notes_on(found, refused), *unchecked]
        return Picks(picks, self._wishes.count, self._model.device, caveats, refused, error)


def _usual_device(kernels: Iterable[str | None]) -> str:
    """Of the families that run on few cards, if there are any."""
    usual = FAMILIES["sm90"]
    families = [FAMILIES[kernel] for kernel in kernels if kernel]
    cards = sorted({family.device for family in families if family.capabilities.start})
    if len(cards) > 1:
        raise InputError(f"among holds kernels for {listed(cards)}. Say which device is meant.")
    return cards[0] if cards else usual.device
