"""Grade students' submissions, and write the grades as CSV."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.csv_export import encode_csv_rows, escape_csv_cell
from lossexplorer.io.export_file import parse_exported_csv, read_existing_output
from lossexplorer.io.filesystem import write_file
from lossexplorer.io.loading import (
    SCENE_SUFFIX,
    TableOptions,
    open_lossx_file,
    open_source,
    prefix_errors_with_path,
)
from lossexplorer.io.overwrite_check import OverwriteError
from lossexplorer.lessons.homework import (
    ResponseGrade,
    grade_response,
    normalize_student_name,
    personalize_step,
)
from lossexplorer.lessons.lesson import Lesson, Step
from lossexplorer.lessons.permissions import detect_used_tools
from lossexplorer.text.formatting import format_count

_SUMMARY_COLUMNS = ("total", "out of", "file", "remarks")


class Submission(NamedTuple):
    path: Path
    student: str
    grades: dict[int, ResponseGrade]  # by 1-based step number
    modified_time: float

    @property
    def total_score(self) -> int:
        return sum(grade.score or 0 for grade in self.grades.values())

    @property
    def remarks(self) -> list[str]:
        return [
            f"step {number}: {grade.comment}"
            for number, grade in self.grades.items()
            if grade.comment
        ]


class GradingReport(NamedTuple):
    question_numbers: list[int]  # 1-based numbers of the graded steps
    student_submissions: list[list[Submission]]  # per student, newest first; only the newest counts
    skipped: list[str]  # a message for each file that has no row in the CSV

    @property
    def summary(self) -> str:
        message = f"Graded {format_count(len(self.student_submissions), 'student')}"
        message += f" on {format_count(len(self.question_numbers), 'question')}."
        if self.skipped:
            message += f" Skipped {format_count(len(self.skipped), 'file')}."
        return message

    def format_lines(self) -> list[str]:
        lines = []
        for newest, *_ in self.student_submissions:
            score = (
                f"{isolate_rtl_text(newest.student)}: {newest.total_score} of {len(newest.grades)}"
            )
            lines.append("; ".join([score, *newest.remarks]))
        return lines + [f"Skipped {message}" for message in self.skipped]


def load_answer_key(name: str) -> Lesson:
    lesson = open_source(name, create_default_scene(), TableOptions()).lesson
    if lesson is None:
        raise InputError(f"{name} is not a lesson. Give your lesson first, then the submissions.")
    if lesson.is_homework:
        raise InputError(f"{name} is a student copy, with no answers. Grade with your own lesson.")
    if not any(step.gradable_question for step in lesson.steps):
        raise InputError(f"{name} has no task, multiple choice or numeric question to grade.")
    return lesson


def grade_submissions(lesson: Lesson, names: Iterable[str]) -> GradingReport:
    """Grade the files in `names`, which are files, directories or glob patterns."""
    question_numbers = [
        number for number, step in enumerate(lesson.steps, 1) if step.gradable_question
    ]
    for number in question_numbers:
        question = lesson.steps[number - 1].gradable_question
        if getattr(question, "correct_answer", 0) is None:
            raise InputError(f"Step {number} of the lesson has no correct answer to grade against.")
    by_student: dict[str, list[Submission]] = {}
    skipped = []
    for path in dict.fromkeys(path for name in names for path in _expand_paths(name)):
        raise_if_cancelled()
        try:
            submission = _grade_submission(lesson, path)
            by_student.setdefault(normalize_student_name(submission.student), []).append(submission)
        except InputError as error:
            skipped.append(f"{path.parent}{os.sep}{error}".removeprefix(f".{os.sep}"))
    student_submissions = [
        sorted(by_student[name], key=lambda submission: -submission.modified_time)
        for name in sorted(by_student)
    ]
    for newest, *duplicates in student_submissions:
        skipped += [
            f"{duplicate.path}: a duplicate; the newest file of that student, {newest.path}, counts"
            for duplicate in duplicates
        ]
    return GradingReport(question_numbers, student_submissions, skipped)


def save_grades(path: Path, report: GradingReport, overwrite: bool = False) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"The grades file must have a name that ends in .csv, got {path.name}.")
    if not overwrite and (contents := read_existing_output(path)) and not _is_grades_csv(contents):
        raise OverwriteError(
            f"{path.name} holds something else, which saving the grades would destroy."
        )
    header = [
        "student",
        *(f"step {number}" for number in report.question_numbers),
        *_SUMMARY_COLUMNS,
    ]
    rows = (_build_grades_row(*submissions) for submissions in report.student_submissions)
    # The byte-order mark tells Excel that the file is UTF-8.
    write_file(path, [codecs.BOM_UTF8, encode_csv_rows([header]), encode_csv_rows(rows)])


def _is_grades_csv(contents: bytes) -> bool:
    """Return whether the header and every row are ones that `save_grades` could have written."""
    match parse_exported_csv(contents):
        case [["student", *step_columns, "total", "out of", "file", "remarks"], *rows]:
            return all(re.fullmatch(r"step \d+", column) for column in step_columns) and all(
                _is_grades_row(row, len(step_columns)) for row in rows
            )
    return False


def _is_grades_row(row: list[str], question_count: int) -> bool:
    if len(row) != 1 + question_count + len(_SUMMARY_COLUMNS):
        return False
    _, *scores, total, maximum, file_name, remarks = row
    return (
        set(scores) <= {"", "0", "1"}
        and total == str(scores.count("1"))
        and maximum == str(question_count)
        and bool(file_name)
        and (not remarks or re.match(r"step \d+: |also handed in ", remarks) is not None)
    )


def _build_grades_row(newest: Submission, *duplicates: Submission) -> list[object]:
    remarks = newest.remarks + [
        f"also handed in {duplicate.path}, which scores {duplicate.total_score}"
        for duplicate in duplicates
    ]
    return [
        _escape_student_name(newest.student),
        *(grade.score for grade in newest.grades.values()),
        newest.total_score,
        len(newest.grades),
        escape_csv_cell(str(newest.path)),
        "; ".join(remarks),
    ]


def _escape_student_name(name: str) -> str:
    """Escape a name that a spreadsheet would convert: 007 to 7, or 3-12 to a date.

    A long number would be converted to scientific notation, such as 1.2E+15.
    """
    looks_numeric = re.fullmatch(r"[\d\W]+([eE][\d+-]+)?", name)
    is_safe_integer = re.fullmatch(r"[1-9]\d{,10}", name)
    return f"'{name}" if looks_numeric and not is_safe_integer else escape_csv_cell(name)


def _expand_paths(name: str) -> Iterator[Path]:
    """Yield the files in a directory or matching a glob, which Windows shells do not expand."""
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name))
    for path in map(Path, matches or [name]):
        if os.path.isdir(path):
            files = sorted(file for file in path.rglob("*") if file.is_file())
            yield from (file for file in files if not file.name.startswith("."))
        else:
            yield path


def _grade_submission(lesson: Lesson, path: Path) -> Submission:
    with prefix_errors_with_path(path):
        if path.suffix.lower() not in (SCENE_SUFFIX, ".json", ".txt", ""):
            raise InputError(f"not a {SCENE_SUFFIX} file")
    submitted = open_lossx_file(path).lesson
    with prefix_errors_with_path(path):
        if submitted is None or submitted.student_name is None:
            raise InputError(f"a {'lesson' if submitted else 'scene'}, not a student’s work")
        if not normalize_student_name(submitted.student_name):
            raise InputError("a student copy that nobody has started")
        has_same_length = len(submitted.steps) == len(lesson.steps)
        if not has_same_length or not all(
            map(_is_same_step, lesson.steps, submitted.steps, strict=True)
        ):
            raise InputError(f"of another assignment, or another version: “{submitted.title}”")
        grades = {}
        for number, (step, submitted_step) in enumerate(
            zip(lesson.steps, submitted.steps, strict=True), 1
        ):
            if step.gradable_question:
                grade = grade_response(
                    personalize_step(step, submitted.student_name), submitted_step.response
                )
                if (
                    _get_question_texts(step) != _get_question_texts(submitted_step)
                    and not grade.comment
                ):
                    grade = grade._replace(comment="it was worded differently")
                grades[number] = grade
        if submitted.title != lesson.title and any(grade.comment for grade in grades.values()):
            raise InputError(f"of another assignment: “{submitted.title}”")
        return Submission(
            path, " ".join(submitted.student_name.split()), grades, path.stat().st_mtime
        )


def _is_same_step(expected: Step, submitted: Step) -> bool:
    """Compare two steps, ignoring text and answers, which may be corrected after distribution."""
    if type(expected.gradable_question) is not type(submitted.gradable_question):
        return False
    if len(expected.texts) != len(submitted.texts):
        return False
    return not detect_used_tools(expected.scene_with_view, submitted.scene_with_view, None)


def _get_question_texts(step: Step) -> tuple[str, ...]:
    return (step.question, *(step.multiple_choice.choices if step.multiple_choice else ()))
