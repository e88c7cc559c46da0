"""Lists of records in JSON, JSON Lines and YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .._base.errors import InputError


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*(\{|\[\s*[{\]])", text))


def json_value(text: str) -> Any:
    """In JSON Lines, the list of the lines' objects."""
    if re.match(r"\s*\{.*\}[ \t\r]*[\r\n]\s*\{", text[:100_000]):
        text = "[" + re.sub(r"(?<=\})(?=[ \t]*[\r\n]\s*\{)", ",", text) + "]"
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The text is not valid JSON: {error}") from None


def json_records(value: object) -> list[Any]:
    """A list; or an object's one list of objects, which share the keys beside it; or one object."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise InputError('Expected a list, such as [{"m": 8, "n": 8, "k": 8}], or a config.json.')
    lists = [key for key, each in value.items() if _holds_objects(each)]
    if len(lists) > 1:
        raise InputError(f"There are {len(lists):,} lists of objects. Keep the one of shapes.")
    if not lists:
        return [value]
    shared = {key: each for key, each in value.items() if key != lists[0]}
    if len(shared) > 100:
        raise InputError(f"{len(shared):,} keys stand beside the list, and the limit is 100.")
    return [shared | each if isinstance(each, dict) else each for each in value[lists[0]]]


def _holds_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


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
                cells.append("" if event.value in ("null", "~") else event.value)
            elif isinstance(event, yaml.NodeEvent) and (type(event), depth) not in (
                (yaml.SequenceStartEvent, 1),
                (yaml.MappingStartEvent, 2),
            ):
                raise InputError(
                    f"line {event.start_mark.line + 1}: YAML must be a flat list, with items "
                    "such as - {m: 8, n: 8, k: 8}."
                )
    except yaml.YAMLError as error:
        raise InputError(f"The text is not valid YAML: {' '.join(str(error).split())}") from None
