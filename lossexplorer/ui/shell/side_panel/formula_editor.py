"""The editor for a user-defined loss. It underlines errors and keeps the last valid formula."""

from typing import override

from PySide6.QtGui import QColor, QInputMethodEvent, QShowEvent, QTextCharFormat
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from lossexplorer.experiment.settings import get_unsupported_loss_reason
from lossexplorer.ui.state.document import Document, EditTransaction
from lossexplorer.ui.widgets.controls import format_tooltip, make_column, make_label
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import get_theme
lazy from lossexplorer.core.losses.formula.user_defined_loss import FormulaError, parse_loss_formula

FORMULA_TOOLTIP = (
    "A formula in m, such as max(0, 1 - m)^2. It may use + - * / ^ and max, min, abs, exp, log, "
    "log2, sqrt, sigmoid, softplus, relu and tanh."
)


class FormulaEditor(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._edit_transaction: EditTransaction | None = None
        self.line_edit = set_properties(
            QLineEdit(),
            objectName="formula",
            toolTip=format_tooltip(FORMULA_TOOLTIP),
            accessibleName="Your formula",
        )
        self.error_label = make_label(object_name="problem", word_wrap=True)
        self.error_label.hide()
        self.setLayout(make_column(self.line_edit, self.error_label))
        self.line_edit.textEdited.connect(self._on_text_edited)
        self.line_edit.returnPressed.connect(self._on_return_pressed)
        self.line_edit.editingFinished.connect(document.end_transaction)
        document.changed.connect(self._on_document_changed)

    def focus_and_select_all(self) -> None:
        self.line_edit.setFocus()
        self.line_edit.selectAll()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._on_document_changed()

    def _on_document_changed(self) -> None:
        loss = self._document.scene.loss
        if loss.is_user_defined and not (
            self._edit_transaction and self._edit_transaction.is_active
        ):
            self.line_edit.setText(loss.name)
            self.error_label.hide()

    def _on_return_pressed(self) -> None:
        if self.error_label.isHidden():  # An invalid formula keeps the focus, so it can be fixed.
            self.line_edit.clearFocus()

    def _on_text_edited(self, text: str) -> None:
        try:
            loss = parse_loss_formula(text)
        except FormulaError as error:
            self.error_label.setText(str(error))
            self.error_label.show()
            self._underline_error(min(error.start, len(text) - 1), error.end)
            return
        self._underline_error(0, 0)
        reason = get_unsupported_loss_reason(loss, self._document.scene.settings.is_network)
        self.error_label.setText(reason or "")
        self.error_label.setVisible(bool(reason))
        if reason:
            return
        if not (self._edit_transaction and self._edit_transaction.is_active):
            self._edit_transaction = EditTransaction(self._document, "typing")
        self._edit_transaction.update_scene(
            self._document.get_current_scene().with_compatible_settings(loss=loss.name)
        )

    def _underline_error(self, start: int, end: int) -> None:
        """Underline the characters from `start` up to `end`. An empty range clears the underline.

        `QLineEdit` accepts formats only from an input method event, with offsets from the cursor.
        """
        text_format = QTextCharFormat()
        text_format.setForeground(QColor(get_theme().danger))
        text_format.setBackground(get_theme().blend(get_theme().danger, 0.18))
        text_format.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        attribute_type = QInputMethodEvent.AttributeType.TextFormat
        offset = start - self.line_edit.cursorPosition()
        attributes = (
            [QInputMethodEvent.Attribute(attribute_type, offset, end - start, text_format)]
            if end > start
            else []
        )
        self.line_edit.blockSignals(True)
        QApplication.sendEvent(self.line_edit, QInputMethodEvent("", attributes))
        self.line_edit.blockSignals(False)
