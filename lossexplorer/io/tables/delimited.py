"""Split delimited text into rows, with `np.loadtxt` as a fast path and `csv` as the fallback."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import IntArray
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.datasets.labeled_dataset import MAX_COORDINATE, MAX_POINTS
from lossexplorer.io.tables.cell_parsing import is_number
from lossexplorer.io.tables.layout import (
    MAX_COLUMNS,
    MAX_SAMPLE_ROWS,
    CellBlock,
    TableLayout,
    detect_layout,
    find_data_rows,
)
from lossexplorer.io.tables.sheet import NumberedRow, TableError

SEPARATORS = "\t;,| "  # in order of precedence, for ties
MAX_LINES = 2 * MAX_POINTS + 1000  # allows an empty line after every row
# Small chunks limit the slow path to the rows near an irregular one, and fit in the CPU cache.
CHUNK_CHARACTERS = 1 << 15
_MIN_CHUNK_CHARACTERS_PER_COLUMN = 64  # so that a block of a wide table still has many rows
_MIN_SAMPLE_LINES = 4  # a header and three data rows
_MAX_LINE_LENGTH = 1_000_000
_SAMPLE_CHARACTERS = 200_000
_MAX_LINES_PER_ROW = 30
_MAX_CATEGORY_LENGTH = 100


class TextBlock(NamedTuple):
    """Consecutive rows, stored as unparsed text until the columns are selected."""

    line_offset: int  # the number of lines in the file before `text`
    text: str
    layout: TableLayout
    summary_rows: Sequence[int] = ()  # row numbers of the totals at the end of the table

    def iter_rows(self) -> Iterable[NumberedRow]:
        rows = split_rows(self.text, self.layout.separator, self.line_offset)
        return (
            (row for row in rows if row[0] not in self.summary_rows) if self.summary_rows else rows
        )

    def split_cells(self) -> CellBlock:
        return self.layout.filter_data_rows(self.iter_rows())

    def parse_with_loadtxt(
        self, numeric_indices: Sequence[int], category_codes: dict[int, dict[str, int]]
    ) -> list[Any] | None:
        """Return the two numeric columns and then the categorical ones, each of shape (n_rows,).

        `category_codes` maps a column index to the code of each known value. Return None if any row
        is irregular or has an unknown category; the caller then uses `split_cells`.
        """
        text = self.text
        separator = self.layout.separator
        # `loadtxt` would keep a quote that follows a space, and split at a non-breaking space.
        is_unsupported = not text.isascii() if separator == " " else '"' in text and ' "' in text
        max_length = max(
            (len(category) for codes in category_codes.values() for category in codes), default=0
        )
        if (
            is_unsupported
            or self.summary_rows
            or "#" in text
            or not text.strip()
            or max_length > _MAX_CATEGORY_LENGTH
        ):
            return None
        # A longer value is truncated, but remains too long to equal a known category.
        dtypes = dict.fromkeys(numeric_indices, "f8") | dict.fromkeys(
            category_codes, f"U{max_length + 2}"
        )
        fields = [
            (str(index), dtypes.get(index, "U1")) for index in range(len(self.layout.column_names))
        ]
        lines = text.split("\n")
        try:
            records = np.loadtxt(
                lines, fields, None, separator.strip(" ") or None, quotechar='"', ndmin=1
            )
        except ValueError:
            if separator == " " or '"' in text:
                return None
            # `loadtxt` rejects an empty numeric cell, so retry with "nan" in the empty cells.
            filled_text = f"\n{text}".replace(f"\n{separator}", f"\nnan{separator}")[1:]
            filled_text = filled_text.replace(2 * separator, f"{separator}nan{separator}")
            if filled_text == text:
                return None
            return self._replace(text=filled_text).parse_with_loadtxt(
                numeric_indices, category_codes
            )
        numeric_columns = [records[str(index)].copy() for index in numeric_indices]
        encoded_columns = [
            _encode_categories(records[str(index)], codes)
            for index, codes in category_codes.items()
        ]
        # A row with neither number may be a note. Its NaN defers the block to `split_cells`.
        is_in_range = np.fmax(*map(np.abs, numeric_columns)).max() <= MAX_COORDINATE
        row_count = len(records)
        has_one_row_per_line = row_count == len(lines) or row_count == len(lines) - lines.count("")
        if is_in_range and has_one_row_per_line and min(map(np.min, encoded_columns)) >= 0:
            return numeric_columns + encoded_columns
        return None


def _encode_categories(cells: NDArray[np.str_], codes: dict[str, int]) -> IntArray:
    """Return the code of each cell, or −1 for an unknown category.

    `codes` comes from `csv`, which strips a space after a separator, whereas `loadtxt` keeps it.
    """
    encoded = np.full(len(cells), -1, np.int32)
    prefix = " " if cells[0].startswith(" ") else ""
    for category, code in codes.items():
        encoded[cells == prefix + category] = code
    return encoded


def detect_text_layout(text: str, header_row: int | None) -> TableLayout:
    """Detect the layout, using the separator that puts the most digits in numeric cells."""
    lines = get_sample_lines(text)
    sample_text = "".join(lines)
    candidates = [
        candidate
        for candidate in SEPARATORS
        if candidate in sample_text or (candidate == " " and "\t" in sample_text)
    ]
    samples = {
        separator: list(_parse_sample_rows(lines, separator)) for separator in candidates or ","
    }
    separator = max(
        samples, key=lambda separator: _count_numeric_digits(find_data_rows(samples[separator]))
    )
    return detect_layout(samples[separator], separator, header_row)


def split_text_blocks(text: str, layout: TableLayout) -> list[TextBlock]:
    start = 0
    for _ in range(layout.line_offset):
        start = text.find("\n", start) + 1 or len(text)
    min_size = _MIN_CHUNK_CHARACTERS_PER_COLUMN * len(layout.column_names)
    chunks = iter_text_chunks(text, start, layout.line_offset, min_size, layout.separator)
    return [TextBlock(*chunk, layout) for chunk in chunks]


def format_tsv(rows: Iterable[NumberedRow]) -> str:
    """Return `rows` as tab-separated text, padded so that line numbers equal row numbers."""
    buffer = io.StringIO()
    previous_number = 0
    write_row = csv.writer(buffer, delimiter="\t", lineterminator="\n").writerow
    for number, cells in rows:
        raise_if_cancelled()
        buffer.write("\n" * (number - previous_number - 1))
        write_row(cells)
        previous_number = number
    return buffer.getvalue()


def iter_text_chunks(
    text: str, start: int = 0, line_offset: int = 0, min_size: int = 0, separator: str = ""
) -> Iterator[tuple[int, str]]:
    """Yield (line offset, text) for chunks of whole lines, beginning at index `start`.

    If `separator` is given, a chunk never ends inside a quoted cell.
    """
    size = max(CHUNK_CHARACTERS, min_size)
    while start < len(text):
        raise_if_cancelled()
        target_end = start + size * (1 if start + 2 * size < len(text) else 2)
        end = text.find("\n", target_end) + 1 or len(text)
        if end - text.rfind("\n", 0, target_end) > _MAX_LINE_LENGTH:
            raise TableError(f"a row is longer than {_MAX_LINE_LENGTH:,} characters")
        quote_index = text.rfind('"', start, end) if separator else -1
        # A quote after a separator or whitespace may open a cell that continues past `end`.
        if quote_index >= 0 and text[quote_index - 1 : quote_index] in separator + '\n\t "':
            end = start + _find_row_end(
                text[start : end + _MAX_LINE_LENGTH], end - start, separator
            )
        yield line_offset, text[start:end].removesuffix("\n")
        line_offset += text.count("\n", start, end)
        start = end
        if line_offset > MAX_LINES:
            raise TableError(f"there are too many rows; the limit is {MAX_POINTS:,} points")


def iter_lines(text: str) -> Iterator[str]:
    return (line for _, chunk in iter_text_chunks(text) for line in chunk.split("\n"))


def get_sample_lines(text: str) -> list[str]:
    """Return the first lines, for layout detection. Long lines reduce their number."""
    line_count = text.count("\n", 0, _SAMPLE_CHARACTERS) + 1
    return list(islice(iter_lines(text), min(max(line_count, _MIN_SAMPLE_LINES), MAX_SAMPLE_ROWS)))


def _find_row_end(text: str, min_index: int, separator: str) -> int:
    """Return the first index, at or after `min_index`, where a row ends."""
    file = io.StringIO(text)
    with suppress(csv.Error):  # `split_rows` reports the error later
        for _ in _make_csv_reader(map(_strip_comment_quotes, file), separator):
            if file.tell() >= min_index:
                break
    return max(file.tell(), min_index)


def _make_csv_reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_rows(text: str, separator: str, line_offset: int = 0) -> Iterable[NumberedRow]:
    """Split `text`, which follows `line_offset` lines of the file, into numbered rows."""
    lines = text.split("\n")
    if '"' not in text and len(text) < csv.field_size_limit():  # then each line is a row
        return enumerate(_make_csv_reader(lines, separator), line_offset + 1)
    rows = []
    line_number = line_offset + 1
    try:
        for cells in _make_csv_reader(
            (_strip_comment_quotes(text_line) + "\n" for text_line in lines), separator
        ):
            continuation_lines = []
            if "\n" in "".join(cells):
                continuation_lines = [
                    text_line for cell in cells for text_line in cell.split("\n")[1:]
                ]
                if any(
                    sum(map(is_number, text_line.split(separator))) > 1
                    for text_line in continuation_lines
                ):
                    raise TableError(f"row {line_number} opens a quote that it does not close")
                cells = [cell.replace("\n", " ") for cell in cells]
            rows.append((line_number, cells))
            line_number += 1 + len(continuation_lines)
    except csv.Error:
        raise TableError(
            f"row {line_number} has an unclosed quote or a cell that is too long"
        ) from None
    return rows


def _strip_comment_quotes(line: str) -> str:
    """Remove the quotes from a comment line, so that they cannot open a quoted cell."""
    return line.replace('"', "") if line.startswith("# ") else line


def _parse_sample_rows(lines: list[str], separator: str) -> Iterator[NumberedRow]:
    """Yield rows, confining the effect of an unmatched quote to one line.

    A multiline row has the number of its last line.
    """
    start = 0
    while start < len(lines):
        ends = range(start + 1, min(start + _MAX_LINES_PER_ROW, len(lines)) + 1)
        balanced_ends = (end for end in ends if "".join(lines[start:end]).count('"') % 2 == 0)
        try:
            end = next(balanced_ends)
            [(_, cells)] = split_rows("\n".join(lines[start:end]), separator)
        except StopIteration, ValueError:  # the quote stays open, or those lines are not one row
            unquoted_line = lines[start].replace('"', "")[: csv.field_size_limit()]
            end = start + 1
            cells = next(_make_csv_reader([unquoted_line], separator))
        yield end, cells[: MAX_COLUMNS + 1]
        start = end


def _count_numeric_digits(data_rows: list[list[str]]) -> int:
    return sum(sum(map(str.isdigit, "".join(filter(is_number, row)))) for row in data_rows)
