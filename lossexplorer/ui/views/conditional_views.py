"""Base classes for views with preconditions, and for panels of plots under a headline."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache, partial
from typing import NamedTuple, override

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetricsF, QPainter, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from lossexplorer.core.losses.links import find_inverse_link
from lossexplorer.experiment.scene import DatasetSpec
from lossexplorer.text.formatting import NEEDS_TWO_CLASSES_MESSAGE
from lossexplorer.text.likelihood import get_no_probability_reason
from lossexplorer.ui.plotting.plot import FOOTER_HEIGHT_PX, MARKER_Z
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.widgets.controls import STRETCH, make_column, make_push_button, make_row
from lossexplorer.ui.widgets.drawing import get_pen, replace_digits_with_zero
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, SMALL_FONT_PX, get_font, get_theme

MIN_HEADLINE_HEIGHT_PX = 38  # two lines of text
LONG_HEADLINE_WIDTH_EM = 75  # unwrapped width of a long headline
COMPACT_PANEL_HEIGHT_PX = 240  # up to this panel height, the headline gets no extra lines
HEADLINE_LINE_HEIGHT_EM = 1.3
VERTICAL_LAYOUT_ASPECT_RATIO = 0.9  # height / width above which plots are stacked
WRAPPED_TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap


class UnavailableReason(NamedTuple):
    """The reason that a view is unavailable, with an optional action that fixes it."""

    message: str
    fix_label: str = ""
    apply_fix: Callable[[], object] = lambda: None


def load_builtin_dataset(workspace: Workspace) -> None:
    document = workspace.document
    document.apply_edit(
        "choice of data", document.scene.with_generated_data(DatasetSpec.from_name("overlap"))
    )


def check_has_points(workspace: Workspace) -> UnavailableReason | None:
    if workspace.playback.frame.scene.is_trainable:
        return None
    if len(workspace.document.scene.data):  # a built-in dataset would replace these points
        return UnavailableReason(NEEDS_TWO_CLASSES_MESSAGE)
    return UnavailableReason(
        NEEDS_TWO_CLASSES_MESSAGE,
        "Use a built-in data set",
        partial(load_builtin_dataset, workspace),
    )


def check_has_probabilities(workspace: Workspace) -> UnavailableReason | None:
    loss = workspace.playback.frame.scene.loss
    if find_inverse_link(loss):
        return check_has_points(workspace)
    return make_unsupported_loss_reason(workspace, get_no_probability_reason(loss))


def make_unsupported_loss_reason(workspace: Workspace, message: str) -> UnavailableReason:
    select_log_loss = partial(workspace.document.update_settings, "change of loss", loss="log")
    return UnavailableReason(message, "Use the log loss", select_log_loss)


class ConditionalPlot(PlotView):
    """A plot that is covered by a message and a fix button while it is unavailable."""

    def __init__(
        self,
        workspace: Workspace,
        for_export: bool,
        name: str,
        description: str,
        default_range: ViewRange,
    ) -> None:
        super().__init__(workspace, for_export, name, description, default_range)
        self.unavailable_reason: UnavailableReason | None = None
        self.fix_button = make_push_button(
            "", "Make the change that this view needs", self._on_fix_button_clicked
        )
        self.fix_button.hide()
        self.setLayout(
            make_column(STRETCH, make_row(STRETCH, self.fix_button, STRETCH), margins=(0, 0, 0, 30))
        )
        self.add_painter_item(self._draw_unavailable_message, MARKER_Z + 10)

    def set_unavailable_reason(self, reason: UnavailableReason | None) -> bool:
        """Store `reason` and return whether the view is unavailable. Call from `update_data`."""
        previous_reason = self.unavailable_reason
        self.unavailable_reason = reason
        # Compare only `message` and `fix_label`: `apply_fix` is a new callable each time.
        if (previous_reason and previous_reason[:2]) != (reason and reason[:2]):
            self.fix_button.setText(reason.fix_label if reason else "")
            self.fix_button.setVisible(bool(self.fix_button.text()) and not self.for_export)
            self.request_repaint()
        return reason is not None

    def _on_fix_button_clicked(self) -> None:
        if self.unavailable_reason:
            self.unavailable_reason.apply_fix()

    def _draw_unavailable_message(self, painter: QPainter) -> None:
        if self.unavailable_reason:
            self.draw_placeholder(painter, self.unavailable_reason.message)


class PlotArrangement(Enum):
    ROW = auto()
    COLUMN = auto()
    ROW_ABOVE_SIDE_PLOT = auto()


class _PlotContainer(QWidget):
    """A container that lays out plots in a row or in a column, as its headline selects."""

    resized = Signal()

    def __init__(self, plots: tuple[PlotView, ...], side_plot: PlotView | None) -> None:
        super().__init__()
        self.plots_layout = make_row(*plots, spacing=0)
        self.outer_layout = make_row(self.plots_layout, spacing=0)
        if side_plot:
            # Equal stretch factors let `side_plot` reach its maximum size in either direction.
            self.outer_layout.addLayout(make_row(side_plot, spacing=0), 1)
            self.outer_layout.setStretch(0, 1)

    def set_arrangement(self, arrangement: PlotArrangement) -> None:
        row, column = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom
        self.plots_layout.setDirection(column if arrangement is PlotArrangement.COLUMN else row)
        is_side_plot_below = arrangement is PlotArrangement.ROW_ABOVE_SIDE_PLOT
        self.outer_layout.setDirection(column if is_side_plot_below else row)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()


class HeadlineView(ConditionalPlot):
    """The headline of a panel. It updates before its plots, so it owns their shared results."""

    axis_sides = ()
    arrangement = PlotArrangement.ROW

    def __init__(self, workspace: Workspace, for_export: bool, name: str, description: str) -> None:
        super().__init__(workspace, for_export, name, description, ViewRange(0, 1, 0, 1))
        self.child_plots: tuple[PlotView, ...] = ()
        self.setMinimumHeight(MIN_HEADLINE_HEIGHT_PX)
        self.add_painter_item(self._draw_headline)

    def format_headline(self) -> str:
        raise NotImplementedError

    def should_show_plot(self, plot: PlotView) -> bool:
        return True

    def select_arrangement(self, panel_size: QSize, plots_height: int) -> PlotArrangement:
        """Return the plots' arrangement. `plots_height` excludes the headline and the footer."""
        is_tall = panel_size.height() > VERTICAL_LAYOUT_ASPECT_RATIO * panel_size.width()
        return PlotArrangement.COLUMN if is_tall else PlotArrangement.ROW

    def create_panel(
        self,
        *plots: PlotView,
        side_plot: PlotView | None = None,
        stretch_factors: tuple[int, ...] = (),
    ) -> QWidget:
        """Return a widget with this headline above `plots`, and `side_plot` beside or below them.

        `stretch_factors` are the relative sizes of `plots`, which are equal by default.
        """
        side_plots = [side_plot] if side_plot else []
        self.child_plots = (*plots, *side_plots)
        panel = _PlotContainer(plots, side_plot)
        for index, stretch_factor in enumerate(stretch_factors):
            panel.plots_layout.setStretch(index, stretch_factor)
        panel.setLayout(make_column(self, panel.outer_layout, spacing=0))
        panel.resized.connect(self.update_panel_layout)
        self.update_panel_layout()
        return panel

    @override
    def set_unavailable_reason(self, reason: UnavailableReason | None) -> bool:
        was_unavailable = self.unavailable_reason is not None
        if super().set_unavailable_reason(reason) != was_unavailable:
            self.update_panel_layout()
        return reason is not None

    @override
    def redraw_with_dependents(self) -> None:
        for plot in (self, *self.child_plots):
            if plot is not self and plot.isVisible():
                plot.update_data()
            plot.request_repaint()

    @override
    def set_magnification(self, magnification: float) -> None:
        super().set_magnification(magnification)
        self.update_panel_layout()

    @override
    def get_animated_rect(self) -> QRectF:
        return self.logical_rect

    def update_panel_layout(self) -> None:
        for plot in self.child_plots:
            plot.setVisible(not self.unavailable_reason and self.should_show_plot(plot))
        height = round(self._compute_headline_height() * self.magnification)
        self.setMinimumHeight(height)
        self.setMaximumHeight(10_000 if self.unavailable_reason else height)
        panel = self.parentWidget()
        if isinstance(panel, _PlotContainer) and (layout := panel.layout()):
            footer_height = 0 if self.for_export else round(FOOTER_HEIGHT_PX * self.magnification)
            plots_height = panel.height() - height - footer_height
            self.arrangement = self.select_arrangement(panel.size(), plots_height)
            panel.set_arrangement(self.arrangement)
            layout.setContentsMargins(0, 0, 0, footer_height)
            layout.activate()

    def _compute_max_font_size(self) -> int:
        """Return the font size for the requested magnification, in logical pixels.

        The headline is enlarged for a projector even if its card is too narrow to be magnified.
        """
        requested_magnification = (
            1.0 if self.for_export else self.workspace.view_state.magnification
        )
        return max(
            NORMAL_FONT_PX, int(NORMAL_FONT_PX * requested_magnification / self.magnification)
        )

    def _compute_headline_height(self) -> float:
        """Return the logical height. A tall, narrow panel adds lines instead of shrinking text."""
        if self.for_export or not (panel := self.parentWidget()):
            return MIN_HEADLINE_HEIGHT_PX
        font_size = self._compute_max_font_size()
        panel_size = panel.size() / self.magnification
        line_count = math.ceil(LONG_HEADLINE_WIDTH_EM * font_size / max(panel_size.width() - 18, 1))
        text_height = HEADLINE_LINE_HEIGHT_EM * font_size * line_count
        max_height = MIN_HEADLINE_HEIGHT_PX + (panel_size.height() - COMPACT_PANEL_HEIGHT_PX) / 3
        return max(MIN_HEADLINE_HEIGHT_PX, min(text_height, max_height))

    def _draw_headline(self, painter: QPainter) -> None:
        if not self.unavailable_reason and not self.workspace.view_state.are_readouts_hidden:
            text = self.format_headline()
            rect = self.logical_rect.adjusted(10, 0, -8, 0)
            font_size = _fit_font_size(
                replace_digits_with_zero(text),
                rect.width(),
                rect.height(),
                self._compute_max_font_size(),
            )
            painter.setFont(get_font(font_size))
            painter.setPen(get_pen(get_theme().text))
            painter.drawText(rect, WRAPPED_TEXT_FLAGS, text)


@lru_cache(maxsize=16)
def _fit_font_size(text: str, width: float, height: float, max_font_size: int) -> int:
    """Return the largest font size at which the wrapped `text` fits, or else the minimum size."""
    # Digits are measured as "0", and "4" is slightly wider, so reserve some width.
    rect = QRectF(0, 0, width - 4, height)
    for font_size in range(max_font_size, SMALL_FONT_PX - 3, -1):
        text_rect = QFontMetricsF(get_font(font_size)).boundingRect(rect, WRAPPED_TEXT_FLAGS, text)
        if text_rect.height() <= height:
            break
    return font_size
