"""The conditional risk p·L(s) + (1 − p)·L(−s) and its minimizer, where p = P(y = +1).

See Bartlett, Jordan and McAuliffe (2006), "Convexity, Classification, and Risk Bounds".
"""

from functools import lru_cache
from itertools import islice
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QMarginsF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.links import (
    apply_class_weight,
    compute_optimal_score,
    describe_estimand,
    minimize_conditional_risk,
)
from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.loss_curves import lay_out_curve_labels
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ViewSpec
from lossexplorer.ui.views.conditional_views import HeadlineView
from lossexplorer.ui.views.margins.curve_selection import create_curves_button, get_secondary_losses
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    ALIGN_RIGHT,
    draw_ring,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import get_theme

MAX_ABS_SCORE = 5.0  # limit of the score axis
MAX_ABS_MARKER_SCORE = 0.97 * MAX_ABS_SCORE  # an out-of-range minimizer is drawn at this score
# The two extra values resolve a discontinuity of the minimizer at p = 0.5.
PROBABILITY_GRID = np.sort(np.append(np.linspace(0.002, 0.998, 166), (0.4999, 0.5001)))
RING_CLEARANCE_PX = 7  # outer radius of the ring at p
MIN_HEIGHT_FOR_LABELS_PX = 130
PLOT_MARGINS_PX = QMarginsF(32, 20, 10, LABELED_AXIS_HEIGHT_PX)


@lru_cache(maxsize=32)
def _compute_minimizer_curve(loss: MarginLoss, class_weight_ratio: float) -> Array:
    """Return the risk-minimizing score for each value of `PROBABILITY_GRID`."""
    return minimize_conditional_risk(loss, apply_class_weight(PROBABILITY_GRID, class_weight_ratio))


class ConditionalRiskHeadline(HeadlineView):
    redraws_each_step = False

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(workspace, for_export, "bestScore", "What the loss learns")

    @property
    def loss(self) -> MarginLoss:
        return self.frame.scene.loss.to_binary()

    @property
    def weighted_probability(self) -> float:
        """The effective P(y = +1) after class weights are applied."""
        return float(
            apply_class_weight(np.array(self.options.positive_probability), self.class_weight_ratio)
        )

    @property
    def class_weight_ratio(self) -> float:
        """The weight of class +1 divided by the weight of class −1."""
        weights = self.frame.scene.compute_model_class_weights()
        return float(weights[1] / weights[0]) if len(weights) == 2 and weights.all() else 1.0

    @property
    def optimal_score(self) -> float:
        return compute_optimal_score(self.loss, self.weighted_probability)

    @override
    def format_headline(self) -> str:
        loss = self.loss
        optimal_score = self.optimal_score
        weight_note = ""
        if self.class_weight_ratio != 1:
            weight_note = f", which class weights make {self.weighted_probability:.0%}"
        if np.isfinite(optimal_score):
            score_text = f"is {format_number(round(optimal_score, 4))}"
        else:
            sign_name = "positive" if optimal_score > 0 else "negative"
            score_text = f"tends to {sign_name} infinity"
        return (
            f"Where {self.options.positive_probability:.0%} of the points are +1{weight_note}, "
            f"the best score {score_text}. "
            f"The {loss.display_name} loss learns {describe_estimand(loss)}."
        )


class ConditionalRiskPlot(PlotView):
    plot_margins = PLOT_MARGINS_PX
    redraws_each_step = False

    def __init__(self, headline: ConditionalRiskHeadline) -> None:
        description = "The conditional risk: the expected loss of each score"
        default_range = ViewRange(-MAX_ABS_SCORE, MAX_ABS_SCORE, 0, 3)
        super().__init__(
            headline.workspace, headline.for_export, "branches", description, default_range
        )
        self._headline = headline
        self.add_painter_item(self._draw_annotations)
        self.set_axis_label("bottom", "score s")
        self.set_export_axis_label("left", "expected loss")

    def _compute_risk_terms(self, scores: Array) -> tuple[Array, Array]:
        """Return p·L(s) and (1 − p)·L(−s), each with the shape of `scores`."""
        loss = self._headline.loss
        probability = self._headline.weighted_probability
        positive_term = probability * loss.compute_value(scores)
        negative_term = (1 - probability) * loss.compute_value(-scores)
        return positive_term, negative_term

    def _get_curve_colors(self) -> tuple[str, str, str]:
        """Return the colors of the positive term, the negative term and their sum."""
        scene = self.frame.scene
        theme = get_theme()
        negative_color, positive_color = (
            theme.class_colors[label] for label in scene.model.classes[:2]
        )
        return positive_color, negative_color, theme.get_loss_color(scene.loss)

    @override
    def update_data(self) -> None:
        """Set the view range from the loss alone, so that it is constant while p is dragged."""
        loss_values = self._headline.loss.compute_value(np.linspace(-1.5, 1.5, 7)).clip(-1e6, 1e6)
        min_loss = min(loss_values.min(), 0.0)
        max_loss = max(loss_values[3], loss_values.max() / 3)
        span = 2.6 * (max_loss - min_loss) or 1.0
        self.set_default_range(
            ViewRange(-MAX_ABS_SCORE, MAX_ABS_SCORE, min_loss - 0.06 * span, min_loss + span)
        )

    @override
    def update_items(self) -> None:
        if self.update_cache_key(
            "curves",
            self._headline.loss,
            self._headline.weighted_probability,
            self._get_curve_colors(),
        ):
            scores = np.linspace(-MAX_ABS_SCORE, MAX_ABS_SCORE, 400)
            positive_term, negative_term = self._compute_risk_terms(scores)
            pens = map(get_pen, self._get_curve_colors(), (1.3, 1.3, 2.8), strict=True)
            terms = (positive_term, negative_term, positive_term + negative_term)
            self.set_curves([(scores, term, pen) for term, pen in zip(terms, pens, strict=True)])

    def _draw_annotations(self, painter: QPainter) -> None:
        x = 10.0
        colors = self._get_curve_colors()
        for name, color in zip(("p·L(s)", "(1−p)·L(−s)", "sum"), colors, strict=True):
            draw_text(painter, name, x, 9, color, bold=True)
            x += measure_text_width(name, bold=True) + 10
        optimal_score = self._headline.optimal_score
        marker_scores = np.clip([optimal_score], -MAX_ABS_MARKER_SCORE, MAX_ABS_MARKER_SCORE)
        risk = float(np.add(*self._compute_risk_terms(marker_scores))[0])
        position = self.view_transform.map_to_pixel(marker_scores[0], risk)
        fill = colors[2] if abs(optimal_score) <= MAX_ABS_MARKER_SCORE else get_theme().card
        draw_ring(
            painter, self.view_transform.clamp_position(position), 5, get_theme().text, 1.5, fill
        )


class RiskMinimizerPlot(PlotView):
    plot_margins = PLOT_MARGINS_PX
    redraws_each_step = False
    grid_sides = ("left",)

    def __init__(self, headline: ConditionalRiskHeadline) -> None:
        description = "The best score against p"
        default_range = ViewRange(0, 1, -MAX_ABS_SCORE, MAX_ABS_SCORE)
        super().__init__(
            headline.workspace, headline.for_export, "bestByShare", description, default_range
        )
        self._headline = headline
        self._minimizer_curves: AsyncValue[dict[MarginLoss, Array]] = self.create_async_value(
            executor=None
        )
        self._curve_labels: list[tuple[MarginLoss, float, float]] = []
        self._finite_minimizers: dict[MarginLoss, Array] = {}
        self._is_dragging = False
        self.add_painter_item(self._draw_annotations)
        self.set_axis_label("bottom", "p, probability of +1")
        self.set_export_axis_label("left", "best score")
        self.get_axis("bottom").setTicks([[(tick, format_number(tick)) for tick in (0, 0.5, 1)]])
        self.setCursor(Qt.CursorShape.SizeHorCursor)

    @override
    def update_data(self) -> None:
        selected_loss = self._headline.loss
        class_weight_ratio = self._headline.class_weight_ratio
        losses = [selected_loss, *get_secondary_losses(self.options, selected_loss)]
        self._minimizer_curves.request(
            (losses, class_weight_ratio),
            lambda: {loss: _compute_minimizer_curve(loss, class_weight_ratio) for loss in losses},
            self.background_workload or Workload("risk minimizer", len(losses) or 1),
        )

    @override
    def update_items(self) -> None:
        minimizers = self._minimizer_curves.result or {}
        selected_loss = self._headline.loss
        if self.update_cache_key(
            "curves",
            *minimizers,
            self._headline.class_weight_ratio,
            self._minimizer_curves.is_stale,
            self.options.uses_bold_curves,
        ):
            # An infinite minimizer is drawn along the edge of the plot.
            finite_minimizers = {
                loss: np.nan_to_num(
                    scores, posinf=MAX_ABS_MARKER_SCORE, neginf=-MAX_ABS_MARKER_SCORE
                )
                for loss, scores in minimizers.items()
            }
            curves = []
            for loss in reversed(finite_minimizers):
                width = 2.8 if self.options.uses_bold_curves or loss is selected_loss else 1.2
                dashes = (3, 2) if np.isinf(minimizers[loss]).any() else ()
                pen = get_pen(get_theme().get_loss_color(loss), width, dashes)
                curves.append((PROBABILITY_GRID, finite_minimizers[loss], pen))
            self.set_curves(curves)
            self._finite_minimizers = finite_minimizers
            self._curve_labels = self._lay_out_curve_labels(finite_minimizers)
        # During a drag the labels keep their positions, which avoids a layout in every frame.
        if not self._is_dragging and self.update_cache_key(
            "labels", self.options.positive_probability
        ):
            self._curve_labels = self._lay_out_curve_labels(self._finite_minimizers)

    def _lay_out_curve_labels(
        self, minimizers: dict[MarginLoss, Array]
    ) -> list[tuple[MarginLoss, float, float]]:
        transform = self.view_transform
        if transform.pixel_rect.height() < MIN_HEIGHT_FOR_LABELS_PX:
            # Label only the selected loss. The margin plot labels the others in the same colors.
            minimizers = dict(islice(minimizers.items(), 1))
        curves = [
            (transform.map_x_to_pixel(PROBABILITY_GRID), transform.map_y_to_pixel(scores))
            for scores in minimizers.values()
        ]
        widths = [measure_text_width(loss.display_name, bold=True) + 6 for loss in minimizers]
        # Reserve a strip that contains the line at p and its ring.
        left = transform.map_x_to_pixel(self.options.positive_probability) - RING_CLEARANCE_PX
        strip = QRectF(left, transform.top, 2 * RING_CLEARANCE_PX, transform.pixel_rect.height())
        rects = lay_out_curve_labels(curves, widths, transform.pixel_rect, [strip])
        label_rects = zip(minimizers, rects, strict=True)
        return [(loss, rect.center().x(), rect.center().y()) for loss, rect in label_rects if rect]

    def _draw_annotations(self, painter: QPainter) -> None:
        transform = self.view_transform
        theme = get_theme()
        probability = self.options.positive_probability
        selected_loss = self._headline.loss
        x = transform.map_x_to_pixel(probability)
        painter.setPen(get_pen(theme.accent, 1.5))
        painter.drawLine(QLineF(x, transform.top, x, transform.bottom))
        for loss, x, y in self._curve_labels:
            draw_text(
                painter,
                loss.display_name,
                x,
                y,
                theme.get_loss_color(loss),
                ALIGN_CENTER,
                bold=loss is selected_loss,
            )
        draw_text(painter, "best score", 10, 9, theme.text, bold=True)
        text = f"p = {probability:.2f}" if self.for_export else f"drag p = {probability:.2f}"
        draw_text(painter, text, transform.right, 9, theme.accent, ALIGN_RIGHT, bold=True)
        score = np.clip(self._headline.optimal_score, -MAX_ABS_MARKER_SCORE, MAX_ABS_MARKER_SCORE)
        position = transform.map_to_pixel(probability, float(score))
        draw_ring(painter, position, 6, theme.accent, 2, theme.card)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = event.button() == Qt.MouseButton.LeftButton
        self.mouseMoveEvent(event)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        self.request_repaint()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            probability = float(self.view_transform.map_to_data(self.get_mouse_position(event))[0])
            self.workspace.view_state.update_options(
                positive_probability=round(min(max(probability, 0.01), 0.99), 2)
            )


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    headline = ConditionalRiskHeadline(workspace, for_export)
    return headline.create_panel(ConditionalRiskPlot(headline), RiskMinimizerPlot(headline))


VIEW = ViewSpec(
    "best-score",
    "Best score",
    "What a loss learns: {loss} loss",
    "The score that minimizes each expected loss, where the classes overlap",
    _create_panel,
    create_controls=lambda workspace: [create_curves_button(workspace)],
    get_page_size=lambda _: QSize(760, 386),
    minimum_size=(420, 220),
    minimum_export_size=(440, 220),
)
