"""Optimality certificates and reported statuses, including on ill-conditioned data."""

from types import SimpleNamespace

import numpy as np
import pytest

import lossexplorer
from lossexplorer.core.solvers.duality import certify_duality_gap, compute_self_concordance_bound
from lossexplorer.core.solvers.reference_solver import solve_objective
from lossexplorer.experiment.run import Run
from tests.support.ill_conditioned_fits import BEYOND_FLOAT64, MISSED_MINIMUM, TOLERANCE, check_fit


@pytest.mark.parametrize("seed", range(40))
def test_ill_conditioned_fit_reaches_minimum_without_false_claims(seed):
    assert check_fit(seed)[1:] == ("", [])


@pytest.mark.parametrize("seed", [235, 428, 998, 1333, 1600, 1753, 1816, 1881])
def test_minimum_is_reached_when_newton_loses_precision(seed):
    assert check_fit(seed)[1:] == ("", [])


def test_audit_distinguishes_missed_minimum_from_precision_limit(monkeypatch):
    assert check_fit(165)[1] == BEYOND_FLOAT64
    fit = lossexplorer.fit

    def fit_suboptimally(*arguments, **options):
        optimal_fit = fit(*arguments, **options)
        parameters = {
            "weights": np.zeros_like(optimal_fit.weights),
            "bias": np.zeros_like(optimal_fit.bias),
        }
        return SimpleNamespace(
            objective=optimal_fit.objective + 2 * TOLERANCE, status="best_found", **parameters
        )

    monkeypatch.setattr(lossexplorer, "fit", fit_suboptimally)
    assert [check_fit(seed)[1] for seed in (428, 1600, 1753)] == [MISSED_MINIMUM] * 3


@pytest.mark.parametrize(("x_scale", "is_certified"), [(1, True), (1e9, False)])
def test_max_margin_flag_requires_certificate(make_scene, x_scale, is_certified):
    scene = make_scene("separable")
    objective = Run(
        make_scene(scene.points * (x_scale, 1), scene.data.labels, loss="hinge")
    ).objective
    solution = solve_objective(objective, np.zeros(3))
    assert solution.is_separating
    assert solution.is_max_margin == is_certified


@pytest.mark.parametrize("size", [60, 20_000])
@pytest.mark.parametrize("loss", ["log", "hinge", "exponential", "squared-hinge", "modified-huber"])
@pytest.mark.parametrize("outlier_magnitude", [999_999, 1e11])
def test_correctly_classified_outlier_preserves_minimum(make_scene, outlier_magnitude, loss, size):
    scene = make_scene(size=size)
    baseline = lossexplorer.fit(scene.points, scene.data.labels, loss=loss)
    points = np.vstack([scene.points, [np.copysign(outlier_magnitude, baseline.weights[0]), 0]])
    fit = lossexplorer.fit(points, [*scene.data.labels, 1], loss=loss, standardize=True)
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(baseline.objective * size / (size + 1), abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"l2": 0.01}, {"l1": 0.01}])
@pytest.mark.parametrize(
    "loss",
    [
        "log",
        "hinge",
        "square",
        "cross-entropy",
        "multiclass-hinge",
        "weston-watkins",
        "label-smoothing",
    ],
)
def test_duality_gap_is_tight_at_minimum_and_bounds_suboptimality(make_scene, loss, settings):
    scene = make_scene()
    labels = (
        (scene.data.labels + (np.arange(60) % 3 == 0)) % 3 if "-" in loss else scene.data.labels
    )
    objective = Run(make_scene(scene.points, labels, loss=loss, **settings)).objective
    minimizer = solve_objective(objective, np.zeros(objective.parameter_count)).theta
    assert certify_duality_gap(objective, minimizer, 1e-7).duality_gap < 5e-7
    for noise_scale in 10.0 ** np.arange(-7, 1):
        theta = minimizer + noise_scale * np.random.default_rng(0).normal(size=len(minimizer))
        certificate = certify_duality_gap(objective, theta, 1e-7)
        assert (
            certificate is None
            or objective.compute_value(theta) - objective.compute_value(minimizer)
            <= certificate.duality_gap + 1e-12
        )


@pytest.mark.parametrize("settings", [{}, {"l2": 0.01}, {"bias": False}])
@pytest.mark.parametrize(
    "loss", ["log", "exponential", "square", "cross-entropy", "label-smoothing"]
)
def test_self_concordance_bound_is_tight_lower_bound(make_scene, loss, settings):
    objective = Run(
        make_scene("five" if "-" in loss else "overlap", loss=loss, **settings)
    ).objective
    minimizer = solve_objective(objective, np.zeros(objective.parameter_count)).theta
    minimum = objective.compute_value(minimizer)
    assert (
        compute_self_concordance_bound(
            objective, minimizer, objective.compute_derivatives(minimizer)
        )
        > minimum - 1e-10
    )
    for noise_scale in np.logspace(-4, 1, 40):
        for theta in (
            minimizer * (1 + noise_scale),
            minimizer + noise_scale * np.cos(noise_scale * 1e5 + np.arange(len(minimizer))),
        ):
            assert (
                compute_self_concordance_bound(
                    objective, theta, objective.compute_derivatives(theta)
                )
                <= minimum + 1e-14
            )


@pytest.mark.parametrize("scale", [1, 10, 100])
def test_self_concordance_bound_is_infinite_without_minimum(make_scene, scale):
    objective = Run(make_scene("separable")).objective
    theta = scale * solve_objective(objective, np.zeros(3)).theta
    assert (
        compute_self_concordance_bound(objective, theta, objective.compute_derivatives(theta))
        == -np.inf
    )


@pytest.mark.parametrize("loss", ["cross-entropy", "label-smoothing"])
@pytest.mark.parametrize("l1", [0.003, 0.1, 1.0])
def test_l1_softmax_is_optimal_with_exact_zero_weights(loss, l1):
    fit = lossexplorer.fit("three", loss=loss, features="quadratic", l1=l1, optimizer="exact")
    assert fit.status == "optimal"
    assert not any(0 < abs(weight) < 1e-6 for weight in np.ravel(fit.weights))


@pytest.mark.parametrize("features", ["linear", "quadratic", "rbf"])
@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_column_varying_only_by_roundoff_is_constant(loss, features):
    labels = np.arange(16) % 2
    first_column = np.random.default_rng(0).normal(size=16)
    noisy, clean = (
        lossexplorer.fit(
            np.column_stack([first_column, second_column]),
            labels,
            loss=loss,
            features=features,
            standardize=True,
        )
        for second_column in (np.where(labels, 0.1 + 0.2, 0.3), np.full(16, 0.3))
    )
    assert noisy.status == clean.status
    assert noisy.objective == pytest.approx(clean.objective)
    assert noisy.errors > 0


@pytest.mark.parametrize("features", ["linear", "quadratic", "rbf"])
@pytest.mark.parametrize("loss", ["weston-watkins", "cross-entropy", "hinge", "square"])
def test_disabled_bias_is_exactly_zero(loss, features):
    fit = lossexplorer.fit("five", loss=loss, features=features, bias=False, optimizer="exact")
    assert fit.bias == [0.0] * 5


@pytest.mark.parametrize("loss", ["hinge", "log", "square", "zero-one"])
def test_vertical_boundary_has_exactly_zero_second_weight(loss):
    points = [(0.1, 0.3), (0.1, 1.7), (0.1, 1.0), (2.3, 0.3), (2.3, 1.7), (2.3, 1.0)]
    assert lossexplorer.fit(points, [0, 0, 0, 1, 1, 1], loss=loss).weights[1] == 0


@pytest.mark.parametrize("l2", [0, 0.01])
@pytest.mark.parametrize("loss", ["multiclass-hinge", "weston-watkins"])
def test_subsampled_hessian_reaches_certified_minimum(make_scene, monkeypatch, loss, l2):
    objective = Run(make_scene("five", size=900, loss=loss, l2=l2)).objective
    full_solution = solve_objective(objective, np.zeros(objective.parameter_count))
    monkeypatch.setattr("lossexplorer.core.objective.multiclass.MAX_HESSIAN_SAMPLES", 0)
    subsampled_solution = solve_objective(objective, np.zeros(objective.parameter_count))
    assert subsampled_solution.status == "optimal"
    assert objective.compute_value(subsampled_solution.theta) == pytest.approx(
        objective.compute_value(full_solution.theta), abs=1e-7
    )


def test_barely_separable_class_is_detected():
    assert check_fit(6370)[1:] == (BEYOND_FLOAT64, [])  # Due to the other two classes.


def test_outlier_with_roundoff_margin_preserves_one_vs_rest_objective():
    assert check_fit(2505)[1:] == ("", [])
