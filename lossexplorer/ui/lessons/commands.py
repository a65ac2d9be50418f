"""Commands that open, edit, save, export and submit lessons and homework."""

import re
from collections.abc import Callable
from copy import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QInputDialog, QLabel, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.io.loading import SCENE_SUFFIX
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.lessons.homework import (
    check_submission_size,
    has_per_student_data,
    make_student_copy,
    normalize_student_name,
)
from lossexplorer.lessons.lesson import MAX_NAME_LENGTH, Lesson
from lossexplorer.text.formatting import format_count
from lossexplorer.ui.lessons.player import LessonPlayer
from lossexplorer.ui.state.lesson_draft import LessonDraft
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.dialogs import (
    prompt_for_file,
    save_with_overwrite_prompt,
    show_message,
    show_question,
)
from lossexplorer.ui.widgets.progress import ProgressTaskRunner
from lossexplorer.ui.widgets.toast import show_toast
lazy from lossexplorer.io.lesson_file import save_lesson
lazy from lossexplorer.ui.lessons.validation import collect_lesson_errors

LESSON_FILE_FILTER = f"Lessons and homework (*{SCENE_SUFFIX})"
MAX_LISTED_ERRORS = 6
MAX_FILE_NAME_PART_LENGTH = 40  # characters
type OptionalCallback = Callable[[], object] | None


class LessonCommands(QObject):
    editing_changed = Signal()
    file_saved = Signal(Path)

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self.player = LessonPlayer(workspace)
        # Whether the editor is docked. It is hidden while a lesson is open.
        self.is_editing = False
        self.draft = workspace.lesson_draft
        self.homework = workspace.homework_draft
        self._window = window
        self._write_runner = LatestTaskRunner(self, queue_all=True)
        self._unsaved_changes = workspace.unsaved_changes
        self._validation_loader = ProgressTaskRunner(window)
        self.player.homework_ended.connect(self.submit_homework)
        self.homework.lesson_replaced.connect(self.resume_homework)
        self.draft.lesson_replaced.connect(self.set_editing)
        workspace.view_state.action_rejected.connect(partial(show_toast, window))

    @property
    def current_lesson(self) -> Lesson | None:
        """The open lesson, or the lesson in the editor if none is open."""
        if self.player.current_step:
            return self.player.lesson
        return self.draft.to_lesson() if self.is_editing and self.draft.steps else None

    @property
    def displayed_draft(self) -> LessonDraft | None:
        """The draft that File > Save writes, or None if it writes the scene."""
        if self.player.is_in_homework:
            return self.homework
        is_draft_displayed = self.player.is_preview if self.player.current_step else self.is_editing
        return self.draft if is_draft_displayed and self.draft.steps else None

    def open_lesson(self, lesson: Lesson, fingerprint: FileFingerprint | None = None) -> None:
        if not lesson.is_homework:
            self.player.resume_lesson(lesson, fingerprint)
            if step_index := self.player.step_index:
                show_toast(self._window, f"Resuming at step {step_index + 1}, where you left off")
        elif lesson.student_name:
            self.confirm_discard(
                self.homework,
                partial(self.homework.load_lesson, lesson, fingerprint, is_saved=True),
            )
        else:
            self.confirm_discard(self.homework, partial(self._prompt_student_name, lesson))

    def resume_homework(self) -> None:
        self.player.resume_lesson(self.homework.to_lesson())

    def set_editing(self, is_editing: bool = True) -> None:
        if is_editing:
            self.player.exit_lesson()
        self.is_editing = is_editing
        self.editing_changed.emit()

    def edit_lesson_copy(self, lesson: Lesson, fingerprint: FileFingerprint | None = None) -> None:
        self.confirm_discard(
            self.draft, partial(self.draft.load_lesson, lesson, fingerprint, is_saved=True)
        )

    def edit_open_lesson(self) -> None:
        player = self.player
        if player.is_preview:
            self.set_editing()
        elif player.lesson:
            self.edit_lesson_copy(player.lesson, player.fingerprint)

    def confirm_discard(self, draft: LessonDraft, on_confirmed: Callable[[], object]) -> None:
        """Call `on_confirmed`, after offering to save `draft` if it is modified."""
        if not draft.is_modified:
            on_confirmed()
            return
        draft_kind = "homework" if draft is self.homework else "lesson"
        generation = draft.generation
        actions: dict[str, Callable[[], object]] = {
            "Save": partial(self.save_draft, draft, on_confirmed),
            "Don’t save": partial(self._discard_or_confirm, draft, generation, on_confirmed),
        }
        show_question(
            self._window,
            "unsaved",
            f"Save your {draft_kind}?",
            "Unsaved changes will be lost.",
            actions,
        )

    def save_draft(self, draft: LessonDraft, on_saved: OptionalCallback = None) -> None:
        if draft.fingerprint:
            self._write_draft(draft, draft.generation, on_saved, draft.fingerprint.path)
        else:
            self.save_draft_as(draft, on_saved)

    def save_draft_as(self, draft: LessonDraft, on_saved: OptionalCallback = None) -> None:
        default_path = (
            draft.fingerprint.path
            if draft.fingerprint
            else _make_file_name(draft.to_lesson().title, draft.student)
        )
        write_file = partial(self._write_draft, draft, draft.generation, on_saved)
        prompt_for_file(self._window, "Save", LESSON_FILE_FILTER, write_file, default_path)

    def submit_homework(self) -> None:
        def show_submission_message() -> None:
            assert self.homework.fingerprint
            steps = enumerate(self.homework.steps, 1)
            unanswered_numbers = [
                str(step_number)
                for step_number, step in steps
                if step.gradable_question and step.response is None
            ]
            unanswered_note = (
                f"\n\nSteps with no answer yet: {', '.join(unanswered_numbers)}."
                if unanswered_numbers
                else ""
            )
            instructions = "Submit that file. Open it again to change an answer."
            show_message(
                self._window,
                f"Your work is in {self.homework.fingerprint.path}.",
                instructions + unanswered_note,
            )

        self.save_draft(self.homework, show_submission_message)

    def validate_and_export(self, export: Callable[[Lesson], object]) -> None:
        """Pass the current lesson to `export`, asking for confirmation if it has errors."""

        def on_validated(lesson: Lesson, errors: list[str] | InputError) -> None:
            if not errors:
                export(lesson)
                return
            error_text = (
                "\n".join(errors[:MAX_LISTED_ERRORS]) if isinstance(errors, list) else str(errors)
            )
            actions = {"Export it anyway": partial(export, lesson)}
            show_question(self._window, "mistakes", "This lesson has errors.", error_text, actions)

        if lesson := self.current_lesson:
            validate = partial(collect_lesson_errors, lesson)
            self._validation_loader.submit_with_progress(
                validate, partial(on_validated, lesson), "Checking the lesson…"
            )

    def export_student_copy(self, lesson: Lesson) -> None:

        try:
            check_submission_size(lesson)
        except InputError as error:
            show_message(self._window, "Students could not submit this lesson.", str(error))
            return
        default_path = _make_file_name(lesson.title, "for students")

        def write_file(path: Path) -> None:
            save = partial(save_lesson, path, make_student_copy(lesson))
            save_with_overwrite_prompt(
                self._window,
                self._write_runner,
                save,
                on_written,
                partial(self.export_student_copy, lesson),
            )

        def on_written(fingerprint: FileFingerprint) -> None:
            show_message(
                self._window, f"Hand out {fingerprint.path.name}.", _describe_student_copy(lesson)
            )

        prompt_for_file(
            self._window, "Save a student copy", LESSON_FILE_FILTER, write_file, default_path
        )

    def _discard_or_confirm(
        self, draft: LessonDraft, generation: int, discard: Callable[[], object]
    ) -> None:
        """Call `discard` if `draft` is still at `generation`, and otherwise confirm again.

        The user's confirmation covers only the lesson that `draft` held at `generation`.
        """
        if draft.generation == generation:
            discard()
        else:
            self.confirm_discard(draft, discard)

    def _write_draft(
        self, draft: LessonDraft, generation: int, on_saved: OptionalCallback, path: Path
    ) -> None:

        # An earlier save completed in the meantime and cleared the draft.
        if not draft.steps:
            show_toast(self._window, "There is no lesson left to save")
            return
        if draft.generation != generation:
            explanation = "Another lesson was opened after you chose Save."
            show_message(self._window, f"{path.name} was not saved.", explanation)
            return
        title = draft.title
        lesson = draft.to_lesson()

        def on_written(fingerprint: FileFingerprint) -> None:
            is_current = draft.generation == generation
            if is_current:
                draft.mark_saved(title, lesson.steps, fingerprint)
            if not lesson.is_homework:
                self._unsaved_changes.mark_saved_in_lesson(lesson)
            self.file_saved.emit(fingerprint.path)
            show_toast(self._window, f"Saved {fingerprint.path.name}")
            # `on_saved` may discard the draft, so confirm any edits made during the save.
            if on_saved and is_current:
                self.confirm_discard(draft, on_saved)

        save = partial(save_lesson, path, lesson, draft.fingerprint)
        save_with_overwrite_prompt(
            self._window,
            self._write_runner,
            save,
            on_written,
            partial(self.save_draft_as, draft, on_saved),
        )

    def _prompt_student_name(self, lesson: Lesson) -> None:
        def on_name_entered(entered_name: str) -> None:
            if normalize_student_name(entered_name):
                student = " ".join(entered_name.split())[:MAX_NAME_LENGTH]
                next_action = partial(
                    self.homework.load_lesson, replace(lesson, student_name=student), is_saved=True
                )
            else:
                next_action = partial(self._prompt_student_name, lesson)
            self._discard_or_confirm(self.homework, generation, next_action)

        def close_if_resumed() -> None:
            # The same homework was recovered or opened from a saved file.
            if self.homework.title == lesson.title:
                dialog.reject()

        generation = self.homework.generation
        dialog = QInputDialog(self._window)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Homework")
        dialog.setLabelText(
            f"{lesson.title}\n\nType your name or student number. It determines your data set,\n"
            "so it cannot be changed later."
        )
        dialog.setOkButtonText("Begin")
        for label in dialog.findChildren(QLabel):
            label.setTextFormat(Qt.TextFormat.PlainText)
        dialog.textValueSelected.connect(on_name_entered)
        self.homework.lesson_replaced.connect(close_if_resumed)
        dialog.finished.connect(lambda: self.homework.lesson_replaced.disconnect(close_if_resumed))
        dialog.open()


def _make_file_name(title: str, qualifier: str | None) -> Path:
    parts = (
        re.sub(r"[^\w-]+", " ", part).strip()[:MAX_FILE_NAME_PART_LENGTH]
        for part in (title, qualifier or "")
    )
    return Path((" - ".join(filter(None, parts)) or "lesson") + SCENE_SUFFIX)


def _describe_student_copy(lesson: Lesson) -> str:
    graded_steps = [
        (step_number, step)
        for step_number, step in enumerate(lesson.steps, 1)
        if step.gradable_question
    ]
    shared_step_numbers = [
        str(step_number) for step_number, step in graded_steps if not has_per_student_data(step)
    ]
    message_parts = [
        f"It holds no answers, and has {format_count(len(graded_steps), 'question')} to be graded."
    ]
    if shared_step_numbers:
        message_parts.append(
            f"Steps where every student has the same points: {', '.join(shared_step_numbers)}."
        )
    return " ".join([*message_parts, "Keep your own lesson: grading needs it."])
