"""Lesson validation, including formula errors that only the typesetter detects."""

from lossexplorer.lessons.lesson import Lesson, Step
from lossexplorer.lessons.markup import find_formulas
from lossexplorer.lessons.validation import find_step_problems
from lossexplorer.ui.widgets.inline_formula import render_formula_svg


def collect_step_errors(step: Step) -> list[str]:
    formulas = dict.fromkeys(formula for text in step.texts for formula in find_formulas(text))
    formula_errors = [
        f"${formula}$ cannot be typeset."
        for formula in formulas
        if render_formula_svg(formula) is None
    ]
    return [*find_step_problems(step), *formula_errors]


def collect_lesson_errors(lesson: Lesson) -> list[str]:
    # A student copy has no answers, so it is not validated.
    steps = () if lesson.is_homework else enumerate(lesson.steps, 1)
    return [
        f"Step {step_number}: {error}"
        for step_number, step in steps
        for error in collect_step_errors(step)
    ]
