"""Student copies, personalization and numeric responses of the example assignment."""

import json
from copy import replace

import numpy as np
import pytest

from lossexplorer.core.errors import InputError
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.expressions import is_correct_response
from lossexplorer.lessons.homework import (
    make_student_copy,
    parse_numeric_response,
    personalize_step,
)
from lossexplorer.lessons.lesson import NumericQuestion
from lossexplorer.lessons.validation import find_step_problems

LESSON = open_lesson(EXAMPLE_ASSIGNMENT_NAME)


def test_example_is_valid_and_student_copy_has_no_answers(tmp_path):
    assert not [problem for step in LESSON.steps for problem in find_step_problems(step)]
    path = tmp_path / "copy.lossx"
    save_lesson(path, make_student_copy(LESSON))
    for step in json.loads(path.read_bytes())["lesson"]["steps"]:
        assert step["answer"] == ""
        assert step.get("solution") is None
        assert all(step.get(key, {}).get("right") is None for key in ("numeric", "multiple_choice"))


def test_personalization_is_stable_under_name_normalization():
    template = LESSON.steps[1]
    step = personalize_step(template, "Ada L")
    same_student_step = personalize_step(template, " ａda  l")
    other_student_step = personalize_step(template, "Ada M")
    assert step.scene.dataset_spec.seed == 449707095
    assert same_student_step.scene.dataset_spec.seed == 449707095
    assert other_student_step.scene.dataset_spec.seed != 449707095
    expected_label = template.scene.data.labels[template.highlighted_index]
    assert step.scene.data.labels[step.highlighted_index] == expected_label


@pytest.mark.parametrize(
    ("text", "expected"),
    [("−0,5", -0.5), (" 80 %", 0.8), ("１２", 12), ("0,125", 0.125), ("", None)],
)
def test_numeric_response_accepts_common_notations(text, expected):
    assert parse_numeric_response(text) == expected


@pytest.mark.parametrize("text", ["1,000", "nan", "1e999", "two"])
def test_ambiguous_or_invalid_numeric_response_is_rejected(text):
    with pytest.raises(InputError):
        parse_numeric_response(text)


def test_computed_answer_accepts_displayed_rounding():
    step = replace(LESSON.steps[1], numeric=NumericQuestion("accuracy"))
    accuracy = np.mean((step.scene.points.sum(axis=1) > 0) == step.scene.data.labels)
    answers = (accuracy, round(accuracy, 2), round(100 * accuracy), accuracy + 0.02)
    assert [is_correct_response(step, answer) for answer in answers] == [True, True, True, False]
