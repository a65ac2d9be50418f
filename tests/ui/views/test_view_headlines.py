"""View headlines and captions agree with independently computed values."""

import re

import numpy as np
import pytest
from PySide6.QtWidgets import QLabel
from scipy.special import expit, softmax
from sklearn.metrics import brier_score_loss

from lossexplorer.experiment.analysis.likelihood import compute_likelihood
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.text.likelihood import format_likelihood_captions
from lossexplorer.ui.views.conditional_views import HeadlineView


def get_min_error_text(user):
    (text,) = [
        label.text()
        for label in user.window.findChildren(QLabel)
        if "Fewest errors" in label.text()
    ]
    return text


def test_calibration_headline_reports_model_and_baseline_brier_scores(open_app):
    user = open_app("imbalanced", optimizer="exact", options=ViewOptions(active_tab="calibration"))
    user.run_until_idle()
    labels = user.scene.data.labels
    theta = user.frame.theta
    model_score = brier_score_loss(labels, expit(user.scene.points @ theta[:2] + theta[2]))
    baseline_score = min(
        np.mean((probability - labels) ** 2) for probability in np.linspace(0, 1, 1001)
    )
    (headline_view,) = user.get_tab_view("calibration").findChildren(HeadlineView)
    reported_scores = [
        *map(float, re.findall(r"score (0[\d.]+\d)", headline_view.format_headline()))
    ]
    assert reported_scores == pytest.approx([model_score, baseline_score], rel=5e-3)


@pytest.mark.parametrize(("bias", "qualifier"), [(True, "possible"), (False, "with b = 0")])
def test_min_error_count_matches_random_search(open_app, bias, qualifier):
    options = ViewOptions(active_tab="compare", compared_losses=("log",))
    user = open_app(size=24, bias=bias, optimizer="exact", options=options)
    user.run_until_idle()
    hyperplanes = np.random.default_rng(0).normal(size=(50_000, 3)) * (1, 1, bias)
    scores = hyperplanes[:, :2] @ user.scene.points.T + hyperplanes[:, 2:]
    expected_count = ((scores > 0) != user.scene.data.labels).sum(axis=1).min()
    assert (
        get_min_error_text(user) == f"Fewest errors {qualifier}: {expected_count}. Blue is lowest."
    )


def test_comparison_reports_unconverged_run(open_app):
    options = ViewOptions(active_tab="compare", compared_losses=("square",))
    user = open_app(loss="square", optimizer="gd", steps=2, options=options)
    user.run_until_idle()
    assert get_min_error_text(user).endswith("Square did not converge.")


def test_unit_reported_as_dead_has_zero_gradient(open_app, make_scene):
    scene = make_scene("xor", features="network", activation="relu", hidden="3")
    initial_theta = Run(scene).latest_frame.theta.copy()
    initial_theta[:3] = 0, 0, -1
    user = open_app(
        scene=scene.with_fields(initial_theta=initial_theta),
        options=ViewOptions("network", is_playing=False),
    )
    user.run_until_idle()
    (headline_view,) = user.get_tab_view("network").findChildren(HeadlineView)
    assert "Dead: 1 unit," in headline_view.format_headline()
    gradient = user.frame.objective.compute_derivatives(initial_theta, order=1).gradient
    has_gradient = gradient[:9].reshape(3, 3).any(axis=1)
    assert has_gradient.tolist() == [False, True, True]


def test_sigmoid_of_multiclass_margin_equals_softmax_probability(make_scene):
    frame = Run(make_scene("three", loss="cross-entropy")).latest_frame
    likelihood = compute_likelihood(frame, 0)
    caption, _ = format_likelihood_captions(likelihood)
    labels = frame.scene.data.labels
    assert "σ(s) is the softmax" in caption
    expected = softmax(frame.class_scores, axis=0)[labels, np.arange(len(labels))]
    assert expit(likelihood.margins) == pytest.approx(expected)


def test_roc_is_unavailable_for_class_missing_from_test_split(open_app, make_scene):
    scene = make_scene(optimizer="exact").with_test_split(0.3)
    user = open_app(scene=scene, options=ViewOptions("roc", uses_test_split=True))
    user.press_keys("Ctrl+K")
    user.click((3, 3))
    user.run_until_idle()
    (headline_view,) = user.get_tab_view("roc").findChildren(HeadlineView)
    assert "need both positive and negative test points" in headline_view.unavailable_reason.message
