"""Inverse links and conditional risk minimizers, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

from lossexplorer.core.losses import find_loss
from lossexplorer.core.losses.links import (
    find_inverse_link,
    is_classification_calibrated,
    minimize_conditional_risk,
)

SCORES = np.array([-1e4, -800, -5, -1, -0.3, 0, 0.7, 1, 3, 40, 800])
LINEAR_PROBABILITIES = ((1 + SCORES) / 2).clip(0, 1)


@pytest.mark.parametrize(
    ("names", "formula", "expected"),
    [
        (["log", "softmax", "-log(sigmoid(m))", "(1 - sigmoid(m))^2"], "σ(s)", expit(SCORES)),
        (["exponential", "3e^-m + 5"], "σ(2s)", expit(2 * SCORES)),
        (["square", "squared-hinge", "modified-huber"], "(1 + s) / 2", LINEAR_PROBABILITIES),
        (["e^-2m"], "L′", expit(4 * SCORES)),
        (["(1 + m)^2"], "L′", 1 - LINEAR_PROBABILITIES),
    ],
)
def test_inverse_link_matches_closed_form(names, formula, expected):
    for name in names:
        link = find_inverse_link(find_loss(name))
        assert link.formula.startswith(formula), name
        np.testing.assert_allclose(link(SCORES), expected, atol=1e-7)


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 10])
def test_focal_inverse_link_recovers_probability(gamma):
    loss = find_loss("focal", gamma)
    for p in (0.1, 0.6, 0.97):
        optimal_score = minimize_scalar(
            lambda s, p=p: loss.compute_value(np.array([s, -s])) @ [p, 1 - p], bracket=(-0.1, 0.1)
        ).x
        assert minimize_conditional_risk(loss, np.array([p])) == pytest.approx(
            optimal_score, abs=1e-5
        )
        assert find_inverse_link(loss)(np.array([optimal_score])) == pytest.approx(p, abs=1e-5)


@pytest.mark.parametrize(
    "name", ["hinge", "zero-one", "ramp", "sigmoid", "max(0,1-m)+e^-m", "perceptron", "m^2"]
)
def test_losses_without_inverse_link_report_classification_calibration(name):
    assert find_inverse_link(find_loss(name)) is None
    assert is_classification_calibrated(find_loss(name)) == (name not in ("perceptron", "m^2"))
