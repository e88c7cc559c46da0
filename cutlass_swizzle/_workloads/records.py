"""Lists of records in JSON, JSON Lines and YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .._base.errors import InputError
from .columns import COLUMNS, Note, column_names

_EXAMPLE = '[{"m": 8, "n": 8, "k": 8}]'


def json_value(text: str) -> Any:
    """In JSON Lines, the list of the lines' objects."""
    is_lines = re.match(r"\s*\{.*\}[ \t\r]*[\r\n]\s*\{", text[:100_000])
    try:
        if not is_lines:
            return json.loads(text)
        return json.loads("[" + re.sub(r"(?<=\})(?=[ \t]*[\r\n]\s*\{)", ",", text) + "]")
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from None


def is_yaml(text: str) -> bool:
    return bool(re.match(r"(\s|#[^\r\n]*[\r\n]|---\s)*- +(\{ *)?\w+ *: ", text[:10_000]))


def yaml_records(text: str) -> Iterator[dict[str, str]]:
    """From the parser's events, so that no alias is expanded and N and T stay text."""
    import yaml

    depth, cells = 0, list[str]()
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.MappingEndEvent) and depth == 1:
                yield dict(zip(cells[::2], cells[1::2], strict=True))
                cells = []
            elif isinstance(event, yaml.ScalarEvent) and depth == 2:
                cells.append(event.value)
            elif isinstance(event, yaml.NodeEvent) and (type(event), depth) not in (
                (yaml.SequenceStartEvent, 1),
                (yaml.MappingStartEvent, 2),
            ):
                raise InputError(
                    f"line {event.start_mark.line + 1}: YAML must be a flat list, with items "
                    "such as - {m: 8, n: 8, k: 8}."
                )
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {' '.join(str(error).split())}") from None


def the_list(value: object, note: Note) -> list[Any]:
    """The value itself, or the one list of objects that it holds."""
    if isinstance(value, list):
        return value
    items = value.items() if isinstance(value, dict) else ()
    lists = {key: each for key, each in items if isinstance(each, list) and _has_object(each)}
    if len(lists) != 1:
        found = f" It has {len(lists):,} lists: keep one." if lists else ""
        raise InputError(f"must hold a list, such as {_EXAMPLE}, or be a config.json.{found}")
    ((key, records),) = lists.items()
    if len(items) > 1:
        note(f"Only the list {key!r:.40} is read, and no key beside it.")
    return records


def _has_object(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def record_cells(record: object, note: Note) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"Expected an object with m, n and k, not {record!r:.40}.")
    names = column_names(record)
    if len(set(names)) < len(names) and (twice := [c for c in COLUMNS if names.count(c) > 1]):
        note(f"Two keys give {twice[0]}, and the later one is used.")
    pairs = zip(names, record.values(), strict=True)
    cells = {name: value for name, value in pairs if value not in (None, "")}
    if cells.get("operation") == "gemm":
        del cells["operation"]
    return cells
