"""Presenter mode: layout, magnification and input handling."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QTabBar

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import LESSON_TITLES
from lossexplorer.io.loading import BUILTIN_DATASETS, open_lesson
from lossexplorer.ui.export.coroutines import run_to_completion
from lossexplorer.ui.export.figure_options import DEFAULT_FIGURE_OPTIONS
from lossexplorer.ui.export.offscreen_session import OffscreenSession
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import to_rgb


def assert_titles_fit(user):
    tab_bar = user.window.findChild(QTabBar)
    assert tab_bar.sizeHint().width() <= tab_bar.width()


@pytest.mark.parametrize("key", ["Esc", "F5"])
def test_exit_restores_window_layout(user, key):
    window = user.window
    size = user.canvas.size()
    user.press_keys("F5")
    QTest.qWait(20)
    assert window.isFullScreen()
    assert not window.toolbar.isVisible()
    assert not window.menuBar().isVisible()
    assert user.workspace.view_state.magnification > 1
    user.press_keys(key)
    user.qtbot.waitUntil(lambda: user.canvas.size() == size)
    assert not window.isFullScreen()
    assert window.toolbar.isVisible()
    assert window.menuBar().isVisible()
    assert (
        user.workspace.view_state.magnification
        == user.get_magnification("data")
        == user.get_magnification("margins")
        == 1
    )


def test_shortcuts_work_and_banner_shows_loss(user):
    user.start_presenting()
    was_playing = user.playback.is_playing
    user.press_keys("5")
    user.press_keys("Space")
    assert user.scene.loss.name == "exponential"
    assert user.playback.is_playing != was_playing
    assert user.find_widget("lossName").text() == user.scene.loss.title
    assert user.scene.loss.equation in user.window.banner.formula_view.latex


def test_mouse_position_accounts_for_magnification(user):
    user.click_button("Hold boundary")
    user.start_presenting()
    assert user.get_magnification("data") > 1.5
    user.click((3, -3))
    user.drag((3, -3), (2.5, -3), (-3, 2.5))
    np.testing.assert_allclose(user.scene.points[-1], (-3, 2.5), atol=0.03)
    user.workspace.view_state.set_hovered_index(None)
    image = user.canvas.grab().toImage()
    expected_color = get_theme().class_colors[user.scene.data.labels[-1]]
    for x_offset in (0, 4):
        assert (
            image.pixelColor(user.to_pixel((-3, 2.5)) + QPoint(x_offset, 0)).name()
            == expected_color
        )


def test_magnified_timeline_seeks_to_click(user):
    user.start_presenting()
    timeline = user.find_widget("timeline")
    center_x = round((timeline.width() - 86 * timeline.magnification) / 2)
    QTest.mouseClick(timeline, Qt.MouseButton.LeftButton, pos=QPoint(center_x, 10))
    assert user.playback.snapshot_index == pytest.approx(timeline.maximum() / 2, abs=1)


@pytest.mark.parametrize("size", [(1024, 768), (1920, 1080)])
def test_every_tab_fits_screen(user, size):
    user.press_keys("C")
    user.start_presenting(*size)
    for tab in TAB_VIEWS:
        user.workspace.view_state.update_options(active_tab=tab)
        QTest.qWait(10)
        assert user.window.size().toTuple() == size
        assert_titles_fit(user)


def test_normal_window_fits_small_screen(user):
    user.press_keys("C")
    user.window.resize(1024, 700)
    QApplication.processEvents()
    assert user.window.size().toTuple() == (1024, 700)
    assert_titles_fit(user)


def test_exported_figure_is_independent_of_presenter_mode(user):
    def render_data_figure():
        session = OffscreenSession(user.scene, ViewOptions(), "data", DEFAULT_FIGURE_OPTIONS)
        widget = run_to_completion(session.add_figure("data", DEFAULT_FIGURE_OPTIONS))
        image = run_to_completion(widget.render_image(1))
        session.close()
        return image

    expected_image = render_data_figure()
    user.start_presenting()
    assert render_data_figure() == expected_image


def test_dataset_and_lesson_menus_work_while_presenting(user):
    user.start_presenting()
    user.select_menu_item("Data", BUILTIN_DATASETS["moons"][0])
    assert user.scene.dataset_spec.name == "moons"
    user.select_menu_item("Lessons", f"1. {next(iter(LESSON_TITLES.values()))}")
    assert user.window.side_panels.lesson_panel.isVisible()
    assert user.window.banner.isVisible()
    assert not user.window.menuBar().isVisible()


def test_line_width_scales_with_magnification(open_app):
    def measure_line_width():
        """Return the width in pixels of the zero-one loss curve's horizontal segment."""
        line_color = to_rgb(get_theme().get_loss_color(user.scene.loss))
        column = user.capture_view("margins").get_neighborhood((-2.2, 1), radius=6)[:, 0]
        return np.sum(
            (column - column[0]) @ (line_color - column[0]) / np.sum((line_color - column[0]) ** 2)
        )

    user = open_app("empty", loss="zero-one")
    initial_width = measure_line_width()
    user.start_presenting()
    assert user.get_magnification("margins") > 1.5
    assert initial_width > 2
    assert measure_line_width() == pytest.approx(
        initial_width * user.get_magnification("margins"), rel=0.1
    )


@pytest.mark.parametrize("lesson", [None, "hinge"])
def test_canvas_keeps_aspect_ratio_on_small_projector(user, lesson):
    if lesson:
        user.window.lesson_player.start_lesson(open_lesson(lesson))
    user.start_presenting(1024, 768)
    for tab in ("training", "step"):
        user.workspace.view_state.update_options(active_tab=tab)
        canvas_rect = user.get_card_rects()["data"]
        assert user.window.size().toTuple() == (1024, 768)
        assert canvas_rect.width() > 0.6 * canvas_rect.height()
