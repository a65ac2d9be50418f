"""Write an export without destroying an input, or a file that is not an earlier export."""

import codecs
import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import read_file, write_file
from lossexplorer.io.overwrite_check import OverwriteError
lazy from lossexplorer.io.tables.column_selection import EXPORT_COLUMN_NAMES

CREATOR_NAME = "Loss Explorer"
# The signature must be in the file's own metadata, which is at its start: a document that embeds
# one of our figures contains that figure's signature further on.
_MAX_HEADER_BYTES = 4096
_CREATOR_BYTES = CREATOR_NAME.encode()
_HEADER_SIGNATURES = frozendict(
    {
        ".svg": b"<desc>Made with " + _CREATOR_BYTES + b"</desc>",
        ".pdf": b"/Creator (" + codecs.BOM_UTF16_BE + CREATOR_NAME.encode("utf-16-be") + b")",
    }
)
# Our images have no creator metadata, so any image of the same format counts as an earlier export.
_IMAGE_MAGIC_NUMBERS = frozendict({".png": b"\x89PNG", ".gif": b"GIF8"})
_HTML_FOOTER = b'<p class="note">Made with ' + _CREATOR_BYTES + b"</p>\n<script>"


def write_export(path: Path, chunks: Iterable[bytes], *, overwrite: bool = False) -> None:
    """Write a figure, an animation, a handout, a web page or a CSV of points."""
    if not overwrite:
        check_export_path(path)
    write_file(path, chunks)


def check_export_path(path: Path, input_path: str | None = None) -> None:
    """Raise `OverwriteError` if `path` is `input_path`, or holds anything but an earlier export."""
    if not (contents := read_existing_output(path)):
        return
    if input_path and os.path.exists(input_path) and path.samefile(input_path):
        raise OverwriteError(f"{path.name} is the input file, and the export would destroy it.")
    if not _is_export(contents, path.suffix.lower()):
        raise OverwriteError(
            f"{path.name} is not a Loss Explorer export, and exporting there would destroy it."
        )


def read_existing_output(path: Path) -> bytes:
    """Return the contents that a write to `path` would replace: empty if there is no file."""
    if not os.path.isfile(path):
        return b""
    try:
        return read_file(path)
    except InputError as error:
        raise OverwriteError(f"{path.name} is already there, but {error}.") from None


def parse_exported_csv(contents: bytes, *, header_only: bool = False) -> list[list[str]]:
    """Return the rows, or none unless `contents` is CSV in UTF-8 with a byte-order mark."""
    if not contents.startswith(codecs.BOM_UTF8):
        return []
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(contents), "utf-8-sig", newline=""))
    try:
        return [next(reader, [])] if header_only else list(reader)
    except UnicodeError, csv.Error:
        return []


def _is_export(contents: bytes, suffix: str) -> bool:
    if suffix == ".html":
        return contents.startswith(b"<!DOCTYPE html>\n") and _HTML_FOOTER in contents
    if suffix == ".csv":
        rows = parse_exported_csv(contents, header_only=True)
        return bool(rows) and rows[0][2:] == list(EXPORT_COLUMN_NAMES)
    if suffix in _IMAGE_MAGIC_NUMBERS:
        return contents.startswith(_IMAGE_MAGIC_NUMBERS[suffix])
    signature = _HEADER_SIGNATURES.get(suffix)
    return signature is not None and signature in contents[:_MAX_HEADER_BYTES]
