"""check: read the Triton kernels in a project's files, and prove or refute each."""

from __future__ import annotations

import contextlib
import functools
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base.errors import InputError, LimitError
from .._base.files import check_outputs
from .._base.terminal import progress_bar
from .arguments import FLAG, Args, command, given, names, refuse_unused
from .functor_files import Reference
from .output import complain, print_json, say

if TYPE_CHECKING:
    from .._lint.findings import Result
    from .._lint.settings import Settings
    from .check_files import FileCheck


def add_commands(commands: Any) -> None:
    parser = command(commands, "check", _check, "prove Triton kernels right, or find their faults")
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE[:FUNCTION]",
        help="a .py file or a folder of them, which is read and never run",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a constant, as GROUP_M=8; or the variable that is m, n, rows or cols",
    )
    add(
        "--limit",
        type=int,
        metavar="TILES",
        help="prove a bare tile order up to so many on a side (default: 4096)",
    )
    add("--timeout", type=float, metavar="SECONDS", help="for each kernel (default: 60)")
    add("--jobs", type=int, metavar="N", help="processes (default: one for each core)")
    add = parser.group("as a linter").add_argument
    add("--select", type=names, metavar="CODES", help="look only for these, such as SWZ1,SWZ201")
    add("--ignore", type=names, metavar="CODES", help="do not look for these; SWZ501 is overflow")
    add("--baseline", type=Path, metavar="FILE", help="accept the findings that it lists")
    add("--write-baseline", **FLAG, help="list today's findings in that file")
    add("--output-format", choices=["text", "github"], help="github prints annotations")
    add("--allow-empty", **FLAG, help="succeed if the files hold no kernel, as a hook must")


def _check(args: Args) -> int:
    from .._lint.silencing import Baseline
    from .check_files import without_repeats
    from .check_report import github_report, text_report

    if args.json:
        refuse_unused(args, "output_format", because="with --json")
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}.")
    if args.timeout is not None and not args.timeout >= 0:
        raise InputError(f"--timeout must be 0 or more seconds, not {args.timeout}.")
    references = [Reference.parse(text) for text in args.files]
    common = os.path.commonpath([each.path.absolute() for each in references])
    settings = _settings(args, Path(common))
    checks = _checks(args, references, settings)
    path = args.baseline or (settings.baseline and settings.folder / settings.baseline)
    if args.write_baseline and not path:
        raise InputError("--write-baseline needs --baseline FILE, or one in the settings.")
    if args.write_baseline:
        check_outputs([path], [each.reference.path for each in checks])
    baseline = Baseline(path, may_be_new=args.write_baseline) if path else None

    results = without_repeats(_results(checks, args.jobs))
    results = without_repeats([*results, *_from_launchers(checks, results, args.jobs)])
    is_empty = all(each.status == "skipped" for each in results) and not args.allow_empty
    if baseline and args.write_baseline:
        whole = (each for each in checks if not each.reference.function)
        baseline.write(results, {each.reference.path: each.settings.kinds for each in whole})
    results = [*map(baseline.applied, results)] if baseline else results
    statuses = {each.status for each in results}
    code = 1 if statuses & {"refuted", "unknown"} else 2 * ("unread" in statuses or is_empty)
    if args.json:
        print_json({"ok": code == 0, "results": [*map(_as_json, results)]})
    elif results:
        for line in (github_report if args.output_format == "github" else text_report)(results):
            say(line)
    if is_empty:
        complain("error", "Nothing was checked: no kernel with a launch or a 2D tile was found.")
    return code


def _as_json(result: Result) -> dict[str, Any]:
    return {key: value for key, value in asdict(result).items() if key != "picture"}


def _settings(args: Args, path: Path) -> Settings:
    """As in ruff, --select replaces the project's codes, and --ignore adds to those it ignores."""
    from .._lint.settings import Settings, settings_for

    stored = settings_for(path)
    ignored = (*(stored.ignore if args.select is None else ()), *(args.ignore or ()))
    return Settings.model_validate(dict(stored) | given(args, "select") | {"ignore": ignored})


def _checks(args: Args, references: list[Reference], settings: Settings) -> list[FileCheck]:
    from .._lint.files import files_in, is_excluded
    from .._read.from_triton import warn_of_strange_constants
    from .._read.source import Source
    from .check_files import FileCheck

    checks: dict[Reference, FileCheck] = {}
    options = given(args, "limit", "timeout")
    settings_in = functools.cache(functools.partial(_settings, args))
    for named in references:
        named = named._replace(settings=(*args.set, *named.settings))
        is_folder, sources = named.path.is_dir(), []
        for path in files_in(named.path, settings) if is_folder else [named.path]:
            own, is_alone = settings_in(path.absolute().parent), not (is_folder or references[1:])
            if not (is_excluded(path, settings) or is_excluded(path, own)):
                check = FileCheck(named._replace(path=path), not is_folder, own, options, is_alone)
                checks.setdefault(named._replace(path=path.resolve()), check)
            with contextlib.suppress(InputError, LimitError):  # its check will say so
                sources += [Source.of_file(path)] if named.hints().constants else []
        warn_of_strange_constants(sources, named.hints())
    return [*checks.values()]


def _from_launchers(
    checks: list[FileCheck], results: list[Result], jobs: int | None
) -> list[Result]:
    """Of a named file's kernels that only other files launch, as when a hook passes it alone."""
    from .._lint.files import launchers_of

    wanted = {x.definition for x in results if x.definition and x.status != "refuted"}
    checked = {each.reference.path.resolve() for each in checks}
    more: dict[Path, FileCheck] = {}
    for check in (each for each in checks if each.is_named and not each.reference.function):
        path = check.reference.path
        places = (each.rpartition(":") for each in wanted)
        names = [name for file, _, name in places if file == os.path.relpath(path)]
        for other in launchers_of(path, names, check.settings) if names else ():
            if other.resolve() not in checked:
                reference = check.reference._replace(path=other)
                more[other] = replace(check, reference=reference, is_named=False, is_alone=False)
    return [each for each in _results([*more.values()], jobs) if each.definition in wanted]


def _results(checks: list[FileCheck], jobs: int | None) -> list[Result]:
    if len(checks) < 2 or jobs == 1:
        return [x for each in progress_bar(checks, "Checking files") for x in each.results()]
    pool = ProcessPoolExecutor(min(jobs or os.cpu_count() or 1, len(checks)))
    try:
        futures = [pool.submit(each.results) for each in checks]
        for future in progress_bar(as_completed(futures), "Checking files", total=len(futures)):
            future.result()
        return [result for future in futures for result in future.result()]
    finally:
        pool.shutdown(cancel_futures=True)
