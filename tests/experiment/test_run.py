"""Initial state, snapshots, termination and final status messages of a run."""

from copy import replace

import numpy as np
import pytest

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.run import MAX_SNAPSHOTS, Run
from lossexplorer.text.status_message import format_status_message
from tests.support.scene_training import run_step_by_step

XOR = [(0, 0), (1, 1), (0, 1), (1, 0)], [0, 0, 1, 1]


def get_final_status_message(scene):
    run = Run(scene)
    return format_status_message(run.run_to_completion(), run.reference_solution)


@pytest.mark.parametrize("name", [name for name in DATASET_GENERATORS if name != "empty"])
def test_initial_hyperplane_misclassifies_over_quarter_of_points(make_scene, name):
    frame = Run(make_scene(name)).latest_frame
    assert frame.has_boundary
    assert frame.evaluation.error_count > 0.25 * len(frame.scene.data)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["overlap", "separable"])
def test_auto_result_is_independent_of_initial_hyperplane(make_scene, loss, name):
    scene = make_scene(name, loss=loss)
    expected_frame = Run(scene).run_to_completion()
    for initial_hyperplane in ((0, 0, 0), (-900, -900, 0), (1e-9, 0, 5), (50, 50, 0)):
        final_frame = Run(scene.with_initial_hyperplane(initial_hyperplane)).run_to_completion()
        assert final_frame.state.status == expected_frame.state.status
        if final_frame.state.status == "trivial":
            assert final_frame.evaluation.error_count <= 12
        else:
            assert final_frame.evaluation.value == pytest.approx(
                expected_frame.evaluation.value, abs=1e-9
            )


def test_perceptron_stops_at_first_separating_hyperplane(make_scene):
    error_rates = [
        snapshot.error_rate
        for snapshot in run_step_by_step(make_scene("far", loss="perceptron")).snapshots
    ]
    assert error_rates[-1] == 0 < min(error_rates[:-1])


def test_run_is_deterministic(make_scene):
    first_snapshots, second_snapshots = (
        run_step_by_step(make_scene(loss="perceptron")).snapshots for _ in range(2)
    )
    assert [snapshot.objective_value for snapshot in first_snapshots] == [
        snapshot.objective_value for snapshot in second_snapshots
    ]


def test_gradient_step_matches_manual_calculation(make_scene):
    scene = make_scene([(1, 2), (3, 0)], [1, 0], loss="hinge", optimizer="gd", steps=1, l2=0.5)
    # Margins 1 and −3: both contribute, because the subgradient at 1 is the left derivative.
    final_frame = Run(replace(scene, initial_theta=np.array([1.0, 0, 0]))).run_to_completion()
    assert final_frame.theta == pytest.approx([1 - 0.1 * (1 + 0.5), 0.1, 0])
    assert final_frame.state.status == "stopped"


def test_gradient_descent_continues_after_objective_overflow(make_scene):
    scene = make_scene(loss="exponential", optimizer="gd", steps=5)
    run = run_step_by_step(replace(scene, initial_theta=np.array([-900.0, 0, 0])))
    assert run.snapshots[0].objective_value == np.inf
    assert run.latest_frame.theta[0] > -900
    assert run.latest_frame.state.status == "stopped"


def test_long_run_bounds_snapshot_count_and_keeps_first_and_last(make_scene):
    snapshots = run_step_by_step(make_scene("separable", optimizer="gd", steps=5001)).snapshots
    assert MAX_SNAPSHOTS / 2 <= len(snapshots) <= MAX_SNAPSHOTS
    assert (snapshots[0].state.step, snapshots[-1].state.step) == (0, 5001)


@pytest.mark.parametrize(
    ("name", "settings", "expected_text"),
    [
        ("separable", {"loss": "log"}, "keeps decreasing"),
        (
            "separable",
            {"loss": "log", "l2": 0.1},
            "No linear boundary has a lower regularized loss",
        ),
        ("separable", {"loss": "hinge"}, "maximum margin"),
        ("separable", {"loss": "perceptron"}, "first boundary that separates the classes"),
        ("overlap", {"loss": "perceptron"}, "the updates never end"),
        ("overlap", {"loss": "zero-one"}, "No linear boundary makes fewer errors"),
        (
            "overlap",
            {"loss": "zero-one", "optimizer": "gd"},
            "gradient is 0 and the boundary cannot move",
        ),
        ("overlap", {"loss": "square", "optimizer": "gd", "rate": 50}, "Try a lower one"),
        ("overlap", {"optimizer": "gd", "rate": 100}, "overshoot"),
        ("far", {"loss": "square"}, "too large a margin"),
    ],
)
def test_final_status_message_explains_termination(make_scene, name, settings, expected_text):
    assert expected_text in get_final_status_message(make_scene(name, **settings))


@pytest.mark.parametrize("loss", ["hinge", "log", "exponential", "square"])
def test_xor_fit_has_no_decision_boundary(make_scene, loss):
    assert not Run(make_scene(*XOR, loss=loss)).run_to_completion().has_boundary
    assert "4 of 4 points misclassified. No linear boundary helps" in get_final_status_message(
        make_scene(*XOR, loss=loss)
    )


def test_gradient_descent_escapes_zero_theta_under_perceptron_loss(make_scene):
    scene = make_scene("separable", loss="perceptron", optimizer="gd")
    assert (
        Run(replace(scene, initial_theta=np.zeros(3))).run_to_completion().evaluation.error_count
        == 0
    )


def test_auto_converges_from_huge_warm_start_without_warning(make_scene):
    final_frame = Run(
        replace(make_scene(), warm_start_theta=np.array([1e199, 2, 0]))
    ).run_to_completion()
    assert final_frame.theta == pytest.approx(Run(make_scene()).run_to_completion().theta)


def test_formula_overflow_in_trial_step_raises_no_warning(make_scene):
    assert np.isfinite(
        Run(make_scene(loss="max(0, sqrt(exp(abs(m))))")).run_to_completion().evaluation.value
    )
