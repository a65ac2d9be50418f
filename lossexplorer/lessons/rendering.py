"""Render a lesson step as HTML, for the window, the handout and the web page."""

import html
from collections.abc import Callable
from string import ascii_uppercase
from typing import NamedTuple

from lossexplorer.lessons.expressions import (
    ExpressionContext,
    format_correct_answer,
    is_correct_response,
)
from lossexplorer.lessons.lesson import SceneWithView, Step, StudentResponse

type FormulaRenderer = Callable[[str], str | None]  # LaTeX to HTML; None for invalid LaTeX


class StepHtml(NamedTuple):
    text: str
    question: str
    choices: tuple[str, ...]  # each prefixed with its letter
    answer: str


def render_step_html(context: ExpressionContext, render_formula: FormulaRenderer) -> StepHtml:
    step = context.step
    question_context = context.get_question_context()
    choices = step.multiple_choice.choices if step.multiple_choice else ()
    answer_context = context if step.trains_on_reveal else question_context
    return StepHtml(
        question_context.render_html(step.text, render_formula),
        question_context.render_html(step.question, render_formula),
        tuple(
            f"<b>{letter}</b>&nbsp; {question_context.render_html(choice, render_formula)}"
            for letter, choice in zip(ascii_uppercase, choices, strict=False)
        ),
        answer_context.render_html(step.answer, render_formula),
    )


def format_feedback(step: Step, response: StudentResponse, is_task_complete: bool) -> str:
    """Return the HTML that precedes the answer, including the verdict on `response`."""
    if step.task:
        return "<b>Done.</b>" if is_task_complete else "<b>Once it is done:</b>"
    if step.multiple_choice and step.multiple_choice.correct_answer is not None:
        correct_answer = ascii_uppercase[step.multiple_choice.correct_answer]
    elif step.numeric and step.numeric.correct_answer is not None:
        correct_answer = html.escape(format_correct_answer(step))
    else:
        return ""
    if response is None or isinstance(response, SceneWithView):
        return f"<b>The answer is {correct_answer}.</b>"
    verdict = "Correct" if is_correct_response(step, response) else "Not quite"
    return f"<b>{verdict}: the answer is {correct_answer}.</b>"
