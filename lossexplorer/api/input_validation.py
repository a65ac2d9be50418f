"""Points and labels from lists, arrays, and any data frame that narwhals supports."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals.stable.v2 as nw

from lossexplorer.api.keywords import find_class_index, format_class_name, format_column_name
from lossexplorer.core.arrays import Array
from lossexplorer.core.column_lookup import find_column_indices
from lossexplorer.core.datasets.labeled_dataset import (
    MAX_CLASSES,
    MAX_COORDINATE,
    MAX_POINTS,
    LabeledDataset,
)
from lossexplorer.core.errors import InputError, make_unknown_name_error

type LabelArray = NDArray[Any]
# Inputs of these types never reach narwhals, so they do not pay for its import.
_PLAIN_TYPES = (np.ndarray, list, tuple, Mapping, NoneType)
_DUPLICATE_NAME_MESSAGE = "Two columns have the same name. Rename one of them."


def parse_training_data(
    data: Any, labels: Any, columns: Sequence[str] | None, label: str | None, positive: object
) -> tuple[LabeledDataset, LabelArray]:
    """Return a copy of the data, and the class labels with the caller's original values."""
    if labels is None and label is None:
        raise InputError(
            "Give a label for each point, as in fit(points, labels), "
            'or name the label column, as in label="kind".'
        )
    names = LabeledDataset.feature_names
    data = _wrap_native(data)
    has_index = hasattr(labels, "index")  # wrapping gives a pandas Categorical a default index
    labels = _wrap_labels(labels)
    if keys := _get_column_keys(data):
        if label is not None:
            label = _find_column(label, keys)
            labels = _wrap_labels(_get_column(data, keys[label]))
        else:
            if has_index:
                _check_index_order(data, labels)
            label = _get_series_name(labels)
            # A derived series such as `frame.x > 0` inherits the name of a feature column.
            if label in keys and not _has_same_values(_get_column(data, keys[label]), labels):
                label = ""
        names = _select_feature_names(keys, columns, label)
        points = _stack_columns([_get_column(data, keys[name]) for name in names])
    elif columns or label is not None:
        raise InputError("columns and label require a table or a data frame, not arrays.")
    else:
        points = _validate_points(data)
        label = _get_series_name(labels)
    classes, indices = _encode_labels(labels, len(points), positive)
    class_names = tuple(map(format_class_name, classes.tolist()))
    return LabeledDataset(points, indices, class_names, names, label_column_name=label), classes


def parse_prediction_points(data: Any, columns: tuple[str, str]) -> Array:
    """Return points of shape (n_samples, 2). Named `columns` are matched by name in `data`."""
    data = _wrap_native(data)
    keys = _get_column_keys(data)
    if not keys:
        return _validate_points(data)
    if columns == LabeledDataset.feature_names and not set(columns) <= set(keys):
        return _stack_columns([_get_column(data, key) for key in keys.values()])
    for name in columns:
        if name not in keys:
            raise InputError(f"The points need the column {name!r}, as in training.")
    return _stack_columns([_get_column(data, keys[name]) for name in columns])


def _wrap_native(value: Any) -> Any:
    """Return a data frame or series as an eager narwhals object, and other values unchanged."""
    if isinstance(value, _PLAIN_TYPES):
        return value
    # narwhals does not accept these containers, whose categories may be ordered.
    pandas = nw.dependencies.get_pandas()
    pyarrow = nw.dependencies.get_pyarrow()
    if pandas and isinstance(value, pandas.Categorical | pandas.CategoricalIndex):
        value = pandas.Series(value)
    elif pyarrow and isinstance(value, pyarrow.Array):
        value = pyarrow.chunked_array([value])
    elif pyarrow and isinstance(value, pyarrow.RecordBatch):
        value = pyarrow.table(value)
    try:
        wrapped = nw.from_native(value, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError(_DUPLICATE_NAME_MESSAGE) from None
    return wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped


def _is_data_frame(value: Any) -> bool:
    return not isinstance(value, _PLAIN_TYPES) and isinstance(value, nw.DataFrame)


def _is_series(value: Any) -> bool:
    return not isinstance(value, _PLAIN_TYPES) and isinstance(value, nw.Series)


def _wrap_labels(labels: Any) -> Any:
    """Apply `_wrap_native`, and convert a one-column data frame to a series."""
    labels = _wrap_native(labels)
    if not _is_data_frame(labels):
        return labels
    if len(labels.columns) != 1:
        raise InputError(f"labels must have one column, got {len(labels.columns)}.")
    return labels.get_column(labels.columns[0])


def _get_column(data: Any, key: Any) -> Any:
    return data.get_column(key) if _is_data_frame(data) else data[key]


def _get_column_keys(data: Any) -> dict[str, Any]:
    """Map normalized names to the column keys of a data frame, mapping or structured array."""
    if isinstance(data, np.ndarray):
        keys = list(data.dtype.names or ())
    elif isinstance(data, Mapping):
        keys = list(data)
    else:
        keys = data.columns if _is_data_frame(data) else []
    keys_by_name = {format_column_name(key): key for key in keys}
    if len(keys_by_name) < len(keys):
        raise InputError(_DUPLICATE_NAME_MESSAGE)
    return keys_by_name


def _find_column(requested_column: str, keys: dict[str, Any]) -> str:
    """Return the name of `requested_column`, which is a name or a 1-based column number."""
    names = list(keys)
    # If any name is numeric, a column number would be ambiguous.
    number_text = None if any(name.isdigit() for name in names) else requested_column
    indices = find_column_indices(
        requested_column, names, normalize=format_column_name, number_text=number_text
    )
    if not indices:
        raise make_unknown_name_error("column", requested_column, keys)
    return names[indices[0]]


def _select_feature_names(
    keys: dict[str, Any], columns: Sequence[str] | None, label: str
) -> tuple[str, str]:
    candidate_names = [name for name in keys if not label or name != label]
    names = [_find_column(column, keys) for column in columns] if columns else candidate_names
    if len(names) != 2 or len(set(names) & set(candidate_names)) != 2:
        raise InputError(f"Choose two features with columns=, from: {', '.join(candidate_names)}.")
    return names[0], names[1]


def _get_series_name(labels: Any) -> str:
    name = labels.name if _is_series(labels) else None
    return "" if name is None else format_column_name(name)


def _has_same_values(column: Any, labels: Any) -> bool:
    return all(str(value) == str(label) for value, label in zip(column, labels, strict=False))


def _check_index_order(data: Any, labels: Any) -> None:
    """Raise `InputError` if the pandas index of `labels` is a permutation of that of `data`."""
    if not (_is_data_frame(data) and _is_series(labels)):
        return
    data_index = nw.maybe_get_index(data)
    label_index = nw.maybe_get_index(labels)
    if data_index is None or label_index is None or label_index.equals(data_index):
        return
    if set(data_index) == set(label_index):
        raise InputError("The labels' index is in another order. Pass labels.loc[points.index].")


def _to_float_array(values: Any) -> Array:
    try:
        array = values.to_numpy() if _is_series(values) else np.asarray(values)
        if array.dtype.kind in "cmM" or np.ma.is_masked(values):
            raise TypeError("dates, complex numbers and masked values are not")
        return array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The points must be numbers: {error}") from None


def _stack_columns(columns: list[Any]) -> Array:
    return _validate_points(_to_float_array([_to_float_array(column) for column in columns]).T)


def _validate_points(data: Any) -> Array:
    points = _to_float_array(data)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"The points must be rows of two numbers, not of shape {points.shape}.")
    if len(points) > MAX_POINTS:
        raise InputError(
            f"The points must be at most {MAX_POINTS:,} rows of two numbers, got {len(points):,}."
        )
    if not -MAX_COORDINATE <= points.min(initial=0) <= points.max(initial=0) <= MAX_COORDINATE:
        raise InputError(f"Every coordinate must be a number within ±{MAX_COORDINATE:g}, not NaN.")
    return np.ascontiguousarray(points)


def _encode_labels(
    raw_labels: Any, point_count: int, positive: object
) -> tuple[LabelArray, NDArray[np.int8]]:
    """Return the ordered classes, and the class index of each point.

    There are at most `MAX_CLASSES` classes, so a pass for each is much faster than sorting.
    """
    categories = None
    if _is_series(raw_labels):
        if raw_labels.null_count():
            raise _make_missing_label_error()
        if nw.is_ordered_categorical(raw_labels):
            categories = raw_labels.cat.get_categories().to_list()
        raw_labels = raw_labels.to_numpy()
    # Use dtype object, because NumPy would convert a NaN or a 1 in a list of strings to a string.
    labels = np.asarray(raw_labels, None if hasattr(raw_labels, "dtype") else object)
    if labels.shape not in ((point_count,), (point_count, 1)):
        raise InputError(
            f"There must be one label for each of the {point_count:,} points, "
            f"got shape {labels.shape}."
        )
    labels = labels.ravel()
    if np.ma.is_masked(raw_labels) or (
        labels.dtype == object and any(map(_is_missing_label, labels))
    ):
        raise _make_missing_label_error()
    first_indices = []
    class_masks = []
    is_unassigned = np.ones(point_count, bool)
    while is_unassigned.any():
        first_index = int(is_unassigned.argmax())
        label = labels[first_index]
        first_indices.append(first_index)
        class_masks.append(labels == label)
        if _is_missing_label(label) or format_class_name(label).strip() in ("", "nan"):
            raise _make_missing_label_error()
        if len(first_indices) > MAX_CLASSES:
            raise InputError(f"The labels must name at most {MAX_CLASSES} classes.")
        is_unassigned &= ~class_masks[-1]
    classes = labels[first_indices]
    order = _compute_class_order(classes, categories, positive)
    indices = np.zeros(point_count, "i1")
    for class_index, original_index in enumerate(order[1:], 1):
        indices += class_masks[original_index] * np.int8(class_index)
    if classes.dtype == object:
        classes = np.array(classes.tolist())
    return classes[order], indices


def _is_missing_label(label: Any) -> bool:
    if isinstance(label, str | bytes):
        return False
    try:
        return label is None or hasattr(label, "__len__") or bool(label != label)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True


def _make_missing_label_error() -> InputError:
    return InputError("A label is missing, or is not one value. Remove or label its point.")


def _compute_class_order(
    classes: LabelArray, categories: list[Any] | None, positive: object
) -> list[int]:
    """Return the indices that sort `classes`, by `categories` if given, with `positive` last."""
    names = tuple(map(format_class_name, classes.tolist()))
    ranks = classes.tolist()
    if categories is not None:
        ranks = [categories.index(label) for label in classes]
    elif set(names) in ({"-", "+"}, {"-1", "+1"}):
        ranks = ["+" in name for name in names]
    try:
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
    except TypeError:
        raise InputError("The labels must be all numbers or all text.") from None
    if positive is not None:
        if len(names) > 2:
            raise InputError(
                f"positive needs two classes, got {len(names)}. "
                "For one-vs-rest, pass labels == positive as the labels."
            )
        order.sort(key=find_class_index(positive, names).__eq__)
    return order
