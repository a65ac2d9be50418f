"""The confusion matrix, with accuracy, precision, recall and F1."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import override

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from lossexplorer.core.metrics.classification import (
    ClassificationMetrics,
    compute_classification_metrics,
)
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import get_positive_class_index
from lossexplorer.text.formatting import format_number, format_percent
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PaintedTableView, ToggleSpec, ViewSpec
from lossexplorer.ui.views.true_error_label import TRUE_ERROR_TOOLTIP, TrueErrorLabel
from lossexplorer.ui.widgets.controls import format_tooltip
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_rounded_rect,
    draw_text,
    elide_text,
    estimate_text_width,
    measure_text_width,
    replace_digits_with_zero,
)
from lossexplorer.ui.widgets.inputs import CheckBox
from lossexplorer.ui.widgets.markers import get_class_marker
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, SMALL_FONT_PX, get_theme

NAME_COLUMN_WIDTH_PX = 74
METRIC_COLUMN_WIDTH_PX = 62
HEADER_HEIGHT_PX = 70
FOOTER_HEIGHT_PX = 26
PREFERRED_CELL_WIDTH_PX = 44
MIN_NAME_COLUMN_WIDTH_PX = 48
MIN_METRIC_COLUMN_WIDTH_PX = 40
MAX_CELL_SIZE_PX = 64
METRICS_TOOLTIP = (
    f"{TRUE_ERROR_TOOLTIP}<br>"
    "<b>Precision:</b> of the points predicted as this class, the fraction that belong to "
    "it: TP / (TP + FP).<br>"
    "<b>Recall:</b> of the points of this class, the fraction that are predicted as it: "
    "TP / (TP + FN).<br>"
    "<b>F1:</b> the harmonic mean of the two.<br>"
    "TP and FP are true and false positives; TN and FN are true and false negatives.<br>"
    "A metric that would be 0 / 0 is undefined."
)
# For two classes, indexed by the true and then the predicted class. The second class is positive.
OUTCOME_NAMES = (("true negatives", "false positives"), ("false negatives", "true positives"))
OUTCOME_ABBREVIATIONS = (("TN", "FP"), ("FN", "TP"))
MIN_CELL_HEIGHT_FOR_OUTCOME_PX = 30


def _compute_frame_metrics(
    frame: Frame, uses_test_split: bool, threshold: float, class_index: int
) -> tuple[Frame, ClassificationMetrics]:
    split = frame.get_split(uses_test_split)
    return frame, compute_classification_metrics(
        split.objective, frame.theta, threshold, class_index
    )


def format_count_to_width(count: int, available_width: float, font_size: int) -> str:
    """Format `count` in full, else in thousands (2+ significant digits), else as an ellipsis."""
    if estimate_text_width(text := f"{count:,}", font_size) <= available_width:
        return text
    decimals = 1 if count < 9950 else 0
    thousands = f"{count / 1000:.{decimals}f}k"
    candidates = (str(count), thousands) if count >= 1000 else ()
    return next(
        (
            candidate
            for candidate in candidates
            if estimate_text_width(candidate, font_size) <= available_width
        ),
        "…",
    )


@dataclass(frozen=True, kw_only=True)
class _TableLayout:
    """The table's geometry in logical pixels; `left` and `right` bound the confusion matrix."""

    left: float
    right: float
    cell_width: float
    cell_height: float
    metric_width: float

    @property
    def font_size(self) -> int:
        has_large_cells = self.cell_height > 20 and self.cell_width > 32
        return NORMAL_FONT_PX if has_large_cells else SMALL_FONT_PX - 2

    @property
    def has_wide_columns(self) -> bool:
        return self.metric_width > 54

    def draw_column_titles(self, painter: QPainter, metric_titles: Iterable[str]) -> None:
        center_x = (self.left + self.right) / 2
        draw_text(painter, "predicted", center_x, HEADER_HEIGHT_PX - 26, align=ALIGN_CENTER)
        draw_text(painter, "true class" if self.left > 64 else "true", 8, HEADER_HEIGHT_PX - 9)
        for column_index, title in enumerate(metric_titles):
            x = self._get_metric_x(column_index)
            draw_text(painter, title, x, HEADER_HEIGHT_PX - 9, align=ALIGN_CENTER)

    def draw_class_headers(
        self, painter: QPainter, class_index: int, label: int, name: str
    ) -> None:
        """Draw the class's marker above its column, and its marker and `name` in its row."""
        x = self.left + self.cell_width * (class_index + 0.5)
        y = self._get_row_y(class_index)
        marker = get_class_marker(label, 4.3)
        marker.draw_at(painter, x, HEADER_HEIGHT_PX - 9)
        marker.draw_at(painter, 14, y)
        text = elide_text(name, self.left - 28, self.font_size)
        draw_text(painter, text, 25, y, get_theme().text, font_size=self.font_size)

    def draw_counts(self, painter: QPainter, class_index: int, counts: list[int]) -> None:
        """Draw one row of the confusion matrix, shaded by each cell's fraction of the row."""
        theme = get_theme()
        font_size = self.font_size
        y = self._get_row_y(class_index)
        row_total = max(sum(counts), 1)
        for predicted_index, count in enumerate(counts):
            blend_fraction = 0.4 * (count / row_total) ** 0.6
            color = theme.accent if predicted_index == class_index else theme.danger
            fill = theme.blend(color, round(blend_fraction, 2))
            rect = QRectF(
                self.left + self.cell_width * predicted_index + 1,
                y - self.cell_height / 2 + 1,
                self.cell_width - 2,
                self.cell_height - 2,
            )
            draw_rounded_rect(painter, rect, fill if count else theme.hover, 3)
            text = format_count_to_width(count, self.cell_width - 2, font_size)
            x = rect.center().x()
            if len(counts) == 2 and self.cell_height >= MIN_CELL_HEIGHT_FOR_OUTCOME_PX:
                outcome = OUTCOME_ABBREVIATIONS[class_index][predicted_index]
                draw_text(painter, text, x, y - 6, theme.text, ALIGN_CENTER, font_size)
                draw_text(painter, outcome, x, y + 7, theme.text, ALIGN_CENTER, SMALL_FONT_PX - 2)
            else:
                draw_text(painter, text, x, y, theme.text, ALIGN_CENTER, font_size)

    def draw_metrics(self, painter: QPainter, class_index: int, values: list[float]) -> None:
        max_font_size = SMALL_FONT_PX if self.has_wide_columns else SMALL_FONT_PX - 1
        font_size = min(self.font_size, max_font_size)
        color = get_theme().text
        y = self._get_row_y(class_index)
        for column_index, value in enumerate(values):
            x = self._get_metric_x(column_index)
            draw_text(painter, format_percent(value), x, y, color, ALIGN_CENTER, font_size)

    def _get_row_y(self, class_index: int) -> float:
        return HEADER_HEIGHT_PX + self.cell_height * (class_index + 0.5)

    def _get_metric_x(self, column_index: int) -> float:
        return self.right + 6 + self.metric_width * (column_index + 0.5)


class MetricsTable(PaintedTableView[tuple[Frame, ClassificationMetrics]]):
    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(workspace, for_export, "metrics", "Confusion matrix and metrics")
        self.setToolTip(METRICS_TOOLTIP)
        self._matrix_rect = QRectF()
        self._class_count = 2
        self.true_error_label = TrueErrorLabel(self)

    @override
    def compute_minimum_size(self) -> QSize:
        class_count = self._class_count
        return QSize(
            NAME_COLUMN_WIDTH_PX
            + 3 * METRIC_COLUMN_WIDTH_PX
            + 8
            + PREFERRED_CELL_WIDTH_PX * class_count,
            HEADER_HEIGHT_PX + FOOTER_HEIGHT_PX + 22 * class_count,
        )

    @override
    def update_data(self) -> None:
        self.true_error_label.update_data()
        frame = self.frame
        uses_test_split = self.options.uses_test_split
        if frame.scene.is_trainable:
            if (class_count := len(frame.scene.model.classes)) != self._class_count:
                self._class_count = class_count
                self.update_table_scale()
            key = (
                frame,
                uses_test_split,
                self.options.threshold,
                get_positive_class_index(frame, self.options.selected_class),
            )
            self.statistics.request(
                key, partial(_compute_frame_metrics, *key), self.describe_workload()
            )
        else:
            self.statistics.clear_and_notify()

    @override
    def draw_table(
        self, painter: QPainter, statistics: tuple[Frame, ClassificationMetrics]
    ) -> None:
        frame, metrics = statistics
        classes = frame.scene.model.classes
        names = [frame.scene.data.class_names[label] for label in classes]
        layout = self._compute_layout(names)
        self._matrix_rect = QRectF(
            layout.left,
            HEADER_HEIGHT_PX,
            layout.right - layout.left,
            layout.cell_height * len(classes),
        )
        columns = {
            "precision" if layout.has_wide_columns else "prec.": metrics.precision,
            "recall": metrics.recall,
            "F1": metrics.f1,
        }
        self._draw_accuracy(painter, frame, metrics)
        layout.draw_column_titles(painter, columns)
        for class_index, (label, name) in enumerate(zip(classes, names, strict=True)):
            layout.draw_class_headers(painter, class_index, label, name)
            layout.draw_counts(painter, class_index, metrics.confusion_matrix[class_index].tolist())
            layout.draw_metrics(
                painter, class_index, [values[class_index] for values in columns.values()]
            )

    def _draw_accuracy(
        self, painter: QPainter, frame: Frame, metrics: ClassificationMetrics
    ) -> None:
        confusion = metrics.confusion_matrix
        split_name = (
            "test points" if self.options.uses_test_split and frame.test_split else "points"
        )
        count_text = f"{confusion.trace():,} of {confusion.sum():,} {split_name} correct"
        if self.options.threshold:
            count_text += f", threshold {format_number(self.options.threshold)}"
        heading = f"Accuracy {format_percent(metrics.accuracy)}: {count_text}"
        heading_width = measure_text_width(
            replace_digits_with_zero(heading), NORMAL_FONT_PX, bold=True
        )
        scale = min(1.0, (self.logical_rect.width() - 10) / heading_width)
        font_size = max(int(NORMAL_FONT_PX * scale), SMALL_FONT_PX - 3)
        draw_text(painter, heading, 8, 9, get_theme().text, font_size=font_size, bold=True)

    def _compute_layout(self, names: list[str]) -> _TableLayout:
        footer_height = FOOTER_HEIGHT_PX * max(1.0, self.card_scale / self.magnification)
        max_cell_height = (
            MAX_CELL_SIZE_PX if self.options.is_large("tabs") and not self.for_export else 44
        )
        available_height = self.logical_rect.height() - HEADER_HEIGHT_PX - footer_height
        left, cell_width, metric_width = self._compute_column_widths(names)
        return _TableLayout(
            left=left,
            right=left + cell_width * len(names),
            cell_width=cell_width,
            cell_height=min(max_cell_height, available_height / len(names)),
            metric_width=metric_width,
        )

    def _compute_column_widths(self, names: list[str]) -> tuple[float, float, float]:
        """Return the widths of the name column, a matrix cell and a metric column.

        The matrix cells shrink last.
        """
        available_width = self.logical_rect.width() - 8
        remaining_width = available_width - PREFERRED_CELL_WIDTH_PX * len(names)
        metric_width = min(
            max((remaining_width - NAME_COLUMN_WIDTH_PX) / 3, MIN_METRIC_COLUMN_WIDTH_PX),
            METRIC_COLUMN_WIDTH_PX,
        )
        preferred_name_width = max(
            NAME_COLUMN_WIDTH_PX,
            30 + max(measure_text_width(name, NORMAL_FONT_PX) for name in names),
        )
        name_width = max(
            MIN_NAME_COLUMN_WIDTH_PX, min(preferred_name_width, remaining_width - 3 * metric_width)
        )
        return (
            name_width,
            min(MAX_CELL_SIZE_PX, (available_width - 3 * metric_width - name_width) / len(names)),
            metric_width,
        )

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Show the unabbreviated count of the hovered cell in the tooltip."""
        position = self.get_mouse_position(event)
        rect = self._matrix_rect
        text = METRICS_TOOLTIP
        if self.statistics.result and rect.adjusted(0, 0, -1, -1).contains(position):
            frame, metrics = self.statistics.result
            names = [frame.scene.data.class_names[label] for label in frame.scene.model.classes]
            true_index = int(len(names) * (position.y() - rect.top()) / rect.height())
            predicted_index = int(len(names) * (position.x() - rect.left()) / rect.width())
            count = metrics.confusion_matrix[true_index, predicted_index]
            text = f"True class {names[true_index]}, predicted {names[predicted_index]}: {count:,}"
            if len(names) == 2:
                text += f" ({OUTCOME_NAMES[true_index][predicted_index]})"
            text = format_tooltip(text)
        self.setToolTip(text)


def _create_balance_controls(workspace: Workspace) -> list[QWidget]:
    document = workspace.document
    checkbox = CheckBox("Balance the classes", "Weight each class so that they count equally")

    def set_balanced(is_checked: bool) -> None:
        document.update_settings(
            "change of class weights", class_weight="balanced" if is_checked else None
        )

    def update_checkbox() -> None:
        checkbox.setChecked(document.scene.settings.class_weight == "balanced")

    checkbox.value_edited.connect(set_balanced)
    document.changed.connect(update_checkbox)
    update_checkbox()
    return [checkbox]


def _compute_page_size(workspace: Workspace) -> QSize:
    class_count = len(workspace.playback.frame.scene.model.classes)
    return QSize(
        min(280 + 64 * class_count, 760),
        HEADER_HEIGHT_PX + FOOTER_HEIGHT_PX + min(44 * class_count, 250),
    )


TEST_SET_TOGGLE = ToggleSpec(
    "uses_test_split",
    "Metrics of the test points",
    "test points",
    "Compute the metrics on the test points, not on the training points",
    is_applicable=lambda workspace: workspace.document.scene.test_data is not None,
)
THRESHOLD_TOGGLE = ToggleSpec(
    "threshold",
    "Threshold away from 0",
    "threshold",
    "Predictions use the threshold that the Threshold tab sets. Turn this off to reset it to 0",
    checked_value=1.0,
    is_menu_only=True,
)
VIEW = ViewSpec(
    "metrics",
    "Metrics",
    "The confusion matrix: {loss} loss",
    "The confusion matrix, precision and recall",
    MetricsTable,
    (TEST_SET_TOGGLE, THRESHOLD_TOGGLE),
    create_controls=_create_balance_controls,
    get_page_size=_compute_page_size,
    is_table=True,
)
