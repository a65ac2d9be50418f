"""The dialog that grades a directory of submissions against a lesson and saves the grades."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDialog, QFileDialog, QPlainTextEdit, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.io.grading import GradingReport, grade_submissions, load_answer_key, save_grades
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.lessons.commands import LESSON_FILE_FILTER
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    make_column,
    make_label,
    make_push_button,
    make_row,
)
from lossexplorer.ui.widgets.dialogs import (
    make_file_dialog,
    prompt_for_file,
    run_with_error_dialog,
    save_with_overwrite_prompt,
)
from lossexplorer.ui.widgets.progress import ProgressTaskRunner
from lossexplorer.ui.widgets.properties import set_properties


class GradingDialog(QDialog):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        set_properties(self, windowTitle="Grade homework", objectName="grading")
        self._lesson: Lesson | None = None
        self._submission_paths: list[str] = []
        self._report: GradingReport | None = None
        self._grading_loader = ProgressTaskRunner(self)
        self._file_runner = LatestTaskRunner(self, queue_all=True)
        self._lesson_label = make_label(word_wrap=True)
        self._directory_label = make_label(word_wrap=True)
        self.summary_label = make_label(object_name="heading", word_wrap=True)
        self.details_view = set_properties(
            QPlainTextEdit(readOnly=True), accessibleName="Grades", minimumHeight=200
        )
        self._save_button = make_push_button(
            "Save the grades…", "As a CSV file, for a spreadsheet", self._prompt_save_grades
        )
        self._save_button.setObjectName("primary")
        lesson_button = make_push_button(
            "Your lesson…", "The lesson that contains the answers", self._prompt_lesson_file
        )
        directory_button = make_push_button(
            "Submissions…",
            "The folder that contains the students’ submissions",
            self._prompt_directory,
        )
        input_rows = [
            make_row(lesson_button, self._lesson_label, spacing=10),
            make_row(directory_button, self._directory_label, spacing=10),
        ]
        for button, row in zip((lesson_button, directory_button), input_rows, strict=True):
            button.setFixedWidth(130)
            row.setStretch(1, 1)
        button_row = make_row(
            STRETCH,
            make_push_button("Close", "Close this dialog", self.reject),
            self._save_button,
            spacing=6,
        )
        self.setLayout(
            make_column(
                *input_rows,
                self.summary_label,
                self.details_view,
                button_row,
                margins=(16, 16, 16, 14),
                spacing=10,
            )
        )
        self.resize(620, 440)
        self.finished.connect(self._grading_loader.cancel)

    def set_lesson(self, lesson: Lesson | None) -> None:
        if (
            lesson
            and not lesson.is_homework
            and any(step.gradable_question for step in lesson.steps)
        ):
            self._lesson = lesson
        self._grade_submissions()

    def _prompt_lesson_file(self) -> None:
        def load_lesson(path: Path) -> None:
            task = partial(load_answer_key, str(path))
            run_with_error_dialog(self, self._file_runner, task, self.set_lesson, "used")

        prompt_for_file(self, "Your lesson, with its answers", LESSON_FILE_FILTER, load_lesson)

    def _prompt_directory(self) -> None:
        dialog = make_file_dialog(self, "The folder of submissions")
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.fileSelected.connect(self._on_directory_selected)
        dialog.open()

    def _on_directory_selected(self, directory: str) -> None:
        self._submission_paths = [directory]
        self._grade_submissions()

    def _grade_submissions(self) -> None:
        lesson = self._lesson
        self._lesson_label.setText(lesson.title if lesson else "Not chosen yet")
        self._directory_label.setText("".join(self._submission_paths) or "Not chosen yet")
        self._show_report(None)
        if lesson and self._submission_paths:
            self._grading_loader.submit_with_progress(
                partial(grade_submissions, lesson, self._submission_paths),
                self._show_report,
                "Grading…",
            )

    def _show_report(self, result: GradingReport | InputError | None) -> None:
        report = result if isinstance(result, GradingReport) else None
        self._report = report
        self.summary_label.setText(report.summary if report else str(result or ""))
        self.details_view.setPlainText("\n".join(report.format_lines()) if report else "")
        self._save_button.setEnabled(bool(report and report.student_submissions))

    def _prompt_save_grades(self) -> None:
        # Capture the report, because a pending task may replace it while the file dialog is open.
        report = self._report

        def save_report(path: Path) -> None:
            if report:
                write = partial(save_grades, path, report)
                save_with_overwrite_prompt(
                    self,
                    self._file_runner,
                    write,
                    lambda _: on_saved(path),
                    self._prompt_save_grades,
                )

        def on_saved(path: Path) -> None:
            self.summary_label.setText(f"Saved {path.name}.")

        prompt_for_file(
            self, "Save the grades", "CSV files (*.csv)", save_report, Path("marks.csv")
        )
