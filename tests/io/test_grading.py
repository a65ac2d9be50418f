"""Grading of student submissions and the grade file that it writes."""

import csv
import os
from copy import replace

import numpy as np
import pytest

from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.run import Run
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.homework import (
    make_student_copy,
    personalize_step,
)
from lossexplorer.lessons.lesson import SceneWithView

LESSON = open_lesson(EXAMPLE_ASSIGNMENT_NAME)


def compute_correct_responses(student_name):
    boundary_step, loss_step, _, error_count_step, regularization_step = (
        personalize_step(step, student_name) for step in LESSON.steps
    )
    optimal_theta = Run(boundary_step.scene).run_to_completion().theta
    sign = 2 * loss_step.scene.data.labels[loss_step.highlighted_index] - 1
    return [
        SceneWithView(
            replace(boundary_step.scene, warm_start_theta=optimal_theta), boundary_step.view_options
        ),
        max(0, float(1 - sign * 0.2 * loss_step.scene.points[loss_step.highlighted_index].sum())),
        2,
        Run(error_count_step.scene).run_to_completion().evaluation.error_count,
        SceneWithView(
            regularization_step.scene.with_settings(l2=5), regularization_step.view_options
        ),
    ]


def save_submission(path, student_name, responses, lesson=LESSON):
    student_copy = make_student_copy(lesson)
    steps = [
        replace(step, response=response)
        for step, response in zip(student_copy.steps, responses, strict=False)
    ]
    save_lesson(path, replace(student_copy, student_name=student_name, steps=tuple(steps)))
    return path


def grade_directory(directory):
    output_path = directory / ".marks.csv"
    assert main(["grade", EXAMPLE_ASSIGNMENT_NAME, str(directory), "-o", str(output_path)]) == 0
    _, *rows = csv.reader(output_path.read_text("utf-8-sig").splitlines())
    return {row[0]: row[1:] for row in rows}


def test_grades_are_recomputed_on_personalized_data(tmp_path):
    for name in ("Ada", "Bo", "12345"):
        save_submission(tmp_path / f"{name}.lossx", name, compute_correct_responses(name))
    save_submission(tmp_path / "copied.lossx", "Cy", compute_correct_responses("Ada"))
    tampered_responses = compute_correct_responses("Di")
    scene = tampered_responses[0].scene
    tampered_responses[0] = tampered_responses[0]._replace(
        scene=replace(scene, data=scene.data.select_subset(np.arange(4)))
    )
    small_weight_scene = replace(
        personalize_step(LESSON.steps[4], "Di").scene, warm_start_theta=np.array([0.01, 0, 0])
    )
    tampered_responses[4] = tampered_responses[4]._replace(scene=small_weight_scene)
    save_submission(tmp_path / "edited.lossx", "Di", tampered_responses)
    save_submission(tmp_path / "blank.lossx", "Ed", [None] * 5)
    grades = grade_directory(tmp_path)
    assert [grades[name][:7] for name in ("Ada", "Bo", "12345")] == [[*"11111", "5", "5"]] * 3
    assert grades["Cy"][0] == "0"
    assert grades["Cy"][4] == "0"
    assert "another student’s work" in grades["Cy"][-1]
    assert grades["Di"][:5] == [*"01110"]
    assert grades["Ed"][:6] == [""] * 5 + ["0"]


def test_invalid_and_duplicate_submissions_are_reported_and_skipped(tmp_path, capsys):
    valid_path = save_submission(tmp_path / "new.lossx", "Ada", [None, None, 2, None, None])
    os.utime(save_submission(tmp_path / "old.lossx", "ADA", [None] * 5), (1, 1))
    (tmp_path / "torn.lossx").write_bytes(valid_path.read_bytes()[:900])
    (tmp_path / "scored.lossx").write_bytes(
        valid_path.read_bytes().replace(b'"markup"', b'"total": 5, "markup"')
    )
    (tmp_path / "essay.docx").write_bytes(b"PK")
    save_submission(tmp_path / "other.lossx", "Bo", [None] * 5, open_lesson("hinge"))
    save_lesson(tmp_path / "unbegun.lossx", make_student_copy(LESSON))
    save_lesson(tmp_path / "own.lossx", LESSON)
    (row,) = grade_directory(tmp_path).values()
    assert row[5] == "1"
    assert "old.lossx, which scores 0" in row[-1]
    stdout = capsys.readouterr().out
    for expected_message in (
        "old.lossx: a duplicate",
        "torn.lossx: the file is damaged",
        "scored.lossx: the file is damaged",
        "essay.docx: not a .lossx",
        "other.lossx: of another assignment",
        "unbegun.lossx: a student copy that nobody has started",
        "own.lossx: a lesson",
    ):
        assert expected_message in stdout


@pytest.mark.parametrize("name", ["=1+1", "+49", "@x", "-A1", "007", "3-12", "1e5", "1" * 16])
def test_student_name_is_escaped_for_spreadsheets(tmp_path, name):
    save_submission(tmp_path / "a.lossx", name, [None] * 5)
    assert list(grade_directory(tmp_path)) == [f"'{name}"]


def test_grades_and_student_copy_do_not_overwrite_other_files(tmp_path, capsys):
    submission_path = save_submission(tmp_path / "a.lossx", "Ada", [None] * 5)
    table = tmp_path / "data.csv"
    table.write_text("a,b\n")
    assert (
        main(["grade", EXAMPLE_ASSIGNMENT_NAME, str(tmp_path / "*.lossx"), "-o", str(table)]) == 2
    )
    assert table.read_text() == "a,b\n"
    assert "Ada: 0 of 5" in capsys.readouterr().out
    assert main(["grade", str(submission_path), str(submission_path)]) == 2
    lesson_path = tmp_path / "own.lossx"
    save_lesson(lesson_path, LESSON)
    with pytest.raises(InputError, match="holds a lesson"):
        save_lesson(lesson_path, make_student_copy(LESSON))
