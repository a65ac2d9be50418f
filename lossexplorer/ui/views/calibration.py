"""The reliability diagram: observed frequency against predicted probability.

The headline reports the Brier score (Brier, 1950). The error bars are 95% Wilson score
intervals (Wilson, 1927).
"""

from functools import partial
from typing import override

from PySide6.QtCore import QLineF, QMarginsF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.metrics.calibration import CalibrationCurve
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import compute_frame_calibration, get_positive_class_index
from lossexplorer.text.formatting import (
    format_compact_count,
    format_count,
    format_number,
    get_placeholder_message,
)
from lossexplorer.ui.plotting.items import CurveSpec
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import STALE_OPACITY, PlotView, ViewSpec
from lossexplorer.ui.views.conditional_views import HeadlineView, check_has_probabilities
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    ALIGN_RIGHT,
    draw_ring,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import get_theme

CALIBRATION_TOOLTIP = (
    "<b>Each dot</b> is a bin of points with similar predicted probabilities, and its bar is a "
    "95% confidence interval. On the diagonal, the observed frequency equals the predicted "
    "probability.<br>"
    "<b>Brier score:</b> the mean of (p − t)². Lower is better."
)
MIN_WIDTH_FOR_FULL_COUNTS_PX = 600


def _compute_frame_calibration(
    frame: Frame, class_index: int
) -> tuple[Frame, int, CalibrationCurve]:
    return frame, class_index, compute_frame_calibration(frame, class_index)


class CalibrationHeadline(HeadlineView):
    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(workspace, for_export, "calibration", "The Brier score")
        self.statistics: AsyncValue[tuple[Frame, int, CalibrationCurve]] = self.create_async_value()

    @override
    def update_data(self) -> None:
        frame = self.frame
        if self.set_unavailable_reason(check_has_probabilities(self.workspace)):
            self.statistics.clear()
        else:
            class_index = get_positive_class_index(frame, self.options.selected_class)
            self.statistics.request(
                (frame, class_index),
                partial(_compute_frame_calibration, frame, class_index),
                self.describe_workload(),
            )

    @override
    def format_headline(self) -> str:
        if not self.statistics.result:
            return get_placeholder_message(True)
        frame, class_index, calibration = self.statistics.result
        scene = frame.scene
        class_name = isolate_rtl_text(scene.data.class_names[scene.model.classes[class_index]])
        count_text = format_count(
            int(calibration.bin_counts.sum()),
            "test point" if frame.test_split else "training point",
        )
        weight_note = " Class weights bias p." if scene.has_unequal_class_weights else ""
        return (
            f"Brier score {format_number(calibration.brier_score)} for {class_name}, "
            f"on {count_text}. The best constant "
            f"p would score {format_number(calibration.baseline_brier_score)}.{weight_note}"
        )


class ReliabilityDiagram(PlotView):
    plot_margins = QMarginsF(66, 22, 14, LABELED_AXIS_HEIGHT_PX)
    grid_sides = ("left", "bottom")

    def __init__(self, headline: CalibrationHeadline) -> None:
        description = "Reliability diagram: observed frequency against predicted probability"
        default_range = ViewRange(0, 1, -0.05, 1.05)
        super().__init__(
            headline.workspace, headline.for_export, "reliability", description, default_range
        )
        self._statistics = headline.statistics
        self.add_painter_item(self._draw_annotations)
        self.set_axis_label("bottom", "predicted probability")
        self.set_axis_label("left", "frequency")
        self.get_axis("bottom").setTicks(
            [[(index / 5, format_number(index / 5)) for index in range(6)]]
        )
        self.get_axis("left").setTicks([[(tick, f"{tick:.0%}") for tick in (0, 0.5, 1)]])
        self.setToolTip(CALIBRATION_TOOLTIP)

    @override
    def update_items(self) -> None:
        curves: list[CurveSpec] = [((0, 1), (0, 1), get_pen(get_theme().muted_text, 1, (5, 4)))]
        if self._statistics.result:
            frame, _, calibration = self._statistics.result
            nonempty_mask = calibration.bin_counts > 0
            pen = get_pen(get_theme().get_loss_color(frame.scene.loss), 2)
            curves.append(
                (calibration.prob_pred[nonempty_mask], calibration.prob_true[nonempty_mask], pen)
            )
        self.set_curves(curves)

    def _draw_annotations(self, painter: QPainter) -> None:
        if not self._statistics.result:
            return
        frame, _, calibration = self._statistics.result
        transform = self.view_transform
        color = get_theme().get_loss_color(frame.scene.loss)
        painter.setOpacity(STALE_OPACITY if self._statistics.is_stale else 1.0)
        legend = "dashed: calibrated;  bars: 95%"
        if (
            self.workspace.view_state.are_readouts_hidden
            or measure_text_width(legend) > 0.4 * transform.pixel_rect.width()
        ):
            legend = "bars: 95%"
        draw_text(painter, legend, transform.right - 2, transform.bottom - 12, align=ALIGN_RIGHT)
        lower_bounds, upper_bounds = calibration.compute_wilson_interval()
        self._draw_bin_counts(painter, calibration.bin_counts.tolist())
        for bin_index, count in enumerate(calibration.bin_counts.tolist()):
            if count:
                prob_pred = calibration.prob_pred[bin_index]
                lower_position = transform.map_to_pixel(prob_pred, lower_bounds[bin_index])
                upper_position = transform.map_to_pixel(prob_pred, upper_bounds[bin_index])
                painter.setPen(get_pen(get_theme().blend(color, 0.45), 1.5))
                painter.drawLine(QLineF(lower_position, upper_position))
                marker_position = transform.map_to_pixel(
                    prob_pred, calibration.prob_true[bin_index]
                )
                draw_ring(painter, marker_position, 4, color, 1, color)

    def _draw_bin_counts(self, painter: QPainter, counts: list[int]) -> None:
        """Draw `counts` above the bins, in two alternating rows if one row would overlap."""
        transform = self.view_transform
        plot_width = self.view_transform.pixel_rect.width()
        full_precision = plot_width > MIN_WIDTH_FOR_FULL_COUNTS_PX
        texts = [format_compact_count(count, full_precision=full_precision) for count in counts]
        is_crowded = max(map(measure_text_width, texts)) + 5 > plot_width / len(counts)
        draw_text(painter, "points", transform.left - 8, 9, align=ALIGN_RIGHT)
        for bin_index, text in enumerate(texts):
            x = transform.map_x_to_pixel((bin_index + 0.5) / len(counts))
            y = 6 + 12 * (bin_index % 2) if is_crowded else 9
            draw_text(painter, text, x, y, get_theme().text, ALIGN_CENTER)


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    headline = CalibrationHeadline(workspace, for_export)
    return headline.create_panel(ReliabilityDiagram(headline))


VIEW = ViewSpec(
    "calibration",
    "Calibration",
    "Calibration: {loss} loss",
    "Whether the predicted probabilities match the observed frequencies",
    _create_panel,
    minimum_size=(400, 220),
)
