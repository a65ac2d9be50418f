"""The Probability view: inverse link, equivalent forms of the log loss, numerical stability."""

from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QMarginsF
from PySide6.QtGui import QMouseEvent, QPainter

from lossexplorer.core.arrays import select_subsample_indices
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.losses.links import SIGMOID_FORMULA, InverseLink, LabelSmoothingInverseLink
from lossexplorer.experiment.analysis.likelihood import Likelihood, compute_likelihood
from lossexplorer.experiment.frame import Frame
from lossexplorer.text.formatting import format_number
from lossexplorer.text.likelihood import (
    format_equivalent_losses,
    format_likelihood_captions,
    format_likelihood_product,
)
from lossexplorer.text.log_loss_stability import compute_log_loss_variants
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import ToggleSpec, ViewSpec
from lossexplorer.ui.views.conditional_views import ConditionalPlot, check_has_probabilities
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    ALIGN_RIGHT,
    draw_ring,
    draw_text,
    elide_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.markers import draw_class_markers
from lossexplorer.ui.widgets.theme import get_theme

SIGMOID_RANGE = ViewRange(-8, 8, -0.12, 1.12)
STABILITY_RANGE = ViewRange(0, 130, 0, 140)
TICKS_BY_RANGE = frozendict(
    {
        SIGMOID_RANGE: ((-8, -4, 0, 4, 8), (0, 0.5, 1)),
        STABILITY_RANGE: ((0, 17, 50, 100), (0, 50, 100)),
    }
)
LINE_SPACING_PX = 17  # between rows of text
MAX_DOTS = 1000
HOVER_RADIUS_PX = 9


def _compute_frame_likelihood(
    frame: Frame, selected_class: int
) -> tuple[LabeledDataset, Likelihood | None]:
    if likelihood := compute_likelihood(frame, selected_class):
        # Evaluate the cached properties here, off the GUI thread.
        _ = likelihood.least_likely_index, likelihood.negative_log_likelihood
    return frame.scene.data, likelihood


def _get_score_name(inverse_link: InverseLink) -> str:
    """Return "logit" if a sigmoid or a softmax is applied directly to the score."""
    is_softmax = isinstance(inverse_link, LabelSmoothingInverseLink)
    return "logit" if is_softmax or inverse_link.formula == SIGMOID_FORMULA else "score"


class ProbabilityPlot(ConditionalPlot):
    plot_margins = QMarginsF(50, 4, 14, 26 + 6 * LINE_SPACING_PX)
    grid_sides = ("left",)
    has_static_chart = True

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "Probability against logit or score"
        super().__init__(workspace, for_export, "probability", description, ViewRange(0, 1, 0, 1))
        self._cursor_score = 120.0  # score at which the log loss variants are evaluated
        self._async_likelihood: AsyncValue[tuple[LabeledDataset, Likelihood | None]] = (
            self.create_async_value()
        )
        self.add_painter_item(self._draw_annotations)
        workspace.view_state.hover_changed.connect(self.repaint_animated_rect)

    def get_likelihood(self) -> Likelihood | None:
        """Return the likelihood of the current dataset. It may be from an earlier frame."""
        data, likelihood = self._async_likelihood.result or (None, None)
        return likelihood if data is self.frame.scene.data and not self.unavailable_reason else None

    def format_readout_rows(self) -> list[tuple[str, str]]:
        """Return the (label, value) rows displayed below the plot."""
        if self.options.shows_log_loss_stability:
            variants = compute_log_loss_variants(np.array([self._cursor_score]))
            heading = f"Label t = 0, logit {format_number(self._cursor_score)}."
            heading += "" if self.for_export else " Hover to change it."
            return [
                (heading, ""),
                *((name, format_number(loss[0], 4)) for name, loss in variants.items()),
            ]
        if (likelihood := self.get_likelihood()) is None:
            return []
        heading, loss_rows = format_equivalent_losses(
            likelihood,
            likelihood.least_likely_index if self.hovered_index is None else self.hovered_index,
        )
        weight_note = " (unweighted)" if self.frame.scene.settings.class_weight else ""
        prefix = "Worst point" if self.hovered_index is None else "This point"
        return [
            (f"{prefix}:  {heading}", ""),
            *loss_rows,
            ("likelihood", format_likelihood_product(likelihood) + weight_note),
        ]

    @override
    def update_data(self) -> None:
        self.set_unavailable_reason(
            None
            if self.options.shows_log_loss_stability
            else check_has_probabilities(self.workspace)
        )
        key = (self.frame, self.options.selected_class)
        self._async_likelihood.request(
            key, partial(_compute_frame_likelihood, *key), self.describe_workload()
        )
        view_range = STABILITY_RANGE if self.options.shows_log_loss_stability else SIGMOID_RANGE
        if self.set_default_range(view_range):
            self.set_axis_label(
                "left", "loss" if self.options.shows_log_loss_stability else "p of +1"
            )
            for side, ticks in zip(("bottom", "left"), TICKS_BY_RANGE[view_range], strict=True):
                self.get_axis(side).setTicks([[(tick, format_number(tick)) for tick in ticks]])

    @override
    def update_items(self) -> None:
        likelihood = None if self.options.shows_log_loss_stability else self.get_likelihood()
        if not self.update_cache_key(
            "curves", likelihood and likelihood.inverse_link, self.frame.objective.loss
        ):
            return
        scores = np.linspace(self.default_range.left, self.default_range.right, 521)
        if self.options.shows_log_loss_stability:
            variants = zip(
                compute_log_loss_variants(scores).values(),
                _get_stability_curve_styles(),
                strict=True,
            )
            self.set_curves(
                [(scores, losses.clip(0, 1e3), get_pen(*style[:2])) for losses, style in variants]
            )
        else:
            pen = get_pen(get_theme().get_loss_color(self.frame.objective.loss), 2.5)
            self.set_curves([(scores, likelihood.inverse_link(scores), pen)] if likelihood else [])

    def _draw_annotations(self, painter: QPainter) -> None:
        likelihood = self.get_likelihood()
        transform = self.view_transform
        theme = get_theme()
        if self.options.shows_log_loss_stability:
            self._draw_stability_labels(painter)
        elif likelihood:
            self._draw_points(painter, likelihood)
        indent = 175 if self.options.shows_log_loss_stability else 74
        top_offset = 0 if self.options.shows_log_loss_stability else 12
        for row_index, (name, text) in enumerate(self.format_readout_rows()):
            y = transform.bottom + 44 + LINE_SPACING_PX * row_index - top_offset
            draw_text(painter, name, 8, y, theme.muted_text if text else theme.text, bold=not text)
            draw_text(
                painter,
                elide_text(text, self.logical_rect.width() - indent - 4),
                indent,
                y,
                theme.text,
            )

    def _draw_points(self, painter: QPainter, likelihood: Likelihood) -> None:
        transform = self.view_transform
        scene = self.frame.scene
        theme = get_theme()
        name = elide_text(
            f"p = {likelihood.inverse_link.formula}", transform.pixel_rect.width() / 2 - 24
        )
        color = theme.get_loss_color(scene.loss)
        draw_text(
            painter,
            name,
            transform.map_x_to_pixel(-0.6),
            transform.map_y_to_pixel(0.72),
            color,
            ALIGN_RIGHT,
            bold=True,
        )
        draw_text(
            painter,
            f"{_get_score_name(likelihood.inverse_link)} s",
            transform.map_x_to_pixel(6.0),
            transform.bottom + 13,
            align=ALIGN_CENTER,
        )
        if scene.has_unequal_class_weights:
            caption = "Class weights bias p toward the heavier class."
            short_caption = "Class weights bias p."
        else:
            caption, short_caption = format_likelihood_captions(likelihood)
        available_width = self.logical_rect.width() - (16 if self.for_export else 135)
        caption = (
            caption
            if measure_text_width(caption) <= available_width
            else elide_text(short_caption, available_width)
        )
        draw_text(painter, caption, 8, self.logical_rect.height() - 11)
        subsample_indices = select_subsample_indices(len(scene.data), MAX_DOTS)
        xs = transform.map_x_to_pixel(
            (
                likelihood.margins[subsample_indices] * likelihood.label_signs[subsample_indices]
            ).clip(*SIGMOID_RANGE[:2])
        )
        ys = transform.map_y_to_pixel((likelihood.label_signs[subsample_indices] + 1) / 2)
        labels = scene.data.labels[subsample_indices]
        draw_class_markers(painter, xs, ys, labels, 4.3)
        if (index := self.hovered_index) is not None:
            score = (likelihood.margins[index : index + 1] * likelihood.label_signs[index]).clip(
                *SIGMOID_RANGE[:2]
            )
            marker_position = transform.map_to_pixel(
                score[0], (likelihood.label_signs[index] + 1) / 2
            )
            painter.setPen(get_pen(theme.accent, 1.5, (1.5, 2)))
            painter.drawLine(
                marker_position, transform.map_to_pixel(score[0], likelihood.inverse_link(score)[0])
            )
            draw_ring(painter, marker_position, 8, theme.accent, 2.5)

    def _draw_stability_labels(self, painter: QPainter) -> None:
        transform = self.view_transform
        variants = compute_log_loss_variants(np.array([STABILITY_RANGE.right]))
        draw_text(painter, "logit s", transform.right, transform.bottom + 13, align=ALIGN_RIGHT)
        for (name, losses), (color, _, x, y, y_offset_px) in zip(
            variants.items(), _get_stability_curve_styles(), strict=True
        ):
            text = f"{name}: ∞" if np.isinf(losses[0]) else name
            left = transform.map_x_to_pixel(x) + 4
            # The exact loss is the diagonal, which crosses a label above height y at logit y.
            if x < y and left + measure_text_width(text, bold=True) > transform.map_x_to_pixel(y):
                text = text.partition(",")[0]
            draw_text(
                painter,
                text,
                left,
                transform.map_y_to_pixel(y) + y_offset_px,
                color,
                bold=True,
            )
        painter.setPen(get_pen(get_theme().accent))
        x = transform.map_x_to_pixel(self._cursor_score)
        painter.drawLine(QLineF(x, transform.top, x, transform.bottom))

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self.get_mouse_position(event)
        transform = self.view_transform
        x, y = transform.map_to_data(transform.clamp_position(position))
        if self.options.shows_log_loss_stability:
            self._cursor_score = float(round(x))
            self.repaint_animated_rect()
        elif likelihood := self.get_likelihood():
            x_offsets = (likelihood.scores.clip(*SIGMOID_RANGE[:2]) - x) * transform.x_scale
            distances = np.hypot(
                x_offsets, ((likelihood.label_signs + 1) / 2 - y) * transform.y_scale
            )
            is_hit = distances.min() < HOVER_RADIUS_PX and transform.pixel_rect.contains(position)
            self.workspace.view_state.set_hovered_index(int(distances.argmin()) if is_hit else None)

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.workspace.view_state.set_hovered_index(None)


def _get_stability_curve_styles() -> list[tuple[str, float, float, float, float]]:
    """Return (color, line width, label x, label y, label offset in pixels) for each variant."""
    theme = get_theme()
    return [
        (theme.danger, 4, 19, 128, 0),
        (theme.class_colors[0], 2.5, 19, 100, -10),
        (theme.accent, 2, 45, 45, 10),
    ]


STABILITY_TOOLTIP = "Compare the numerical stability of three ways to compute the log loss"
VIEW = ViewSpec(
    "probability",
    "Probability",
    "Scores as probabilities: {loss} loss",
    "Logits and other scores as probabilities, and the log loss’s other names",
    ProbabilityPlot,
    (
        ToggleSpec(
            "shows_log_loss_stability",
            "Three ways to compute the log loss",
            "three ways",
            STABILITY_TOOLTIP,
        ),
    ),
    minimum_size=(400, 210),
    minimum_export_size=(470, 240),
)
