"""Regularization paths: loss, error rate and weights against λ. Dragging on a plot sets λ."""

import math
from dataclasses import dataclass
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QMarginsF, QRectF, QSize, Qt
from PySide6.QtGui import QHideEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QWidget

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.experiment.analysis.regularization_path import (
    REGULARIZATION_STRENGTHS,
    PathMetrics,
    RegularizationPath,
    find_nearest_strength_index,
    fit_regularization_path,
    get_path_cache_key,
    select_varied_penalty,
)
from lossexplorer.experiment.scene import Scene
from lossexplorer.text.formatting import format_number, get_placeholder_message
from lossexplorer.text.regularization_path import PENALTY_SYMBOLS, describe_regularization_path
from lossexplorer.text.weight_names import format_weight_names
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.document import EditTransaction
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ViewSpec
from lossexplorer.ui.views.conditional_views import (
    HeadlineView,
    PlotArrangement,
    UnavailableReason,
    check_has_points,
    make_unsupported_loss_reason,
)
from lossexplorer.ui.widgets.controls import make_row, make_small_button
from lossexplorer.ui.widgets.drawing import (
    ALIGN_RIGHT,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    elide_text,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import get_theme

LOG10_STRENGTHS = np.log10(REGULARIZATION_STRENGTHS)
DEFAULT_TEST_FRACTION = 0.3  # fraction held out if no new sample can be generated
SNAP_DISTANCE_PX = 5  # a drag this close to the best λ snaps to it
ZERO_WEIGHT_TOLERANCE = 1e-9  # smaller magnitudes do not affect the weight axis
MAX_FULLY_LABELED_WEIGHTS = 9  # with more weights, only the largest are labeled
LARGEST_WEIGHT_COUNT = 5
LABEL_HEIGHT_PX = 14
NARROW_DECADE_WIDTH_PX = 12  # up to this width, the λ axis has only two ticks
LEADER_WIDTH_PX = 10  # of the line from a label to its curve
MAX_LABEL_COLUMN_FRACTION = 0.45  # of the plot's width; a longer label extends over the curves


@dataclass(frozen=True, eq=False)
class NamedRegularizationPath(RegularizationPath):
    weight_names: tuple[str, ...]  # one for each column of `weights`


def _fit_named_path(scene: Scene, penalty: str) -> NamedRegularizationPath:
    path = fit_regularization_path(scene, penalty)
    # Regularization changes the thresholds of stump features, so name the regularized model.
    regularized_scene = scene.with_settings(**{penalty: REGULARIZATION_STRENGTHS[0]})
    return NamedRegularizationPath(
        **vars(path), weight_names=format_weight_names(regularized_scene)
    )


def _compute_label_ys(target_ys: Array, top: float, bottom: float) -> Array:
    """Return label centers near the increasing `target_ys`, at least `LABEL_HEIGHT_PX` apart."""
    offsets = LABEL_HEIGHT_PX * np.arange(len(target_ys))
    # Without the offsets, the constraint is monotonicity. The mean of the upper and lower
    # monotone envelopes minimizes the largest displacement.
    ys = target_ys - offsets
    ys = (np.maximum.accumulate(ys) + np.minimum.accumulate(ys[::-1])[::-1]) / 2
    max_y = bottom - LABEL_HEIGHT_PX * (len(ys) - 0.5)
    label_ys: Array = ys.clip(top + LABEL_HEIGHT_PX / 2, max_y) + offsets
    return label_ys


class RegularizationHeadline(HeadlineView):
    redraws_each_step = False

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(
            workspace,
            for_export,
            "penalty",
            "The best regularization strength on the validation set",
        )
        self.regularization_path: AsyncValue[NamedRegularizationPath] = AsyncValue(
            self, executor=None
        )
        self.regularization_path.result_ready.connect(self.redraw_with_dependents)
        self._path_inputs: object = None

    @property
    def penalty_name(self) -> str:
        return select_varied_penalty(self.frame.scene, self.options.varied_penalty)

    @override
    def update_data(self) -> None:
        scene = self.frame.scene
        is_dragging = self.workspace.document.is_dragging
        if self.set_unavailable_reason(
            check_has_points(self.workspace) or self._check_supports_penalty()
        ):
            self._clear_path()
        elif (inputs := get_path_cache_key(scene, self.penalty_name)) != self._path_inputs:
            if self.regularization_path.is_stale and not is_dragging:
                # Cancel the outdated computation, so that the new one does not wait for it.
                self._clear_path()
            self._path_inputs = inputs
            compute = partial(_fit_named_path, scene, self.penalty_name)
            # The duration is unpredictable: a single outlier can make the fits slow.
            self.regularization_path.request(inputs, compute, self.background_workload)

    @override
    def format_headline(self) -> str:
        if self.regularization_path.result is None or self.regularization_path.is_stale:
            return get_placeholder_message(is_trainable=True)
        return describe_regularization_path(self.regularization_path.result, self.frame.scene)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self._clear_path()

    def _clear_path(self) -> None:
        self._path_inputs = None
        self.regularization_path.clear()

    def _check_supports_penalty(self) -> UnavailableReason | None:
        if not (loss := self.frame.scene.loss).is_scale_invariant:
            return None
        reason = "shrinking w and b together changes no prediction"
        return make_unsupported_loss_reason(
            self.workspace, f"The {loss.display_name} loss cannot be regularized: {reason}."
        )


class RegularizationPathPlot(PlotView):
    """Curves against log10(λ), with a vertical line at the current λ."""

    plot_margins = QMarginsF(38, 20, 8, 22)
    grid_sides = ("left",)
    y_label = "weights"
    redraws_each_step = False
    _displayed_path: NamedRegularizationPath | None = None

    def __init__(self, headline: RegularizationHeadline, name: str, description: str) -> None:
        default_range = ViewRange(LOG10_STRENGTHS[0], LOG10_STRENGTHS[-1], 0, 1)
        super().__init__(headline.workspace, headline.for_export, name, description, default_range)
        self._headline = headline
        self._transaction: EditTransaction | None = None
        self.add_painter_item(self._draw_annotations)
        self.setMinimumSize(90, 50)
        self.set_export_axis_label("left", self.y_label)
        self.set_export_axis_label("bottom", "λ")
        self.setCursor(Qt.CursorShape.SizeHorCursor)

    def build_path_curves(self, path: RegularizationPath) -> list[tuple[Array, QPen]]:
        """Return (y values, pen) pairs. The y values have shape (n_curves, n_strengths)."""
        raise NotImplementedError

    def configure_y_axis(self, path: RegularizationPath) -> tuple[float, float]:
        """Set the ticks of the left axis and return its (bottom, top) range."""
        raise NotImplementedError

    def draw_path_labels(
        self, painter: QPainter, path: RegularizationPath, strength_index: int | None
    ) -> None:
        """Draw the labels. `strength_index` indexes the current λ, or is None if off the grid."""
        raise NotImplementedError

    @property
    def best_strength_index(self) -> int | None:
        """The index of the best λ, or None if there is none or a lesson hides the readouts."""
        path = self._displayed_path
        return (
            path.best_index if path and not self.workspace.view_state.are_readouts_hidden else None
        )

    @override
    def update_data(self) -> None:
        if (path := self._headline.regularization_path.result) is not self._displayed_path:
            self._displayed_path = path
            if path and self.for_export:
                self.set_axis_label("bottom", f"regularization {PENALTY_SYMBOLS[path.penalty]}")
            if path:
                self.set_view_range(
                    ViewRange(LOG10_STRENGTHS[0], LOG10_STRENGTHS[-1], *self.configure_y_axis(path))
                )
                self.update_layout()

    @override
    def update_items(self) -> None:
        path = self._displayed_path
        if self.update_cache_key("curves", path, self.frame.scene.loss):
            pixels_per_decade = self.view_transform.x_scale
            if pixels_per_decade > 48:
                tick_step = 1
            elif pixels_per_decade > 24:
                tick_step = 2
            elif pixels_per_decade > NARROW_DECADE_WIDTH_PX:
                tick_step = 3
            else:
                tick_step = 6
            ticks = [
                (exponent, format_number(10.0**exponent)) for exponent in range(0, -7, -tick_step)
            ]
            self.get_axis("bottom").setTicks([ticks])
            curves = []
            for y_values, pen in self.build_path_curves(path) if path else []:
                # Concatenate the curves, with NaN as the separator.
                separators = np.full(len(y_values), np.nan)
                ys = np.column_stack([y_values, separators]).ravel()
                xs = np.tile([*LOG10_STRENGTHS, 0], len(y_values))
                curves.append((xs, ys, pen))
            self.set_curves(curves)

    def _can_fit_note(self, title: str, note: str) -> bool:
        return (
            18 + measure_text_width(title, bold=True) + measure_text_width(note)
            < self.view_transform.right
        )

    def _draw_annotations(self, painter: QPainter) -> None:
        if (path := self._displayed_path) is None:
            return
        transform = self.view_transform
        theme = get_theme()
        strength = getattr(self.frame.scene.settings, path.penalty)
        if not self.for_export:
            # On a narrow axis, the symbol would overlap the last tick label.
            is_narrow = transform.x_scale <= NARROW_DECADE_WIDTH_PX
            x = transform.left - 18 if is_narrow else transform.right + 7
            symbol = PENALTY_SYMBOLS[path.penalty]
            draw_text(painter, symbol, x, transform.bottom + 13, align=ALIGN_RIGHT)
        if REGULARIZATION_STRENGTHS[0] <= strength <= REGULARIZATION_STRENGTHS[-1]:
            x = transform.map_x_to_pixel(math.log10(strength))
            painter.setPen(get_pen(theme.text, 1.5))
            painter.drawLine(QLineF(x, transform.top, x, transform.bottom))
        strength_index = None
        if strength in REGULARIZATION_STRENGTHS:
            strength_index = REGULARIZATION_STRENGTHS.index(strength)
        self.draw_path_labels(painter, path, strength_index)
        if self._headline.regularization_path.is_stale:
            painter.fillRect(transform.pixel_rect, with_opacity(theme.card, 0.45))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._transaction = EditTransaction(self.workspace.document, "change of regularization")
            self.mouseMoveEvent(event)
            self.workspace.view_state.update_options(is_playing=True)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._transaction:
            document = self.workspace.document
            penalty = self._headline.penalty_name
            position = self.get_mouse_position(event)
            best_index = self.best_strength_index
            index = find_nearest_strength_index(self.view_transform.map_to_data(position)[0])
            if best_index is not None:
                best_x = self.view_transform.map_x_to_pixel(LOG10_STRENGTHS[best_index])
                if abs(best_x - position.x()) < SNAP_DISTANCE_PX:
                    index = best_index
            strength = REGULARIZATION_STRENGTHS[index]
            if strength != getattr(document.scene.settings, penalty):
                self._transaction.update_scene(
                    document.get_current_scene().with_settings(**{penalty: strength})
                )

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._transaction:
            self._transaction.commit()
        self._transaction = None


class LossPathPlot(RegularizationPathPlot):
    y_label = "loss"

    def compute_y_values(self, metrics: PathMetrics) -> Array:
        """Return the plotted metric, with shape (n_strengths,)."""
        return metrics.mean_losses

    @override
    def build_path_curves(self, path: RegularizationPath) -> list[tuple[Array, QPen]]:
        theme = get_theme()
        splits = ((path.train_metrics, theme.muted_text), (path.test_metrics, theme.accent))
        return [
            (self.compute_y_values(metrics)[None], get_pen(color, 2.2))
            for metrics, color in splits
            if metrics
        ]

    @override
    def configure_y_axis(self, path: RegularizationPath) -> tuple[float, float]:
        """Return a y range that is capped, so that large test losses do not hide the minimum."""
        train_losses, test_losses = (
            np.nan_to_num(metrics.mean_losses).clip(-1e300, 1e300)
            for metrics in (path.train_metrics, path.test_metrics or path.train_metrics)
        )
        top = max(
            train_losses.max(),
            min(test_losses.max(), 2 * max(train_losses.max(), test_losses.min())),
        )
        bottom = min(0.0, train_losses.min(), test_losses.min())
        return bottom, top + 0.05 * (top - bottom or 1.0)

    @override
    def draw_path_labels(
        self, painter: QPainter, path: RegularizationPath, strength_index: int | None
    ) -> None:
        draw_text(painter, self.y_label, 10, 8, get_theme().text, bold=True)
        if path.test_metrics and (best_index := self.best_strength_index) is not None:
            position = self.view_transform.map_to_pixel(
                LOG10_STRENGTHS[best_index], self.compute_y_values(path.test_metrics)[best_index]
            )
            draw_ring(
                painter,
                self.view_transform.clamp_position(position),
                4.5,
                get_theme().accent,
                2,
                get_theme().card,
            )
        self._draw_legend(painter, path)

    def _draw_legend(self, painter: QPainter, path: RegularizationPath) -> None:
        x = self.view_transform.right
        if path.test_metrics:
            draw_text(painter, "validation", x, 8, get_theme().accent, ALIGN_RIGHT, bold=True)
            x -= measure_text_width("validation", bold=True) + 6
        available_width = x - 14 - measure_text_width(self.y_label, bold=True)
        for text in ("training", "train"):
            if measure_text_width(text, bold=True) < available_width:
                draw_text(painter, text, x, 8, get_theme().muted_text, ALIGN_RIGHT, bold=True)
                break


class ErrorRatePathPlot(LossPathPlot):
    y_label = "error rate, %"
    _y_scale_exponent = 1.0

    @override
    def compute_y_values(self, metrics: PathMetrics) -> Array:
        return np.power(100 * metrics.error_counts / metrics.point_count, self._y_scale_exponent)

    @override
    def configure_y_axis(self, path: RegularizationPath) -> tuple[float, float]:
        """Return the y range, on a square-root scale if the error rate reaches 100% at w = 0.

        At w = 0 all scores may tie, and ties count as errors. A linear scale would then hide
        the minimum.
        """
        error_rates = [
            metrics.error_counts / metrics.point_count
            for metrics in (path.train_metrics, path.test_metrics)
            if metrics
        ]
        max_error_percent = 100 * float(np.max(error_rates))
        self._y_scale_exponent = (
            0.5 if max_error_percent == 100 and not path.weights[-1].any() else 1.0
        )
        ticks = [(math.sqrt(percent), str(percent)) for percent in (0, 10, 50, 100)]
        self.get_axis("left").setTicks([ticks] if self._y_scale_exponent < 1 else None)
        return 0.0, 1.08 * max(max_error_percent, 5.0) ** self._y_scale_exponent

    @override
    def _draw_legend(self, painter: QPainter, path: RegularizationPath) -> None:
        """Explain the 100% error rate. The adjacent loss plot already has the legend."""
        note = "100% at w = b = 0"
        if self._y_scale_exponent < 1 and self._can_fit_note(self.y_label, note):
            draw_text(painter, note, self.view_transform.right, 8, align=ALIGN_RIGHT)


class WeightPathPlot(RegularizationPathPlot):
    """Weights on an asinh scale (linear near 0), so that small and large ones are both visible.

    Each curve is labeled at its left end, because strong regularization merges them at 0.
    """

    _asinh_linear_width = 1.0

    @override
    def update_layout(self) -> None:
        """Extend the x range to the left of the weakest λ, to make a column for the labels."""
        super().update_layout()
        if (path := self._displayed_path) is None:
            return
        self.configure_y_axis(path)  # the ticks depend on the height
        transform = self.view_transform
        names = [path.weight_names[index] for index in self._select_labeled_indices(path)]
        column_width = max(map(measure_text_width, names), default=0) + LEADER_WIDTH_PX + 2
        fraction = min(column_width / transform.pixel_rect.width(), MAX_LABEL_COLUMN_FRACTION)
        left = LOG10_STRENGTHS[-1] - np.ptp(LOG10_STRENGTHS) / (1 - fraction)
        self.set_view_range(transform.view_range._replace(left=left))
        is_stacked = self._headline.arrangement is PlotArrangement.COLUMN
        self._indent_other_plots(fraction * transform.pixel_rect.width() if is_stacked else 0)

    def _indent_other_plots(self, indent: float) -> None:
        """Add `indent` pixels to the left margin of the other plots, to align the λ axes."""
        margins = self.plot_margins + QMarginsF(indent, 0, 0, 0)
        for plot in self._headline.child_plots:
            if plot is not self and plot.plot_margins != margins:
                plot.plot_margins = margins
                plot.update_layout()
                plot.request_repaint()

    def _select_labeled_indices(self, path: RegularizationPath) -> IntArray:
        """Return the indices of the largest weights at the weakest λ, from top to bottom."""
        weights = np.nan_to_num(path.weights[0])
        max_count = int(self.view_transform.pixel_rect.height() // LABEL_HEIGHT_PX)
        if len(weights) > MAX_FULLY_LABELED_WEIGHTS:
            max_count = min(max_count, LARGEST_WEIGHT_COUNT)
        indices = np.argsort(-np.abs(weights), kind="stable")[:max_count]
        sorted_indices: IntArray = indices[np.argsort(-weights[indices], kind="stable")]
        return sorted_indices

    def compute_weight_labels(self) -> list[tuple[str, QRectF, float]]:
        """Return the text and rectangle of each label, and the y of its curve's left end."""
        if (path := self._displayed_path) is None:
            return []
        transform = self.view_transform
        indices = self._select_labeled_indices(path)
        weights = np.nan_to_num(path.weights[0, indices])
        curve_ys = transform.map_y_to_pixel(self._apply_asinh_scale(weights))
        label_ys = _compute_label_ys(curve_ys, transform.top, transform.bottom)
        column_right = transform.map_x_to_pixel(LOG10_STRENGTHS[0]) - LEADER_WIDTH_PX
        labels = []
        for index, curve_y, label_y in zip(indices, curve_ys, label_ys, strict=True):
            text = elide_text(path.weight_names[index], transform.pixel_rect.width() - 4)
            width = measure_text_width(text) + 2
            left = max(transform.left, column_right - width)
            rect = QRectF(left, round(label_y - LABEL_HEIGHT_PX / 2, 2), width, LABEL_HEIGHT_PX)
            labels.append((text, rect, float(curve_y)))
        return labels

    def _draw_weight_labels(self, painter: QPainter) -> None:
        theme = get_theme()
        curve_x = self.view_transform.map_x_to_pixel(LOG10_STRENGTHS[0])
        labels = self.compute_weight_labels()
        for _, rect, curve_y in labels:
            if rect.right() < curve_x:
                painter.setPen(get_pen(theme.muted_text, 0.8))
                painter.drawLine(QLineF(rect.right() + 1, rect.center().y(), curve_x, curve_y))
            draw_rounded_rect(painter, rect, with_opacity(theme.card, 0.85), 3)
        for text, rect, _ in labels:
            draw_text(painter, text, rect.left() + 1, rect.center().y(), theme.text)

    @override
    def build_path_curves(self, path: RegularizationPath) -> list[tuple[Array, QPen]]:
        color = get_theme().get_loss_color(self.frame.scene.loss)
        ys = self._apply_asinh_scale(path.weights.T)
        indices = self._select_labeled_indices(path)
        if len(indices) == len(ys):
            return [(ys, get_pen(color, 2.2))]
        unlabeled_pen = get_pen(get_theme().blend(color, 0.4), 1.0)
        return [(np.delete(ys, indices, axis=0), unlabeled_pen), (ys[indices], get_pen(color, 1.6))]

    @override
    def configure_y_axis(self, path: RegularizationPath) -> tuple[float, float]:
        max_magnitudes = np.abs(path.weights).max(axis=1, initial=0)
        if max_magnitudes.max() > ZERO_WEIGHT_TOLERANCE:
            max_magnitudes = max_magnitudes[max_magnitudes > ZERO_WEIGHT_TOLERANCE]
        else:
            max_magnitudes = np.ones(1)
        median_decade, max_decade = 10 ** np.floor(
            np.log10([np.median(max_magnitudes), max_magnitudes.max()])
        )
        # A longer tick label would not fit in the plot margin.
        max_tick = min(max_decade, max(median_decade, 100))
        self._asinh_linear_width = min(median_decade, 1.0) / 10
        ticks = np.array([-max_tick, 0, max_tick])
        top = 1.08 * float(self._apply_asinh_scale(max_magnitudes).max())
        height = self.view_transform.pixel_rect.height()
        # Extra ticks show that the scale is nonlinear, if their labels do not overlap.
        for fractions in ([-1, -0.1, 0, 0.1, 1], [-1, -0.3, -0.1, 0, 0.1, 0.3, 1]):
            candidates = max_tick * np.array(fractions)
            spacing = np.diff(self._apply_asinh_scale(candidates)).min() * height / (2 * top)
            if height > 130 and spacing >= LABEL_HEIGHT_PX:
                ticks = candidates
        self.get_axis("left").setTicks(
            [[*zip(self._apply_asinh_scale(ticks), map(format_number, ticks), strict=True)]]
        )
        return -top, top

    @override
    def draw_path_labels(
        self, painter: QPainter, path: RegularizationPath, strength_index: int | None
    ) -> None:
        zero_count_text = ""
        if strength_index is not None and path.penalty == "l1":
            zero_count = np.count_nonzero(path.weights[strength_index] == 0)
            zero_count_text = f"{zero_count} of {path.weights.shape[1]} at 0"
            draw_text(painter, zero_count_text, self.view_transform.right, 8, align=ALIGN_RIGHT)
        titles = ("weights, log scale", "w, log scale", "weights")
        title = next((text for text in titles if self._can_fit_note(text, zero_count_text)), "w")
        draw_text(painter, title, 10, 8, get_theme().text, bold=True)
        self._draw_weight_labels(painter)

    def _apply_asinh_scale(self, weights: Array) -> Array:
        return np.arcsinh(weights / self._asinh_linear_width)


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    headline = RegularizationHeadline(workspace, for_export)
    return headline.create_panel(
        LossPathPlot(headline, "penaltyLoss", "Training and validation loss against λ"),
        ErrorRatePathPlot(
            headline, "penaltyErrors", "Training and validation error rate against λ"
        ),
        WeightPathPlot(
            headline, "penaltyWeights", "Each weight against λ: the regularization path"
        ),
        stretch_factors=(5, 4, 6),  # the legend and the weights' labels need more width
    )


class RegularizationControls(QWidget):
    """Buttons that select the varied penalty and, if there is no test set, add one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        tooltips = {
            "l2": "Vary the L2 regularization λ₂, which shrinks the weights. "
            "Drag along a plot to set it",
            "l1": "Vary the L1 regularization λ₁, which sets some weights to exactly 0. "
            "Drag along a plot to set it",
        }
        self._penalty_buttons = {
            name: make_small_button(name.upper(), tooltip, partial(self._select_penalty, name))
            for name, tooltip in tooltips.items()
        }
        tooltip = (
            "Draw a new sample of a built-in data set, or else hold out "
            f"{DEFAULT_TEST_FRACTION:.0%} of the points. "
            "Test points that are used to choose λ are a validation set"
        )
        self._add_test_points_button = make_small_button(
            "add validation set", tooltip, self._add_test_points
        )
        buttons = (
            set_properties(button, checkable=True) for button in self._penalty_buttons.values()
        )
        self.setLayout(make_row(*buttons, self._add_test_points_button, spacing=2))
        workspace.view_state.changed.connect(self._update_buttons)
        workspace.document.changed.connect(self._update_buttons)
        self._update_buttons()

    def _select_penalty(self, penalty: str) -> None:
        self._workspace.view_state.update_options(varied_penalty=penalty)
        self._update_buttons()  # otherwise, clicking the checked button would uncheck both

    def _add_test_points(self) -> None:
        scene = self._workspace.document.scene
        draws_new_sample = scene.dataset_spec is not None and not scene.is_edited
        self._workspace.async_edits.split_test_set(
            0.0 if draws_new_sample else DEFAULT_TEST_FRACTION, draws_new_sample
        )

    def _update_buttons(self) -> None:
        scene = self._workspace.document.scene
        for name, button in self._penalty_buttons.items():
            button.setChecked(
                name == select_varied_penalty(scene, self._workspace.options.varied_penalty)
            )
        self._add_test_points_button.setVisible(
            not scene.test_data and scene.is_trainable and not scene.loss.is_scale_invariant
        )


VIEW = ViewSpec(
    "penalty",
    "Regularization",
    "The regularization path: {loss} loss",
    "Training and validation loss, error rate and weights against λ",
    _create_panel,
    create_controls=lambda workspace: [RegularizationControls(workspace)],
    get_page_size=lambda _: QSize(780, 386),
    minimum_size=(440, 190),
    minimum_export_size=(540, 210),
)
