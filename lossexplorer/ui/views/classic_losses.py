"""An export-only figure of the six classic margin losses, with a legend."""

from typing import override

import pyqtgraph as pg
from PySide6.QtCore import QMarginsF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem

from lossexplorer.core.losses import CLASSIC_LOSSES, find_loss
from lossexplorer.ui.plotting.loss_curves import draw_misclassified_region, sample_loss_curve
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ViewSpec
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, get_font, get_theme

# Dash patterns distinguish the curves in grayscale, and where several overlap at 0.
DASH_PATTERNS: frozendict[str, tuple[float, ...]] = frozendict(
    {"perceptron": (1.0, 1.0), "hinge": (4.0, 2.0), "square": (6.0, 1.5, 1.0, 1.5)}
)


class ClassicLossesPlot(PlotView):
    plot_margins = QMarginsF(52, 10, 16, LABELED_AXIS_HEIGHT_PX + 2)
    grid_sides = ("left", "bottom")

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        default_range = ViewRange(-3, 3, -0.2, 4.5)
        super().__init__(workspace, for_export, "losses", "The six classic losses", default_range)
        self._legend = pg.LegendItem(verSpacing=-3)
        self._legend.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIgnoresTransformations, False)
        self._legend.setParentItem(self.view_box)
        self._legend.setZValue(2)
        self.set_axis_label("bottom", "margin  m = y · s")
        self.set_axis_label("left", "loss  L(m)")

    @override
    def draw_background_layer(self, painter: QPainter) -> None:
        draw_misclassified_region(painter, self.view_transform)

    @override
    def update_items(self) -> None:
        theme = get_theme()
        uses_bits = self.options.uses_bits
        if not self.update_cache_key("curves", uses_bits):
            return
        self._legend.clear()
        self._legend.setBrush(theme.window)
        self._legend.setLabelTextColor(theme.text)
        loss_names = CLASSIC_LOSSES if self.curves_override is None else self.curves_override
        pens = {
            loss: get_pen(theme.get_loss_color(loss), 2.5, DASH_PATTERNS.get(loss.name, ()))
            for loss in map(find_loss, loss_names)
        }
        curves = self.set_curves(
            [
                (*sample_loss_curve(loss, self.view_transform, in_bits=uses_bits), pen)
                for loss, pen in pens.items()
            ]
        )
        for loss, curve in zip(pens, curves, strict=False):
            unit_suffix = " (bits)" if uses_bits and loss.is_in_nats else ""
            self._legend.addItem(curve, loss.title + unit_suffix)
            label = self._legend.getLabel(curve)
            label.item.setFont(get_font(NORMAL_FONT_PX))
            label.setText(label.text, size=f"{NORMAL_FONT_PX}px")
        self._legend.layout.activate()
        max_x_fraction = 1 - (self._legend.width() + 4) / self.view_transform.pixel_rect.width()
        self._legend.anchor((0, 0), (max(min(0.62, max_x_fraction), 0), 0.02))


VIEW = ViewSpec(
    "losses",
    "Losses",
    "Margin-based losses",
    "",
    ClassicLossesPlot,
    minimum_size=(500, 280),
    has_tab=False,
)
