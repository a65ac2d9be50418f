"""Optimizer update rules, minibatch order and worked steps."""

import re
from copy import replace

import numpy as np
import pytest
from scipy.special import expit

from lossexplorer.core.errors import InputError
from lossexplorer.core.optimizers.base import get_minibatch_indices
from lossexplorer.experiment.analysis.learning_rate_search import find_stable_learning_rate
from lossexplorer.experiment.analysis.worked_step import compute_worked_step
from lossexplorer.experiment.run import Run
from lossexplorer.text.step_trace import build_equations
from lossexplorer.text.worked_step import format_as_latex, format_as_text

INITIAL_THETA = np.array([0.2, -0.3, 0.1])


@pytest.mark.parametrize("name", ["gd", "sgd", "momentum", "adam", "newton"])
def test_optimizer_matches_reference_update_rule(make_scene, name):
    scene = replace(
        make_scene(optimizer=name, rate=0.3, steps=12, l2=0.1, l1=0.02), initial_theta=INITIAL_THETA
    )
    features = np.column_stack([scene.points, np.ones(60)])
    labels = scene.data.labels
    theta = INITIAL_THETA
    first_moment = 0
    second_moment = 0
    is_weight = np.array([1, 1, 0])
    for step in range(12):
        batch_indices = get_minibatch_indices(60, 8, 0, step) if name == "sgd" else np.arange(60)
        probabilities = expit(features[batch_indices] @ theta)
        direction = features[batch_indices].T @ (probabilities - labels[batch_indices]) / len(
            batch_indices
        ) + is_weight * (0.1 * theta + 0.02 * np.sign(theta))
        if name == "momentum":
            first_moment = 0.9 * first_moment + direction
            direction = first_moment
        elif name == "adam":
            first_moment = 0.9 * first_moment + 0.1 * direction
            second_moment = 0.999 * second_moment + 0.001 * direction * direction
            direction = (
                first_moment
                / (1 - 0.9 ** (step + 1))
                / (np.sqrt(second_moment / (1 - 0.999 ** (step + 1))) + 1e-8)
            )
        elif name == "newton":
            direction = np.linalg.solve(
                features.T * (probabilities * (1 - probabilities)) @ features / 60
                + 0.1 * np.diag(is_weight),
                direction,
            )
        theta = theta - 0.3 * direction
    assert Run(scene).run_to_completion().theta == pytest.approx(theta, rel=1e-9)


def test_epoch_uses_every_point_once_in_seeded_order():
    def get_epoch_indices(seed, first_step):
        return np.concatenate(
            [get_minibatch_indices(20, 8, seed, first_step + step) for step in range(3)]
        ).tolist()

    assert sorted(get_epoch_indices(0, 0)) == sorted(get_epoch_indices(0, 3)) == list(range(20))
    assert get_epoch_indices(0, 3) != get_epoch_indices(0, 0) != get_epoch_indices(1, 0)


def test_newton_rejects_loss_without_curvature(make_scene):
    with pytest.raises(InputError, match="curvature"):
        make_scene(loss="hinge", optimizer="newton")


@pytest.mark.parametrize("loss", ["perceptron", "hinge", "ramp"])
def test_exact_finishes_in_one_step_with_same_status_as_auto(make_scene, loss):
    exact_frame, auto_frame = (
        Run(make_scene(loss=loss, optimizer=name)).run_to_completion() for name in ("exact", "auto")
    )
    assert exact_frame.state.step == 1
    assert exact_frame.state.status == auto_frame.state.status
    assert exact_frame.evaluation.value == pytest.approx(auto_frame.evaluation.value)
    if loss != "ramp":  # The ramp loss has no unique minimizer.
        assert exact_frame.theta == pytest.approx(auto_frame.theta)


def test_stable_learning_rate_is_found_after_divergence(make_scene):
    scene = make_scene(loss="square", optimizer="gd", rate=5000)
    assert find_stable_learning_rate(scene) == 0.1


def test_worked_step_terms_sum_to_applied_update(make_scene):
    run = Run(make_scene(optimizer="sgd", l2=0.2))
    run.advance_step()
    worked_step = compute_worked_step(run, run.latest_frame)
    rows = [line.replace("−", "-").split("\t") for line in format_as_text(worked_step).splitlines()]
    terms = [re.findall(r"[-\d.e]+", row[-1]) for row in rows if row[0].isdigit()]
    theta = run.latest_frame.theta
    gradient = np.array(terms, float).sum(axis=0) + 0.2 * theta * (1, 1, 0)
    run.advance_step()
    assert len(terms) == 8
    assert run.latest_frame.theta == pytest.approx(theta - 0.1 * gradient, abs=1e-6)
    assert build_equations(worked_step.trace)[-1].result == pytest.approx(run.latest_frame.theta)


@pytest.mark.parametrize("name", ["auto", "gd", "momentum", "adam", "newton", "exact"])
def test_worked_step_latex_is_ascii_with_balanced_braces(make_scene, name):
    run = Run(make_scene(optimizer=name, l1=1e-7))
    run.set_reference_solution(run.compute_evaluated_reference())
    latex = format_as_latex(compute_worked_step(run, run.latest_frame))
    assert latex.isascii()
    assert r"\text" not in latex  # This command requires amsmath.
    assert latex.count("{") == latex.count("}")
    assert latex.partition(r"\end{tabular}")[0].count(r"\\") == 61
