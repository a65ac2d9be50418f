"""The form that edits the fields of one step of the draft."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from lossexplorer.experiment.view_options import CARD_NAMES
from lossexplorer.lessons.homework import has_per_student_data
from lossexplorer.lessons.lesson import CONCEALABLE_ELEMENTS, Step
from lossexplorer.lessons.validation import get_homework_warning
from lossexplorer.ui.lessons.editor.fields import TextField
from lossexplorer.ui.lessons.editor.question_forms import MultipleChoiceForm, NumericForm, TaskForm
from lossexplorer.ui.lessons.validation import collect_step_errors
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    make_column,
    make_label,
    make_push_button,
    make_row,
    make_separator,
)
from lossexplorer.ui.widgets.inputs import CheckBox, ComboBox
from lossexplorer.ui.widgets.properties import set_properties

MAX_LISTED_ERRORS = 3
QUESTION_TYPE_OPTIONS = [
    ("", "Think, then see the answer", "A question that the app does not check"),
    ("task", "A task to do", "The student changes the scene until a goal is met"),
    ("multiple_choice", "Multiple choice", "The student picks one answer"),
    ("numeric", "Numeric answer", "The student types a number"),
]


class StepForm(QWidget):
    # Carries a dict that maps `Step` field names to their new values.
    fields_changed = Signal(object)
    hidden_cards_changed = Signal(object)
    highlight_requested = Signal(bool)
    solution_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.text_fields = {
            "text": TextField("text", "Text", "What to notice: **bold**, *italics*, $x^2$", 4),
            "question": TextField("question", "Question", "Optional", 2),
            "answer": TextField("answer", "Answer", "Hidden until the student asks for it", 2),
        }
        self._question_forms: dict[str, Any] = {
            "task": TaskForm(),
            "multiple_choice": MultipleChoiceForm(),
            "numeric": NumericForm(),
        }
        self._question_type_combo = set_properties(
            ComboBox("The kind of question", QUESTION_TYPE_OPTIONS), objectName="questionKind"
        )
        self._question_type_combo.value_edited.connect(self._on_question_type_edited)
        self._option_checkboxes = {
            "trains_on_reveal": CheckBox(
                "Train when the answer is shown", "Until then the decision boundary is fixed"
            ),
            "resamples_per_student": CheckBox(
                "Own points for each student", "As homework, a student’s name seeds the sample"
            ),
        }
        for name, control in (
            self.text_fields | self._question_forms | self._option_checkboxes
        ).items():
            control.value_edited.connect(partial(self._emit_field_change, name))
        self.highlight_checkbox = CheckBox(
            "Select a point", "Then click the point that the text refers to"
        )
        self.highlight_checkbox.value_edited.connect(self.highlight_requested)
        self._card_checkboxes = {
            card: set_properties(
                CheckBox(title, f"Show the {title} in this step"), objectName=f"show {card}"
            )
            for card, title in zip(CARD_NAMES, ("points", "margin plot", "tabs"), strict=True)
        }
        for checkbox in self._card_checkboxes.values():
            checkbox.value_edited.connect(self._on_card_toggled)
        self._conceal_checkboxes = {
            name: CheckBox(description, f"Hide {description} until the answer is shown")
            for name, description in CONCEALABLE_ELEMENTS.items()
        }
        for checkbox in self._conceal_checkboxes.values():
            checkbox.value_edited.connect(self._on_concealment_toggled)
        solution_tooltip = (
            "Complete the task in the window, then capture it to show with the answer"
        )
        self._solution_button = make_push_button("", solution_tooltip, self.solution_requested.emit)
        self.error_label = make_label(object_name="problem", word_wrap=True)
        self._warning_label = make_label("", "note", word_wrap=True)
        self._validation_errors: AsyncValue[list[str]] = AsyncValue(self, executor=None)
        self._validation_errors.result_ready.connect(self._show_validation_errors)
        self.setLayout(
            make_column(
                self.text_fields["text"],
                make_row(make_label("Show"), *self._card_checkboxes.values(), STRETCH, spacing=6),
                self.highlight_checkbox,
                self.text_fields["question"],
                self._question_type_combo,
                *self._question_forms.values(),
                self._solution_button,
                self.text_fields["answer"],
                self._option_checkboxes["trains_on_reveal"],
                make_label("Until the answer is shown, hide", "note"),
                *self._conceal_checkboxes.values(),
                make_separator(),
                self._option_checkboxes["resamples_per_student"],
                self._warning_label,
                STRETCH,
                margins=(0, 0, 3, 0),
                spacing=6,
            )
        )

    def show_step(self, step: Step, *, is_picking_point: bool) -> None:
        """Display `step`. `is_picking_point` is true while waiting for a click on the canvas."""
        for name, field in (self.text_fields | self._question_forms).items():
            field.set_value(getattr(step, name))
        self._question_type_combo.set_value(
            next((name for name in self._question_forms if getattr(step, name)), "")
        )
        self._option_checkboxes["trains_on_reveal"].setChecked(step.trains_on_reveal)
        self._option_checkboxes["trains_on_reveal"].setVisible(not step.task)
        self._option_checkboxes["resamples_per_student"].setChecked(has_per_student_data(step))
        self._option_checkboxes["resamples_per_student"].setEnabled(
            bool(step.scene.dataset_spec) and not step.scene.is_edited
        )
        for card, checkbox in self._card_checkboxes.items():
            checkbox.setChecked(card not in step.view_options.hidden_cards)
            checkbox.setEnabled(not step.view_options.is_maximized(card))
        self.highlight_checkbox.setChecked(is_picking_point or step.highlighted_index is not None)
        self.highlight_checkbox.setText(
            "Now click the point" if is_picking_point else "Select a point"
        )
        for name, checkbox in self._conceal_checkboxes.items():
            checkbox.setChecked(name in step.concealed_elements)
        self._solution_button.setText(
            f"{'Recapture the' if step.solution else 'Capture a'} solution"
        )
        self._solution_button.setVisible(bool(step.task))
        self._warning_label.setText(get_homework_warning(step))
        self._validation_errors.request(step, partial(collect_step_errors, step))

    def _show_validation_errors(self) -> None:
        self.error_label.setText(
            "\n".join((self._validation_errors.result or [])[:MAX_LISTED_ERRORS])
        )
        self.error_label.setVisible(bool(self.error_label.text()))

    def _emit_field_change(self, name: str, value: object) -> None:
        self.fields_changed.emit({name: value})

    def _on_question_type_edited(self, question_type: str) -> None:
        """Switch to `question_type`, restoring the values last entered in its form."""
        forms = {
            name: form.question if name == question_type else None
            for name, form in self._question_forms.items()
        }
        self.fields_changed.emit(
            forms | ({"trains_on_reveal": False} if question_type == "task" else {"solution": None})
        )

    def _on_card_toggled(self) -> None:
        self.hidden_cards_changed.emit(
            tuple(
                card for card, checkbox in self._card_checkboxes.items() if not checkbox.isChecked()
            )
        )

    def _on_concealment_toggled(self) -> None:
        self._emit_field_change(
            "concealed_elements",
            tuple(
                name for name, checkbox in self._conceal_checkboxes.items() if checkbox.isChecked()
            ),
        )

    def reset_question_forms(self) -> None:
        for form in self._question_forms.values():
            form.question = form.default_question
