"""Encode and decode `.lossx` files as versioned JSON, with floats exact to the last bit."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, structs
from msgspec.json import decode

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS, LabeledDataset
from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import MAX_FILE_BYTES, ROWS_PER_CHUNK, write_file
from lossexplorer.io.migrations import find_loss_names, migrate_from_v1
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.io.schema import FORMAT_NAME, FORMAT_VERSION, FileRecord, HeaderRecord
from lossexplorer.lessons.lesson import MAX_LESSON_STEPS, check_formula_count

# Upper bounds on the punctuation of the largest valid scene or lesson.
_MAX_BRACKETS = 2 * MAX_POINTS + 10_000
_MAX_COMMAS = 12 * MAX_POINTS
_MAX_QUOTES = 700 * MAX_LESSON_STEPS
# A decoding error can quote any text of the file, so only its two ends are reported.
_ERROR_HEAD_LENGTH = 100
_ERROR_TAIL_LENGTH = 300
_INDENT = "  "


def decode_file_record(contents: bytes) -> FileRecord:
    """Validate `contents` against the schema, after migrating an earlier format version."""
    contents = contents.removeprefix(codecs.BOM_UTF8)
    _check_token_counts(contents)
    try:
        header = decode(contents, type=HeaderRecord)
        if header.format != FORMAT_NAME:
            raise InputError("this is not a Loss Explorer file")
        if header.version > FORMAT_VERSION:
            raise InputError(
                f"a newer Loss Explorer saved this, in format {header.version}; update to open it"
            )
        check_formula_count(find_loss_names(contents))
        if header.version == 1:
            contents = migrate_from_v1(contents)
        return decode(contents, type=FileRecord)
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise _create_damaged_file_error(str(error)) from None


@contextmanager
def locate_errors(json_path: str) -> Iterator[None]:
    """Report a value that a domain class rejects as msgspec reports a schema violation."""
    try:
        yield
    except InputError as error:
        raise _create_damaged_file_error(f"{error} - at `{json_path}`") from None


def encode_file(**sections: Any) -> bytes:
    """Return a file with the current header and these top-level keys of `FileRecord`."""
    document = {"format": FORMAT_NAME, "version": FORMAT_VERSION, **sections}
    chunks = _generate_json_chunks(document, "")
    return b"".join(chunk.encode(errors="replace") for chunk in chunks) + b"\n"


def write_with_fingerprint(path: Path, contents: bytes) -> FileFingerprint:
    """Raise `InputError`, and write nothing, if the reader would reject `contents` for its size."""
    if len(contents) > MAX_FILE_BYTES:
        raise InputError(
            f"the file would have {len(contents):,} bytes; "
            f"the limit is {MAX_FILE_BYTES // 10**6} MB"
        )
    _check_token_counts(contents)
    write_file(path, [contents])
    return FileFingerprint.from_contents(path, contents)


def _create_damaged_file_error(cause: str) -> InputError:
    cause = " ".join(cause.split())
    if len(cause) > _ERROR_HEAD_LENGTH + _ERROR_TAIL_LENGTH:
        cause = f"{cause[:_ERROR_HEAD_LENGTH]}…{cause[-_ERROR_TAIL_LENGTH:]}"
    return InputError(f"the file is damaged: {cause}")


def _check_token_counts(contents: bytes) -> None:
    """Bound the decoder's memory, since it builds a whole list before it checks the length."""
    if contents.count(b"[") > _MAX_BRACKETS or contents.count(b",") > _MAX_COMMAS:
        raise InputError(
            f"there are too many points or numbers; the limit is {MAX_POINTS:,} points"
        )
    quote_count = contents.count(b'"')
    if quote_count > _MAX_QUOTES and quote_count - contents.count(b'\\"') > _MAX_QUOTES:
        raise InputError(
            f"there are too many keys and names; a lesson may have {MAX_LESSON_STEPS} steps"
        )


def _generate_json_chunks(value: Any, indent: str) -> Iterator[str]:
    """Yield JSON with a line for each key and point, in chunks that do not stall the GUI thread."""
    inner_indent = indent + _INDENT
    match value:
        case Struct():
            yield from _generate_json_chunks(structs.asdict(value), indent)
        case LabeledDataset():
            yield from _generate_point_chunks(value, indent)
        case dict():
            for index, (key, item) in enumerate(value.items()):
                yield f"{',' if index else '{'}\n{inner_indent}{json.dumps(key)}: "
                yield from _generate_json_chunks(item, inner_indent)
            yield f"\n{indent}}}"
        case [dict(), *_]:
            for index, item in enumerate(value):
                yield f"{',' if index else '['}\n{inner_indent}"
                yield from _generate_json_chunks(item, inner_indent)
            yield f"\n{indent}]"
        case _:
            yield json.dumps(value, ensure_ascii=False, allow_nan=False)


def _generate_point_chunks(data: LabeledDataset, indent: str) -> Iterator[str]:
    row_indent = indent + _INDENT
    yield "["
    for start in range(0, len(data), ROWS_PER_CHUNK):
        batch = slice(start, start + ROWS_PER_CHUNK)
        rows = zip(data.points[batch].tolist(), data.labels[batch].tolist(), strict=True)
        if start:
            yield ","
        yield ",".join(f"\n{row_indent}[{x!r}, {y!r}, {label}]" for (x, y), label in rows)
    yield f"\n{indent}]"
