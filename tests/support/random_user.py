"""Run seeded random actions on the main window (monkey testing).

Usage: `python -m tests.support.random_user ACTIONS [SEED [large]]`.

No action may raise or warn, and the displayed values must equal those recomputed from the scene
and theta. `large` forces the code paths for large datasets.
"""

import os
import random
import re
import sys
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shiboken6
from PySide6.QtCore import (
    QEvent,
    QPoint,
    QPointF,
    QRect,
    QStandardPaths,
    Qt,
    qInstallMessageHandler,
)
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QInputDialog,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPlainTextEdit,
    QSplitterHandle,
    QTabBar,
    QToolButton,
)
from pytest import MonkeyPatch

from lossexplorer.core.errors import InputError
from lossexplorer.experiment import design_matrix
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson, open_lossx_file
from lossexplorer.io.scene_file import save_scene
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.text.formatting import format_fixed_width
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.shell.recovery import RecoveryManager
from lossexplorer.ui.shell.side_panel.loss_panel import UserDefinedLossButton
from lossexplorer.ui.state import task_runner, task_timing
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.widgets.controls import DisclosureButton
from lossexplorer.ui.widgets.theme import apply_theme

Button = Qt.MouseButton
Key = Qt.Key
BUTTONS = [Button.LeftButton] * 4 + [Button.RightButton, Button.MiddleButton]
KEYS = [
    Key.Key_Left,
    Key.Key_Up,
    Key.Key_Down,
    Key.Key_Return,
    Key.Key_M,
    Key.Key_Delete,
    Key.Key_Escape,
]
NUMBER_INPUTS = [
    "0",
    "1",
    "3",
    "0.01",
    "50",
    "700",
    "1e-9",
    "1e9",
    "-1",
    "",
    "1,5",
    "2,1,3",
    "balanced",
]
FORMULAS = [
    "abs(1-m)",
    "exp(-m)",
    "m^2",
    "max(0,-m)",
    "tanh(-m)",
    "1/m",
    "9^9^9",
    "exp(m)",
    "(",
    "m^4-m^2",
]
INPUT_FILES = {
    "plain.csv": "a,b,class\n1,2,x\n2,1,y\n3,3,x\n4,1,y\n1,5,<b>z",
    "flat.csv": "a,b,class\n1,1,x\n1,1,y\n1,1,x",
    "vast.csv": "a;b;class\n1e9;1e-9;x\n2e9;3e-9;y\n3e9;2e-9;x",
    "bad.csv": "a,b,class\n1,two,x\n2,1,y\n3,1,y",
    "bad.lossx": '{"format": "lossexplorer", "version": 1, "scene": {',
}
# Relative frequencies, by `RandomUser` method. A seed's sequence depends on this order.
ACTION_WEIGHTS = {
    "trigger_action": 25,
    "click_button": 12,
    "select_option": 14,
    "type_value": 10,
    "press_key": 4,
    "undo_edit": 4,
    "press_mouse": 12,
    "move_mouse": 18,
    "release_mouse": 8,
    "scroll_wheel": 2,
    "advance_training": 10,
    "rotate_boundary": 2,
    "type_loss_formula": 2,
    "type_lesson_text": 2,
    "open_lesson_panel": 0.7,
    "open_file": 1.5,
    "restore_default_layout": 3,
    "select_tab": 3,
    "resize_window": 0.4,
    "reopen_window": 0.15,
}
LESSON_TEXTS = [
    "{errors at end} <b>",
    "**{m}** *",
    r"$\frac{1}{$",
    "$x^2$",
    "{goal} {cost after hinge}",
]
LARGE_DATASET_THRESHOLDS = [
    (task_timing, "SYNC_BUDGET_MS"),
    (design_matrix, "MAX_UNAGGREGATED_POINTS"),
    (design_matrix, "MAX_STORED_STUMP_ENTRIES"),
    (design_matrix, "MAX_STORED_ENTRIES"),
]
# The offscreen platform plugin logs this warning for window features that it lacks.
IGNORED_QT_MESSAGE = "This plugin does not support"


def get_mouse_target(widget):
    """Return the widget that receives the mouse events for `widget`."""
    return widget.viewport() if isinstance(widget, ThemedPlot) else widget


def find_busy_runners(parent):
    return [runner for runner in parent.findChildren(LatestTaskRunner) if runner.is_busy]


def serialize_dataset(data):
    return data.points.tobytes(), data.labels.tobytes()


class UnsavedPointsTracker:
    """Tracks the datasets with unsaved point edits, using only the undo and redo stacks."""

    POINT_EDIT_NAMES = ("add point", "move point", "spray", "erase", "flip", "pasting cells")
    DERIVED_EDIT_NAMES = ("new class", "change of test set")

    def __init__(self, document):
        self.document = document
        self.unsaved_datasets = set()
        self.redo_count = 0
        document.changed.connect(self._on_document_changed)

    def _on_document_changed(self):
        document = self.document
        previous_data = document.previous_scene.data
        current_data = document.scene.data
        is_undo = len(document.redo_stack) > self.redo_count
        self.redo_count = len(document.redo_stack)
        if previous_data is current_data:
            return
        edit_name = (document.redo_stack if is_undo else document.undo_stack)[-1].name
        was_unsaved = previous_data in self.unsaved_datasets
        if edit_name in self.POINT_EDIT_NAMES + self.DERIVED_EDIT_NAMES and (
            is_undo or edit_name != "pasting cells"
        ):
            self.unsaved_datasets.discard(previous_data)
        stays_unsaved = edit_name in self.DERIVED_EDIT_NAMES and was_unsaved
        if len(current_data) and (
            stays_unsaved or (edit_name in self.POINT_EDIT_NAMES and not is_undo)
        ):
            self.unsaved_datasets.add(current_data)


class UnsavedModelTracker:
    """Tracks the last boundary edit and typed loss, until an undo or a change of loss."""

    def __init__(self, document):
        self.document = document
        self.boundary_scene = None
        self.loss = None
        self.redo_count = 0
        document.changed.connect(self._on_document_changed)

    def _on_document_changed(self):
        document = self.document
        scene = self.document.scene
        is_same_document = scene.document_id is document.previous_scene.document_id
        edit_name = document.undo_stack[-1].name if document.transaction else ""
        if len(document.redo_stack) > self.redo_count:
            self.boundary_scene = self.loss = None
        elif edit_name in ("move boundary", "new start") or (
            self.boundary_scene and self.boundary_scene.document_id is scene.document_id
        ):
            self.boundary_scene = scene
        if edit_name == "typing":
            self.loss = scene.settings.loss
        elif (
            is_same_document
            and document.previous_scene.settings.loss == self.loss != scene.settings.loss
        ):
            self.loss = None
        self.redo_count = len(document.redo_stack)


def load_saved_scenes(directory):
    scenes = []
    for path in directory.glob("*.lossx"):
        with suppress(InputError):
            open_result = open_lossx_file(path)
            steps = open_result.lesson.steps if open_result.lesson else ()
            step_scenes = [scene for step in steps for scene, _ in step.stored_scenes]
            scenes += step_scenes or [open_result.scene]
    return scenes


def load_saved_datasets(directory):
    """Return the serialized dataset of each scene saved in `directory`."""
    return [serialize_dataset(scene.data) for scene in load_saved_scenes(directory)]


class RandomUser:
    def __init__(self, seed, directory):
        self.random = random.Random(seed)
        self.directory = directory
        self.failures = []
        self.recent_actions = []
        self.mouse_press = self.last_recovery_state = None
        self.remaining_panel_picks = 0
        save_lesson(
            directory / "homework.lossx", make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
        )
        for name, text in INPUT_FILES.items():
            (directory / name).write_text(text)
        self.open_window()

    def open_window(self):
        self.window = MainWindow(create_default_scene())
        self.workspace = self.window.workspace
        self.canvas = self.window.findChild(ThemedPlot, "dataCanvas")
        self.window.show()
        for section in self.window.findChildren(DisclosureButton):
            section.setChecked(True)
        self.recovery = RecoveryManager(self.window, self.workspace, self.directory / "recovery")
        self.points_tracker = UnsavedPointsTracker(self.workspace.document)
        self.model_tracker = UnsavedModelTracker(self.workspace.document)
        self.mouse_press = None

    def close_window(self):
        self.window.force_close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def run_actions(self, action_count, action_weights=ACTION_WEIGHTS):
        action_weights = {getattr(self, name): weight for name, weight in action_weights.items()}
        previous_hook = sys.excepthook
        sys.excepthook = lambda *error: self.record_failure(error[1])
        previous_handler = qInstallMessageHandler(
            lambda _, __, text: IGNORED_QT_MESSAGE in text or self.record_failure(text)
        )
        try:
            for _ in range(action_count):
                dialogs = [
                    dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()
                ]
                if self.mouse_press and not shiboken6.isValid(self.mouse_press[0]):
                    self.mouse_press = None  # swapping cards recreates the splitter handles
                (action,) = self.random.choices(list(action_weights), list(action_weights.values()))
                try:
                    modal = QApplication.activeModalWidget()
                    if modal or (dialogs and self.random.random() < 0.4):
                        self.recent_actions.append(self.respond_to_dialog(modal or dialogs[-1]))
                    else:
                        self.recent_actions.append(f"{action.__name__} {action() or ''}")
                    QApplication.processEvents()
                    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
                    self.check_no_data_loss()
                    is_idle = self.random.random() < 0.2 and self.wait_until_idle()
                    self.check_displayed_values(is_idle=is_idle)
                except Exception as error:
                    self.record_failure(error)
                del self.recent_actions[:-8]
        finally:
            sys.excepthook = previous_hook
            qInstallMessageHandler(previous_handler)

    def record_failure(self, error):
        text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
        self.failures.append(
            f"{text}after {self.recent_actions} with {self.workspace.document.scene.settings}"
        )

    def pick_widget(self, widget_type, parent=None):
        self.remaining_panel_picks -= 1
        use_side_panel = self.remaining_panel_picks > 0 and widget_type not in (
            ThemedPlot,
            QSplitterHandle,
        )
        default_parent = self.window.side_panels if use_side_panel else self.window.centralWidget()
        widgets = (parent or default_parent).findChildren(widget_type)
        candidates = [widget for widget in widgets if widget.isVisible() and widget.isEnabled()]
        return self.random.choice(candidates) if candidates else None

    def pick_position(self, widget):
        canvas = self.canvas
        points = self.workspace.document.scene.points
        if widget is canvas and len(points) and self.random.random() < 0.5:
            return canvas.map_point_to_widget(*self.random.choice(points)).toPoint()
        return QPoint(*(self.random.randint(1, length + 5) for length in widget.size().toTuple()))

    def trigger_action(self):
        action = self.random.choice(
            [
                candidate
                for candidate in self.window.actions()
                if candidate.isEnabled() and candidate.isVisible()
            ]
        )
        if action.text() == "Paste cells":
            QApplication.clipboard().setText(self.random.choice(list(INPUT_FILES.values())))
        # Applying a theme is slow, and `reopen_window` covers Quit.
        if action.text() != "Quit" and ("theme" not in action.text() or self.random.random() < 0.2):
            action.trigger()
        return action.text()

    def click_button(self, parent=None):
        button = self.pick_widget(QAbstractButton, parent)
        if isinstance(button, QToolButton) and (menu := button.menu()):
            menu.aboutToShow.emit()
            menu_item = self.random.choice(
                [action for action in menu.actions() if action.isEnabled()] or [None]
            )
            while menu_item and menu_item.menu():
                menu_item.menu().aboutToShow.emit()
                menu_item = self.random.choice(menu_item.menu().actions())
            if not menu_item:
                return None
            text = menu_item.text()
            menu_item.trigger()
            return text
        if button:
            text = button.text()
            button.click()
            return text

    def select_tab(self):
        if tab_bar := self.pick_widget(QTabBar):
            QTest.mouseClick(tab_bar, Button.LeftButton, pos=self.pick_position(tab_bar))

    def select_option(self, parent=None):
        if (combo_box := self.pick_widget(QComboBox, parent)) and combo_box.count():
            QTest.keyClick(
                combo_box,
                self.random.choice([Key.Key_Down] * 3 + [Key.Key_Up, Key.Key_End, Key.Key_Home]),
            )
            return combo_box.objectName()

    def type_value(self):
        if editor := self.pick_widget(QLineEdit):
            text = self.random.choice(
                FORMULAS if editor.objectName() == "formula" else NUMBER_INPUTS
            )
            text = "300" if editor.parent().objectName() == "size" and text == "1e9" else text
            editor.selectAll()
            QTest.keyClicks(editor, text)
            QTest.keyClick(editor, Key.Key_Return)
            return f"{text} in {editor.parent().objectName()}"

    def type_loss_formula(self):
        if button := self.pick_widget(UserDefinedLossButton):
            button.click()
            editor = self.window.side_panels.loss_panel.formula_editor.line_edit
            QTest.keyClicks(editor, self.random.choice(FORMULAS))
            QTest.keyClick(editor, Key.Key_Return)

    def rotate_boundary(self):
        self.release_mouse()
        hyperplane = self.workspace.playback.frame.hyperplane
        if hyperplane is None or not self.canvas.isVisible():
            return
        handles = LinearBoundary(hyperplane, self.canvas.view_transform).get_handle_positions()
        for handle in handles[:1]:
            viewport = get_mouse_target(self.canvas)
            start = (handle * self.canvas.magnification).toPoint()
            end = start + QPoint(40, 25)
            QTest.mousePress(viewport, Button.LeftButton, pos=start)
            QTest.mouseMove(viewport, end)
            QTest.mouseRelease(viewport, Button.LeftButton, pos=end)

    def pick_target(self):
        widget_type = self.random.choice(
            [None, None, None, ThemedPlot, ThemedPlot, QAbstractSlider, QSplitterHandle]
        )
        return (widget_type and self.pick_widget(widget_type)) or self.canvas

    def press_mouse(self):
        self.release_mouse()
        widget = self.pick_target()
        button = self.random.choice(BUTTONS)
        if isinstance(widget, QAbstractSlider):  # a right click would open a blocking menu
            button = Button.LeftButton
        self.mouse_press = widget, button
        QTest.mousePress(get_mouse_target(widget), button, pos=self.pick_position(widget))
        return widget.objectName()

    def move_mouse(self):
        widget = self.mouse_press[0] if self.mouse_press else self.pick_target()
        position = self.pick_position(widget)
        if self.mouse_press:
            QTest.mouseMove(get_mouse_target(widget), position)
            return
        position = widget.mapTo(self.window, position)
        window_handle = self.window.windowHandle()
        if QRect(QPoint(), window_handle.size()).contains(position):
            QTest.mouseMove(window_handle, position)

    def release_mouse(self):
        if self.mouse_press:
            (widget, button) = self.mouse_press
            self.mouse_press = None
            QTest.mouseRelease(get_mouse_target(widget), button, pos=self.pick_position(widget))

    def scroll_wheel(self):
        widget = self.pick_target()
        position = QPointF(self.pick_position(widget))
        angle_delta = QPoint(0, self.random.choice([-2400, -120, 120, 2400]))
        event = QWheelEvent(
            position,
            position,
            QPoint(),
            angle_delta,
            Button.NoButton,
            Qt.KeyboardModifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(get_mouse_target(widget), event)

    def press_key(self):
        widget = self.pick_target()
        key_code = self.random.choice(KEYS)
        QTest.keyClick(widget, key_code)
        return key_code.name

    def advance_training(self):
        playback = self.workspace.playback
        step_count = self.random.choice([1, 5, 300])
        playback.advance_steps(step_count if playback.is_playing else 0)

    def undo_edit(self):
        self.window.window_actions.undo.trigger()

    def restore_default_layout(self):
        """Leave the modes that hide the settings, which would otherwise be rarely exercised."""
        self.window.lesson_player.exit_lesson()
        self.window.lesson_commands.set_editing(False)
        if self.window.presenter_mode.is_active:
            self.window.presenter_mode.toggle_active()
        self.workspace.view_state.update_options(hidden_cards=())

    def type_lesson_text(self):
        if editor := self.pick_widget(QPlainTextEdit):
            text = self.random.choice(LESSON_TEXTS)
            QTest.keyClicks(editor, text)
            return text

    def open_lesson_panel(self):
        """Open the homework or the lesson editor, and direct the next actions to its panel."""
        if self.random.random() < 0.4:
            self.window.file_commands.open_file(self.directory / "homework.lossx")
        else:
            self.window.lesson_commands.set_editing()
        self.remaining_panel_picks = 25

    def open_file(self):
        path = self.pick_file()
        self.window.file_commands.open_file(path)
        return path.name

    def pick_file(self):
        return self.random.choice(
            sorted(path for path in self.directory.iterdir() if path.is_file())
        )

    def resize_window(self):
        if not self.window.isFullScreen():
            self.window.resize(
                *self.random.choice([(1280, 720), (1024, 768), (960, 540), (1600, 900), (10, 10)])
            )

    def reopen_window(self):
        """Save and reload the scene, then reopen the window, even if tasks are running."""
        self.release_mouse()
        save_scene(
            self.directory / "last.lossx",
            self.workspace.document.get_current_scene(),
            self.workspace.options,
        )
        open_lossx_file(self.directory / "last.lossx")
        has_unsaved_edits = (
            self.points_tracker.unsaved_datasets
            or self.model_tracker.boundary_scene
            or self.model_tracker.loss
        )
        if (
            has_unsaved_edits
            or self.workspace.lesson_draft.is_modified
            or self.workspace.homework_draft.is_modified
        ):
            assert not self.window.close()
            assert self.window.findChild(QMessageBox, "unsaved").isVisible()
        self.close_window()
        assert not list((self.directory / "recovery").glob("*"))
        self.open_window()

    def respond_to_dialog(self, dialog):
        title = dialog.windowTitle()
        if isinstance(dialog, QFileDialog):
            is_save_dialog = dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave
            path = (
                self.directory / f"out{self.random.randrange(10**9)}"
                if is_save_dialog
                else self.pick_file()
            )
            if dialog.fileMode() == QFileDialog.FileMode.Directory:
                path = self.directory
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            should_accept = path.exists() != is_save_dialog and self.random.random() < 0.8
            (dialog.accept if should_accept else dialog.reject)()
            return f"{title} {path.name}"
        if self.random.random() < 0.25:
            dialog.close()
        elif isinstance(dialog, QInputDialog):
            dialog.setTextValue(self.random.choice(["", "Ada", "<b>=1", "007"]))
            dialog.accept()
        else:
            action = self.random.choice([self.select_option, self.click_button])
            return f"{title}: {action(dialog)}"
        return title

    def wait_until_idle(self):
        start_time = time.monotonic()
        self.workspace.playback.advance_steps()
        while busy_runners := find_busy_runners(self.window):
            if self.workspace.playback.timer.isActive():
                break
            assert time.monotonic() < start_time + 60, "background tasks timed out after 60 s"
            if time.monotonic() > start_time + 0.3 and all(map(is_multi_fit_runner, busy_runners)):
                break
            time.sleep(0.001)
            QApplication.processEvents()
        is_training = self.workspace.playback.timer.isActive()
        QApplication.processEvents()
        is_training |= self.workspace.playback.timer.isActive()
        return not is_training and not find_busy_runners(self.window)

    def check_homework_response(self):
        """Assert that edits in a task are stored in the homework, which has its own save prompt."""
        player = self.window.lesson_player
        document = self.workspace.document
        if not (player.is_in_homework and player.current_step.task and player.has_step_dataset):
            return
        response = self.workspace.homework_draft.steps[player.step_index].response
        scene = response.scene if response else player.current_step.scene
        assert scene.data == document.scene.data
        assert scene.settings == document.scene.settings
        if (
            self.model_tracker.boundary_scene
            and self.model_tracker.boundary_scene.document_id is document.scene.document_id
        ):
            assert np.array_equal(
                scene.warm_start_theta, document.get_current_scene().warm_start_theta
            )
            self.model_tracker.boundary_scene = None
        self.points_tracker.unsaved_datasets.discard(document.scene.data)

    def check_no_data_loss(self):
        """Assert that each edit is saved, or has both a save prompt and a recovery file."""
        self.check_homework_response()
        scenes = [unsaved.scene for unsaved in self.workspace.unsaved_changes.get_unsaved_scenes()]
        tracker = self.model_tracker
        if tracker.loss and tracker.loss not in [scene.settings.loss for scene in scenes]:
            assert tracker.loss in [
                scene.settings.loss for scene in load_saved_scenes(self.directory)
            ]
            tracker.loss = None
        if tracker.boundary_scene and tracker.boundary_scene.dataset_id not in [
            scene.dataset_id for scene in scenes
        ]:
            assert any(
                scene.source == tracker.boundary_scene.source
                for scene in load_saved_scenes(self.directory)
            )
            tracker.boundary_scene = None
        prompted_datasets = [scene.data for scene in scenes]
        for data in self.points_tracker.unsaved_datasets - set(prompted_datasets):
            assert serialize_dataset(data) in load_saved_datasets(self.directory)
            self.points_tracker.unsaved_datasets.remove(data)
        modified_draft_count = (
            self.workspace.lesson_draft.is_modified + self.workspace.homework_draft.is_modified
        )
        state = (
            self.window,
            set(self.points_tracker.unsaved_datasets),
            modified_draft_count,
            tracker.loss,
            len(scenes),
        )
        if state != self.last_recovery_state:
            self.last_recovery_state = state
            self.recovery.sync_recovery_files()
            for runner in self.recovery.findChildren(LatestTaskRunner):
                runner.wait_for_tasks()  # blocks, so the spray timer cannot add points
            recovery_datasets = load_saved_datasets(self.directory / "recovery")
            assert all(serialize_dataset(data) in recovery_datasets for data in state[1])
            assert len(recovery_datasets) >= len(prompted_datasets) + modified_draft_count
            if tracker.loss:
                assert tracker.loss in [
                    scene.settings.loss for scene in load_saved_scenes(self.directory / "recovery")
                ]

    @np.errstate(all="ignore")
    def check_displayed_values(self, *, is_idle):
        window = self.window
        scene = self.workspace.document.scene
        theta = self.workspace.playback.frame.theta
        status = window.findChild(QLabel, "statusLine").text()
        assert window.isVisible()
        playback = window.workspace.playback
        is_asynchronous = playback.is_stale or task_runner.has_busy_task_runner(window)
        if is_asynchronous and find_busy_runners(window):
            return
        assert not window.workspace.playback.is_stale
        assert np.isfinite(theta).all()
        if not scene.is_trainable:
            assert "misclassified" not in status
            return
        expected_error_count, ambiguous_count, expected_mean_loss = compute_expected_metrics(
            scene, theta, window.workspace.options.selected_class
        )
        displayed_error_count = int(status.split(": ")[1].split(" of ")[0].replace(",", ""))
        assert f"of {len(scene.data):,} points misclassified" in status
        assert abs(displayed_error_count - expected_error_count) <= ambiguous_count, (
            status,
            expected_error_count,
        )
        shows_losses = not window.workspace.options.shows_gradient_curve
        if shows_losses and not ambiguous_count and 1e-9 < abs(expected_mean_loss) < 1e9:
            expected_prefixes = {
                f"mean {format_fixed_width(expected_mean_loss * (1 + relative_error))}"
                for relative_error in (-1e-6, 0, 1e-6)
            }
            total_text = window.findChild(ThemedPlot, "marginPlot").format_totals()[0]
            assert total_text.startswith(tuple(expected_prefixes)), (total_text, expected_mean_loss)
        card = window.card_splitter.cards["tabs"]
        tab = card.view_spec.name
        page = card.views[card.view_spec.name]
        is_idle &= card.isVisible()
        if is_idle and tab == "compare":
            table = page.findChild(ThemedPlot).statistics.result
            assert table.error_counts[table.losses.index(scene.loss)] == displayed_error_count
        elif (
            is_idle
            and tab == "metrics"
            and scene.test_data is None
            and not window.workspace.options.threshold
        ):
            confusion = page.statistics.result[1].confusion_matrix
            assert (
                abs(confusion.sum() - confusion.trace() - displayed_error_count) <= ambiguous_count
            )
        elif is_idle and tab == "step" and window.workspace.playback.run.reference_solution:
            assert page.worked_step.result.frame.theta is theta


def is_multi_fit_runner(runner):
    """Return whether `runner` computes resampled fits or a regularization path, which are slow."""
    return isinstance(runner.parent(), task_runner.AsyncValue) and runner._executor not in (
        task_runner.EVALUATION_EXECUTOR,
        task_runner.SOLVER_EXECUTOR,
    )


def compute_expected_metrics(scene, theta, selected_class):
    """Return the error count, the count of margins within round-off of 0, and the mean loss."""
    classes = list(scene.model.classes)
    loss = scene.loss
    features = scene.model.feature_map(scene.scaler.transform(scene.points).T, scene.settings.bias)
    for unit_count in scene.settings.layer_sizes if scene.settings.is_network else ():
        layer_weights, theta = np.split(theta, [unit_count * len(features)])
        preactivations = layer_weights.reshape(unit_count, -1) @ features
        activations = (
            np.tanh(preactivations)
            if scene.settings.activation == "tanh"
            else np.maximum(preactivations, 0)
        )
        features = np.vstack([activations, features[-1]])
    coefficients = theta.reshape(-1, len(features))
    scores = coefficients @ features
    scores = np.vstack([-scores / 2, scores / 2]) if len(coefficients) == 1 else scores
    true_class_mask = np.array(classes)[:, None] == scene.data.labels
    pairwise_margins = (scores * true_class_mask).sum(axis=0) - scores
    margins = np.where(true_class_mask, np.inf, pairwise_margins).min(axis=0)
    if loss.strategy.uses_logsumexp:
        losses = np.logaddexp.reduce(-pairwise_margins, axis=0)
        negative_log_probabilities = losses + pairwise_margins  # −ln p, of each class
        if loss.name == "brier":
            losses = ((np.exp(-negative_log_probabilities) - true_class_mask) ** 2).sum(axis=0) / 2
        elif loss.name == "label-smoothing":
            losses = losses + scene.settings.smoothing * (
                negative_log_probabilities.mean(axis=0) - losses
            )
    elif loss.strategy.sums_pairwise_losses:
        losses = (np.maximum(0, 1 - pairwise_margins) * ~true_class_mask).sum(axis=0)
    elif loss.strategy.is_joint or len(coefficients) == 1:
        losses = loss.compute_value(margins)
    else:
        class_index = classes.index(selected_class) if selected_class in classes else 0
        losses = loss.compute_value(np.where(true_class_mask, scores, -scores)[class_index])
    ambiguous_mask = np.abs(margins) <= 1e-11 * (np.abs(coefficients) @ np.abs(features)).max(
        axis=0
    )
    expected_mean_loss = np.average(
        losses, weights=scene.compute_class_weights()[scene.data.labels]
    )
    return np.count_nonzero(margins <= 0), np.count_nonzero(ambiguous_mask), expected_mean_loss


def run_random_user(action_count, seed, *, force_large_dataset_paths=False):
    """Run `action_count` random actions and return the failure messages."""
    with (
        TemporaryDirectory() as directory,
        warnings.catch_warnings(),
        MonkeyPatch.context() as monkeypatch,
    ):
        if force_large_dataset_paths:
            for module, threshold_name in LARGE_DATASET_THRESHOLDS:
                monkeypatch.setattr(module, threshold_name, -1)
        warnings.simplefilter("error", RuntimeWarning)
        user = RandomUser(seed, Path(directory))
        user.run_actions(action_count)
        user.release_mouse()
        user.close_window()
        apply_theme("light")
    return user.failures


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    QStandardPaths.setTestModeEnabled(True)
    get_or_create_application()
    seed = int(sys.argv[2]) if sys.argv[2:] else 0
    failures = run_random_user(
        int(sys.argv[1]), seed, force_large_dataset_paths="large" in sys.argv
    )
    # Keep the first of the failures that differ only in their numbers.
    unique_failures = {}
    for failure in reversed(failures):
        message = failure.split("after [")[0]
        signature = re.sub(r"[\d.]+", "", message)[-200:]
        unique_failures[signature] = failure
    summary = f"{len(failures)} failures, {len(unique_failures)} distinct"
    print(*unique_failures.values(), summary, sep="\n\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
