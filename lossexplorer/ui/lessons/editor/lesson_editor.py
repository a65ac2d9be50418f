"""The docked lesson editor, which captures scenes as steps and edits and reorders them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import replace
from functools import partial
from typing import Any, override

from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import DatasetId, DocumentId, Scene
from lossexplorer.lessons.lesson import MAX_LESSON_STEPS, MAX_NAME_LENGTH, SceneWithView, Step
from lossexplorer.lessons.permissions import remap_point_index
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.lessons.editor.step_form import StepForm
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    make_column,
    make_label,
    make_menu_button,
    make_push_button,
    make_row,
    make_separator,
    make_small_button,
)
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.inputs import ComboBox
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.scroll_areas import make_vertical_scroll_area
from lossexplorer.ui.widgets.toast import show_toast

EDITOR_WIDTH_PX = 300
MAX_STEP_TITLE_LENGTH = 40  # characters
EMPTY_DRAFT_HINT = "Set the window up as the class should first see it. Then capture it as a step."


class LessonEditor(QFrame):
    """Closing the editor only hides it, so the draft persists until the main window closes."""

    def __init__(
        self, workspace: Workspace, lesson_commands: LessonCommands, export_actions: list[QAction]
    ) -> None:
        super().__init__()
        set_properties(self, objectName="card").setFixedWidth(EDITOR_WIDTH_PX)
        self.draft = workspace.lesson_draft
        self.step_index = -1
        self._workspace = workspace
        self._view_state = workspace.view_state
        self._player = lesson_commands.player
        self._document = workspace.document
        self.title_edit = set_properties(
            QLineEdit(placeholderText="The lesson’s title", maxLength=MAX_NAME_LENGTH),
            objectName="lessonTitle",
            accessibleName="Title",
        )
        self.title_edit.textEdited.connect(self.draft.set_title)
        self.step_combo = set_properties(
            ComboBox("The step to edit, and to show"), objectName="lessonSteps"
        )
        self.step_combo.value_edited.connect(self.go_to_step)
        self.step_form = StepForm()
        self.step_form.fields_changed.connect(self._apply_step_changes)
        self.step_form.hidden_cards_changed.connect(self._set_hidden_cards)
        self.step_form.highlight_requested.connect(self._on_highlight_requested)
        self.step_form.solution_requested.connect(
            lambda: self._apply_step_changes({"solution": self._capture_scene_with_view()})
        )
        self._capture_button = make_push_button(
            "Capture the scene", "Add what the window shows as a new step", self.capture_step
        )
        self._restore_button = make_small_button(
            "put back", "Restore the step that was last removed or recaptured", self._restore_step
        )
        step_buttons = [
            make_small_button("earlier", "Move this step earlier", partial(self._move_step, -1)),
            make_small_button("later", "Move this step later", partial(self._move_step, 1)),
            make_small_button(
                "recapture", "Replace this step’s scene with the current one", self._recapture_step
            ),
            make_small_button("remove", "Remove this step", self._remove_step),
        ]
        preview_button = make_push_button(
            "Try it", "Open the lesson at this step, as a student would", self._preview_lesson
        )
        self._save_button = make_push_button(
            "Save",
            "Save the lesson, with its answers",
            partial(lesson_commands.save_draft, self.draft),
        )
        export_menu = QMenu(self)
        export_menu.addActions(export_actions)
        export_button = make_menu_button("Share ▾", "Export the lesson for students", export_menu)
        export_button.setObjectName("")
        self.controls_button = make_small_button(
            "controls", "Show the losses and settings too", lambda: None
        )
        self.controls_button.setCheckable(True)
        close_button = make_small_button(
            "close",
            "Close the editor and keep the draft",
            partial(lesson_commands.set_editing, False),
        )
        self._hint_label = make_label(EMPTY_DRAFT_HINT, "note", word_wrap=True)
        self._scroll_area = make_vertical_scroll_area(make_column(self.step_form))
        self._step_widgets = [self.step_combo, self.step_form, *step_buttons]
        self._lesson_buttons = [preview_button, self._save_button, export_button]
        layout = make_column(
            make_row(
                make_label("Make a lesson", "heading"), STRETCH, self.controls_button, close_button
            ),
            self.title_edit,
            self._hint_label,
            make_row(self.step_combo, self._capture_button),
            make_row(*step_buttons, STRETCH, self._restore_button, spacing=2),
            make_separator(),
            self._scroll_area,
            self.step_form.error_label,
            make_row(preview_button, STRETCH, export_button, self._save_button),
            margins=(11, 9, 9, 9),
            spacing=6,
        )
        layout.setStretch(6, 1)
        self.setLayout(layout)
        self.draft.changed.connect(self._update_controls)
        self._view_state.changed.connect(self._update_controls)
        self._view_state.point_picked.connect(self._on_point_picked)
        self._document.changed.connect(self._update_highlight)
        self._update_controls()

    @property
    def current_step(self) -> Step | None:
        return (
            self.draft.steps[self.step_index]
            if 0 <= self.step_index < len(self.draft.steps)
            else None
        )

    def capture_step(self) -> None:
        index = self.step_index + 1
        with self._report_rejected_edit():
            self.draft.splice_steps(
                index, index, [Step(*self._capture_scene_with_view(restart_if_training=True))]
            )
            self._select_step(index)
            self.step_form.text_fields["text"].text_edit.setFocus()

    def go_to_step(self, index: int) -> None:
        """Select the step at `index`, and display its scene."""
        self._select_step(index)
        if step := self.current_step:
            scene = replace(step.scene, dataset_id=DatasetId(), document_id=DocumentId())
            self._workspace.unsaved_changes.set_baseline(scene)
            self._workspace.open_scene("showing a step", scene, step.view_options)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._update_highlight()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if not self._view_state.is_in_lesson:
            self._view_state.highlighted_index = None
            self._view_state.set_hovered_index(None)
        if self._view_state.tool == CanvasTool.HIGHLIGHT:
            self._view_state.set_tool(CanvasTool.POINT)

    @contextmanager
    def _report_rejected_edit(self) -> Iterator[None]:
        """Report an edit that exceeds a limit, and reset the form to the unchanged draft."""
        try:
            yield
        except InputError as error:
            self._update_controls()
            show_message(self.window(), "The lesson was not changed.", str(error))

    def _capture_scene_with_view(self, *, restart_if_training: bool = False) -> SceneWithView:
        """Return the current scene and view options.

        With `restart_if_training`, a run in progress loses its warm start, so that the step replays
        training from the initial parameters.
        """
        options = self._workspace.options
        scene = self._document.get_current_scene()
        if restart_if_training and options.is_playing and not self._workspace.playback.is_at_end:
            scene = replace(scene, warm_start_theta=None)
        return SceneWithView(scene, options)

    def _select_step(self, index: int) -> None:
        self.step_index = min(index, len(self.draft.steps) - 1)
        self.step_form.reset_question_forms()
        self._scroll_area.verticalScrollBar().setValue(0)
        self._update_controls()

    def _update_controls(self) -> None:
        steps = self.draft.steps
        step = self.current_step
        if self.title_edit.text() != self.draft.title:
            self.title_edit.setText(self.draft.title)
        titles = [_format_step_title(index, draft_step) for index, draft_step in enumerate(steps)]
        if titles != [
            self.step_combo.itemText(item_index) for item_index in range(self.step_combo.count())
        ]:
            self.step_combo.clear()
            for index, title in enumerate(titles):
                self.step_combo.addItem(title, index)
        self.step_combo.set_value(self.step_index)
        for widget in self._step_widgets:
            widget.setVisible(step is not None)
        for widget in self._lesson_buttons:
            widget.setEnabled(bool(steps))
        self._hint_label.setVisible(not steps)
        self._save_button.setText(
            "Saved" if self.draft.fingerprint and not self.draft.is_modified else "Save"
        )
        self._capture_button.setText("New step" if steps else "Capture the scene")
        self._capture_button.setEnabled(len(steps) < MAX_LESSON_STEPS)
        self._restore_button.setVisible(
            bool(self.draft.removed_steps) and len(steps) < MAX_LESSON_STEPS
        )
        if step:
            self.step_form.show_step(
                step, is_picking_point=self._view_state.tool == CanvasTool.HIGHLIGHT
            )
        else:
            self.step_form.error_label.hide()
        self._update_highlight()

    def _update_highlight(self) -> None:
        if self.isVisible() and not self._view_state.is_in_lesson:
            step = self.current_step
            scene = self._document.scene
            highlighted_index = _find_highlighted_index(scene, step) if step else None
            if highlighted_index != self._view_state.highlighted_index:
                self._view_state.highlighted_index = highlighted_index
                self._view_state.set_hovered_index(None)

    def _apply_step_changes(self, changes: dict[str, Any]) -> None:
        if not (step := self.current_step):
            return
        # Reset training, or the step would already be trained when the answer is revealed.
        if changes.get("trains_on_reveal") and step.view_options.is_playing:
            changes["scene"] = replace(step.scene, warm_start_theta=None)
            changes["view_options"] = replace(step.view_options, is_playing=False)
        with self._report_rejected_edit():
            self.draft.update_step(self.step_index, **changes)
            if "scene" in changes:
                self.go_to_step(self.step_index)

    def _set_hidden_cards(self, hidden_cards: tuple[str, ...]) -> None:
        if self.current_step:
            self._apply_step_changes(
                {"view_options": replace(self.current_step.view_options, hidden_cards=hidden_cards)}
            )
            self._view_state.update_options(hidden_cards=hidden_cards)

    def _on_highlight_requested(self, is_requested: bool) -> None:
        if (
            is_requested
            and self.current_step
            and self._document.scene.data is not self.current_step.scene.data
        ):
            self.go_to_step(self.step_index)
        self._apply_step_changes({"highlighted_index": None})
        self._view_state.set_tool(CanvasTool.HIGHLIGHT if is_requested else CanvasTool.POINT)

    def _on_point_picked(self, index: int) -> None:
        if self.current_step and self._document.scene.data is self.current_step.scene.data:
            self._apply_step_changes({"highlighted_index": index})
        self._view_state.set_tool(CanvasTool.POINT)

    def _move_step(self, offset: int) -> None:
        index = self.step_index
        steps = self.draft.steps
        if 0 <= index + offset < len(steps):
            first_index = min(index, index + offset)
            self.draft.splice_steps(
                first_index, first_index + 2, [steps[first_index + 1], steps[first_index]]
            )
            self._select_step(index + offset)

    def _recapture_step(self) -> None:
        if step := self.current_step:
            scene, options = self._capture_scene_with_view(restart_if_training=True)
            highlighted_index = _find_highlighted_index(scene, step)
            with self._report_rejected_edit():
                self.draft.update_step(
                    self.step_index,
                    scene=scene,
                    view_options=options,
                    highlighted_index=highlighted_index,
                )
                self.draft.removed_steps.append((self.step_index, step))
                self._update_controls()
                show_toast(self.window(), f"Step {self.step_index + 1} now shows this scene")

    def _remove_step(self) -> None:
        self.draft.remove_step(self.step_index)
        self.go_to_step(self.step_index)

    def _restore_step(self) -> None:
        with self._report_rejected_edit():
            self.go_to_step(self.draft.restore_removed_step())

    def _preview_lesson(self) -> None:
        self._player.start_lesson(self.draft.to_lesson(), max(self.step_index, 0), is_preview=True)


def _find_highlighted_index(scene: Scene, step: Step) -> int | None:
    """Return the index in `scene` of the step's highlighted point, or None if it is absent."""
    has_same_source = scene.source == step.scene.source
    return (
        remap_point_index(step.highlighted_index, step.scene.data, scene.data)
        if has_same_source
        else None
    )


def _format_step_title(index: int, step: Step) -> str:
    summary = " ".join((step.text or step.question).replace("*", "").split())
    return f"{index + 1}. {summary[:MAX_STEP_TITLE_LENGTH] or step.scene.loss.title}"
