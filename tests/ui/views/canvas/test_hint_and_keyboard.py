"""The first-launch hint and keyboard editing on the data canvas."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.coroutines import run_to_completion
from lossexplorer.ui.export.figure_options import DEFAULT_FIGURE_OPTIONS
from lossexplorer.ui.export.offscreen_session import WINDOW_VIEW, OffscreenSession
from lossexplorer.ui.shell.main_window import create_offscreen_window
from lossexplorer.ui.views.canvas import data_canvas
from lossexplorer.ui.views.canvas.first_launch_hint import HINT_TEXT

Key = Qt.Key


def send_keys(user, *keys, shift=False):
    modifier = Qt.KeyboardModifier.ShiftModifier if shift else Qt.KeyboardModifier.NoModifier
    for key in keys:
        QTest.keyClick(user.window.windowHandle(), key, modifier)


def test_hint_is_dismissed_permanently_after_point_is_added(user, open_app):
    user.press_keys("3")
    assert user.is_hint_visible
    user.click((3, -3))
    assert not user.is_hint_visible
    assert not open_app().is_hint_visible


def test_hint_does_not_overlap_boundary_labels(open_app):
    user = open_app(scene=create_default_scene("five").with_settings(optimizer="exact"))
    user.click_button("Compare losses")
    user.run_until_idle()
    user.canvas.grab()
    rects = {label.text: label.rect for label in user.canvas.get_placed_labels()}
    names = [frame.objective.loss.display_name for frame in user.playback.compared_frames]
    assert len(names) == 6
    assert not any(rects[name].intersects(rects[HINT_TEXT]) for name in names)


def test_hint_is_hidden_in_lessons_and_exports(user):
    image_with_hint = user.canvas.grab().toImage()
    user.workspace.view_state.is_in_lesson = True
    assert user.canvas.grab().toImage() != image_with_hint
    user.workspace.view_state.is_in_lesson = False
    for view in (WINDOW_VIEW, "data"):
        session = OffscreenSession(
            user.scene, ViewOptions(), view, DEFAULT_FIGURE_OPTIONS, create_offscreen_window
        )
        figure = run_to_completion(
            session.lay_out_window()
            if view == WINDOW_VIEW
            else session.add_figure(view, DEFAULT_FIGURE_OPTIONS)
        )
        owner = figure or session.workspace.parent()
        assert not owner.findChild(data_canvas.DataCanvas).hint.is_visible
        session.close()


def test_enter_adds_point_of_either_class_at_cursor(user):
    point_count = len(user.scene.data)
    send_keys(user, Key.Key_Return, Key.Key_Delete)
    assert len(user.scene.data) == point_count  # The keyboard cursor is not active yet.
    send_keys(user, Key.Key_Right, Key.Key_Return, Key.Key_Up)
    send_keys(user, Key.Key_Return, shift=True)
    assert user.scene.data.labels[point_count:].tolist() == [1, 0]
    assert user.to_pixel(user.scene.points[-1]) == user.keyboard_cursor.toPoint()
    assert user.scene.points[-1, 1] > user.scene.points[-2, 1]
    assert f"{point_count + 2} points" in user.canvas.accessibleDescription()


def test_moving_nearest_point_by_keyboard_is_one_undo_step(user):
    initial_points = user.scene.points
    send_keys(user, Key.Key_Left)
    cursor = user.map_to_data("data", user.keyboard_cursor)
    nearest_index = np.linalg.norm(initial_points - cursor, axis=1).argmin()
    send_keys(user, Key.Key_M, Key.Key_Right, Key.Key_Right, Key.Key_M, Key.Key_Up)
    expected = initial_points.copy()
    expected[nearest_index, 0] += (
        24 / (user.map_to_pixel("data", 1, 0) - user.map_to_pixel("data", 0, 0)).x()
    )
    np.testing.assert_allclose(user.scene.points, expected, atol=1e-9)
    user.press_keys("Ctrl+Z")
    np.testing.assert_array_equal(user.scene.points, initial_points)


def test_undo_releases_point_grabbed_by_keyboard(user):
    initial_points = user.scene.points
    send_keys(user, Key.Key_Left, Key.Key_M, Key.Key_Right)
    user.press_keys("Ctrl+Z")
    send_keys(user, Key.Key_Right)
    np.testing.assert_array_equal(user.scene.points, initial_points)


def test_delete_removes_highlighted_point_and_ignores_empty_dataset(user):
    initial_points = user.scene.points
    send_keys(user, Key.Key_Down)
    highlighted_index = user.workspace.view_state.hovered_index
    send_keys(user, Key.Key_Delete)
    np.testing.assert_array_equal(
        user.scene.points, np.delete(initial_points, highlighted_index, axis=0)
    )
    user.press_keys("Ctrl+Del")
    send_keys(user, Key.Key_M, Key.Key_Left, Key.Key_Delete, Key.Key_Return)
    assert len(user.scene.data) == 1
