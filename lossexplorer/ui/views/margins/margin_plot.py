"""Loss against margin: the loss curves, with a marker for each point on the selected curve."""

from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QMarginsF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QEnterEvent, QHelpEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QToolTip

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.gradient_magnitude import get_gradient_magnitude_curve
from lossexplorer.core.losses.strategy import MulticlassStrategy
from lossexplorer.experiment.analysis.margin_range import compute_margin_plot_range
from lossexplorer.text.formatting import format_count, format_fixed_width
from lossexplorer.ui.plotting.items import CurveSpec
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.loss_curves import (
    compute_leader_line,
    draw_misclassified_region,
    lay_out_curve_labels,
    sample_loss_curve,
)
from lossexplorer.ui.plotting.margin_markers import MarginMarkers
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.scatter import draw_halos
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ToggleSpec, ViewSpec
from lossexplorer.ui.views.margins.chord_tool import ChordTool
from lossexplorer.ui.views.margins.curve_selection import (
    GRADIENT_CURVE_TOGGLE,
    create_curves_button,
    get_secondary_losses,
)
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    elide_text,
    estimate_text_width,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, NORMAL_FONT_PX, get_theme

DEFAULT_RANGE = ViewRange(-3, 5, -0.4, 4.3)
DOT_HIT_RADIUS_PX = 9.0
LABEL_BACKGROUND_OPACITY = 0.8
OVERFLOW_LOCATIONS = frozendict(
    left="beyond the left end of the axis",
    right="beyond the right end of the axis",
    up="above the top of the plot",
    down="below the bottom of the plot",
)
MARGIN_AXIS_LABELS = frozendict(
    {
        MulticlassStrategy.ONE_VS_REST: "margin  m = y · s",
        MulticlassStrategy.SOFTMAX: "true class score − logsumexp(others)",
        MulticlassStrategy.CRAMMER_SINGER: "true class score − best other score",
        MulticlassStrategy.WESTON_WATKINS: "true class score − each other score",
    }
)


class MarginPlot(PlotView):
    plot_margins = QMarginsF(47, 43, 11, LABELED_AXIS_HEIGHT_PX)
    is_zoomable = True
    has_static_chart = True

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "Loss against margin, with a dot for each point"
        super().__init__(workspace, for_export, "marginPlot", description, DEFAULT_RANGE)
        self._dots = MarginMarkers(self.frame.objective.loss, self.view_transform, in_bits=False)
        self._drag_position: QPointF | None = None
        self._default_range_key: object = None
        self.chord_tool = ChordTool(self)
        self._curve_labels: list[tuple[MarginLoss, PlacedLabel]] = []
        self.leader_lines: dict[str, QLineF] = {}  # by label text
        self._static_labels: list[PlacedLabel] = []
        self._frame_labels: list[PlacedLabel] = []
        # As a child of the chart, this item is cached with the curves.
        self.add_painter_item(self._draw_curve_labels).setParentItem(self.plotItem)
        self.add_painter_item(self._draw_dots)
        self.get_axis("bottom").setTickDensity(2.6)
        workspace.view_state.hover_changed.connect(self.repaint_animated_rect)
        workspace.view_state.fit_requested.connect(self._reset_view_range)

    def get_dot_position(self, index: int) -> QPointF:
        return self._dots.get_anchor_position(self._get_loss_margins()[:, index].min())

    @override
    def get_placed_labels(self) -> list[PlacedLabel]:
        return [
            *super().get_placed_labels(),
            *self._static_labels,
            *(label for _, label in self._curve_labels),
            *self._frame_labels,
        ]

    def describe_arrow_at(self, position: QPointF) -> str:
        """Return the tooltip of the overflow arrow at `position`, or "" if there is none."""
        if not self.frame.scene.is_trainable:
            return ""
        for count, direction, _, hit_rect in self._dots.arrows:
            if hit_rect.contains(position):
                # The Weston-Watkins loss has several margins per point.
                noun = "point" if len(self._get_loss_margins()) == 1 else "margin"
                verb = "lies" if count == 1 else "lie"
                location = OVERFLOW_LOCATIONS[direction]
                return f"{format_count(count, noun)} {verb} {location}. Scroll to zoom out."
        return ""

    def format_totals(self) -> tuple[str, str]:
        """Return the labels for the mean and the sum of the plotted quantity."""
        frame = self.frame
        mean = self.frame.evaluation.mean_loss
        if self.options.shows_gradient_curve:
            mean = (
                float(frame.compute_gradient_magnitudes(self.options.selected_class).sum())
                / frame.train_split.total_weight
            )
        elif frame.is_one_vs_rest:
            mean = float(
                frame.objective.loss.compute_value(self._get_loss_margins()[0])
                @ frame.objective.sample_weight
            )
        unit = " nats" if self.options.uses_bits and frame.objective.loss.is_in_nats else ""
        if frame.scene.settings.class_weight:
            unit += " (weighted)"
        return (
            f"mean {format_fixed_width(mean)}{unit}",
            f"sum {format_fixed_width(mean * frame.train_split.total_weight)}",
        )

    @override
    def update_data(self) -> None:
        """Set the view range and the axis labels.

        An enlarged plot fits most of the margins. Its range is derived from the reference
        solution, so that it is constant during training.
        """
        run = self.playback.run
        options = self.options
        scene = self.frame.scene
        is_large = (
            self.workspace.view_state.is_in_lesson or not self.for_export
        ) and options.is_large("margins")
        key: object = is_large and (
            scene.dataset_id,
            scene.source,
            scene.settings,
            options.selected_class,
        )
        key = key, options.shows_gradient_curve and scene.loss
        if key != self._default_range_key and (run.reference_solution or not is_large):
            self._default_range_key = key
            self.default_range = (
                ViewRange(*compute_margin_plot_range(run, options.selected_class, DEFAULT_RANGE))
                if is_large
                else DEFAULT_RANGE
            )
            if options.shows_gradient_curve:
                self.default_range = _compute_gradient_range(self.default_range, scene.loss)
            self._reset_view_range()
        self.set_axis_label("bottom", MARGIN_AXIS_LABELS[scene.loss.strategy])
        self.set_axis_label(
            "left", "gradient  |L′(m)|" if options.shows_gradient_curve else "loss  L(m)"
        )

    @override
    def update_items(self) -> None:
        losses = self._get_visible_losses()
        options = self.options
        if self.update_cache_key(
            "curves",
            losses,
            options.uses_bits,
            options.uses_bold_curves,
            self._format_title(),
            self._shows_all_curve_labels,
            options.shows_chord,
        ):
            self._dots = MarginMarkers(losses[0], self.view_transform, in_bits=options.uses_bits)
            curves = [
                self._build_curve(loss, is_selected=loss is losses[0]) for loss in losses[::-1]
            ]
            self._curve_labels = self._lay_out_curve_labels(losses)
            self.set_curves(curves)

    def _build_curve(self, loss: MarginLoss, *, is_selected: bool) -> CurveSpec:
        color = get_theme().get_loss_color(loss)
        bold = is_selected or self.options.uses_bold_curves
        pen = get_pen(color, 2.8) if bold else get_pen(get_theme().blend(color, 0.5), 1.2)
        return *sample_loss_curve(loss, self.view_transform, in_bits=self.options.uses_bits), pen

    @override
    def get_animated_rect(self) -> QRectF:
        return QRectF(
            QPointF(self.view_transform.left, 8), self.view_transform.pixel_rect.bottomRight()
        ).adjusted(-8, 0, 8, 6)

    def _get_visible_losses(self) -> list[MarginLoss]:
        """Return the losses to draw, with the selected loss first."""
        selected_loss = self.frame.objective.loss
        losses = [selected_loss, *get_secondary_losses(self.options, selected_loss)]
        return (
            [get_gradient_magnitude_curve(loss) for loss in losses]
            if self.options.shows_gradient_curve
            else losses
        )

    def _get_loss_margins(self) -> Array:
        return self.frame.get_loss_margins(self.options.selected_class)

    def _format_title(self) -> str:
        frame = self.frame
        if not frame.is_one_vs_rest:
            return (
                "Gradient against margin"
                if self.options.shows_gradient_curve
                else "Loss against margin"
            )
        label = frame.scene.model.classes[frame.get_class_index(self.options.selected_class)]
        name = elide_text(frame.scene.data.class_names[label], 70, LARGE_FONT_PX)
        prefix = "|L′|: " if self.options.shows_gradient_curve else ""
        return f"{prefix}{name} against the rest"

    @override
    def draw_background_layer(self, painter: QPainter) -> None:
        self._static_labels = draw_misclassified_region(
            painter, self.view_transform, has_header=True
        )
        if self.has_title:
            title = self._format_title()
            draw_text(painter, title, 11, 18, get_theme().text, font_size=LARGE_FONT_PX, bold=True)
            width = measure_text_width(title, LARGE_FONT_PX, bold=True)
            self._static_labels.append(PlacedLabel(title, QRectF(11, 10, width, 16), "…" in title))

    @property
    def _shows_all_curve_labels(self) -> bool:
        """Whether secondary curves are labeled. In the default layout, only on hover."""
        view_state = self.workspace.view_state
        options = self.options
        is_requested = (
            options.uses_bold_curves
            or options.compared_losses
            or options.plotted_losses is not None
        )
        is_prominent = (
            view_state.is_presenter_mode or view_state.is_in_lesson or options.is_large("margins")
        )
        return bool(self.for_export or is_requested or is_prominent or self.underMouse())

    def _lay_out_curve_labels(
        self, losses: list[MarginLoss]
    ) -> list[tuple[MarginLoss, PlacedLabel]]:
        transform = self.view_transform
        in_bits = self.options.uses_bits
        names = [
            f"{loss.display_name} (bits)" if loss.is_in_nats and in_bits else loss.display_name
            for loss in (losses if self._shows_all_curve_labels else losses[:1])
        ]
        samples = (sample_loss_curve(loss, transform, in_bits=in_bits) for loss in losses)
        curves = [
            (transform.map_x_to_pixel(xs), transform.map_y_to_pixel(ys)) for xs, ys in samples
        ]
        widths = [
            measure_text_width(name, bold=self._is_curve_bold(loss)) + 4
            for name, loss in zip(names, losses, strict=False)
        ]
        occupied_rects = self._dots.get_arrow_rects()
        if self.options.shows_chord:
            occupied_rects.append(self.chord_tool.get_caption_rect())
        rects = lay_out_curve_labels(
            curves, widths, transform.pixel_rect, occupied_rects, allows_leader_lines=True
        )
        self.leader_lines = {
            name: line
            for name, curve, rect in zip(names, curves, rects, strict=False)
            if rect and (line := compute_leader_line(curve, rect, transform.pixel_rect))
        }
        return [
            (loss, PlacedLabel(name, rect))
            for loss, name, rect in zip(losses, names, rects, strict=False)
            if rect
        ]

    def _is_curve_bold(self, loss: MarginLoss) -> bool:
        return self.options.uses_bold_curves or loss == self._get_visible_losses()[0]

    def _draw_curve_labels(self, painter: QPainter) -> None:
        """Draw each label on a translucent background, which fades any curve that crosses it."""
        theme = get_theme()
        zero_x = self.view_transform.map_x_to_pixel(0.0)
        for loss, (name, rect, _) in self._curve_labels:
            color = theme.get_loss_color(loss)
            if line := self.leader_lines.get(name):
                painter.setPen(get_pen(color, 1))
                painter.drawLine(line)
                draw_ring(painter, line.p1(), 1.5, color, 2)
            x = rect.center().x()
            background = theme.blend(theme.text, 0.05 if x < zero_x else 0.0).name()
            draw_rounded_rect(painter, rect, with_opacity(background, LABEL_BACKGROUND_OPACITY), 3)
            bold = self._is_curve_bold(loss)
            draw_text(painter, name, x, rect.center().y(), color, ALIGN_CENTER, bold=bold)

    def _draw_dots(self, painter: QPainter) -> None:
        frame = self.frame
        transform = self.view_transform
        self._frame_labels = []
        if frame.scene.is_trainable:
            data = frame.scene.data
            margins = self._get_loss_margins()
            self._draw_totals(painter)
            painter.setClipRect(transform.pixel_rect.adjusted(-6, -6, 6, 0).toRect())
            if frame.highlighted_batch is not None:
                draw_halos(
                    painter,
                    *self._dots.map_to_pixels(margins[:, frame.highlighted_batch].ravel()),
                    9,
                )
            labels = np.tile(data.labels, len(margins)) if len(margins) > 1 else data.labels
            self._dots.draw_markers(painter, margins.ravel(), labels, len(data.class_names))
            self._frame_labels += [arrow.count_label for arrow in self._dots.arrows]
            if (hovered_index := self.hovered_index) is not None:
                painter.setClipping(False)
                draw_ring(
                    painter, self.get_dot_position(hovered_index), 11, get_theme().accent, 2.5
                )
        if self.options.shows_chord:
            self._frame_labels.append(self.chord_tool.draw_chord(painter))

    def _draw_totals(self, painter: QPainter) -> None:
        mean, total = self.format_totals()
        right = self.view_transform.right
        mean_width = estimate_text_width(mean, NORMAL_FONT_PX)
        total_width = estimate_text_width(total, NORMAL_FONT_PX)
        x = right - max(76, total_width + 12)
        if x - mean_width > 20 + measure_text_width(self._format_title(), LARGE_FONT_PX, bold=True):
            draw_text(painter, total, right - total_width, 18, font_size=NORMAL_FONT_PX)
        else:  # only the mean fits in a narrow plot
            x = right
        draw_text(painter, mean, x - mean_width, 18, font_size=NORMAL_FONT_PX)
        self._frame_labels.append(PlacedLabel(mean, QRectF(x - mean_width, 10, mean_width, 16)))

    def _reset_view_range(self) -> None:
        self.set_view_range(self.default_range)

    def _find_dot_at(self, position: QPointF) -> int | None:
        """Return the index of the point whose marker is at `position`, or None."""
        frame = self.frame
        transform = self.view_transform
        if not frame.scene.is_trainable or not transform.pixel_rect.contains(position):
            return None
        margins = self._get_loss_margins().ravel()
        margin_radius = DOT_HIT_RADIUS_PX / transform.x_scale
        candidate_indices = np.flatnonzero(
            np.abs(margins - transform.map_to_data(position)[0]) < margin_radius
        )
        xs, ys = self._dots.map_to_pixels(margins[candidate_indices])
        distances = np.hypot(xs - position.x(), ys - position.y())
        if not (distances <= DOT_HIT_RADIUS_PX).any():
            return None
        return int(candidate_indices[distances.argmin()]) % len(frame.objective)

    @override
    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            text = self.describe_arrow_at(QPointF(event.pos()) / self.magnification)
            QToolTip.showText(event.globalPos(), text, self)  # empty text hides the tooltip
            return True
        return bool(super().viewportEvent(event))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_position = self.get_mouse_position(event)
        self.chord_tool.begin_drag(self._drag_position)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self.get_mouse_position(event)
        if event.buttons() == Qt.MouseButton.NoButton or self._drag_position is None:
            is_over_endpoint = self.chord_tool.find_endpoint_at(position) is not None
            cursors = Qt.CursorShape
            self.setCursor(cursors.SizeHorCursor if is_over_endpoint else cursors.ArrowCursor)
            self.workspace.view_state.set_hovered_index(
                None if is_over_endpoint else self._find_dot_at(position)
            )
        elif not self.chord_tool.drag_endpoint(position):
            self.pan_view(position - self._drag_position)
            self._drag_position = position

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._drag_position = None
        self._reset_view_range()

    @override
    def enterEvent(self, event: QEnterEvent) -> None:
        self.request_repaint()

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.workspace.view_state.set_hovered_index(None)
        self.request_repaint()


def _compute_gradient_range(view_range: ViewRange, loss: MarginLoss) -> ViewRange:
    """Return `view_range` with y fitted to |L′(m)|, which is at most 1 for most losses."""
    margins = np.linspace(view_range.left, view_range.right, 200)
    max_magnitude = float(np.nanmax(loss.compute_gradient_magnitude(margins)))
    top = min(max(1.3 * max_magnitude, 1.3), DEFAULT_RANGE.top)
    return ViewRange(view_range.left, view_range.right, -top / 11, top)


def _is_loss_curve_shown(workspace: Workspace) -> bool:
    return not workspace.options.shows_gradient_curve


CHORD_TOOLTIP = "Test convexity: join two points of the curve with a straight line"
BITS_TOOLTIP = "Plot the log loss in base 2: it equals 1 at m = 0, and bounds the zero-one loss"
VIEW = ViewSpec(
    "margins",
    "Loss against margin",
    "Loss against margin",
    "Each point as a dot on the loss curve",
    MarginPlot,
    (
        ToggleSpec(
            "chord_margins",
            "Chord",
            "chord",
            CHORD_TOOLTIP,
            "K",
            checked_value=(-1.5, 2.0),
            is_applicable=_is_loss_curve_shown,
        ),
        ToggleSpec("uses_bits", "Log loss in bits", "bits", BITS_TOOLTIP),
        GRADIENT_CURVE_TOGGLE,
    ),
    create_controls=lambda workspace: [create_curves_button(workspace)],
    get_page_size=lambda _: QSize(640, 420),
    minimum_export_size=(340, 200),
    has_tab=False,
)
