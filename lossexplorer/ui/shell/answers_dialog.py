"""The dialog that asks whether an exported lesson includes its answers."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.widgets.controls import make_column, make_label
from lossexplorer.ui.widgets.inputs import CheckBox
from lossexplorer.ui.widgets.properties import set_properties


def prompt_for_answers(
    parent: QWidget, title: str, export: Callable[[Lesson], object], lesson: Lesson
) -> None:
    """Pass `lesson` to `export`, or its student copy if the user clears the checkbox.

    This is a separate dialog because a native file dialog cannot hold a checkbox.
    """
    dialog = set_properties(QDialog(parent), windowTitle=title, objectName="answersDialog")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    checkbox = set_properties(
        CheckBox("Include the answers", "Show the answer after each question"),
        objectName="includeAnswers",
        checked=True,
    )
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    dialog.accepted.connect(
        lambda: export(lesson if checkbox.isChecked() else make_student_copy(lesson))
    )
    note_label = make_label("Clear the checkbox to make a copy for students.", "note")
    dialog.setLayout(
        make_column(checkbox, note_label, buttons, margins=(16, 14, 16, 14), spacing=10)
    )
    dialog.open()
