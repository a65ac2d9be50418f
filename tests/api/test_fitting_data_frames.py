"""pandas, polars and pyarrow inputs give the same fit as arrays."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lossexplorer

POINTS = np.random.default_rng(0).normal(size=(30, 2))
IS_HIGH = POINTS[:, 0] + np.random.default_rng(1).normal(size=30) > 0
LEVELS = np.where(IS_HIGH, "high", "low").tolist()
CATEGORY_ORDER = ["low", "medium", "high"]
FEATURES = {"x": POINTS[:, 0], "y": POINTS[:, 1]}
PANDAS_LABELS = pd.Series(pd.Categorical(LEVELS, CATEGORY_ORDER, ordered=True), name="level")
POLARS_LABELS = pl.Series("level", LEVELS, pl.Enum(CATEGORY_ORDER))
ARROW_LABELS = pa.DictionaryArray.from_arrays(2 * IS_HIGH, CATEGORY_ORDER, ordered=True)


def assert_high_is_positive(result):
    assert result.classes == ["low", "high"]
    assert result.weights == pytest.approx(lossexplorer.fit(POINTS, IS_HIGH).weights)


@pytest.mark.parametrize(
    "labels",
    [
        PANDAS_LABELS,
        PANDAS_LABELS.to_frame(),
        pd.CategoricalIndex(PANDAS_LABELS),
        POLARS_LABELS,
        POLARS_LABELS.to_frame(),
        POLARS_LABELS.to_frame().lazy(),
        ARROW_LABELS,
        pa.chunked_array([ARROW_LABELS[:1], ARROW_LABELS[1:]]),
        pa.table({"level": ARROW_LABELS}),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_ordered_labels_keep_their_order(labels):
    assert_high_is_positive(lossexplorer.fit(POINTS, labels))


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(FEATURES | {"level": POLARS_LABELS}),
        pl.LazyFrame(FEATURES | {"level": POLARS_LABELS}),
        pa.table(FEATURES | {"level": ARROW_LABELS}),
        pa.record_batch(FEATURES | {"level": ARROW_LABELS}),
        FEATURES | {"level": POLARS_LABELS},
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_frame_is_read_by_column_name(frame):
    result = lossexplorer.fit(frame, label="level")
    assert_high_is_positive(result)
    assert result.columns == ["x", "y"]
    assert result.label == "level"
    assert result.scores(frame) == pytest.approx(result.scores(POINTS))


def test_unordered_categories_are_sorted():
    labels = pl.Series(["low", *LEVELS[1:]], dtype=pl.Categorical)
    assert lossexplorer.fit(POINTS, labels).classes == ["high", "low"]


def test_ordered_numeric_and_interval_categories_keep_their_order():
    descending = pd.Series(pd.Categorical(1 - IS_HIGH, [1, 0], ordered=True))
    assert lossexplorer.fit(POINTS, descending).classes == ["1", "0"]
    intervals = pd.cut(pd.Series(IS_HIGH * 10 + 5), [2, 10, 20])
    assert lossexplorer.fit(POINTS, intervals).classes == ["(2, 10]", "(10, 20]"]


def test_categorical_is_matched_by_position_to_shuffled_frame():
    frame = pd.DataFrame(FEATURES, index=range(30)[::-1])
    assert_high_is_positive(lossexplorer.fit(frame, PANDAS_LABELS.array))


def test_multiindex_names_are_joined():
    frame = pd.DataFrame(
        {("size", "x"): POINTS[:, 0], ("size", "y"): POINTS[:, 1], ("level", ""): PANDAS_LABELS}
    )
    for result in (
        lossexplorer.fit(frame, label="level"),
        lossexplorer.fit(frame, label=("level", ""), columns=[("size", "x"), "size y"]),
        lossexplorer.fit(frame.iloc[:, :2], frame.iloc[:, 2:]),
    ):
        assert_high_is_positive(result)
        assert result.columns == ["size x", "size y"]
        assert result.label == "level"
        assert result.scores(frame) == pytest.approx(result.scores(POINTS))


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (POINTS, pl.Series([None, *LEVELS[1:]], dtype=pl.Enum(CATEGORY_ORDER)), "missing"),
        (POINTS, pa.array([None, *LEVELS[1:]]).dictionary_encode(), "missing"),
        (POINTS, pl.DataFrame({"a": LEVELS, "b": LEVELS}), "one column"),
        (pa.table(FEATURES | {"y": [None, *POINTS[1:, 1]]}), LEVELS, "NaN"),
        (pa.table(list(POINTS.T), names=["x", "x"]), LEVELS, "same name"),
        (pd.DataFrame(POINTS, columns=["x", "x"]), LEVELS, "same name"),
        (pd.DataFrame(POINTS), PANDAS_LABELS[::-1].to_frame(), "another order"),
    ],
)
def test_invalid_frame_raises_input_error(data, labels, message):
    with pytest.raises(lossexplorer.InputError, match=message):
        lossexplorer.fit(data, labels)


def test_arrays_and_files_do_not_import_narwhals():
    script = (
        "import sys, lossexplorer; lossexplorer.fit('moons').predict([(0, 0)]);"
        "lossexplorer.fit([(0, 0), (1, 1)], [0, 1]); assert 'narwhals' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
