"""View specifications, and base classes of the plots that display a workspace."""

from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from copy import replace
from dataclasses import dataclass
from typing import Any, NamedTuple, override

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QHideEvent, QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.text.formatting import get_placeholder_message
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import EVALUATION_EXECUTOR, AsyncValue
from lossexplorer.ui.state.task_timing import SYNCHRONOUS_WORKLOAD, Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.theme import (
    NORMAL_FONT_PX,
    SMALL_FONT_PX,
    compute_fit_scale,
    get_font,
    get_theme,
)

MAX_TABLE_SCALE = 2.5  # maximum magnification of a table in an enlarged card
STALE_OPACITY = 0.55  # of an outdated result, while its replacement is computed


def _is_always_available(_: Workspace) -> bool:
    return True


class ToggleSpec(NamedTuple):
    """An on/off field of `ViewOptions`, exposed as a button and a menu action."""

    option_name: str
    menu_text: str
    button_text: str
    tooltip: str
    shortcut: str = ""
    checked_value: Any = True  # the field's value when checked; unchecking restores its default
    is_applicable: Callable[[Workspace], bool] = _is_always_available
    is_menu_only: bool = False  # if true, the button is visible only while checked

    def is_checked(self, options: ViewOptions) -> bool:
        return bool(getattr(options, self.option_name))

    def has_button(self, workspace: Workspace) -> bool:
        return self.is_applicable(workspace) and (
            not self.is_menu_only or self.is_checked(workspace.options)
        )

    def toggle_option(self, workspace: Workspace) -> None:
        if self.is_checked(workspace.options):
            value = getattr(ViewOptions, self.option_name)
        else:
            value = self.checked_value
        workspace.view_state.update_options(**{self.option_name: value})


@dataclass(frozen=True)
class ViewSpec:
    """Metadata and factories of a view, used by tabs, menus, `render --view` and exports."""

    name: str
    title: str  # tab label
    # `{loss}` is replaced by the loss name. Empty if the view has no figure.
    figure_title: str
    description: str
    # Called as `create_widget(workspace, for_export)`.
    create_widget: Callable[[Workspace, bool], QWidget]
    toggles: tuple[ToggleSpec, ...] = ()
    # Creates the footer widgets other than the toggle buttons.
    create_controls: Callable[[Workspace], list[QWidget]] = lambda _: []
    get_page_size: Callable[[Workspace], QSize] = lambda _: QSize(640, 386)
    minimum_size: tuple[int, int] = (340, 190)  # smallest legible (width, height), in pixels
    # Set if an export, which labels every axis, needs more than `minimum_size`.
    minimum_export_size: tuple[int, int] | None = None
    has_tab: bool = True
    is_table: bool = False  # a table needs its full page size, even next to other views
    is_available: Callable[[Workspace], bool] = _is_always_available


class PanelWithControls(QWidget):
    """A panel whose `controls` are placed in the footer of its card.

    The footer overlaps the view, so it would intercept clicks on controls inside the panel.
    """

    controls: list[QWidget]


class PlotView(ThemedPlot):
    """A plot of the workspace's current frame, updated only while it is visible."""

    redraws_each_step = True  # whether each training step triggers a repaint
    # Figure export overrides the following attributes.
    computes_synchronously = False  # True if no value may be stale when the plot is painted
    curves_override: tuple[str, ...] | None = None
    has_title = True

    def __init__(
        self,
        workspace: Workspace,
        for_export: bool,
        name: str,
        description: str,
        default_range: ViewRange,
    ) -> None:
        self.workspace = workspace
        self.playback = workspace.playback
        super().__init__(name, description, default_range, for_export)
        self._last_drawn_scene = self.frame.scene
        self._async_values: list[AsyncValue[Any]] = []
        self.playback.frame_changed.connect(self._on_frame_changed)
        workspace.view_state.changed.connect(self._on_options_changed)

    @property
    def frame(self) -> Frame:
        return self.playback.frame

    @property
    def options(self) -> ViewOptions:
        options = self.workspace.view_state.options
        curves = self.curves_override
        return options if curves is None else replace(options, plotted_losses=curves)

    @property
    def hovered_index(self) -> int | None:
        view_state = self.workspace.view_state
        index = view_state.highlighted_index if self.for_export else view_state.hovered_index
        return index if index is not None and index < len(self.frame.scene.data) else None

    def describe_workload(self, *task_key: Hashable) -> Workload:
        """Return the workload of this view's per-frame computation on the current scene."""
        workload = Workload.from_scene((type(self), *task_key), self.frame.scene)
        return self.background_workload or workload

    @property
    def background_workload(self) -> Workload | None:
        """The workload of a computation that blocks the GUI thread only for an export."""
        return SYNCHRONOUS_WORKLOAD if self.computes_synchronously else None

    def create_async_value(
        self, executor: Executor | None = EVALUATION_EXECUTOR
    ) -> AsyncValue[Any]:
        """Create an `AsyncValue` that repaints this view when its result is ready.

        The result may reference a million points, so it is cleared when the view is hidden.
        """
        async_value: AsyncValue[Any] = AsyncValue(self, executor)
        self._async_values.append(async_value)
        async_value.result_ready.connect(self.redraw_with_dependents)
        return async_value

    def redraw_with_dependents(self) -> None:
        """Repaint this plot and any plots that use its results."""
        self.request_repaint()

    def update_data(self) -> None:
        """Request the results that the frame and options require, and set the view range."""

    def draw_placeholder(self, painter: QPainter, text: str) -> None:
        """Cover the plot with `text`, for when there is no data to display."""
        painter.fillRect(self.logical_rect, get_theme().card)
        painter.setFont(get_font(NORMAL_FONT_PX))
        painter.setPen(get_pen(get_theme().muted_text))
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(self.logical_rect.adjusted(30, 0, -30, -20), flags, text)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.update_data()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        for async_value in self._async_values:
            async_value.clear()

    def _on_frame_changed(self) -> None:
        if self.isVisible():
            self.update_data()
            previous_scene = self._last_drawn_scene
            scene = self.frame.scene
            is_dragging = self.is_zoomable and self.workspace.document.is_dragging
            if previous_scene is not scene and not (
                is_dragging and previous_scene.settings == scene.settings
            ):
                self._last_drawn_scene = scene
                self.request_repaint()
            elif self.redraws_each_step:
                self.repaint_animated_rect()

    def _on_options_changed(self) -> None:
        if self.isVisible():
            self.update_data()
            self.request_repaint()


class PaintedTableView[Statistics](PlotView):
    """A custom-painted table of statistics, dimmed while they are being recomputed."""

    axis_sides = ()
    card_scale = 1.0

    def __init__(self, workspace: Workspace, for_export: bool, name: str, description: str) -> None:
        super().__init__(workspace, for_export, name, description, ViewRange(0, 1, 0, 1))
        # Use a dedicated thread: comparing losses on a large dataset takes several times as
        # long as a training step.
        self.statistics: AsyncValue[Statistics] = self.create_async_value(executor=None)
        self.add_painter_item(self._draw_table_or_placeholder)

    def draw_table(self, painter: QPainter, statistics: Statistics) -> None:
        raise NotImplementedError

    def compute_minimum_size(self) -> QSize:
        """Return the smallest size at which the table is legible."""
        raise NotImplementedError

    @override
    def set_magnification(self, magnification: float) -> None:
        self.card_scale = magnification
        self.update_table_scale()

    def update_table_scale(self) -> None:
        """Fit the on-screen scale to the card: up in an enlarged card, down in a small one."""
        scale = self.card_scale
        if not self.for_export:
            max_scale = max(scale, MAX_TABLE_SCALE if self.options.is_large("tabs") else 1.0)
            scale = compute_fit_scale(max_scale, self.size(), self.compute_minimum_size())
        if scale != self.magnification:
            # Scale the font of the link button inside the table.
            self.setStyleSheet(f"#small {{ font-size: {int(SMALL_FONT_PX * scale)}px; }}")
        super().set_magnification(scale)

    @override
    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event:
            self.update_table_scale()

    def _draw_table_or_placeholder(self, painter: QPainter) -> None:
        painter.setOpacity(STALE_OPACITY if self.statistics.is_stale else 1.0)
        if self.statistics.result is None:
            self.draw_placeholder(painter, get_placeholder_message(self.frame.scene.is_trainable))
        else:
            self.draw_table(painter, self.statistics.result)
