"""The reference solver, against scikit-learn, SciPy and closed forms."""

from copy import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import differential_evolution, least_squares, linprog, minimize
from sklearn.svm import SVC

from lossexplorer import Fit, fit
from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.core.solvers.newton import minimize_with_newton
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import DatasetSpec, Scene
from lossexplorer.text.fit_report import build_fit_record
from tests.support.reference_models import make_logistic_regression


def solve_scene(scene):
    run = Run(scene)
    theta, status, *_ = run.compute_reference_solution()
    return theta, status, run.objective


def fit_reference_theta(model, scene):
    model.fit(scene.points, scene.data.labels)
    return np.append(model.coef_, model.intercept_)


def build_signed_rows(scene):
    signs = 2.0 * scene.data.labels - 1
    return signs[:, None] * np.column_stack([scene.points, np.ones(len(signs))])


def compute_min_hinge_loss(rows):
    """Return the minimum mean hinge loss, from the dual linear program."""
    result = linprog(-np.ones(len(rows)), A_eq=rows.T, b_eq=np.zeros(rows.shape[1]), bounds=(0, 1))
    return -result.fun / len(rows)


@pytest.mark.parametrize("size", [60, 40_000])
@pytest.mark.parametrize("l2", [0, 0.03])
@pytest.mark.parametrize("name", ["overlap", "outlier", "imbalanced", "moons"])
def test_log_loss_matches_sklearn(make_scene, name, l2, size):
    scene = make_scene(name, size=size, l2=l2)
    reference = make_logistic_regression(size * l2, tol=1e-12, solver="newton-cg")
    theta, status, _ = solve_scene(scene)
    assert status == "optimal"
    assert theta == pytest.approx(fit_reference_theta(reference, scene), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("size", [60, 8000])
@pytest.mark.parametrize("name", ["overlap", "outlier", "imbalanced", "xor", "rings"])
def test_hinge_matches_linear_program(make_scene, name, size):
    scene = make_scene(name, size=size, loss="hinge")
    theta, _, objective = solve_scene(scene)
    assert objective.compute_value(theta) == pytest.approx(
        compute_min_hinge_loss(build_signed_rows(scene)), abs=1e-8
    )


def test_hinge_with_rbf_features_converges_on_large_dataset(make_scene):
    theta, _, objective = solve_scene(
        make_scene("moons", size=20_000, loss="hinge", features="rbf")
    )
    rows = objective.compute_margin_rows(np.arange(len(objective)))
    assert objective.compute_value(theta) == pytest.approx(compute_min_hinge_loss(rows), abs=1e-8)


@pytest.mark.parametrize("seed", [0, 1, 2, 7])
@pytest.mark.parametrize("name", ["overlap", "moons"])
def test_nearly_collinear_rbf_features_reach_minimum(make_scene, name, seed):
    spec = DatasetSpec(name, 200, 0.5, seed)
    scene = Scene(spec.generate_data(), spec).with_settings(features="rbf")
    theta, status, objective = solve_scene(scene.with_settings(loss="hinge"))
    # An orthogonal basis of the same column space.
    rows = np.linalg.qr(objective.compute_margin_rows(np.arange(200)))[0] * 200**0.5
    assert status == "optimal"
    assert objective.compute_value(theta) == pytest.approx(compute_min_hinge_loss(rows), abs=1e-7)

    theta, status, objective = solve_scene(scene.with_settings(loss="squared-hinge"))
    slacks = 1 - objective.compute_pairwise_margins(theta)
    refinement = least_squares(lambda step: np.maximum(0, slacks - rows @ step), 0 * theta)
    assert status == "optimal"
    assert objective.compute_value(theta) == pytest.approx(refinement.cost / 100, abs=1e-7)


@pytest.mark.parametrize("loss", ["multiclass-hinge", "weston-watkins"])
def test_point_aggregation_preserves_multiclass_hinge_minimum(make_scene, loss):
    theta, _, objective = solve_scene(make_scene("five", size=4000, loss=loss, l2=0.01))
    assert objective.compute_value(theta) == pytest.approx(
        minimize_with_newton(objective, 0 * theta).value, abs=1e-8
    )


@pytest.mark.parametrize("settings", [{}, {"l1": 0.01}, {"l2": 0.01}])
@pytest.mark.parametrize("loss", ["cross-entropy", "multiclass-hinge"])
def test_newton_reaches_multiclass_minimum(make_scene, loss, settings):
    theta, _, objective = solve_scene(make_scene("five", loss=loss, **settings))
    result = minimize_with_newton(objective, 0 * theta)
    assert result.value == pytest.approx(objective.compute_value(theta), abs=1e-8)
    assert objective.get_coefficient_matrix(result.theta)[:, -1].sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("loss", ["log", "hinge", "ramp", "cross-entropy"])
def test_exact_fit_record_matches_full_run(make_scene, loss):
    scene = make_scene(loss=loss, optimizer="exact")
    fit = Fit(scene)
    assert fit.record == build_fit_record(Run(scene).run_to_completion()) | {"auc": fit.auc}


def test_square_loss_matches_least_squares(make_scene):
    scene = make_scene("far", loss="square")
    expected = np.linalg.lstsq(build_signed_rows(scene), np.ones(len(scene.data)))[0]
    assert solve_scene(scene)[0] == pytest.approx(expected)


@pytest.mark.parametrize("size", [4, 60, 10_000])
@pytest.mark.parametrize(
    ("loss", "status", "margin"),
    [("hinge", "optimal", 1), ("log", "no_minimum", 4), ("exponential", "no_minimum", 4)],
)
def test_separable_data_yields_max_margin_hyperplane(make_scene, loss, status, margin, size):
    scene = make_scene("separable", size=size, loss=loss)
    max_margin_theta = fit_reference_theta(SVC(C=1e9, kernel="linear", tol=1e-9), scene)
    assert solve_scene(scene)[:2] == (pytest.approx(margin * max_margin_theta, abs=2e-3), status)


@pytest.mark.parametrize("seed", range(60))
def test_status_on_small_lattices_matches_existence_of_minimum(make_scene, seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 9)
    labels = [0, 1, *rng.integers(2, size=size - 2)]
    scene = make_scene(rng.integers(3, size=(size, 2)), labels)
    rows = build_signed_rows(scene)
    recession_result = linprog(-rows.sum(axis=0), -rows, np.zeros(size), bounds=(-1, 1))
    assert solve_scene(scene)[1] == ("no_minimum" if recession_result.fun < -1e-9 else "optimal")
    theta, _, objective = solve_scene(scene.with_settings(loss="hinge"))
    assert objective.compute_value(theta) == pytest.approx(compute_min_hinge_loss(rows), abs=1e-8)


@pytest.mark.parametrize("loss", [name for name in CLASSIC_LOSSES if name != "perceptron"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e9, 0), ((1e-6, 1e6), 0), (1, 1e6), (1e-3, -50)]
)
def test_minimum_is_invariant_to_scale_and_shift(make_scene, loss, scale, shift):
    scene = make_scene(loss=loss)
    transformed_scene = replace(
        scene, data=replace(scene.data, points=scene.points * scale + shift)
    )
    theta, status, objective = solve_scene(scene)
    transformed_theta, transformed_status, transformed_objective = solve_scene(transformed_scene)
    assert transformed_status == status
    assert transformed_objective.compute_value(transformed_theta) == pytest.approx(
        objective.compute_value(theta), abs=1e-6
    )


@pytest.mark.parametrize("loss", ["zero-one", "hinge", "log", "exponential", "square"])
def test_two_points_yield_perpendicular_bisector(make_scene, loss):
    theta = solve_scene(make_scene([(2, 1), (2.3, 3)], [0, 1], loss=loss))[0]
    assert theta[0] / theta[1] == pytest.approx(0.3 / 2, abs=1e-4)
    assert -(theta[0] * 2.15 + theta[2]) / theta[1] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("size", [60, 2000, 2001])
def test_zero_one_solution_has_unit_norm_and_nonzero_margins(make_scene, size):
    theta, status, objective = solve_scene(make_scene(size=size, loss="zero-one"))
    assert status == ("optimal" if size <= 2000 else "best_found")
    assert np.hypot(*theta[:2]) == pytest.approx(1)
    assert np.abs(objective.compute_pairwise_margins(theta)).min() > 0


@pytest.mark.parametrize("loss", ["hinge", "log", "square", "modified-huber", "abs(1 - m)"])
@pytest.mark.parametrize("settings", [{"l1": 0.05}, {"l1": 0.3, "l2": 0.1}, {"bias": False}])
def test_regularized_and_bias_free_fits_match_nelder_mead(make_scene, loss, settings):
    theta, status, objective = solve_scene(make_scene("moons", loss=loss, **settings))
    reference = minimize(objective.compute_value, theta + 0.1, method="Nelder-Mead", tol=1e-10)
    assert status == "optimal"
    assert objective.compute_value(theta) <= reference.fun + 1e-9
    assert theta[2] == 0 or settings.get("bias", True)


def test_strong_l1_sets_weight_to_exactly_zero(make_scene):
    scene = make_scene("moons", l1=0.45)
    theta = solve_scene(scene)[0]
    reference = make_logistic_regression(
        60 * 0.45, l1_ratio=1, solver="saga", tol=1e-9, max_iter=9999, random_state=0
    )
    assert theta == pytest.approx(fit_reference_theta(reference, scene), abs=1e-4)
    assert np.count_nonzero(theta[:2]) == 1


@pytest.mark.parametrize("loss", ["focal", "ramp", "sigmoid"])
@pytest.mark.parametrize("name", ["outlier", "xor"])
def test_non_convex_fit_matches_differential_evolution(make_scene, loss, name):
    theta, status, objective = solve_scene(make_scene(name, loss=loss, l2=0.01))
    reference = differential_evolution(objective.compute_value, [(-8, 8)] * 3, seed=0, tol=1e-4)
    assert status == "best_found"
    assert objective.compute_value(theta) <= reference.fun + 1e-3


@pytest.mark.parametrize("optimizer", ["auto", "exact", "gd"])
@pytest.mark.parametrize("labels", [[0, 1, 0], [0, 1, 2]])
def test_model_without_free_parameters_has_zero_scores(make_scene, labels, optimizer):
    settings = {"features": "stumps", "bias": False, "optimizer": optimizer, "steps": 3}
    for loss in ("zero-one", "perceptron", "hinge", "log", "ramp", "cross-entropy"):
        final_frame = Run(
            make_scene([(1, 1)] * 3, labels, loss=loss, **settings)
        ).run_to_completion()
        assert not final_frame.class_scores.any()
        assert final_frame.evaluation.error_count == 3


@pytest.mark.parametrize("optimizer", ["auto", "exact"])
@pytest.mark.parametrize("scale", [1, 0.1, 7])
def test_point_on_boundary_counts_as_error(optimizer, scale):
    # Support vectors at 1 and 5 put the boundary at 3. The point at 6 is also misclassified.
    xs = np.array([0, 1, 1, 6, 3, 5, 5, 7])
    labels = [0, 0, 0, 0, 1, 1, 1, 1]
    points = np.column_stack([xs * scale, xs * 2 + 1])
    result = fit(points, labels, loss="hinge", optimizer=optimizer, standardize=True)
    assert result.scores(points) == pytest.approx((xs - 3) / 2, abs=1e-6)
    assert result.errors == 2


@pytest.mark.parametrize("optimizer", ["auto", "exact"])
def test_error_count_on_grid_matches_exact_arithmetic(optimizer):
    rng = np.random.default_rng(0)
    tie_count = 0
    for loss in ("hinge", "log", "square") * 12:
        points = rng.integers(0, 3, (8, 2))
        labels = rng.permutation([0, 1] * 4)
        result = fit(points, labels, loss=loss, optimizer=optimizer, standardize=True)
        (w1, w2) = map(Fraction, result.weights)
        bias = Fraction(result.bias)
        scores = np.array([x * w1 + y * w2 + bias for x, y in points.tolist()])
        assert result.errors == (scores * (2 * labels - 1) <= 0).sum()
        tie_count += bool(w1 or w2) and abs(scores).min() < 1e-6
    assert tie_count >= 3
