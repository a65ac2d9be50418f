"""Write a recovery file for each unsaved document, and offer to restore them after a crash.

A window holds a lock file beside each of its recovery files. If the lock can be acquired, the
process that owned it has exited, whichever host it ran on.
"""

import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile, QObject, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import remove_stale_temp_files, write_file
from lossexplorer.io.loading import SCENE_SUFFIX, OpenResult, open_lossx_file
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.dialogs import make_message_box, show_message
lazy from lossexplorer.io.lesson_file import save_lesson
lazy from lossexplorer.io.scene_file import save_scene

# The delay from an edit to its recovery write. It grows by 1 ms per `POINTS_PER_DELAY_MS` points.
AUTOSAVE_DELAY_MS = 250
POINTS_PER_DELAY_MS = 200
MAX_TITLE_CHARACTERS = 60
MAX_LISTED_DOCUMENTS = 5


class _UnsavedDocument(NamedTuple):
    contents: object  # Compared with `RecoveryFile.last_contents` to detect a change.
    save: Callable[[Path], object]
    fingerprint: FileFingerprint | None
    title: str


class RecoveryFile:
    """A document's recovery copy, with its lock file and its metadata file.

    The metadata is a JSON list: the path and digest of the original file, or else the title.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._metadata_path = path.with_suffix(".origin")
        self.last_contents: object = None  # The contents last submitted for writing.
        self.lock = QLockFile(str(path.with_suffix(".lock")))
        self.lock.setStaleLockTime(0)  # A lock is stale only when its process exits, never by age.

    def acquire_lock(self) -> bool:
        """Lock the recovery file and return True, unless a running process holds its lock.

        `tryLock` treats every lock from another host as live. `removeStaleLockFile` tests the
        operating system's lock on the file, which is released when its process ends.
        """
        return self.lock.tryLock(0) or (self.lock.removeStaleLockFile() and self.lock.tryLock(0))

    def write_contents(
        self, save: Callable[[Path], object], fingerprint: FileFingerprint | None, title: str
    ) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.lock.isLocked():
            self.lock.tryLock(0)
        metadata = [str(fingerprint.path), fingerprint.digest] if fingerprint else [title]
        write_file(self._metadata_path, [json.dumps(metadata).encode()])
        save(self.path)

    def read_original_file(self) -> FileFingerprint | None:
        # Unreadable metadata must not prevent recovery of the document.
        with suppress(OSError, ValueError, TypeError):
            name, digest = json.loads(self._metadata_path.read_bytes())
            return FileFingerprint(Path(name), digest)
        return None

    def read_display_name(self) -> str:
        with suppress(OSError, ValueError, TypeError):
            (title,) = json.loads(self._metadata_path.read_bytes())
            return str(title)[:MAX_TITLE_CHARACTERS] or "Untitled"
        fingerprint = self.read_original_file()
        return fingerprint.path.name if fingerprint else "Untitled"

    def read_contents(self) -> OpenResult | InputError:
        if fingerprint := self.read_original_file():
            remove_stale_temp_files(fingerprint.path)  # The crash may have interrupted a save.
        try:
            return open_lossx_file(self.path)._replace(fingerprint=fingerprint)
        except InputError as error:
            return error

    def delete_files(self) -> None:
        for path in (self.path, self._metadata_path):
            path.unlink(missing_ok=True)
            remove_stale_temp_files(path)
        self.lock.unlock()


class RecoveryManager(QObject):
    def __init__(self, window: QWidget, workspace: Workspace, directory: Path) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._directory = directory
        # Keyed by a scene's `DocumentId`, or by the `LessonDraft`.
        self._recovery_files: dict[object, RecoveryFile] = {}
        self._has_warned = False
        self._write_runner = LatestTaskRunner(self, queue_all=True)
        self._read_runner = LatestTaskRunner(self)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.sync_recovery_files)
        self._lesson_drafts = (workspace.lesson_draft, workspace.homework_draft)
        for change_source in (workspace.unsaved_changes, *self._lesson_drafts):
            change_source.changed.connect(self._schedule_sync)
        workspace.closed.connect(self._on_workspace_closed)

    def offer_recovery(self) -> None:
        """Ask whether to restore the recovery files that no running process has locked."""
        paths = sorted(self._directory.glob(f"*{SCENE_SUFFIX}"), key=_get_modification_time)
        recovery_files = [file for file in map(RecoveryFile, paths) if file.acquire_lock()]
        if not recovery_files:
            return
        modified_time = time.strftime(
            "%A at %H:%M", time.localtime(_get_modification_time(recovery_files[-1].path))
        )
        names = [recovery_file.read_display_name() for recovery_file in recovery_files]
        names_text = ", ".join(names[:MAX_LISTED_DOCUMENTS])
        if len(names) > MAX_LISTED_DOCUMENTS:
            names_text += f" and {len(names) - MAX_LISTED_DOCUMENTS} more"
        headline = "Loss Explorer closed with unsaved work."
        message_box = make_message_box(
            self._window,
            headline,
            f"{names_text}: last changed {modified_time}. Recover that work?",
        )
        message_box.setObjectName("recovery")
        buttons = QMessageBox.StandardButton
        button_texts = {
            buttons.Yes: "Recover",
            buttons.Discard: "Discard",
            buttons.Cancel: "Not now",
        }
        message_box.setStandardButtons(buttons.Yes | buttons.Discard | buttons.Cancel)
        for button, text in button_texts.items():
            message_box.button(button).setText(text)
        message_box.setDefaultButton(buttons.Yes)

        def on_finished(clicked_button: int) -> None:
            if clicked_button == buttons.Yes:
                self._read_runner.submit(
                    lambda: [(file, file.read_contents()) for file in recovery_files],
                    self._restore_documents,
                )
                return
            for recovery_file in recovery_files:
                if clicked_button == buttons.Discard:
                    recovery_file.delete_files()
                else:
                    recovery_file.lock.unlock()

        message_box.finished.connect(on_finished)
        message_box.open()

    def sync_recovery_files(self) -> None:
        """Write the recovery files of changed documents, and delete those no longer needed."""
        documents = self._collect_unsaved_documents()
        writes: list[Callable[[], None]] = []
        for key, (contents, save_to, fingerprint, title) in documents.items():
            if key not in self._recovery_files:
                self._recovery_files[key] = RecoveryFile(
                    self._directory / f"{secrets.token_hex(8)}{SCENE_SUFFIX}"
                )
            recovery_file = self._recovery_files[key]
            # If file locks are not visible across hosts, another host may have deleted the file.
            if recovery_file.last_contents != contents or not os.path.exists(recovery_file.path):
                recovery_file.last_contents = contents
                writes.append(partial(recovery_file.write_contents, save_to, fingerprint, title))
        removals = [
            self._recovery_files.pop(key).delete_files
            for key in self._recovery_files.keys() - documents.keys()
        ]
        self._write_runner.submit(
            partial(_run_and_collect_errors, writes + removals), self._on_sync_finished
        )

    def _collect_unsaved_documents(self) -> dict[object, _UnsavedDocument]:
        documents: dict[object, _UnsavedDocument] = {}
        for unsaved_scene in self._workspace.unsaved_changes.get_unsaved_scenes():
            scene = unsaved_scene.scene
            save = partial(
                save_scene, scene=scene, view_options=unsaved_scene.view_options, overwrite=True
            )
            documents[scene.document_id] = _UnsavedDocument(
                unsaved_scene, save, unsaved_scene.fingerprint, ""
            )
        for draft in self._lesson_drafts:
            if draft.is_modified:
                save = partial(save_lesson, lesson=draft.to_lesson(), overwrite=True)
                contents = (draft.title, draft.steps)
                documents[draft] = _UnsavedDocument(contents, save, draft.fingerprint, draft.title)
        return documents

    def _restore_documents(
        self, results: list[tuple[RecoveryFile, OpenResult | InputError]]
    ) -> None:
        workspace = self._workspace
        error_messages = []
        for recovery_file, open_result in results:
            if isinstance(open_result, InputError):
                error_messages.append(str(open_result))
                recovery_file.lock.unlock()
            elif open_result.lesson:
                draft = (
                    workspace.homework_draft
                    if open_result.lesson.is_homework
                    else workspace.lesson_draft
                )
                if draft.is_modified:
                    error_messages.append(
                        "One lesson can be open at a time. The other will be offered at the next "
                        "launch."
                    )
                    recovery_file.lock.unlock()
                else:
                    self._recovery_files[draft] = recovery_file
                    draft.load_lesson(open_result.lesson, open_result.fingerprint)
            else:
                self._recovery_files[open_result.scene.document_id] = recovery_file
                workspace.unsaved_changes.mark_recovered(open_result.scene, open_result.fingerprint)
                workspace.open_scene("recovering work", open_result.scene, open_result.view_options)
        if error_messages:
            show_message(
                self._window, "Some work could not be recovered.", "\n".join(error_messages)
            )
        elif workspace.unsaved_changes.get_stashed_scenes():
            show_message(
                self._window,
                "Your work was recovered.",
                "The rest of it is under File > Unsaved work.",
            )

    def _schedule_sync(self) -> None:
        workspace = self._workspace
        is_sync_needed = (
            self._recovery_files
            or any(draft.is_modified for draft in self._lesson_drafts)
            or workspace.unsaved_changes.get_unsaved_scenes()
        )
        # A running timer is not restarted, so that a long drag is also saved.
        if is_sync_needed and not self._timer.isActive():
            point_count = len(workspace.document.scene.data)
            self._timer.start(AUTOSAVE_DELAY_MS + point_count // POINTS_PER_DELAY_MS)

    def _on_sync_finished(self, error_messages: list[str]) -> None:
        if error_messages:
            for recovery_file in self._recovery_files.values():
                recovery_file.last_contents = None  # Forces a retry on the next change.
        if error_messages and not self._has_warned:
            self._has_warned = True
            show_message(
                self._window,
                "A recovery copy could not be written, so save your work.",
                error_messages[0],
            )

    def _on_workspace_closed(self) -> None:
        self._timer.stop()
        _run_and_collect_errors(
            [recovery_file.delete_files for recovery_file in self._recovery_files.values()]
        )


def _run_and_collect_errors(tasks: list[Callable[[], None]]) -> list[str]:
    error_messages = []
    for task in tasks:
        try:
            task()
        except Exception as error:  # A failure in one document must not block the others.
            error_messages.append(str(error) or repr(error))
    return error_messages


def _get_modification_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # Another window has just deleted the file.
        return 0.0
