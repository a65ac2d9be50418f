"""The panel that displays a lesson step and updates its computed values live."""

import math
import re
from copy import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QLabel

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.lessons.expressions import ExpressionContext, is_static_expression
from lossexplorer.lessons.lesson import Step, StudentResponse
from lossexplorer.lessons.markup import find_expressions, find_formulas
from lossexplorer.lessons.rendering import (
    FormulaRenderer,
    StepHtml,
    format_feedback,
    render_step_html,
)
from lossexplorer.ui.lessons.player import LessonPlayer
from lossexplorer.ui.lessons.response_inputs import MultipleChoiceInput, NumericAnswerInput
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    make_column,
    make_label,
    make_push_button,
    make_row,
    make_separator,
    make_small_button,
)
from lossexplorer.ui.widgets.formula import FormulaWidget
from lossexplorer.ui.widgets.inline_formula import render_inline_formula
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.scroll_areas import make_vertical_scroll_area
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, build_scaled_stylesheet, get_theme

LESSON_PANEL_WIDTH_PX = 272
# The panel's fraction of the window width in presenter mode.
PRESENTER_WIDTH_FRACTION = 0.3
# Lets the layout update before scrolling to the answer.
SCROLL_DELAY_MS = 30
SCENE_MISMATCH_MESSAGE = (
    "The scene has changed, so this text may not match it. “start again” restores it."
)
# Displayed instead of a result of training until training has finished.
PENDING_RESULT_PLACEHOLDER = "…"
# An "at end" or "after" expression, with any period that would run into the placeholder.
_TRAINING_RESULT_PATTERN = re.compile(r"\{\w+ (?:at end|after [\w-]+)\}\.?")


class RenderedStep(NamedTuple):
    step: Step
    html: StepHtml
    feedback: str
    is_task_complete: bool
    has_scene_mismatch: bool
    # The points or settings were modified, in a step that has no task.
    is_scene_modified: bool


def _mask_training_results(step: Step) -> Step:
    """Return `step` with a placeholder for each expression that is evaluated after training."""
    mask_results = partial(_TRAINING_RESULT_PATTERN.sub, PENDING_RESULT_PLACEHOLDER)
    answer = mask_results(step.answer)
    if step.trains_on_reveal:
        # The text and the question precede training, so a result in them is a prediction.
        return replace(step, answer=answer)
    return replace(
        step, text=mask_results(step.text), question=mask_results(step.question), answer=answer
    )


def _render_step(
    context: ExpressionContext,
    has_mismatch: bool,
    is_revealed: bool,
    is_training_pending: bool,
    response: StudentResponse,
    render_formula: FormulaRenderer,
) -> RenderedStep:
    step = context.step
    is_modified = not step.task and context.is_scene_modified()
    context = ExpressionContext.from_unrevealed_step(step) if has_mismatch else context
    is_complete = not has_mismatch and context.is_task_complete()
    has_mismatch = has_mismatch or context.is_question_outdated()
    has_mismatch |= is_modified and any(
        map(is_static_expression, find_expressions(f"{step.text} {step.question}"))
    )
    step_html = render_step_html(context, render_formula)
    feedback = format_feedback(step, response, is_complete)
    # The unmasked rendering above has cached the results, so they appear without a delay.
    if is_training_pending and not is_modified:
        masked_context = context._replace(step=_mask_training_results(step))
        step_html = render_step_html(masked_context, render_formula)
        if step.numeric:
            feedback = ""  # it contains the correct answer
    # Evaluate the answer's expressions on the solution, since the task is incomplete.
    if is_revealed and step.solution and not is_complete:
        step_html = step_html._replace(
            answer=render_step_html(
                ExpressionContext.from_revealed_step(step), render_formula
            ).answer
        )
    return RenderedStep(
        step,
        step_html,
        feedback,
        is_complete,
        has_mismatch,
        is_modified,
    )


def _is_first_render_slow(step: Step) -> bool:
    """Return whether rendering `step` requires typesetting or training.

    Both are slow for any data set size, and their results are cached.
    """
    requires_training = any(
        " " in expression for text in step.texts for expression in find_expressions(text)
    )
    return (
        requires_training
        or step.gradable_question is not None
        or any(map(find_formulas, step.texts))
    )


class LessonPanel(QFrame):
    save_requested = Signal()

    def __init__(self, workspace: Workspace, player: LessonPlayer) -> None:
        super().__init__()
        set_properties(self, objectName="card")
        self._workspace = workspace
        self._player = player
        self._style_key: object = None
        self._font_size_px = LARGE_FONT_PX
        self._displayed_step: Step | None = None
        self.title_label = make_label(object_name="heading", word_wrap=True)
        self.step_number_label = make_label(object_name="note")
        self._student_label = make_label(object_name="note", word_wrap=True)
        self._mismatch_label = make_label(SCENE_MISMATCH_MESSAGE, "note", word_wrap=True)
        self.text_label, self.question_label, self.answer_label = self._text_labels = [
            QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True) for _ in range(3)
        ]
        self._choice_input = MultipleChoiceInput()
        self._number_input = NumericAnswerInput()
        self._choice_input.choice_selected.connect(player.record_response)
        self._number_input.value_edited.connect(player.record_response)
        for signal in (self._choice_input.choice_selected, self._number_input.submitted):
            signal.connect(lambda: player.reveal_answer())
        self._reveal_button = make_push_button(
            "", "Make your guess, and then show the answer (Page Down)", player.reveal_answer
        )
        self._back_button = make_push_button(
            "Back", "Go to the previous step (Page Up)", player.go_to_previous_step
        )
        self._next_button = make_push_button(
            "Next", "Go to the next step (Page Down)", player.go_to_next_step
        )
        self._next_button.setObjectName("primary")
        self.controls_button = make_small_button(
            "controls", "Show the losses and the training settings", lambda: None
        )
        self.controls_button.setCheckable(True)
        restart_button = make_small_button(
            "start again", "Reset this step to its initial state", player.restart_step
        )
        exit_button = make_small_button(
            "leave", "Leave the lesson, and go back to your own work", player.exit_lesson
        )
        self._save_button = make_small_button(
            "save", "Save your work, to continue later or to hand in", self.save_requested.emit
        )
        self._formula_view = FormulaWidget(34)
        self._separator = make_separator()
        content_widgets = (
            self.text_label,
            self.question_label,
            self._choice_input,
            self._number_input,
            self._reveal_button,
            self.answer_label,
        )
        self._scroll_area = make_vertical_scroll_area(
            make_column(
                self._mismatch_label, *content_widgets, STRETCH, margins=(0, 0, 2, 0), spacing=10
            )
        )
        layout = make_column(
            self.title_label,
            self._student_label,
            self._scroll_area,
            self._separator,
            self._formula_view,
            make_row(
                self._back_button, STRETCH, self.step_number_label, STRETCH, self._next_button
            ),
            make_row(
                exit_button,
                STRETCH,
                self._save_button,
                restart_button,
                STRETCH,
                self.controls_button,
            ),
            margins=(13, 11, 11, 6),
            spacing=7,
        )
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.rendered_step: AsyncValue[RenderedStep] = AsyncValue(self, executor=None)
        self.rendered_step.result_ready.connect(self._show_rendered_step)
        player.changed.connect(self._on_player_changed)
        workspace.homework_draft.changed.connect(self._update_homework_status)
        for signal in (workspace.playback.frame_changed, workspace.view_state.changed):
            signal.connect(self._request_step_render)

    def _update_style(self) -> None:
        colors = get_theme()
        scale = self._workspace.view_state.magnification
        is_presenter_mode = self._workspace.view_state.is_presenter_mode
        window_width = self.window().width()
        style_key = (colors, scale, is_presenter_mode and window_width)
        if self._style_key == style_key:
            return
        self._style_key = style_key
        # Round up, so that the text is never smaller than the status line.
        font_size = math.ceil(LARGE_FONT_PX * scale)
        self._font_size_px = font_size
        self.setStyleSheet(
            build_scaled_stylesheet(min(scale, window_width / 900) if is_presenter_mode else 1)
            + f"#heading {{ font-size: {font_size}px; }}"
        )
        # In presenter mode, the banner displays the formula.
        for widget in (self._formula_view, self._separator):
            widget.setVisible(not is_presenter_mode)
        self.setFixedWidth(
            int(PRESENTER_WIDTH_FRACTION * window_width)
            if is_presenter_mode
            else LESSON_PANEL_WIDTH_PX
        )
        box_style = "border-radius: 6px; padding: 6px; background:"
        styles = (
            "",
            f"{box_style} {colors.accent_background};",
            f"{box_style} {colors.hover};",
            "",
            "",
        )
        for styled_widget, style in zip(
            (*self._text_labels, self._choice_input, self._number_input), styles, strict=True
        ):
            styled_widget.setStyleSheet(f"font-size: {font_size}px; {style}")

    def _on_player_changed(self) -> None:
        player = self._player
        lesson = player.lesson
        index = player.step_index
        if lesson is None or index is None:
            self.rendered_step.clear_and_notify()
            return
        if player.is_in_homework:
            last_step_label = "Hand in…"
        elif player.next_lesson_name:
            last_step_label = "Next lesson"
        else:
            last_step_label = "Finish"
        self.title_label.setText(lesson.title)
        self.step_number_label.setText(f"{index + 1} of {len(lesson.steps)}")
        self._back_button.setEnabled(index > 0)
        self._next_button.setText(last_step_label if index + 1 == len(lesson.steps) else "Next")
        self._number_input.set_response(
            player.response, force_reset=self._displayed_step is not player.current_step
        )
        self._displayed_step = player.current_step
        self._update_homework_status()
        self._request_step_render()
        self._show_rendered_step()

    def _update_homework_status(self) -> None:
        homework = self._workspace.homework_draft
        questions = [step for step in homework.steps if step.gradable_question]
        answered = sum(step.response is not None for step in questions)
        status_text = (
            f"{isolate_rtl_text(homework.student or '')} · {answered} of {len(questions)} answered"
        )
        if homework.is_modified:
            status_text += " · not saved"
        self._student_label.setText(status_text)
        for widget in (self._student_label, self._save_button):
            widget.setVisible(self._player.is_in_homework)

    def _request_step_render(self) -> None:
        player = self._player
        view_state = self._workspace.view_state
        if (step := player.current_step) is None:
            return
        self._update_style()
        frame = self._workspace.playback.frame
        self._formula_view.set_latex(frame.scene.loss.equation)
        is_highlight_missing = (
            step.highlighted_index is not None and view_state.highlighted_index is None
        )
        has_mismatch = (
            is_highlight_missing
            or not player.has_step_dataset
            or step.scene.is_trainable > frame.scene.is_trainable
        )
        formula_style = get_theme().text, self._font_size_px, self.devicePixelRatioF()
        context = ExpressionContext(step, frame, view_state.options, view_state.highlighted_index)
        response = None if step.task else player.response
        is_training_pending = (
            player.is_bundled_lesson
            and (step.trains_on_reveal or step.options_before_reveal.is_playing)
            and not self._workspace.playback.is_at_end
        )
        render_inputs = context, has_mismatch, player.is_revealed, is_training_pending, response
        task = partial(
            _render_step, *render_inputs, lambda latex: render_inline_formula(latex, *formula_style)
        )
        is_new = self.rendered_step.result is None or self.rendered_step.result.step is not step
        workload = None
        if not (is_new and _is_first_render_slow(step)):
            # Evaluating an expression may require training to the end.
            workload = Workload.from_scene("lesson text", frame.scene).as_unpredictable()
        self.rendered_step.request((*render_inputs, formula_style), task, workload)

    def _show_rendered_step(self) -> None:
        player = self._player
        playback = self._workspace.playback
        rendered = self.rendered_step.result
        if rendered is None or rendered.step is not player.current_step:
            for widget in (
                *self._text_labels,
                self._choice_input,
                self._number_input,
                self._reveal_button,
                self._mismatch_label,
            ):
                widget.hide()
            return
        step = rendered.step
        step_html = rendered.html
        # A task is not complete if the model meets its goal only transiently during training.
        if (not playback.is_playing or playback.is_at_end) and not self.rendered_step.is_stale:
            player.set_task_complete(is_complete=rendered.is_task_complete)
        answered = player.is_revealed or player.is_task_complete
        feedback = (
            format_feedback(step, None, player.is_task_complete) if step.task else rendered.feedback
        )
        answer = f"{feedback} {step_html.answer}".strip() if answered else ""
        texts = step_html.text, step_html.question, answer
        if bool(answer) != self.answer_label.isVisible():
            scroll_bar = self._scroll_area.verticalScrollBar()
            QTimer.singleShot(
                SCROLL_DELAY_MS,
                scroll_bar,
                lambda: scroll_bar.setValue(scroll_bar.maximum() if answered else 0),
            )
        for widget, text in zip(self._text_labels, texts, strict=True):
            widget.setText(text)
            widget.setVisible(bool(text))
        has_mismatch = rendered.has_scene_mismatch and not (step.trains_on_reveal and answered)
        self._mismatch_label.setVisible(has_mismatch or (rendered.is_scene_modified and answered))
        self._choice_input.show_choices(step_html.choices, player.response)
        self._number_input.setVisible(step.numeric is not None)
        self._reveal_button.setText("Show me" if step.solution else "Show the answer")
        self._reveal_button.setVisible(step.has_reveal and not (answered or player.is_in_homework))
