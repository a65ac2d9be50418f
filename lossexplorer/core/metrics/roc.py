"""ROC analysis (Fawcett, 2006): the AUC, and the confusion counts at each score threshold."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray, IntArray

# A solver leaves errors of up to about 1e-6 in scores that are equal at the exact minimum.
TIE_TOLERANCE = 1e-6
# The tolerance is at most this fraction of the mean spacing, so dense scores stay distinct.
_MAX_SPACING_FRACTION = 1e-3

_PADDING_FRACTION = 0.1  # offset of the outer thresholds, relative to the largest |score|
_MIN_SCORE_SCALE = 1e-9  # keeps that offset positive if all scores are 0
_COST_TIE_TOLERANCE = 1e-12  # relative to the minimum cost


class ConfusionCounts(NamedTuple):
    """Confusion matrix entries: scalars for one threshold, or shape (n_thresholds,)."""

    true_positives: IntArray
    false_negatives: IntArray
    false_positives: IntArray
    true_negatives: IntArray

    @property
    def recall(self) -> Array:
        return _compute_rate(self.true_positives, self.false_negatives)

    @property
    def false_positive_rate(self) -> Array:
        return _compute_rate(self.false_positives, self.true_negatives)

    @property
    def precision(self) -> Array:
        return _compute_rate(self.true_positives, self.false_positives)

    def compute_cost(self, false_negative_cost: float) -> Array:
        """Return the total cost, where a false positive costs 1."""
        return self.false_negatives * float(false_negative_cost) + self.false_positives


class RocAnalysis:
    """ROC statistics of `scores`, shape (n_samples,). Differences within solver error are ties."""

    def __init__(self, scores: Array, positive_mask: BoolArray) -> None:
        self._positive_scores = np.sort(scores[positive_mask])
        self._negative_scores = np.sort(scores[~positive_mask])

    def __len__(self) -> int:
        return len(self._positive_scores) + len(self._negative_scores)

    @cached_property
    def auc(self) -> float:
        """The probability that a positive sample scores above a negative one. A tie counts 1/2."""
        pair_count = len(self._positive_scores) * len(self._negative_scores)
        if not pair_count:
            return float("nan")
        curve = self.counts_by_threshold
        doubled_area = np.diff(curve.true_negatives) @ (
            curve.true_positives[:-1] + curve.true_positives[1:]
        )
        return float(doubled_area) / (2 * pair_count)

    @cached_property
    def _distinct_scores(self) -> Array:
        scores = np.concatenate([self._positive_scores, self._negative_scores])
        scores.sort(kind="stable")  # merges the two sorted runs in linear time
        return np.concatenate([scores[:1], scores[1:][scores[1:] != scores[:-1]]])

    @cached_property
    def _tie_tolerance(self) -> float:
        """The error allowed in each score, scaled by their interquartile range if that is < 1."""
        scores = self._distinct_scores
        if not len(scores):
            return 0.0
        quartile_index = (len(scores) - 1) // 4
        score_scale = min(float(scores[-1 - quartile_index] - scores[quartile_index]), 1.0)
        return score_scale * min(TIE_TOLERANCE, _MAX_SPACING_FRACTION / len(scores))

    @cached_property
    def thresholds(self) -> Array:
        """The sorted midpoints between untied scores, and one value beyond each end."""
        scores = self._distinct_scores
        tolerance = self._tie_tolerance
        padding = _PADDING_FRACTION * max(float(np.abs(scores).max()), _MIN_SCORE_SCALE)
        midpoints = scores[:-1] / 2 + scores[1:] / 2
        midpoints = midpoints[
            (scores[:-1] < midpoints - tolerance) & (midpoints + tolerance < scores[1:])
        ]
        return np.concatenate([[scores[0] - padding], midpoints, [scores[-1] + padding]])

    def compute_confusion_counts(self, thresholds: Array | float) -> ConfusionCounts:
        """Return the counts at `thresholds`. A score tied with a threshold is misclassified."""
        thresholds = np.asarray(thresholds)
        # The solver resolves ties at 0 itself, and the counts there must match
        # `Evaluation.error_count`.
        tolerance = self._tie_tolerance if thresholds.any() else 0.0
        false_negatives = self._positive_scores.searchsorted(thresholds + tolerance, "right")
        true_negatives = self._negative_scores.searchsorted(thresholds - tolerance, "left")
        true_positives = len(self._positive_scores) - false_negatives
        false_positives = len(self._negative_scores) - true_negatives
        return ConfusionCounts(true_positives, false_negatives, false_positives, true_negatives)

    @cached_property
    def counts_by_threshold(self) -> ConfusionCounts:
        return self.compute_confusion_counts(self.thresholds)

    def find_min_cost_threshold(self, false_negative_cost: float) -> float:
        """Return the minimum-cost threshold that is nearest to 0. A false positive costs 1."""
        costs = self.counts_by_threshold.compute_cost(false_negative_cost)
        optimal_thresholds = self.thresholds[costs <= costs.min() * (1 + _COST_TIE_TOLERANCE)]
        return float(optimal_thresholds[np.abs(optimal_thresholds).argmin()])


@np.errstate(invalid="ignore")
def _compute_rate(counts: IntArray, complement_counts: IntArray) -> Array:
    return np.asarray(np.divide(counts, counts + complement_counts))
