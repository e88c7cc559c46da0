"""Findings that a project has accepted: by a `noqa` comment, or in a baseline file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from .._base.errors import InputError, counted
from .._base.files import protecting_inputs, read_bytes, write_text
from .._base.validated import Validated
from .findings import CODES, Finding, Result
from .settings import kinds_named

_NOQA = re.compile(r"(?i)#\s*(?:noqa|cutlass-swizzle)\s*:([^#]*)")
_LARGEST_FILE = 50_000_000
_UNDECIDED = ("unknown", "unread")


def without_silenced(result: Result, is_silenced: Callable[[Finding], bool], by: str) -> Result:
    """A kernel whose findings are all silenced is not proved, so it is "partial"."""
    gone = [each for each in result.findings if is_silenced(each)]
    notes = [f"{each.file}, line {each.line}: {each.code} is silenced by {by}" for each in gone]
    kept = [each for each in result.findings if each not in gone]
    result = replace(result, findings=kept, not_read=[*notes, *result.not_read])
    if gone and not kept:
        return replace(result, status="partial", message="Its findings are silenced.")
    text = f"It has {counted(len(kept), 'finding')}, and {len(gone)} silenced."
    return replace(result, message=text) if gone else result


def has_noqa(finding: Finding) -> bool:
    """A bare `noqa` is meant for another linter, and silences nothing here."""
    words = re.findall(r"[\w-]+", " ".join(_NOQA.findall(finding.source)))
    return finding.kind in kinds_named(each for each in words if len(each) >= len("SWZ"))


class BaselineEntry(Validated):
    """It holds the line's text and not its number, so it survives edits elsewhere."""

    kernel: str
    code: str  # or "undecided"
    source: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        """The same whatever comment the line has."""
        return self.kernel, self.code, self.source.partition("#")[0].rstrip()


class _BaselineFile(Validated):
    format_version: Literal[1]
    entries: tuple[BaselineEntry, ...]


class Baseline:
    def __init__(self, path: Path, may_be_new: bool) -> None:
        self.path, self._entries = path, set[BaselineEntry]()
        self._keys = set[tuple[str, str, str]]()
        if may_be_new and not path.exists():
            return
        with protecting_inputs():  # apart from the command's, since it may be written again
            content = read_bytes(path, _LARGEST_FILE).decode("utf-8-sig", errors="replace")
        try:
            self._entries.update(_BaselineFile.model_validate_json(content).entries)
        except InputError as error:
            raise InputError(f"{path} is not a baseline of `check`: {error}") from None
        self._keys = {each.key for each in self._entries}

    def applied(self, result: Result) -> Result:
        if result.status in _UNDECIDED and self._entry(result) in self._entries:
            text = f"It is {result.status}, which the baseline accepts. {result.message}"
            return replace(result, status="skipped", message=text)
        return without_silenced(
            result, lambda each: self._entry(result, each).key in self._keys, "the baseline"
        )

    def write(self, results: list[Result], checked: Mapping[Path, Collection[str]]) -> None:
        """`checked` has the kinds sought in each file. Other entries stay, while their files do."""
        kinds = {self._relative(path): each for path, each in checked.items()}

        def stays(entry: BaselineEntry) -> bool:
            file = _file_and_rest(entry.kernel)[0]
            codes = {"undecided", *(CODES[x] for x in kinds[file])} if file in kinds else ()
            return entry.code not in codes and (self.path.parent / file).exists()

        entries = {*filter(stays, self._entries)}
        entries |= {self._entry(result, each) for result in results for each in result.findings}
        entries |= {self._entry(result) for result in results if result.status in _UNDECIDED}
        ordered = tuple(sorted(entries, key=lambda each: (each.kernel, each.code, each.source)))
        text = _BaselineFile(format_version=1, entries=ordered).model_dump_json(indent=1)
        write_text(self.path, text + "\n")
        self._entries, self._keys = entries, {each.key for each in entries}

    def _entry(self, result: Result, finding: Finding | None = None) -> BaselineEntry:
        file, rest = _file_and_rest(result.kernel)
        kernel = self._relative(Path(file)) + rest
        if finding is None:
            return BaselineEntry(kernel=kernel, code="undecided")
        return BaselineEntry(kernel=kernel, code=finding.code, source=finding.source.strip())

    def _relative(self, file: Path) -> str:
        return Path(os.path.relpath(file.resolve(), self.path.resolve().parent)).as_posix()


def _file_and_rest(kernel: str) -> tuple[str, str]:
    stem, suffix, rest = kernel.partition(".py:")
    return (stem + ".py", ":" + rest) if suffix else (kernel, "")
