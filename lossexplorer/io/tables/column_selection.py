"""Select the two feature columns and the label column of a table."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from lossexplorer.core.column_lookup import find_column_indices
from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import (
    LABEL_COLUMN_NAMES,
    has_common_unit,
    is_missing,
    is_number,
    normalize_text,
    parse_plain_numbers,
    quote_text,
    unescape_csv_cell,
)
from lossexplorer.io.tables.label_encoding import ClassKey, get_class_key
from lossexplorer.io.tables.number_parsing import detect_decimal_mark, parse_numeric_column
from lossexplorer.io.tables.table import Column, Table

# The columns that follow the two features in an exported CSV.
EXPORT_COLUMN_NAMES = ("class", "score", "margin", "loss", "set")
_LIKELY_LABEL_NAMES = ("y", "type", "group", "result", "diagnosis", "variety", "kind", "survived")
_ROW_ID_NAME_PATTERN = re.compile(
    r"(.*[ _.-]|user|customer|patient|passenger|student|sample|subject)?id|id[ _.].*"
    r"|index|idx|row ?(names?|number)?|no\.?|nr\.?|#|unnamed: 0"
)
_SERIAL_NAME_PATTERN = re.compile(r".*[ _.-](number|num|no|nr|code)\.?|.*#|roll|serial")
_DATE_NAME_PATTERN = re.compile(r"(.*[ _.-])?(date|datetime|timestamp|datum|fecha)|date[ _.].*")
_DATE_PATTERN = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d|(\d{4}-\d\d-\d\d|\d\d?[-./]\d\d?[-./]\d{2,4})([ T].*)?"
)
_TIME_PATTERN = re.compile(r"\d+:\d\d(:[\d.]+)?")
_UNPARSED_AMOUNT = re.compile(r"(?:[A-Z]{3} |[$€£¥])\d[\d.,]*[A-Za-z]{0,2}")  # USD 610, $6.1K
_MAX_COLUMN_NOTES = 5
# In a wide table, only this many columns at each end are tested as labels by their values.
_LABEL_SEARCH_COLUMN_COUNT = 50
_MAX_INSPECTED_CELLS = 100  # per column, for the type heuristics
_MIN_UNIQUE_ID_FRACTION = 0.8
_MIN_LONG_ID_DIGITS = 6
_MAX_LISTED_DUPLICATES = 10
_MAX_LISTED_COLUMNS = 30


class AmbiguousLabelError(InputError):
    """Several columns could be the label. The GUI catches this error to prompt for one."""


class ColumnSelection(NamedTuple):
    x_column: Column
    y_column: Column
    label_column: Column
    positive_class: str | None = None
    notes: tuple[str, ...] = ()  # about the columns that the default selection skipped


class _LabelRank(NamedTuple):
    """A sort key for label candidates, with fields in descending order of priority."""

    leaves_two_features: bool
    has_label_name: bool
    has_repeated_values: bool
    has_multiple_classes: bool
    is_last_column: bool
    is_text: bool
    negated_class_count: int


def select_columns(
    table: Table,
    columns: Sequence[str] | None = None,
    label: str | None = None,
    positive: str | None = None,
) -> ColumnSelection:
    """Resolve `columns` and `label`, given as names or 1-based numbers; None selects a default."""
    if columns is None and label is None and is_exported_table(table):
        x_column, y_column, label_column = table.columns[:3]
        return ColumnSelection(
            x_column, y_column, label_column, positive or _infer_exported_positive_class(table)
        )
    features = [find_column(table, name) for name in columns or ()]
    if columns is not None and len(features) != 2:
        raise InputError(
            f"choose two columns, not {len(features)}, from {_format_column_names(table.columns)}"
        )
    label_column = (
        _select_default_label(table, features) if label is None else find_column(table, label)
    )
    notes = _make_one_hot_notes(table, label_column) if label is None else ()
    if features:
        return ColumnSelection(features[0], features[1], label_column, positive, notes)
    selection = _select_default_features(table, label_column)
    return selection._replace(positive_class=positive, notes=selection.notes + notes)


def suggest_selection(table: Table) -> ColumnSelection:
    """Return an initial selection, even if the defaults fail. `table` needs at least 3 columns."""
    label_column = next(iter(_find_label_candidates(table, ())), table.columns[-1])
    try:
        return _select_default_features(table, label_column)
    except InputError:
        other_columns = sorted(
            (column for column in table.columns if column is not label_column),
            key=lambda column: not column.is_numeric,
        )
        return ColumnSelection(other_columns[0], other_columns[1], label_column)


def is_exported_table(table: Table) -> bool:
    return tuple(column.name for column in table.columns[2:]) == EXPORT_COLUMN_NAMES


def find_column(table: Table, name: str) -> Column:
    """Return the column whose title is `name`, or else the one whose number is `name`."""
    titles = [column.title for column in table.columns]
    indices = find_column_indices(
        name,
        titles,
        normalize=_normalize_title,
        number_text=_normalize_title(name),
        numbers=[column.number for column in table.columns],
    )
    matches = [table.columns[index] for index in indices]
    if len(matches) > 1:
        options = " or ".join(str(column.number) for column in matches[:_MAX_LISTED_DUPLICATES])
        raise InputError(
            f"several columns are named {quote_text(name)}; choose by number: {options}"
        )
    if not matches:
        options = _format_column_names(table.columns)
        message = f"there is no column {quote_text(name)}; the columns are {options}"
        raise InputError("; ".join([message, *table.notes]))  # a note may say why it is absent
    return matches[0]


def _normalize_title(title: str) -> str:
    return normalize_text(title).replace(" ", "")


def _infer_exported_positive_class(table: Table) -> str | None:
    """Return the class with y = +1 in a binary export: the one whose score equals its margin."""
    is_positive_by_class: dict[str, bool] = {}
    for name, score, margin in zip(
        *(column.sample_cells for column in table.columns[2:5]), strict=True
    ):
        if not score or score.lstrip("-") != margin.lstrip("-"):
            return None
        is_positive_by_class[name] = score == margin
        if len(is_positive_by_class) == 2:
            break
    positive_classes = [name for name, is_positive in is_positive_by_class.items() if is_positive]
    return (
        unescape_csv_cell(positive_classes[0])
        if len(is_positive_by_class) == 2 and len(positive_classes) == 1
        else None
    )


def _select_default_label(table: Table, features: Sequence[Column]) -> Column:
    candidates = _find_label_candidates(table, features)
    if not candidates:
        empty_columns = [
            column for column in table.columns if column.name and not column.sample_values
        ]
        if empty_columns:
            raise InputError(
                f"no column looks like a label, and {empty_columns[-1].description} is empty; "
                "if it holds formulas, open the file in a spreadsheet and save it again"
            )
        raise InputError(
            f"no column looks like a label, with 2 to {MAX_CLASSES} classes; "
            f"add one, or choose it from {_format_column_names(table.columns)}"
        )
    if len(candidates) > 1:
        raise AmbiguousLabelError(
            f"the label could be any of {_format_column_names(candidates)}; choose one (--label)"
        )
    return candidates[0]


def _find_label_candidates(table: Table, features: Sequence[Column]) -> list[Column]:
    """Return the column declared or named as the label, or else the best by `_LabelRank`."""
    available_columns = [
        column for column in table.columns if column not in features and not column.is_ignored
    ]
    label_index = table.layout.label_index
    if label_index is not None and table.columns[label_index] not in features:
        return [table.columns[label_index]]
    named_columns = [
        column
        for name in LABEL_COLUMN_NAMES
        for column in available_columns
        if normalize_text(column.name) == name
    ]
    if named_columns:
        return named_columns[:1]
    # Stop counting at three (two features and a label), to avoid parsing all of a wide table.
    numeric_columns = (
        column for column in available_columns if column.is_numeric and not _has_row_id_name(column)
    )
    numeric_count = len(list(islice(numeric_columns, 3)))
    has_x = any(normalize_text(column.name) == "x" for column in table.columns)
    row_count = len(table.sample.row_numbers)
    ranks = {}
    for index, column in enumerate(available_columns):
        name = normalize_text(column.name)
        middle_stop = len(available_columns) - _LABEL_SEARCH_COLUMN_COUNT
        if _LABEL_SEARCH_COLUMN_COUNT <= index < middle_stop and name not in _LIKELY_LABEL_NAMES:
            continue
        class_count = _count_classes(column)
        if class_count and not _has_row_id_name(column):
            ranks[column] = _LabelRank(
                leaves_two_features=len(features) + numeric_count - column.is_numeric >= 2,
                has_label_name=name in _LIKELY_LABEL_NAMES and not (name == "y" and has_x),
                has_repeated_values=class_count < row_count and not _is_date_column(column),
                has_multiple_classes=class_count > 1 or len(available_columns) + len(features) == 3,
                is_last_column=column is available_columns[-1]
                and (not column.is_numeric or class_count <= 3),
                is_text=not column.is_numeric,
                negated_class_count=-class_count if column.is_numeric else 0,
            )
    best_rank = max(ranks.values(), default=None)
    candidates = [column for column, rank in ranks.items() if rank == best_rank]
    return candidates[-1:] if candidates[-1:] == available_columns[-1:] else candidates


def _select_default_features(table: Table, label: Column) -> ColumnSelection:
    """Select the first two measurement columns, falling back to dates or IDs, then constants."""
    available_columns = [
        column for column in table.columns if column is not label and not column.is_ignored
    ]
    # Include columns like "39.1 mm", so that they raise an error and are not silently replaced.
    candidates = (
        column
        for column in available_columns
        if (column.is_numeric or has_common_unit(column.sample_values))
        and not _has_row_id_name(column)
    )
    features = list[Column]()
    fallback_features = list[Column]()
    for column in candidates:
        if _get_poor_feature_reason(column):
            fallback_features.append(column)
        else:
            features.append(column)
        if len(features) > 2 and not _is_row_number_column(table, features[0]):
            break
        features = features[-2:]
    fallback_features.sort(key=_is_constant)
    features = sorted([*features, *fallback_features][:2], key=lambda column: column.index)
    if len(features) < 2:
        for column in reversed(available_columns):
            if not column.is_numeric and not _has_row_id_name(column) and column.sample_values:
                # Parse the column to raise a more specific error, which quotes the invalid cell.
                parse_numeric_column(column, table.sample, detect_decimal_mark(table, column))
                break
        raise InputError(
            f"two columns of numbers are needed besides the label, {label.description}; "
            f"the columns are {_format_column_names(table.columns)}"
        )
    preceding = [
        column
        for column in available_columns
        if column.index < features[1].index and column is not features[0]
    ]
    return ColumnSelection(
        features[0], features[1], label, notes=_describe_skipped_columns(preceding)
    )


def _describe_skipped_columns(columns: Sequence[Column]) -> tuple[str, ...]:
    notes = []
    for column in columns:
        is_notable = column.name or (column.is_numeric and _get_poor_feature_reason(column))
        if is_notable and (reason := _get_skip_reason(column)):
            notes.append(f"{column.description} was skipped, because {reason}")
    if len(notes) > _MAX_COLUMN_NOTES + 1:
        notes[_MAX_COLUMN_NOTES:] = [
            f"{len(notes) - _MAX_COLUMN_NOTES:,} more columns were skipped"
        ]
    return tuple(notes)


def _get_skip_reason(column: Column) -> str:
    """Return why `column` was skipped, or "" for plain text, which needs no explanation."""
    if column.is_numeric:
        return _get_poor_feature_reason(column) or "it numbers the rows"
    cells = column.sample_values
    if any(map(_resembles_number, cells)):
        example = next(cell for cell in cells if not is_number(cell))
        return f"most of its cells are like {quote_text(example)}"
    return ""


def _resembles_number(cell: str) -> bool:
    is_bound = is_number(cell.lstrip("<>≤≥=~ "))
    return is_bound or any(pattern.fullmatch(cell) for pattern in (_TIME_PATTERN, _UNPARSED_AMOUNT))


def _get_poor_feature_reason(column: Column) -> str:
    """Return why a numeric column is unsuitable as a feature, or "" if it is suitable."""
    if _is_date_column(column):
        return "it holds dates"
    if _is_constant(column):
        return "its value never changes"
    return "it looks like IDs" if _is_id_column(column) else ""


def _is_constant(column: Column) -> bool:
    return (
        sum(not is_missing(cell) for cell in islice(set(column.sample_cells), _MAX_INSPECTED_CELLS))
        == 1
    )


def _is_id_column(column: Column) -> bool:
    """Return whether `column` holds mostly unique integers that look like IDs.

    It must be named like "Roll No", or be an unnamed first column of long numbers.
    """
    cells = [value.removeprefix("#") for value in column.sample_values]
    if not all(map(str.isdecimal, cells)) or len(set(cells)) < _MIN_UNIQUE_ID_FRACTION * len(cells):
        return False
    if column.name or column.index:
        return _SERIAL_NAME_PATTERN.fullmatch(_normalize_column_name(column)) is not None
    return 2 * sum(len(cell) >= _MIN_LONG_ID_DIGITS and cell[-1] != "0" for cell in cells) > len(
        cells
    )


def _make_one_hot_notes(table: Table, label: Column) -> tuple[str, ...]:
    """Return a note if `label` is the last column of a one-hot encoding."""
    for size in range(3, min(MAX_CLASSES, label.index + 1) + 1):
        group = table.columns[label.index + 1 - size : label.index + 1]
        rows = islice(
            zip(*(column.sample_cells for column in group), strict=True), _MAX_INSPECTED_CELLS
        )
        if all(sorted(parse_plain_numbers(row)) == [0] * (size - 1) + [1] for row in rows):
            return (
                f"{_format_column_names(group)} each mark one class; "
                "only the last was taken as the label",
            )
    return ()


def _normalize_column_name(column: Column) -> str:
    """Return the normalized name with camel case split: UserID becomes "user id"."""
    return normalize_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))


def _has_row_id_name(column: Column) -> bool:
    return _ROW_ID_NAME_PATTERN.fullmatch(_normalize_column_name(column)) is not None


def _is_date_column(column: Column) -> bool:
    has_date_name = _DATE_NAME_PATTERN.fullmatch(_normalize_column_name(column)) is not None
    return has_date_name or all(map(_DATE_PATTERN.fullmatch, column.sample_values))


def _is_row_number_column(table: Table, column: Column) -> bool:
    """Return whether `column` starts with increasing integers, mostly in steps of 1."""
    cells = [cell.strip().removeprefix("#") for cell in column.sample_cells[:_MAX_INSPECTED_CELLS]]
    if not all(re.fullmatch(r"\d{1,15}([.,]0+)?", cell) for cell in cells):
        return False
    if not column.name and any(other.name for other in table.columns):
        return True  # an index keeps its gaps and order when pandas or R filters a table
    steps = [current - previous for previous, current in pairwise(parse_plain_numbers(cells))]
    return all(step > 0 for step in steps) and 2 * steps.count(1) > len(steps)


def _count_classes(column: Column) -> int:
    """Return the class count, or 0 if `column` has non-integer numbers or too many classes."""
    keys: set[ClassKey | None] = {None}
    for key in map(get_class_key, set(column.sample_cells)):
        keys.add(key)
        is_fractional = not isinstance(key, str | None) and key != key.to_integral_value()
        if is_fractional or len(keys) > MAX_CLASSES + 1:
            return 0
    return len(keys) - 1


def _format_column_names(columns: Sequence[Column]) -> str:
    names = [quote_text(column.name) if column.name else str(column.number) for column in columns]
    ellipsis = ", …" if len(names) > _MAX_LISTED_COLUMNS else ""
    return ", ".join(names[:_MAX_LISTED_COLUMNS]) + ellipsis
