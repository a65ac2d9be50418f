"""Extract a labeled data set from a table's selected columns, with notes for the user."""

from collections import defaultdict
from collections.abc import Sequence
from copy import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS, LabeledDataset
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import MAX_TEST_FRACTION, Scene
from lossexplorer.io.tables.cell_parsing import (
    is_missing,
    quote_text,
    strip_quotes,
    unescape_csv_cell,
)
from lossexplorer.io.tables.column_selection import (
    ColumnSelection,
    is_exported_table,
    select_columns,
)
from lossexplorer.io.tables.label_encoding import (
    build_label_encoding,
    get_class_key,
    make_too_many_classes_error,
)
from lossexplorer.io.tables.number_parsing import (
    detect_decimal_mark,
    is_commented_out,
    parse_numeric_column,
)
from lossexplorer.io.tables.sheet import TableError
from lossexplorer.io.tables.table import Column, Table

_MAX_DISTINCT_LABELS = 1000
_MAX_LISTED_ROWS = 5


class ImportedDataset(NamedTuple):
    data: LabeledDataset
    test: LabeledDataset | None = None  # the rows that an exported CSV marks as "test"

    def to_scene(self, template_scene: Scene, name: str, standardize: bool = True) -> Scene:
        """Return a scene with these points and the settings of `template_scene`."""
        if self.test is None:
            return template_scene.with_table(self.data, name, standardize)
        scene = replace(template_scene, test_data=None).with_table(self.data, name, standardize)
        test_fraction = len(self.test) / (len(self.data) + len(self.test))
        return replace(
            scene, test_data=self.test, test_fraction=min(test_fraction, MAX_TEST_FRACTION)
        )


def extract_dataset(
    table: Table,
    columns: Sequence[str] | None = None,
    label: str | None = None,
    positive: str | None = None,
) -> ImportedDataset:
    return extract_selected_dataset(table, select_columns(table, columns, label, positive))


def extract_selected_dataset(table: Table, selection: ColumnSelection) -> ImportedDataset:
    x_column, y_column, label_column, positive_class, column_notes = selection
    if len({x_column, y_column, label_column}) < 3:
        raise InputError(
            "the two features and the label must be three different columns, got "
            f"{x_column.description}, {y_column.description} and {label_column.description}"
        )
    is_export = is_exported_table(table)
    # The last column of an export is the split: "train" or "test".
    categorical_columns = (label_column, table.columns[-1]) if is_export else (label_column,)
    category_codes: dict[int, dict[str, int]] = {
        column.index: defaultdict(count().__next__) for column in categorical_columns
    }
    arrays, skipped_rows, hash_rows = _read_columns(
        table, (x_column, y_column), label_column, category_codes
    )
    points = np.column_stack(arrays[:2])  # (n_samples, 2)
    codes = arrays[2]
    # An export never adds single quotes, so any in it are part of the class name.
    unescape = unescape_csv_cell if is_export else strip_quotes
    spellings = list(map(unescape, category_codes[label_column.index]))
    if is_export and label_column is table.columns[2]:  # an export has no missing labels
        label_column = replace(label_column, declared_values=spellings)
    if positive_class is not None and positive_class not in spellings:
        positive_class = unescape(positive_class)
    is_class_by_code = np.array([_is_class_name(label_column, spelling) for spelling in spellings])
    valid_mask = is_class_by_code.take(codes)
    valid_mask &= ~(np.isnan(points[:, 0]) | np.isnan(points[:, 1]))
    if not valid_mask.all():
        points = points.compress(valid_mask, axis=0)
        codes = codes[valid_mask]
    if not len(points):
        raise InputError("every row has a missing value, so there are no points and no classes")
    if len(points) > MAX_POINTS:
        raise TableError(f"there are {len(points):,} points; the limit is {MAX_POINTS:,}")

    code_counts = np.bincount(codes)
    spellings_by_frequency = [
        spellings[code] for code in np.argsort(-code_counts, kind="stable") if code_counts[code]
    ]
    encoding = build_label_encoding(spellings_by_frequency, label_column, positive_class)
    labels = np.array(
        [encoding.index_by_spelling.get(spelling, 0) for spelling in spellings], np.int8
    )[codes]
    feature_names = x_column.title, y_column.title
    notes = [*table.notes, *_describe_skipped_rows(skipped_rows), *column_notes, *encoding.notes]
    if hash_rows:
        is_selected = table.columns[0] in (x_column, y_column, label_column)
        notes.append(_describe_hash_rows(hash_rows, is_skipped=is_selected))
    for column in (x_column, y_column):
        if column.unit_symbol:
            notes.append(
                f"{column.description} was read as numbers in {quote_text(column.unit_symbol)}"
            )
    if (
        table.assumed_encoding
        and not "".join([*feature_names, label_column.name, *encoding.names]).isascii()
    ):
        hint = "if they look wrong, choose another encoding (--encoding, or Data > Choose columns)"
        notes.append(f"names were read as {table.assumed_encoding}; {hint}")
    data = LabeledDataset(
        points,
        labels,
        encoding.names,
        feature_names,
        len(valid_mask) - len(points),
        label_column.title,
        tuple(notes),
    )
    test_code = category_codes[categorical_columns[-1].index].get("test") if is_export else None
    if test_code is not None:
        test_mask = arrays[-1][valid_mask] == test_code
        if not test_mask.all():
            return ImportedDataset(data.without_points(test_mask), data.without_points(~test_mask))
    return ImportedDataset(data)


def _is_class_name(label: Column, spelling: str) -> bool:
    if spelling not in ("", "?") and spelling in label.declared_values:
        return True
    return get_class_key(spelling) is not None and not is_commented_out(label, spelling)


def _describe_hash_rows(rows: list[int], *, is_skipped: bool) -> str:
    """Describe rows such as "#5,1,2,a", which may be either data or commented out."""
    outcome = "skipped" if is_skipped else "read as data"
    if len(rows) == 1:
        return f'row {rows[0]} starts with "#" and was {outcome}'
    return f'rows {_format_row_numbers(rows)} start with "#" and were {outcome}'


def _format_row_numbers(rows: list[int]) -> str:
    row_list = ", ".join(map(str, sorted(rows)[:_MAX_LISTED_ROWS]))
    omitted_count = len(rows) - _MAX_LISTED_ROWS
    return f"{row_list} and {omitted_count:,} more" if omitted_count > 0 else row_list


def _read_columns(
    table: Table,
    features: Sequence[Column],
    label: Column,
    category_codes: dict[int, dict[str, int]],
) -> tuple[list[NDArray[Any]], list[int], list[int]]:
    """Return the features and the encoded `category_codes` columns, and two row lists.

    The lists are the rows that are not data, and the data rows that may be commented out. New
    categories are added to `category_codes`.
    """
    marks = {column: detect_decimal_mark(table, column) for column in features}
    feature_indices = [column.index for column in features]
    block_arrays = []
    skipped_rows = [*table.layout.title_rows, *table.blocks[-1].summary_rows]
    hash_rows: list[int] = []
    can_use_loadtxt = "," not in marks.values() and not any(
        column.unit_symbol for column in features
    )
    for block in table.iter_blocks():
        arrays = (
            block.parse_with_loadtxt(feature_indices, category_codes) if can_use_loadtxt else None
        )
        if arrays is None:
            cells = block.split_cells()
            skipped_rows += cells.skipped_rows
            if "#" in block.text:
                hash_rows += [
                    row
                    for row, cell in zip(cells.row_numbers, cells.columns[0], strict=True)
                    if is_commented_out(table.columns[0], cell) and not is_missing(cell)
                ]
            arrays = [parse_numeric_column(column, cells, mark) for column, mark in marks.items()]
            for index, codes in category_codes.items():
                arrays.append(np.fromiter(map(codes.__getitem__, cells.columns[index]), np.int32))
        block_arrays.append(arrays)
        if len(category_codes[label.index]) > _MAX_DISTINCT_LABELS:
            raise make_too_many_classes_error(label)
    return (
        [np.concatenate(column) for column in zip(*block_arrays, strict=True)],
        skipped_rows,
        hash_rows,
    )


def _describe_skipped_rows(rows: list[int]) -> list[str]:
    if len(rows) < 2:
        return [f"row {row} was skipped, because it is not a point" for row in rows]
    return [f"rows {_format_row_numbers(rows)} were skipped, because they are not points"]
