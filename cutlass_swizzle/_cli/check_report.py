"""check's results: for a person, as a linter prints them, or as GitHub's annotations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import counted
from .._lint.findings import OF_RARE_INPUTS, Finding, Result

_MOST_NOTES = 3  # of each kind, for one kernel; --json has them all
_STATUSES = ("refuted", "unknown", "unread", "partial", "proved", "skipped")


def text_report(results: Sequence[Result]) -> Iterator[str]:
    """The findings come last, where a long log ends, and those of large sizes before the rest."""
    for result in results:
        yield from _kernel_lines(result)
    found = [(each, result) for result in results for each in result.findings]
    for finding, result in sorted(found, key=lambda pair: pair[0].kind not in OF_RARE_INPUTS):
        yield from _finding_lines(finding, result)
    yield f"\n{summary(results)}"


def summary(results: Sequence[Result]) -> str:
    counts = Counter[str](result.status for result in results)
    statuses = ", ".join(f"{counts[each]} {each}" for each in _STATUSES if counts[each])
    codes = Counter(each.code for result in results for each in result.findings)
    by_code = ", ".join(f"{count} {code}" for code, count in sorted(codes.items()))
    return f"Found {counted(codes.total(), 'fault')}: {by_code}.\n" * bool(codes) + statuses


def _kernel_lines(result: Result) -> Iterator[str]:
    has_name = result.message.startswith(result.kernel)
    yield result.message if has_name else f"{result.kernel}: {result.status}. {result.message}"
    if result.tile and result.tile != ("pid_m", "pid_n"):
        yield f"  The tile is ({', '.join(result.tile)})."
    if result.status == "partial" and result.read[1:]:
        yield f"  Proved: {'; '.join(result.read[1:])}."
    if result.assumed:
        yield f"  Assumed: {'; '.join(result.assumed)}."
    notes = [each for each in result.not_read if each not in result.message]
    yield from (f"  Left open: {each}." for each in notes[:_MOST_NOTES])
    if notes[_MOST_NOTES:]:
        yield f"  And {len(notes) - _MOST_NOTES} more, which --json lists."
    if result.picture and result.findings:
        yield f"\n{result.picture}\nTo see it again: {result.reproduce}"


def _finding_lines(finding: Finding, result: Result) -> Iterator[str]:
    margin, source = " " * len(str(finding.line)), finding.source.replace("\t", " ")
    marks = " " * (finding.column - 1) + "^" * (finding.end_column - finding.column)
    start = f"\n{finding.file}:{finding.line}:{finding.column}: {finding.code}"
    if result.picture:
        yield f"{start} The order misses or repeats a tile, as shown above."
        return
    yield f"{start} {finding.message}"
    yield f"{margin} |\n{finding.line} | {source}\n{margin} | {marks}"
    if finding.file not in result.kernel:
        yield f"{margin} = kernel: {result.kernel}"
    yield f"{margin} = witness: {_witness(finding.witness)}"
    yield f"{margin} = fix: {finding.fix}"


def _witness(witness: dict[str, Any]) -> str:
    if "shapes" not in witness:
        return f"{witness['rows']} x {witness['cols']} tiles"
    shapes = (f"{name} {' x '.join(map(str, x))}" for name, x in witness["shapes"].items())
    values = witness["arguments"] | witness.get("config", {})
    numbers = (f"{name}={value}" for name, value in values.items() if "stride" not in name)
    strides = (f"{name} at strides {x}" for name, x in witness.get("strides", {}).items())
    tables = (f"{name} starts {x}" for name, x in witness.get("contents", {}).items())
    parts = *map(", ".join, (shapes, strides, tables, numbers)), f"grid {tuple(witness['grid'])}"
    return "; ".join(filter(None, parts))


def github_report(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        for each in result.findings:
            place = {"file": each.file, "line": each.line, "col": each.column}
            place |= {"endColumn": each.end_column, "title": f"{each.code} {each.kind}"}
            text = f"{each.message}\nWitness: {_witness(each.witness)}\nFix: {each.fix}"
            yield _annotation(place, text)
        if result.status in ("unknown", "unread"):
            text = "\n".join([f"{result.kernel}: {result.message}", *result.not_read])
            yield _annotation({"title": f"A kernel is {result.status}"}, text)
    yield summary(results)


def _annotation(properties: dict[str, Any], message: str) -> str:
    """In the syntax of workflow commands, where a line break would start another command."""

    def escaped(value: object, characters: str) -> str:
        return str(value).translate({ord(each): f"%{ord(each):02X}" for each in characters})

    pairs = (f"{key}=" + escaped(value, "%\r\n:,") for key, value in properties.items())
    return f"::error {','.join(pairs)}::" + escaped(message, "%\r\n")
