"""The auto optimizer computes its steps from the data and marks every jump."""

import re
from copy import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.core.optimizers.trust_region_newton import (
    LARGE_SAMPLE_COUNT,
    WARMUP_SUBSAMPLE_SIZE,
)
from lossexplorer.experiment.analysis.worked_step import compute_worked_step
from lossexplorer.experiment.run import Run
from lossexplorer.text.status_message import format_status_message
from lossexplorer.text.step_trace import build_equations, describe_jump_target
from lossexplorer.text.worked_step import format_as_text
from lossexplorer.ui.state.playback_speed import compute_steps_per_second
from tests.support.scene_training import run_step_by_step


def collect_states(scene):
    return [snapshot.state for snapshot in run_step_by_step(scene).snapshots]


def build_design_matrix_and_targets(scene):
    return np.column_stack([scene.points, np.ones(len(scene.data))]), scene.data.labels * 2.0 - 1


@pytest.mark.parametrize("loss", [*CLASSIC_LOSSES, "ramp"])
@pytest.mark.parametrize("name", ["overlap", "separable"])
def test_steps_before_first_jump_do_not_use_reference_solver(make_scene, name, loss):
    scene = make_scene(name, loss=loss)
    expected_states = collect_states(scene)
    solverless_run = Run(scene)
    solverless_run.compute_reference_solution = None
    while True:
        frame = solverless_run.try_compute_next_frame(solverless_run.latest_frame.state)
        if not frame:
            break
        solverless_run.record_frame(frame)
        if solverless_run.is_finished:
            break
    actual_states = [snapshot.state for snapshot in solverless_run.snapshots]
    assert len(actual_states) > 20
    assert all(
        np.array_equal(actual.theta, expected.theta)
        for actual, expected in zip(actual_states, expected_states, strict=False)
    )
    assert (
        len(actual_states) == len(expected_states)
        or expected_states[len(actual_states)].trace.jump_target
    )


@pytest.mark.parametrize("loss", CLASSIC_LOSSES)
@pytest.mark.parametrize("name", [name for name in DATASET_GENERATORS if name != "empty"])
def test_playback_finishes_in_two_to_five_seconds(make_scene, name, loss):
    run = Run(make_scene(name, loss=loss))
    tick_count = 0
    pending_steps = 0.0
    run.get_reference_solution()
    while not run.is_finished:
        tick_count = tick_count + 1
        pending_steps = pending_steps + compute_steps_per_second(run) / 60
        while pending_steps >= 1 and not run.is_finished:
            run.advance_step()
            pending_steps -= 1
    assert 2 * 60 <= tick_count <= 5 * 60


@pytest.mark.parametrize("loss", ["hinge", "log", "exponential", "square"])
def test_each_step_decreases_objective_with_small_rotation(make_scene, loss):
    run = run_step_by_step(make_scene(loss=loss))
    for before, after in pairwise(snapshot.state for snapshot in run.snapshots):
        values = [
            run.objective.compute_derivatives(state.theta, after.trace.smoothing_width).value
            for state in (before, after)
        ]
        assert values[1] <= values[0] + 1e-12
    angles = np.unwrap([np.arctan2(*snapshot.state.theta[:2]) for snapshot in run.snapshots])
    assert np.degrees(np.abs(np.diff(angles))).max() < 3


def test_path_follows_negative_gradient_and_is_curved(make_scene):
    scene = make_scene()
    (features, targets) = build_design_matrix_and_targets(scene)
    path = np.array([state.theta for state in collect_states(scene)])
    for before, after in pairwise(path[:40]):
        negative_gradient = (targets * expit(-targets * (features @ before))) @ features
        step = after - before
        assert step @ negative_gradient > 0.98 * np.linalg.norm(step) * np.linalg.norm(
            negative_gradient
        )
    chord_direction = (path[-1] - path[0]) / np.linalg.norm(path[-1] - path[0])
    assert np.linalg.norm(np.cross(path - path[0], chord_direction), axis=1).max() > 0.1


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_worked_step_matches_applied_update(make_scene, loss):
    run = Run(make_scene(loss=loss, l2=0.1))
    for _ in range(50):
        run.advance_step()
    worked_step = compute_worked_step(run, run.latest_frame)
    theta = run.latest_frame.theta
    rows = [line.replace("−", "-").split("\t") for line in format_as_text(worked_step).splitlines()]
    terms = np.array([re.findall(r"[-\d.e]+", row[-1]) for row in rows if row[0].isdigit()], float)
    gradient = terms.sum(axis=0) + 0.1 * theta * (1, 1, 0)
    hessian, damping, _ = build_equations(worked_step.trace)[0].operands
    run.advance_step()
    step = -np.linalg.solve(hessian + damping * np.eye(3), gradient)
    assert run.latest_frame.theta - theta == pytest.approx(step, abs=1e-6)


def test_zero_one_steps_pivot_on_one_point_and_never_increase_loss(make_scene):
    scene = make_scene(loss="zero-one")
    (features, _) = build_design_matrix_and_targets(scene)
    snapshots = run_step_by_step(scene).snapshots
    improvement_count = 0
    for before, after in pairwise(snapshots[1:]):
        (pivot,) = after.state.trace.sample_indices
        if after.objective_value == before.objective_value:
            assert after.state.theta == pytest.approx(before.state.theta)
        else:
            improvement_count += 1
            assert after.objective_value < before.objective_value
            distances = np.abs(features @ after.state.theta)
            assert distances[pivot] == pytest.approx(distances.min())
    assert 3 <= improvement_count <= 20
    assert sorted(snapshot.state.trace.sample_indices[0] for snapshot in snapshots[1:]) == list(
        range(60)
    )


def test_perceptron_step_applies_rosenblatt_update_to_misclassified_point(make_scene):
    scene = make_scene(loss="perceptron")
    (features, targets) = build_design_matrix_and_targets(scene)
    (*updates, final_state) = collect_states(scene)
    for before, after in pairwise(updates):
        (point_index,) = after.trace.sample_indices
        assert targets[point_index] * (features[point_index] @ before.theta) <= 0
        rates = (after.theta - before.theta) / (targets[point_index] * features[point_index])
        assert rates == pytest.approx(abs(rates[0]))
    assert describe_jump_target(final_state.trace) == "the best boundary visited"
    error_counts = [
        np.count_nonzero(targets * (features @ state.theta) <= 0) for state in updates[:-1]
    ]
    assert np.array_equal(final_state.theta, updates[np.argmin(error_counts)].theta)


@pytest.mark.parametrize("loss", ["perceptron", "zero-one"])
@pytest.mark.parametrize("name", ["overlap", "separable"])
def test_scale_invariant_loss_ignores_warm_start(make_scene, name, loss):
    log_loss_theta = Run(make_scene(name)).run_to_completion().theta
    scene = make_scene(name, loss=loss)
    warm_started_states = collect_states(replace(scene, warm_start_theta=log_loss_theta))
    assert describe_jump_target(warm_started_states[1].trace) == "the initial boundary"
    assert warm_started_states[-1].theta == pytest.approx(collect_states(scene)[-1].theta)
    assert np.linalg.norm(np.cross(warm_started_states[-1].theta, log_loss_theta)) > 0.01


@pytest.mark.parametrize(
    ("name", "loss", "jump_target"),
    [
        ("separable", "log", "the maximum-margin boundary"),
        ("separable", "hinge", "the maximum-margin boundary"),
        ("overlap", "perceptron", "the best boundary visited"),
    ],
)
def test_status_message_names_last_jump_target(make_scene, name, loss, jump_target):
    run = run_step_by_step(make_scene(name, loss=loss))
    assert run.latest_frame.state.jump_count == 1
    assert f"jumped to {jump_target}" in format_status_message(
        run.latest_frame, run.reference_solution
    )


def test_nonconvex_loss_restarts_and_keeps_best_solution(make_scene):
    snapshots = run_step_by_step(make_scene(loss="ramp")).snapshots
    jumps = [
        describe_jump_target(snapshot.state.trace)
        for snapshot in snapshots[1:]
        if snapshot.state.trace.jump_target
    ]
    assert jumps[0] == "restart point 1"
    assert jumps[-1] == "the best boundary visited"
    assert (
        snapshots[-1].objective_value
        <= min(snapshot.objective_value for snapshot in snapshots) + 1e-7
    )


def test_non_support_vector_does_not_change_hinge_solution(make_scene):
    run = run_step_by_step(make_scene(loss="hinge"))
    theta = run.latest_frame.theta
    data = run.scene.data.with_points_added(np.array([[3.0, 3.0]]), 1)
    warm_started_states = collect_states(run.scene.with_fields(data=data, warm_start_theta=theta))
    assert np.abs([state.theta - theta for state in warm_started_states]).max() < 1e-6


@pytest.mark.parametrize("loss", ["log", "hinge", "square"])
def test_one_step_per_frame_tracks_dragged_point(make_scene, loss):
    run = run_step_by_step(make_scene(loss=loss))
    for x_position in np.linspace(0, -6, 60):
        data = run.scene.data.with_point_moved(0, np.array([x_position, 2.0]))
        run = Run(
            run.scene.with_fields(data=data, warm_start_theta=run.latest_frame.theta),
            run,
            StepSchedule.TRACKING,
        )
        run.advance_step()
    assert run.latest_frame.evaluation.value < 1.01 * run.objective.compute_value(
        run.get_reference_solution().theta
    )


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_large_dataset_uses_subsample_in_warmup_and_full_batch_at_end(make_scene, loss):
    run = run_step_by_step(make_scene(size=LARGE_SAMPLE_COUNT + 1, loss=loss))
    final_state = run.latest_frame.state
    assert len(run.snapshots[1].state.trace.sample_indices) == WARMUP_SUBSAMPLE_SIZE
    assert final_state.trace.sample_indices is None
    assert final_state.jump_count == 0
    assert final_state.status == "optimal"


def test_status_message_without_bias_refers_to_boundaries_through_origin(make_scene):
    points = [(1, 1), (2, 2.1), (5, 5), (6, 6.3), (1.5, 2), (6, 5)]
    labels = [0, 0, 1, 1, 0, 1]
    for loss in CLASSIC_LOSSES:
        run = run_step_by_step(make_scene(points, labels, loss=loss, bias=False))
        assert "No linear boundary through the origin" in format_status_message(
            run.latest_frame, run.reference_solution
        )


@pytest.mark.parametrize(
    ("name", "settings", "expected_text"),
    [
        ("rings", {"features": "quadratic"}, "A quadratic boundary separates"),
        ("overlap", {"features": "quadratic", "bias": False}, "No quadratic boundary with no bias"),
        ("overlap", {"class_weight": "balanced"}, "lower weighted log loss"),
        ("three", {"l2": 0.1}, "lowest regularized loss against the rest"),
        ("three", {"loss": "cross-entropy"}, "No linear boundary has a lower"),
    ],
)
def test_final_status_message_names_model_and_objective(make_scene, name, settings, expected_text):
    run = Run(make_scene(name, optimizer="exact", **settings))
    assert expected_text in format_status_message(run.run_to_completion(), run.reference_solution)


def test_best_theta_is_final_theta_when_reference_solution_differs(make_scene):
    run = run_step_by_step(make_scene(loss="ramp"))
    assert not np.allclose(run.latest_frame.theta, run.reference_solution.theta, rtol=0.1)
    assert np.array_equal(run.best_theta, run.latest_frame.theta)


def test_status_message_distinguishes_smoothed_hinge_from_exact_hinge(make_scene):
    run = Run(make_scene(loss="hinge"))
    run.advance_step()
    assert "Without smoothing, only the" in format_status_message(run.latest_frame, None)
    final_frame = run.run_to_completion()
    (features, targets) = build_design_matrix_and_targets(run.scene)
    support_vector_count = np.count_nonzero(targets * (features @ final_frame.theta) < 1 + 1e-6)
    assert f"It has {support_vector_count} support vectors" in format_status_message(
        final_frame, run.reference_solution
    )


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_extreme_outlier_converges_without_jumps(make_scene, loss):
    scene = make_scene(loss=loss)
    data = scene.data.with_points_added(np.array([[1e9, 0.0]]), 1)
    run = run_step_by_step(scene.with_table(data, "far"))
    assert run.latest_frame.state.jump_count == 0
    assert run.latest_frame.state.status == "optimal"
    assert run.latest_frame.evaluation.value == pytest.approx(
        run_step_by_step(scene).minimum_value * 60 / 61, abs=1e-5
    )
