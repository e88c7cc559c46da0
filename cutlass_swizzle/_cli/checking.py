"""check: read the Triton kernels in a project's files, and prove or refute each."""

from __future__ import annotations

import contextlib
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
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
    settings = _settings(args, [each.path for each in references])
    checks = _checks(args, references, settings)
    path = args.baseline or (settings.baseline and settings.folder / settings.baseline)
    if args.write_baseline and not path:
        raise InputError("--write-baseline needs --baseline FILE, or one in the settings.")
    if args.write_baseline:
        check_outputs([path], [each.reference.path for each in checks])
    baseline = Baseline(path, may_be_new=args.write_baseline) if path else None

    results = without_repeats(_results(checks, args.jobs))
    is_empty = all(each.status == "skipped" for each in results) and not args.allow_empty
    if baseline and args.write_baseline:
        baseline.write(results, [x.reference.path for x in checks if not x.reference.function])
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


def _settings(args: Args, paths: list[Path]) -> Settings:
    """As in ruff, --select replaces the project's codes, and --ignore adds to those it ignores."""
    from .._lint.settings import Settings, settings_for

    stored = settings_for(Path(os.path.commonpath([path.absolute() for path in paths])))
    ignored = (*(stored.ignore if args.select is None else ()), *(args.ignore or ()))
    return Settings.model_validate(dict(stored) | given(args, "select") | {"ignore": ignored})


def _checks(args: Args, references: list[Reference], settings: Settings) -> list[FileCheck]:
    from .._lint.files import files_in, is_excluded
    from .._read.from_triton import warn_of_strange_constants
    from .._read.source import Source
    from .check_files import FileCheck

    checks, options = [], given(args, "limit", "timeout")
    for named in references:
        named = named._replace(settings=(*args.set, *named.settings))
        is_folder, sources = named.path.is_dir(), []
        for path in files_in(named.path, settings) if is_folder else [named.path]:
            if not is_excluded(path, settings):
                checks.append(
                    FileCheck(named._replace(path=path), not is_folder, settings, options)
                )
            with contextlib.suppress(InputError, LimitError):  # its check will say so
                sources += [Source.of_file(path)] if named.hints().constants else []
        warn_of_strange_constants(sources, named.hints())
    return checks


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
