"""Bounded file reads and atomic file writes, which report failures as `InputError`."""

import os
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lossexplorer.core.errors import InputError

MAX_FILE_BYTES = 200_000_000
MAX_TEMP_FILE_AGE_SECONDS = 3600  # since the last write; an older temporary file is stale
ROWS_PER_CHUNK = 2000  # small enough that encoding one chunk does not stall the GUI thread


def read_file(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError("this is a directory, not a file")
        with path.open("rb") as file:
            size = path.stat().st_size
            if size <= MAX_FILE_BYTES:  # a pipe reports no size, so the read is bounded too
                data = file.read(MAX_FILE_BYTES + 1)
                size = len(data)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    if size > MAX_FILE_BYTES:
        raise InputError(f"the file is too large; the limit is {MAX_FILE_BYTES // 10**6} MB")
    return data


def write_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Write `chunks` atomically: the old file stays intact until the new one is on disk.

    Every save must use this function.
    """
    target = Path(os.path.realpath(path))  # write to a symlink's target, preserving the link
    temp_path = target.parent / f"{_make_temp_prefix(target)}{secrets.token_hex(6)}.tmp"
    remove_stale_temp_files(target)
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"{path} could not be saved: it is not a file that can be changed.")
        try:
            with temp_path.open("xb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temp_path)
            _replace_file(temp_path, target)
        finally:
            temp_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} could not be saved: {error.strerror}.") from None


def remove_stale_temp_files(path: Path) -> None:
    """Remove the temporary files of interrupted saves: all for `path`, and old ones for others."""
    prefix = _make_temp_prefix(path)
    with suppress(OSError):  # the file is in use by another save, or owned by another user
        for temp_path in path.parent.glob(".lossexplorer-*.tmp"):
            if temp_path.name.startswith(prefix) or (
                time.time() - temp_path.stat().st_mtime > MAX_TEMP_FILE_AGE_SECONDS
            ):
                temp_path.unlink()


def _replace_file(temp_path: Path, target: Path) -> None:
    try:
        os.replace(temp_path, target)
    except PermissionError as error:
        # Windows cannot replace an open file, and reports only that access is denied.
        if sys.platform == "win32":
            error.strerror = (
                "it may be open in another program, such as Excel. "
                "Close it there and try again, or choose another name"
            )
        raise


def _make_temp_prefix(path: Path) -> str:
    return f".lossexplorer-{zlib.crc32(os.fsencode(path.name)):08x}-"
