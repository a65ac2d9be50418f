"""The confusion matrix and the metrics derived from it."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.margins import compute_max_other_scores
from lossexplorer.core.objective.base import Objective


class ClassificationMetrics(NamedTuple):
    """Precision, recall and F1 have shape (n_classes,), and are NaN where they would be 0 / 0."""

    confusion_matrix: IntArray  # indexed by [true class, predicted class]
    accuracy: float
    precision: Array
    recall: Array
    f1: Array


def compute_classification_metrics(
    objective: Objective, theta: Array, threshold: float = 0.0, class_index: int = 1
) -> ClassificationMetrics:
    """Return the metrics, predicting `class_index` only where its margin exceeds `threshold`."""
    class_count = max(objective.score_count, 2)
    confusion = np.zeros((class_count, class_count), int)
    for _, batch_objective in objective.iter_batches():
        scores = batch_objective.compute_class_scores(theta)
        labels = batch_objective.targets.clip(0).astype(int)
        if threshold:  # subtract it from margins, since large scores would absorb it in round-off
            scores -= compute_max_other_scores(scores, class_index)
            scores[class_index] -= threshold
        # A tie counts as an error, so lower the true class's score by one ulp.
        true_class_entries = labels, np.arange(len(labels))
        scores[true_class_entries] = np.nextafter(scores[true_class_entries], -np.inf)
        cell_indices = labels * class_count + scores.argmax(axis=0)
        confusion += np.bincount(cell_indices, minlength=class_count**2).reshape(
            class_count, class_count
        )
    true_positives = confusion.diagonal()
    actual_counts = confusion.sum(axis=1)
    predicted_counts = confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        accuracy = float(true_positives.sum() / actual_counts.sum())
        return ClassificationMetrics(
            confusion,
            accuracy,
            true_positives / predicted_counts,
            true_positives / actual_counts,
            2 * true_positives / (actual_counts + predicted_counts),
        )
