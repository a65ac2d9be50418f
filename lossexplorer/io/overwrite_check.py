"""Check whether a save may overwrite an existing file."""

import codecs
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct
from msgspec.json import decode

from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import read_file
from lossexplorer.io.schema import FORMAT_NAME


class FileFingerprint(NamedTuple):
    """The path and SHA-256 digest of a file when it was last read or written."""

    path: Path
    digest: str

    @classmethod
    def from_contents(cls, path: Path, contents: bytes) -> FileFingerprint:
        return cls(path.absolute(), hashlib.sha256(contents).hexdigest())


class OverwriteError(InputError):
    """A save would destroy unrelated data. The GUI asks for confirmation; the CLI fails."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} Save under another name, or remove that file first.")
        self.reason = reason


class _LessonKindRecord(Struct):
    student: str | None = None


class _FileKindRecord(Struct):
    format: str
    lesson: _LessonKindRecord | None = None


def get_lesson_kind(student_name: str | None) -> str:
    if student_name is None:
        return "lesson"
    return "student’s work" if student_name else "student copy"


def check_overwrite(path: Path, kind: str, fingerprint: FileFingerprint | None) -> None:
    """Raise `OverwriteError` if `path` holds another kind of file, or was modified externally.

    `kind` is "scene" or a result of `get_lesson_kind`. `fingerprint` identifies the file that the
    document was loaded from or last saved to.
    """
    if not os.path.isfile(path):
        return
    try:
        contents = read_file(path)
    except InputError as error:
        raise OverwriteError(f"{path.name} is already there, but {error}.") from None
    if not contents:
        return
    existing_kind = _detect_file_kind(contents)
    if existing_kind != kind:
        description = f"holds a {existing_kind}" if existing_kind else "is not a Loss Explorer file"
        raise OverwriteError(
            f"{path.name} {description}, and saving a {kind} there would destroy it."
        )
    current = FileFingerprint.from_contents(path, contents)
    if (
        fingerprint
        and fingerprint.path.resolve() == path.resolve()
        and fingerprint.digest != current.digest
    ):
        raise OverwriteError(f"{path.name} has changed since this window read or saved it.")


def _detect_file_kind(contents: bytes) -> str | None:
    try:
        record = decode(contents.removeprefix(codecs.BOM_UTF8), type=_FileKindRecord)
    except DecodeError, UnicodeError, RecursionError:
        return None
    if record.format != FORMAT_NAME:
        return None
    return get_lesson_kind(record.lesson.student) if record.lesson else "scene"
