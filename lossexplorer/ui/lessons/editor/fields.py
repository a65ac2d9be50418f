"""Input fields for a step's text and values, with a menu of computed quantities."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QPlainTextEdit, QToolButton, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.lessons.homework import parse_numeric_response
from lossexplorer.lessons.lesson import MAX_TEXT_LENGTH
from lossexplorer.lessons.markup import unescape_markup
from lossexplorer.lessons.quantities import QUANTITY_GROUPS
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    format_tooltip,
    make_column,
    make_label,
    make_menu_button,
    make_row,
)
from lossexplorer.ui.widgets.properties import set_properties

MARKUP_TOOLTIP = "Write **bold**, *italics* and $formulas$ in LaTeX. A backslash makes * or $ plain"
_TIME_INVARIANT_GROUPS = ("Constants", "The chord")


def create_quantity_button(
    insert_expression: Callable[[str], object], *, in_text: bool
) -> QToolButton:
    def populate_menu(menu: QMenu) -> None:
        for title, group in QUANTITY_GROUPS.items():
            submenu = menu.addMenu(title)
            for name, quantity in group.items():
                text = f"{name}: {quantity.description}"
                if title in _TIME_INVARIANT_GROUPS:
                    submenu.addAction(text, partial(insert_expression, name))
                else:
                    _populate_qualifier_menu(submenu.addMenu(text), name, insert_expression)
        curve_menu = menu.addMenu("A loss at a margin")
        for name, loss in CLASSIC_LOSSES.items():
            curve_menu.addAction(f"{loss.title} at −1", partial(insert_expression, f"{name} at -1"))
        if in_text:
            menu.addAction("The boundary’s equation", partial(insert_expression, "equation"))
            menu.addAction("The task’s goal", partial(insert_expression, "goal"))

    return make_menu_button(
        "number ▾", "Insert a number that is computed from the scene", populate_menu
    )


def _populate_qualifier_menu(
    menu: QMenu, name: str, insert_expression: Callable[[str], object]
) -> None:
    """Add the qualified expressions for quantity `name` when `menu` is first shown."""

    def populate_menu() -> None:
        menu.aboutToShow.disconnect(populate_menu)
        time_suffixes = {
            "On screen": "",
            "Before training": " at start",
            "After training": " at end",
        }
        for title, suffix in time_suffixes.items():
            menu.addAction(title, partial(insert_expression, name + suffix))
        for title, qualifier in (("After training with", "after"), ("Evaluated with", "under")):
            loss_menu = menu.addMenu(title)
            for loss_name, loss in CLASSIC_LOSSES.items():
                loss_menu.addAction(
                    loss.title, partial(insert_expression, f"{name} {qualifier} {loss_name}")
                )

    menu.aboutToShow.connect(populate_menu)


class TextField(QWidget):
    value_edited = Signal(str)

    def __init__(self, name: str, title: str, placeholder: str, line_count: int) -> None:
        super().__init__()
        self.text_edit = set_properties(
            QPlainTextEdit(placeholderText=placeholder),
            objectName=name,
            accessibleName=title,
            tabChangesFocus=True,
            toolTip=format_tooltip(MARKUP_TOOLTIP),
        )
        self.text_edit.setFixedHeight(line_count * self.fontMetrics().lineSpacing() + 20)
        self.text_edit.textChanged.connect(self._on_text_changed)
        heading = make_row(
            make_label(title),
            STRETCH,
            create_quantity_button(self._insert_expression, in_text=True),
        )
        self.setLayout(make_column(heading, self.text_edit, spacing=1))

    def set_value(self, text: str) -> None:
        if text != self.text_edit.toPlainText():
            with QSignalBlocker(self.text_edit):
                self.text_edit.setPlainText(text)

    def _insert_expression(self, expression: str) -> None:
        self.text_edit.insertPlainText(f"{{{expression}}}")
        self.text_edit.setFocus()

    def _on_text_changed(self) -> None:
        text = self.text_edit.toPlainText()
        if len(unescape_markup(text)) > MAX_TEXT_LENGTH:
            text = text[:MAX_TEXT_LENGTH]
            self.set_value(text)
        self.value_edited.emit(text)


class ValueField(QWidget):
    """A field that holds a number, an expression, or None if it is empty."""

    value_edited = Signal(object)

    def __init__(self, name: str, tooltip: str, placeholder: str = "") -> None:
        super().__init__()
        self.line_edit = set_properties(
            QLineEdit(placeholderText=placeholder, maxLength=60),
            objectName=name,
            toolTip=format_tooltip(tooltip),
            accessibleName=tooltip,
        )
        self.line_edit.textEdited.connect(lambda: self.value_edited.emit(self.value))
        self.setLayout(
            make_row(
                self.line_edit,
                create_quantity_button(self._insert_expression, in_text=False),
                spacing=2,
            )
        )

    @property
    def value(self) -> float | str | None:
        try:
            return parse_numeric_response(self.line_edit.text())
        except InputError:
            return " ".join(self.line_edit.text().strip(" {}").split())

    def set_value(self, value: float | str | None) -> None:
        if value != self.value:
            self.line_edit.setText(
                f"{value:.12g}" if isinstance(value, int | float) else value or ""
            )
            self.line_edit.setCursorPosition(0)

    def _insert_expression(self, expression: str) -> None:
        self.set_value(expression)
        self.value_edited.emit(expression)
