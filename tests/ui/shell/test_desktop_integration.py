"""Platform integration: touch input, file dialogs, shortcuts, file associations and fonts."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import shiboken6
from PySide6.QtCore import QEvent, QPoint, QPointF, QSettings, QStandardPaths, Qt
from PySide6.QtGui import (
    QFileOpenEvent,
    QImage,
    QNativeGestureEvent,
    QPointingDevice,
    QTabletEvent,
    QWheelEvent,
)
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QTextBrowser,
)

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import OpenResult
from lossexplorer.io.scene_file import save_scene
from lossexplorer.ui.shell.actions import parse_shortcuts
from lossexplorer.ui.shell.launch import run_window
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.state.task_runner import LatestTaskRunner

Button = Qt.MouseButton
NO_MODIFIERS = Qt.KeyboardModifier.NoModifier


@pytest.fixture(scope="module")
def touch_device(qapp):
    return QTest.createTouchDevice()


def send_touch_gesture(user, touch_device, *paths):
    """Press one finger per path in order, then move each along its data coordinates."""
    viewport = user.canvas.viewport()
    pixels = [[*map(user.to_pixel, path)] for path in paths]

    sequence = QTest.touchEvent(viewport, touch_device, False)
    for finger, path in enumerate(pixels):
        for pressed_finger in range(finger):
            sequence.stationary(pressed_finger)
        sequence.press(finger, path[0], viewport).commit()
    phases = [(sequence.move, index) for index in range(1, len(paths[0]))]
    phases.append((sequence.release, -1))
    for add_touch_event, position_index in phases:
        for finger, path in enumerate(pixels):
            add_touch_event(finger, path[position_index], viewport)
        sequence.commit()


def test_touch_adds_point_and_drags_point_within_hit_radius(user, touch_device):
    send_touch_gesture(user, touch_device, [(3, -3)])
    assert len(user.scene.data) == 61
    assert user.scene.points[-1] == pytest.approx((3, -3), abs=0.03)
    send_touch_gesture(user, touch_device, [(3.2, -3), (2, -3), (1.2, -3.5)])
    assert len(user.scene.data) == 61
    assert user.scene.points[-1] == pytest.approx((1, -3.5), abs=0.03)


def test_two_finger_gesture_keeps_data_anchors_and_adds_no_point(user, touch_device):
    paths = [(-1, 0), (-1.5, 1), (-1, 2)], [(1, 0), (2, 1), (3, 2)]
    end_pixels = [user.to_pixel(path[-1]) for path in paths]
    send_touch_gesture(user, touch_device, *paths)
    anchors = [user.map_to_data("data", end) for end in end_pixels]
    assert np.array(anchors) == pytest.approx(np.array([(-1, 0), (1, 0)]), abs=0.04)
    assert len(user.scene.data) == 60


def test_stylus_adds_and_drags_point(user):
    for event_type, position, button, pressed_buttons in (
        (QEvent.Type.TabletPress, (-3, -3.2), Button.LeftButton, Button.LeftButton),
        (QEvent.Type.TabletMove, (2, -3.5), Button.NoButton, Button.LeftButton),
        (QEvent.Type.TabletRelease, (2, -3.5), Button.LeftButton, Button.NoButton),
    ):
        pixel = QPointF(user.to_pixel(position))
        pen = QPointingDevice.primaryPointingDevice()
        event = QTabletEvent(
            event_type, pen, pixel, pixel, 1, 0, 0, 0, 0, 0, NO_MODIFIERS, button, pressed_buttons
        )
        QApplication.sendEvent(user.canvas.viewport(), event)
    assert len(user.scene.data) == 61
    assert user.scene.points[-1] == pytest.approx((2, -3.5), abs=0.03)


@pytest.mark.parametrize("view", ["data", "margins"])
def test_trackpad_pinch_zooms_and_scroll_pans(user, view):
    viewport = user.find_plot(view).viewport()
    pixel = user.map_to_pixel(view, 1, 1)
    width = np.ptp(user.get_view_range(view)[:2])
    trackpad = QPointingDevice.primaryPointingDevice()
    zoom_gesture = Qt.NativeGestureType.ZoomNativeGesture
    QApplication.sendEvent(
        viewport,
        QNativeGestureEvent(zoom_gesture, trackpad, 2, pixel, pixel, pixel, 0.25, QPointF()),
    )
    assert np.ptp(user.get_view_range(view)[:2]) == pytest.approx(width / 1.25)
    assert user.map_to_data(view, pixel) == pytest.approx((1, 1))
    scroll_delta = QPoint(30, -20)
    phase = Qt.ScrollPhase.ScrollUpdate
    QApplication.sendEvent(
        viewport,
        QWheelEvent(
            pixel, pixel, scroll_delta, scroll_delta, Button.NoButton, NO_MODIFIERS, phase, False
        ),
    )
    assert user.map_to_data(view, pixel + QPointF(scroll_delta)) == pytest.approx((1, 1))


def test_file_dialog_defaults_to_documents_then_last_directory(user, tmp_path, monkeypatch):
    for name in ("app", "Documents", "course"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "app")
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _: str(tmp_path / "Documents"))
    for command, expected_directory in (
        ("Save as…", "Documents"),
        ("Export the points…", "course"),
    ):
        user.trigger_action(command)
        (dialog,) = [
            dialog for dialog in user.window.findChildren(QFileDialog) if dialog.isVisible()
        ]
        assert (tmp_path / expected_directory).samefile(dialog.directory().absolutePath())
        user.submit_file_dialog(tmp_path / "course" / "mine")


def test_presenter_help_and_clear_shortcuts_need_no_fn_key(user):
    user.press_keys("Ctrl+Backspace")
    assert len(user.scene.data) == 0
    user.press_keys("Ctrl+Shift+P")
    assert user.window.presenter_mode.is_active
    user.press_keys("Ctrl+/")
    assert "Presenter mode" in user.window.findChild(QTextBrowser).toPlainText()
    assert parse_shortcuts("F5; Ctrl+Shift+P", is_macos=True)[0].toString() == "Ctrl+Shift+P"


def test_macos_file_open_event_loads_file(qapp, monkeypatch, tmp_path, make_scene):
    path = tmp_path / "a.lossx"
    save_scene(path, make_scene(loss="hinge"), ViewOptions())
    losses = []

    def send_file_open_event():
        (window,) = [widget for widget in qapp.topLevelWidgets() if isinstance(widget, MainWindow)]
        qapp.sendEvent(qapp, QFileOpenEvent(str(path)))
        for runner in window.findChildren(LatestTaskRunner):
            runner.wait_for_tasks()
        qapp.processEvents()
        losses.append(window.workspace.document.scene.loss.name)
        window.force_close()
        shiboken6.delete(window)

    monkeypatch.setattr(type(qapp), "exec", staticmethod(send_file_open_event))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    run_window(OpenResult(make_scene()))
    QSettings().clear()
    assert losses == ["hinge"]


@pytest.mark.skipif(sys.platform != "win32", reason="requires the Windows registry")
def test_windows_file_association_is_registered_on_request(open_app, monkeypatch):
    import winreg

    from lossexplorer.ui.shell import file_association

    registry_root = r"Software\LossExplorerTest"
    monkeypatch.setattr(file_association, "CLASSES_KEY", registry_root)
    user = open_app()
    user.trigger_action("Open .lossx files with a double click")
    program_id = winreg.QueryValue(winreg.HKEY_CURRENT_USER, rf"{registry_root}\.lossx")
    command = winreg.QueryValue(
        winreg.HKEY_CURRENT_USER, rf"{registry_root}\{program_id}\shell\open\command"
    )
    assert command.endswith('pythonw.exe" -P -m lossexplorer --no-console "%1"')
    user.trigger_action("Open .lossx files with a double click")
    winreg.DeleteKey(winreg.HKEY_CURRENT_USER, registry_root)  # Fails if subkeys remain.


LIST_FONTS_SCRIPT = """
from PySide6.QtWidgets import QMessageBox, QToolTip, QWidget
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.widgets.theme import apply_theme, defer_stylesheet
with defer_stylesheet(get_or_create_application()):
    window = MainWindow(create_default_scene())
for theme in ("dark", "light"):
    QMessageBox(window).ensurePolished()
    window.ensurePolished()
    print(*{widget.font().family() for widget in (*window.findChildren(QWidget), QToolTip)})
    apply_theme(theme)
window.force_close()
"""


def test_menus_dialogs_and_tooltips_use_application_font(monkeypatch):
    if sys.platform != "linux":  # The offscreen platform defines no menu fonts.
        monkeypatch.delenv("QT_QPA_PLATFORM")
    families = subprocess.check_output([sys.executable, "-c", LIST_FONTS_SCRIPT], text=True)
    assert families.split() == ["Inter", "Inter"]


RENDER_NAMES_SCRIPT = """
import lossexplorer
from lossexplorer.cli import main
for number, name in enumerate("\\u732b\\u72d7"):  # cat and dog
    table = f"{number}/pets.csv"
    with open(table, "w", encoding="utf-8") as file:
        file.write(f"a,b,class\\n1,2,A{name}\\n3,5,B\\n4,4,B")
    %s
"""


@pytest.mark.skipif(sys.platform == "linux", reason="Linux may have no Chinese font")
@pytest.mark.parametrize(
    "draw_statement",
    [
        "main(['render', table, '--view', 'data', '-o', f'{number}/pets.png'])",
        "lossexplorer.fit(table).figure('data').save(f'{number}/pets.png')",
    ],
)
def test_headless_render_draws_distinct_chinese_glyphs(tmp_path, draw_statement):
    directories = [tmp_path / "0", tmp_path / "1"]
    for directory in directories:
        directory.mkdir()
    subprocess.run(
        [sys.executable, "-c", RENDER_NAMES_SCRIPT % draw_statement], cwd=tmp_path, check=True
    )
    cat_image, dog_image = (QImage(str(directory / "pets.png")) for directory in directories)
    assert cat_image != dog_image
