"""Values, derivatives and declared properties of the built-in losses."""

import mpmath
import numpy as np
import pytest
from mpmath import exp, log1p, mpf

from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import LOSSES, find_loss
from lossexplorer.core.losses.convexity import compare_chord_to_curve

# Reference definitions, independent of the code under test.
DEFINITIONS = {
    "zero-one": lambda m: mpf(m <= 0),
    "perceptron": lambda m: max(mpf(0), -m),
    "hinge": lambda m: max(mpf(0), 1 - m),
    "log": lambda m: log1p(exp(-m)),
    "exponential": lambda m: exp(-m),
    "square": lambda m: (1 - m) ** 2,
    "squared-hinge": lambda m: max(mpf(0), 1 - m) ** 2,
    "modified-huber": lambda m: max(mpf(0), 1 - m) ** 2 if m >= -1 else -4 * m,
    "focal": lambda m: log1p(exp(-m)) / (1 + exp(m)) ** 2,
    "ramp": lambda m: min(mpf(1), max(mpf(0), 1 - m)),
    "sigmoid": lambda m: 1 / (1 + exp(m)),
    "brier": lambda m: (1 / (1 + exp(m))) ** 2,
    "label-smoothing": lambda m: (19 * log1p(exp(-m)) + log1p(exp(m))) / 20,
}
# The curves that the multiclass losses apply to their margins.
DEFINITIONS["cross-entropy"] = DEFINITIONS["log"]
DEFINITIONS["multiclass-hinge"] = DEFINITIONS["weston-watkins"] = DEFINITIONS["hinge"]
MAGNITUDES = (1e-9, 0.3, 1.0, 2.5, 17.0, 37.0, 100.0, 700.0, 745.0, 1e4, 1e20)
MARGINS = np.array([0.0, *MAGNITUDES, *(-magnitude for magnitude in MAGNITUDES)])
GRID = np.arange(-6 * 64, 6 * 64 + 1) / 64

parametrize_losses = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


@pytest.mark.parametrize("loss", [LOSSES[name] for name in DEFINITIONS], ids=DEFINITIONS)
@pytest.mark.parametrize("order", [0, 1, 2])
def test_value_and_derivatives_match_mpmath_in_tails(loss, order):
    functions = (loss.compute_value, loss.compute_derivative, loss.compute_second_derivative)
    actual = functions[order](MARGINS)
    with mpmath.workdps(450):
        for margin, value in zip(MARGINS, actual, strict=True):
            expected = mpmath.diff(DEFINITIONS[loss.name], mpf(margin), order, direction=-1)
            assert value == pytest.approx(float(expected), rel=1e-12, abs=1e-305), margin


@parametrize_losses
def test_derivatives_match_finite_differences_without_nan(loss):
    midpoints = GRID + 1 / 128
    epsilon = 1e-6
    for function, derivative in (
        (loss.compute_value, loss.compute_derivative),
        (loss.compute_derivative, loss.compute_second_derivative),
    ):
        difference = (function(midpoints + epsilon) - function(midpoints - epsilon)) / (2 * epsilon)
        assert derivative(midpoints) == pytest.approx(difference, rel=1e-6, abs=1e-7)
        assert not np.isnan([function(MARGINS), derivative(MARGINS)]).any()


@parametrize_losses
def test_convexity_matches_declaration(loss):
    values = loss.compute_value(GRID)
    second_differences = values[:-2] + values[2:] - 2 * values[1:-1]
    assert (second_differences.min() > -1e-12) == loss.is_convex
    assert (second_differences.min() > 1e-12) == loss.is_strictly_convex


@parametrize_losses
def test_kinks_and_discontinuities_match_declaration(loss):
    epsilon = 1e-7
    left, center, right = (loss.compute_value(GRID + offset) for offset in (-epsilon, 0, epsilon))
    is_discontinuity = np.abs(right - left) > 0.01
    derivative_jumps = np.where(is_discontinuity, 0, (right - 2 * center + left) / epsilon)
    is_kink = np.abs(derivative_jumps) > 0.01
    assert list(GRID[is_discontinuity]) == list(loss.discontinuities)
    assert list(zip(GRID[is_kink], derivative_jumps[is_kink].round(4), strict=True)) == list(
        loss.kinks
    )
    assert loss.is_smooth == (not is_discontinuity.any() and not is_kink.any())


@parametrize_losses
def test_solver_properties_match_declaration(loss):
    assert loss.is_piecewise_linear == (not loss.compute_second_derivative(GRID).any())
    assert (
        loss.has_unattained_infimum
        == (loss.compute_derivative(np.linspace(-20, 100, 50)) < 0).all()
    )
    flat_margins = GRID[(loss.compute_value(GRID) == 0) & (loss.compute_derivative(GRID + 1) == 0)]
    assert loss.flat_from_margin == (
        flat_margins[0] if len(flat_margins) and not loss.is_scale_invariant else None
    )
    assert (
        loss.is_scale_invariant
        == (loss.compute_value(GRID / 1000) <= loss.compute_value(GRID)).all()
    )
    second_derivatives = loss.compute_second_derivative(GRID)
    is_self_concordant = (
        second_derivatives.min() > 0
        and np.abs(np.diff(np.log(second_derivatives))).max() <= 1 / 64 + 1e-12
    )
    assert loss.is_self_concordant == is_self_concordant


def test_support_vector_has_nonzero_gradient_magnitude():
    margins = np.array([1 + 5e-7, 1 + 5e-6])
    assert list(LOSSES["hinge"].compute_gradient_magnitude(margins)) == [1, 0]


def test_find_loss_accepts_aliases_and_ignores_case():
    assert {find_loss(name).name for name in ("NLL", "bce", " Logistic", "log")} == {"log"}


def test_unknown_name_error_lists_valid_names():
    with pytest.raises(InputError, match="zero-one, perceptron, hinge"):
        find_loss("hinje")


@parametrize_losses
def test_chord_relations_match_declared_convexity(loss):
    endpoints = np.arange(-8, 8, 0.7)
    relations = {
        compare_chord_to_curve(loss, a, b).relation for a in endpoints for b in endpoints if a < b
    }
    assert ("below" not in relations) == loss.is_convex
    assert (relations == {"above"}) == loss.is_strictly_convex


def test_focal_loss_with_zero_gamma_equals_log_loss():
    focal = find_loss("focal", 0.0)
    assert focal.is_convex
    assert focal.compute_second_derivative(MARGINS) == pytest.approx(
        LOSSES["log"].compute_second_derivative(MARGINS)
    )
