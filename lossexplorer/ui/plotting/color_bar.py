"""A color bar beside a plot."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.plot import AXIS_LABEL_SIZE_PX, ThemedPlot
from lossexplorer.ui.widgets.drawing import get_pen, measure_text_width, with_opacity
from lossexplorer.ui.widgets.theme import get_font, get_theme

BAR_SPACING_PX = 6
BAR_WIDTH_PX = 8
TICK_LABEL_WIDTH_PX = 54
# The required width of the plot's right margin.
COLOR_BAR_MARGIN_PX = BAR_SPACING_PX + BAR_WIDTH_PX + TICK_LABEL_WIDTH_PX + 4


class ColorBar(pg.ColorBarItem):
    def __init__(self, plot: ThemedPlot, label: str) -> None:
        super().__init__(values=(0, 1), width=BAR_WIDTH_PX, interactive=False, colorMapMenu=False)
        plot.adopt_item_menu(self)
        self.setParentItem(plot.plotItem)
        self.layout.setContentsMargins(0, 0, 0, 0)
        for side in ("left", "top", "bottom"):
            self.hideAxis(side)
        self.axis.enableAutoSIPrefix(False)
        self.axis.setStyle(tickFont=get_font(), tickLength=0, hideOverlappingLabels=False)
        self.axis.setLabel(label)
        self.axis.label.setFont(get_font())
        plot.enable_item_cache(self.axis)
        plot.enable_item_cache(self.axis.label)
        self.hide()

    def show_beside_plot(
        self, plot_rect: QRectF, colors: list[QColor], ticks: dict[float, float]
    ) -> None:
        """Show the bar to the right of `plot_rect`, with `colors` from bottom to top.

        `ticks` maps a position from 0 to 1 to the value displayed there.
        """
        self.show()
        self.axis.setWidth(TICK_LABEL_WIDTH_PX)  # a hidden axis has zero width
        self.setColorMap(pg.ColorMap(np.linspace(0, 1, len(colors)), colors))
        self.axis.setPen(get_pen(with_opacity(get_theme().text, 0)))
        self.axis.setTextPen(get_theme().muted_text)
        self.axis.setTicks(
            [[(position, _format_tick_label(value)) for position, value in ticks.items()]]
        )
        self.setGeometry(
            QRectF(
                plot_rect.right() + BAR_SPACING_PX,
                plot_rect.top(),
                BAR_WIDTH_PX + TICK_LABEL_WIDTH_PX,
                plot_rect.height(),
            )
        )
        self.layout.activate()


def _format_tick_label(value: float) -> str:
    """Format `value` with two digits, or with one if two would overlap the axis label."""
    text = format_number(value, 2)
    return (
        text
        if measure_text_width(text) < TICK_LABEL_WIDTH_PX - AXIS_LABEL_SIZE_PX - 3
        else format_number(value, 1)
    )
