"""The margin plot's curve labels, and the tooltips of its overflow arrows."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.ui.plotting.loss_curves import sample_loss_curve
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import image_to_array, match_color

MAX_LABEL_GAP_PX = 6


@pytest.mark.parametrize("is_bold", [False, True])
@pytest.mark.parametrize("selected_loss", ["exponential", "zero-one", "log"])
def test_each_curve_label_or_leader_line_touches_its_curve(open_app, selected_loss, is_bold):
    user = open_app(loss=selected_loss)
    user.start_presenting(1024, 768)
    user.workspace.view_state.update_options(uses_bold_curves=is_bold)
    plot = user.find_plot("margins")
    pixels = image_to_array(plot.grab().toImage())
    transform = plot.view_transform
    rects = {label.text: label.rect for label in plot.get_placed_labels()}
    for loss in CLASSIC_LOSSES.values():
        rect = rects[loss.display_name]
        margins, values = sample_loss_curve(loss, transform)
        positions = np.linspace(0, len(margins) - 1, 20_000)
        indices = np.arange(len(margins))
        xs = np.interp(positions, indices, transform.map_x_to_pixel(margins))
        ys = np.interp(positions, indices, transform.map_y_to_pixel(values))
        gaps = np.hypot(
            xs - xs.clip(rect.left(), rect.right()), ys - ys.clip(rect.top(), rect.bottom())
        )
        if line := plot.leader_lines.get(loss.display_name):
            assert rect.adjusted(-1, -1, 1, 1).contains(line.p2())
            gaps = np.hypot(xs - line.x1(), ys - line.y1())
        assert gaps.min() <= MAX_LABEL_GAP_PX, loss.name
        left, top, right, bottom = (round(edge * plot.magnification) for edge in rect.getCoords())
        assert match_color(pixels[top:bottom, left:right], get_theme().get_loss_color(loss)).any()


def test_arrow_tooltip_counts_points_beyond_axis(user):
    plot = user.find_plot("margins")
    plot.grab()
    margins = user.frame.evaluation.margins
    expected_count = np.count_nonzero(margins > user.get_view_range("margins")[1])
    position = user.locate_margin_marker(margins.argmax()).toPoint()
    event = QHelpEvent(QEvent.Type.ToolTip, position, plot.mapToGlobal(position))
    QApplication.sendEvent(plot.viewport(), event)
    assert QToolTip.text().startswith(f"{expected_count} points lie beyond the right end")
    QApplication.sendEvent(plot.viewport(), QHelpEvent(QEvent.Type.ToolTip, QPoint(), QPoint()))
    user.qtbot.waitUntil(lambda: not QToolTip.isVisible())
