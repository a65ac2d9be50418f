"""The loss surface view."""

import numpy as np
import pytest

from lossexplorer.ui.widgets.theme import get_theme


@pytest.mark.parametrize("mode", ["weights", "angle"])
def test_clicking_loss_surface_minimum_starts_at_reference_solution(user, mode):
    user.open_tab("Landscape")
    if mode == "angle":
        user.click_button("by angle")
    user.run_until_idle()
    heights = user.loss_surface.normalized_heights
    (left, right, bottom, top) = user.get_view_range("landscape")
    row, column = np.unravel_index(heights.argmin(), heights.shape)
    xs = np.linspace(left, right, heights.shape[1])
    ys = np.linspace(top, bottom, len(heights))
    user.click(
        user.map_to_pixel("landscape", xs[column], ys[row]), widget=user.find_plot("landscape")
    )
    assert user.frame.state.step == 0
    assert user.frame.theta == pytest.approx(user.playback.run.reference_solution.theta, abs=0.12)


def test_stale_loss_surface_ignores_click(user):
    user.open_tab("Landscape")
    plot = user.find_plot("landscape")
    user.workspace.document.update_settings("", features="rbf")
    # Simulate a worker that has stored its result but has not yet signaled the view.
    user.playback.run.set_reference_solution(user.playback.run.compute_evaluated_reference())
    user.click(plot.rect().center(), widget=plot)
    assert user.scene.initial_theta is None
    user.run_until_idle()
    user.click(plot.rect().center(), widget=plot)
    assert len(user.scene.initial_theta) == 26


def test_angle_mode_handles_minimum_with_zero_weights(open_app):
    user = open_app([(0, 0), (0, 0), (0, 0)], [0, 1, 1])
    user.open_tab("Landscape")
    user.click_button("by angle")
    user.run_until_idle()
    assert not user.frame.has_boundary
    assert user.get_view_range("landscape")[:2] == pytest.approx((-180, 180))
    assert user.capture_view("landscape").count(get_theme().card) < 0.7 * np.prod(
        user.find_plot("landscape").size().toTuple()
    )


def test_changed_axis_label_is_centered(user):
    user.open_tab("Landscape")
    user.click_button("by angle")
    user.run_until_idle()
    plot = user.find_plot("landscape")
    x_label_center, y_label_center = (
        plot.get_axis(side).label.sceneBoundingRect().center() for side in plot.axis_sides[::-1]
    )
    assert plot.get_axis("bottom").labelText.startswith("angle")
    assert (x_label_center.x(), y_label_center.y()) == pytest.approx(
        plot.view_transform.pixel_rect.center().toTuple(), abs=3
    )


def test_flat_minimum_maps_to_bottom_of_color_bar(open_app):
    user = open_app("separable", loss="perceptron")
    user.open_tab("Landscape")
    assert user.loss_surface.colorbar_ticks[0.0] == 0
