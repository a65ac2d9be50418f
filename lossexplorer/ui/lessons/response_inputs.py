"""Input widgets for multiple-choice and numeric responses."""

from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QLabel, QLineEdit, QRadioButton, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.lessons.homework import parse_numeric_response
from lossexplorer.lessons.lesson import MAX_CHOICES, SceneWithView, StudentResponse
from lossexplorer.ui.widgets.controls import make_column, make_label, make_row
from lossexplorer.ui.widgets.properties import set_properties


class _ChoiceRow(QWidget):
    """A radio button with a separate label, since QRadioButton cannot wrap or show formulas."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.radio_button = set_properties(
            QRadioButton(), objectName=f"choice{index}", focusPolicy=Qt.FocusPolicy.TabFocus
        )
        self.text_label = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        layout = make_row(self.radio_button, self.text_label, margins=(2, 2, 0, 2), spacing=2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.radio_button.click()


class MultipleChoiceInput(QWidget):
    choice_selected = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[_ChoiceRow] = []
        self._button_group = QButtonGroup(self)
        self._row_layout = make_column(spacing=2)
        self._button_group.idClicked.connect(self.choice_selected)
        self.setLayout(self._row_layout)

    def show_choices(self, choices: tuple[str, ...], response: StudentResponse) -> None:
        for index in range(len(self._rows), min(len(choices), MAX_CHOICES)):
            row = _ChoiceRow(index)
            self._rows.append(row)
            self._button_group.addButton(row.radio_button, index)
            self._row_layout.addWidget(row)
        # An exclusive group does not allow its checked button to be unchecked.
        self._button_group.setExclusive(False)
        for index, row in enumerate(self._rows):
            row.setVisible(index < len(choices))
            row.text_label.setText(choices[index] if index < len(choices) else "")
            row.radio_button.setChecked(index == response)
        self._button_group.setExclusive(True)
        self.setVisible(bool(choices))


class NumericAnswerInput(QWidget):
    value_edited = Signal(object)  # a number, or None
    submitted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.line_edit = set_properties(
            QLineEdit(placeholderText="Your answer", maxLength=40),
            objectName="numberAnswer",
            accessibleName="Your answer",
        )
        self._error_label = make_label(object_name="problem", word_wrap=True)
        self._value: float | None = None
        self.line_edit.textEdited.connect(self._on_text_edited)
        self.line_edit.editingFinished.connect(
            lambda: self._error_label.setVisible(bool(self._error_label.text()))
        )
        self.line_edit.returnPressed.connect(self._on_return_pressed)
        self._error_label.hide()
        self.setLayout(make_column(self.line_edit, self._error_label))

    def set_response(self, value: StudentResponse, *, force_reset: bool) -> None:
        value = None if isinstance(value, SceneWithView) else value
        if force_reset or value != self._value:
            self._value = value
            self.line_edit.setText("" if value is None else f"{value:.12g}")
            self._error_label.clear()
            self._error_label.hide()

    def _on_text_edited(self, text: str) -> None:
        self._error_label.clear()
        self._error_label.hide()
        try:
            self._value = parse_numeric_response(text)
        except InputError as error:
            self._value = None
            self._error_label.setText(str(error))
            # Suppress the error for a short prefix of a number, such as a minus sign.
            self._error_label.setVisible(len(text) > 2)
        self.value_edited.emit(self._value)

    def _on_return_pressed(self) -> None:
        if self._value is not None:
            # Release the focus, so that keyboard shortcuts work again.
            self.line_edit.clearFocus()
            self.submitted.emit()
