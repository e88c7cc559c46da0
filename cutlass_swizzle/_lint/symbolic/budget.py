"""`Budget`: the work that one kernel may take. It is counted, so every machine stops alike."""

from __future__ import annotations

from ..._check.proving.deadline import Deadline

_UNITS_FOR_FAULTS = 600_000
_UNITS_A_CONFIG, _MOST_CONFIGS = 2_000_000, 24
_MOST_RETRIES = 8


class OutOfBudget(Exception):
    pass


class Budget(Deadline):
    """A unit is about a microsecond. The clock is only a last resort."""

    def __init__(self, units: int, seconds: float) -> None:
        super().__init__(seconds)
        self._left, self.seeks_proof = units, True
        self._for_faults = _UNITS_FOR_FAULTS
        self._grants, self._retries = _MOST_CONFIGS, _MOST_RETRIES
        self._paid: set[object] = set()

    @property
    def is_left(self) -> bool:
        return self._left > 0

    def spend(self, units: int) -> None:
        self.check()
        self._left -= units
        if self._left < 0:
            raise OutOfBudget

    def spend_once(self, work: object, units: int) -> None:
        """For work whose result is remembered."""
        self.spend(0 if work in self._paid else units)
        self._paid.add(work)

    def give_up_proof(self) -> None:
        """The kernel has a fault or a gap, so what is left goes into finding faults."""
        self._left, self.seeks_proof = min(self._left, self._for_faults), False

    def grant(self) -> None:
        """For one more of an autotuner's configs, while all before it are proved."""
        if self.seeks_proof and self._grants:
            self._left, self._grants = self._left + _UNITS_A_CONFIG, self._grants - 1

    def grant_for_faults(self) -> None:
        """For one more launch, since a gap under one config is often a fault under another."""
        if self._retries:
            self.give_up_proof()
            self._left, self._retries = max(self._left, _UNITS_FOR_FAULTS), self._retries - 1

    def widen(self) -> None:
        """The launch has tables of known contents, whose terms are long."""
        self._for_faults = 8 * _UNITS_FOR_FAULTS

    def shorten(self) -> None:
        """The kernel has a fault on rare inputs, which must not hide its others."""
        self._left = min(self._left, 4 * _UNITS_FOR_FAULTS)
