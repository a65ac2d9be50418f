"""The regularization path view."""

import math

import numpy as np
import pytest
from PySide6.QtGui import QColor

from lossexplorer.cli import main
from lossexplorer.experiment.analysis.regularization_path import REGULARIZATION_STRENGTHS
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import image_to_array, match_color
from tests.support.reference_models import make_logistic_regression


@pytest.fixture
def open_regularization_view(open_app):
    def open_view(*arguments, **settings):
        user = open_app(*arguments, options=ViewOptions(active_tab="penalty"), **settings)
        user.run_until_idle()
        return user

    return open_view


def has_color_near(user, plot_name, x, y, color):
    pixels = image_to_array(user.find_plot(plot_name).grab().toImage())
    pixel = user.map_to_pixel(plot_name, x, y).toPoint()
    neighborhood = pixels[pixel.y() - 1 : pixel.y() + 2, pixel.x() - 1 : pixel.x() + 2, :3].astype(
        int
    )
    return np.abs(neighborhood - QColor(color).getRgb()[:3]).max(axis=2).min() < 40


def test_drag_sets_l2_in_one_undo_step_and_refits_boundary(open_regularization_view):
    user = open_regularization_view()
    path = user.find_plot("penalty").regularization_path.result
    positions = [user.map_to_pixel("penaltyLoss", exponent, 0.2) for exponent in (-4, -2, -1)]
    user.drag(*positions, widget=user.find_plot("penaltyLoss"))
    user.run_until_idle()
    model = make_logistic_regression(6, tol=1e-8).fit(user.scene.points, user.scene.data.labels)
    assert user.frame.hyperplane[:2] == pytest.approx(model.coef_[0], abs=1e-4)
    assert user.find_plot("penalty").format_headline().endswith("Now λ₂\xa0=\xa00.1.")
    assert user.find_plot("penalty").regularization_path.result is path
    assert has_color_near(user, "penaltyWeights", -1, 0.1, get_theme().text)
    user.press_keys("Ctrl+Z")
    assert user.scene.settings.l2 == 0
    assert user.workspace.document.undo_stack == []


def test_view_without_test_split_draws_training_curve_and_offers_split(open_regularization_view):
    user = open_regularization_view("outlier")
    headline = user.find_plot("penalty")
    assert has_color_near(
        user,
        "penaltyLoss",
        -1,
        headline.regularization_path.result.train_metrics.mean_losses[35],
        get_theme().muted_text,
    )
    assert "there are no test points" in headline.format_headline()
    user.click_button("add validation set")
    user.run_until_idle()
    path = headline.regularization_path.result
    assert has_color_near(
        user, "penaltyLoss", 0, path.test_metrics.mean_losses[42], get_theme().accent
    )
    assert "is best on the validation set" in headline.format_headline()
    assert path.test_metrics.point_count == len(user.scene.test_data) == 200


def test_best_strength_marker_is_hidden_with_readouts(open_regularization_view):
    user = open_regularization_view("outlier")
    user.click_button("add validation set")
    user.run_until_idle()
    path = user.find_plot("penalty").regularization_path.result
    view_state = user.workspace.view_state
    best_position = (
        math.log10(REGULARIZATION_STRENGTHS[path.best_index]),
        path.test_metrics.mean_losses[path.best_index],
    )
    marker_center_color = user.capture_view("penaltyLoss").get_color_at(best_position)
    view_state.are_readouts_hidden = True
    view_state.changed.emit()
    assert match_color(marker_center_color, get_theme().card)
    assert user.capture_view("penaltyLoss").has_color(get_theme().accent, best_position, radius=1)


def test_l1_path_reaches_zero_weights_and_click_sets_l1(open_regularization_view):
    user = open_regularization_view()
    user.click_button("L1")
    user.run_until_idle()
    color = get_theme().get_loss_color(user.scene.loss)
    assert has_color_near(user, "penaltyWeights", 0.7, 0, color)
    assert not has_color_near(user, "penaltyWeights", -4, 0, color)
    pixel = user.map_to_pixel("penaltyWeights", math.log10(REGULARIZATION_STRENGTHS[46]), 0)
    user.click(pixel, widget=user.find_plot("penaltyWeights"))
    user.run_until_idle()
    assert user.scene.settings.l1 == REGULARIZATION_STRENGTHS[46]
    assert user.scene.settings.l2 == 0
    assert not user.frame.theta[:2].any()


@pytest.mark.parametrize(
    ("settings", "reason", "action_text"),
    [
        ({"loss": "zero-one"}, "cannot be regularized", "Use the log loss"),
        ({}, "two classes", "Use a built-in data set"),
    ],
)
def test_unavailable_view_shows_reason_and_fix_action(
    open_regularization_view, settings, reason, action_text
):
    user = open_regularization_view("overlap" if settings else "empty", **settings)
    assert reason in user.find_plot("penalty").unavailable_reason.message
    assert not user.find_plot("penaltyLoss").isVisible()
    user.click_button(action_text)
    user.run_until_idle()
    assert has_color_near(
        user,
        "penaltyLoss",
        0,
        user.find_plot("penalty").regularization_path.result.train_metrics.mean_losses[42],
        get_theme().muted_text,
    )


def test_rendered_figure_waits_for_path_and_reports_best_strength(qapp, tmp_path):
    command = ["render", "overlap", "--loss", "hinge", "--test-share", "0.3", "--view", "penalty"]
    path = tmp_path / "a.svg"
    assert main([*command, "-o", str(path)]) == 0
    assert "is best on the validation set" in path.read_text("utf-8")
