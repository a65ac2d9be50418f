"""Reporting and logging of unhandled exceptions."""

import re
import sys
import threading

import pytest
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox

from lossexplorer.ui.shell.error_reporter import ErrorReporter


@pytest.fixture
def log_path(user, monkeypatch, tmp_path):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    reporter = ErrorReporter(user.window)
    reporter.log_path = tmp_path / "logs" / "errors.log"
    user.window.window_actions.about_to_trigger.connect(reporter.clear_reported_errors)
    return reporter.log_path


def raise_error(*_):
    raise ZeroDivisionError("<b>on purpose")


def count_error_dialogs(user, *callbacks):
    """Run `callbacks` in an event loop, then dismiss and count the error dialogs."""
    loop = QEventLoop()
    for callback in callbacks:
        QTimer.singleShot(0, callback)
    # The nested timer quits only after the pending events are processed.
    QTimer.singleShot(80, lambda: QTimer.singleShot(0, loop.quit))
    loop.exec()
    message_boxes = [box for box in user.window.findChildren(QMessageBox) if box.isVisible()]
    for _ in message_boxes:
        user.click_button("Copy details")
    return len(message_boxes)


def test_paint_error_is_shown_and_logged_once(user, log_path, monkeypatch):
    points = user.scene.points
    monkeypatch.setattr(user.find_plot("margins"), "format_totals", raise_error)
    repaint = user.find_plot("margins").request_repaint
    assert [count_error_dialogs(user, repaint) for _ in range(3)] == [1, 0, 0]
    assert len(re.findall("ZeroDivisionError: .*<b>on purpose", log_path.read_text("utf-8"))) == 1
    assert "on purpose" in QGuiApplication.clipboard().text()
    assert user.window.isVisible()
    assert user.scene.points is points
    monkeypatch.undo()


def test_step_error_stops_playback_until_next_edit(user, log_path, monkeypatch):
    user.click_button("Restart")
    monkeypatch.setattr(user.playback.run, "try_compute_next_frame", raise_error)
    assert [count_error_dialogs(user) for _ in range(2)] == [1, 0]
    user.click((3, -3))
    user.run_until_idle()
    assert user.status_text.startswith("Done")


def test_failing_command_is_reported_on_every_trigger(user, log_path):
    action = user.window.window_actions.create_action("Fail", raise_error)
    assert [count_error_dialogs(user, action.trigger) for _ in range(2)] == [1, 1]


def test_error_is_shown_when_log_is_unwritable(user, log_path):
    log_path.parent.write_text("a file at the log directory path")
    assert count_error_dialogs(user, threading.Thread(target=raise_error).start) == 1
    assert "could not be written" in QGuiApplication.clipboard().text()
