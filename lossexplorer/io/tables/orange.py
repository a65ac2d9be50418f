"""Read Orange's tables, whose header of one to three rows declares names, types and flags."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from lossexplorer.io.tables.cell_parsing import is_number
from lossexplorer.io.tables.delimited import iter_text_chunks, split_rows
from lossexplorer.io.tables.sheet import NumberedRow, Sheet, TableSource

_HEADER_SEARCH_BYTES = 500_000
_CONTINUOUS_TYPES = {"c", "continuous", "numeric", "n"}
_COLUMN_TYPES = _CONTINUOUS_TYPES | {
    "d",
    "discrete",
    "categorical",
    "s",
    "string",
    "text",
    "t",
    "time",
}
_CLASS_FLAGS = {"class", "c"}
_WEIGHT_FLAGS = {"weight", "w"}
_IGNORED_COLUMN_FLAGS = {"ignore", "i", "meta", "m"} | _WEIGHT_FLAGS
_LONG_FLAGS = {"class", "ignore", "meta", "weight"}
# A type in upper case and flags in lower case, in either order: "cD" is a discrete class.
_CODE_PATTERN = re.compile(r"[cimw]{0,2}[CDST]?[cimw]{0,2}")


class _OrangeHeader(NamedTuple):
    row_count: int
    types: list[str]
    flags: list[str]  # for each column, separated by spaces


def read_orange(source: TableSource) -> list[Sheet] | None:
    # Latin-1 decodes any bytes, and types and flags are ASCII. Removing NUL bytes handles UTF-16.
    prefix = source.data[:_HEADER_SEARCH_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    first_lines = [line.decode("latin-1") for line in prefix.splitlines()[:3]]
    if len(first_lines) < 3:
        return None
    separator = "\t" if "\t" in first_lines[0] else ","  # Orange's CSV files have the same header
    first_row, second_row, third_row = (_split_line(line, separator) for line in first_lines)
    if len(first_row) < 2:
        return None
    if 2 * sum(map(bool, first_row)) <= len(first_row):  # a title, not a row of column names
        return None
    header = (
        _parse_three_row_header(second_row, third_row)
        or _parse_two_row_header(second_row, is_tab_file=source.suffix == ".tab")
        or _parse_one_row_header(first_row)
    )
    if header is None:
        return None
    rows = _parse_rows(source.text, separator)
    header_rows = [cells for _, cells in islice(rows, header.row_count)]
    names = header_rows[0]
    if header.row_count == 1:
        names = [_split_prefixed_name(name)[1] for name in names]
    flag_sets = [set(cell.lower().split()) for cell in header.flags[: len(names)]]
    label_index = next(
        (index for index, flags in enumerate(flag_sets) if flags & _CLASS_FLAGS), None
    )
    ignored_indices = {
        index for index, flags in enumerate(flag_sets) if flags & _IGNORED_COLUMN_FLAGS
    }
    continuous_types = {"", *_CONTINUOUS_TYPES}
    discrete_indices = {
        index
        for index, column_type in enumerate(header.types)
        if column_type.lower() not in continuous_types
    }
    continuous_indices = set(range(len(names))) - discrete_indices
    # Discrete columns are default features only if fewer than two columns are continuous.
    if label_index is not None and len(continuous_indices - ignored_indices - {label_index}) >= 2:
        ignored_indices |= set(range(len(names))) - continuous_indices - {label_index}
    has_weights = any(flags & _WEIGHT_FLAGS for flags in flag_sets)
    notes = ("the rows' weights are not used",) if has_weights else ()
    declared_values = {
        index: cell.split() for index, cell in enumerate(header.types) if " " in cell
    }
    return [
        Sheet(
            rows,
            names,
            label_index,
            frozenset(ignored_indices),
            notes,
            declared_values=declared_values,
        )
    ]


def _split_line(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))
    return [cell.strip() for cell in cells]


def _parse_three_row_header(types: list[str], flags: list[str]) -> _OrangeHeader | None:
    if not (all(map(_is_type_cell, types)) and all(map(_is_flags_cell, flags))):
        return None
    has_types = len(types) > 1 and any(cell.lower() in _COLUMN_TYPES for cell in types)
    has_flags = len(flags) > 1 and bool((_LONG_FLAGS | _CLASS_FLAGS) & set(" ".join(flags).split()))
    return _OrangeHeader(3, types, flags) if has_types or has_flags else None


def _parse_two_row_header(cells: list[str], *, is_tab_file: bool) -> _OrangeHeader | None:
    """Parse a second row of flags, types or codes. A row of units ("m", "s", "C") gives None."""
    if len(cells) < 2:
        return None
    if all(map(_is_flags_cell, cells)) and _LONG_FLAGS & set(" ".join(cells).split()):
        return _OrangeHeader(2, [], cells)
    if all(cell in _COLUMN_TYPES for cell in cells) and _CONTINUOUS_TYPES & set(cells):
        return _OrangeHeader(2, cells, [])
    if any(cells) and all(map(_CODE_PATTERN.fullmatch, cells)):
        header = _parse_codes(2, cells)
        # "cm" would be a class that is also a meta attribute, so it is a unit.
        has_class = header.flags.count("c") == 1
        has_discrete_class = any({"c", "D"} <= set(cell) for cell in cells)
        if has_discrete_class or all(header.types) or (is_tab_file and has_class):
            return header
    return None


def _parse_one_row_header(cells: list[str]) -> _OrangeHeader | None:
    codes = [_split_prefixed_name(cell)[0] for cell in cells]
    # A lone "C#4" may be a musical note in a row of data.
    is_data = any(map(is_number, cells))
    return _parse_codes(1, codes) if any(codes) and not is_data else None


def _split_prefixed_name(cell: str) -> tuple[str, str]:
    """Split "cD#kind" into its code and its name. The code is "" if `cell` has none."""
    code, _, name = cell.strip().partition("#")
    # "C#", "C# score" and "S#1" are plain names.
    is_prefixed = (
        code and name[:1].strip() and not is_number(name) and _CODE_PATTERN.fullmatch(code)
    )
    return (code, name) if is_prefixed else ("", cell)


def _parse_codes(row_count: int, codes: list[str]) -> _OrangeHeader:
    types = ["".join(filter(str.isupper, code)) for code in codes]
    flags = [" ".join(filter(str.islower, code)) for code in codes]
    return _OrangeHeader(row_count, types, flags)


def _is_type_cell(cell: str) -> bool:
    """Return whether `cell` is empty, a type, or a space-separated list of discrete values."""
    return cell.lower() in {"", *_COLUMN_TYPES} or " " in cell


def _is_flags_cell(cell: str) -> bool:
    tokens = cell.lower().replace("\\ ", "_").split()
    return all(
        token in _CLASS_FLAGS or token in _IGNORED_COLUMN_FLAGS or "=" in token for token in tokens
    )


def _parse_rows(text: str, separator: str) -> Iterator[NumberedRow]:
    for line_offset, chunk in iter_text_chunks(text, separator=separator):
        for row_number, cells in split_rows(chunk, separator, line_offset):
            yield row_number, ["?" if cell == "~" else cell for cell in cells]
