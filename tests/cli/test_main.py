"""Command-line entry point: `fit`, help, error reporting and the self-test."""

import json
import subprocess
import sys

import numpy as np
import pytest

from lossexplorer.cli import main
from lossexplorer.cli.parser import VIEW_NAMES_HELP
from lossexplorer.ui.shell import headless_render
from tests.support.reference_models import make_logistic_regression


@pytest.fixture
def csv_table(tmp_path, make_scene):
    data = make_scene().data
    points = data.points * (20, 0.01) + (50, -3)
    rows = [
        f"{x},{y},{['no', 'yes'][label]}" for (x, y), label in zip(points, data.labels, strict=True)
    ]
    path = tmp_path / "marks.csv"
    path.write_text("\n".join(["hours,sleep,passed", *rows]))
    return str(path), points, data.labels


def test_fit_reports_hyperplane_in_file_units(csv_table, capsys):
    path, points, labels = csv_table
    assert main(["fit", path, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    reference_model = make_logistic_regression(solver="newton-cholesky", tol=1e-12).fit(
        points, labels
    )
    assert result["weights"] == pytest.approx(reference_model.coef_[0], rel=1e-5)
    assert result["bias"] == pytest.approx(reference_model.intercept_[0], rel=1e-5)
    assert result["errors"] == np.count_nonzero(reference_model.predict(points) != labels)
    assert result["columns"] == ["hours", "sleep"]
    assert result["classes"] == ["no", "yes"]


def test_start_option_uses_file_units_and_accepts_negative_values(csv_table, capsys):
    main(["fit", csv_table[0], "--start", "-1,2,0.5", "--steps", "0", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert [*result["weights"], result["bias"]] == pytest.approx([-1, 2, 0.5])


def test_fit_prints_text_report(csv_table, capsys):
    main(["fit", csv_table[0]])
    output = capsys.readouterr().out
    assert "hours" in output
    assert "of 60 points misclassified" in output


@pytest.mark.parametrize(
    ("options", "expected_unused_options"),
    [
        ("--rate 2", ["--rate"]),
        ("--optimizer gd --rate 2 --batch 4", ["--batch"]),
        ("--optimiser sgd --rate 2 --batch 4", []),
    ],
)
def test_unused_optimizer_option_is_reported(options, expected_unused_options, capsys):
    assert main(["fit", "overlap", "--steps", "3", *options.split()]) == 0
    assert [
        line.split()[1] for line in capsys.readouterr().err.splitlines()
    ] == expected_unused_options


def test_infinite_objective_is_json_null(capsys):
    main(
        ["fit", "overlap", "--loss", "exponential", "--start", "-900,0,0", "--steps", "0", "--json"]
    )
    assert json.loads(capsys.readouterr().out)["objective"] is None


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("fit", "FILE"),
        ("fit absent.csv", "absent.csv"),
        ("fit mons", "moons"),
        ("fit empty", "two classes"),
        ("fit overlap --loss hinje", "hinge"),
        ("fit overlap --optimizer best", "auto, gd"),
        ("fit overlap --l2 -1", "l2"),
        ("fit overlap --l2 nan", "l2"),
        ("fit overlap --rate 0", "rate"),
        ("fit overlap --steps many", "--steps"),
        ("fit overlap --start 1,2", "--start"),
        ("fit overlap --colour red", "--colour"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_code_2(arguments, expected_text, capsys):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_text in line


def test_fit_does_not_import_qt(csv_table):
    script = (
        "import sys, lossexplorer.cli as c; c.main(sys.argv[1:]); print('PySide6' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "fit", csv_table[0]])
    assert output.splitlines()[-1] == b"False"


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_import_neither_qt_nor_numpy(option):
    command = [sys.executable, "-X", "importtime", "-m", "lossexplorer", option]
    process = subprocess.run(command, capture_output=True, check=True)
    assert b"Loss Explorer" in process.stdout or b"usage" in process.stdout
    assert b"PySide6" not in process.stderr
    assert b"numpy" not in process.stderr


def test_help_lists_all_renderable_views():
    listed_views = [entry.removeprefix("or ").split()[0] for entry in VIEW_NAMES_HELP.split(", ")]
    assert sorted(listed_views) == sorted(headless_render.RENDERABLE_VIEWS)


# The UI tests cover every lesson, and the build runs the complete self-test.
SKIP_LESSONS_SOURCE = "from lossexplorer.ui.shell import self_test as s; del s.CHECKS['lessons']"
BREAK_FORMULAS_SOURCE = """
sys.modules['ziamath'] = None
from lossexplorer.ui.shell import self_test as s
s.CHECKS = {name: check for name, check in s.CHECKS.items() if name.startswith('losses')}
"""


@pytest.mark.parametrize(
    ("setup_source", "expected_exit_code", "expected_line"),
    [(SKIP_LESSONS_SOURCE, 0, b"ok      losses"), (BREAK_FORMULAS_SOURCE, 1, b"FAILED  losses")],
)
def test_self_test_reports_success_or_failed_check(setup_source, expected_exit_code, expected_line):
    script = f"import sys, lossexplorer.cli as c\n{setup_source}\nsys.exit(c.main(['--self-test']))"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert process.returncode == expected_exit_code
    assert expected_line in process.stdout


WRITE_SETTING_SOURCE = """
from PySide6.QtCore import QSettings
from lossexplorer.cli import main
from lossexplorer.ui.shell import self_test
user_settings = QSettings("lossexplorer", "lossexplorer")
self_test.CHECKS = {"a setting": lambda *_: QSettings().setValue("probe", 1)}
assert main(["--self-test"]) == 0
was_modified = user_settings.contains("probe")
QSettings().remove("probe")
assert not was_modified
"""


def test_self_test_does_not_modify_user_settings():
    subprocess.run([sys.executable, "-c", WRITE_SETTING_SOURCE], check=True)


def test_no_standardize_applies_to_saved_scene(tmp_path, capsys):
    options = ["--l2", "1", "--optimizer", "exact", "--json"]
    scene_path = str(tmp_path / "a.lossx")
    main(["fit", "penguins", *options, "--save", scene_path])
    for source in (scene_path, "penguins"):
        main(["fit", source, *options, "--no-standardize"])
    standardized, actual, expected = (
        json.loads(line) for line in capsys.readouterr().out.splitlines()
    )
    assert actual["objective"] == pytest.approx(expected["objective"]) != standardized["objective"]
