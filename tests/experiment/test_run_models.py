"""Training across losses, feature maps and class counts matches reference implementations."""

from copy import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, linprog
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import PolynomialFeatures

from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.errors import InputError
from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.core.losses import LOSSES
from lossexplorer.core.optimizers import OPTIMIZERS
from lossexplorer.experiment.analysis.worked_step import compute_worked_step
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene, create_default_scene
from lossexplorer.text.fit_report import build_fit_record
from lossexplorer.text.status_message import format_status_message
from lossexplorer.text.worked_step import format_as_text
from tests.support.reference_models import make_logistic_regression
from tests.support.scene_training import fit_exactly

JOINT_LOSSES = ["cross-entropy", "multiclass-hinge", "weston-watkins"]


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("features", FEATURE_MAPS)
@pytest.mark.parametrize("loss", LOSSES)
def test_loss_feature_and_optimizer_combination_trains_or_is_rejected(loss, features, class_count):
    generator = np.random.default_rng(0)
    labels = np.arange(12, dtype=np.int8) % class_count
    data = LabeledDataset(
        generator.normal(size=(12, 2)) + labels[:, None] / 2, labels, tuple("abcd"[:class_count])
    )
    if (loss, features) == ("zero-one", "network"):
        return  # The network tests cover this rejected combination.
    scene = Scene(data).with_settings(loss=loss, features=features, steps=3, l2=0.01)
    reference_solutions = []
    for optimizer in OPTIMIZERS:
        if features == "network" and optimizer in ("newton", "exact"):
            continue
        if optimizer == "newton" and LOSSES[loss].is_piecewise_linear:
            with pytest.raises(InputError, match="has no curvature"):
                scene.with_settings(optimizer=optimizer)
            continue
        run = Run(scene.with_settings(optimizer=optimizer))
        reference_solutions = reference_solutions or [run.compute_evaluated_reference()]
        run.set_reference_solution(reference_solutions[0])
        assert format_as_text(compute_worked_step(run, run.latest_frame))
        frame = run.run_to_completion()
        assert np.isfinite(frame.evaluation.value)
        assert (
            f"{frame.evaluation.error_count} of 12 points misclassified"
            in format_status_message(frame, run.reference_solution)
        )


@pytest.mark.parametrize("loss", ["log", *JOINT_LOSSES])
def test_multiclass_derivatives_match_finite_differences(make_scene, loss):
    objective = Run(make_scene("five", loss=loss, l2=0.1, class_weight=(1, 2, 3, 4, 5))).objective
    theta = np.random.default_rng(0).normal(size=15)
    derivatives = objective.compute_derivatives(theta, smoothing_width=0.3)
    for order, analytic in ((0, derivatives.gradient), (1, derivatives.hessian)):
        numerical = approx_fprime(
            theta,
            lambda trial_theta, order=order: objective.compute_derivatives(trial_theta, 0.3)[order],
        )
        assert analytic == pytest.approx(numerical, abs=1e-5)
    assert objective.compute_derivatives(theta).value == pytest.approx(
        objective.compute_value(theta)
    )


def test_cross_entropy_and_one_vs_rest_match_scikit_learn(make_scene):
    scene = make_scene("five", l2=0.02)
    reference_model = make_logistic_regression(100 * 0.02, tol=1e-10, solver="newton-cg")
    record = build_fit_record(fit_exactly(scene.with_settings(loss="cross-entropy")))
    assert record["weights"] == pytest.approx(
        reference_model.fit(scene.points, scene.data.labels).coef_, abs=1e-5
    )
    estimators = (
        OneVsRestClassifier(reference_model).fit(scene.points, scene.data.labels).estimators_
    )
    assert build_fit_record(fit_exactly(scene))["bias"] == pytest.approx(
        [estimator.intercept_[0] for estimator in estimators], abs=1e-5
    )


def test_binary_cross_entropy_matches_log_loss_hyperplane(make_scene):
    assert fit_exactly(make_scene(loss="cross-entropy")).hyperplane == pytest.approx(
        fit_exactly(make_scene()).hyperplane
    )


@pytest.mark.parametrize("sample", range(3))
@pytest.mark.parametrize("name", ["three", "five"])
@pytest.mark.parametrize("loss", JOINT_LOSSES[1:])
def test_multiclass_hinge_matches_linear_program_minimum(make_scene, loss, name, sample):
    scene = make_scene(name, loss=loss, sample=sample)
    class_count = len(scene.data.class_names)
    sample_count = len(scene.data)
    pairs = [
        (point_index, other_class)
        for point_index, label in enumerate(scene.data.labels)
        for other_class in range(class_count)
        if other_class != label
    ]
    slack_count = sample_count if loss == "multiclass-hinge" else len(pairs)
    rows = np.zeros((len(pairs), 3 * class_count + slack_count))
    for row, (point_index, other_class) in enumerate(pairs):
        point = np.append(scene.points[point_index], 1)
        label = int(scene.data.labels[point_index])
        rows[row, 3 * label : 3 * label + 3] = point
        rows[row, 3 * other_class : 3 * other_class + 3] = -point
        rows[row, 3 * class_count + (point_index if slack_count == sample_count else row)] = 1
    bounds = [(None, None)] * 3 * class_count + [(0, None)] * slack_count
    expected = linprog(
        [0] * 3 * class_count + [1 / sample_count] * slack_count,
        -rows,
        -np.ones(len(pairs)),
        bounds=bounds,
    )
    assert fit_exactly(scene).evaluation.value == pytest.approx(expected.fun, abs=1e-6)


def test_cross_entropy_has_no_minimum_with_one_separable_class(make_scene):
    scene = make_scene("three", loss="cross-entropy")
    separated_points = scene.points + 20 * (scene.data.labels == 0)[:, None]
    assert fit_exactly(scene).state.status == "optimal"
    assert (
        fit_exactly(
            scene.with_fields(data=replace(scene.data, points=separated_points))
        ).state.status
        == "no_minimum"
    )


@pytest.mark.parametrize(("name", "degree"), [("quadratic", 2), ("cubic", 3)])
def test_polynomial_features_match_scikit_learn(make_scene, name, degree):
    scene = make_scene("rings", features=name)
    expected = PolynomialFeatures(degree, include_bias=False).fit_transform(scene.points)
    assert pytest.approx(expected) == Run(scene).objective.features[:-1].T


@pytest.mark.parametrize("name", ["moons", "rings", "overlap"])
def test_boosting_rounds_match_reference_adaboost(make_scene, name):
    scene = make_scene(name, loss="exponential", features="stumps", class_weight=(1, 1.37))
    targets = 2.0 * scene.data.labels - 1
    stumps = [np.ones(60)]
    for column in scene.points.T:
        stumps += [np.where(column > value, 1.0, -1.0) for value in np.sort(column)[:-1]]
    stumps = np.array([*stumps, *(-stump for stump in stumps)])
    weights = np.where(targets > 0, 1.37, 1)
    scores = np.zeros(60)
    run = Run(scene)
    for _ in range(40):
        errors = (stumps != targets) @ weights / weights.sum()
        stump_weight = 0.5 * np.log((1 - errors.min()) / errors.min())
        run.advance_step()
        actual_scores = run.latest_frame.evaluation.margins * targets
        # Stumps with equal weighted error are all valid; the run must have added one of them.
        (selected_stump, *_) = [
            stump
            for stump in stumps[errors < errors.min() + 1e-12]
            if np.allclose(scores + stump_weight * stump, actual_scores)
        ]
        scores = scores + stump_weight * selected_stump
        weights = weights * np.exp(-stump_weight * targets * selected_stump)
    final_frame = run.run_to_completion()
    assert final_frame.state.status == "stopped"
    assert final_frame.state.step == 200


def test_adaboost_stops_after_one_error_free_stump(make_scene):
    scene = make_scene(
        [(0, 0), (1, 5), (1.01, 2)], [0, 0, 1], loss="exponential", features="stumps"
    )
    final_frame = Run(scene).run_to_completion()
    assert final_frame.state.status == "no_minimum"
    assert final_frame.state.step == 1
    assert final_frame.evaluation.error_count == 0


@pytest.mark.parametrize("features", FEATURE_MAPS)
def test_test_split_does_not_affect_training(make_scene, features):
    full_data = make_scene("moons").data
    scene = (
        create_default_scene()
        .with_table(full_data, "moons")
        .with_settings(features=features, l2=0.01)
    )
    scene = scene.with_test_split(0.3)
    train_only_scene = (
        create_default_scene()
        .with_table(scene.data, "part")
        .with_settings(features=features, l2=0.01)
    )
    assert len(scene.data) == 42
    assert list(scene.test_data.class_counts) == [9, 9]
    assert np.array_equal(fit_exactly(scene).theta, fit_exactly(train_only_scene).theta)
    assert sorted(scene.with_test_split().points.tolist()) == sorted(full_data.points.tolist())


def test_test_loss_matches_scikit_learn(make_scene):
    scene = make_scene(l2=0.1).with_test_split(0.5)
    reference_model = make_logistic_regression(3, tol=1e-10).fit(scene.points, scene.data.labels)
    record = build_fit_record(fit_exactly(scene))
    test_data = scene.test_data
    assert record["test_loss"] == pytest.approx(
        log_loss(test_data.labels, reference_model.predict_proba(test_data.points)), abs=1e-5
    )
    assert record["test_errors"] == np.count_nonzero(
        reference_model.predict(test_data.points) != test_data.labels
    )
    assert record["test_n"] == 30


@pytest.mark.parametrize("sample", range(20))
def test_cross_entropy_status_reports_whether_minimum_exists(make_scene, sample):
    run = Run(make_scene("three", size=30, sample=sample, loss="cross-entropy"))
    rows = np.array(
        [run.objective.compute_pairwise_margins(basis_vector) for basis_vector in np.eye(9)]
    ).T
    recession_program = linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1))
    assert run.compute_reference_solution().status == (
        "no_minimum" if recession_program.fun < -1e-9 else "optimal"
    )


def test_stumps_do_not_split_values_differing_by_round_off(make_scene):
    points = [(0, 0.3), (0, 0.1 + 0.2), (1, 0.3), (1, 0.1 + 0.2)]
    labels = [0, 1, 0, 1]
    assert (
        Run(make_scene(points, labels, features="stumps"))
        .run_to_completion()
        .evaluation.error_count
        >= 2
    )
