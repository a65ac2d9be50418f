"""Export a frame's points, with their scores, margins and losses, as CSV."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.experiment.design_matrix import DesignMatrix
from lossexplorer.experiment.frame import Frame
from lossexplorer.io.filesystem import ROWS_PER_CHUNK
from lossexplorer.io.tables.column_selection import EXPORT_COLUMN_NAMES

_NUMBER_PATTERN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def generate_points_csv(frame: Frame) -> Iterator[bytes]:
    """Yield the file in chunks, starting with a byte-order mark so that Excel detects UTF-8."""
    scene = frame.scene
    yield codecs.BOM_UTF8 + encode_csv_rows(
        [[*map(escape_csv_cell, scene.data.feature_names), *EXPORT_COLUMN_NAMES]]
    )
    yield from _generate_row_chunks(frame, scene.data, frame.train_split, "train")
    if scene.test_data is not None:
        yield from _generate_row_chunks(frame, scene.test_data, frame.test_split, "test")


@np.errstate(all="ignore")
def _compute_point_metrics(frame: Frame, split: DesignMatrix) -> Array:
    """Return the score, margin and loss of each point, shape (n_samples, 3).

    The score is that of the positive class in a binary problem, and otherwise that of the true
    class.
    """
    objective = split.objective
    scores = objective.compute_class_scores(frame.theta)
    margins = objective.evaluate(frame.theta).margins
    if len(frame.scene.model.classes) == 2:
        point_scores = margins * (2.0 * split.class_indices - 1)
    else:
        point_scores = scores[split.class_indices, np.arange(len(objective))]
    return np.column_stack([point_scores, margins, objective.compute_losses(scores)])


def _generate_row_chunks(
    frame: Frame, data: LabeledDataset, split: DesignMatrix | None, split_name: str
) -> Iterator[bytes]:
    class_names = [escape_csv_cell(class_name) for class_name in frame.scene.data.class_names]
    metrics = np.full((len(data), 3), np.nan)  # NaN (an empty cell) if the class has no score
    if split and frame.scene.is_trainable:
        metrics[np.isin(data.labels, frame.scene.model.classes)] = _compute_point_metrics(
            frame, split
        )
    for start in range(0, len(data), ROWS_PER_CHUNK):
        batch = slice(start, start + ROWS_PER_CHUNK)
        columns = (array[batch].tolist() for array in (data.points, data.labels, metrics))
        yield encode_csv_rows(
            [
                *point,
                class_names[label],
                *("" if math.isnan(value) else value for value in point_metrics),
                split_name,
            ]
            for point, label, point_metrics in zip(*columns, strict=True)
        )


def escape_csv_cell(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `cell` as a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER_PATTERN.fullmatch(
        cell
    )
    return f"'{cell}" if is_formula else cell


def encode_csv_rows(rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode(errors="replace")
