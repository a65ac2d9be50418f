"""Find authoring errors in a lesson step."""

import math
from collections.abc import Iterator
from difflib import get_close_matches

from lossexplorer.core.losses import LOSSES
from lossexplorer.lessons.expressions import ExpressionContext, is_numeric_expression
from lossexplorer.lessons.homework import grade_response, has_per_student_data
from lossexplorer.lessons.lesson import Step
from lossexplorer.lessons.markup import find_expressions
from lossexplorer.lessons.quantities import HIGHLIGHTED_POINT_QUANTITIES, QUANTITIES

_EXPRESSION_KEYWORDS = [
    *QUANTITIES,
    *LOSSES,
    "equation",
    "goal",
    "at",
    "start",
    "end",
    "after",
    "under",
]


def find_step_problems(step: Step) -> Iterator[str]:
    """Yield a message for each error in `step`. This is slow: it evaluates every expression."""
    task = step.task
    numeric = step.numeric
    multiple_choice = step.multiple_choice

    context = ExpressionContext.from_unrevealed_step(step)
    for expression in _collect_expressions(step):
        if not is_numeric_expression(expression):
            yield _describe_unknown_expression(expression)
        elif (
            expression.split(" ")[0] in HIGHLIGHTED_POINT_QUANTITIES
            and step.highlighted_index is None
        ):
            yield f"{{{expression}}} refers to the selected point, so select one."
        elif math.isnan(context.resolve_number(expression)):
            yield f"{{{expression}}} has no value in this scene."
    if task and task.lower_bound is None and task.upper_bound is None:
        yield "Set a goal for the task."
    elif task and context.is_task_complete():
        yield "The task’s goal is already met before the student begins."
    if task and task.allowed_tools == ("lit-point",) and step.highlighted_index is None:
        yield "The task is to move the selected point, so select one."
    if step.solution and task and not grade_response(step, step.solution).score:
        yield "The solution does not complete the task with the allowed tools."
    if multiple_choice and (
        len(multiple_choice.choices) < 2 or multiple_choice.correct_answer is None
    ):
        yield "Enter at least two choices, and select the correct one."
    if numeric and numeric.correct_answer is None:
        yield "Enter the correct number."


def get_homework_warning(step: Step) -> str:
    """Return a warning if per-student data could make `step` unfair, or an empty string."""
    task = step.task
    numeric = step.numeric
    if not has_per_student_data(step):
        return ""
    if numeric and isinstance(numeric.correct_answer, int | float):
        return "As homework the points differ, but this answer will not."
    if task and not any(isinstance(bound, str) for bound in (task.lower_bound, task.upper_bound)):
        return "As homework the points differ, so a fixed goal may be out of some students’ reach."
    return ""


def _collect_expressions(step: Step) -> list[str]:
    """Return the distinct expressions of `step` that must be numeric, in order of appearance."""
    task = step.task
    exempt_expressions = ("equation", "goal") if task else ("equation",)
    expressions = [
        expression
        for text in step.texts
        for expression in find_expressions(text)
        if expression not in exempt_expressions
    ]
    if task:
        operands = (task.quantity, task.lower_bound, task.upper_bound)
        expressions += [operand for operand in operands if isinstance(operand, str)]
    elif step.numeric and isinstance(step.numeric.correct_answer, str):
        expressions.append(step.numeric.correct_answer)
    return list(dict.fromkeys(expressions))


def _describe_unknown_expression(expression: str) -> str:
    if expression == "goal":
        return "{goal} needs a task."
    suggestion = " ".join(map(_find_closest_keyword, expression.lower().split()))
    message = f"{{{expression}}} is not a number that can be computed."
    if is_numeric_expression(suggestion) or suggestion in _EXPRESSION_KEYWORDS:
        message += f" Did you mean {{{suggestion}}}?"
    return message


def _find_closest_keyword(token: str) -> str:
    matches = get_close_matches(token, _EXPRESSION_KEYWORDS, 1)
    return matches[0] if matches else token
