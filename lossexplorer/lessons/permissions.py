"""Detect which tools an edit used, and which tools a task allows."""

from dataclasses import astuple

import numpy as np
from numpy.typing import ArrayLike

from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.lessons.lesson import TASK_TOOLS, LessonTask, SceneWithView

_IMPLIED_TOOLS = frozendict(
    {"edit-points": ("any-point", "lit-point"), "any-point": ("lit-point",)}
)
# Generated data can differ in its last digits between platforms.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12


def get_allowed_tools(task: LessonTask | None) -> set[str]:
    tools = task.allowed_tools if task else TASK_TOOLS
    return {
        allowed_tool for tool in tools for allowed_tool in (tool, *_IMPLIED_TOOLS.get(tool, ()))
    }


def detect_used_tools(
    before: SceneWithView, after: SceneWithView, highlighted_index: int | None
) -> set[str]:
    """Return the tools needed to change the points and settings from `before` to `after`.

    The caller must check for a change of the parameters, which is the "line" tool.
    """
    old_scene = before.scene
    new_scene = after.scene
    used_tools = set()
    if old_scene.source != new_scene.source or not _has_same_labels(old_scene.data, new_scene.data):
        used_tools.add("edit-points")
    elif old_scene.data is not new_scene.data:
        moved_indices = np.flatnonzero(~_is_close(old_scene.points, new_scene.points).all(axis=1))
        used_tools |= {
            "lit-point" if index == highlighted_index else "any-point"
            for index in moved_indices[:2].tolist()
        }
    has_same_settings = (
        old_scene.settings == new_scene.settings
        and before.view_options.false_negative_cost == after.view_options.false_negative_cost
        and _is_close(astuple(old_scene.scaler), astuple(new_scene.scaler)).all()
        and _has_same_points(old_scene.test_data, new_scene.test_data)
    )
    return used_tools if has_same_settings else {*used_tools, "settings"}


def remap_point_index(
    index: int | None, before: LabeledDataset, after: LabeledDataset
) -> int | None:
    """Return the index of a point after one edit, or None if the point was erased."""
    if index is None or len(after) >= len(before):
        return index
    matching_indices = np.flatnonzero((after.points == before.points[index]).all(axis=1))
    return int(matching_indices[0]) if len(matching_indices) else None


def describe_allowed_tools(task: LessonTask) -> str:
    actions = [action for tool, action in TASK_TOOLS.items() if tool in task.allowed_tools]
    if not actions:
        return "In this task the points, the boundary and the settings are fixed."
    if len(actions) == 1:
        return f"This task only lets you {actions[0]}."
    return f"This task only lets you {', '.join(actions[:-1])} and {actions[-1]}."


def _has_same_labels(first: LabeledDataset, second: LabeledDataset) -> bool:
    return first is second or (
        first.class_names == second.class_names and np.array_equal(first.labels, second.labels)
    )


def _has_same_points(first: LabeledDataset | None, second: LabeledDataset | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    return _has_same_labels(first, second) and bool(_is_close(first.points, second.points).all())


def _is_close(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    return np.isclose(first, second, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
