"""The one-row legend above the canvas, which explains its rings, dashed lines and handles."""

from enum import StrEnum

from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QPainter

from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.scatter import (
    get_error_ring_marker,
    has_error_rings,
    has_label_noise_markers,
)
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.drawing import draw_text, get_pen, measure_text_width
from lossexplorer.ui.widgets.markers import CIRCLE, Marker, get_class_marker
from lossexplorer.ui.widgets.theme import get_theme

ROW_HEIGHT_PX = 15
SYMBOL_WIDTH_PX = 20
ENTRY_SPACING_PX = 10
RING_POINT_RADIUS_PX = 3.2  # of the point that the legend's ring would surround
MARGIN_LINE_DASH_PATTERN = (5, 4)


class LegendSymbol(StrEnum):
    """A symbol on the canvas. The value is its legend text."""

    ERROR_RING = "misclassified"
    ERROR_RING_AT_ZERO = "misclassified at 0"  # the rings ignore the decision threshold
    MARGIN_LINE = "margin ±1"
    HANDLE = "drag to rotate"
    TEST_POINT = "held out"


def has_margin_lines(workspace: Workspace) -> bool:
    """Return whether the lines at score ±1 are drawn.

    They mean nothing to a scale-invariant loss, but a lesson may refer to them.
    """
    frame = workspace.playback.frame
    return (
        frame.has_boundary
        and len(frame.decision_weights) == 1
        and (not frame.scene.loss.is_scale_invariant or workspace.view_state.forces_margin_lines)
        and not workspace.playback.compared_frames
    )


def get_legend_symbols(workspace: Workspace, *, has_handles: bool) -> tuple[LegendSymbol, ...]:
    frame = workspace.playback.frame
    view_state = workspace.view_state
    symbols = []
    if frame.scene.is_trainable and has_error_rings(
        len(frame.scene.data), frame.evaluation.error_count
    ):
        has_threshold = view_state.options.threshold != 0
        symbols.append(
            LegendSymbol.ERROR_RING_AT_ZERO if has_threshold else LegendSymbol.ERROR_RING
        )
    if frame.test_split is not None:
        symbols.append(LegendSymbol.TEST_POINT)
    if has_margin_lines(workspace):
        symbols.append(LegendSymbol.MARGIN_LINE)
    if has_handles and view_state.tool == CanvasTool.POINT and view_state.is_tool_allowed("line"):
        symbols.append(LegendSymbol.HANDLE)
    return tuple(symbols)


def draw_symbol_legend(
    painter: QPainter, frame: Frame, symbols: tuple[LegendSymbol, ...], row_rect: QRectF
) -> list[PlacedLabel]:
    """Draw as many of `symbols` as fit in `row_rect`, and return their labels."""
    theme = get_theme()
    color = theme.get_loss_color(frame.scene.loss)
    x = row_rect.left()
    y = row_rect.center().y()
    labels = []
    for symbol in symbols:
        width = SYMBOL_WIDTH_PX + measure_text_width(symbol.value)
        if x + width > row_rect.right():
            break
        match symbol:
            case LegendSymbol.ERROR_RING | LegendSymbol.ERROR_RING_AT_ZERO:
                is_light = has_label_noise_markers(frame.scene.data)
                get_error_ring_marker(RING_POINT_RADIUS_PX, is_light=is_light).draw_at(
                    painter, x + 9, y
                )
            case LegendSymbol.TEST_POINT:
                get_class_marker(0, 5, hollow=True).draw_at(painter, x + 11, y)
            case LegendSymbol.MARGIN_LINE:
                painter.setPen(get_pen(color, 1, MARGIN_LINE_DASH_PATTERN))
                painter.drawLine(QLineF(x + 1, y // 1 + 0.5, x + 15, y // 1 + 0.5))
            case LegendSymbol.HANDLE:
                Marker(CIRCLE, 4, theme.card, color, 2).draw_at(painter, x + 10, y)
        draw_text(painter, symbol.value, x + SYMBOL_WIDTH_PX, y)
        labels.append(PlacedLabel(symbol.value, QRectF(x, row_rect.top(), width, ROW_HEIGHT_PX)))
        x += width + ENTRY_SPACING_PX
    return labels
