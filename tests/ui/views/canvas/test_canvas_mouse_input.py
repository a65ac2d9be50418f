"""Mouse editing, zooming and rendering on the data canvas."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from lossexplorer.experiment.run import Run
from lossexplorer.ui.widgets.theme import get_theme

RIGHT_BUTTON = Qt.MouseButton.RightButton
MIDDLE_BUTTON = Qt.MouseButton.MiddleButton
EMPTY_POSITION = (3.3, -3.3)


def test_click_adds_point_at_cursor_and_right_click_adds_other_class(user):
    user.click((1.5, -3.0))
    user.click((-3.0, 2.5), RIGHT_BUTTON)
    assert user.scene.points[-2:] == pytest.approx(np.array([(1.5, -3), (-3, 2.5)]), abs=0.02)
    assert list(user.scene.data.labels[-2:]) == [1, 0]


def test_double_click_adds_two_points(user):
    window_position = user.canvas.mapTo(user.window, user.to_pixel(EMPTY_POSITION))
    QTest.mouseDClick(user.window.windowHandle(), Qt.MouseButton.LeftButton, pos=window_position)
    assert len(user.scene.data) == 62


def test_movement_below_drag_threshold_counts_as_click(user):
    start = user.to_pixel(EMPTY_POSITION)
    user.drag(start, start + QPoint(3, 2), start + QPoint(4, -3))
    assert len(user.scene.data) == 61
    assert user.scene.points[-1] == pytest.approx(EMPTY_POSITION, abs=0.02)


def test_drag_moves_point_in_one_undo_step(user):
    initial_points = user.scene.points
    user.drag(initial_points[0], (0, -3), EMPTY_POSITION)
    assert user.scene.points[0] == pytest.approx(EMPTY_POSITION, abs=0.03)
    user.press_keys("Ctrl+Z")
    assert user.scene.points is initial_points
    user.press_keys("Ctrl+Shift+Z")
    assert user.scene.points[0] == pytest.approx(EMPTY_POSITION, abs=0.03)


def test_boundary_is_refitted_during_point_drag(user):
    user.drag(user.scene.points[0], (0, -3), (-3, -3), release=False)
    user.playback.advance_steps(5)
    assert user.frame.theta == pytest.approx(Run(user.scene).run_to_completion().theta)
    user.release_mouse((-3, -3))


def test_undo_during_drag_cancels_drag(user):
    initial_points = user.scene.points
    user.drag(initial_points[0], (0, -3), release=False)
    user.press_keys("Ctrl+Z")
    user.move_mouse((2, -3))
    user.release_mouse((2, -3))
    assert user.scene.points is initial_points


def test_spray_adds_points_while_button_is_pressed(user, qtbot):
    user.click_button("Spray")
    user.drag((2, -2), release=False)
    qtbot.waitUntil(lambda: len(user.scene.data) >= 64)
    user.release_mouse((2, -2))
    assert np.abs(user.scene.points[60:] - (2, -2)).max() < 1.5
    user.click_button("Undo")
    assert len(user.scene.data) == 60


def test_erase_stroke_removes_all_points_on_its_path(open_app):
    user = open_app([(-2, 0), (0, 0), (2, 0), (0, 3), (1, -3)], [0, 1, 0, 1, 0])
    user.click_button("Erase")
    user.drag((-2.2, 0), (2.2, 0))
    assert user.scene.points.tolist() == [[0, 3], [1, -3]]


def test_flip_stroke_flips_each_label_once(open_app):
    user = open_app([(-2, 0), (2, 0), (0, 3)], [0, 1, 1])
    user.press_keys("F")
    user.drag((-2, 0), (2, 0), (-2, 0))
    assert list(user.scene.data.labels) == [1, 0, 1]


def test_zoom_is_anchored_at_cursor_and_fit_view_restores_range(user):
    default_range = user.get_view_range()
    anchor = user.map_to_pixel("data", 1, 2)
    user.scroll_wheel(user.canvas, anchor, dx=120)
    assert user.get_view_range() == default_range
    user.scroll_wheel(user.canvas, anchor, dy=240)
    assert user.get_view_range()[1] < default_range[1]
    assert user.to_pixel((1, 2)) == anchor.toPoint()
    user.drag(anchor, anchor + QPointF(40, 10), button=MIDDLE_BUTTON)
    assert user.to_pixel((1, 2)) == anchor.toPoint() + QPoint(40, 10)
    user.click_button("fit view")
    assert user.get_view_range() == default_range


def test_handle_drag_rotates_boundary_preserves_norm_and_pauses(user):
    weight_norm = np.hypot(*user.frame.theta[:2])
    dragged_handle, pivot = user.locate_handles()
    user.drag(dragged_handle, dragged_handle + QPointF(60, 0))
    assert user.measure_pixels_from_contour(dragged_handle + QPointF(60, 0), 0) < 1.5
    assert user.measure_pixels_from_contour(pivot, 0) < 0.01
    assert np.hypot(*user.frame.theta[:2]) == pytest.approx(weight_norm)
    assert user.status_text.startswith("Paused")


@pytest.mark.parametrize("score", [0.0, 1.0, -1.0])
def test_boundary_and_margin_lines_follow_drag(user, score):
    initial_theta = user.frame.theta
    drag_start = user.locate_on_contour(score, 0.05)
    drag_end = drag_start + QPointF(30 * (score or 1), 0)
    user.drag(drag_start, drag_end)
    assert user.measure_pixels_from_contour(drag_end, score) < 1
    assert user.frame.theta[0] / user.frame.theta[1] == pytest.approx(
        initial_theta[0] / initial_theta[1]
    )


def test_decision_regions_use_class_colors(user):
    image = user.canvas.grab().toImage()
    assert image.pixelColor(user.to_pixel((3.5, 3.3))) == get_theme().get_region_color(1)
    assert image.pixelColor(user.to_pixel((-3.5, -3.3))) == get_theme().get_region_color(0)


def test_only_misclassified_points_have_ring(open_app):
    user = open_app(
        [(-2, 1), (-2, -1), (2, 1), (2, -1), (-3, 0.3)], [0, 0, 1, 1, 1], loss="zero-one"
    )
    user.run_until_idle()
    image = user.canvas.grab().toImage()
    for point, margin in zip(user.scene.points, user.frame.evaluation.margins, strict=True):
        ring_colors = [
            image.pixelColor(user.to_pixel(point) + QPoint(dx, 0)) for dx in range(7, 12)
        ]
        assert (min(map(QColor.lightness, ring_colors)) < 130) == (margin <= 0)
    assert user.frame.evaluation.error_count == 1


def test_hovering_point_or_margin_marker_sets_hovered_index(user):
    min_margin_index = int(user.frame.evaluation.margins.argmin())
    user.hover(user.scene.points[min_margin_index])
    assert user.workspace.view_state.hovered_index == min_margin_index
    user.hover(EMPTY_POSITION)
    assert user.workspace.view_state.hovered_index is None
    user.hover(user.locate_margin_marker(min_margin_index), user.find_plot("margins"))
    assert user.workspace.view_state.hovered_index == min_margin_index


def test_status_updates_for_first_three_points_on_empty_canvas(open_app):
    user = open_app("empty")
    assert "Click the canvas" in user.status_text
    user.click((1, 1))
    assert "add a point of class −1" in user.status_text
    assert not user.frame.has_boundary
    user.click((-1, -1), RIGHT_BUTTON)
    user.run_until_idle()
    assert "0 of 2 points misclassified" in user.status_text
    user.click((-2, 2))
    user.run_until_idle()
    assert "0 of 3 points misclassified" in user.status_text
