"""Elision of text at sentence or word boundaries."""

import re
from collections.abc import Callable
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QEnterEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel

from lossexplorer.ui.widgets.controls import format_tooltip
from lossexplorer.ui.widgets.properties import set_properties

ELLIPSIS = " …"


def find_fitting_length(text: str, fits: Callable[[str], bool]) -> int:
    """Return the length of the longest prefix of `text` that `fits` accepts.

    Try the whole text, then whole sentences plus an ellipsis, then whole words plus an ellipsis.
    """
    if fits(text):
        return len(text)
    sentence_ends = [match.start() for match in re.finditer(r"(?<=\.) ", text)]
    word_ends = [match.start() for match in re.finditer(" ", text)]
    for end in sentence_ends[::-1] + word_ends[::-1]:
        if fits(text[:end] + ELLIPSIS):
            return end
    return 0


def truncate_text(text: str, length: int) -> str:
    return text[:length] + ELLIPSIS if length < len(text) else text


class ElidedLabel(QLabel):
    """A single-line label that elides its text to fit. The tooltip has the full text."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        set_properties(self, objectName="note", minimumWidth=20)

    def get_visible_text(self) -> str:
        text = self.text()
        measure_width = self.fontMetrics().horizontalAdvance
        return truncate_text(
            text,
            find_fitting_length(text, lambda candidate: measure_width(candidate) <= self.width()),
        )

    @override
    def enterEvent(self, event: QEnterEvent) -> None:
        self.setToolTip(format_tooltip(self.text()))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, self.get_visible_text())
