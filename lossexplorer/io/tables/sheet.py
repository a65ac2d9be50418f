"""The input and output of a format reader: raw bytes, and rows of text cells with metadata.

A format reader is a function in `reader.FORMAT_READERS`. It takes a `TableSource` and returns the
file's sheets, or None if the file has another format. The first sheet that contains a table is
used. A reader raises `InputError` for a malformed file of its format, and calls
`raise_if_cancelled` in long loops.
"""

import io
import locale
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

lazy from bs4 import UnicodeDammit

from lossexplorer.core.errors import InputError

type NumberedRow = tuple[int, list[str]]  # (1-based row number in the file, cells)
_UNKNOWN_ENCODING_MESSAGE = "this is not text in a known encoding; choose one (--encoding)"


class TableError(InputError):
    """An error in the table that no column selection can avoid."""


class NoRowsError(TableError):
    def __str__(self) -> str:
        return "there are no rows of data; a table needs two columns of numbers and one of labels"


class UnknownEncodingError(InputError):
    """The file could not be decoded; another encoding may succeed."""


@dataclass(frozen=True)
class Sheet:
    """Rows of text cells, with the metadata that the file declares.

    If `column_names` is None, the header, titles and notes are detected among `rows`. Otherwise
    every row is data. The decimal mark is a period, and a missing value is "" or "?".
    """

    rows: Iterable[NumberedRow]  # iterated once, so it may be a generator
    column_names: Sequence[str] | None = None
    label_index: int | None = None  # 0-based index of the declared label column
    ignored_indices: frozenset[int] = frozenset()  # columns that are never selected by default
    notes: tuple[str, ...] = ()  # for the user: lowercase clauses without a final period
    column_numbers: Sequence[int] | None = None  # user-facing numbers; None means 1, 2, 3…
    # By column index, the nominal values that the header declares. A declared "NA" is a class.
    declared_values: Mapping[int, Sequence[str]] = field(default_factory=dict)


@dataclass
class TableSource:
    """A file's contents, or pasted text."""

    data: bytes
    suffix: str = ""  # lowercase, including the dot
    encoding: str | None = None  # specified by the user
    assumed_encoding: str = ""  # the detected code page; set when `text` is first read

    @cached_property
    def text(self) -> str:
        """Return the decoded text, with line endings normalized to line feeds.

        Raise `InputError` if `data` cannot be decoded, so check for binary formats first.
        """
        text = (
            _decode_text(self.data, self.encoding)
            if self.encoding
            else self._decode_with_detection()
        )
        if "\r" in text:
            newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
            text = newline_decoder.decode(text.replace("\r\r\n", "\n"), final=True)
        return text.removeprefix("\ufeff")

    def _decode_with_detection(self) -> str:
        if self.data.isascii():  # the common case, which avoids the slow import of bs4
            return self.data.decode()
        # Suppress a warning that would duplicate `UnknownEncodingError`.
        logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
        decoded = UnicodeDammit(self.data, user_encodings=["utf-8", locale.getencoding(), "cp1252"])
        if decoded.contains_replacement_characters or decoded.unicode_markup is None:
            # Replacement characters could merge two distinct labels.
            raise UnknownEncodingError(_UNKNOWN_ENCODING_MESSAGE)
        detected_encoding = decoded.original_encoding or ""
        self.assumed_encoding = "" if detected_encoding.startswith("utf") else detected_encoding
        return decoded.unicode_markup


def _decode_text(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, cp1251 or gbk") from None
    except ValueError:
        message = f"this is not text in {encoding}; choose another encoding"
        raise UnknownEncodingError(message) from None
