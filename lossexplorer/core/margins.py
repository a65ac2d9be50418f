"""The multiclass margin: a class's score minus the highest score of the other classes.

Scores have shape (n_classes, n_samples). See Crammer and Singer (2001).
"""

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray


def compute_multiclass_margins(scores: Array, true_class_mask: BoolArray) -> tuple[Array, Array]:
    """Return the true classes' margins, and each score minus the highest other-class score.

    The second array is −∞ at the true class. `scores` may have leading batch dimensions.
    """
    other_scores, max_other_scores = _exclude_classes(scores, true_class_mask)
    true_scores = (scores * true_class_mask).sum(axis=-2)
    return true_scores - max_other_scores, other_scores - max_other_scores[..., None, :]


def compute_max_other_scores(scores: Array, class_index: int) -> Array:
    """Return each sample's highest score among the classes other than `class_index`."""
    class_mask = np.zeros((len(scores), 1), bool)
    class_mask[class_index] = True
    return _exclude_classes(scores, class_mask)[1]


def compute_all_class_margins(scores: Array) -> Array:
    """Return the margin of every class, in O(n_classes). A single score is its own margin."""
    if len(scores) == 1:
        return scores
    highest = scores[0]
    second_highest = np.full_like(highest, -np.inf)
    for row in scores[1:]:
        second_highest = np.maximum(second_highest, np.minimum(highest, row))
        highest = np.maximum(highest, row)
    return np.asarray(scores - np.where(scores == highest, second_highest, highest))


def _exclude_classes(scores: Array, class_mask: BoolArray) -> tuple[Array, Array]:
    """Return `scores` with −∞ where `class_mask` is set, and its maximum over the classes."""
    other_scores = np.where(class_mask, -np.inf, scores)
    return other_scores, other_scores.max(axis=-2)
