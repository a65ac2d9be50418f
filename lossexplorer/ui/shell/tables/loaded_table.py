"""A loaded table, with its read options and its column selection."""

from collections.abc import Callable
from dataclasses import dataclass

from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.column_selection import (
    ColumnSelection,
    select_columns,
    suggest_selection,
)
from lossexplorer.io.tables.dataset_extraction import ImportedDataset, extract_selected_dataset
from lossexplorer.io.tables.sheet import TableError, UnknownEncodingError
from lossexplorer.io.tables.table import Table

# The arguments are the encoding and the header row. None selects automatic detection.
type TableReadFunction = Callable[[str | None, int | None], Table]


@dataclass(frozen=True)
class LoadedTable:
    read_table: TableReadFunction
    encoding: str | None
    header_row: int | None
    table: Table
    selection: ColumnSelection


def load_table_with_defaults(
    read_table: TableReadFunction, encoding: str | None = None, header_row: int | None = None
) -> tuple[LoadedTable, ImportedDataset | str]:
    """Read a table and select its columns automatically.

    Return the table and its dataset, or the table and an error message if the user must choose
    the encoding or the columns. Raise `InputError` if no choice can succeed.
    """
    error_message = ""
    try:
        table = read_table(encoding, header_row)
    except UnknownEncodingError as error:
        table = read_table("latin-1", header_row)  # Latin-1 decodes any byte sequence.
        error_message = str(error)
    if not error_message:
        try:
            selection = select_columns(table)
            dataset = extract_selected_dataset(table, selection)
            return LoadedTable(read_table, encoding, header_row, table, selection), dataset
        except TableError:
            raise
        except InputError as error:
            error_message = str(error)
    if len(table.columns) < 3:
        raise InputError(error_message)
    return LoadedTable(
        read_table, encoding, header_row, table, suggest_selection(table)
    ), error_message
