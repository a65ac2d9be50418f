"""Detect a column's decimal mark, and parse its cells as numbers."""

import math
import re

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.labeled_dataset import MAX_COORDINATE
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import (
    find_unit_symbol,
    has_unambiguous_mark,
    is_missing,
    is_number,
    normalize_numbers,
    parse_plain_numbers,
    quote_text,
    strip_unit_symbol,
)
from lossexplorer.io.tables.layout import CellBlock
from lossexplorer.io.tables.table import Column, Table

_NEIGHBOR_COLUMN_COUNT = 30  # columns on each side that can disambiguate a decimal mark
_MARK_MISMATCH_MESSAGE = "does not match the other numbers, whose decimal mark is "
# Locales that write these symbols first group thousands with commas.
_COMMA_GROUPED_AMOUNT_PATTERN = re.compile(r"\s*[-−(]?(?:US)?[$£¥₹₩][^.]*")


def detect_decimal_mark(table: Table, column: Column) -> str:
    """Return the unambiguous decimal mark of `column`, or else the one that its neighbors share."""
    separator = table.layout.separator
    # Spreadsheets write semicolons in locales where 1.234 has a thousands separator.
    default_mark = "" if separator == ";" else "."
    # In comma-separated text, a cell can contain a comma only if it is quoted.
    comma_indicator = '"' if separator == "," else ","
    texts = [_join_cells(column, column.sample_cells)]
    if not _find_unambiguous_mark(texts) and (
        not default_mark or any(comma_indicator in block.text for block in table.blocks)
    ):
        texts = [
            _join_cells(column, block.split_cells().columns[column.index])
            for block in table.iter_blocks()
        ]
    if mark := _find_unambiguous_mark(texts):
        return mark
    present_marks = {candidate for candidate in ".," for text in texts if candidate in text}
    if not present_marks:
        return "."
    neighbor_marks = _find_neighbor_marks(table, column)
    if len(neighbor_marks) == 1:
        return neighbor_marks.pop()
    if present_marks != {default_mark}:
        _reject_ambiguous_numbers(table, column, present_marks)
    return "."


def _find_neighbor_marks(table: Table, column: Column) -> set[str]:
    """Return the unambiguous decimal marks of the numeric columns near `column`."""
    start = max(0, column.index - _NEIGHBOR_COLUMN_COUNT)
    stop = column.index + _NEIGHBOR_COLUMN_COUNT + 1
    marks = {
        _find_unambiguous_mark([_join_cells(neighbor, neighbor.sample_cells)])
        for neighbor in table.columns[start:stop]
        if neighbor.is_numeric
    }
    return marks - {""}


def _reject_ambiguous_numbers(table: Table, column: Column, marks: set[str]) -> None:
    """Raise `InputError` at the first number in `column` that contains one of `marks`."""
    for text_block in table.iter_blocks():
        block = text_block.split_cells()
        for index, cell in enumerate(block.columns[column.index]):
            if table.layout.separator != ";" and _COMMA_GROUPED_AMOUNT_PATTERN.fullmatch(cell):
                continue
            if is_number(cell) and marks & set(cell):
                reason = (
                    "may have a decimal mark or a thousands separator; "
                    "save numbers ungrouped, or with 4 decimals"
                )
                raise _make_cell_error(column, block, index, reason)


def parse_numeric_column(column: Column, block: CellBlock, mark: str) -> Array:
    """Return the values of `column` in `block`, shape (n_rows,), with NaN for a missing value."""
    raw_cells = block.columns[column.index]
    if column.unit_symbol == "%":
        _reject_bare_numbers(column, block)
    text = _join_cells(column, raw_cells)
    cells = normalize_numbers(text, mark).split("\n")[: len(block.row_numbers)]
    values: list[float] = []
    remaining_cells = iter(cells)
    while len(values) < len(cells):
        try:
            values.extend(map(float, remaining_cells))  # on failure, keeps the values parsed so far
        except ValueError:
            raw_cell = raw_cells[len(values)]
            if not (is_missing(raw_cell) or is_commented_out(column, raw_cell)):
                reason = "is not a plain number; correct it, or leave the cell empty"
                if find_unit_symbol(raw_cell) not in ("", column.unit_symbol):
                    reason = "has a different unit from the rest of the column; convert it"
                elif has_unambiguous_mark(
                    _join_cells(column, [raw_cell]), "," if mark == "." else "."
                ):
                    reason = _MARK_MISMATCH_MESSAGE + quote_text(mark)
                raise _make_cell_error(column, block, len(values), reason) from None
            values.append(math.nan)
    numbers = np.array(values)
    out_of_range_mask = np.abs(numbers) > MAX_COORDINATE
    if out_of_range_mask.any():
        reason = f"is too large; numbers must be finite and within ±{MAX_COORDINATE:g}"
        raise _make_cell_error(column, block, int(out_of_range_mask.argmax()), reason)
    return numbers


def is_commented_out(column: Column, cell: str) -> bool:
    """Return whether `cell` starts its row with "#" where `column` otherwise holds numbers."""
    return column.index == 0 and column.is_numeric and cell.lstrip().startswith("#")


def _join_cells(column: Column, cells: list[str]) -> str:
    """Return `cells` one per line, without the column's unit symbol."""
    if symbol := column.unit_symbol:
        cells = [strip_unit_symbol(cell, symbol) for cell in cells]
    return "\n".join(cells)


def _reject_bare_numbers(column: Column, block: CellBlock) -> None:
    """Reject a nonzero number without "%" among percentages: 0.5 could mean 0.5% or 50%."""
    for index, cell in enumerate(block.columns[column.index]):
        if is_number(cell) and not find_unit_symbol(cell) and parse_plain_numbers([cell]) != [0]:
            raise _make_cell_error(
                column, block, index, 'has no "%", unlike the rest of the column; add it'
            )


def _find_unambiguous_mark(texts: list[str]) -> str:
    """Return the unambiguous decimal mark in `texts`, or "" if there is none.

    If both occur, return the period; parsing then rejects the first decimal comma.
    """
    return next(
        (mark for mark in ".," if any(has_unambiguous_mark(text, mark) for text in texts)), ""
    )


def _make_cell_error(column: Column, block: CellBlock, index: int, reason: str) -> InputError:
    cell = block.columns[column.index][index]
    return InputError(
        f"row {block.row_numbers[index]}, {column.description}: {quote_text(cell)} {reason}"
    )
