"""Convert between a `Lesson` and its record, and save a lesson or homework file."""

from pathlib import Path
from typing import Any

from msgspec import structs

from lossexplorer.io import records
from lossexplorer.io.json_codec import encode_file, locate_errors, write_with_fingerprint
from lossexplorer.io.overwrite_check import FileFingerprint, check_overwrite, get_lesson_kind
from lossexplorer.io.scene_file import count_points, decode_scene, encode_scene_fields
from lossexplorer.io.schema import LessonRecord, SceneWithViewRecord, StepRecord
from lossexplorer.lessons.homework import check_submission_size
from lossexplorer.lessons.lesson import Lesson, SceneWithView, Step, check_point_count
from lossexplorer.lessons.markup import escape_markup


def save_lesson(
    path: Path, lesson: Lesson, fingerprint: FileFingerprint | None = None, overwrite: bool = False
) -> FileFingerprint:
    """Save a lesson. By default, do not overwrite another kind of file, or a modified one."""
    if not overwrite:
        check_overwrite(path, get_lesson_kind(lesson.student_name), fingerprint)
    if lesson.student_name == "":
        check_submission_size(lesson)
    record = LessonRecord(title=lesson.title, student=lesson.student_name, markup=True, steps=[])
    fields = structs.asdict(record) | {"steps": [*map(_encode_step, lesson.steps)]}
    return write_with_fingerprint(path, encode_file(lesson=fields))


def decode_lesson(record: LessonRecord) -> Lesson:
    check_point_count(sum(map(_count_step_points, record.steps)))  # before any are generated
    steps = tuple(
        _decode_step(step, f"$.lesson.steps[{index}]", has_markup=record.markup)
        for index, step in enumerate(record.steps)
    )
    return Lesson(record.title, steps, record.student)


def decode_scene_with_view(record: SceneWithViewRecord, json_path: str) -> SceneWithView:
    with locate_errors(f"{json_path}.view"):
        view_options = records.decode_view_options(record.view)
    return SceneWithView(decode_scene(record.scene, f"{json_path}.scene"), view_options)


def _count_step_points(record: StepRecord) -> int:
    parts = (record, record.solution, record.response)
    return sum(count_points(part.scene) for part in parts if isinstance(part, SceneWithViewRecord))


def _decode_step(record: StepRecord, json_path: str, *, has_markup: bool) -> Step:
    with locate_errors(json_path):
        task = records.decode_task(record.task) if record.task else None
        numeric = records.decode_numeric(record.numeric) if record.numeric else None
        multiple_choice = None
        if record.multiple_choice:
            multiple_choice = records.decode_multiple_choice(record.multiple_choice)
    solution = None
    if record.solution:
        solution = decode_scene_with_view(record.solution, f"{json_path}.solution")
    response = (
        decode_scene_with_view(record.response, f"{json_path}.response")
        if isinstance(record.response, SceneWithViewRecord)
        else record.response
    )
    to_markup = str if has_markup else escape_markup
    return Step(
        *decode_scene_with_view(record, json_path),
        text=to_markup(record.text),
        question=to_markup(record.question),
        answer=to_markup(record.answer),
        task=task,
        trains_on_reveal=record.train,
        highlighted_index=record.point,
        concealed_elements=record.conceal,
        multiple_choice=multiple_choice,
        numeric=numeric,
        resamples_per_student=record.own_points,
        solution=solution,
        response=response,
    )


def _encode_step(step: Step) -> dict[str, Any]:
    """Return the keys of `StepRecord` whose values are not None."""
    response = step.response
    fields = {
        "text": step.text,
        "question": step.question,
        "answer": step.answer,
        "task": step.task and records.encode_task(step.task),
        "train": step.trains_on_reveal,
        "point": step.highlighted_index,
        "conceal": step.concealed_elements,
        "multiple_choice": step.multiple_choice
        and records.encode_multiple_choice(step.multiple_choice),
        "numeric": step.numeric and records.encode_numeric(step.numeric),
        "own_points": step.resamples_per_student,
        "solution": step.solution and _encode_scene_with_view(step.solution),
        "response": _encode_scene_with_view(response)
        if isinstance(response, SceneWithView)
        else response,
        **_encode_scene_with_view(step.scene_with_view),
    }
    return {key: value for key, value in fields.items() if value is not None}


def _encode_scene_with_view(scene_with_view: SceneWithView) -> dict[str, Any]:
    scene, view_options = scene_with_view
    return {"view": records.encode_view_options(view_options), "scene": encode_scene_fields(scene)}
