"""Training curves: the objective and the error rate against the step."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QMarginsF, QPointF, QRectF
from PySide6.QtGui import QPainter, QPen

from lossexplorer.core.arrays import Array
from lossexplorer.experiment.run import StepSnapshot
from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ViewSpec
from lossexplorer.ui.widgets.drawing import (
    ALIGN_RIGHT,
    DOTTED_DASH_PATTERN,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.theme import get_theme

MIN_AXIS_STEPS = 200  # minimum extent of the step axis
# The cached curves are rebuilt at this interval. Newer steps are painted over them.
CURVE_REBUILD_INTERVAL_STEPS = 32
MIN_POINTS_TO_DOWNSAMPLE = 500
ROUNDING_RELATIVE_TOLERANCE = 1e-9


class TrainingPlot(PlotView):
    plot_margins = QMarginsF(36, 24, 46, LABELED_AXIS_HEIGHT_PX)
    axis_sides = ("left", "bottom", "right")
    grid_sides = ("left",)
    has_static_chart = True

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "The objective and the error rate at each step"
        super().__init__(workspace, for_export, "trainingPlot", description, ViewRange(0, 1, 0, 1))
        self.add_painter_item(self._draw_captions).setParentItem(self.plotItem)
        self.add_painter_item(self._draw_recent_steps)
        self._cached_snapshots: list[StepSnapshot] = []
        self._cache_version = 0  # counts replacements of the list, whose id() can be reused
        self._cached_max_y_value = 0.0  # maximum over `_cached_snapshots`
        self._redraw_key: object = None
        self._last_painted_step = 0
        self.get_axis("left").setTickDensity(1.4)
        self.get_axis("bottom").setTickDensity(1.2)
        self.set_axis_label("bottom", "step")
        self.set_export_axis_label("left", "objective")
        self.set_export_axis_label("right", "error rate")

    @override
    def update_data(self) -> None:
        run = self.playback.run
        snapshots = run.snapshots
        cached_count = (
            len(snapshots)
            if run.is_finished
            else (len(snapshots) - 1) // CURVE_REBUILD_INTERVAL_STEPS * CURVE_REBUILD_INTERVAL_STEPS
        )
        if cached_count != len(self._cached_snapshots) or (
            cached_count and snapshots[cached_count - 1] is not self._cached_snapshots[-1]
        ):
            self._cached_snapshots = snapshots[:cached_count]
            self._cache_version += 1
            self._cached_max_y_value = _compute_max_y_value(self._cached_snapshots, snapshots[0])
        seeked_frame = self.frame is not run.latest_frame and self.frame
        redraw_key = (
            self._cache_version,
            run.minimum_value,
            seeked_frame,
            self.frame.test_split and self.frame,
        )
        if redraw_key != self._redraw_key:
            self._redraw_key = redraw_key
            self.request_repaint()
        max_y_value = max(
            self._cached_max_y_value, _compute_max_y_value(snapshots[cached_count:], snapshots[0])
        )
        if run.scene.loss.is_zero_one or not max_y_value:
            # The zero-one loss equals the error rate, so both use the same scale.
            max_y_value = max(max_y_value, 1.0)
        y_tick_step = _ceil_to_nice_number(max(max_y_value, 1e-3) / 4)
        max_step = _ceil_to_nice_number(max(snapshots[-1].state.step, MIN_AXIS_STEPS))
        view_range = ViewRange(0, max_step, 0, y_tick_step * math.ceil(max_y_value / y_tick_step))
        if self.set_default_range(view_range):
            ticks = [(rate * view_range.top, f"{rate:.0%}") for rate in (0.5, 1)]
            self.get_axis("right").setTicks([ticks])

    @override
    def update_items(self) -> None:
        run = self.playback.run
        if self.update_cache_key(
            "curves", self._cache_version, run.scene.loss, run.scene.is_trainable
        ):
            cached_snapshots = self._cached_snapshots if run.scene.is_trainable else []
            steps = np.array([snapshot.state.step for snapshot in cached_snapshots], float)
            y_values = np.reshape([*map(self._compute_y_values, cached_snapshots)], (-1, 4)).T
            jump_counts = [snapshot.state.jump_count for snapshot in cached_snapshots]
            break_indices = np.flatnonzero(np.diff(jump_counts)) + 1
            steps = np.insert(steps, break_indices, steps[break_indices])
            x_scale = self.view_transform.x_scale
            curves = [
                (*_downsample_curve(steps, np.insert(ys, break_indices, np.nan), x_scale), pen)
                for ys, pen in zip(y_values, self._make_curve_pens(), strict=True)
                if np.isfinite(ys).any()
            ]
            self.set_curves(curves, segmented=True)
        has_test_split = bool(self.frame.test_split)
        cache_key = (
            self._cache_version,
            self._format_title(),
            has_test_split,
            run.minimum_value,
            run.initial_state.step,
        )
        if self.update_cache_key("captions", *cache_key):
            self.resetCachedContent()

    @override
    def get_animated_rect(self) -> QRectF:
        """Return the strip between the last painted step and the current step."""
        left, right = sorted(
            self.view_transform.map_x_to_pixel(float(step))
            for step in (self._last_painted_step, self.frame.state.step)
        )
        return QRectF(
            left - 5,
            self.view_transform.top - 5,
            right - left + 10,
            self.view_transform.pixel_rect.height() + 10,
        )

    def _format_title(self) -> str:
        objective = self.frame.objective
        terms = [f"{objective.loss.display_name} loss"]
        settings = self.playback.run.scene.settings
        if objective.is_regularized:
            strengths = {"L1": settings.l1, "L2": settings.l2}
            terms += [name for name, strength in strengths.items() if strength]
        return " + ".join(terms)

    def _make_curve_pens(self) -> list[QPen]:
        """Return one pen per curve, in the order of `_compute_y_values`."""
        theme = get_theme()
        return [
            get_pen(theme.muted_text, 1.5),
            get_pen(theme.get_loss_color(self.frame.objective.loss), 2.5),
            get_pen(theme.blend(theme.accent, 0.5), 1.5),
            get_pen(theme.accent, 2.5),
        ]

    def _compute_y_values(self, snapshot: StepSnapshot) -> tuple[float, float, float, float]:
        """Return y for the error rate, objective, test error rate and test loss (NaN: hidden)."""
        _, objective_value, error_rate, test_loss, test_error_rate = snapshot
        top = self.default_range.top
        test_loss = test_loss if test_loss <= top else math.nan
        return error_rate * top, min(max(objective_value, 0), top), test_error_rate * top, test_loss

    def _draw_segments(self, painter: QPainter, snapshots: Sequence[StepSnapshot]) -> None:
        """Connect consecutive snapshots on every curve, with a dotted segment at a restart."""
        transform = self.view_transform
        vertices = [
            (
                transform.map_x_to_pixel(snapshot.state.step),
                snapshot.state.jump_count,
                self._compute_y_values(snapshot),
            )
            for snapshot in snapshots
        ]
        curve_count = 4 if self.frame.test_split else 2
        for curve_index, pen in enumerate(self._make_curve_pens()[:curve_count]):
            for (x0, jump_count0, ys0), (x1, jump_count1, ys1) in pairwise(vertices):
                if math.isnan(ys0[curve_index] + ys1[curve_index]):
                    continue
                if jump_count0 == jump_count1:
                    painter.setPen(pen)
                else:
                    painter.setPen(get_pen(pen.color(), 1.5, DOTTED_DASH_PATTERN))
                y0 = transform.map_y_to_pixel(ys0[curve_index])
                y1 = transform.map_y_to_pixel(ys1[curve_index])
                painter.drawLine(QLineF(x0, y0, x1, y1))

    def _draw_captions(self, painter: QPainter) -> None:
        self._draw_curve_titles(painter)
        for previous, current in pairwise(self._cached_snapshots):
            if previous.state.jump_count != current.state.jump_count:
                self._draw_segments(painter, (previous, current))
        history_rect = self._dim_history(painter)
        self._draw_minimum_line(painter)
        if history_rect.width() > 110:
            self._draw_history_label(painter, history_rect)

    def _draw_curve_titles(self, painter: QPainter) -> None:
        theme = get_theme()
        color = theme.get_loss_color(self.playback.run.scene.loss)
        title = self._format_title()
        right = self.logical_rect.width() - 10
        draw_text(painter, title, 12, 8, color, bold=True)
        draw_text(painter, "error rate", right, 8, theme.muted_text, ALIGN_RIGHT, bold=True)
        if self.frame.test_split:
            x = 24 + measure_text_width(title, bold=True)
            draw_text(painter, "test loss", x, 8, theme.accent, bold=True)
            x = right - 12 - measure_text_width("error rate", bold=True)
            test_error_color = theme.blend(theme.accent, 0.65)
            draw_text(painter, "test error", x, 8, test_error_color, ALIGN_RIGHT, bold=True)

    def _dim_history(self, painter: QPainter) -> QRectF:
        """Dim the steps before the last edit, and return their rectangle (null if none)."""
        run = self.playback.run
        if run.initial_state.step <= run.snapshots[0].state.step:
            return QRectF()
        transform = self.view_transform
        history_rect = QRectF(
            transform.pixel_rect.topLeft(),
            QPointF(transform.map_x_to_pixel(run.initial_state.step), transform.bottom),
        )
        painter.fillRect(history_rect.adjusted(-2, -2, 0, -1), with_opacity(get_theme().card, 0.6))
        return history_rect

    def _draw_minimum_line(self, painter: QPainter) -> None:
        run = self.playback.run
        if run.minimum_value is None or not 0 <= run.minimum_value < self.default_range.top:
            return
        transform = self.view_transform
        y = transform.map_y_to_pixel(run.minimum_value) // 1 + 0.5
        painter.setPen(get_pen(get_theme().get_loss_color(run.scene.loss), 1, (3, 3)))
        painter.drawLine(QLineF(transform.left, y, transform.right, y))
        label_y = y + (-10 if y > transform.top + 20 else 10)
        draw_text(painter, "minimum", transform.right, label_y, align=ALIGN_RIGHT)

    def _draw_history_label(self, painter: QPainter, history_rect: QRectF) -> None:
        text = "before the edit"
        x = history_rect.right() - 6
        y = self.view_transform.top + 9
        width = measure_text_width(text)
        # Draw a background, because the curves often pass behind this label.
        draw_rounded_rect(painter, QRectF(x - width - 3, y - 7, width + 6, 14), get_theme().card, 4)
        draw_text(painter, text, x, y, align=ALIGN_RIGHT)

    def _draw_recent_steps(self, painter: QPainter) -> None:
        frame = self.frame
        transform = self.view_transform
        theme = get_theme()
        if not frame.scene.is_trainable:
            return
        run = self.playback.run
        self._last_painted_step = frame.state.step
        first_exposed_step = (
            self.exposed_rect.left() / self.magnification - 2 - transform.left
        ) / transform.x_scale
        first_index = max(
            len(self._cached_snapshots) - 1, run.find_snapshot_index(math.floor(first_exposed_step))
        )
        self._draw_segments(painter, run.snapshots[first_index:])
        if frame.test_evaluation and frame.test_evaluation.mean_loss > self.default_range.top:
            text = f"↑ test loss {format_number(frame.test_evaluation.mean_loss)}"
            draw_text(
                painter,
                text,
                transform.right,
                transform.top + 24,
                theme.accent,
                ALIGN_RIGHT,
                bold=True,
            )
        if not math.isnan(frame.evaluation.value):
            position = transform.clamp_position(
                transform.map_to_pixel(frame.state.step, frame.evaluation.value)
            )
            draw_ring(
                painter, position, 3.5, theme.card, 1, theme.get_loss_color(frame.objective.loss)
            )


def _compute_max_y_value(snapshots: list[StepSnapshot], initial_snapshot: StepSnapshot) -> float:
    # Cap the test loss, so that it can extend the axis without flattening the objective.
    max_test_loss = 3 * max(initial_snapshot.objective_value, 1.0)
    values = [snapshot.objective_value for snapshot in snapshots]
    values += [
        min(snapshot.test_loss, max_test_loss) for snapshot in snapshots if snapshot.test_loss >= 0
    ]
    return min(max([0.0, *filter(math.isfinite, values)]), 1e300)


@lru_cache(maxsize=8)
def _ceil_to_nice_number(lower_bound: float) -> float:
    """Round up to 1, 2, 2.5 or 5 times a power of ten, so that the range rarely changes."""
    power = 10.0 ** math.floor(math.log10(lower_bound))
    threshold = lower_bound * (1 - ROUNDING_RELATIVE_TOLERANCE)
    return next(
        mantissa * power for mantissa in (1, 2, 2.5, 5, 10) if mantissa * power >= threshold
    )


def _downsample_curve(xs: Array, ys: Array, x_scale: float) -> tuple[Array, Array]:
    """Reduce a long curve to its minimum and maximum in each pair of pixel columns.

    `xs` and `ys` have shape (n_points,). `x_scale` is in pixels per unit of x.
    """
    if len(xs) < MIN_POINTS_TO_DOWNSAMPLE:
        return xs, ys
    starts = np.flatnonzero(np.diff(xs * x_scale // 2, prepend=-1))
    extremes = np.column_stack([np.minimum.reduceat(ys, starts), np.maximum.reduceat(ys, starts)])
    return np.append(xs[starts].repeat(2), xs[-1]), np.append(extremes, ys[-1])


VIEW = ViewSpec(
    "training",
    "Training",
    "Training, step by step",
    "The objective and the error rate, step by step",
    TrainingPlot,
    minimum_export_size=(372, 190),
)
