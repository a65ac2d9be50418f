"""Lessons as homework: student copies without answers, per-student data, and grading."""

import hashlib
import math
import re
import unicodedata
from copy import replace
from typing import NamedTuple

import numpy as np

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.core.errors import InputError
from lossexplorer.core.number_parsing import parse_number
from lossexplorer.lessons.expressions import ExpressionContext, is_correct_response
from lossexplorer.lessons.lesson import TASK_TOOLS, Lesson, SceneWithView, Step, StudentResponse
from lossexplorer.lessons.permissions import detect_used_tools, get_allowed_tools

SEED_MODULUS = 10**9


class ResponseGrade(NamedTuple):
    score: int | None  # None if there was no answer
    comment: str = ""


def make_student_copy(lesson: Lesson) -> Lesson:
    """Return `lesson` without answers, solutions or responses, and with an empty student name."""
    return Lesson(lesson.title, tuple(map(_remove_answers, lesson.steps)), student_name="")


def _remove_answers(step: Step) -> Step:
    multiple_choice = step.multiple_choice and replace(step.multiple_choice, correct_answer=None)
    numeric = step.numeric and replace(step.numeric, correct_answer=None, tolerance=0.0)
    return replace(
        step,
        answer="",
        trains_on_reveal=False,
        solution=None,
        response=None,
        multiple_choice=multiple_choice,
        numeric=numeric,
    )


def check_submission_size(lesson: Lesson) -> None:
    """Raise `InputError` if a student who answers every task of `lesson` could not save."""
    point_count = sum(
        step.scene_with_view.point_count * (2 if step.task else 1) for step in lesson.steps
    )
    if point_count > MAX_POINTS:
        raise InputError(
            f"A student’s file would hold {point_count:,} points, because the answer to a task "
            f"stores its points again. The limit is {MAX_POINTS:,}: use fewer points or tasks."
        )


def normalize_student_name(student_name: str) -> str:
    """Normalize the Unicode form, letter case and whitespace of `student_name`."""
    return " ".join(unicodedata.normalize("NFKC", student_name).casefold().split())


def has_per_student_data(step: Step) -> bool:
    return (
        step.resamples_per_student
        and step.scene.dataset_spec is not None
        and not step.scene.is_edited
    )


def personalize_step(step: Step, student_name: str) -> Step:
    """Return `step` with its data regenerated from a seed derived from `student_name`.

    The highlighted point becomes the nearest new point of the same class.
    """
    scene = step.scene
    if not has_per_student_data(step) or not scene.dataset_spec:
        return step
    digest = hashlib.sha256(normalize_student_name(student_name).encode(errors="replace")).digest()
    seed = (scene.dataset_spec.seed + int.from_bytes(digest)) % SEED_MODULUS
    student_scene = scene.with_resampled_data(replace(scene.dataset_spec, seed=seed))
    highlighted_index = step.highlighted_index
    if highlighted_index is not None:
        distances = np.hypot(*(student_scene.points - scene.points[highlighted_index]).T)
        is_other_class = student_scene.data.labels != scene.data.labels[highlighted_index]
        highlighted_index = int(np.lexsort((distances, is_other_class))[0])
    return replace(step, scene=student_scene, highlighted_index=highlighted_index, solution=None)


def grade_response(step: Step, response: StudentResponse) -> ResponseGrade:
    """Grade `response` as 0 or 1. `step` is from the answer key, personalized for the student."""
    if response is None:
        return ResponseGrade(None)
    if not isinstance(response, SceneWithView):
        return ResponseGrade(int(is_correct_response(step, response)))
    used_tools = detect_used_tools(step.scene_with_view, response, step.highlighted_index)
    allowed_tools = get_allowed_tools(step.task)
    context = ExpressionContext.from_scene(step, response)
    is_theta_fixed = not (allowed_tools & {"line", "train"} or step.is_training_forced)
    if is_theta_fixed and response.scene.model == step.scene.model:
        original_theta = ExpressionContext.from_scene(step, step.scene_with_view).frame.theta
        if not np.allclose(context.frame.theta, original_theta) and "settings" not in used_tools:
            used_tools.add("line")
    for tool, description in TASK_TOOLS.items():
        if tool in used_tools and tool not in allowed_tools:
            comment = (
                f"the task does not let a student {description}, or this is another student’s work"
            )
            return ResponseGrade(0, comment)
    return ResponseGrade(int(context.is_task_complete()))


def parse_numeric_response(text: str) -> float | None:
    """Parse a number such as 0,5 or −3 or 80%. Return None if `text` is blank."""
    normalized_text = "".join(unicodedata.normalize("NFKC", text).split()).replace("−", "-")
    if not normalized_text:
        return None
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}%?", normalized_text):
        alternatives = f"{normalized_text.replace(',', '')} or {normalized_text.replace(',', '.')}"
        raise InputError(f"That number is ambiguous. Type {alternatives}.")
    value = parse_number(normalized_text, allow_percent=True)
    if value is None or not math.isfinite(value):
        raise InputError("Type a number, such as 3 or −0.25.")
    return value
