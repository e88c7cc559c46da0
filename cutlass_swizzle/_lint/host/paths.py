"""The paths through a wrapper that are still to be read, and which of them comes next."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Mapping
from typing import Any

Choices = tuple[int, ...]


class Worth(enum.IntEnum):
    """What another path from here may show."""

    NOTHING = 0
    EMPTY_OUTPUT = 1  # that the wrapper returns a tensor which nothing has written
    LAUNCH = 2


class Paths:
    """Each is known by the choices with which it starts. The last of `waiting` is next."""

    def __init__(self, ranks: Mapping[str, int]) -> None:
        self.waiting: list[Choices] = [()]
        self.ranks = dict(ranks)  # the last that each tensor turned out to have
        self.raised_ranks: dict[str, int] = {}  # one more than that, where it is read too
        self.least: dict[str, int] = {}  # of the numbers that the code allows to be 0 or negative
        self.globals: dict[object, object] = {}  # that no path changes
        self.launches: dict[object, Any] = {}  # the first of each that several paths make
        self.hint: Choices | None = None  # a path that may get further than the one being read
        self._forks: dict[Choices, tuple[Worth, object]] = {(): (Worth.LAUNCH, None)}
        self._taken = Counter[object]()

    def add(self, choices: Choices, question: object, worth: Worth = Worth.LAUNCH) -> None:
        """The last of its choices answers `question`."""
        if worth and choices not in self._forks:
            self._forks[choices] = worth, (question, choices[-1])
            self.waiting.insert(len(self.waiting) if worth is Worth.LAUNCH else 0, choices)

    def note(self, choices: Choices, question: object) -> None:
        """The path that is being read has come this far."""
        self._forks.setdefault(choices, (Worth.LAUNCH, None))
        self._taken[question, choices[-1]] += 1

    def turn_back(self) -> None:
        """After a path that launches nothing, the answer that has been tried least is next."""

        def promise(choices: Choices) -> tuple[bool, Worth, int]:
            worth, answer = self._forks[choices]
            return choices == self.hint, worth, -self._taken[answer]

        if self.waiting:
            self.waiting.remove(best := max(reversed(self.waiting), key=promise))
            self.waiting.append(best)
