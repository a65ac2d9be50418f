"""The state of one window. Views and panels receive the workspace, never the window."""

from copy import replace

from PySide6.QtCore import QObject, Signal

from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.lessons.lesson import SceneWithView
from lossexplorer.lessons.permissions import detect_used_tools
from lossexplorer.ui.state.async_edits import AsyncEditQueue
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.state.lesson_draft import LessonDraft
from lossexplorer.ui.state.playback import Playback
from lossexplorer.ui.state.unsaved_changes import UnsavedChangesTracker
from lossexplorer.ui.state.view_state import ViewState


class Workspace(QObject):
    closed = Signal()

    def __init__(self, scene: Scene, options: ViewOptions, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.view_state = ViewState(options, self)
        self.document = Document(scene, self._get_displayed_frame, self._is_edit_allowed, self)
        self.playback = Playback(self.document, self.view_state, self)
        self.async_edits = AsyncEditQueue(self.document, self)
        self.unsaved_changes = UnsavedChangesTracker(self.document, self.view_state, self)
        self.lesson_draft = LessonDraft(self)
        self.homework_draft = LessonDraft(self)
        self.document.changed.connect(self._clamp_class_index)
        self.document.drag_ended.connect(self._restart_after_drag)
        self._clamp_class_index()

    @property
    def options(self) -> ViewOptions:
        return self.view_state.options

    def open_scene(self, edit_name: str, scene: Scene, options: ViewOptions) -> None:
        """Display `scene` with `options`, as an undoable edit named `edit_name`."""
        self.document.apply_edit(edit_name, scene)
        self.restore_view_options(options)

    def restore_view_options(self, options: ViewOptions) -> None:
        max_class_index = len(self.document.scene.data.class_names) - 1
        self.view_state.set_options(
            replace(options, selected_class=min(options.selected_class, max_class_index))
        )
        self.view_state.fit_requested.emit()

    def toggle_playback(self) -> None:
        """Perform the action that the play button's label names."""
        button_label = self.playback.play_button_label
        if button_label == "Continue":
            self.playback.extend_step_limit()
        elif button_label == "Replay":
            self.document.restart_training()
        self.view_state.update_options(is_playing=button_label != "Pause")

    def _get_displayed_frame(self, loss_name: str) -> Frame | None:
        return self.playback.get_displayed_frame(loss_name)

    def _is_edit_allowed(self, scene: Scene) -> bool:
        """Return whether the task permits `scene`. Replacing the data set is always allowed."""
        if not self.view_state.task or scene.dataset_id is not self.document.scene.dataset_id:
            return True
        current_scene = self.document.get_current_scene()
        options = self.options
        used_tools = detect_used_tools(
            SceneWithView(current_scene, options),
            SceneWithView(scene, options),
            self.view_state.highlighted_index,
        )
        if not used_tools and (
            scene.warm_start_theta is not current_scene.warm_start_theta
            or scene.initial_theta is not current_scene.initial_theta
        ):
            is_restart = (
                scene.warm_start_theta is None
                and scene.initial_theta is current_scene.initial_theta
            )
            used_tools = {"train" if is_restart else "line"}
        return self.view_state.check_tools_allowed(used_tools)

    def _clamp_class_index(self) -> None:
        max_class_index = len(self.document.scene.data.class_names) - 1
        if self.options.selected_class > max_class_index:
            self.view_state.update_options(selected_class=max_class_index)

    def _restart_after_drag(self) -> None:
        """Restart AdaBoost or the perceptron, which skip their restart during a drag."""
        if self.options.is_playing and self.document.scene.algorithm.restarts_after_tracking:
            self.document.restart_training()
