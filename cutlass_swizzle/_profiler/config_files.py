"""A file of configurations, as `profile --configs` takes it."""

from __future__ import annotations

import json
from pathlib import Path

from .._base.errors import InputError
from .._base.files import read_bytes
from .._base.validated import validated
from .._families.config import Config

_MAX_BYTES = 2**22


def read_configs(path: Path) -> list[Config]:
    """A JSON list of `Config`s, or one alone, or what `choose --json` printed for one shape."""
    content = read_bytes(path, _MAX_BYTES)
    try:
        found = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not one JSON list of configurations: {error}") from None
    if isinstance(found, dict):
        found = found.get("picks", [found])
    if not isinstance(found, list) or not found:
        raise InputError(f'{path} holds no configuration. Write [{{"tile": [128, 256, 64]}}].')
    configs = []
    for number, item in enumerate(found, 1):
        try:
            fields = item.get("config", item) if isinstance(item, dict) else item
            configs.append(validated(Config, fields))
        except InputError as error:
            raise InputError(f"{path}, configuration {number}: {error}") from None
    return configs
