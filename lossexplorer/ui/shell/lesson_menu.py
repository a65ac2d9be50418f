"""The actions of the Lessons menu."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME, LESSON_TITLES
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.export.controller import ExportController
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.lessons.progress import format_progress
from lossexplorer.ui.shell.actions import WindowActions
from lossexplorer.ui.shell.answers_dialog import prompt_for_answers
from lossexplorer.ui.state.lesson_draft import LessonDraft
lazy from lossexplorer.ui.lessons.grading_dialog import GradingDialog

type Submenu = tuple[str, list[QAction]]

# Chapter titles, by the name of the chapter's first lesson in `LESSON_TITLES`.
CHAPTER_TITLES = frozendict(
    {
        "score-and-margin": "Linear classifiers",
        "hinge": "Surrogate losses",
        "three-names": "Cross-entropy",
        "loss-and-goal": "Comparing losses",
        "what-a-loss-estimates": "Further topics",
    }
)


class LessonMenu:
    def __init__(
        self,
        window: QWidget,
        actions: WindowActions,
        lesson_commands: LessonCommands,
        export_controller: ExportController,
    ) -> None:
        self._window = window
        self._lesson_commands = lesson_commands
        self._grading_dialog: GradingDialog | None = None
        create_action = actions.create_action
        player = lesson_commands.player
        self._bundled_lesson_actions = {
            title: create_action(title, partial(self._open_bundled_lesson, name))
            for name, title in LESSON_TITLES.items()
        }
        self._navigation_actions = [
            create_action("Next in the lesson", player.reveal_or_advance, "PgDown; Ctrl+Right"),
            create_action("Back in the lesson", player.go_to_previous_step, "PgUp; Ctrl+Left"),
            create_action("Leave the lesson", player.exit_lesson),
        ]
        self._edit_action = create_action("Edit the open lesson", lesson_commands.edit_open_lesson)
        self._resume_homework_action = create_action(
            "Resume your homework", lesson_commands.resume_homework
        )
        self._student_copy_action = create_action(
            "Export a student copy…",
            partial(lesson_commands.validate_and_export, lesson_commands.export_student_copy),
        )

        def export_lesson(title: str, export: Callable[[Lesson], object]) -> None:
            lesson_commands.validate_and_export(partial(prompt_for_answers, window, title, export))

        def export_web_page() -> None:
            if lesson_commands.current_lesson:
                export_lesson("Export web page", export_controller.export_web_page)
            else:
                export_controller.export_web_page(None)  # Exports the current scene.

        self._handout_action = create_action(
            "Export handout…",
            partial(export_lesson, "Export handout", export_controller.export_handout),
        )
        self.document_export_actions = [
            self._handout_action,
            create_action("Export web page…", export_web_page),
        ]
        self.export_actions = [self._student_copy_action, *self.document_export_actions]
        self._clear_draft_action = create_action(
            "Empty the editor and start again", self._clear_draft
        )
        teaching_actions = [
            self._clear_draft_action,
            self._edit_action,
            create_action("Edit the example assignment", self._edit_example_assignment),
            self._student_copy_action,
            create_action("Grade homework…", self._show_grading_dialog),
        ]
        self.action_groups: list[Sequence[QAction | Submenu]] = [
            self._group_lessons_by_chapter(),
            [*self._navigation_actions, self._resume_homework_action],
            [
                create_action("Make your own", lesson_commands.set_editing),
                ("Teach", teaching_actions),
            ],
        ]
        for signal in (
            player.changed,
            lesson_commands.editing_changed,
            lesson_commands.draft.changed,
        ):
            signal.connect(self._update_actions)
        self._update_actions()
        self.update_progress_labels()

    def make_save_handler(
        self,
        save_scene: Callable[[], None],
        save_draft: Callable[[LessonCommands, LessonDraft], None],
    ) -> Callable[[], None]:
        """Return a callback that saves the displayed homework or draft, or else the scene."""

        def save_displayed_document() -> None:
            if draft := self._lesson_commands.displayed_draft:
                save_draft(self._lesson_commands, draft)
            else:
                save_scene()

        return save_displayed_document

    def update_progress_labels(self) -> None:
        for number, (title, action) in enumerate(self._bundled_lesson_actions.items(), 1):
            progress = format_progress(title)
            progress_suffix = f"\t{progress}" if progress else ""
            action.setText(f"{number}. {title}{progress_suffix}")

    def _group_lessons_by_chapter(self) -> list[Submenu]:
        lesson_actions = [*self._bundled_lesson_actions.values()]
        start_indices = map(list(LESSON_TITLES).index, CHAPTER_TITLES)
        index_ranges = pairwise([*start_indices, len(lesson_actions)])
        return [
            (f"{start + 1}–{stop}. {title}", lesson_actions[start:stop])
            for title, (start, stop) in zip(CHAPTER_TITLES.values(), index_ranges, strict=True)
        ]

    def _update_actions(self) -> None:
        lesson_commands = self._lesson_commands
        player = self._lesson_commands.player
        for action in self._navigation_actions:
            action.setEnabled(player.current_step is not None)
        self._edit_action.setEnabled(player.current_step is not None and not player.is_in_homework)
        self._clear_draft_action.setEnabled(
            bool(lesson_commands.draft.steps or lesson_commands.draft.title)
        )
        self._resume_homework_action.setVisible(
            bool(lesson_commands.homework.steps) and not player.is_in_homework
        )
        has_lesson = player.current_step or (
            lesson_commands.is_editing and lesson_commands.draft.steps
        )
        self._handout_action.setEnabled(bool(has_lesson))
        self._student_copy_action.setEnabled(bool(has_lesson) and not player.is_in_homework)

    def _open_bundled_lesson(self, name: str) -> None:
        self._lesson_commands.open_lesson(open_lesson(name))

    def _clear_draft(self) -> None:
        self._lesson_commands.confirm_discard(
            self._lesson_commands.draft, self._lesson_commands.draft.clear_lesson
        )

    def _edit_example_assignment(self) -> None:
        self._lesson_commands.edit_lesson_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))

    def _show_grading_dialog(self) -> None:
        self._grading_dialog = self._grading_dialog or GradingDialog(self._window)
        self._grading_dialog.set_lesson(self._lesson_commands.current_lesson)
        self._grading_dialog.open()
