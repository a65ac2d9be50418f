"""The label in the Metrics view that compares the true error with the Bayes error."""

from functools import partial

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from lossexplorer.experiment.analysis.true_error import TrueErrorRates, compute_true_error_rates
from lossexplorer.experiment.predictions import get_positive_class_index
from lossexplorer.text.formatting import format_percent
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.views.base import STALE_OPACITY, PlotView
from lossexplorer.ui.views.fix_action_button import FixActionButton, check_has_distribution
from lossexplorer.ui.widgets.drawing import draw_text, measure_text_width
from lossexplorer.ui.widgets.theme import get_theme

TRUE_ERROR_TOOLTIP = (
    "<b>True error:</b> this classifier’s expected error rate on new points.<br>"
    "<b>Bayes error:</b> the lowest true error that any classifier can have."
)
LABEL_CENTER_Y_PX = 27


class TrueErrorLabel:
    def __init__(self, plot: PlotView) -> None:
        self._plot = plot
        self._fix_button = FixActionButton(plot)
        self._error_rates: AsyncValue[TrueErrorRates] = plot.create_async_value(executor=None)
        self._distribution = plot.frame.scene.distribution
        plot.add_painter_item(self._draw_label)

    @property
    def text(self) -> str:
        if (
            not self._plot.frame.scene.is_trainable
            or self._plot.workspace.view_state.are_readouts_hidden
        ):
            return ""
        if reason := check_has_distribution(self._plot.workspace):
            return "" if self._plot.for_export else reason.message
        if self._error_rates.result:
            true_error, bayes_error = map(format_percent, self._error_rates.result)
        else:
            true_error = bayes_error = "…"
        return f"True error {true_error}, against a Bayes error of {bayes_error}"

    def update_data(self) -> None:
        frame = self._plot.frame
        previous_distribution = self._distribution
        self._distribution = frame.scene.distribution
        if self._distribution is not previous_distribution or not frame.scene.is_trainable:
            self._error_rates.clear()
        if self._distribution and frame.scene.is_trainable:
            options = self._plot.options
            key = frame, options.threshold, get_positive_class_index(frame, options.selected_class)
            self._error_rates.request(
                key,
                partial(compute_true_error_rates, *key),
                self._plot.background_workload,
            )

    def _draw_label(self, painter: QPainter) -> None:
        text = self.text
        reason = check_has_distribution(self._plot.workspace) if text else None
        painter.setOpacity(STALE_OPACITY if self._error_rates.is_stale else 1.0)
        color = get_theme().muted_text if reason else get_theme().text
        draw_text(painter, text, 8, LABEL_CENTER_Y_PX, color)
        self._fix_button.set_unavailable_reason(
            reason, QPointF(10 + measure_text_width(text), LABEL_CENTER_Y_PX)
        )
