"""Edits that resample or split the data, computed off the GUI thread for large data sets."""

from collections.abc import Callable
from copy import replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QObject

from lossexplorer.experiment.scene import DatasetId, Scene
from lossexplorer.ui.state.document import Document, EditTransaction
from lossexplorer.ui.state.task_runner import (
    EVALUATION_EXECUTOR,
    LatestTaskRunner,
)
from lossexplorer.ui.state.task_timing import Workload


class _PendingEdit(NamedTuple):
    name: str
    transform: Callable[[Scene], Scene]
    # The data set that the edit targets.
    dataset_id: DatasetId
    transaction: EditTransaction | None
    workload: Workload


class AsyncEditQueue(QObject):
    """A queue of edits that retains only the newest pending edit of each kind."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._task_runner = LatestTaskRunner(self, EVALUATION_EXECUTOR)
        self._pending_edits: dict[str, _PendingEdit] = {}

    @property
    def is_busy(self) -> bool:
        return self._task_runner.is_busy

    def resample_dataset(self, transaction: EditTransaction | None = None, **changes: Any) -> None:
        """Resample with `changes` applied to the data set spec, or with the next seed if empty."""

        def transform_scene(scene: Scene) -> Scene:
            if (dataset_spec := scene.dataset_spec) is None:
                return scene
            return scene.with_resampled_data(
                replace(dataset_spec, **changes or {"seed": dataset_spec.seed + 1})
            )

        if dataset_spec := self._document.scene.dataset_spec:
            sample_count = changes.get("size", dataset_spec.size)
            self._submit_edit(
                " ".join(changes), "new sample", transform_scene, sample_count, transaction
            )

    def split_test_set(self, fraction: float, generate_new: bool) -> None:
        scene = self._document.scene
        transform_scene = partial(
            Scene.with_test_split, fraction=fraction, generate_new=generate_new
        )
        sample_count = len(scene.data) + len(scene.test_data or ())
        self._submit_edit("test", "change of test set", transform_scene, sample_count)

    def _submit_edit(
        self,
        kind: str,
        name: str,
        transform_scene: Callable[[Scene], Scene],
        sample_count: int,
        transaction: EditTransaction | None = None,
    ) -> None:
        workload = Workload(name, max(sample_count, 1))
        dataset_id = self._document.scene.dataset_id
        self._pending_edits[kind] = _PendingEdit(
            name, transform_scene, dataset_id, transaction, workload
        )
        self._start_next_edit()

    def _start_next_edit(self) -> None:
        while self._pending_edits and not self.is_busy:
            kind = next(iter(self._pending_edits))
            edit = self._pending_edits.pop(kind)
            source_scene = self._document.scene
            if edit.dataset_id is source_scene.dataset_id:
                task = partial(edit.transform, self._document.get_current_scene())
                self._task_runner.submit(
                    task, partial(self._on_edit_computed, kind, edit, source_scene), edit.workload
                )

    def _on_edit_computed(
        self, kind: str, edit: _PendingEdit, source_scene: Scene, edited_scene: Scene
    ) -> None:
        # The scene changed during the computation, so applying the result would revert that change.
        if self._document.scene is source_scene:
            self._apply_edit(edit, edited_scene)
        else:
            self._pending_edits.setdefault(kind, edit)
        self._start_next_edit()

    def _apply_edit(self, edit: _PendingEdit, scene: Scene) -> None:
        if edit.transaction and edit.transaction.is_active:
            edit.transaction.update_scene(scene)
        else:
            self._document.apply_edit(edit.name, scene)
