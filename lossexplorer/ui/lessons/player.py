"""Navigates through a lesson, and restores the user's scene on exit.

Going to a step is an ordinary edit, and the current step is derived from the scene's `dataset_id`.
Undo therefore moves between steps and out of the lesson without a separate history.
"""

from copy import replace
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import DatasetId, DocumentId, Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import LESSON_TITLES
from lossexplorer.io.loading import open_lesson
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.lessons.homework import personalize_step
from lossexplorer.lessons.lesson import Lesson, SceneWithView, Step, StudentResponse
from lossexplorer.lessons.permissions import detect_used_tools, remap_point_index
from lossexplorer.ui.lessons.progress import get_resume_index, save_progress
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.state.workspace import Workspace


class LessonPlayer(QObject):
    changed = Signal()
    homework_ended = Signal()  # Next was pressed on its last step

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.lesson: Lesson | None = None  # the last one opened
        self.fingerprint: FileFingerprint | None = None
        self.step_index: int | None = None  # None outside a lesson
        self.is_revealed = False  # the answer has been asked for
        # Updated by the lesson panel, which evaluates the task.
        self.is_task_complete = False
        self._workspace = workspace
        self._document = workspace.document
        self._view_state = workspace.view_state
        self._pre_lesson_state: SceneWithView | None = None
        self._step_index_by_dataset_id: dict[DatasetId, int] = {}
        self._responses: dict[int, StudentResponse] = {}
        self._highlighted_index_by_data: WeakKeyDictionary[LabeledDataset, int | None] = (
            WeakKeyDictionary()
        )
        # Identifies the most recently recorded state of a task attempt.
        self._last_attempt_key: object = None
        self.is_preview = False
        self._document.changed.connect(self._on_document_changed)
        for signal in (workspace.playback.frame_changed, self._view_state.changed):
            signal.connect(self._record_task_attempt)

    @property
    def current_step(self) -> Step | None:
        return (
            self.lesson.steps[self.step_index]
            if self.lesson and self.step_index is not None
            else None
        )

    @property
    def is_in_homework(self) -> bool:
        return bool(self.current_step and self.lesson and self.lesson.is_homework)

    @property
    def is_bundled_lesson(self) -> bool:
        """Whether the lesson is built in, as opposed to a user's file, draft or homework."""
        return not (self.fingerprint or self.is_preview or self.is_in_homework)

    @property
    def response(self) -> StudentResponse:
        return None if self.step_index is None else self._responses.get(self.step_index)

    @property
    def has_step_dataset(self) -> bool:
        """Whether the scene still has the current step's data set."""
        return bool(
            self.current_step
            and self._document.scene.dataset_id is self.current_step.scene.dataset_id
        )

    @property
    def next_lesson_name(self) -> str | None:
        """The built-in lesson after this one."""
        names = list(LESSON_TITLES)
        titles = list(LESSON_TITLES.values())[:-1]
        title = self.lesson.title if self.lesson and self.is_bundled_lesson else ""
        return names[titles.index(title) + 1] if title in titles else None

    def resume_lesson(self, lesson: Lesson, fingerprint: FileFingerprint | None = None) -> None:
        """Open `lesson` at the saved step, or homework at its first unanswered question."""
        steps = lesson.steps
        if not lesson.is_homework:
            self.start_lesson(lesson, get_resume_index(lesson.title, len(steps)), fingerprint)
            return
        unanswered_indices = [
            index
            for index, step in enumerate(steps)
            if step.gradable_question and step.response is None
        ]
        has_responses = any(step.response is not None for step in steps)
        self.start_lesson(
            lesson,
            min(unanswered_indices, default=len(steps) - 1) if has_responses else 0,
            fingerprint,
        )

    def start_lesson(
        self,
        lesson: Lesson,
        index: int = 0,
        fingerprint: FileFingerprint | None = None,
        *,
        is_preview: bool = False,
    ) -> None:
        """Open `lesson` at step `index`. Progress is not saved if `is_preview` is true."""
        self._document.end_transaction()
        if self.step_index is None:
            self._pre_lesson_state = SceneWithView(
                self._document.get_current_scene(), self._workspace.options
            )
            # Training alone does not count as a modification.
            if not self._workspace.unsaved_changes.is_modified:
                self._workspace.unsaved_changes.set_baseline(
                    self._pre_lesson_state.scene, self._document.scene
                )
        steps = [
            personalize_step(step, lesson.student_name) if lesson.student_name else step
            for step in lesson.steps
        ]
        steps = [replace(step, scene=replace(step.scene, dataset_id=DatasetId())) for step in steps]
        self._step_index_by_dataset_id = {
            step.scene.dataset_id: step_index for step_index, step in enumerate(steps)
        }
        self._responses = {step_index: step.response for step_index, step in enumerate(steps)}
        self.lesson = replace(lesson, steps=tuple(steps))
        self.step_index = index
        self.fingerprint = fingerprint
        self.is_preview = is_preview
        self.go_to_step(index)

    def go_to_step(self, index: int) -> None:
        if self.lesson and self.step_index is not None and 0 <= index < len(self.lesson.steps):
            self.step_index = index
            self._last_attempt_key = None
            attempt = self._responses[index]
            step = self.lesson.steps[index]
            self._load_step_scene((attempt if isinstance(attempt, SceneWithView) else step).scene)
            self._show_step()

    def restart_step(self) -> None:
        if self.step_index is not None:
            if isinstance(self.response, SceneWithView) or not self.is_in_homework:
                self._store_response(None)
            self.go_to_step(self.step_index)

    def reveal_or_advance(self) -> None:
        """Reveal the answer if it is hidden, or else advance, as a presentation remote does."""
        step = self.current_step
        if (
            step
            and step.has_reveal
            and not (self.is_revealed or self.is_task_complete or self.is_in_homework)
        ):
            self.reveal_answer()
        else:
            self.go_to_next_step()

    def go_to_next_step(self) -> None:
        if not self.lesson or self.step_index is None:
            return
        if self.step_index + 1 < len(self.lesson.steps):
            self.go_to_step(self.step_index + 1)
        elif self.is_in_homework:
            self.homework_ended.emit()
        elif name := self.next_lesson_name:
            self.start_lesson(open_lesson(name))
        else:
            self.exit_lesson()

    def go_to_previous_step(self) -> None:
        if self.step_index is not None:
            self.go_to_step(self.step_index - 1)

    def record_response(self, response: float | None) -> None:
        """Record `response`, which is a choice index or a numeric answer."""
        self._store_response(response)
        self.changed.emit()

    def reveal_answer(self) -> None:
        if not (step := self.current_step) or self.is_in_homework:
            return
        self.is_revealed = True
        if step.solution:
            self._load_step_scene(step.solution.scene)
            self._apply_view_options(step.solution.view_options)
        elif not step.task and self._is_scene_modified(step):
            # The answer refers to the step's original scene.
            self._load_step_scene(step.scene)
            self._apply_view_options(step.options_before_reveal)
        self._show_concealed_views()
        if step.trains_on_reveal and self._view_state.is_tool_allowed("train"):
            self._view_state.update_options(is_playing=True)
        self.changed.emit()

    def set_task_complete(self, *, is_complete: bool) -> None:
        is_newly_complete = is_complete and not self.is_task_complete
        self.is_task_complete = is_complete
        if is_newly_complete:
            self._show_concealed_views()

    def exit_lesson(self) -> None:
        if self._pre_lesson_state and self.step_index is not None:
            self._document.apply_edit("leaving the lesson", self._pre_lesson_state.scene)

    def _load_step_scene(self, scene: Scene) -> None:
        """Load `scene` under a new document ID, so edits from an earlier visit are retained."""
        assert self.current_step
        scene = replace(
            scene, dataset_id=self.current_step.scene.dataset_id, document_id=DocumentId()
        )
        self._highlighted_index_by_data[scene.data] = remap_point_index(
            self.current_step.highlighted_index, self.current_step.scene.data, scene.data
        )
        self._view_state.task = None
        self._workspace.unsaved_changes.set_baseline(scene)
        self._document.apply_edit("lesson step", scene)

    def _is_scene_modified(self, step: Step) -> bool:
        scene = self._document.scene
        has_same_theta = (
            scene.warm_start_theta is step.scene.warm_start_theta
            and scene.initial_theta is step.scene.initial_theta
        )
        used_tools = detect_used_tools(
            step.scene_with_view, SceneWithView(scene, self._workspace.options), None
        )
        return bool(used_tools) or not (has_same_theta and self.has_step_dataset)

    def _show_concealed_views(self) -> None:
        if self.current_step and self.current_step.concealed_elements and not self.is_in_homework:
            self._view_state.are_readouts_hidden = False
            self._view_state.update_options(
                hidden_cards=self.current_step.view_options.hidden_cards
            )

    def _store_response(self, response: StudentResponse) -> None:
        assert self.step_index is not None
        if self.is_in_homework:
            self._workspace.homework_draft.update_step(self.step_index, response=response)
        self._responses[self.step_index] = response

    def _record_task_attempt(self) -> None:
        """In homework, record the displayed scene and view options as the task's response."""
        if not (
            self.is_in_homework
            and self._view_state.task
            and self._last_attempt_key
            and self.has_step_dataset
        ):
            return
        attempt_key = self._get_attempt_key()
        if attempt_key != self._last_attempt_key:
            self._last_attempt_key = attempt_key
            scene = self._document.get_current_scene()
            try:
                self._store_response(SceneWithView(scene, self._workspace.options))
            except InputError as error:
                self._view_state.action_rejected.emit(f"This answer was not recorded. {error}")
            else:
                self._workspace.unsaved_changes.set_baseline(scene, self._document.scene)

    def _get_attempt_key(self) -> object:
        scene = self._document.get_current_scene()
        theta = (
            self._workspace.playback.frame.theta
            if scene.warm_start_theta is None
            else scene.warm_start_theta
        )
        # A step that trains automatically has no response until the student acts.
        is_unattempted = (
            self.response is None
            and self.current_step
            and self.current_step.options_before_reveal.is_playing
        )
        theta_bytes = None if is_unattempted else theta.tobytes()
        return scene.data, scene.test_data, scene.settings, theta_bytes, self._workspace.options

    def _on_document_changed(self) -> None:
        scene = self._document.scene
        if (
            scene.dataset_id in self._step_index_by_dataset_id
            and self._step_index_by_dataset_id[scene.dataset_id] != self.step_index
        ):
            # Undo or redo re-entered the lesson, so `previous_scene` is the user's own scene.
            if self.step_index is None:
                self._pre_lesson_state = SceneWithView(
                    self._document.previous_scene, self._workspace.options
                )
            self.step_index = self._step_index_by_dataset_id[scene.dataset_id]
            self._last_attempt_key = None
            self._show_step()
        elif (
            self._pre_lesson_state
            and self.step_index is not None
            and scene.dataset_id is self._pre_lesson_state.scene.dataset_id
        ):
            self.step_index = None
            self._view_state.are_readouts_hidden = False
            self._apply_view_options(self._pre_lesson_state.view_options)
        elif self.current_step and self._last_attempt_key:
            self._sync_highlight_and_task()

    def _sync_highlight_and_task(self) -> None:
        view_state = self._view_state
        scene = self._document.scene
        previous_scene = self._document.previous_scene
        if scene.data not in self._highlighted_index_by_data:
            is_same_document = scene.document_id is previous_scene.document_id
            self._highlighted_index_by_data[scene.data] = (
                remap_point_index(view_state.highlighted_index, previous_scene.data, scene.data)
                if is_same_document
                else None
            )
        task = self.current_step.task if self.current_step and self.has_step_dataset else None
        if (self._highlighted_index_by_data[scene.data], task) != (
            view_state.highlighted_index,
            view_state.task,
        ):
            # Undo has restored the step's data set.
            if task and self.current_step and not view_state.task:
                view_state.update_options(
                    is_playing=self.current_step.options_before_reveal.is_playing
                )
            view_state.highlighted_index = self._highlighted_index_by_data[scene.data]
            view_state.task = task
            view_state.set_hovered_index(None)
            view_state.changed.emit()

    def _show_step(self) -> None:
        step = self.current_step
        attempt = self.response
        view_state = self._view_state
        assert step and self.lesson and self.step_index is not None
        self.is_revealed = False
        self.is_task_complete = False
        view_state.are_readouts_hidden = "readouts" in step.concealed_elements
        if not (self.is_preview or self.is_in_homework):
            save_progress(self.lesson.title, self.step_index, len(self.lesson.steps))
        self._apply_view_options(
            attempt.view_options
            if isinstance(attempt, SceneWithView)
            else step.options_before_reveal
        )
        self._last_attempt_key = self._get_attempt_key()

    def _apply_view_options(self, options: ViewOptions) -> None:
        view_state = self._view_state
        step = self.current_step
        view_state.tool = CanvasTool.POINT
        view_state.is_in_lesson = step is not None
        # A built-in step uses the margin lines only if its task is to drag the boundary.
        view_state.forces_margin_lines = step is not None and (
            not self.is_bundled_lesson
            or (step.task is not None and "line" in step.task.allowed_tools)
        )
        view_state.task = None
        view_state.highlighted_index = None
        data = self._document.scene.data
        # Steps may share a data set but highlight different points.
        if step:
            view_state.highlighted_index = remap_point_index(
                step.highlighted_index, step.scene.data, data
            )
            self._highlighted_index_by_data[data] = view_state.highlighted_index
        self._workspace.restore_view_options(options)
        view_state.task = step.task if step else None
        view_state.changed.emit()
        view_state.set_hovered_index(None)
        self.changed.emit()
