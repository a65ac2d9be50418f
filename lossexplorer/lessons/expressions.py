"""Evaluate the expressions in a lesson step's text, and check responses.

`{errors}` is evaluated on the displayed frame. `{errors at start}` and `{errors at end}` use the
step's own scene, and `{errors after hinge}` uses that scene trained with another loss.
`{loss under hinge}` evaluates the displayed parameters with another loss, and `{hinge at -2}`
evaluates a loss at a margin.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.lessons.lesson import SceneWithView, Step
from lossexplorer.lessons.markup import find_expressions, render_markup
from lossexplorer.lessons.permissions import detect_used_tools, remap_point_index
from lossexplorer.lessons.quantities import QUANTITIES, QuantityContext
from lossexplorer.text.formatting import format_number
from lossexplorer.text.readouts import describe_model

MAX_TRAINING_STEPS = 5000  # with more, a quantity at the end of training is NaN
BOUND_TOLERANCE = 1e-9  # absolute, for a task's bounds
ANSWER_RELATIVE_TOLERANCE = 1e-9


def is_numeric_expression(expression: str) -> bool:
    """Return whether `expression` is a valid numeric one. `equation` and `goal` are not."""
    match expression.split(" "):
        case [name] | [name, "at", "start" | "end"]:
            return name in QUANTITIES
        case [name, "at", margin]:
            return name in LOSSES and bool(re.fullmatch(r"-?\d+(\.\d+)?", margin))
        case [name, "after" | "under", loss]:
            return name in QUANTITIES and loss in LOSSES
    return False


def is_static_expression(expression: str) -> bool:
    """Return whether the value of `expression` is independent of the displayed frame."""
    return expression.endswith((" at start", " at end")) or " after " in expression


class ExpressionContext(NamedTuple):
    step: Step
    frame: Frame
    view_options: ViewOptions
    highlighted_index: int | None  # differs from the step's after earlier points are erased

    @classmethod
    def from_scene(cls, step: Step, scene_with_view: SceneWithView) -> ExpressionContext:
        """Return the context of a student's response to `step`, or of its solution."""
        scene = scene_with_view.scene
        highlighted_index = remap_point_index(step.highlighted_index, step.scene.data, scene.data)
        final_frame = None
        # An optimizer with a learning rate may never converge, so it is not run to the end.
        if step.is_training_forced and not scene.algorithm.uses_learning_rate:
            final_frame = _compute_final_frame(scene, scene.settings.loss)
        frame = final_frame or _compute_initial_frame(scene)
        return cls(step, frame, scene_with_view.view_options, highlighted_index)

    @classmethod
    def from_unrevealed_step(cls, step: Step) -> ExpressionContext:
        """Return the context before the answer is revealed, after any automatic training."""
        view_options = step.options_before_reveal
        final_frame = None
        if view_options.is_playing:
            final_frame = _compute_final_frame(step.scene, step.scene.settings.loss)
        frame = final_frame or _compute_initial_frame(step.scene)
        return cls(step, frame, view_options, step.highlighted_index)

    @classmethod
    def from_revealed_step(cls, step: Step) -> ExpressionContext:
        if step.solution:
            return cls.from_scene(step, step.solution)
        final_frame = None
        if step.trains_on_reveal:
            final_frame = _compute_final_frame(step.scene, step.scene.settings.loss)
        frame = final_frame or cls.from_unrevealed_step(step).frame
        return cls(step, frame, step.view_options, step.highlighted_index)

    def get_question_context(self) -> ExpressionContext:
        """Return the context in which to evaluate the question's text.

        A numeric or multiple-choice question keeps the values of the step's own scene. A question
        whose reveal starts training keeps the values of the initial frame.
        """
        if self.step.numeric or self.step.multiple_choice:
            return self.from_unrevealed_step(self.step)
        if self.step.trains_on_reveal:
            return self._replace(frame=_compute_initial_frame(self.frame.scene))
        return self

    def is_question_outdated(self) -> bool:
        """Return whether the display no longer matches the question's values or its answer."""
        step = self.step
        if not (step.numeric or step.multiple_choice) or step.view_options.is_playing:
            return False
        expressions = [*find_expressions(step.text), *find_expressions(step.question)]
        if step.numeric and isinstance(step.numeric.correct_answer, str):
            expressions.append(step.numeric.correct_answer)
        question_context = self.get_question_context()
        return self.is_scene_modified() or any(
            self.format_expression(expression) != question_context.format_expression(expression)
            for expression in expressions
        )

    def is_scene_modified(self) -> bool:
        """Return whether the displayed points or settings differ from the step's."""
        displayed_scene = SceneWithView(self.frame.scene, self.view_options)
        return bool(detect_used_tools(self.step.scene_with_view, displayed_scene, None))

    def render_html(self, text: str, render_formula: Callable[[str], str | None]) -> str:
        return render_markup(text, self.format_expression, render_formula)

    def evaluate_expression(self, expression: str) -> float | None:
        """Return the value of `expression`: NaN if it is undefined here, None if it is invalid."""
        if expression == "goal" and self.step.task:
            lower_bound, upper_bound = self._compute_task_bounds()
            return lower_bound if self.step.task.upper_bound is None else upper_bound
        if not is_numeric_expression(expression):
            return None
        name, *modifier = expression.split(" ")
        step_scene = self.step.scene
        frame: Frame | None = self.frame
        match modifier:
            case ["at", "start"]:
                frame = _compute_initial_frame(step_scene)
            case ["at", "end"]:
                frame = _compute_final_frame(step_scene, step_scene.settings.loss)
            case ["at", margin]:
                return float(LOSSES[name].compute_value(np.array([float(margin)]))[0])
            case ["after", loss]:
                frame = _compute_final_frame(step_scene, loss)
            case ["under", loss]:
                scene = self.frame.scene.with_fields(warm_start_theta=self.frame.theta)
                frame = Run(scene.with_compatible_settings(loss=loss)).latest_frame
        if frame is None or not frame.scene.is_trainable:
            return math.nan
        uses_displayed_data = modifier[:1] in ([], ["under"])
        point_index = self.highlighted_index if uses_displayed_data else self.step.highlighted_index
        quantity_context = QuantityContext(frame, point_index, self.view_options)
        with np.errstate(all="ignore"):
            return float(QUANTITIES[name].compute_value(quantity_context))

    def format_expression(self, expression: str) -> str | None:
        if expression == "equation":
            return describe_model(self.frame, list(self.frame.scene.data.feature_names))
        if (value := self.evaluate_expression(expression)) is None:
            return None
        task = self.step.task
        return _format_expression_value(
            task.quantity if expression == "goal" and task else expression, value
        )

    def is_task_complete(self) -> bool:
        """Return whether the task's quantity is within its bounds."""
        task = self.step.task
        if task is None or (value := self.evaluate_expression(task.quantity)) is None:
            return False
        lower_bound, upper_bound = self._compute_task_bounds()
        return lower_bound - BOUND_TOLERANCE <= value <= upper_bound + BOUND_TOLERANCE

    def _compute_task_bounds(self) -> tuple[float, float]:
        task = self.step.task
        assert task
        lower_bound = (
            -math.inf if task.lower_bound is None else self.resolve_number(task.lower_bound)
        )
        upper_bound = (
            math.inf if task.upper_bound is None else self.resolve_number(task.upper_bound)
        )
        return lower_bound - task.tolerance, upper_bound + task.tolerance

    def resolve_number(self, number_or_expression: float | str) -> float:
        """Return a number as a float, or the value of an expression (NaN if it is invalid)."""
        value: float | str | None = number_or_expression
        if isinstance(value, str) and is_numeric_expression(value):
            value = self.evaluate_expression(value)
        return float(value) if isinstance(value, int | float) else math.nan


def format_correct_answer(step: Step) -> str:
    """Format the correct answer to the numeric question of `step`."""
    assert step.numeric and step.numeric.correct_answer is not None
    correct_answer = step.numeric.correct_answer
    if isinstance(correct_answer, str):
        value = ExpressionContext.from_unrevealed_step(step).resolve_number(correct_answer)
        return _format_expression_value(correct_answer, value)
    return format_number(correct_answer, 12)


def is_correct_response(step: Step, response: float) -> bool:
    """Return whether `response`, a choice index or a number, answers the question of `step`.

    A computed answer that is not an integer also accepts a response that is formatted identically.
    """
    if step.multiple_choice:
        return response == step.multiple_choice.correct_answer
    if not step.numeric or step.numeric.correct_answer is None:
        return False
    expected = step.numeric.correct_answer
    if isinstance(expected, str):
        if _is_fraction_expression(expected) and response > 1:
            response /= 100  # 83 means 83%
        has_same_text = _format_expression_value(expected, response) == format_correct_answer(step)
        expected = ExpressionContext.from_unrevealed_step(step).resolve_number(expected)
        if has_same_text and not expected.is_integer():
            return True
    tolerance = step.numeric.tolerance + ANSWER_RELATIVE_TOLERANCE * abs(expected)
    return abs(response - expected) <= tolerance


def _is_fraction_expression(expression: str) -> bool:
    name = expression.split(" ")[0]
    return name in QUANTITIES and QUANTITIES[name].is_fraction


def _format_expression_value(expression: str, value: float) -> str:
    if _is_fraction_expression(expression) and not math.isnan(value):
        return f"{value:.0%}"
    return "+1" if (expression, value) == ("y", 1) else format_number(value)


@lru_cache(maxsize=2)
def _compute_initial_frame(scene: Scene) -> Frame:
    return Run(scene).latest_frame


@lru_cache(maxsize=8)
def _compute_final_frame(scene: Scene, loss: str) -> Frame | None:
    """Train `scene` with `loss`. Return None if it is untrainable or exceeds the step limit."""
    scene = scene.with_compatible_settings(loss=loss)
    exceeds_step_limit = (scene.settings.steps or 0) > MAX_TRAINING_STEPS
    return Run(scene).run_to_completion() if scene.is_trainable and not exceeds_step_limit else None
