"""Regularization paths match scikit-learn and direct training."""

from copy import replace

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import Lasso
from sklearn.svm import SVC

from lossexplorer.experiment.analysis.regularization_path import (
    REGULARIZATION_STRENGTHS,
    fit_regularization_path,
)
from lossexplorer.experiment.run import Run
from lossexplorer.text.regularization_path import describe_regularization_path
from tests.support.reference_models import make_logistic_regression


@pytest.mark.parametrize(("name", "loss"), [("overlap", "log"), ("three", "cross-entropy")])
def test_l2_path_and_best_strength_match_scikit_learn(make_scene, name, loss):
    scene = make_scene(name, size=30, loss=loss).with_test_split(generate_new=True)
    path = fit_regularization_path(scene, "l2")
    expected_test_losses = []
    for index, strength in enumerate(REGULARIZATION_STRENGTHS):
        model = make_logistic_regression(strength * 30, solver="newton-cholesky", tol=1e-10)
        model.fit(scene.points, scene.data.labels)
        assert path.weights[index] == pytest.approx(model.coef_.ravel(), rel=2e-3, abs=1e-4)
        for metrics, data in (
            (path.train_metrics, scene.data),
            (path.test_metrics, scene.test_data),
        ):
            scores = model.decision_function(data.points)  # log_loss would clip large losses
            scores = scores if scores.ndim == 2 else np.outer(scores, [0, 1])
            expected_loss = -log_softmax(scores, axis=1)[np.arange(len(data)), data.labels].mean()
            assert metrics.mean_losses[index] == pytest.approx(expected_loss, rel=1e-3)
            assert metrics.error_counts[index] == (model.predict(data.points) != data.labels).sum()
        expected_test_losses.append(expected_loss)
    assert path.best_index == np.argmin(expected_test_losses)
    assert (
        f"{path.test_metrics.error_counts[path.best_index]:.0f} of 200 misclassified"
        in describe_regularization_path(path, scene)
    )


def test_l1_path_matches_lasso_including_exact_zeros(make_scene):
    scene = make_scene("moons", loss="square", features="cubic")
    path = fit_regularization_path(scene, "l1")
    features = Run(scene).objective.features[:-1].T
    for index in range(14, 50, 3):
        model = Lasso(REGULARIZATION_STRENGTHS[index] / 2, tol=1e-12, max_iter=100_000)
        model.fit(features, 2.0 * scene.data.labels - 1)
        assert path.weights[index] == pytest.approx(model.coef_, abs=1e-5)
        assert list(path.weights[index] == 0) == list(model.coef_ == 0)


def test_hinge_path_matches_svm(make_scene):
    scene = make_scene(loss="hinge")
    path = fit_regularization_path(scene, "l2")
    for index in range(21, 50, 4):
        model = SVC(C=1 / (REGULARIZATION_STRENGTHS[index] * 60), kernel="linear", tol=1e-8)
        model.fit(scene.points, scene.data.labels)
        assert path.weights[index] == pytest.approx(model.coef_[0], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("three", {"loss": "square", "class_weight": (1.0, 2.0, 5.0)}),
        ("three", {"loss": "label-smoothing", "bias": False}),
        ("overlap", {"loss": "brier"}),
        ("overlap", {"loss": "softplus(-2m) + m^2 / 9", "l1": 0.05}),
        ("moons", {"loss": "exponential", "features": "stumps"}),
    ],
)
@pytest.mark.parametrize("scale", [1, 300])
def test_path_entry_matches_training_result(make_scene, name, settings, scale):
    scene = make_scene(name, optimizer="exact", **settings)
    scene = scene.with_fields(data=replace(scene.data, points=scene.points * (scale, 1)))
    path = fit_regularization_path(scene, "l2")
    for index in (20, 35):
        evaluation = (
            Run(scene.with_settings(l2=REGULARIZATION_STRENGTHS[index]))
            .run_to_completion()
            .evaluation
        )
        assert path.train_metrics.mean_losses[index] == pytest.approx(
            evaluation.mean_loss, rel=1e-3
        )
        assert path.train_metrics.error_counts[index] == evaluation.error_count


@pytest.fixture
def reduced_strength_grid(monkeypatch):
    """Use every 16th strength, because an extreme value requires the slow QR solver."""
    monkeypatch.setattr(
        f"{fit_regularization_path.__module__}.REGULARIZATION_STRENGTHS",
        REGULARIZATION_STRENGTHS[::16],
    )


@pytest.mark.usefixtures("reduced_strength_grid")
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("features", ["linear", "cubic", "stumps"])
@pytest.mark.parametrize("points", [[(1, 1)] * 4, [(0, 0), (1, 0), (2, 0), (1e11, 0)]])
def test_degenerate_points_give_finite_path(make_scene, points, features, penalty):
    path = fit_regularization_path(make_scene(points, [0, 1, 0, 1], features=features), penalty)
    assert np.isfinite(path.weights).all()
    assert (path.train_metrics.mean_losses <= np.log(2) + 1e-6).all()


@pytest.mark.usefixtures("reduced_strength_grid")
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_correctly_classified_outlier_does_not_change_path(make_scene, penalty):
    scene = make_scene(size=20)
    baseline_path = fit_regularization_path(scene, penalty)
    outlier = [np.copysign(1e11, baseline_path.weights[0, 0]), 0]
    path = fit_regularization_path(
        make_scene([*scene.points, outlier], [*scene.data.labels, 1]), penalty
    )
    assert path.train_metrics.mean_losses[0] == pytest.approx(
        baseline_path.train_metrics.mean_losses[0] * 20 / 21, abs=1e-4
    )
