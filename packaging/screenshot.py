"""Regenerate the screenshots in docs/: `.venv/bin/python packaging/screenshot.py`."""

import os
import subprocess
import sys
from copy import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest

from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"


def set_up_initial_view(window: MainWindow) -> None:
    wait_for_training(window)
    margins = window.workspace.playback.frame.evaluation.margins
    window.workspace.view_state.set_hovered_index(int(margins.argmin()))


def set_up_lecture(window: MainWindow) -> None:
    window.lesson_player.start_lesson(open_lesson("exponential-loss"), 2)
    window.presenter_mode.toggle_active()
    window.showNormal()
    window.resize(1280, 720)


def set_up_editor(window: MainWindow) -> None:
    window.lesson_commands.edit_lesson_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    window.side_panels.lesson_editor.controls_button.setChecked(False)
    window.side_panels.lesson_editor.go_to_step(1)


def set_up_homework(window: MainWindow) -> None:
    student_copy = make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    window.workspace.homework_draft.load_lesson(
        replace(student_copy, student_name="20270142"), is_saved=True
    )
    window.lesson_player.go_to_step(2)
    window.lesson_player.record_response(2)


def wait_for_training(window: MainWindow) -> None:
    QTest.qWait(800)
    while window.workspace.playback.timer.isActive():
        QTest.qWait(100)


render_arguments = [
    "-m",
    "lossexplorer",
    "render",
    "overlap",
    "--loss",
    "hinge",
    "--view",
    "window",
    "-o",
]
subprocess.run([sys.executable, *render_arguments, DOCS_DIRECTORY / "training.gif"], check=True)

os.environ.update(QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR="1.25")
with TemporaryDirectory() as settings_directory:  # ignore the user's theme and lesson progress
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)
    get_or_create_application()
    setup_functions = {
        "window": set_up_initial_view,
        "lecture": set_up_lecture,
        "editor": set_up_editor,
        "homework": set_up_homework,
    }
    for name, set_up_window in setup_functions.items():
        main_window = MainWindow(create_default_scene().with_settings(loss="hinge"))
        main_window.show()
        set_up_window(main_window)
        wait_for_training(main_window)
        main_window.grab().save(str(DOCS_DIRECTORY / f"{name}.png"))
        main_window.force_close()
