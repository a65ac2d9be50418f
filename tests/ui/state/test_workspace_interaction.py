"""Playback, editing and file loading through the main window."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QScrollBar,
    QTabBar,
)

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.run import Run
from lossexplorer.ui.state import document, playback, task_timing
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import match_blended_color, to_rgb


def test_app_trains_on_launch_and_stops_timer_when_finished(open_app, qtbot):
    user = open_app()
    qtbot.waitUntil(lambda: user.frame.state.step > 3)
    assert user.status_text.startswith("Trust-region Newton:")
    user.run_until_idle()
    assert not user.playback.timer.isActive()


@pytest.mark.parametrize("loss", list(LOSSES.values())[:6], ids=lambda loss: loss.name)
def test_loss_change_warm_starts_and_shows_formula(open_app, loss):
    user = open_app(loss="square" if loss.name == "log" else "log")
    user.run_until_idle()
    previous_theta = user.frame.theta
    user.click_button(loss.title)
    assert user.playback.run.initial_state.theta is previous_theta
    user.run_until_idle()
    assert user.frame.evaluation.value == Run(user.scene).run_to_completion().evaluation.value
    assert f"{user.frame.evaluation.error_count} of 60 points misclassified" in user.status_text
    panel = user.find_widget("lossPanel")
    assert panel.description_label.text() == loss.description
    image = panel.formula_view.grab().toImage()
    assert len({image.pixel(x, 19) for x in range(image.width())}) > 10


@pytest.mark.parametrize("name", DATASET_GENERATORS)
def test_every_dataset_loads_and_is_undoable(user, name):
    initial_data = user.scene.data
    user.select_option("dataset", name)
    user.run_until_idle()
    assert user.scene.source.name == name
    user.press_keys("Ctrl+Z")
    assert user.scene.data is initial_data


def test_size_noise_and_new_sample_regenerate_points(user):
    user.click_button("Data settings")
    user.type_into("size", "1,500")
    assert len(user.scene.data) == 1500
    initial_std = user.scene.points.std()
    QTest.keyClick(user.find_widget("noise"), Qt.Key.Key_End)
    assert user.scene.points.std() > initial_std
    previous_points = user.scene.points
    user.click_button("New sample")
    assert previous_points.shape == user.scene.points.shape
    assert not np.array_equal(previous_points, user.scene.points)


@pytest.mark.parametrize("size", [500, 30_000])
def test_large_dataset_background_training_matches_direct_run(open_app, size):
    user = open_app(size=size, loss="zero-one")
    user.drag(user.scene.points[0], (0, -3), (3, -3))
    user.run_until_idle()
    assert (
        user.frame.evaluation.error_count
        == Run(user.scene).run_to_completion().evaluation.error_count
    )


def test_edit_while_paused_updates_loss_but_not_theta(user):
    user.click_button("Hold boundary")
    initial_theta = user.frame.theta
    initial_loss = user.frame.evaluation.value
    user.click((-3, -3))
    user.run_until_idle()
    assert user.frame.theta is initial_theta
    assert user.frame.evaluation.value > initial_loss


def test_restart_resets_theta_and_step_controls_move_one_step(user):
    initial_theta = user.playback.run.snapshots[0].state.theta
    user.click_button("Hold boundary")
    user.click_button("Restart")
    assert user.frame.theta == pytest.approx(initial_theta)
    user.click_button("Step")
    user.press_keys(".")
    assert user.frame.state.step == 2
    user.press_keys(",")
    assert user.frame.state.step == 1


def test_edit_after_seek_discards_later_steps(user):
    timeline = user.find_widget("timeline")
    user.drag(QPoint(timeline.width() // 3, 10), widget=timeline)
    step = user.frame.state.step
    assert 40 < step < 90
    user.click((3, -3))
    assert user.playback.run.snapshots[-1].state.step == step


def test_speed_sets_steps_per_tick(user, qtbot, monkeypatch):
    # Disable the time budget, which could truncate a tick under CPU load.
    monkeypatch.setattr(playback, "TICK_BUDGET_SECONDS", np.inf)
    user.select_option("speed", 16.0)
    user.click_button("Restart")
    qtbot.waitUntil(lambda: user.frame.state.step > 0)
    assert user.frame.state.step >= 16


def test_lower_learning_rate_restarts_diverged_run(user):
    user.click_button("Square")
    user.click_button("Training settings")
    user.select_option("optimizer", "gd")
    user.type_into("rate", "50")
    user.run_until_idle()
    assert user.status_text.startswith("Diverged")
    user.type_into("rate", "0,1")
    user.run_until_idle()
    assert user.status_text.startswith("Done")


def test_l2_shrinks_weights_and_is_disabled_for_perceptron(user):
    initial_norm = np.hypot(*user.frame.theta[:2])
    user.click_button("Training settings")
    user.type_into("l2", "0.5")
    user.run_until_idle()
    assert np.hypot(*user.frame.theta[:2]) < initial_norm / 2
    user.click_button("Perceptron")
    assert not user.find_widget("l2").isEnabled()


def test_bits_option_rescales_plot_without_changing_frame(user):
    min_margin_index = int(user.frame.evaluation.margins.argmin())
    frame = user.frame
    loss_in_nats = user.map_to_data("margins", user.locate_margin_marker(min_margin_index))[1]
    user.click_button("bits")
    assert user.map_to_data("margins", user.locate_margin_marker(min_margin_index))[
        1
    ] == pytest.approx(loss_in_nats / np.log(2))
    assert user.frame is frame
    mean = np.logaddexp(0, -frame.evaluation.margins).mean()
    assert user.loss_totals == (f"mean {mean:.3f} nats", f"sum {60 * mean:.1f}")


def open_file_with_dialog(user, path):
    user.press_keys("Ctrl+O")
    dialog = user.window.findChild(QFileDialog)
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    user.run_until_idle()


def test_file_dialog_opens_csv_table(user, tmp_path):
    path = tmp_path / "pets.csv"
    path.write_text("kg,cm,pet\n4,25,cat\n5,24,cat\n30,60,dog\n9,35,dog")
    open_file_with_dialog(user, path)
    assert "0 of 4 points misclassified" in user.status_text
    user.click((20, 40))
    assert user.scene.points[-1] == pytest.approx((20, 40), abs=0.2)


def test_invalid_file_shows_error_dialog_and_preserves_scene(user, tmp_path):
    path = tmp_path / "bad.csv"
    path.write_text("a,b,y\n1,2,0\n2,3,1\n3,<b>four,0\n4,5,1\n5,1,1")
    scene = user.scene
    open_file_with_dialog(user, path)
    dialog = next(widget for widget in user.window.findChildren(QDialog) if widget.isVisible())
    (message,) = [widget for widget in dialog.findChildren(QLabel) if "<b>four" in widget.text()]
    assert message.textFormat() == Qt.TextFormat.PlainText
    assert user.scene is scene


def test_dark_theme_repaints_plots(user):
    user.window.window_actions.themes["dark"].trigger()
    assert get_theme().is_dark
    assert user.find_plot("margins").grab().toImage().pixelColor(8, 60).lightness() < 60
    user.window.window_actions.themes["system"].trigger()
    assert user.find_plot("margins").grab().toImage().pixelColor(8, 60).lightness() > 200


def test_every_action_is_in_menu_and_every_control_has_tooltip(user):
    menu_actions = {action for menu in user.window.findChildren(QMenu) for action in menu.actions()}
    assert set(user.window.actions()) <= menu_actions
    for control_type in (QAbstractButton, QComboBox, QAbstractSpinBox, QAbstractSlider):
        for control in user.window.centralWidget().findChildren(control_type):
            is_in_tabs = isinstance(control.parent(), QTabBar)  # Qt's hidden scroll buttons
            is_unused = isinstance(control.window(), QMenu)  # pyqtgraph's built-in context menu
            assert (
                control.toolTip() or is_unused or isinstance(control, QScrollBar) or is_in_tabs
            ), control


def test_undo_stack_memory_is_bounded(user, monkeypatch):
    monkeypatch.setattr(document, "MAX_UNDO_BYTES", 5000)
    for x in range(10):
        user.click((x / 2 - 2, -3.5))
    byte_count = sum(change.scene.points.nbytes for change in user.workspace.document.undo_stack)
    assert 3000 < byte_count <= 5000


def test_optimizer_change_restarts_finished_run(user):
    user.click_button("Training settings")
    user.select_option("optimizer", "gd")
    assert user.playback.run.snapshots[0].error_rate > 0.4


def test_play_resumes_training_after_manual_boundary_drag(user):
    handle = user.locate_handles()[0].toPoint()
    user.drag(handle, handle + QPoint(40, 0), handle + QPoint(200, 0))
    user.click_button("Play")
    user.run_until_idle()
    assert user.frame.state.step >= 60


def test_finished_run_offers_replay_and_step_limited_run_offers_continue(open_app):
    user = open_app()
    assert user.find_button("Pause")
    user.run_until_idle()
    final_frame = user.frame
    user.click_button("Replay")
    assert user.frame.state.step < 10
    assert user.find_button("Pause")
    user.run_until_idle()
    assert np.array_equal(user.frame.theta, final_frame.theta)
    user = open_app(optimizer="gd", steps=5)
    user.run_until_idle()
    user.click_button("Continue")
    user.run_until_idle()
    assert user.frame.state.step == 10


def test_perceptron_restarts_from_initial_theta_after_drag(open_app):
    user = open_app("separable", loss="perceptron")
    user.run_until_idle()
    user.drag(tuple(user.scene.points[0]), (2.5, 2.5), (3, 3))
    user.run_until_idle()
    assert user.frame.theta == pytest.approx(
        Run(user.scene.with_fields(warm_start_theta=None)).run_to_completion().theta
    )


def test_training_curve_draws_discontinuity_dotted(open_app):
    user = open_app("separable")
    user.run_until_idle()
    user.click_button("Perceptron")
    user.run_until_idle()
    before, after, *_ = user.playback.run.snapshots
    image = user.capture_view("training")
    color = get_theme().get_loss_color(user.scene.loss)
    top, bottom = (
        round(user.map_to_pixel("training", 0, snapshot.objective_value).y())
        for snapshot in (after, before)
    )
    left, right = (int(user.map_to_pixel("training", step, 0).x()) for step in (0, 1))
    rows = image.pixels[top + 6 : bottom - 6, left - 1 : right + 2]
    curve_row_mask = match_blended_color(rows, color, to_rgb(get_theme().card)).any(axis=1)
    assert len(rows) > 20
    assert 0.1 < np.mean(curve_row_mask) < 0.7


def test_finished_run_emits_no_timer_or_paint_events(user):
    class EventCounter(QObject):
        event_count = 0

        def eventFilter(self, watched, event):
            self.event_count += event.type() in (QEvent.Type.Paint, QEvent.Type.Timer)
            return False

    user.click_button("Compare losses")
    for tab in TAB_VIEWS:
        user.window.window_actions.tabs[tab].trigger()
        for _ in range(2):
            user.run_until_idle()
            QTest.qWait(60)
        counter = EventCounter()
        for child in user.window.findChildren(QObject):
            child.installEventFilter(counter)
        QTest.qWait(80)
        assert counter.event_count == 0, tab


def test_slow_steps_in_background_match_direct_run(open_app, monkeypatch):
    monkeypatch.setattr(task_timing, "SYNC_BUDGET_MS", 0)
    user = open_app("three", size=9000, optimizer="gd", steps=20)
    user.click_button("Compare losses")
    user.qtbot.waitUntil(lambda: user.playback.is_at_end)
    user.wait_for_tasks()
    assert user.frame.theta == pytest.approx(Run(user.scene).run_to_completion().theta)
    comparison = user.comparison
    assert comparison.mean_losses.diagonal() == pytest.approx(
        [frame.evaluation.value for frame in user.playback.compared_frames]
    )


def test_incremental_training_plot_matches_full_repaint(open_app):
    user = open_app()
    plot = user.find_widget("trainingPlot")
    screen = user.window.screen()
    user.playback.timer.blockSignals(True)
    for _ in range(50):
        user.playback.advance_steps(2)
        QTest.qWait(1)
    user.wait_for_tasks()
    rect = QRect(plot.mapTo(user.window, QPoint()), plot.size())
    incremental_image = screen.grabWindow(user.window.winId()).toImage().copy(rect)
    plot.repaint()
    repainted_image = screen.grabWindow(user.window.winId()).toImage().copy(rect)
    pixels = [
        np.frombuffer(image.constBits(), np.uint8).astype(int)
        for image in (incremental_image, repainted_image)
    ]
    assert np.ptp(pixels[0]) > 100
    assert np.count_nonzero(np.abs(pixels[0] - pixels[1]) > 120) == 0
