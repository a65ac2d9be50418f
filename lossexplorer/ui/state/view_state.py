"""The persistent view options, and transient state such as the tool and the hovered point."""

from copy import replace
from enum import StrEnum
from typing import Any

from PySide6.QtCore import QObject, Signal

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.lessons.lesson import LessonTask
from lossexplorer.lessons.permissions import describe_allowed_tools, get_allowed_tools


class CanvasTool(StrEnum):
    """The mouse mode of the data canvas; distinct from the permissions in `TASK_TOOLS`."""

    POINT = "point"
    SPRAY = "spray"
    ERASE = "erase"
    FLIP = "flip"
    PAN = "pan"
    HIGHLIGHT = "light"


class ViewState(QObject):
    changed = Signal()
    hover_changed = Signal()
    fit_requested = Signal()
    zoom_requested = Signal(float)
    # Carries a description of the tools that the task allows.
    action_rejected = Signal(str)
    # Emitted by the highlight tool, with the index of the point.
    point_picked = Signal(int)

    def __init__(self, options: ViewOptions, parent: QObject) -> None:
        super().__init__(parent)
        self.options = options
        self.tool = CanvasTool.POINT
        self.magnification = 1.0  # above 1 in presenter mode
        self.is_in_lesson = False
        self.forces_margin_lines = False  # draw them for a scale-invariant loss too
        # The task of the current lesson step, which restricts the tools.
        self.task: LessonTask | None = None
        # True while the readouts would reveal a lesson's answer.
        self.are_readouts_hidden = False
        # The point that the lesson text refers to.
        self.highlighted_index: int | None = None
        # The point under the cursor, or `highlighted_index` if there is none.
        self.hovered_index: int | None = None
        # (layer index, unit index) of the network unit under the cursor.
        self.hovered_unit: tuple[int, int] | None = None

    @property
    def is_presenter_mode(self) -> bool:
        return self.magnification > 1

    def set_options(self, options: ViewOptions) -> None:
        for name, tool in (("is_playing", "train"), ("false_negative_cost", "settings")):
            previous_value = getattr(self.options, name)
            if getattr(options, name) != previous_value and not self.check_tools_allowed({tool}):
                options = replace(options, **{name: previous_value})
        self.options = options
        self.changed.emit()

    def is_tool_allowed(self, tool: str) -> bool:
        return tool in get_allowed_tools(self.task)

    def check_tools_allowed(self, tools: set[str]) -> bool:
        """Return whether all `tools` are allowed, and emit `action_rejected` if not."""
        if self.task and not all(map(self.is_tool_allowed, tools)):
            self.action_rejected.emit(describe_allowed_tools(self.task))
            return False
        return True

    def update_options(self, **changes: Any) -> None:
        self.set_options(replace(self.options, **changes))

    def set_tool(self, tool: CanvasTool) -> None:
        self.tool = tool
        self.changed.emit()

    def set_magnification(self, magnification: float) -> None:
        if magnification != self.magnification:
            self.magnification = magnification
            self.changed.emit()

    def set_hovered_unit(self, unit: tuple[int, int] | None) -> None:
        self.hovered_unit = unit
        self.hover_changed.emit()

    def set_hovered_index(self, index: int | None) -> None:
        index = self.highlighted_index if index is None else index
        if index != self.hovered_index:
            self.hovered_index = index
            self.hover_changed.emit()
