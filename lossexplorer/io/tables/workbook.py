"""Read the visible sheets of an .xlsx, .ods or .xls workbook."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

lazy import xlrd
lazy from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import quote_text
from lossexplorer.io.tables.sheet import NumberedRow, Sheet, TableSource
from lossexplorer.io.tables.workbook_limits import (
    UNREADABLE_MESSAGE,
    MergedRange,
    check_cell_count,
    decompress_workbook,
)

_ZIP_SIGNATURE = b"PK\3\4"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MAX_DATE_SERIAL = 2_900_000  # days since Excel's epoch: the year 9839
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f]")


def read_workbook(source: TableSource) -> Iterator[Sheet] | None:
    if source.data.startswith(_ZIP_SIGNATURE):
        return _read_zipped_sheets(source.data)
    if source.data.startswith(_OLE_SIGNATURE):
        return _read_xls_sheets(source.data)
    return None


def _read_zipped_sheets(data: bytes) -> Iterator[Sheet]:
    with _translate_reader_errors():
        archive, ods_merges = decompress_workbook(data)
        workbook = CalamineWorkbook.from_filelike(archive)
        visible_worksheet = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if (metadata.typ, metadata.visible) == visible_worksheet
        ]
        for name in names:
            merges = ods_merges.get(name)
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges is None)
            if sheet.start is not None:
                if merges is None:
                    merges = [(*start, end[0]) for start, end in sheet.merged_cell_ranges]
                # Calamine's rows begin at the first column that is not empty.
                relative_merges = [
                    (top, left - sheet.start[1], bottom) for top, left, bottom in merges
                ]
                yield Sheet(
                    _convert_rows(sheet.iter_rows(), relative_merges),
                    notes=_make_sheet_notes(name, len(names)),
                )


def _read_xls_sheets(data: bytes) -> Iterator[Sheet]:
    """Read with xlrd, because a corrupt .xls can make calamine exhaust the memory."""

    def get_cell_value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < _MAX_DATE_SERIAL:
            return str(xlrd.xldate_as_datetime(cell.value, workbook.datemode)).removesuffix(
                " 00:00:00"
            )
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    with _translate_reader_errors():
        workbook = xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,  # for the merged cells
            on_demand=True,
            ragged_rows=True,
        )
        for sheet in workbook:
            if sheet.nrows and not sheet.visibility:
                check_cell_count(0, sheet.nrows, sheet.ncols)
                merges = [(top, left, end - 1) for top, end, left, _ in sheet.merged_cells]
                rows = (
                    [*map(get_cell_value, row), *[""] * (sheet.ncols - len(row))]
                    for row in sheet.get_rows()
                )
                yield Sheet(
                    _convert_rows(rows, merges),
                    notes=_make_sheet_notes(sheet.name, workbook.nsheets),
                )


def _make_sheet_notes(name: str, sheet_count: int) -> tuple[str, ...]:
    if sheet_count > 1:
        return (f"of {sheet_count} sheets, only {quote_text(name)} was read",)
    return ()


def _convert_rows(
    rows: Iterable[Sequence[object]], merges: list[MergedRange]
) -> Iterator[NumberedRow]:
    """Yield numbered rows of text, copying each merged cell's value down from its top row."""
    merges_by_top_row = defaultdict(list)
    for top, column, bottom in merges:
        merges_by_top_row[top].append((column, bottom))
    active_merges: dict[int, tuple[int, str]] = {}  # column -> (last row index, value)
    with _translate_reader_errors():
        for row_index, row in enumerate(rows):
            raise_if_cancelled()
            cells = [_format_cell(value) for value in row]
            for column, bottom in merges_by_top_row.get(row_index, ()):
                if 0 <= column < len(cells):
                    active_merges[column] = (bottom, cells[column])
            if any(cells):
                for column, (bottom, text) in active_merges.items():
                    if row_index <= bottom:
                        cells[column] = text
            yield row_index + 1, cells


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return _CONTROL_CHARACTER_PATTERN.sub(" ", str(value))
    text = repr(value).removesuffix(".0")
    # Pad three decimals to four, so that the period in 1.234 is not a possible group separator.
    return text + "0" if text[-4:-3] == "." else text


@contextmanager
def _translate_reader_errors() -> Iterator[None]:
    """Convert any library error to `InputError`, including calamine's `BaseException` panics."""
    try:
        yield
    except InputError, CancelledError, GeneratorExit, KeyboardInterrupt:
        raise
    except BaseException:
        raise InputError(UNREADABLE_MESSAGE) from None
