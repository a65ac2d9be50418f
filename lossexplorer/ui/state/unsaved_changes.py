"""Tracks which scenes have unsaved changes, including scenes that are no longer displayed."""

from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet, ref

from PySide6.QtCore import QObject, Signal

from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.scene import DocumentId, Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.state.view_state import ViewState

# Undo entry names of the edits that set theta manually.
THETA_EDIT_NAMES = ("move boundary", "new start")


class UnsavedScene(NamedTuple):
    scene: Scene
    view_options: ViewOptions
    # The file that Save would write to.
    fingerprint: FileFingerprint | None

    @property
    def display_name(self) -> str:
        return self.fingerprint.path.name if self.fingerprint else "Untitled"


class _SceneBaseline:
    """Identifies a scene stored in a file or lesson, with weak references to its data."""

    def __init__(self, scene: Scene) -> None:
        self._data_ref, *self._test_refs = (
            ref(dataset) for dataset in (scene.data, scene.test_data) if dataset is not None
        )
        self._settings = scene.settings
        self._initial_theta = scene.initial_theta
        self._warm_start_theta = scene.warm_start_theta

    def has_same_points(self, scene: Scene) -> bool:
        return self._data_ref() is scene.data

    def matches_scene(self, scene: Scene) -> bool:
        test_datasets = [] if scene.test_data is None else [scene.test_data]
        has_same_theta = (
            self._initial_theta is scene.initial_theta
            and self._warm_start_theta is scene.warm_start_theta
        )
        has_same_data = (
            self.has_same_points(scene)
            and [test_ref() for test_ref in self._test_refs] == test_datasets
        )
        return has_same_data and has_same_theta and self._settings == scene.settings


class UnsavedChangesTracker(QObject):
    """Detects user-created points, theta or loss formulas, and any change to a saved scene."""

    changed = Signal()

    def __init__(self, document: Document, view_state: ViewState, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._view_state = view_state
        self._displayed_scene = document.scene
        # Keyed by document ID, so that undoing Open also restores the target of Save.
        self._fingerprints: WeakKeyDictionary[DocumentId, FileFingerprint] = WeakKeyDictionary()
        self._baselines: WeakKeyDictionary[DocumentId, list[_SceneBaseline]] = WeakKeyDictionary()
        # For a document with a manually set theta, the scene that undoing that edit restores.
        self._scenes_before_theta_edit: WeakKeyDictionary[DocumentId, ref[Scene]] = (
            WeakKeyDictionary()
        )
        # Losses that are built in, or defined by a file or the command line.
        self._persisted_loss_names = {
            *LOSSES,
            document.scene.loss.name,
        }
        # Recovered documents that have no file, so all of their data is unsaved.
        self._recovered_ids: WeakSet[DocumentId] = WeakSet()
        self._seen_ids = WeakSet([document.scene.document_id])
        self._stashed_scenes: dict[DocumentId, UnsavedScene] = {}
        document.changed.connect(self._on_document_changed)

    @property
    def fingerprint(self) -> FileFingerprint | None:
        return self._fingerprints.get(self._document.scene.document_id)

    @property
    def is_modified(self) -> bool:
        return self._has_unsaved_changes(self._document.scene)

    def get_stashed_scenes(self) -> list[UnsavedScene]:
        """Return the unsaved scenes that another scene has replaced, newest first."""
        return [
            stashed._replace(fingerprint=self._fingerprints.get(document_id))
            for document_id, stashed in reversed(self._stashed_scenes.items())
        ]

    def get_unsaved_scenes(self) -> list[UnsavedScene]:
        if not self.is_modified:
            return self.get_stashed_scenes()
        displayed = UnsavedScene(
            self._document.get_current_scene(), self._view_state.options, self.fingerprint
        )
        return [displayed, *self.get_stashed_scenes()]

    def set_baseline(self, *scenes: Scene) -> None:
        """Treat `scenes`, which are versions of one document, as unmodified until edited."""
        document_id = scenes[0].document_id
        baselines = [*map(_SceneBaseline, scenes)]
        self._persisted_loss_names.add(scenes[0].loss.name)
        self._baselines[document_id] = baselines
        if (stashed := self._stashed_scenes.get(document_id)) and baselines[0].has_same_points(
            stashed.scene
        ):
            del self._stashed_scenes[document_id]
        self.changed.emit()

    def mark_saved(self, fingerprint: FileFingerprint, *scenes: Scene) -> None:
        """Record that `fingerprint` stores `scenes`: a document with and without warm start."""
        for other_id in [
            document_id
            for document_id, stored_fingerprint in self._fingerprints.items()
            if stored_fingerprint.path == fingerprint.path
        ]:
            if (
                self._fingerprints[other_id] != fingerprint
            ):  # the file no longer stores that document
                del self._fingerprints[other_id]
                self._baselines.pop(other_id, None)
        self._fingerprints[scenes[0].document_id] = fingerprint
        self.set_baseline(*scenes)

    def mark_saved_in_lesson(self, lesson: Lesson) -> None:
        """Mark the scenes of `lesson` as saved, except those that have a scene file."""
        for step in lesson.steps:
            for scene, _ in step.stored_scenes:
                if scene.document_id not in self._fingerprints:
                    self.set_baseline(scene)

    def mark_recovered(self, scene: Scene, fingerprint: FileFingerprint | None) -> None:
        if fingerprint:
            self._fingerprints[scene.document_id] = fingerprint
        else:
            self._recovered_ids.add(scene.document_id)

    def _has_unsaved_changes(self, scene: Scene) -> bool:
        if scene.document_id in self._fingerprints:
            return not self._matches_baseline(scene)
        return (
            self._has_unsaved_points(scene)
            or self._has_unsaved_theta(scene)
            or self._has_unsaved_loss(scene)
        )

    def _matches_baseline(self, scene: Scene) -> bool:
        return any(
            baseline.matches_scene(scene) for baseline in self._baselines.get(scene.document_id, ())
        )

    def _has_unsaved_points(self, scene: Scene) -> bool:
        is_stored = any(
            baseline.has_same_points(scene)
            for baseline in self._baselines.get(scene.document_id, ())
        )
        return (
            (scene.is_edited or scene.document_id in self._recovered_ids)
            and len(scene.data) > 0
            and not is_stored
        )

    def _has_unsaved_theta(self, scene: Scene) -> bool:
        return scene.document_id in self._scenes_before_theta_edit and not self._matches_baseline(
            scene
        )

    def _has_unsaved_loss(self, scene: Scene) -> bool:
        return scene.loss.name not in self._persisted_loss_names

    def _on_document_changed(self) -> None:
        previous_scene = self._displayed_scene
        scene = self._document.scene
        undo_stack = self._document.undo_stack
        self._displayed_scene = scene
        if scene.document_id is not previous_scene.document_id:
            self._on_document_id_changed(previous_scene, scene)
        elif (
            pre_edit_ref := self._scenes_before_theta_edit.get(scene.document_id)
        ) and pre_edit_ref() is scene:
            del self._scenes_before_theta_edit[scene.document_id]
        elif undo_stack and undo_stack[-1].name in THETA_EDIT_NAMES:
            self._scenes_before_theta_edit.setdefault(scene.document_id, ref(undo_stack[-1].scene))
        self.changed.emit()

    def _on_document_id_changed(self, previous_scene: Scene, scene: Scene) -> None:
        """Stash any unsaved changes in `previous_scene` that `scene` does not inherit."""
        # Resampling or clearing keeps the same settings and file.
        is_continuation = (scene.dataset_id, scene.settings) == (
            previous_scene.dataset_id,
            previous_scene.settings,
        )
        if (
            is_continuation
            and scene.document_id not in self._seen_ids
            and scene.document_id not in self._baselines
        ):
            if previous_scene.document_id in self._fingerprints:
                self._fingerprints[scene.document_id] = self._fingerprints[
                    previous_scene.document_id
                ]
            if self._has_unsaved_theta(previous_scene) and len(scene.data):
                self._scenes_before_theta_edit[scene.document_id] = self._scenes_before_theta_edit[
                    previous_scene.document_id
                ]
        previous_theta_edit, current_theta_edit = (
            self._scenes_before_theta_edit.get(version.document_id)
            for version in (previous_scene, scene)
        )
        if (
            self._has_unsaved_points(previous_scene)
            or (
                self._has_unsaved_theta(previous_scene)
                and previous_theta_edit is not current_theta_edit
            )
            or (
                self._has_unsaved_loss(previous_scene)
                and scene.loss.name != previous_scene.loss.name
            )
            or (
                previous_scene.document_id in self._fingerprints
                and not is_continuation
                and not self._matches_baseline(previous_scene)
            )
        ):
            self._stashed_scenes[previous_scene.document_id] = UnsavedScene(
                self._document.previous_scene, self._view_state.options, None
            )
        self._stashed_scenes.pop(scene.document_id, None)
        self._seen_ids.add(scene.document_id)
