"""Each loss's description, checked against its values and against scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import lossexplorer
from lossexplorer import loss
from lossexplorer.core.losses import LOSSES

MARGINS = np.linspace(-12, 12, 481)
NEGATIVE_MARGINS = MARGINS[MARGINS < 0]
POSITIVE_MARGINS = MARGINS[MARGINS > 0]
POINTS, LABELS = lossexplorer.sample("overlap")
HINGE_VALUES = np.maximum(0, 1 - MARGINS)
LOG_LOSS_VALUES = np.logaddexp(0, -MARGINS)


def matches_reference_weights(name, reference):
    actual = lossexplorer.fit(POINTS, LABELS, loss=name, l2=1 / len(LABELS))
    return np.allclose(actual.weights, reference.fit(POINTS, LABELS).coef_[0], atol=2e-3)


def matches_multiclass_definition(name, compute_point_loss):
    """Return whether the three-class loss equals `compute_point_loss` of the pairwise margins."""
    points, labels = lossexplorer.sample("three")
    fit = lossexplorer.fit(points, labels, loss=name, optimizer="gd", steps=3)
    scores = fit.scores(points)
    true_class_mask = labels[:, None] == np.array(fit.classes)
    margins = (scores[true_class_mask][:, None] - scores)[~true_class_mask].reshape(-1, 2)
    return np.isclose(
        fit.objective, np.mean([compute_point_loss(point_margins) for point_margins in margins])
    )


CLAIMS = {
    "zero-one": lambda subject: (
        (subject.value(NEGATIVE_MARGINS) == 1).all() and not subject.slope(MARGINS).any()
    ),
    "perceptron": lambda subject: (
        (np.diff(subject.value(NEGATIVE_MARGINS)) < 0).all()
        and not subject.value(POSITIVE_MARGINS).any()
    ),
    "hinge": lambda subject: (
        subject.value(0.9) > 0
        and matches_reference_weights("hinge", SVC(kernel="linear", tol=1e-8))
    ),
    "log": lambda subject: (
        subject.value(500) > 0 and matches_reference_weights("log", LogisticRegression(tol=1e-8))
    ),
    "exponential": lambda subject: subject.value(-10) > 10_000 * subject.value(0),
    "square": lambda subject: (
        MARGINS[subject.value(MARGINS).argmin()] == pytest.approx(1)
        and subject.value(3) > subject.value(2)
    ),
    "squared-hinge": lambda subject: (
        np.allclose(subject.value(MARGINS), HINGE_VALUES**2) and abs(subject.slope(1 - 1e-9)) < 1e-8
    ),
    "modified-huber": lambda subject: (
        np.allclose(subject.value(MARGINS[MARGINS > -1]), HINGE_VALUES[MARGINS > -1] ** 2)
        and subject.slope(-100) == subject.slope(-2)
    ),
    "focal": lambda subject: (
        (loss("focal", gamma=3).value(POSITIVE_MARGINS) < subject.value(POSITIVE_MARGINS)).all()
        and (subject.value(POSITIVE_MARGINS) < LOG_LOSS_VALUES[MARGINS > 0] / 4).all()
    ),
    "ramp": lambda subject: (
        np.allclose(subject.value(MARGINS), np.minimum(HINGE_VALUES, 1))
        and not subject.slope(NEGATIVE_MARGINS).any()
    ),
    "sigmoid": lambda subject: (
        np.allclose(subject.value([-20, 20]), [1, 0], atol=1e-8)
        and np.abs(subject.slope([-4, 4])).max() < -subject.slope(0) / 10
    ),
    "brier": lambda subject: (
        np.allclose(subject.value(MARGINS), (1 - expit(MARGINS)) ** 2)
        and -subject.slope(-10) < 1e-3
    ),
    "label-smoothing": lambda subject: (
        subject.value(12) > subject.value(3)
        and np.allclose(
            loss(subject.name, smoothing=0.2).value(MARGINS),
            0.9 * LOG_LOSS_VALUES + 0.1 * LOG_LOSS_VALUES[::-1],
        )
    ),
    "cross-entropy": lambda subject: (
        np.allclose(subject.value(MARGINS), LOG_LOSS_VALUES)
        and matches_multiclass_definition(
            subject.name, lambda margins: -log_softmax([0, *-margins])[0]
        )
    ),
    "multiclass-hinge": lambda subject: matches_multiclass_definition(
        subject.name, lambda margins: max(0, 1 - margins.min())
    ),
    "weston-watkins": lambda subject: matches_multiclass_definition(
        subject.name, lambda margins: np.maximum(0, 1 - margins).sum()
    ),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_loss_matches_description(name):
    assert CLAIMS[name](loss(name)), LOSSES[name].description
