"""Reading a workload: a table of shapes, a list of records, a tool's log, or a model."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from .._base.errors import InputError, LimitError, SwizzleError, warn
from .._base.files import FilePath
from .._base.spreadsheets import unguarded
from .._base.validated import Extent, Validated, validated
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem, is_list
from .canonical_csv import Placed, group_count, join_launches
from .columns import problem_fields, with_sides
from .formats import Form

MAX_SHAPES = 100_000
MAX_GROUPS_IN_ALL = 4_000_000


class Shape(NamedTuple):
    """One GEMM of a workload.

    problem  a `GemmProblem` or a `GroupedProblem`
    weight   how often it runs
    name     the layer's or the row's; it may be empty
    place    where it stands in the file, for messages
    """

    problem: GemmProblem | GroupedProblem
    weight: float
    name: str
    place: str


class _Serving(Validated):
    tp: Extent | None
    tokens: Annotated[tuple[Extent, ...], Field(min_length=1, max_length=MAX_SHAPES)] | None


def read_shapes(
    path: FilePath,
    *,
    tp: int | None = None,
    tokens: int | Sequence[int] | None = None,
    dtype: object = None,
) -> list[Shape]:
    """The GEMMs in a table, in another tool's log, or in a model's config.json.

    `tp` and `tokens` are for a model: its tensor-parallel ranks, and the values of M. `dtype` is
    for shapes that name no type, and replaces a model's own.
    """
    defaults = {} if dtype is None else {"dtype": dtype}
    return list(ShapeFile(Path(path), defaults, tp=tp, tokens=tokens))


def file_of_shapes(path: Path) -> Path:
    """A model's folder stands for its config.json."""
    return path / "config.json" if Path(path, "config.json").is_file() else path


class ShapeFile:
    """Checked whole when it is opened, with a warning for whatever is not read.

    Its shapes are then made one at a time. `defaults` are the fields that a shape leaves out.
    Without `keep_groups`, a grouped GEMM comes as a batched GEMM for each size of group.
    """

    def __init__(
        self,
        path: Path,
        defaults: Mapping[str, Any],
        *,
        tp: int | None = None,
        tokens: int | Sequence[int] | None = None,
        keep_groups: bool = True,
    ) -> None:
        self._path = file_of_shapes(path)
        self._defaults, self._keep_groups = defaults, keep_groups
        several = tokens is None or is_list(tokens)
        serving = validated(_Serving, {"tp": tp, "tokens": tokens if several else [tokens]})
        self._idle_defaults = set(defaults)
        self._form = Form(self._path, serving.tp, serving.tokens, defaults.get("dtype"))
        self._note = self._form.note
        try:
            weights = self._checked_weights()
        finally:  # a misspelt column may be the cause of an error
            self._form.warn()
        self._count = len(weights)
        if not any(weights):
            raise InputError(f"{path} has no shapes{' with any weight' if weights else ''}.")
        if self._form.is_model:  # whose own dtype it replaces
            self._idle_defaults.discard("dtype")
        for name in sorted(self._idle_defaults):
            warn(f"{name} = {defaults[name]} has no effect: every shape in {path} has its own.")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Shape]:
        for place, fields in self._entries():
            place = f"{self._path}, {place}"
            try:
                shape = self._shape(fields, place)
            except SwizzleError as error:
                raise InputError(f"{place}: {error}") from None
            if self._keep_groups or isinstance(shape.problem, GemmProblem):
                yield shape
            else:
                self._note("Each grouped GEMM counts as a batched GEMM for each size of group.")
                yield from (shape._replace(problem=each) for each in _batches(shape.problem))

    def _checked_weights(self) -> list[float]:
        try:
            self._check_limits()
            return [shape.weight for shape in self]
        except InputError as error:
            if not self._form.keep_to_basic_columns(error):
                raise
        return self._checked_weights()

    def _check_limits(self) -> None:
        """Before any problem is made, which takes longer."""
        groups = 0
        for count, (_, fields) in enumerate(self._entries(), 1):
            groups += _listed_groups(fields)
            if count > MAX_SHAPES:
                raise LimitError(f"{self._path} has more than {MAX_SHAPES:,} shapes. Split it.")
            if groups > MAX_GROUPS_IN_ALL:
                raise LimitError(f"{self._path} has over {MAX_GROUPS_IN_ALL:,} groups. Split it.")

    def _shape(self, fields: dict[str, Any], place: str) -> Shape:
        weight, name = fields.pop("weight", 1), str(fields.pop("name", "")).strip()
        if self._form.delimiter:
            name = unguarded(name)
        if isinstance(weight, bool) or not (isinstance(weight, int | float) and 0 <= weight < 1e30):
            raise InputError(f"weight = {weight!r:.40} must be a number from 0 to 1e30.")
        if re.fullmatch(r"(grand |sub)?totals?:?|sum:?", name.lower()):
            raise InputError(
                f"The row {name!r} looks like a total, not a shape. Remove or rename it."
            )
        self._idle_defaults &= fields.keys()
        fields = {**self._defaults, **fields}
        if not _listed_groups(fields):
            return Shape(GemmProblem(**fields), float(weight), name, place)
        if (batch := fields.pop("batch", 1)) != 1:
            raise InputError(f"batch = {batch!r:.40} cannot go with a list of groups.")
        return Shape(GroupedProblem(**fields), float(weight), name, place)

    def _entries(self) -> Iterator[Placed]:
        """Each shape's place and fields."""
        try:
            yield from join_launches(itertools.starmap(self._fields, self._form.rows()))
        except (InputError, LimitError) as error:
            text = str(error)
            joint = " " if text.startswith(("is ", "has ", "must ")) else ": "
            joint = ", " if text.startswith(("line ", "problem ")) else joint
            raise type(error)(f"{self._path}{joint}{text}") from None

    def _fields(self, place: str, cells: dict[str, Any]) -> Placed:
        try:
            fields = problem_fields(with_sides(cells), self._form.delimiter, self._note)
            if "groups" not in fields:
                fields.pop("launch", None)
            elif "launch" not in fields:
                self._spread_groups(fields)
        except SwizzleError as error:
            raise InputError(f"{place}: {error}") from None
        return place, fields

    def _spread_groups(self, fields: dict[str, Any]) -> None:
        """`groups` without `launch` says that so many groups have this size."""
        groups, listed = fields["groups"], _listed_groups(fields)
        if listed and groups != listed:
            raise InputError(f"groups = {groups!r:.40}, but {listed:,} are listed.")
        if not listed and groups not in (0, 1):
            if fields.get("batch", 1) == 1 and "m" in fields:
                fields["m"] = [fields["m"]] * group_count(fields, "groups")
            else:
                self._note("A number of groups is not used beside a batch.")
        del fields["groups"]


def _listed_groups(fields: Mapping[str, Any]) -> int:
    sides = map(fields.get, "mnk")
    return max(len(side) if isinstance(side, list | tuple) else 0 for side in sides)


def _batches(problem: GroupedProblem) -> Iterator[GemmProblem]:
    operands = problem.model_dump(exclude={"m", "n", "k"})
    for (m, n, k), batch in Counter(zip(problem.m, problem.n, problem.k, strict=True)).items():
        if m:
            yield GemmProblem(m=m, n=n, k=k, batch=batch, **operands)
