"""The current scene, with edit transactions and undo history."""

from collections.abc import Callable
from copy import replace
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene

# QUndoStack can bound only the number of steps, and one step can hold a million points.
MAX_UNDO_STEPS = 500
MAX_UNDO_BYTES = 100_000_000
OPTIMIZER_SETTING_NAMES = {"optimizer", "rate", "batch", "seed"}


class UndoEntry(NamedTuple):
    name: str
    # The scene that undo or redo restores.
    scene: Scene


class Document(QObject):
    changed = Signal()
    history_changed = Signal()
    drag_ended = Signal()

    def __init__(
        self,
        scene: Scene,
        get_displayed_frame: Callable[[str], Frame | None],
        is_edit_allowed: Callable[[Scene], bool],
        parent: QObject,
    ) -> None:
        """Create a document. Edits warm-start from `get_displayed_frame(loss_name)`."""
        super().__init__(parent)
        self.scene = scene
        # The scene before the most recent change.
        self.previous_scene = scene
        self._get_displayed_frame = get_displayed_frame
        self.is_edit_allowed = is_edit_allowed
        self.undo_stack: list[UndoEntry] = []
        self.redo_stack: list[UndoEntry] = []
        self.transaction: EditTransaction | None = None

    @property
    def is_dragging(self) -> bool:
        return self.transaction is not None and self.transaction.update_count > 1

    def get_current_scene(self, **changes: Any) -> Scene:
        """Return the scene with the displayed theta as its warm start, and `changes` applied."""
        scene = self.scene
        frame = self._get_displayed_frame(self.scene.settings.loss)
        if frame and frame.warm_start_theta is not scene.warm_start_theta:
            scene = frame.apply_warm_start(scene)
        return scene.with_fields(**changes) if changes else scene

    def apply_edit(self, name: str, scene: Scene) -> None:
        transaction = EditTransaction(self, name)
        transaction.update_scene(scene)
        transaction.commit()

    def update_settings(self, name: str, **changes: Any) -> None:
        scene = self.get_current_scene().with_compatible_settings(**changes)
        if compared_frame := self._get_displayed_frame(changes.get("loss", "")):
            scene = replace(scene, warm_start_theta=compared_frame.warm_start_theta)
        frame = self._get_displayed_frame(self.scene.settings.loss)
        # After training has ended, a new optimizer would take no steps, so restart.
        has_ended = frame and frame.state.status not in (None, SolverStatus.STOPPED)
        if has_ended and changes.keys() & OPTIMIZER_SETTING_NAMES:
            scene = replace(scene, warm_start_theta=None)
        if scene.settings != self.scene.settings:
            self.apply_edit(name, scene)

    def restart_training(self) -> None:
        self.end_transaction()
        if self.is_edit_allowed(scene := self.get_current_scene(warm_start_theta=None)):
            self.set_scene(scene)

    def undo(self) -> None:
        self._restore_from_history(self.undo_stack, self.redo_stack)

    def redo(self) -> None:
        self._restore_from_history(self.redo_stack, self.undo_stack)

    def end_transaction(self) -> None:
        if self.transaction:
            self.transaction.commit()

    def set_scene(self, scene: Scene) -> None:
        self.previous_scene = self.get_current_scene()
        self.scene = scene
        self.changed.emit()

    def push_undo_entry(self, entry: UndoEntry) -> None:
        self.redo_stack.clear()
        self.undo_stack.append(entry)
        del self.undo_stack[:-MAX_UNDO_STEPS]
        while len(self.undo_stack) > 1 and _count_retained_bytes(self.undo_stack) > MAX_UNDO_BYTES:
            del self.undo_stack[0]
        self.history_changed.emit()

    def _restore_from_history(self, source: list[UndoEntry], destination: list[UndoEntry]) -> None:
        self.end_transaction()
        if source:
            name, scene = source.pop()
            destination.append(UndoEntry(name, self.get_current_scene()))
            self.set_scene(scene)
            self.history_changed.emit()


class EditTransaction:
    """A sequence of updates that forms one undo entry. Another edit or an undo commits it."""

    def __init__(self, document: Document, name: str) -> None:
        document.end_transaction()
        document.transaction = self
        self.update_count = 0
        self._document = document
        self._name = name

    @property
    def is_active(self) -> bool:
        return self._document.transaction is self

    def update_scene(self, scene: Scene) -> None:
        if self.is_active and not self._document.is_edit_allowed(scene):
            self.commit()
            # Emit the unchanged scene, so that the controls revert to its values.
            self._document.set_scene(self._document.get_current_scene())
        elif self.is_active:
            if not self.update_count:
                self._document.push_undo_entry(
                    UndoEntry(self._name, self._document.get_current_scene())
                )
            self.update_count += 1
            self._document.set_scene(scene)

    def commit(self) -> None:
        if self.is_active:
            self._document.transaction = None
            if self.update_count > 1:
                self._document.drag_ended.emit()


def _count_retained_bytes(entries: list[UndoEntry]) -> int:
    """Return the total size of the distinct data arrays that `entries` reference."""
    datasets = [
        dataset for _, scene in entries for dataset in (scene.data, scene.test_data) if dataset
    ]
    bytes_by_array_id = {
        id(array): array.nbytes
        for dataset in datasets
        for array in (dataset.points, dataset.labels)
    }
    return sum(bytes_by_array_id.values())
