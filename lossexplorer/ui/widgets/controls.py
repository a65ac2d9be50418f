"""Factories for the layouts, labels, buttons and menus that several panels use."""

import html
from collections.abc import Callable, Iterable
from typing import override

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QPainter,
    QPaintEvent,
    QPolygonF,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from lossexplorer.ui.widgets.drawing import draw_text, get_pen
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, get_theme

type Margins = tuple[int, int, int, int]  # left, top, right, bottom, in pixels
STRETCH = None


def make_row(
    *items: QWidget | QLayout | None, margins: Margins = (0, 0, 0, 0), spacing: int = 4
) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, margins, spacing)


def make_column(
    *items: QWidget | QLayout | None, margins: Margins = (0, 0, 0, 0), spacing: int = 4
) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, margins, spacing)


def _populate_layout(
    layout: QBoxLayout, items: Iterable[QWidget | QLayout | None], margins: Margins, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        elif item:
            layout.addWidget(item)
    return layout


def make_label(text: str = "", object_name: str = "", *, word_wrap: bool = False) -> QLabel:
    """Return a label that never interprets `text` as markup."""
    return set_properties(
        QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=word_wrap), objectName=object_name
    )


class WrappedLabel(QLabel):
    """A word-wrapped label whose minimum height fits its text.

    `QFormLayout` can allocate too little height to a plain word-wrapped label.
    """

    def __init__(self, object_name: str) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setObjectName(object_name)

    @override
    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(text)
            self._update_minimum_height()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._update_minimum_height()

    def _update_minimum_height(self) -> None:
        self.setMinimumHeight(0)  # `heightForWidth` never returns less than the minimum.
        self.setMinimumHeight(max(self.heightForWidth(self.width()), 0))


def format_tooltip(text: str) -> str:
    """Return `text` as escaped rich text, so that Qt wraps it and ignores any markup in it."""
    return f"<span>{html.escape(text)}</span>"


def make_action_button(action: QAction, object_name: str = "") -> QToolButton:
    button = set_properties(
        QToolButton(), objectName=object_name, focusPolicy=Qt.FocusPolicy.TabFocus
    )
    button.setDefaultAction(action)
    return button


def make_small_button(text: str, tooltip: str, on_click: Callable[[], object]) -> QToolButton:
    button = set_properties(
        QToolButton(),
        toolTip=format_tooltip(tooltip),
        objectName="small",
        focusPolicy=Qt.FocusPolicy.TabFocus,
    )
    button.setText(text)
    button.clicked.connect(lambda: on_click())
    return button


def make_menu_button(
    text: str, tooltip: str, menu_source: QMenu | Callable[[QMenu], None]
) -> QToolButton:
    """Return a button with a popup menu.

    `menu_source` is the menu, or a callback that populates it each time it opens.
    """
    button = make_small_button(text, tooltip, lambda: None)
    button.setMenu(
        menu_source
        if isinstance(menu_source, QMenu)
        else make_dynamic_menu(text, button, menu_source)
    )
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def make_dynamic_menu(title: str, parent: QWidget, populate: Callable[[QMenu], None]) -> QMenu:
    """Return a menu that is cleared and passed to `populate` each time it opens."""
    menu = QMenu(title, parent)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: populate(menu))
    return menu


class WindowBoundedMenu(QMenu):
    """A submenu that opens to the left at the window's edge. Qt does so only at the screen's."""

    def __init__(self, title: str, menu: QMenu, window: QWidget) -> None:
        super().__init__(title, menu)
        self._parent_menu = menu
        self._window = window

    @override
    def showEvent(self, event: QShowEvent) -> None:
        bounds = self._window.geometry() & self.screen().geometry()
        left = self._parent_menu.x() - self.width()
        if self.geometry().right() > bounds.right() and left >= bounds.left():
            self.move(left, self.y())


def add_checkable_action(
    menu: QMenu, text: str, checked: bool, on_toggle: Callable[[], object]
) -> QAction:
    action = menu.addAction(text.replace("&", "&&"))
    action.triggered.connect(lambda: on_toggle())
    return set_properties(action, checkable=True, checked=checked)


def make_push_button(text: str, tooltip: str, on_click: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(lambda: on_click())
    return set_properties(
        button, toolTip=format_tooltip(tooltip), focusPolicy=Qt.FocusPolicy.TabFocus
    )


def make_separator(*, vertical: bool = False) -> QFrame:
    separator = set_properties(QFrame(), objectName="rule")
    if vertical:
        separator.setFixedSize(1, 20)
    else:
        separator.setFixedHeight(1)
    return separator


class PaintedButton(QAbstractButton):
    """A checkable button that paints itself in the current theme."""

    def __init__(self, text: str, tooltip: str) -> None:
        super().__init__(text=text)
        set_properties(self, checkable=True, toolTip=format_tooltip(tooltip))
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def get_checked_color(self) -> QColor | None:
        return QColor(get_theme().accent_background)

    def draw_content(self, painter: QPainter) -> None:
        raise NotImplementedError

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        fill_color = self.get_checked_color() if self.isChecked() else None
        if fill_color is None and self.underMouse():
            fill_color = QColor(get_theme().hover)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(get_pen(get_theme().accent) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(Qt.BrushStyle.NoBrush if fill_color is None else fill_color)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            self.draw_content(painter)


class DisclosureButton(PaintedButton):
    """The header of a collapsible section, which is initially collapsed."""

    def __init__(self, text: str, tooltip: str, body: QWidget) -> None:
        super().__init__(text, tooltip)
        self.setFixedHeight(28)
        body.hide()
        self.toggled.connect(body.setVisible)

    @override
    def get_checked_color(self) -> None:
        return None

    @override
    def draw_content(self, painter: QPainter) -> None:
        color = get_theme().text if self.isChecked() else get_theme().muted_text
        chevron_vertices = (
            ((-4, -2), (0, 2), (4, -2)) if self.isChecked() else ((-2, -4), (2, 0), (-2, 4))
        )
        painter.setPen(get_pen(color, 1.4))
        painter.drawPolyline(QPolygonF([QPointF(12 + x, 14 + y) for x, y in chevron_vertices]))
        draw_text(painter, self.text(), 24, 14, color, font_size=NORMAL_FONT_PX)
