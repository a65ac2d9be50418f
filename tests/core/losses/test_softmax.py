"""Multiclass Brier loss and label smoothing, against their definitions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.metrics import brier_score_loss

import lossexplorer
from lossexplorer.core.losses import find_loss
from lossexplorer.core.losses.links import find_inverse_link
from lossexplorer.experiment.analysis.worked_step import compute_worked_step
from lossexplorer.experiment.run import Run
from lossexplorer.text.formatting import format_number
from lossexplorer.text.readouts import describe_point
from lossexplorer.text.worked_step import format_headings, format_row
from tests.support.reference_models import make_logistic_regression

ONE_SEPARABLE_CLASS = [(0, 0), (1, 1), (0, 1), (1, 0), (9, 0), (9, 1)], [0, 0, 1, 1, 2, 2]
parametrize_losses = pytest.mark.parametrize("loss", ["brier", "label-smoothing"])


def compute_reference_losses(loss, theta, data):
    coefficients = theta.reshape(-1, 3)
    probabilities = softmax(data.points @ coefficients[:, :2].T + coefficients[:, 2], axis=1)
    targets = np.eye(len(coefficients))[data.labels]
    if loss == "brier":
        return ((probabilities - targets) ** 2).sum(axis=1) / 2
    return -((0.9 * targets + 0.1 / len(coefficients)) * np.log(probabilities)).sum(axis=1)


@parametrize_losses
def test_value_gradient_and_hessian_match_definition(make_scene, loss):
    scene = make_scene("five", loss=loss)
    objective = Run(scene).objective
    theta = np.random.default_rng(0).normal(size=15)
    value, gradient, hessian = objective.compute_derivatives(theta)
    expected = compute_reference_losses(loss, theta, scene.data).mean()
    assert [
        value,
        objective.compute_value(theta),
        *objective.compute_values(theta[None]),
    ] == pytest.approx([expected] * 3)
    for index, offset in enumerate(1e-6 * np.eye(15)):
        forward = objective.compute_derivatives(theta + offset)
        backward = objective.compute_derivatives(theta - offset)
        assert gradient[index] == pytest.approx((forward.value - backward.value) / 2e-6, abs=1e-7)
        assert hessian[index] == pytest.approx(
            (forward.gradient - backward.gradient) / 2e-6, abs=1e-7
        )


@parametrize_losses
def test_margin_loss_is_lower_bound_attained_at_equal_other_scores(make_scene, loss):
    objective = Run(make_scene("five", loss=loss)).objective
    scores = np.random.default_rng(0).normal(size=(5, len(objective)))
    equal_other_scores = scores * objective.get_true_class_mask()
    assert objective.loss.compute_value(
        objective.compute_loss_margins(equal_other_scores)[0]
    ) == pytest.approx(objective.compute_losses(equal_other_scores))
    assert (
        objective.loss.compute_value(objective.compute_loss_margins(scores)[0])
        < objective.compute_losses(scores)
    ).all()


@pytest.mark.parametrize("name", ["separable", "three"])
@pytest.mark.parametrize("smoothing", [0.02, 0.3])
def test_label_smoothing_matches_logistic_regression_on_soft_labels(make_scene, name, smoothing):
    data = make_scene(name).data
    class_count = len(data.class_names)
    targets = (1 - smoothing) * np.eye(class_count)[data.labels] + smoothing / class_count
    reference = make_logistic_regression(1e-12, tol=1e-10, solver="newton-cg").fit(
        data.points.repeat(class_count, axis=0),
        np.tile(np.arange(class_count), len(data)),
        targets.ravel(),
    )
    actual = lossexplorer.fit(data.points, data.labels, loss="label-smoothing", smoothing=smoothing)
    assert actual.status == "optimal"
    assert np.ravel(actual.weights) == pytest.approx(reference.coef_.ravel(), abs=1e-4)


def test_separable_class_has_minimum_only_with_smoothing():
    fits = (
        lossexplorer.fit(*ONE_SEPARABLE_CLASS, loss="label-smoothing", smoothing=smoothing)
        for smoothing in (0, 0.1)
    )
    assert [fit.status for fit in fits] == ["no_minimum", "optimal"]


def test_inverse_link_removes_label_smoothing():
    scores = np.linspace(-5, 5, 21)
    link = find_inverse_link(find_loss("label-smoothing", label_smoothing=0.2))
    assert link(scores) == pytest.approx(((expit(scores) - 0.1) / 0.8).clip(0, 1), abs=1e-6)


def test_brier_loss_minimizes_brier_score(make_scene):
    scene = make_scene("five", loss="brier", l2=0.01)
    frame = Run(scene).run_to_completion()
    data = scene.data
    score = brier_score_loss(data.labels, softmax(frame.class_scores.T, axis=1))
    assert frame.evaluation.mean_loss == pytest.approx(score / 2)
    reference = minimize(
        lambda theta: (
            compute_reference_losses("brier", theta, data).mean()
            + 0.005 * (theta.reshape(5, 3)[:, :2] ** 2).sum()
        ),
        np.zeros(15),
    )
    assert frame.state.status == "best_found"
    assert frame.evaluation.value == pytest.approx(reference.fun, abs=1e-6)


def test_brier_status_is_no_minimum_only_if_all_classes_separate():
    points = [(0, 0), (0, 1), (5, 0), (5, 1), (2, 6), (3, 6)]
    assert lossexplorer.fit(points, [0, 0, 1, 1, 2, 2], loss="brier").status == "no_minimum"
    assert lossexplorer.fit(*ONE_SEPARABLE_CLASS, loss="brier").status == "best_found"


@parametrize_losses
def test_point_readout_and_worked_row_match_reference_loss(make_scene, loss):
    scene = make_scene("five", loss=loss, optimizer="gd")
    run = Run(scene)
    expected_loss = compute_reference_losses(loss, run.latest_frame.theta, scene.data)[7]
    assert f"loss {format_number(expected_loss)} " in describe_point(run.latest_frame, 7, 0)
    step = compute_worked_step(run, run.latest_frame)
    row = dict(zip(format_headings(step), format_row(step, 7), strict=True))
    assert row["L"] == format_number(expected_loss, 4)
    derivatives = [float(entry) for entry in row["∂L/∂s"].strip("()").replace("−", "-").split(",")]
    offsets = 1e-6 * np.eye(15)[2::3]  # Offsetting a bias offsets its class score.
    differences = [
        compute_reference_losses(loss, run.latest_frame.theta + offset, scene.data)[7]
        - expected_loss
        for offset in offsets
    ]
    assert derivatives == pytest.approx(np.array(differences) / 1e-6, rel=1e-3, abs=1e-6)
