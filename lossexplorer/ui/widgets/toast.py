"""A transient notification in a corner of the window."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLabel, QWidget

from lossexplorer.ui.widgets.controls import make_label

MAX_WIDTH_PX = 430
RIGHT_OFFSET_PX = 22
BOTTOM_OFFSET_PX = 130
BASE_DURATION_MS = 1500
DURATION_PER_CHARACTER_MS = 60


def show_toast(window: QWidget, text: str) -> None:
    """Replace any visible toast with `text`. An empty `text` only hides it."""
    for previous_toast in window.findChildren(QLabel, "notice"):
        previous_toast.hide()
    if text:
        toast = make_label(text, "notice", word_wrap=True)
        toast.setParent(window)
        toast.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        toast.ensurePolished()
        width = min(MAX_WIDTH_PX, toast.fontMetrics().size(0, text).width() + 30)
        height = toast.heightForWidth(width)
        toast.resize(width, height)
        toast.move(
            window.width() - RIGHT_OFFSET_PX - width, window.height() - BOTTOM_OFFSET_PX - height
        )
        toast.show()
        QTimer.singleShot(
            BASE_DURATION_MS + DURATION_PER_CHARACTER_MS * len(text), toast, toast.deleteLater
        )
