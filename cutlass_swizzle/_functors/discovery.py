"""Finding and loading installed plugins, so that no faulty package hides another."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import entrypoints

from .._base.errors import PluginError
from .._schedule.functor import Functor, check_plugin
from .stock import reserved

GROUP = "cutlass_swizzle.functors"


@dataclass(frozen=True)
class Plugin:
    """One entry point or registration. It has a `functor`, or an `error` that says why not."""

    name: str
    distribution: str
    target: str
    functor: Functor | None = None
    error: str | None = None


def admit(candidate: object) -> Functor:
    functor = check_plugin(candidate)
    _refuse_built_in_name(functor.name)
    return functor


def _refuse_built_in_name(name: str) -> None:
    if name.lower() in reserved():
        raise PluginError(f"The name {name} belongs to a built-in functor. Choose another.")


def discover(path: Sequence[str]) -> list[Plugin]:
    found: list[Plugin] = []
    seen: set[str] = set()
    for folder in path:
        for metadata, distribution in _distributions(str(folder), found):
            # An editable install shows up twice, under two spellings of its name.
            name = re.sub(r"[-_.]+", "-", distribution.name).lower()
            if name not in seen and metadata.has_section(GROUP):
                found += (_load(name, *entry) for entry in metadata.items(GROUP, raw=True))
            seen.add(name)
    return sorted(found, key=lambda plugin: (plugin.distribution, _natural(plugin.name)))


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _distributions(folder: str, faults: list[Plugin]) -> Iterator[tuple[Any, Any]]:
    try:
        yield from list(entrypoints.iter_files_distros([folder]))
    except Exception:
        # One malformed file ends entrypoints' scan, so read this folder's files one at a time.
        for file in sorted(Path(folder).glob("*-info/entry_points.txt")):
            distribution = entrypoints.Distribution.from_name_version(file.parent.stem)
            metadata = entrypoints.CaseSensitiveConfigParser(delimiters=("=",))
            try:
                text = file.read_text(encoding="utf-8", errors="replace")
                metadata.read_string(text)
            except OSError:
                continue
            except configparser.Error as error:
                if GROUP in text:
                    cause = f"Its entry_points.txt is malformed: {' '.join(str(error).split())}"
                    faults.append(Plugin(file.name, distribution.name, str(file), error=cause))
            else:
                yield metadata, distribution


def _load(distribution: str, name: str, target: str) -> Plugin:
    try:
        _refuse_built_in_name(name)
        functor = admit(entrypoints.EntryPoint.from_string(target, name).load())
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a plugin may even call sys.exit()
        cause = str(error) if isinstance(error, PluginError) else f"Loading it raised {error!r}."
        return Plugin(name, distribution, target, error=cause)
    return Plugin(functor.name, distribution, target, functor)
