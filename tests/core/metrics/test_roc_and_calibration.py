"""ROC and calibration curves, against scikit-learn."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from lossexplorer.core.metrics.calibration import compute_calibration_curve
from lossexplorer.core.metrics.roc import RocAnalysis


@pytest.mark.parametrize("seed", range(6))
def test_roc_matches_sklearn_with_ties_and_sentinels(seed):
    rng = np.random.default_rng(seed)
    is_positive = rng.random(300) < 0.3
    scores = (rng.standard_cauchy(300) + is_positive).round(seed % 3)
    scores[:5] = 999_999
    analysis = RocAnalysis(scores, is_positive)
    assert analysis.auc == pytest.approx(metrics.roc_auc_score(is_positive, scores))
    false_positive_rate, recall, _ = metrics.roc_curve(is_positive, scores, drop_intermediate=False)
    actual = analysis.counts_by_threshold
    np.testing.assert_allclose(
        [actual.false_positive_rate[::-1], actual.recall[::-1]], [false_positive_rate, recall]
    )
    precision = metrics.precision_recall_curve(is_positive, scores)[0]
    np.testing.assert_allclose(actual.precision[:-1], precision[:-1])

    def compute_cost(threshold):
        return (
            10 * (is_positive & (scores <= threshold)).sum()
            + (~is_positive & (scores > threshold)).sum()
        )

    assert compute_cost(analysis.find_min_cost_threshold(10)) == min(
        map(compute_cost, [-np.inf, *scores])
    )


def test_calibration_curve_matches_sklearn():
    rng = np.random.default_rng(1)
    probabilities = rng.beta(0.4, 0.4, 500).round(2)
    is_positive = rng.random(500) < probabilities**2
    actual = compute_calibration_curve(probabilities, is_positive)
    prob_true, prob_pred = calibration_curve(
        is_positive, probabilities, n_bins=10, strategy="uniform"
    )
    np.testing.assert_allclose([actual.prob_true, actual.prob_pred], [prob_true, prob_pred])
    assert actual.brier_score == pytest.approx(metrics.brier_score_loss(is_positive, probabilities))
    binomial_test = binomtest(
        round(actual.prob_true[3] * actual.bin_counts[3]), actual.bin_counts[3]
    )
    interval = [bounds[3] for bounds in actual.compute_wilson_interval()]
    assert interval == pytest.approx(binomial_test.proportion_ci(method="wilson"), abs=1e-4)
