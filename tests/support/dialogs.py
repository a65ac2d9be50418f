"""Operate the export dialogs."""

import time

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QPushButton

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"
TIMEOUT_SECONDS = 30


def click_dialog_button(dialog, text):
    (button,) = [child for child in dialog.findChildren(QPushButton) if child.text() == text]
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.002)


def submit_save_dialog(window, path):
    wait_until(lambda: any(dialog.isVisible() for dialog in window.findChildren(QFileDialog)))
    dialog = window.findChildren(QFileDialog)[-1]
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
