"""Saving, opening, dropping and recovering scene files."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMenu, QMessageBox

from lossexplorer.io.loading import TableOptions, open_lossx_file, open_source
from lossexplorer.ui.shell.recovery import RecoveryManager
from lossexplorer.ui.shell.tables.columns_dialog import ColumnsDialog

# Starts a drag and runs the event loop without releasing the mouse button.
UNFINISHED_DRAG_SCRIPT = """
import sys, pathlib
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.recovery import RecoveryManager
from lossexplorer.ui.shell.main_window import MainWindow
app = get_or_create_application()
window = MainWindow(create_default_scene("empty"))
RecoveryManager(window, window.workspace, pathlib.Path(sys.argv[1]))
window.show()
plot = window.findChild(ThemedPlot, "dataCanvas")
canvas = plot.viewport()
QTest.mouseClick(canvas, Qt.RightButton, pos=plot.map_point_to_widget(-2, 1).toPoint())
QTest.mousePress(canvas, Qt.LeftButton, pos=plot.map_point_to_widget(1, 1).toPoint())
QTest.mouseMove(canvas, plot.map_point_to_widget(3, -2).toPoint())
app.exec()
"""


def submit_file_name(user, path):
    dialog = next(dialog for dialog in user.window.findChildren(QFileDialog) if dialog.isVisible())
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    user.window.activateWindow()
    user.run_until_idle()


def find_message_boxes(user):
    return [
        message_box
        for message_box in user.window.findChildren(QMessageBox)
        if message_box.isVisible()
    ]


def test_save_clears_modified_flag_and_open_restores_state(user, open_app, tmp_path):
    user.click_button("Hinge")
    assert not user.window.isWindowModified()
    user.click((3, -3))
    user.click_button("chord")
    user.click_button("Pause")
    assert user.window.isWindowModified()
    user.press_keys("Ctrl+S")
    submit_file_name(user, tmp_path / "mine.v2")
    assert not user.window.isWindowModified()
    second_user = open_app("moons")
    recent_menu = next(
        menu for menu in second_user.window.findChildren(QMenu) if menu.title() == "Open recent"
    )
    recent_menu.aboutToShow.emit()
    assert [action.text() for action in recent_menu.actions()] == [
        f"mine.v2.lossx  –  {tmp_path.name}"
    ]
    recent_menu.actions()[0].trigger()
    second_user.run_until_idle()
    assert second_user.status_text.split(".")[0] == user.status_text.split(".")[0]
    assert second_user.frame.evaluation.value == user.frame.evaluation.value
    assert second_user.window.workspace.options == user.workspace.options
    assert np.array_equal(second_user.frame.theta, user.frame.theta)


def test_undo_restores_save_path(user, tmp_path):
    first_path = tmp_path / "first.lossx"
    user.window.file_commands.save_scene_to(first_path)
    user.run_until_idle()
    user.select_option("dataset", "five")
    second_path = tmp_path / "second.lossx"
    user.window.file_commands.save_scene_to(second_path)
    user.run_until_idle()
    user.press_keys("Ctrl+Z")
    user.click((3, -3))
    user.press_keys("Ctrl+S")
    user.run_until_idle()
    assert [len(open_lossx_file(path).scene.data) for path in (first_path, second_path)] == [
        61,
        100,
    ]


@pytest.mark.parametrize(
    ("answer", "should_close"), [("Cancel", False), ("Don’t save", True), ("Save", True)]
)
def test_close_prompts_for_unsaved_points(user, tmp_path, answer, should_close):
    user.click((3, -3))
    user.window.close()
    user.click_button(answer)
    if answer == "Save":
        assert user.window.isVisible()
        submit_file_name(user, tmp_path / "kept.lossx")
        assert len(open_lossx_file(tmp_path / "kept.lossx").scene.data) == 61
    assert user.window.isVisible() != should_close


def test_failed_save_shows_error_and_keeps_modified_flag(user, tmp_path):
    user.click((3, -3))
    user.window.file_commands.save_scene_to(
        tmp_path / "no such folder" / "a.lossx", on_saved=user.window.force_close
    )
    user.run_until_idle()
    assert "could not be saved" in find_message_boxes(user)[0].text()
    assert user.window.isVisible()
    assert user.window.isWindowModified()


def test_drop_opens_valid_file_and_rejects_corrupt_file(user, tmp_path):
    def drop_file(path):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path)])
        event_arguments = (
            Qt.DropAction.CopyAction,
            mime_data,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
        QApplication.sendEvent(user.window, QDragEnterEvent(QPointF(500, 300), *event_arguments))
        QApplication.sendEvent(user.window, QDropEvent(QPointF(500, 300), *event_arguments))
        user.run_until_idle()

    table_path = tmp_path / "a.csv"
    table_path.write_text("a,b,class\n1,2,x\n3,5,y\n4,4,y")
    corrupt_path = tmp_path / "b.lossx"
    corrupt_path.write_text('{"format": "lossexplorer", "vers')
    drop_file(table_path)
    scene = user.scene
    drop_file(corrupt_path)
    assert len(scene.data) == 3
    assert user.scene is scene
    assert "damaged" in find_message_boxes(user)[0].text()


def test_recovery_is_offered_only_after_process_exits(user, tmp_path):
    recovery = RecoveryManager(user.window, user.workspace, tmp_path)
    with subprocess.Popen(
        [sys.executable, "-c", UNFINISHED_DRAG_SCRIPT, tmp_path], env=os.environ
    ) as child:
        deadline = time.monotonic() + 30
        while not list(tmp_path.glob("*.lossx")) and time.monotonic() < deadline:
            time.sleep(0.05)
        recovery.offer_recovery()
        child.kill()
    assert not find_message_boxes(user)
    recovery.offer_recovery()
    user.click_button("Recover")
    user.run_until_idle()
    assert user.scene.points == pytest.approx(np.array([(-2, 1), (3, -2)]), abs=0.03)
    assert user.window.isWindowModified()
    assert len(list(tmp_path.glob("*.lossx"))) == 1
    user.window.force_close()
    assert not list(tmp_path.iterdir())


def test_cli_table_supports_column_selection(open_app, make_scene, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("a,b,c,class\n1,2,7,x\n3,5,8,y\n4,4,1,y")
    open_result = open_source(str(path), make_scene(), TableOptions())
    user = open_app(scene=open_result.scene)
    user.window.file_commands.apply_open_result(open_result)
    user.press_keys("Ctrl+T")
    user.run_until_idle()
    assert user.window.findChild(ColumnsDialog).isVisible()


def test_close_prompts_for_points_replaced_by_other_dataset(user):
    user.click((3, -3))
    user.select_option("dataset", "moons")
    user.window.close()
    assert len(find_message_boxes(user)) == 1
    assert len(user.scene.data) == 61
