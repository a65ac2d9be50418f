"""A widget that draws equations with bracketed matrices, wrapped to a viewport."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, override

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF
from PySide6.QtGui import QFontMetricsF, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from lossexplorer.text.worked_step import EquationToken, Matrix
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.theme import get_theme

PADDING_PX = 3
# These three are in units of the line height.
COLUMN_SPACING = 0.6
BRACKET_WIDTH = 0.5
PARAGRAPH_SPACING = 0.2
INVERSE_SUFFIX = "⁻¹"
TEXT_WIDTH_CACHE_SIZE = 1024


class TokenBox(NamedTuple):
    """A measured token. Text has one cell and no brackets."""

    token: EquationToken
    column_widths: list[float]
    width: float
    height: float


class EquationsWidget(QWidget):
    """Uses the stylesheet's font, and sets its minimum size so that a scroll area can scroll it."""

    def __init__(self, viewport: QWidget) -> None:
        super().__init__()
        self._viewport = viewport
        self._paragraphs: list[Sequence[EquationToken]] = []
        self.positioned_boxes: list[tuple[TokenBox, QRectF]] = []
        self._update_metrics()
        self.setObjectName("workings")
        viewport.installEventFilter(self)

    def set_content(
        self, description: str, equations: list[list[EquationToken]], note: str = ""
    ) -> None:
        self._paragraphs = [_split_words(description), *equations, _split_words(note)]
        texts = ("".join(map(_format_accessible_text, tokens)) for tokens in self._paragraphs)
        self.setAccessibleName("\n".join(texts))
        self._update_layout()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_layout()
        return False

    @override
    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._update_metrics()
            self._update_layout()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        theme = get_theme()
        with QPainter(self) as painter:
            painter.setPen(get_pen(theme.border))
            painter.drawLine(0, 0, self.width(), 0)
            painter.setPen(get_pen(theme.text))
            for box, rect in self.positioned_boxes:
                if not rect.intersects(event.rect()):
                    continue
                if isinstance(box.token, Matrix):
                    self._draw_matrix(painter, box.token, box.column_widths, rect)
                else:
                    painter.drawText(QPointF(rect.left(), rect.top() + self._ascent), box.token)

    def _update_metrics(self) -> None:
        metrics = QFontMetricsF(self.font())
        self._line_height = math.ceil(metrics.height())
        self._ascent = metrics.ascent()
        self._measure_width = lru_cache(TEXT_WIDTH_CACHE_SIZE)(metrics.horizontalAdvance)

    def _measure_token(self, token: EquationToken) -> TokenBox:
        if isinstance(token, str):
            return TokenBox(token, [], self._measure_width(token), self._line_height)
        widths = [max(map(self._measure_width, cells)) for cells in zip(*token.rows, strict=True)]
        spacing = (COLUMN_SPACING * (len(widths) - 1) + 2 * BRACKET_WIDTH) * self._line_height
        return TokenBox(token, widths, sum(widths) + spacing, len(token.rows) * self._line_height)

    def _update_layout(self) -> None:
        paragraphs = [list(map(self._measure_token, tokens)) for tokens in self._paragraphs]
        groups_by_paragraph = [_group_unbreakable_boxes(boxes) for boxes in paragraphs]
        min_width = max(
            (_sum_widths(group) for groups in groups_by_paragraph for group in groups), default=0
        )
        available_width = self._viewport.width() - 2 * PADDING_PX
        self.positioned_boxes = []
        top = float(PADDING_PX)
        for groups in groups_by_paragraph:
            for line in _wrap_groups(groups, available_width):
                line_height = max(box.height for box in line)
                left = float(PADDING_PX)
                for box in line:
                    # An exponent is aligned with the top of the matrix that it follows.
                    offset = 0 if _is_exponent(box) else (line_height - box.height) / 2
                    rect = QRectF(left, top + offset, box.width, box.height)
                    self.positioned_boxes.append((box, rect))
                    left += box.width
                top += line_height + round(PARAGRAPH_SPACING * self._line_height)
        self.setMinimumSize(math.ceil(min_width) + 2 * PADDING_PX, math.ceil(top))
        self.update()

    def _draw_matrix(
        self, painter: QPainter, matrix: Matrix, column_widths: list[float], rect: QRectF
    ) -> None:
        bracket_width = BRACKET_WIDTH * self._line_height
        for row_index, row in enumerate(matrix.rows):
            baseline = rect.top() + row_index * self._line_height + self._ascent
            right = rect.left() + bracket_width
            for cell, column_width in zip(row, column_widths, strict=True):
                right += column_width
                painter.drawText(QPointF(right - self._measure_width(cell), baseline), cell)
                right += COLUMN_SPACING * self._line_height
        top = rect.top()
        bottom = rect.bottom() - 1
        for edge, direction in ((rect.left(), 1), (rect.right(), -1)):
            stem_x = edge + direction * bracket_width / 3
            tip_x = edge + direction * bracket_width * 0.8
            corners = ((tip_x, top), (stem_x, top), (stem_x, bottom), (tip_x, bottom))
            painter.drawPolyline([QPointF(x, y) for x, y in corners])


def _split_words(text: str) -> list[str]:
    return re.findall(r"\S+ ?", text)


def _format_accessible_text(token: EquationToken) -> str:
    if isinstance(token, str):
        return token
    return "[" + "; ".join(", ".join(row) for row in token.rows) + "]"


def _is_exponent(box: TokenBox) -> bool:
    return isinstance(box.token, str) and box.token.startswith(INVERSE_SUFFIX)


def _sum_widths(boxes: list[TokenBox]) -> float:
    return sum(box.width for box in boxes)


def _group_unbreakable_boxes(boxes: list[TokenBox]) -> list[list[TokenBox]]:
    """Group `boxes` so that a line can break only after a space."""
    groups: list[list[TokenBox]] = []
    can_break = True
    for box in boxes:
        if can_break:
            groups.append([])
        groups[-1].append(box)
        can_break = isinstance(box.token, str) and box.token.endswith(" ")
    return groups


def _wrap_groups(groups: list[list[TokenBox]], width: float) -> Iterator[list[TokenBox]]:
    line: list[TokenBox] = []
    for group in groups:
        if line and _sum_widths(line) + _sum_widths(group) > width:
            yield line
            line = []
        line += group
    if line:
        yield line
