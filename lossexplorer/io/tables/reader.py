"""Read a file or pasted text in any supported format into a `Table`."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from copy import replace
from itertools import chain, islice
from pathlib import Path

from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import MAX_FILE_BYTES, read_file
from lossexplorer.io.tables.arff import read_arff
from lossexplorer.io.tables.cell_parsing import strip_quotes, unescape_csv_cell
from lossexplorer.io.tables.column_selection import EXPORT_COLUMN_NAMES
from lossexplorer.io.tables.delimited import (
    TextBlock,
    detect_text_layout,
    format_tsv,
    split_text_blocks,
)
from lossexplorer.io.tables.layout import (
    MAX_COLUMNS,
    MAX_SAMPLE_ROWS,
    CellBlock,
    TableLayout,
    count_summary_rows,
    detect_layout,
)
from lossexplorer.io.tables.libsvm import parse_libsvm
from lossexplorer.io.tables.orange import read_orange
from lossexplorer.io.tables.sheet import NoRowsError, Sheet, TableSource
from lossexplorer.io.tables.table import Column, Table
from lossexplorer.io.tables.unsupported_formats import reject_unsupported_formats
from lossexplorer.io.tables.workbook import read_workbook

# Tried in order, before delimited text.
FORMAT_READERS = (
    reject_unsupported_formats,
    read_workbook,
    read_arff,
    read_orange,
)
_SAMPLE_BLOCK_COUNT = 4
_MAX_CELL_LENGTH = 100_000  # characters; `csv` rejects much longer cells, such as ARFF documents
_BINARY_CHECK_BYTES = 4096
_CONTROL_CHARACTER_PATTERN = re.compile(b"[\0-\x08\x0e-\x19]")


def read_table(path: Path, encoding: str | None = None, header_row: int | None = None) -> Table:
    """Read a table, detecting its format from its contents. `header_row=0` means no header."""
    return _read_source(TableSource(read_file(path), path.suffix.lower(), encoding), header_row)


def parse_table(text: str, header_row: int | None = None) -> Table:
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"the table is too large; the limit is {MAX_FILE_BYTES // 10**6} MB")
    # Pasted text may contain a lone surrogate, which is replaced by "?".
    return _read_source(TableSource(text.encode(errors="replace"), encoding="utf-8"), header_row)


def _read_source(source: TableSource, header_row: int | None) -> Table:
    for read_sheets in FORMAT_READERS:
        sheets = read_sheets(source)
        if sheets is not None:
            table = _find_first_table(sheets, header_row)
            break
    else:
        table = _read_text_table(source, header_row)
    return replace(table, assumed_encoding=source.assumed_encoding)


def _read_text_table(source: TableSource, header_row: int | None) -> Table:
    # UTF-16 text contains control bytes, and so may text in an encoding that the user specified.
    allows_control_bytes = source.encoding or source.data.startswith(
        (codecs.BOM_UTF16, codecs.BOM_UTF16_BE)
    )
    is_binary = not allows_control_bytes and _CONTROL_CHARACTER_PATTERN.search(
        source.data, 0, _BINARY_CHECK_BYTES
    )
    if is_binary or "\0" in source.text:
        raise InputError("this is not a text table; save it as CSV, .xlsx or .ods")
    text = source.text
    if not text or text.isspace():
        raise InputError("the table is empty")
    if sheet := parse_libsvm(text):
        return _convert_sheet(sheet, None)
    return _build_table(text, detect_text_layout(text, header_row), Sheet(()))


def _find_first_table(sheets: Iterable[Sheet], header_row: int | None) -> Table:
    """Return the first table with at least three columns, or else the first narrower one.

    Sheets without data rows are skipped. A malformed table raises an error, so that another sheet
    is not silently read instead.
    """
    fallback_table = None
    for sheet in sheets:
        with suppress(NoRowsError):
            table = _convert_sheet(sheet, header_row)
            if len(table.columns) > 2:
                return table
            fallback_table = fallback_table or table
    if fallback_table is None:
        raise NoRowsError
    return fallback_table


def _convert_sheet(sheet: Sheet, header_row: int | None) -> Table:
    """Convert `sheet` through tab-separated text, so that all formats share one parser."""
    nonempty_rows = (row for row in sheet.rows if any(row[1]))
    rows = (
        (row_number, [cell[:_MAX_CELL_LENGTH].replace("\n", " ") for cell in cells])
        for row_number, cells in nonempty_rows
    )
    sample_rows = list(islice(rows, MAX_SAMPLE_ROWS))
    names = sheet.column_names
    if names is None:
        layout = detect_layout(sample_rows, "\t", header_row)
    elif len(names) > MAX_COLUMNS:
        raise InputError(f"there are too many columns; the limit is {MAX_COLUMNS:,} columns")
    else:
        layout = TableLayout(
            "\t",
            list(names),
            [False] * len(names),
            label_index=sheet.label_index,
            has_only_data_rows=True,
        )
    return _build_table(format_tsv(chain(sample_rows, rows)), layout, sheet)


def _build_table(text: str, layout: TableLayout, sheet: Sheet) -> Table:
    blocks = split_text_blocks(text, layout)
    sample = _sample_cells(blocks, layout)
    if (
        sample.row_numbers
        and not layout.has_only_data_rows
        and (summary_count := count_summary_rows(sample.columns))
    ):
        blocks[-1] = blocks[-1]._replace(summary_rows=sample.row_numbers[-summary_count:])
        sample = _sample_cells(blocks, layout)
    if not sample.row_numbers:
        raise NoRowsError
    column_numbers = sheet.column_numbers or range(1, len(layout.column_names) + 1)
    unescape = (
        unescape_csv_cell if tuple(layout.column_names[2:]) == EXPORT_COLUMN_NAMES else strip_quotes
    )
    names = [" ".join(unescape(name).split()) for name in layout.column_names]
    columns = [
        Column(
            names[index],
            column_numbers[index],
            index,
            cells,
            index in sheet.ignored_indices,
            sheet.declared_values.get(index, ()),
        )
        for index, cells in enumerate(sample.columns)
    ]
    return Table(columns, layout, blocks, sample, sheet.notes)


def _sample_cells(blocks: list[TextBlock], layout: TableLayout) -> CellBlock:
    """Return the data rows of evenly spaced blocks, including the first and the last."""
    stride = len(blocks) // _SAMPLE_BLOCK_COUNT + 1
    sampled_blocks = [*blocks[:-1:stride], *blocks[-1:]]
    return layout.filter_data_rows(row for block in sampled_blocks for row in block.iter_rows())
