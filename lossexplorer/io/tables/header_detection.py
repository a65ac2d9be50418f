"""Detect which row above a table's data is its header."""

import re
from dataclasses import dataclass
from functools import cached_property

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.io.tables.cell_parsing import (
    LABEL_COLUMN_NAMES,
    is_missing,
    is_number,
    normalize_text,
    parse_plain_numbers,
    trim_trailing_empty,
)
from lossexplorer.io.tables.sheet import NumberedRow

# An underline below a column name, or a placeholder for a dimensionless unit.
_DASHES_PATTERN = re.compile(r"[\[(:]?[-–—=]+[\]):]?")
# Rows per distinct value that identify a label column. The relaxed bound applies if every number
# in the candidate header is an integer above a column of floats.
_MIN_ROWS_PER_CLASS = 3
_RELAXED_MIN_ROWS_PER_CLASS = 1.5
_MAX_SMALL_INTEGER = 99  # larger integers may be column names, such as years or wavelengths


def has_hash_prefix(cell: str) -> bool:
    """Return whether `cell` is like "#5" or "#ff0000", which may be a value. "# 5" is a comment."""
    return re.match(r"\s*#\S", cell) is not None


@dataclass(frozen=True)
class HeaderCandidate:
    """A row near the top of a table, evaluated as a header for `data_rows`."""

    line_number: int
    cells: list[str]
    data_rows: list[list[str]]
    numeric_mask: list[bool]  # for each column

    @property
    def is_comment(self) -> bool:
        first_cell = self.cells[0].lstrip()
        return first_cell.startswith("###") or (
            first_cell.startswith("#") and not is_missing(first_cell)
        )

    @cached_property
    def names(self) -> list[str]:
        column_names = [cell.strip() for cell in trim_trailing_empty(self.cells)]
        if self.is_comment:  # NumPy writes its header as a comment
            column_names[0] = column_names[0].lstrip("# ")
            if not column_names[0] and len(column_names) > len(self.numeric_mask):
                del column_names[0]
        return column_names

    @cached_property
    def numeric_column_cells(self) -> list[str]:
        """Return this row's non-missing cells in the numeric columns."""
        pairs = zip(self.cells, self.numeric_mask, strict=False)
        return [cell.strip() for cell, is_numeric in pairs if is_numeric and not is_missing(cell)]

    @property
    def is_full_width(self) -> bool:
        return len(self.cells) >= len(self.numeric_mask) and not self.is_comment

    @property
    def is_sklearn_header(self) -> bool:
        """Return whether the row is scikit-learn's: n_samples, n_features, then class names."""
        counts = self.names[:2]
        class_names = self.names[2:]
        counts_match = counts[0].isdecimal() and counts[1:] == [str(len(self.numeric_mask) - 1)]
        has_integer_labels = all(self.numeric_mask) and all(
            map(str.isdecimal, self._get_column_cells(len(self.numeric_mask) - 1))
        )
        return (
            counts_match
            and has_integer_labels
            and len(class_names) != 1
            and not any(map(is_number, class_names))
        )

    @property
    def has_label_name(self) -> bool:
        return any(normalize_text(name) in LABEL_COLUMN_NAMES for name in self.names)

    @property
    def has_name_in_data(self) -> bool:
        """Return whether a text cell also occurs in its column's data, as a class name would."""
        pairs = enumerate(zip(self.names, self.numeric_mask, strict=False))
        return any(
            name and not is_numeric and name in self._get_column_cells(index)
            for index, (name, is_numeric) in pairs
        )

    @property
    def has_numeric_names(self) -> bool:
        """Return whether the row's numbers are column names.

        Examples are 2019,2020,label, and 450,650,tissue above values of a different magnitude.
        """
        if self.has_name_in_data:
            return False
        if self.has_label_name and all(
            cell.isdecimal() or not is_number(cell) for cell in self.numeric_column_cells
        ):
            return True
        indexed_names = list(enumerate(self.names[: len(self.numeric_mask)]))
        numeric_names = [(index, name) for index, name in indexed_names if is_number(name)]
        text_columns = [
            self._get_column_cells(index)
            for index, name in indexed_names
            if not (is_number(name) or is_missing(name))
        ]
        are_integers_among_floats = all(
            _is_integer_among_floats(name, self._get_column_cells(index))
            for index, name in numeric_names
        )
        min_rows_per_class = (
            _RELAXED_MIN_ROWS_PER_CLASS if are_integers_among_floats else _MIN_ROWS_PER_CLASS
        )
        return (
            len({name for _, name in numeric_names}) == len(numeric_names) > 0
            and any(
                1 < len(set(cells)) <= min(MAX_CLASSES, len(cells) / min_rows_per_class)
                for cells in text_columns
            )
            and all(
                _is_outlier(name, self._get_column_cells(index)) for index, name in numeric_names
            )
        )

    @property
    def is_range_index(self) -> bool:
        """Return whether the row is pandas' default header (0, 1, 2…) above non-integer data."""
        has_index_column = not self.names[0]
        names = self.names[1:] if has_index_column else self.names
        if len(names) < 3 or names != [str(index) for index in range(len(names))]:
            return False
        first_column = self._get_column_cells(0)
        return has_index_column or (
            bool(first_column) and not any(cell.lstrip("-").isdigit() for cell in first_column)
        )

    def matches_width(self, median_width: int) -> bool:
        if sum(map(bool, self.names)) < 2:
            return False
        if self.is_comment:
            return len(self.names) == len(self.numeric_mask)
        return len(self.names) >= median_width - 1

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        """Return a sort key that is greatest for the most likely header."""
        name_count = sum(bool(name) and not _DASHES_PATTERN.fullmatch(name) for name in self.names)
        fits_width = len(self.names) <= len(self.numeric_mask)
        return (
            not self.is_comment,
            fits_width,
            self.has_label_name,
            name_count + (not self.names[0]),
        )

    def _get_column_cells(self, index: int) -> list[str]:
        return [row[index].strip() for row in self.data_rows if row is not self.cells]


def find_header(
    sample: list[NumberedRow], data_rows: list[list[str]], numeric_mask: list[bool]
) -> tuple[int, HeaderCandidate | None]:
    """Return the number of the last header or units line (0 if none), and the best header."""
    last_header_line = 0
    header = None
    # Use the median width, because stray cells beside the table have no column names.
    width = sorted(len(trim_trailing_empty(row)) for row in data_rows)[len(data_rows) // 2]
    for row in (
        HeaderCandidate(line_number, cells, data_rows, numeric_mask)
        for line_number, cells in sample
    ):
        if (
            header
            and len(row.cells) > 1
            and all(map(_DASHES_PATTERN.fullmatch, filter(None, row.names)))
        ):
            last_header_line = row.line_number
            continue
        follows_header = header is not None and row.line_number == last_header_line + 1
        if not (row.is_range_index or (not header and row.has_numeric_names)):
            number_flags = list(map(is_number, row.numeric_column_cells))
            is_hash_row: bool = (
                header is not None and not header.is_comment and has_hash_prefix(row.cells[0])
            )
            if (row.is_full_width or is_hash_row) and number_flags and all(number_flags):
                break
            is_header_complete: bool = (
                header is not None
                and not header.is_comment
                and len(header.names) == len(numeric_mask)
            )
            if (
                not number_flags
                or any(number_flags)
                or (follows_header and is_header_complete and row.has_name_in_data)
            ):
                continue  # a title, or a row of data with text in its numeric columns
        may_be_units_row = follows_header and row.is_full_width
        if row.matches_width(width) or may_be_units_row:
            last_header_line = row.line_number
        if row.matches_width(width) and (not header or row.rank >= header.rank):
            header = row
    return last_header_line, header


def _is_outlier(name: str, cells: list[str]) -> bool:
    """Return whether `name` is an integer among floats, or far outside the range of `cells`."""
    values = parse_plain_numbers(cells)
    parsed_name = parse_plain_numbers([name])
    if not values or not parsed_name:
        return False
    value = parsed_name[0]
    minimum = min(values)
    maximum = max(values)
    return (
        _is_integer_among_floats(name, cells)
        or not 2 * minimum - maximum <= value <= 2 * maximum - minimum
    )


def _is_integer_among_floats(name: str, cells: list[str]) -> bool:
    return (
        name.isdecimal() and float(name) > _MAX_SMALL_INTEGER and not any(map(str.isdecimal, cells))
    )
