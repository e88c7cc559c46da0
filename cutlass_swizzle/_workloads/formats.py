"""Telling which form a workload has, and reading its rows."""

from __future__ import annotations

import difflib
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import InputError, LimitError, listed, warn
from .._base.files import read_bytes
from . import records, tables, tool_logs
from .canonical_csv import Placed
from .columns import COLUMNS, sides_in
from .models.gemms import DEFAULT_TOKENS, model_rows
from .models.settings import is_model

MAX_BYTES = 8_000_000
MAX_PROFILER_BYTES = 64_000_000  # it has a long row for each kernel and problem
_MOST_NAMED = 10
# The rest of CUTLASS's problem list. The cost model has no term for any of them.
_OTHER_CUTLASS_KEYS = ("alpha", "beta", "dtype_acc", "alignment_a", "alignment_b", "use_fast_acc")
_OTHER_FILES = {
    "version https://git-lfs": "is a Git LFS pointer, not the file itself. Run git lfs pull.",
    "PK\x03\x04": "is a workbook or an archive. Save the sheet as CSV UTF-8.",
}


class Form:
    """A file's rows, with cells under our own headings, and what was left unread on the way."""

    def __init__(
        self, path: Path, tp: int | None, tokens: Sequence[int] | None, dtype: object
    ) -> None:
        self._path, self._text = path, _text(path)
        self._tp, self._tokens, self._dtype = tp, tokens, dtype
        self._unread: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self.delimiter: str | None = None  # of a table
        self.is_model = False
        self._header: tables.Header | None = None

    def keep_to_basic_columns(self, cause: InputError) -> bool:
        """Whether there were others to leave out: a fault in one of those earns only a warning."""
        header = self._header
        if header is None or not {"m", "n", "k"} <= set(header.basic_headings):
            return False
        others = [name for name in header.headings if name in COLUMNS]
        others = [name for name in others if name not in header.basic_headings]
        if not others or "groups" in others:  # without which the rows would mean something else
            return False
        self._header = header._replace(headings=header.basic_headings)
        fault = str(cause).removeprefix(f"{self._path}, ")
        self._notes = {f"The columns for {listed(others)} are not used, since in {fault}": None}
        return True

    def note(self, note: str) -> None:
        if len(self._notes) < _MOST_NAMED:
            self._notes[note] = None

    def _note_unread(self, names: Iterable[str], expected: Iterable[str] = ()) -> None:
        names = list(names)
        known = {"", *COLUMNS, *expected}
        if "m" not in names:
            known.update(filter(sides_in, names))
        if "groups" not in names:
            known.remove("launch")
        self._unread |= dict.fromkeys(name for name in names if name not in known)

    def warn(self) -> None:
        if self._unread:
            named = [_with_advice(name) for name in itertools.islice(self._unread, _MOST_NAMED)]
            if (others := len(self._unread) - _MOST_NAMED) > 0:
                named.append(f"{others:,} more")
            warn(f"{self._path}: columns not used: {listed(named)}.")
        for note in self._notes:
            warn(f"{self._path}: {note}")

    def rows(self) -> Iterator[Placed]:
        text, suffix = self._text, self._path.suffix.lower()
        is_json = re.match(r"\s*(\{|\[\s*[{\]])", text) or suffix == ".json"
        value = records.json_value(text) if is_json else None
        if is_model(value):
            return self._model_rows(value)
        if self._tp or self._tokens:
            raise InputError("is not a model's config.json, so it takes neither tp nor tokens.")
        if suffix == ".jsonl" and isinstance(value, dict):
            return self._record_rows([value])
        if is_json:
            return self._record_rows(records.the_list(value, self.note))
        if suffix in (".yaml", ".yml") or records.is_yaml(text):
            return self._record_rows(records.yaml_records(text))
        return ((f"line {number}", cells) for number, cells in self._line_rows())

    def _model_rows(self, config: Mapping[str, Any]) -> Iterator[Placed]:
        tp, tokens = self._tp or 1, list(dict.fromkeys(self._tokens or DEFAULT_TOKENS))
        self.is_model = True
        beside = self._path.with_name("hf_quant_config.json")
        if beside.is_file() and "quantization_config" not in config:
            self.note(f"{beside.name} is not read, so types are unquantised.")
        rows = model_rows(config, tp, tokens, self._dtype, self.note)
        return ((row["name"], row) for row in rows)

    def _record_rows(self, items: Iterable[object]) -> Iterator[Placed]:
        for number, record in enumerate(items, 1):
            try:
                cells = records.record_cells(record, self.note)
            except InputError as error:
                raise InputError(f"problem {number}: {error}") from None
            self._note_unread(cells, _OTHER_CUTLASS_KEYS)
            yield f"problem {number}", cells

    def _line_rows(self) -> Iterator[tool_logs.Row]:
        lines, note = io.StringIO(self._text, newline=None).readlines(), self.note
        self.delimiter = ","
        if tool_logs.is_tunable_op_file(self._text):
            yield from tool_logs.each_once(tool_logs.tunable_op_rows(lines, note))
        elif header := self._header or tables.find_header(lines):
            self._header, self.delimiter = header, header.delimiter
            yield from self._table_rows(tables.rows(lines, header, note), header)
        elif any(map(tool_logs.is_command, lines)):
            for number, cells in tool_logs.command_rows(lines, note):
                self._note_unread(cells)
                yield number, cells
        elif tool_logs.is_size_list(self._text):
            note("Each line is taken as one GEMM, M x N x K.")
            yield from tool_logs.size_rows(lines)
        elif re.search(r"conv_kind|ifmap|filter.height", self._text, re.I):
            raise InputError("has convolutions, and a workload holds only GEMMs.")
        else:
            raise InputError(
                f"has no header with the columns m, n and k in its first "
                f"{tables.MOST_TITLE_LINES} lines. {tables.why_no_header(lines)}"
            )

    def _table_rows(
        self, rows: Iterator[tool_logs.Row], header: tables.Header
    ) -> Iterator[tool_logs.Row]:
        if tool_logs.is_profiler_table(header.headings):
            return tool_logs.each_once(tool_logs.profiler_rows(rows, self.note))
        if "m" in header.headings or "topk" not in header.headings:
            self._note_unread(header.headings)
            return rows
        self._note_unread(header.headings, (*tables.EXPERT_COLUMNS, "use_g1u1"))
        return tool_logs.expert_rows(rows, header.delimiter)


def _text(path: Path) -> str:
    content = read_bytes(path, MAX_PROFILER_BYTES)
    if len(content) > MAX_BYTES and tables.PROFILER_HEADER.encode() not in content[:10_000]:
        raise LimitError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
    for start, cause in _OTHER_FILES.items():
        if content.startswith(start.encode()):
            raise InputError(f"{path} {cause}")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 ({error}). Save it as CSV UTF-8.") from None


def _with_advice(name: str) -> str:
    near = difflib.get_close_matches(name[:40], (*COLUMNS, "batch_count"), n=1, cutoff=0.7)
    advice = f" (did you mean {near[0]}?)" if near and near[0] != name else ""
    return f"{name!r:.40}{advice}"
