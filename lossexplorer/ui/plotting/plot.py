"""A themed pyqtgraph PlotWidget that supports magnification and export."""

import html
from collections.abc import Callable, Sequence
from typing import Any, override

import pyqtgraph as pg
import shiboken6
from PySide6.QtCore import QEvent, QMarginsF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSinglePointEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene, QGraphicsView

from lossexplorer.core.cancellation import pause_workers
from lossexplorer.ui.plotting.items import CurveItem, CurveSpec, PainterItem, PlotAxis, export_item
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.view_transform import ViewRange, ViewTransform
from lossexplorer.ui.widgets.drawing import elide_text, get_pen, measure_text_width, with_opacity
from lossexplorer.ui.widgets.theme import get_font, get_theme

MAX_ZOOM = 1000.0
ZOOM_FACTOR_PER_WHEEL_STEP = 0.85
WHEEL_STEP_ANGLE = 120  # in eighths of a degree
# Time allowed to construct and first paint a plot, which takes twice as long while workers run.
BUILD_TIMEOUT_SECONDS = 0.04
FOOTER_HEIGHT_PX = 22  # the strip that holds a card's buttons
LABELED_AXIS_HEIGHT_PX = 42  # for the bottom axis's tick labels and axis label
AXIS_LABEL_SIZE_PX = 16  # added to an axis that has a label
# Z values, back to front. The ViewBox, with the curves, is between GRID_Z and MARKER_Z.
BACKGROUND_Z = -300
GRID_Z = -200
MARKER_Z = 10


class ThemedPlot(pg.PlotWidget):
    """Base class of plots. A subclass adds its items once and updates them in `update_items`.

    Subclasses handle the mouse, because pyqtgraph treats a click with slight movement as a drag.
    """

    plot_margins = QMarginsF(34, 8, 10, LABELED_AXIS_HEIGHT_PX)
    axis_sides: tuple[str, ...] = ("left", "bottom")
    grid_sides: tuple[str, ...] = ()  # the axes that draw grid lines
    is_zoomable = False
    # Whether the axes and curves rarely change, so that Qt can cache them with the background.
    has_static_chart = False

    def __init__(
        self, name: str, description: str, default_range: ViewRange, for_export: bool
    ) -> None:
        """Create the plot. With `for_export`, it has no pixel caches and no mouse affordances."""
        pause_workers(BUILD_TIMEOUT_SECONDS)
        self.for_export = for_export
        self.default_range = default_range
        self.magnification = 1.0
        self.view_transform = ViewTransform(default_range, QRectF(0, 0, 100, 100))
        self._cache_keys: dict[str, object] = {}
        self._axis_labels: dict[str, str] = {}
        self._painter_items: list[PainterItem] = []
        self._curve_items: list[CurveItem] = []
        self._footer_button_widths = (0, 0)  # left and right, in pixels
        self.exposed_rect = QRect(0, 0, 1, 1)  # the area of the current paint event
        super().__init__(
            axisItems={side: PlotAxis(side) for side in self.axis_sides}, enableMenu=False
        )
        self.setObjectName(name)
        self.setAccessibleName(description)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(160, 90)
        self.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
        # Items change during a paint, which would otherwise schedule another paint.
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.NoViewportUpdate)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)  # it has few items
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setMouseTracking(True)
        self.view_box = self.plotItem.getViewBox()
        self.plotItem.hideButtons()
        self.adopt_item_menu(self.plotItem)
        for side in ("left", "bottom", "right"):
            self.plotItem.showAxis(side, side in self.axis_sides)
        for container in (self.plotItem, self.view_box, self.view_box.childGroup):
            container.setFlag(QGraphicsItem.GraphicsItemFlag.ItemHasNoContents)
        self.view_box.setOpacity(0)  # Qt skips it until a curve is added
        for side in self.axis_sides:
            axis = self.enable_item_cache(self.get_axis(side))
            self.enable_item_cache(axis.label).setFont(get_font())
            axis.setTickFont(get_font())
            axis.setGrid(255 if side in self.grid_sides else False)
            axis.setFlag(QGraphicsItem.GraphicsItemFlag.ItemNegativeZStacksBehindParent, False)
            axis.setZValue(GRID_Z)
        self.set_view_range(default_range)
        self.has_static_chart &= not for_export
        self.plotItem.setOpacity(not self.has_static_chart)

    def adopt_item_menu(self, item: pg.PlotItem) -> None:
        """Delete the menu that pyqtgraph always builds for `item` when this plot is destroyed.

        Making the menu a child widget would slow down styling.
        """
        self.destroyed.connect(lambda _=None, menu=item.ctrlMenu: shiboken6.delete(menu))

    def get_axis(self, side: str) -> Any:
        return self.plotItem.getAxis(side)

    def enable_item_cache[Item](self, item: Item) -> Item:
        """Cache the pixels of `item`, except in an export, where that would rasterize it."""
        if not self.for_export and isinstance(item, QGraphicsItem):
            item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        return item

    def add_painter_item(
        self, draw: Callable[[QPainter], None], z_value: int = MARKER_Z
    ) -> PainterItem:
        item = PainterItem(draw)
        self._painter_items.append(item)
        self.scene().addItem(item)
        item.setZValue(z_value)
        item.setRect(self.logical_rect)
        return item

    def add_curve(self) -> CurveItem:
        curve = CurveItem()
        curve.setParentItem(self.view_box)
        curve.setZValue(1)
        self.view_box.setOpacity(1)
        return curve

    def set_curves(
        self, curve_specs: Sequence[CurveSpec], *, segmented: bool = False
    ) -> list[CurveItem]:
        """Display exactly `curve_specs`, with the last on top.

        Use `segmented` for long, jagged curves, which Qt is slow to stroke as one path.
        """
        self._curve_items += [self.add_curve() for _ in curve_specs[len(self._curve_items) :]]
        for curve in self._curve_items[len(curve_specs) :]:
            curve.hide()
        for curve, curve_spec in zip(self._curve_items, curve_specs, strict=False):
            curve.setSegmentedLineMode("on" if segmented else "auto")
            curve.set_points(self.view_transform, *curve_spec)
        if self.has_static_chart:
            self.resetCachedContent()
        return self._curve_items

    def set_axis_label(self, side: str, label: str) -> None:
        if self._axis_labels.get(side) != label:
            self._axis_labels[side] = label
            self.update_layout()

    def set_export_axis_label(self, side: str, label: str) -> None:
        """Label an axis in exports only. On screen, a caption names it to save space."""
        if self.for_export:
            extra_margins = {
                "left": (AXIS_LABEL_SIZE_PX, 0, 0, 0),
                "right": (0, 0, AXIS_LABEL_SIZE_PX, 0),
                "bottom": (0, 0, 0, AXIS_LABEL_SIZE_PX + 4),
            }
            self.plot_margins = self.plot_margins + QMarginsF(*extra_margins[side])
            self.set_axis_label(side, label)

    def get_placed_labels(self) -> list[PlacedLabel]:
        """Return the labels of the last paint. Subclasses add theirs to the axis labels."""
        labels = []
        for side, text in self._axis_labels.items():
            if text:
                axis = self.get_axis(side)
                inset = axis.label.document().documentMargin()
                rect = axis.label.sceneBoundingRect().adjusted(inset, inset, -inset, -inset)
                labels.append(PlacedLabel(text, rect, axis.labelText != html.escape(text)))
        return labels

    def update_cache_key(self, layer_name: str, *key: object) -> bool:
        """Store `key` for `layer_name`, and return whether it, the view or the theme changed."""
        key = (*key, self.view_transform, get_theme())
        is_new = self._cache_keys.get(layer_name) != key
        self._cache_keys[layer_name] = key
        return is_new

    def update_items(self) -> None:
        """Update the items. This runs before each paint, so check `update_cache_key` first."""

    def draw_background_layer(self, painter: QPainter) -> None:
        """Draw behind all items. Qt caches the result until `resetCachedContent`."""

    def request_repaint(self) -> None:
        self.viewport().update()

    def get_animated_rect(self) -> QRectF:
        """Return the area that training repaints. It omits the footer, which paints slowly."""
        return self.logical_rect.adjusted(0, 0, 0, -FOOTER_HEIGHT_PX)

    def repaint_animated_rect(self) -> None:
        self.viewport().update(self.transform().mapRect(self.get_animated_rect()).toAlignedRect())

    @property
    def logical_rect(self) -> QRectF:
        return QRectF(0, 0, self.width() / self.magnification, self.height() / self.magnification)

    def get_mouse_position(self, event: QSinglePointEvent) -> QPointF:
        return event.position() / self.magnification

    def set_magnification(self, magnification: float) -> None:
        """Scale text, lines, points and mouse hit radii by `magnification`."""
        if magnification != self.magnification:
            self.magnification = magnification
            self.update_layout()

    def set_footer_button_widths(self, left: int, right: int) -> None:
        """Set the widths of the buttons at each end of the footer, which the axis label avoids."""
        if (left, right) != self._footer_button_widths:
            self._footer_button_widths = (left, right)
            self.update_layout()

    def update_layout(self) -> None:
        extent = self.logical_rect
        self.setTransform(QTransform.fromScale(self.magnification, self.magnification))
        self.setSceneRect(extent)
        plot_rect = extent.marginsRemoved(self.plot_margins)
        self._elide_axis_labels(plot_rect)
        self._apply_plot_margins(plot_rect)
        self.plotItem.setGeometry(extent)
        self.plotItem.layout.activate()
        for item in self._painter_items:
            item.setRect(extent)
        for axis in map(self.get_axis, self.axis_sides):
            axis.magnification = self.magnification
            axis.update_bounds()
        self._update_view_transform()

    def _elide_axis_labels(self, plot_rect: QRectF) -> None:
        for side, text in self._axis_labels.items():
            available_width = max(plot_rect.width() if side == "bottom" else plot_rect.height(), 20)
            label_html = html.escape(elide_text(text, available_width))
            if label_html != self.get_axis(side).labelText:
                self.get_axis(side).setLabel(label_html)
                self.get_axis(side).resizeEvent()  # pyqtgraph centers the label here

    def _overlaps_footer_buttons(self, label: str, center_x: float) -> bool:
        """Return whether `label`, centered at `center_x`, extends over a footer button."""
        if not label:
            return False
        left, right = (width / self.magnification for width in self._footer_button_widths)
        available_width = min(center_x - left, self.logical_rect.width() - right - center_x)
        return available_width < measure_text_width(label) / 2

    def _apply_plot_margins(self, plot_rect: QRectF) -> None:
        """Divide `plot_margins` between the axes and the layout's contents margins."""
        margins = self.plot_margins
        bottom_label = self._axis_labels.get("bottom", "")
        overlaps_buttons = self._overlaps_footer_buttons(bottom_label, plot_rect.center().x())
        sizes = {
            "left": margins.left(),
            "right": margins.right(),
            "bottom": LABELED_AXIS_HEIGHT_PX - 4 if bottom_label else 22,
        }
        axis_sizes = {side: sizes[side] if side in self.axis_sides else 0 for side in sizes}
        for side in self.axis_sides:
            axis = self.get_axis(side)
            (axis.setHeight if side == "bottom" else axis.setWidth)(axis_sizes[side])
        bottom_margin = max(
            margins.bottom() - axis_sizes["bottom"], FOOTER_HEIGHT_PX if overlaps_buttons else 0
        )
        self.plotItem.layout.setContentsMargins(
            margins.left() - axis_sizes["left"],
            margins.top(),
            margins.right() - axis_sizes["right"],
            bottom_margin,
        )

    def set_default_range(self, view_range: ViewRange) -> bool:
        """Set the default range. If it changed, also display it and return True."""
        is_new = view_range != self.default_range
        if is_new:
            self.default_range = view_range
            self.set_view_range(view_range)
        return is_new

    def set_view_range(self, view_range: ViewRange) -> None:
        self.view_box.setRange(xRange=view_range[:2], yRange=view_range[2:], padding=0)
        self._update_view_transform()

    def zoom_view(self, factor: float, anchor: QPointF) -> None:
        left, right = self.view_box.targetRange()[0]
        default_width = self.default_range.right - self.default_range.left
        if 1 / MAX_ZOOM < factor * (right - left) / default_width < MAX_ZOOM:
            self.view_box.scaleBy(
                (factor, factor), QPointF(*self.view_transform.map_to_data(anchor))
            )
            self._update_view_transform()

    def pan_view(self, offset: QPointF) -> None:
        self.view_box.translateBy(
            x=-offset.x() / self.view_transform.x_scale, y=-offset.y() / self.view_transform.y_scale
        )
        self._update_view_transform()

    def render_for_export(self, painter: QPainter) -> None:
        self._prepare_paint()
        self._paint_background_layer(painter)
        self.scene().prepareForPaint()
        selection_mode = Qt.ItemSelectionMode.IntersectsItemBoundingRect
        for item in self.scene().items(
            self.logical_rect, selection_mode, Qt.SortOrder.AscendingOrder
        ):
            export_item(painter, item, self.logical_rect)

    def _paint_background_layer(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.save()
        self.draw_background_layer(painter)
        painter.restore()

    def _update_view_transform(self) -> None:
        (left, right), (bottom, top) = self.view_box.viewRange()
        pixel_rect = self.view_box.geometry()
        pixel_rect.setSize(pixel_rect.size().expandedTo(QRectF(0, 0, 20, 20).size()))
        view_range = ViewRange(left, right, bottom, top)
        if (
            view_range != self.view_transform.view_range
            or pixel_rect != self.view_transform.pixel_rect
        ):
            self.view_transform = ViewTransform(view_range, pixel_rect)
        self.resetCachedContent()
        self.request_repaint()

    def _prepare_paint(self) -> None:
        theme = get_theme()
        if self._cache_keys.get("theme") is not theme:
            self._cache_keys["theme"] = theme
            self.resetCachedContent()
            for axis in map(self.get_axis, self.axis_sides):
                axis.setPen(get_pen(with_opacity(theme.text, 0)))
                axis.setTickPen(get_pen(theme.text))
                axis.setStyle(tickAlpha=17)
                axis.setTextPen(theme.muted_text)
        self.update_items()

    @override
    def drawBackground(self, painter: QPainter, exposed_rect: QRectF) -> None:
        painter.fillRect(exposed_rect.adjusted(-1, -1, 1, 1), get_theme().card)
        self._paint_background_layer(painter)
        if self.has_static_chart:
            self._set_chart_only(is_chart_only=True)
            self.scene().render(painter, self.logical_rect, self.logical_rect)
            self._set_chart_only(is_chart_only=False)

    def _set_chart_only(self, *, is_chart_only: bool) -> None:
        self.plotItem.setOpacity(is_chart_only)
        for item in self._painter_items:
            item.setOpacity(not is_chart_only or bool(item.parentItem()))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        self._prepare_paint()
        self.exposed_rect = event.rect()
        # PlotWidget.paintEvent first prepares the scene, which a static chart does not need.
        (QGraphicsView if self.has_static_chart else pg.PlotWidget).paintEvent(self, event)

    @override
    def resizeEvent(self, event: QResizeEvent | None) -> None:
        if event:  # pyqtgraph calls this with None, before there is anything to lay out
            self.update_layout()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.setAccepted(self.is_zoomable)
        if self.is_zoomable and event.angleDelta().y():
            self.zoom_view(
                ZOOM_FACTOR_PER_WHEEL_STEP ** (event.angleDelta().y() / WHEEL_STEP_ANGLE),
                self.view_transform.clamp_position(self.get_mouse_position(event)),
            )

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        event.ignore()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None: ...

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None: ...

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None: ...

    @override
    def leaveEvent(self, event: QEvent) -> None: ...
