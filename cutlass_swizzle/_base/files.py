"""Reading files, and writing them so that no input, and no earlier output, is lost."""

from __future__ import annotations

import io
import itertools
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .errors import InputError, LimitError

FilePath = str | os.PathLike[str]
_inputs: ContextVar[set[Path]] = ContextVar("inputs")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Inside this block, no output may replace a file that `read_bytes` has read."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def read_bytes(path: Path, limit: int) -> bytes:
    _inputs.get(set()).add(path)
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:  # a name that the file system's encoding cannot hold
        raise InputError(f"Cannot read {path}: {error}.") from None
    if len(content) > limit:
        raise LimitError(f"{path} is larger than {limit:,} bytes, which is the limit.")
    return content


def check_outputs(
    outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None] = ()
) -> None:
    """Refuses an output that cannot be written, or is an input or another output by any name.

    Call it before the work starts. It creates nothing, and skips each None.
    """
    written = [Path(path) for path in outputs if path is not None]
    for output in written:
        with _naming(output):
            _check_writable(output)
    # A terminal, a pipe or /dev/null holds nothing that could be lost.
    written = [path for path in written if path.is_file() or not path.exists()]
    sources = [*inputs, *_inputs.get(())]
    for output, source in itertools.product(filter(Path.exists, written), sources):
        if source is not None and _is_same_file(Path(source), output):
            raise InputError(
                f"Writing {output} would overwrite an input, {source}. Choose another name."
            )
    for first, second in itertools.combinations(written, 2):
        if _is_same_file(first, second):
            raise InputError(
                f"Writing {first} would overwrite another output, {second}. Choose another name."
            )


@contextmanager
def binary_output(path: FilePath) -> Iterator[BinaryIO]:
    """A file whose content goes to `path` only when the block ends without an error."""
    check_outputs([path])
    yield (draft := io.BytesIO())
    write_files({path: draft.getvalue()})


@contextmanager
def text_output(path: FilePath) -> Iterator[TextIO]:
    """The same for UTF-8 text. Line ends are written as they are given."""
    with binary_output(path) as draft:
        text = io.TextIOWrapper(draft, "utf-8", errors="backslashreplace", newline="")
        yield text
        text.detach()


def write_text(path: FilePath, text: str) -> None:
    write_files({path: text})


def write_files(contents: Mapping[Any, str | bytes]) -> None:
    """Writes every file or, after an error, leaves every file as it was.

    Each is written beside its target and then renamed, so a full disk loses nothing.
    """
    check_outputs(contents)
    encoded = {
        Path(path): text.encode(errors="backslashreplace") if isinstance(text, str) else text
        for path, text in contents.items()
    }
    with ExitStack() as cleanup, ExitStack() as undo:
        drafts = {}
        for path in filter(_can_be_replaced, encoded):
            with _naming(path):
                drafts[path] = _scratch_beside(path, cleanup)
                with drafts[path].open("xb") as file:
                    if path.exists():
                        shutil.copymode(path, drafts[path])
                    file.write(encoded[path])
        for path in encoded:
            if path not in drafts:
                with _naming(path):
                    _write_in_place(path, encoded[path])
        for later, (path, draft) in enumerate(drafts.items(), 1):
            with _naming(path):
                target = path.resolve()
                if not target.exists():
                    undo.callback(target.unlink, missing_ok=True)
                elif later < len(drafts):  # keep the old file, in case a later rename fails
                    undo.callback(target.replace(_scratch_beside(path, cleanup)).replace, target)
                draft.replace(target)
        undo.pop_all()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _check_writable(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
        return
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
    if not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:  # one does not exist yet
        return os.path.realpath(first) == os.path.realpath(second)


def _can_be_replaced(path: Path) -> bool:
    """Nothing can be renamed onto a pipe, a device, or a file in a read-only folder."""
    is_plain = path.is_file() and os.access(path.resolve().parent, os.W_OK)
    return not path.exists() or (is_plain and not _standard_stream(path))


def _scratch_beside(path: Path, cleanup: ExitStack) -> Path:
    scratch = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
    cleanup.callback(scratch.unlink, missing_ok=True)
    return scratch


def _write_in_place(path: Path, content: bytes) -> None:
    if stream := _standard_stream(path):
        # Opening /dev/stdout anew would empty a file to which the shell appends.
        stream.flush()
        stream.buffer.write(content)
        stream.flush()
    else:
        path.write_bytes(content)


def _standard_stream(path: Path) -> TextIO | None:
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError):
            if stream and os.path.samestat(path.stat(), os.fstat(stream.fileno())):
                return stream
    return None
