"""Persistence of the user's position in each lesson, in QSettings."""

import hashlib

from PySide6.QtCore import QSettings


def save_progress(title: str, step_index: int, step_count: int) -> None:
    QSettings().setValue(_make_settings_key(title), f"{step_index + 1} of {step_count}")


def get_resume_index(title: str, step_count: int) -> int:
    """Return the saved step index, or 0 if the lesson was finished or its length changed."""
    resumable_values = [f"{step_number} of {step_count}" for step_number in range(1, step_count)]
    saved_value = _read_progress(title)
    return resumable_values.index(saved_value) if saved_value in resumable_values else 0


def format_progress(title: str) -> str:
    saved_value = _read_progress(title)
    step_number, _, step_count = saved_value.partition(" of ")
    return saved_value and ("done" if step_number == step_count else f"step {saved_value}")


def _read_progress(title: str) -> str:
    return str(QSettings().value(_make_settings_key(title), ""))


def _make_settings_key(title: str) -> str:
    return "lessons/" + hashlib.sha256(title.encode(errors="replace")).hexdigest()[:16]
