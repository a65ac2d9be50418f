"""Multiclass editing, decision regions, class weights and probabilities in the views."""

from itertools import cycle

import numpy as np
import pytest

from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import find_contour_points


@pytest.mark.parametrize(
    ("tab", "loss"), [*zip(TAB_VIEWS, cycle(["log", "perceptron", "cross-entropy"]))]
)
def test_adding_and_removing_third_class_updates_every_tab_and_comparison(open_app, tab, loss):
    shows_steps = tab in ("training", "step")
    user = open_app(loss=loss, size=20, optimizer="auto" if shows_steps else "exact")
    user.click_button("Compare losses")
    if tab not in ("compare", "training"):  # Other tabs draw only the selected loss.
        user.workspace.view_state.update_options(compared_losses=("hinge",))
    user.window.window_actions.tabs[tab].trigger()
    user.click_button("+")
    for apply_edit, class_count in (
        (lambda: user.click((-3, 3.2)), 3),
        (lambda: (user.press_keys("E"), user.click((-3, 3.2))), 2),
        (lambda: user.press_keys("Ctrl+Z"), 3),
        (lambda: (user.press_keys("Ctrl+Z"), user.press_keys("Ctrl+Z")), 2),
    ):
        apply_edit()
        user.hover(user.scene.points[-1])
        user.window.repaint()
        user.run_until_idle()
        assert {len(frame.class_scores) for frame in user.playback.compared_frames} == {class_count}
        assert (
            f"{user.frame.evaluation.error_count} of {18 + class_count} points misclassified"
            in user.status_text
        )
    assert user.scene.data.class_names == ("−1", "+1")


def test_class_count_is_limited_to_ten(user):
    for index in range(9):
        user.press_keys("Ctrl+K")
        user.click((index * 0.8 - 3.5, -3.5))
    user.run_until_idle()
    assert len(user.scene.model.classes) == 10
    assert not user.find_button("+").isEnabled()
    assert user.window.width() == 1280


@pytest.mark.parametrize("features", FEATURE_MAPS)
@pytest.mark.parametrize("name", ["moons", "five"])
def test_region_color_matches_predicted_class(open_app, name, features):
    user = open_app(name, size=30, features=features, l2=0.01)
    user.run_until_idle()
    image = user.canvas.grab().toImage()
    frame = user.frame
    positions = np.random.default_rng(0).uniform(-3.2, 3.2, (2, 300))
    scores = np.atleast_2d(frame.scene.model.compute_scores(frame.theta, positions))
    predictions = scores.argmax(axis=0) if len(scores) > 1 else (scores[0] > 0) * 1
    region_colors = [
        get_theme().get_region_color(label).rgb() for label in frame.scene.model.classes
    ]
    pixel_colors = [image.pixel(user.to_pixel(position)) for position in positions.T]
    class_pairs = [
        (region_colors.index(rgb), prediction)
        for rgb, prediction in zip(pixel_colors, predictions, strict=True)
        if rgb in region_colors
    ]
    assert len(class_pairs) > 220
    assert all(region_index == prediction for region_index, prediction in class_pairs)


def test_dashed_contours_are_drawn_at_unit_scores(open_app):
    user = open_app("rings", features="quadratic", l2=0.05)
    user.run_until_idle()
    image = user.capture_view()
    color = get_theme().get_loss_color(user.scene.loss)
    for score, is_dashed in ((1, True), (-1, True), (0.5, False)):
        positions = find_contour_points(score, user.frame)
        drawn_fraction = np.mean(
            [image.has_blended_color(color, position) for position in positions]
        )
        assert drawn_fraction > 0.6 if is_dashed else drawn_fraction < 0.2


def test_regularization_reduces_overfitting_on_test_split(open_app):
    user = open_app(features="rbf")
    user.click_button("Data settings")
    user.select_option("test", -1.0)
    user.run_until_idle()
    unregularized = user.playback.run.snapshots[-1]
    assert "(test: " in user.status_text
    user.click_button("Training settings")
    user.type_into("l2", "0.01")
    user.run_until_idle()
    regularized = user.playback.run.snapshots[-1]
    assert unregularized.error_rate < regularized.error_rate
    assert unregularized.test_error_rate > regularized.test_error_rate
    assert unregularized.test_loss > regularized.test_loss


def test_balanced_class_weights_improve_minority_recall(open_app):
    user = open_app("imbalanced")
    user.window.window_actions.tabs["metrics"].trigger()
    user.run_until_idle()
    unweighted_metrics = user.metrics
    user.find_button("Balance the classes").click()
    user.run_until_idle()
    assert unweighted_metrics.accuracy >= 0.9
    assert unweighted_metrics.recall[1] < 0.65
    assert user.metrics.recall[1] > 0.85


def test_class_weights_input_ignores_invalid_value(user):
    user.click_button("Training settings")
    user.type_into("classWeights", "1, 5")
    user.type_into("classWeights", "1, 5, 7")
    assert user.scene.settings.class_weight == (1, 5)


def test_probabilities_are_shown_only_for_probabilistic_losses(user):
    user.window.window_actions.tabs["probability"].trigger()
    user.hover(user.scene.points[3])
    corner_pixel = user.to_pixel((3.5, 3.3))
    assert user.probability_lines[0][0].startswith("This point")
    assert user.canvas.grab().toImage().pixelColor(corner_pixel) != get_theme().get_region_color(1)
    log_loss_color = user.canvas.grab().toImage().pixelColor(user.to_pixel((1, 0)))
    user.click_button("Square")
    assert user.probability_lines[1] == ("p", "(1 + s) / 2, clipped")
    square_loss_color = user.canvas.grab().toImage().pixelColor(user.to_pixel((1, 0)))
    assert square_loss_color not in (log_loss_color, get_theme().get_region_color(1))
    user.click_button("Hinge")
    assert user.probability_lines == []
    assert user.canvas.grab().toImage().pixelColor(corner_pixel) == get_theme().get_region_color(1)
    user.click_button("three ways")
    assert [text for _, text in user.probability_lines[1:]] == ["∞", "100", "120"]
