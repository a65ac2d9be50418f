"""Calibration curves: the observed frequency of positives against the predicted probability."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray, IntArray

MIN_SAMPLES_FOR_TEN_BINS = 200  # smaller data sets use five bins
Z_SCORE_95 = 1.96  # standard normal quantile for a two-sided 95% interval


class CalibrationCurve(NamedTuple):
    """Statistics for each probability bin, shape (n_bins,). Empty bins have NaN means."""

    bin_counts: IntArray
    prob_pred: Array  # the mean predicted probability
    prob_true: Array  # the observed fraction of positives
    brier_score: float  # the mean of (probability − label)² (Brier, 1950)
    baseline_brier_score: float  # the Brier score of always predicting the base rate

    @np.errstate(all="ignore")
    def compute_wilson_interval(self) -> tuple[Array, Array]:
        """Return the bounds of the 95% score interval (Wilson, 1927) for each `prob_true`."""
        counts = self.bin_counts
        fraction = self.prob_true
        center = (fraction + Z_SCORE_95**2 / (2 * counts)) / (1 + Z_SCORE_95**2 / counts)
        half_width = (
            Z_SCORE_95
            * np.sqrt(fraction * (1 - fraction) / counts + Z_SCORE_95**2 / (4 * counts * counts))
            / (1 + Z_SCORE_95**2 / counts)
        )
        return center - half_width, center + half_width


@np.errstate(invalid="ignore")
def compute_calibration_curve(probabilities: Array, positive_mask: BoolArray) -> CalibrationCurve:
    """Bin `probabilities` uniformly on [0, 1]. Both arguments have shape (n_samples,)."""
    bin_count = 5 if len(probabilities) < MIN_SAMPLES_FOR_TEN_BINS else 10
    bin_indices = np.linspace(0, 1, bin_count + 1)[1:-1].searchsorted(probabilities)
    counts = np.bincount(bin_indices, minlength=bin_count)
    prob_pred = np.bincount(bin_indices, probabilities, bin_count) / counts
    prob_true = np.bincount(bin_indices, positive_mask, bin_count) / counts
    brier_score = float(np.mean((probabilities - positive_mask) ** 2))
    base_rate = float(positive_mask.mean())
    return CalibrationCurve(counts, prob_pred, prob_true, brier_score, base_rate * (1 - base_rate))
