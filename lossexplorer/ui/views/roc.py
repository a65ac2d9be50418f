"""The Threshold view: ROC and precision-recall curves with a draggable operating point."""

from functools import partial
from typing import NamedTuple, override

import numpy as np
from PySide6.QtCore import QMarginsF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QMenu, QWidget

from lossexplorer.core.arrays import Array
from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.losses.links import compute_optimal_score, find_inverse_link
from lossexplorer.core.metrics.roc import ConfusionCounts, RocAnalysis
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import compute_displayed_roc, get_positive_class_index
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.text.formatting import (
    format_compact_count,
    format_count,
    format_number,
    get_placeholder_message,
)
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import EVALUATION_EXECUTOR, AsyncValue, LatestTaskRunner
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ViewSpec
from lossexplorer.ui.views.conditional_views import (
    HeadlineView,
    PlotArrangement,
    UnavailableReason,
    check_has_points,
)
from lossexplorer.ui.views.metrics_table import TEST_SET_TOGGLE
from lossexplorer.ui.widgets.controls import (
    add_checkable_action,
    make_menu_button,
    make_small_button,
)
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, SMALL_FONT_PX, get_theme

MAX_CURVE_POINTS = 1500  # thresholds per curve, at evenly spaced ranks
COST_RELATIVE_TOLERANCE = 1e-12  # a cost this close to the minimum is reported as minimal
FALSE_NEGATIVE_COSTS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 100)
UNIT_SQUARE_RANGE = ViewRange(-0.04, 1.04, -0.04, 1.04)
MATRIX_CELL_WIDTH_PX = 60  # including the spacing between cells
MATRIX_WIDTH_PX = 2 * MATRIX_CELL_WIDTH_PX + 4
MATRIX_HEIGHT_PX = 126  # when the matrix is below the curve plots
MAX_MATRIX_CELL_HEIGHT_PX = 66.0
# The full and the abbreviated label of each metric.
_AXIS_LABELS = frozendict(
    {"false_positive_rate": ("false positive rate", "FP rate"), "recall": ("recall", "recall")}
)


class ThresholdCurves(NamedTuple):
    frame: Frame
    class_index: int
    uses_test_set: bool
    roc_analysis: RocAnalysis
    thresholds: Array
    confusion_counts: ConfusionCounts


def _compute_threshold_curves(frame: Frame, options: ViewOptions) -> ThresholdCurves:
    roc_analysis = compute_displayed_roc(frame, options)
    class_index = get_positive_class_index(frame, options.selected_class)
    threshold_count = len(roc_analysis.counts_by_threshold.true_positives)
    point_count = min(threshold_count, MAX_CURVE_POINTS)
    ranks = np.linspace(0, threshold_count - 1, point_count).round().astype(int)
    thresholds = roc_analysis.thresholds[ranks]
    _ = roc_analysis.auc  # evaluate the cached property here, off the GUI thread
    uses_test_split = options.uses_test_split and bool(frame.test_split)
    return ThresholdCurves(
        frame,
        class_index,
        uses_test_split,
        roc_analysis,
        thresholds,
        roc_analysis.compute_confusion_counts(thresholds),
    )


class ThresholdHeadline(HeadlineView):
    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(
            workspace,
            for_export,
            "threshold",
            "The AUC and the misclassification cost at the threshold",
        )
        self.statistics: AsyncValue[ThresholdCurves] = self.create_async_value()

    @override
    def update_data(self) -> None:
        frame = self.frame
        uses_test_split = self.options.uses_test_split
        class_index = get_positive_class_index(frame, self.options.selected_class)
        if self.set_unavailable_reason(
            check_has_points(self.workspace) or self._check_has_test_points(class_index)
        ):
            self.statistics.clear()
        else:
            compute = partial(_compute_threshold_curves, frame, self.options)
            self.statistics.request(
                (frame, class_index, uses_test_split), compute, self.describe_workload()
            )

    def _check_has_test_points(self, class_index: int) -> UnavailableReason | None:
        test_split = self.frame.test_split
        label = self.frame.scene.model.classes[class_index]
        if not (test_split and self.options.uses_test_split):
            return None
        if 0 < test_split.data.class_counts[label] < len(test_split.data):
            return None
        message = "These curves need both positive and negative test points."
        return UnavailableReason(
            message,
            "Use the training points",
            partial(TEST_SET_TOGGLE.toggle_option, self.workspace),
        )

    @override
    def format_headline(self) -> str:
        if not (statistics := self.statistics.result):
            return get_placeholder_message(True)
        scene = statistics.frame.scene
        roc_analysis = statistics.roc_analysis
        options = self.options
        name = isolate_rtl_text(scene.data.class_names[scene.model.classes[statistics.class_index]])
        if statistics.uses_test_set:
            noun = "test point"
        elif statistics.frame.test_split:
            noun = "training point"
        else:
            noun = "point"
        count_text = format_count(len(roc_analysis), noun)
        counts = roc_analysis.compute_confusion_counts(options.threshold)
        cost = float(counts.compute_cost(options.false_negative_cost))
        min_cost = float(
            roc_analysis.counts_by_threshold.compute_cost(options.false_negative_cost).min()
        )
        if cost <= min_cost * (1 + COST_RELATIVE_TOLERANCE):
            min_cost_text = "the minimum"
        else:
            min_cost_text = f"the minimum is {format_number(min_cost)}"
        return (
            f"Positive class {name}, {count_text}: AUC {roc_analysis.auc:.3f}. "
            f"If a false negative costs {format_number(options.false_negative_cost)}, "
            f"the threshold {format_number(options.threshold)} "
            f"costs {format_number(cost)} ({min_cost_text}).{self._format_bayes_threshold_note()}"
        )

    def _format_bayes_threshold_note(self) -> str:
        """Describe the Bayes threshold: the score at p = 1 / (1 + `false_negative_cost`)."""
        scene = self.frame.scene
        cost = self.options.false_negative_cost
        is_unweighted_binary = len(scene.model.classes) == 2 and not scene.settings.class_weight
        if cost == 1 or not is_unweighted_binary or not find_inverse_link(scene.loss):
            return ""
        threshold = compute_optimal_score(scene.loss, 1 / (1 + cost))
        return f" The Bayes threshold is {format_number(threshold)}."

    @override
    def select_arrangement(self, panel_size: QSize, plots_height: int) -> PlotArrangement:
        """Return the arrangement that gives the two curve plots the largest squares."""
        margins = ThresholdCurvePlot.plot_margins
        x_margin = margins.left() + margins.right()
        y_margin = margins.top() + margins.bottom()
        width = panel_size.width() / self.magnification
        height = plots_height / self.magnification
        plot_sizes = {
            PlotArrangement.ROW: ((width - MATRIX_WIDTH_PX) / 2, height),
            PlotArrangement.COLUMN: (width - MATRIX_WIDTH_PX, height / 2),
            PlotArrangement.ROW_ABOVE_SIDE_PLOT: (width / 2, height - MATRIX_HEIGHT_PX),
        }
        side_lengths = {
            arrangement: min(plot_width - x_margin, plot_height - y_margin)
            for arrangement, (plot_width, plot_height) in plot_sizes.items()
        }
        return max(side_lengths, key=side_lengths.__getitem__)

    @override
    def update_panel_layout(self) -> None:
        super().update_panel_layout()
        is_below = self.arrangement is PlotArrangement.ROW_ABOVE_SIDE_PLOT
        max_height = round(MATRIX_HEIGHT_PX * self.magnification) if is_below else 10_000
        for plot in self.child_plots:
            if isinstance(plot, ConfusionMatrixPlot):
                plot.setMaximumHeight(max_height)


class ThresholdCurvePlot(PlotView):
    """One metric of `ConfusionCounts` against another, over all thresholds, in a square."""

    plot_margins = QMarginsF(30, 20, 6, LABELED_AXIS_HEIGHT_PX)
    grid_sides = ("left", "bottom")

    def __init__(
        self,
        headline: ThresholdHeadline,
        name: str,
        title: str,
        x_metric_name: str,
        y_metric_name: str,
    ) -> None:
        self._x_metric_name = x_metric_name  # `update_layout` reads it
        super().__init__(headline.workspace, headline.for_export, name, title, UNIT_SQUARE_RANGE)
        self._statistics = headline.statistics
        self._title = title
        self._y_metric_name = y_metric_name
        self.add_painter_item(self._draw_annotations)
        self.set_axis_label("bottom", _AXIS_LABELS[x_metric_name][0])
        self.set_export_axis_label("left", y_metric_name)
        for side in self.axis_sides:
            self.get_axis(side).setTicks([[(tick, format_number(tick)) for tick in (0, 0.5, 1)]])
        self.setMinimumWidth(90)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            "Drag the ring to move the threshold. The dashed line is a random classifier. "
            "Recall is also called the true positive rate."
        )

    @override
    def _apply_plot_margins(self, plot_rect: QRectF) -> None:
        """Pad the longer dimension of `plot_rect` equally at both ends, to make it square."""
        super()._apply_plot_margins(plot_rect)
        side_length = max(min(plot_rect.width(), plot_rect.height()), 0)
        x_padding = max(plot_rect.width() - side_length, 0) / 2
        y_padding = max(plot_rect.height() - side_length, 0) / 2
        layout = self.plotItem.layout
        left, top, right, bottom = layout.getContentsMargins()
        layout.setContentsMargins(
            left + x_padding, top + y_padding, right + x_padding, bottom + y_padding
        )

    @override
    def _elide_axis_labels(self, plot_rect: QRectF) -> None:
        """Abbreviate the bottom label if it is wider than `plot_rect`."""
        label, short_label = _AXIS_LABELS[self._x_metric_name]
        fits = measure_text_width(label) + 1 <= plot_rect.width()
        self._axis_labels["bottom"] = label if fits else short_label
        super()._elide_axis_labels(plot_rect)

    @override
    def _overlaps_footer_buttons(self, label: str, center_x: float) -> bool:
        return False  # the panel reserves the footer below its plots

    def _get_coordinates(self, confusion_counts: ConfusionCounts) -> tuple[Array, Array]:
        xs = getattr(confusion_counts, self._x_metric_name)
        ys = getattr(confusion_counts, self._y_metric_name)
        return xs, ys

    @override
    def update_items(self) -> None:
        statistics = self._statistics.result
        theme = get_theme()
        if not statistics:
            self.set_curves([])
        if self.update_cache_key("curves", statistics and statistics.roc_analysis) and statistics:
            xs, ys = self._get_coordinates(statistics.confusion_counts)
            baseline_ys = (0, 1) if self._y_metric_name == "recall" else (ys[0], ys[0])
            baseline = (0, 1), baseline_ys, get_pen(theme.muted_text, 1, (5, 4))
            curve = xs, ys, get_pen(theme.get_loss_color(statistics.frame.scene.loss), 2)
            self.set_curves([baseline, curve], segmented=True)

    def _draw_annotations(self, painter: QPainter) -> None:
        transform = self.view_transform
        title_x = transform.left - self.plot_margins.left() + 10
        draw_text(painter, self._title, title_x, transform.top - 11, get_theme().text, bold=True)
        if statistics := self._statistics.result:
            counts = statistics.roc_analysis.compute_confusion_counts(self.options.threshold)
            x, y = map(float, self._get_coordinates(counts))
            if not np.isnan(y):  # precision is undefined without positive predictions
                position = self.view_transform.map_to_pixel(x, y)
                draw_ring(painter, position, 6, get_theme().accent, 2.5, get_theme().card)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (statistics := self._statistics.result) and event.buttons() & Qt.MouseButton.LeftButton:
            position = self.get_mouse_position(event)
            xs, ys = self._get_coordinates(statistics.confusion_counts)
            distances = np.hypot(
                self.view_transform.map_x_to_pixel(xs) - position.x(),
                self.view_transform.map_y_to_pixel(ys) - position.y(),
            )
            self.workspace.view_state.update_options(
                threshold=float(statistics.thresholds[np.nanargmin(distances)])
            )


class ConfusionMatrixPlot(PlotView):
    """The confusion matrix at the threshold, in the same layout as in the Metrics view."""

    axis_sides = ()

    def __init__(self, headline: ThresholdHeadline) -> None:
        super().__init__(
            headline.workspace,
            headline.for_export,
            "counts",
            "The confusion matrix",
            UNIT_SQUARE_RANGE,
        )
        self._statistics = headline.statistics
        self.add_painter_item(self._draw_matrix)
        self.set_magnification(1.0)

    @override
    def set_magnification(self, magnification: float) -> None:
        self.setFixedWidth(round(MATRIX_WIDTH_PX * magnification))
        super().set_magnification(magnification)

    def _draw_matrix(self, painter: QPainter) -> None:
        if not (statistics := self._statistics.result):
            return
        theme = get_theme()
        counts = statistics.roc_analysis.compute_confusion_counts(self.options.threshold)
        cells = {
            "true\nnegatives": counts.true_negatives,
            "false\npositives": counts.false_positives,
            "false\nnegatives": counts.false_negatives,
            "true\npositives": counts.true_positives,
        }
        cell_height = min(MAX_MATRIX_CELL_HEIGHT_PX, (self.logical_rect.height() - 8) / 2)
        top = self.logical_rect.center().y() - cell_height
        for cell_index, (name, count) in enumerate(cells.items()):
            rect = QRectF(
                2 + MATRIX_CELL_WIDTH_PX * (cell_index % 2),
                top + cell_height * (cell_index // 2),
                MATRIX_CELL_WIDTH_PX - 2,
                cell_height - 2,
            )
            draw_rounded_rect(
                painter,
                rect,
                theme.blend(theme.danger if 0 < cell_index < 3 else theme.accent, 0.15),
            )
            x = rect.center().x()
            y = rect.center().y()
            draw_text(
                painter,
                format_compact_count(int(count)),
                x,
                y - 14,
                theme.text,
                ALIGN_CENTER,
                LARGE_FONT_PX,
                bold=True,
            )
            for line_index, text in enumerate(name.split("\n")):
                draw_text(
                    painter,
                    text,
                    x,
                    y + 3 + 12 * line_index,
                    theme.text,
                    ALIGN_CENTER,
                    SMALL_FONT_PX - 1,
                )


def _select_min_cost_threshold(
    workspace: Workspace, task_runner: LatestTaskRunner, false_negative_cost: float
) -> None:
    workspace.view_state.update_options(false_negative_cost=false_negative_cost)
    frame = workspace.playback.frame
    options = workspace.options
    # A lesson task may have rejected the option change.
    if frame.scene.is_trainable and options.false_negative_cost == false_negative_cost:
        task_runner.submit(
            lambda: compute_displayed_roc(frame, options).find_min_cost_threshold(
                false_negative_cost
            ),
            lambda threshold: workspace.view_state.update_options(threshold=threshold),
            Workload.from_scene("minimum-cost threshold", frame.scene),
        )


def _create_controls(workspace: Workspace) -> list[QWidget]:
    def populate_menu(menu: QMenu) -> None:
        for cost in FALSE_NEGATIVE_COSTS:
            noun = "false positive" if cost == 1 else "false positives"
            text = f"If a false negative costs {cost} {noun}"
            select_cost = partial(_select_min_cost_threshold, workspace, task_runner, float(cost))
            add_checkable_action(
                menu, text, cost == workspace.options.false_negative_cost, select_cost
            )

    cost_button = make_menu_button(
        "false negative cost",
        "Set the cost of a false negative, where a false positive costs 1, "
        "and move to the threshold with the minimum total cost",
        populate_menu,
    )
    task_runner = LatestTaskRunner(cost_button, EVALUATION_EXECUTOR)
    reset = partial(workspace.view_state.update_options, threshold=0.0)
    return [
        cost_button,
        make_small_button("back to 0", "Reset the threshold to 0, the decision boundary", reset),
    ]


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    headline = ThresholdHeadline(workspace, for_export)
    return headline.create_panel(
        ThresholdCurvePlot(headline, "roc", "recall (ROC)", "false_positive_rate", "recall"),
        ThresholdCurvePlot(headline, "precisionRecall", "precision", "recall", "precision"),
        side_plot=ConfusionMatrixPlot(headline),
    )


VIEW = ViewSpec(
    "roc",
    "Threshold",
    "Choosing a threshold: {loss} loss",
    "The ROC and precision-recall curves: false negatives against false positives",
    _create_panel,
    (TEST_SET_TOGGLE,),
    create_controls=_create_controls,
    get_page_size=lambda _: QSize(760, 386),
    minimum_size=(420, 220),
    minimum_export_size=(540, 220),
)
