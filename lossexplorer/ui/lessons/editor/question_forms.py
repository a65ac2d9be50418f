"""Editor forms for tasks, multiple-choice questions and numeric questions."""

from copy import replace
from functools import partial
from string import ascii_uppercase
from typing import Any, override

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QFormLayout, QLineEdit, QRadioButton, QWidget

from lossexplorer.lessons.lesson import (
    MAX_CHOICES,
    MAX_NAME_LENGTH,
    TASK_TOOLS,
    LessonTask,
    MultipleChoiceQuestion,
    NumericQuestion,
)
from lossexplorer.ui.lessons.editor.fields import ValueField
from lossexplorer.ui.widgets.controls import make_label, make_row
from lossexplorer.ui.widgets.inputs import CheckBox, SpinBox
from lossexplorer.ui.widgets.properties import set_properties


class _QuestionForm[QuestionT: (LessonTask, MultipleChoiceQuestion, NumericQuestion)](QWidget):
    value_edited = Signal(object)

    def __init__(self, default_question: QuestionT) -> None:
        super().__init__()
        self.default_question: QuestionT = default_question
        self.question: QuestionT = default_question
        self.form_layout = QFormLayout(self, horizontalSpacing=6, verticalSpacing=4)
        self.form_layout.setContentsMargins(0, 0, 0, 0)

    def set_value(self, question: QuestionT | None) -> None:
        self.setVisible(question is not None)
        if question:
            self.question = question
            self.show_question(question)

    def show_question(self, question: QuestionT) -> None:
        raise NotImplementedError

    def set_field(self, name: str, value: Any) -> None:
        self.value_edited.emit(replace(self.question, **{name: value}))

    def add_value_field(
        self, title: str, name: str, tooltip: str, placeholder: str = ""
    ) -> ValueField:
        field = ValueField(name, tooltip, placeholder)
        field.value_edited.connect(partial(self.set_field, name))
        self.form_layout.addRow(title, field)
        return field

    def add_tolerance_field(self, tooltip: str) -> SpinBox:
        spin_box = set_properties(SpinBox(tooltip, 0, 1e12), objectName="tolerance")
        spin_box.value_edited.connect(partial(self.set_field, "tolerance"))
        self.form_layout.addRow("Tolerance", spin_box)
        return spin_box


class TaskForm(_QuestionForm[LessonTask]):
    def __init__(self) -> None:
        super().__init__(LessonTask("errors", upper_bound=0.0, allowed_tools=("line",)))
        self._quantity_field = self.add_value_field(
            "Until", "quantity", "What the student must change"
        )
        self._maximum_field = self.add_value_field(
            "is at most", "upper_bound", "The goal’s upper bound", "no limit"
        )
        self._minimum_field = self.add_value_field(
            "and at least", "lower_bound", "The goal’s lower bound", "no limit"
        )
        self._tolerance_box = self.add_tolerance_field("Relaxes the goal’s bounds by this amount")
        self.form_layout.addRow(make_label("The student may", "note"))
        self._tool_checkboxes = {
            tool: CheckBox(description, f"Let the student {description}")
            for tool, description in TASK_TOOLS.items()
        }
        for checkbox in self._tool_checkboxes.values():
            checkbox.value_edited.connect(self._on_tool_toggled)
            self.form_layout.addRow(checkbox)

    @override
    def set_field(self, name: str, value: Any) -> None:
        if name == "quantity":
            value = self._quantity_field.line_edit.text().strip(" {}")
        super().set_field(name, value)

    @override
    def show_question(self, question: LessonTask) -> None:
        if question.quantity != self._quantity_field.line_edit.text().strip(" {}"):
            self._quantity_field.line_edit.setText(question.quantity)
        self._maximum_field.set_value(question.upper_bound)
        self._minimum_field.set_value(question.lower_bound)
        self._tolerance_box.set_value(question.tolerance)
        for tool, checkbox in self._tool_checkboxes.items():
            checkbox.setChecked(tool in question.allowed_tools)

    def _on_tool_toggled(self) -> None:
        self.set_field(
            "allowed_tools",
            tuple(tool for tool, checkbox in self._tool_checkboxes.items() if checkbox.isChecked()),
        )


class MultipleChoiceForm(_QuestionForm[MultipleChoiceQuestion]):
    """Shows one empty row after the last filled choice, up to `MAX_CHOICES` rows."""

    def __init__(self) -> None:
        super().__init__(MultipleChoiceQuestion(()))
        self._button_group = QButtonGroup(self)
        self._choice_edits = []
        self.form_layout.addRow(make_label("Type the choices, and select the correct one", "note"))
        for index, letter in enumerate(ascii_uppercase[:MAX_CHOICES]):
            button = set_properties(QRadioButton(letter), toolTip="This is the correct answer")
            line_edit = set_properties(
                QLineEdit(maxLength=MAX_NAME_LENGTH), objectName=f"choice{letter}"
            )
            line_edit.setAccessibleName(f"Choice {letter}")
            line_edit.textEdited.connect(self._on_choices_edited)
            self._button_group.addButton(button, index)
            self._choice_edits.append(line_edit)
            self.form_layout.addRow(make_row(button, line_edit))
        self._button_group.idClicked.connect(self._on_choices_edited)

    @override
    def show_question(self, question: MultipleChoiceQuestion) -> None:
        if question != self._read_question():
            # An exclusive group does not allow its checked button to be unchecked.
            self._button_group.setExclusive(False)
            for index, line_edit in enumerate(self._choice_edits):
                line_edit.setText("".join(question.choices[index : index + 1]))
                self._button_group.button(index).setChecked(index == question.correct_answer)
            self._button_group.setExclusive(True)
        last_filled_index = max(
            (index for index, line_edit in enumerate(self._choice_edits) if line_edit.text()),
            default=0,
        )
        for index in range(MAX_CHOICES):
            self.form_layout.setRowVisible(1 + index, index <= last_filled_index + 1)

    def _read_question(self) -> MultipleChoiceQuestion:
        filled_indices = [
            index for index, line_edit in enumerate(self._choice_edits) if line_edit.text().strip()
        ]
        correct_index = self._button_group.checkedId()
        choices = tuple(self._choice_edits[index].text() for index in filled_indices)
        return MultipleChoiceQuestion(
            choices,
            filled_indices.index(correct_index) if correct_index in filled_indices else None,
        )

    def _on_choices_edited(self) -> None:
        self.value_edited.emit(self._read_question())


class NumericForm(_QuestionForm[NumericQuestion]):
    def __init__(self) -> None:
        super().__init__(NumericQuestion())
        self._answer_field = self.add_value_field(
            "Correct answer",
            "correct_answer",
            "A number, or a quantity that is computed from the scene",
        )
        self._tolerance_box = self.add_tolerance_field(
            "The largest accepted difference from the correct answer"
        )

    @override
    def show_question(self, question: NumericQuestion) -> None:
        self._answer_field.set_value(question.correct_answer)
        self._tolerance_box.set_value(question.tolerance)
