"""Detect a table's layout from its first rows, and separate data rows from other rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose
from typing import NamedTuple

from lossexplorer.io.tables.cell_parsing import (
    is_missing,
    is_mostly_numeric,
    is_number,
    normalize_text,
    parse_plain_numbers,
    quote_text,
    sample_nonmissing_values,
    trim_trailing_empty,
)
from lossexplorer.io.tables.header_detection import HeaderCandidate, find_header, has_hash_prefix
from lossexplorer.io.tables.sheet import NoRowsError, NumberedRow, TableError

MAX_SAMPLE_ROWS = 300
MAX_COLUMNS = 16_384  # as in a spreadsheet
_QUOTE_NAMES_HINT = "quote names that contain spaces, or separate the columns with commas"
_NAME_ALL_COLUMNS_HINT = "name every column, and quote numbers that contain the separator"
_MIN_ROWS_FOR_SUMMARY = 5
_TOTAL_RELATIVE_TOLERANCE = 1e-3  # allows for rounding in a displayed total
_MIN_TOTAL_TERMS = 4  # fewer values could add up by coincidence
_DIGITS = frozenset("0123456789")
_SUMMARY_NAME_PATTERN = re.compile(
    r"((grand|overall) )?(sum|averages?|avg|means?|summe|gesamt|mittelwert|moyenne|合计)[.:]?"
    r"|(\w+ |sub-?)?totals?[.:]?"
)
_STATISTIC_NAME_PATTERN = re.compile(
    r"(median|min(imum)?|max(imum)?|count|sd|std|st\.? ?dev|variance)[.:]?"
)


class CellBlock(NamedTuple):
    """Data rows, stored by column."""

    row_numbers: list[int]  # 1-based, in the file
    columns: list[list[str]]
    skipped_rows: list[int]  # row numbers of the non-data rows, except comments


@dataclass(frozen=True)
class TableLayout:
    separator: str
    column_names: list[str]  # one for each column, empty where the header gives none
    numeric_mask: list[bool]
    line_offset: int = 0  # the number of lines before the first data row
    has_short_header: bool = False  # R omits the cell above the row names
    trailing_empty_count: int = 0  # empty cells at the end of most rows
    header_row: int = 0
    title_rows: tuple[int, ...] = ()  # the other rows above the data
    label_index: int | None = None
    has_only_data_rows: bool = False  # the format does not allow notes between rows

    def filter_data_rows(self, rows: Iterable[NumberedRow]) -> CellBlock:
        """Return the data rows of `rows`, and the row numbers of the skipped ones."""
        width = len(self.column_names)
        trailing_cells = [""] * self.trailing_empty_count
        probe_index = next(
            (index for index in range(1, width) if self.numeric_mask[index]), width - 1
        )
        expected_length = width + self.trailing_empty_count
        probe_name = self.column_names[probe_index]
        # In these layouts, a note can have as many cells as a data row.
        needs_strict_check = self.trailing_empty_count or self.separator == " "
        row_numbers = []
        flat_cells = list[str]()
        skipped_rows = []
        for line_number, cells in rows:
            # Fast path: a row of the expected length with a number in the probe column is data.
            if not (
                len(cells) == expected_length
                and cells[probe_index][-1:] in _DIGITS
                and cells[probe_index] != probe_name
                and "#" not in cells[0]
                and (
                    not needs_strict_check
                    or (cells[width:] == trailing_cells and is_number(cells[probe_index]))
                )
            ):
                # `not cells` is a shortcut for blank lines.
                if not cells or not trim_trailing_empty(cells):
                    continue
                normalized_cells = self._normalize_row(line_number, cells)
                if not normalized_cells:
                    if not _is_text_comment(cells):
                        skipped_rows.append(line_number)
                    continue
                cells = normalized_cells
            row_numbers.append(line_number)
            flat_cells += cells[:width] if needs_strict_check else cells
        return CellBlock(
            row_numbers, [flat_cells[index::width] for index in range(width)], skipped_rows
        )

    def _normalize_row(self, line_number: int, cells: list[str]) -> list[str] | None:
        """Return `cells` with exactly one cell per column, or None if the row is not data."""
        width = len(self.column_names)
        used_count = len(trim_trailing_empty(cells))
        if not self.has_only_data_rows and self._is_non_data_row(cells, used_count):
            return None
        # Padding a short row is safe only if a shifted cell cannot be mistaken for a feature.
        can_pad = width == 3 or not any(self.numeric_mask[len(cells) :])
        if used_count > width or (len(cells) < width and (len(cells) < 2 or not can_pad)):
            noun = "cells" if used_count > 1 else "cell"
            raise TableError(
                f"row {line_number} has {used_count} {noun} where the table has {width} "
                f"columns; check its separators: {quote_text(self.separator.join(cells))}"
            )
        return cells[:width] + [""] * (width - len(cells))

    def _is_non_data_row(self, cells: list[str], used_count: int) -> bool:
        """Return whether a row is a comment, a note or a repeated header."""
        first_cell = cells[0].strip()
        is_full_width = len(cells) == len(self.column_names)
        if first_cell.startswith("#") and used_count == 1 and not is_full_width:
            return True
        if first_cell.startswith("###") and (
            self.separator == " " or not any(map(is_number, cells))
        ):
            return True  # a comment banner, not a spreadsheet's column overflow
        if is_number(first_cell) or (is_missing(first_cell) and (used_count > 1 or first_cell)):
            matches_header = [cell.strip() for cell in cells] == self.column_names
            return matches_header and not all(map(is_number, self.column_names))
        if first_cell.startswith("#"):
            return not self._is_hash_data_row(cells, used_count)
        header_cells = self.column_names[1:] if self.has_short_header else self.column_names
        used_cells = [cell.strip() for cell in cells[:used_count]]
        if used_count > 1 and used_cells == header_cells[:used_count]:
            return True
        tokens = re.findall(r"[^\s;|]+", " ".join(cells).replace(", ", " "))
        numeric_token_count = sum(all(map(is_number, token.split(","))) for token in tokens)
        if is_full_width and used_count > 1:
            return self.separator == " " and not numeric_token_count and not is_missing(cells[1])
        if is_full_width and not self.numeric_mask[0] and len(tokens) == 1:
            return False  # a label whose numbers are missing
        if re.search(r"\d[,;|\t] ?[-\d.]+[,;|\t]", first_cell):
            return False  # a row with the wrong separator
        numeric_cell_count = sum(map(is_number, cells))
        if self.separator == " ":
            is_mostly_text = 2 * numeric_token_count < len(tokens)
            return is_mostly_text and numeric_cell_count < max(2, sum(self.numeric_mask))
        is_prose = self.numeric_mask[0] or " " in first_cell or ":" in first_cell
        return not numeric_cell_count or (numeric_cell_count == 1 and is_prose)

    def _is_hash_data_row(self, cells: list[str], used_count: int) -> bool:
        """Return whether a row that starts with "#" has the shape of data, as with the id #12."""
        width = len(self.column_names)
        if not has_hash_prefix(cells[0]) or not 1 < used_count <= width:
            return False
        if self.separator == " ":  # the words of a comment can fill a row by coincidence
            if len(cells) < width or (self.numeric_mask[0] and not is_number(cells[0][1:])):
                return False
        elif any(self.numeric_mask[len(cells) :]):
            return False
        elif len(cells) == width and is_number(cells[0][1:]):
            return True
        pairs = zip(cells[1:], self.numeric_mask[1:], strict=False)
        values = [cell for cell, is_numeric in pairs if is_numeric]
        return any(map(is_number, values)) or (bool(values) and all(map(is_missing, values)))


def _is_text_comment(cells: list[str]) -> bool:
    """Return whether a row is a "#" comment with too few numbers to be a row of data."""
    if not cells[0].lstrip().startswith("#"):
        return False
    if has_hash_prefix(cells[0]) and is_missing(cells[0]) and cells[0].strip("# "):
        return False  # a spreadsheet error, such as #SPILL!
    return sum(is_number(cell.lstrip("# ")) for cell in cells) < 2


def detect_layout(sample: list[NumberedRow], separator: str, header_row: int | None) -> TableLayout:
    """Detect the layout. `header_row` is 1-based; 0 means no header, and None detects it."""
    for line_number, cells in sample:
        if len(cells) > MAX_COLUMNS:
            raise TableError(
                f"row {line_number} has too many cells; the limit is {MAX_COLUMNS:,} columns"
            )
    sample = [row for row in sample if trim_trailing_empty(row[1])]
    data_rows = find_data_rows([row for row in sample if row[0] > (header_row or 0)])
    if not data_rows:
        raise NoRowsError
    width = max(len(trim_trailing_empty(row)) for row in data_rows)
    numeric_mask = [
        is_mostly_numeric(sample_nonmissing_values(row[index] for row in data_rows))
        for index in range(width)
    ]
    label_index = None
    first_row = HeaderCandidate(*sample[0], data_rows, numeric_mask)
    if header_row is not None:
        row = next(row for row in sample if row[0] >= header_row)
        line_offset = row[0] if header_row else 0
        header = HeaderCandidate(*row, data_rows, numeric_mask) if header_row else None
    else:
        line_offset, header = find_header(sample, data_rows, numeric_mask)
        if header and separator == " " and _is_title_line(header.names, width):
            header = None
        elif not header and first_row.is_sklearn_header:
            line_offset = first_row.line_number
            label_index = width - 1
    names = header.names if header else []
    if header and len(header.cells) == len(data_rows[0]) and not header.is_comment:
        names = names + [""] * (width - len(names))  # the last names are there, but empty
    names_contain_spaces = separator == " " and all(
        len(cells) < len(names) for line_number, cells in sample if line_number > line_offset
    )
    has_short_header = len(names) == width - 1 and _is_row_name_column(
        [row[0] for row in data_rows]
    )
    if has_short_header:
        names = ["", *names]
    elif header and (
        names_contain_spaces
        or (len(names) < width and all(cells[width - 1].strip() for cells in data_rows))
    ):
        raise TableError(
            f"row {header.line_number} names {len(names)} columns "
            f"but the rows below have {width} cells; "
            + (_QUOTE_NAMES_HINT if names_contain_spaces else _NAME_ALL_COLUMNS_HINT)
        )
    names = names + [""] * (width - len(names))
    numeric_mask += [False] * (len(names) - width)
    trailing_empty_count = max(len(data_rows[0]) - len(names), 0)
    header_line = header.line_number if header else 0
    title_rows = tuple(
        line_number
        for line_number, cells in sample
        if line_number != header_line and line_number <= line_offset and not _is_text_comment(cells)
    )
    return TableLayout(
        separator,
        names,
        numeric_mask,
        line_offset,
        has_short_header,
        trailing_empty_count,
        header_line,
        title_rows,
        label_index,
    )


def _is_title_line(tokens: list[str], column_count: int) -> bool:
    """Return whether a space-separated line is a title: long, and ending in a year or a period."""
    ends_like_title = re.fullmatch(r"(19|20)\d\d|.*[.:]", tokens[-1]) is not None
    return len(tokens) > 2 * column_count and ends_like_title


def count_summary_rows(columns: list[list[str]]) -> int:
    """Count the trailing summary rows, such as Total or Average. A repeated name is a class."""
    summary_count = 0
    for trailing_count, row in enumerate(zip(*map(reversed, columns), strict=True), 1):
        text_cells = (
            (index, normalize_text(cell)) for index, cell in enumerate(row) if not is_number(cell)
        )
        column_index, name = next(((index, text) for index, text in text_cells if text), (0, ""))
        if not (_SUMMARY_NAME_PATTERN.fullmatch(name) or _STATISTIC_NAME_PATTERN.fullmatch(name)):
            break
        if (
            list(map(normalize_text, columns[column_index])).count(name) > 1
            or len(columns[column_index]) < _MIN_ROWS_FOR_SUMMARY
        ):
            break
        summary_count = (
            trailing_count if summary_count or _SUMMARY_NAME_PATTERN.fullmatch(name) else 0
        )
    return summary_count or int(_has_totals_row(columns))


def _has_totals_row(columns: Iterable[list[str]]) -> bool:
    """Return whether each number in the last row is its column's sum, at least two nontrivially."""
    nontrivial_count = 0
    for *preceding_cells, last_cell in columns:
        for total in parse_plain_numbers([last_cell]):
            values = parse_plain_numbers(preceding_cells)
            if not isclose(total, sum(values), rel_tol=_TOTAL_RELATIVE_TOLERANCE):
                return False
            if len(values) >= _MIN_TOTAL_TERMS and total > max(values):
                nontrivial_count += 1
    return nontrivial_count > 1


def find_data_rows(sample: list[NumberedRow]) -> list[list[str]]:
    """Return the rows that contain a number and have the most common length."""
    candidates = [row for row in sample if len(row[1]) > 1 and any(map(is_number, row[1]))]
    uncommented_count = sum(not cells[0].startswith("#") for _, cells in candidates)
    # "#" rows at the top are comments, unless the other rows are only a title or a footer.
    data_start = 0
    if uncommented_count > 2 or 2 * uncommented_count >= len(candidates):
        uncommented_lines = (
            line_number for line_number, cells in sample if cells and not cells[0].startswith("#")
        )
        data_start = next(uncommented_lines, 0)
    rows = [
        cells
        for line_number, cells in candidates
        if not cells[0].startswith("#") or (line_number > data_start and has_hash_prefix(cells[0]))
    ]
    rows = rows or [cells for _, cells in candidates]
    length_counts = Counter(map(len, rows))
    length = max(length_counts, key=lambda length: (length_counts[length], length), default=0)
    return [cells for cells in rows if len(cells) == length]


def _is_row_name_column(cells: list[str]) -> bool:
    if all(cell.isdecimal() for cell in cells):
        cells = [cell.lstrip("0") for cell in cells]
    elif any(map(is_number, cells)):
        return False
    return len(set(cells)) == len(cells)
