"""Reported metrics, and the manual's scikit-learn equivalents, match independent computations."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.svm import SVC, LinearSVC

import lossexplorer
from lossexplorer.core.metrics.roc import RocAnalysis


def make_ratings(seed):
    generator = np.random.default_rng(seed)
    ratings = generator.integers(1, 6, (60, 2))
    return ratings, ratings.sum(axis=1) + 1.3 * generator.normal(size=60) > 6


@pytest.mark.parametrize("optimizer", ["auto", "exact"])
def test_solver_noise_does_not_break_tied_scores(optimizer):
    for seed in range(6):
        ratings, labels = make_ratings(seed)
        result = lossexplorer.fit(ratings, labels, loss="hinge", optimizer=optimizer)
        scores = result.scores(ratings)
        rounded_scores = scores.round(4)
        assert result.auc == pytest.approx(roc_auc_score(labels, rounded_scores))

        roc_analysis = RocAnalysis(scores, labels)
        expected_curve = roc_curve(labels, rounded_scores, drop_intermediate=False)[:2]
        curve = roc_analysis.counts_by_threshold
        np.testing.assert_allclose(
            [curve.false_positive_rate[::-1], curve.recall[::-1]], expected_curve
        )
        assert np.abs(scores - roc_analysis.find_min_cost_threshold(3)).min() > 1e-3
        assert roc_analysis.compute_confusion_counts(1.0) == RocAnalysis(
            rounded_scores, labels
        ).compute_confusion_counts(1.0)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_distinct_scores_are_not_merged(scale):
    generator = np.random.default_rng(0)
    labels = generator.random(200_000) < 0.5
    scores = scale * np.exp(3 * (generator.normal(size=len(labels)) + labels))
    assert RocAnalysis(scores, labels).auc == pytest.approx(roc_auc_score(labels, scores), abs=1e-6)


def test_comparison_counts_errors_at_threshold():
    options = {"losses": ["log", "hinge"], "test_share": 0.3}
    comparison = lossexplorer.compare("overlap", threshold=2, **options)
    default_table = lossexplorer.compare("overlap", **options).table
    for key in ("errors", "test_errors"):
        assert comparison.table[key] == [fit.record[key] for fit in comparison.fits.values()]
        assert comparison.table[key] != default_table[key]


def test_test_loss_ignores_class_weights():
    result = lossexplorer.fit("overlap", loss="log", class_weight=(1, 9), test_share=0.3)
    test_data = result._scene.test_data
    margins = (2 * test_data.labels - 1) * result.scores(test_data.points)
    assert result.test_loss == pytest.approx(np.logaddexp(0, -margins).mean())


L2 = 0.2
L1 = 0.05
POINTS = np.random.default_rng(0).normal(size=(60, 2))
LABELS = (POINTS @ (1, 0.5) + np.random.default_rng(1).normal(size=60) > 0).astype(int)
# Case -> (`fit` keywords, estimator factory taking the total class weight). See docs/maths.md.
EQUIVALENTS = {
    "LogisticRegression": (
        {"loss": "log"},
        lambda total_weight: LogisticRegression(alpha=L2 * total_weight, tol=1e-10),
    ),
    "LogisticRegression with l1": (
        {"loss": "log", "l1": L1},
        lambda total_weight: LogisticRegression(
            alpha=(L1 + L2) * total_weight, l1_ratio=L1 / (L1 + L2), solver="saga", tol=1e-8
        ),
    ),
    "RidgeClassifier": (
        {"loss": "square"},
        lambda total_weight: RidgeClassifier(alpha=L2 * total_weight / 2),
    ),
    "SGDClassifier": (
        {"loss": "modified-huber"},
        lambda total_weight: SGDClassifier(
            "modified_huber", alpha=L2 * total_weight / len(POINTS), tol=None, max_iter=5000
        ),
    ),
    "SVC": (
        {"loss": "hinge"},
        lambda total_weight: SVC(kernel="linear", C=1 / (L2 * total_weight), tol=1e-9),
    ),
    "LinearSVC": (
        {"loss": "squared-hinge", "bias": False},
        lambda total_weight: LinearSVC(C=1 / (L2 * total_weight), fit_intercept=False, tol=1e-9),
    ),
}


@pytest.mark.parametrize("class_weight", [{0: 1, 1: 1}, {0: 1, 1: 3}])
@pytest.mark.parametrize("case", EQUIVALENTS)
def test_documented_scikit_learn_equivalent_has_same_weights(case, class_weight):
    keywords, make_estimator = EQUIVALENTS[case]
    total_weight = sum(class_weight[label] for label in LABELS)
    estimator = make_estimator(total_weight).set_params(class_weight=class_weight, random_state=0)
    estimator.fit(POINTS, LABELS)
    result = lossexplorer.fit(POINTS, LABELS, l2=L2, class_weight=class_weight, **keywords)
    assert result.weights == pytest.approx(estimator.coef_.ravel(), abs=1e-3)
