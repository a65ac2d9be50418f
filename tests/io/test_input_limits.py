"""Inputs that exceed a limit, and regression tests for edge cases found by fuzzing."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.lossx_file import decode_lossx_file
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import parse_table
from lossexplorer.lessons.lesson import MAX_LESSON_STEPS, MAX_TEXT_LENGTH, Lesson, LessonTask, Step
from tests.support import oversized_inputs
from tests.support.paths import REPOSITORY_ROOT


def read_scene(**fields):
    return decode_lossx_file(
        json.dumps({"format": "lossexplorer", "version": 1, "scene": fields}).encode()
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
def test_oversized_inputs_are_rejected_within_memory_limit(tmp_path):
    command = [sys.executable, "-m", oversized_inputs.__name__, tmp_path]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    stdout = subprocess.check_output(command, env=environment, timeout=120)
    messages = {name: message for name, message, _ in map(json.loads, stdout.splitlines())}
    for name, (_, expected_message) in oversized_inputs.FAST_CASES.items():
        assert expected_message in messages[name]


def test_maximum_length_lesson_is_within_limits(make_scene, tmp_path):
    scene = make_scene("five", size=10, class_weight="balanced")
    text = ('"[,{' * MAX_TEXT_LENGTH)[:MAX_TEXT_LENGTH]
    view_options = ViewOptions(compared_losses=("log", "hinge") * 12)
    step = Step(scene, view_options, text, text, text, LessonTask("errors", "n", "classes"))
    save_lesson(tmp_path / "long", Lesson("Long", (step,) * MAX_LESSON_STEPS))
    lesson = decode_lossx_file((tmp_path / "long").read_bytes())[2]
    assert [step.answer for step in lesson.steps] == [text] * MAX_LESSON_STEPS


@pytest.mark.parametrize("fields", [{"a\r\nb\u2028c": 1}, {"settings": {"features": "x" * 9000}}])
def test_error_quoting_scene_content_is_one_short_line(fields):
    with pytest.raises(InputError, match=r"unknown field `a b c`|Choose from: linear") as error:
        read_scene(**fields)
    assert len(str(error.value).splitlines()) == 1
    assert len(str(error.value)) < 500


def test_initial_theta_length_is_validated_after_test_split():
    source = {"name": "five", "size": 12, "noise": 0.5}
    with pytest.raises(InputError, match=r'"start" must have \d+ parameters, got 3'):
        read_scene(source=source, test_share=0.3, start=[1, 2, 3], settings={"features": "stumps"})


def test_scaler_that_overflows_rbf_features_is_rejected():
    with pytest.raises(InputError, match='"units" puts the points out of range'):
        read_scene(points=[[1, 2, 0], [3, 4, 1]], units={"reach": [1e-199, 3]})


def test_formula_derivative_is_zero_at_cusp():
    loss = read_scene(points=[], settings={"loss": "sqrt(relu(m) - tanh(m))"})[0].loss
    margins = np.array([-1.0, 0.0, 1e-9])
    assert np.isfinite(list(loss.iter_derivatives(margins))).all()
    expected = -0.5 / np.cosh(1) ** 2 / np.sqrt(np.tanh(1))
    assert loss.compute_derivative(margins)[:2] == pytest.approx([expected, 0])


def test_unicode_space_does_not_split_libsvm_value():
    data = extract_dataset(parse_table("1 1:1\u00a0000.5 2:3\n0 1:2 2:4\n0 1:\u2028 2:1")).data
    assert data.points.tolist() == [[1000.5, 3], [2, 4]]
    assert data.skipped_row_count == 1


def test_non_breaking_space_does_not_separate_cells_in_long_table():
    data = extract_dataset(
        parse_table("1.5 2.5 a\n" * 9000 + "1.5 2\u00a0000\n" + "3 4 b\n" * 30000)
    ).data
    assert data.class_names == ("a", "b")
    assert data.skipped_row_count == 1


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("line_ending", ["\n", "\n\n", "\r\r\n", "\r"])
def test_long_table_preserves_float_bits_and_row_numbers(quote, line_ending):
    rng = np.random.default_rng(0)
    values = rng.normal(size=9000) * 10.0 ** rng.integers(-29, 29, 9000)
    cells = [repr(value) for value in values.tolist()]
    cells[1000:1003] = "9007199254740993", "123456789012345678901234567", "1e-400"
    cells[3000] = "-0"
    cells[5000] = ""
    cells[7000] = "+.5"
    cells[8000] = "007"
    rows = [
        f"{index % 7},{quote}{cell}{quote},{'éb'[index % 2]}" for index, cell in enumerate(cells)
    ]
    text = line_ending.join(["x,y,label", *rows[:4000], "x,y,label", *rows[4000:]])
    data = extract_dataset(parse_table(text)).data
    assert (
        data.points[:, 1].tobytes() == np.array([float(cell) for cell in cells if cell]).tobytes()
    )
    assert data.labels.tolist() == np.delete([1, 0] * 4500, 5000).tolist()
    lines_per_row = 2 if line_ending == "\n\n" else 1
    with pytest.raises(InputError, match=f"row {9002 * lines_per_row + 1},"):
        extract_dataset(parse_table(f"{text}{line_ending}1,oops,b"))
