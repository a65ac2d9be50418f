"""The lesson being edited, or the homework being answered."""

from collections.abc import Sequence
from copy import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.lessons.lesson import Lesson, Step


class LessonDraft(QObject):
    changed = Signal()
    lesson_replaced = Signal()  # another lesson has become the draft

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.title = ""
        self.steps: tuple[Step, ...] = ()
        self.student: str | None = None
        self.fingerprint: FileFingerprint | None = None
        # (index, step) pairs for `restore_removed_step`.
        self.removed_steps: list[tuple[int, Step]] = []
        # Incremented when another lesson replaces this one. A dialog or a save that started at an
        # earlier generation must not be applied to the current lesson.
        self.generation = 0
        self._saved_contents: tuple[str, tuple[Step, ...]] = ("", ())

    @property
    def is_modified(self) -> bool:
        return bool(self.steps) and (self.title, self.steps) != self._saved_contents

    def to_lesson(self) -> Lesson:
        return self._build_lesson(self.steps)

    def set_title(self, title: str) -> None:
        self.title = title
        self.changed.emit()

    def splice_steps(self, start: int, stop: int, steps: Sequence[Step]) -> None:
        """Replace `self.steps[start:stop]` with `steps`.

        Raise `InputError`, and change nothing, if the result would exceed a limit of `Lesson`.
        """
        new_steps = (*self.steps[:start], *steps, *self.steps[stop:])
        if new_steps:
            self._build_lesson(new_steps)
        self.steps = new_steps
        self.changed.emit()

    def remove_step(self, index: int) -> None:
        self.removed_steps.append((index, self.steps[index]))
        self.splice_steps(index, index + 1, ())

    def restore_removed_step(self) -> int:
        """Undo the most recent removal, and return the index of the restored step."""
        index, step = self.removed_steps[-1]
        index = min(index, len(self.steps))
        self.splice_steps(index, index, [step])
        self.removed_steps.pop()
        self.changed.emit()
        return index

    def update_step(self, index: int, **changes: Any) -> None:
        self.splice_steps(index, index + 1, [replace(self.steps[index], **changes)])

    def load_lesson(
        self, lesson: Lesson, fingerprint: FileFingerprint | None = None, is_saved: bool = False
    ) -> None:
        self.title = lesson.title
        self.steps = lesson.steps
        self.student = lesson.student_name
        self.fingerprint = fingerprint
        self.removed_steps = []
        self.generation += 1
        self._saved_contents = (self.title, self.steps) if is_saved else ("", ())
        self.changed.emit()
        self.lesson_replaced.emit()

    def clear_lesson(self) -> None:
        self.title = ""
        self.steps = ()
        self.fingerprint = None
        self.removed_steps = []
        self.generation += 1
        self.changed.emit()
        self.lesson_replaced.emit()

    def mark_saved(
        self, title: str, steps: tuple[Step, ...], fingerprint: FileFingerprint | None
    ) -> None:
        self._saved_contents = (title, steps)
        self.fingerprint = fingerprint
        self.changed.emit()

    def _build_lesson(self, steps: tuple[Step, ...]) -> Lesson:
        return Lesson(self.title.strip() or "My lesson", steps, self.student)
