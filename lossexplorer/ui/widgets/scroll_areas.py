"""Factories for scroll areas."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QSizePolicy, QWidget

from lossexplorer.ui.widgets.properties import set_properties


def make_scroll_area(body: QWidget) -> QScrollArea:
    area = set_properties(QScrollArea(widgetResizable=True), focusPolicy=Qt.FocusPolicy.NoFocus)
    area.setWidget(body)
    return area


def make_vertical_scroll_area(layout: QLayout) -> QScrollArea:
    """Return a scroll area for `layout` that scrolls only vertically."""
    body = set_properties(QWidget(), objectName="scrolled")
    body.setLayout(layout)
    body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    area = make_scroll_area(body)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area
