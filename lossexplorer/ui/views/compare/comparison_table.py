"""Table of each model's error count and mean loss under every compared loss.

Clicking a row selects the loss that the model was trained with.
"""

from functools import partial
from typing import override

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from lossexplorer.core.losses import MarginLoss
from lossexplorer.experiment.analysis.loss_comparison import (
    ComparisonEntry,
    LossComparison,
    compare_losses,
)
from lossexplorer.text.formatting import format_fixed_width, format_number
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PaintedTableView
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_rounded_rect,
    draw_text,
    elide_text,
    estimate_text_width,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import get_theme

HEADER_HEIGHT_PX = 38
ROW_HEIGHT_PX = 23
NAME_COLUMN_WIDTH_PX = 92
ERROR_COLUMN_WIDTH_PX = 44
MIN_COLUMN_WIDTH_PX = 40
MAX_ROW_HEIGHT_PX = 48  # in an enlarged card
PREFERRED_COLUMN_WIDTH_PX = 50
ZERO_DISPLAY_TOLERANCE = 1e-9  # a loss of smaller magnitude is displayed as 0
LOSS_ABBREVIATIONS = frozendict(
    {
        "zero-one": "0-1",
        "perceptron": "perc.",
        "exponential": "exp.",
        "cross-entropy": "cross-e.",
        "multiclass-hinge": "multi-h.",
    }
)
SHORT_LOSS_ABBREVIATIONS = frozendict({"cross-entropy": "CE", "multiclass-hinge": "multi"})


class ComparisonTable(PaintedTableView[LossComparison]):
    """A custom-painted table, because every cell changes in every frame."""

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(workspace, for_export, "compareTable", "Comparison of losses")
        self.setToolTip(
            "Each row is a model trained with one loss, and each column measures it with another. "
            "Errors are misclassified points. Click a row to select its loss"
        )
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._document = workspace.document
        self.row_losses: list[MarginLoss] = []
        self._has_test_errors = False
        self.statistics.result_ready.connect(self._update_rows)

    @override
    def update_data(self) -> None:
        frames = self.playback.compared_frames
        if not frames or not frames[0].scene.is_trainable:
            self.statistics.clear_and_notify()
        # A drag emits two frames per repaint, the edit and then its step. Skip the first.
        elif not (
            self._document.is_dragging
            and self.playback.timer.isActive()
            and not self.frame.state.steps_since_data_change
        ):
            entries = [*map(ComparisonEntry.from_frame, frames)]
            self.statistics.request(
                entries, partial(compare_losses, entries), self.describe_workload(len(frames))
            )
            self._update_rows()

    @override
    def compute_minimum_size(self, column_width: int = PREFERRED_COLUMN_WIDTH_PX) -> QSize:
        loss_count = len(self.row_losses)
        error_column_count = 2 if self._has_test_errors else 1
        return QSize(
            NAME_COLUMN_WIDTH_PX
            + ERROR_COLUMN_WIDTH_PX * error_column_count
            + column_width * loss_count,
            HEADER_HEIGHT_PX + ROW_HEIGHT_PX * loss_count,
        )

    @override
    def update_table_scale(self) -> None:
        self.setMinimumSize(self.compute_minimum_size(MIN_COLUMN_WIDTH_PX))
        super().update_table_scale()

    @property
    def row_height(self) -> int:
        if self.for_export or not self.options.is_large("tabs"):
            return ROW_HEIGHT_PX
        available_height = self.logical_rect.height() - HEADER_HEIGHT_PX
        height = available_height / max(len(self.row_losses), 1)
        return int(min(max(height, ROW_HEIGHT_PX), MAX_ROW_HEIGHT_PX))

    @override
    def get_animated_rect(self) -> QRectF:
        return self.logical_rect  # the table has no footer

    def _update_rows(self) -> None:
        result = self.statistics.result
        losses = result.losses if result else []
        has_test_errors = bool(result and result.test_error_counts)
        if set(losses) != set(self.row_losses) or has_test_errors != self._has_test_errors:
            self.row_losses = losses
            self._has_test_errors = has_test_errors
            self.update_table_scale()
        # Sort only while idle, so that the rows do not reorder during training or a drag.
        if result and self.playback.is_at_end and not self._document.transaction:
            self.row_losses = result.rank_losses()

    @override
    def update_items(self) -> None:
        result = self.statistics.result
        selected_loss_name = self._document.scene.settings.loss
        columns = result and (
            result.losses,
            result.is_summed_over_classes,
            bool(result.test_error_counts),
        )
        if self.update_cache_key(
            "headings", columns, self.row_losses, selected_loss_name, self.row_height
        ):
            self.resetCachedContent()

    @override
    def draw_background_layer(self, painter: QPainter) -> None:
        """Draw the column and row headers."""
        if not (result := self.statistics.result):
            return
        theme = get_theme()
        xs, column_width = self._compute_column_layout(result)
        row_height = self.row_height
        draw_text(painter, "trained with", 8, 27)
        if result.test_error_counts:
            draw_text(
                painter,
                "errors",
                NAME_COLUMN_WIDTH_PX + ERROR_COLUMN_WIDTH_PX,
                9,
                align=ALIGN_CENTER,
            )
        for column_index, name in enumerate(
            ("train", "test") if result.test_error_counts else ("errors",)
        ):
            draw_text(
                painter,
                name,
                NAME_COLUMN_WIDTH_PX + ERROR_COLUMN_WIDTH_PX * (column_index + 0.5),
                27,
                align=ALIGN_CENTER,
            )
        caption = _format_header_caption(result, self.logical_rect.width())
        caption_x = min(
            (xs[0] + xs[-1]) / 2, self.logical_rect.width() - measure_text_width(caption) / 2
        )
        draw_text(painter, caption, caption_x, 9, None, ALIGN_CENTER)
        for x, loss in zip(xs, result.losses, strict=True):
            name = loss.display_name
            if measure_text_width(name) >= column_width - 4:
                name = LOSS_ABBREVIATIONS.get(name, name)
            if measure_text_width(name) >= column_width - 4:
                name = SHORT_LOSS_ABBREVIATIONS.get(loss.display_name, name)
            name = elide_text(name, column_width)
            draw_text(painter, name, x, 27, theme.get_loss_color(loss), ALIGN_CENTER)
        for row_index, loss in enumerate(self.row_losses):
            y = HEADER_HEIGHT_PX + row_height * (row_index + 0.5)
            color = theme.get_loss_color(loss)
            if loss.name == self._document.scene.settings.loss and not self.for_export:
                row_rect = QRectF(0, y - row_height / 2, self.logical_rect.width(), row_height)
                draw_rounded_rect(painter, row_rect, theme.blend(color, 0.13))
            name = elide_text(
                loss.display_name.replace("multiclass", "multi"), NAME_COLUMN_WIDTH_PX - 4
            )
            draw_text(painter, name, 8, y, color, bold=True)

    @override
    def draw_table(self, painter: QPainter, statistics: LossComparison) -> None:
        theme = get_theme()
        xs, column_width = self._compute_column_layout(statistics)
        values = statistics.mean_losses.tolist()
        minimum_mask = statistics.column_minimum_mask.tolist()
        row_height = self.row_height
        for row_index, loss in enumerate(self.row_losses):
            loss_index = statistics.losses.index(loss)
            y = HEADER_HEIGHT_PX + row_height * (row_index + 0.5)
            error_columns = filter(None, (statistics.error_counts, statistics.test_error_counts))
            for column_index, error_counts in enumerate(error_columns):
                x = NAME_COLUMN_WIDTH_PX + ERROR_COLUMN_WIDTH_PX * (column_index + 0.5)
                draw_text(
                    painter,
                    f"{error_counts[loss_index]:,}",
                    x,
                    y,
                    theme.text,
                    ALIGN_CENTER,
                    bold=column_index == 1,
                )
            for x, value, is_minimum in zip(
                xs, values[loss_index], minimum_mask[loss_index], strict=True
            ):
                if is_minimum:
                    cell_rect = QRectF(x - column_width / 2 + 1, y - 10, column_width - 2, 20)
                    draw_rounded_rect(painter, cell_rect, theme.accent_background, 5, cached=True)
                text = _format_loss_value(value)
                text_color = theme.accent if is_minimum else theme.text
                draw_text(
                    painter, text, x - estimate_text_width(text) / 2, y, text_color, bold=is_minimum
                )

    def _compute_column_layout(self, result: LossComparison) -> tuple[list[float], float]:
        """Return the center x of each loss column, and the column width."""
        error_column_count = 2 if result.test_error_counts else 1
        left = NAME_COLUMN_WIDTH_PX + ERROR_COLUMN_WIDTH_PX * error_column_count
        column_width = (self.logical_rect.width() - left) / len(result.losses)
        return [
            left + column_width * (index + 0.5) for index in range(len(result.losses))
        ], column_width

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._select_row(
            int((self.get_mouse_position(event).y() - HEADER_HEIGHT_PX) // self.row_height)
        )

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        row_offset = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(Qt.Key(event.key()))
        if row_offset and self._document.scene.loss in self.row_losses:
            self._select_row(self.row_losses.index(self._document.scene.loss) + row_offset)
        else:
            super().keyPressEvent(event)

    def _select_row(self, row_index: int) -> None:
        if 0 <= row_index < len(self.row_losses):
            self._document.update_settings("change of loss", loss=self.row_losses[row_index].name)


def _format_header_caption(result: LossComparison, available_width: float) -> str:
    """Return the caption of the loss columns.

    A zero-one loss summed over classes is not the error rate, so the caption must say so.
    """
    if not result.is_summed_over_classes:
        return "its mean loss, measured by"
    has_joint_loss = any(loss.strategy.is_joint for loss in result.losses)
    if has_joint_loss:
        full_caption = "two-class losses summed over each class against the rest"
        short_caption = "two-class losses are summed over classes"
    else:
        short_caption = "summed over each class against the rest"
        full_caption = f"mean loss {short_caption}"
    return full_caption if measure_text_width(full_caption) <= available_width else short_caption


def _format_loss_value(value: float) -> str:
    if 0 < abs(value) < 5e-4 or 1e5 <= abs(value) < float("inf"):
        return "0" if abs(value) < ZERO_DISPLAY_TOLERANCE else format_number(value, 1)
    return f"{value:.3f}" if 0 < value < 1 else format_fixed_width(value)
