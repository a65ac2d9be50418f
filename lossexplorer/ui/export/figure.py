"""The offscreen widget that renders plots, titles and a legend on one page."""

from collections.abc import Iterator

import shiboken6
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics, QImage, QPainter
from PySide6.QtWidgets import QWidget

from lossexplorer.text.formatting import extract_first_sentence
from lossexplorer.text.status_message import format_status_message
from lossexplorer.ui.export.coroutines import ExportCoroutine
from lossexplorer.ui.export.figure_layout import (
    STANDALONE_VIEW_NAMES,
    VISIBLE_CARDS_VIEW,
    FigureLayout,
)
from lossexplorer.ui.export.figure_options import MAX_FIGURE_SIZE_PX, FigureOptions
from lossexplorer.ui.export.legend import draw_legend
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.state.task_runner import close_task_runners
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import VIEWS
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, NORMAL_FONT_PX, get_font, override_theme

MIN_STATUS_FONT_PX = 8
FIGURE_TITLES = frozendict(
    {
        "all": "The whole view",
        VISIBLE_CARDS_VIEW: "The visible views, as arranged",
        **{
            name: view_spec.figure_title.partition(":")[0]
            for name, view_spec in VIEWS.items()
            if view_spec.figure_title
        },
        STANDALONE_VIEW_NAMES["compare"]: "The loss comparison table",
    }
)


def show_offscreen(widget: QWidget) -> None:
    """Show `widget` offscreen, so that it computes its layout and tracks its workspace."""
    widget.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    widget.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
    widget.show()


def format_figure_status(workspace: Workspace, *, is_playing: bool) -> str:
    frame = workspace.playback.frame
    if not frame.scene.is_trainable:
        return ""
    message = format_status_message(
        frame, workspace.playback.run.reference_solution, is_playing, workspace.options.threshold
    )
    visible_message = (
        extract_first_sentence(message) if workspace.view_state.are_readouts_hidden else message
    )
    return f"Step {frame.state.step:,}. {visible_message}"


class FigureWidget(QWidget):
    """A figure with private plots, independent of the window's size, cursor and theme."""

    def __init__(
        self,
        view_name: str,
        workspace: Workspace,
        figure_options: FigureOptions,
        *,
        is_static: bool = True,
    ) -> None:
        """Compute the layout. `build_incrementally` or `build_blocking` creates the plots."""
        super().__init__()
        self._workspace = workspace
        self._theme = figure_options.theme
        self._is_static = is_static
        self._figure_options = figure_options
        self._layout = FigureLayout(view_name, workspace, figure_options)
        self.page_size = self._layout.size
        self.title = figure_options.title or FIGURE_TITLES[view_name]
        # A PNG has pixel ratio 2, unless its size is explicit or would exceed the maximum.
        longest_side = max(self.page_size.width(), self.page_size.height())
        self.pixel_ratio = 1 if figure_options.size or 2 * longest_side > MAX_FIGURE_SIZE_PX else 2
        self.view_widgets: dict[str, QWidget] = {}
        self._plots: list[PlotView] = []
        self.setUpdatesEnabled(False)

    def __enter__(self) -> FigureWidget:
        return self

    def __exit__(self, *_: object) -> None:
        close_task_runners(self)
        shiboken6.delete(self)

    def build_incrementally(self, *, computes_synchronously: bool = False) -> Iterator[None]:
        """Create one plot per iteration.

        Slow computations run on a worker thread, unless `computes_synchronously` is set.
        """
        for name, rect in self._layout.plot_rects.items():
            self.view_widgets[name] = widget = VIEWS[name].create_widget(self._workspace, True)
            widget.setParent(self)
            widget.setGeometry(rect)
            yield
        self._plots = self.findChildren(PlotView)
        for plot in self._plots:
            plot.computes_synchronously = computes_synchronously
            plot.curves_override = self._figure_options.curves
            plot.has_title = self._layout.has_view_titles
        show_offscreen(self)
        yield

    def build_blocking(self) -> FigureWidget:
        """Create all plots, compute their data synchronously, and return `self`."""
        for _ in self.build_incrementally(computes_synchronously=True):
            pass
        return self

    @property
    def text_size_warning(self) -> str:
        """A warning if the text is smaller than requested, or an empty string."""
        requested_size = self._figure_options.text_size or NORMAL_FONT_PX
        actual_size = NORMAL_FONT_PX * self._layout.scale
        warning = (
            f"The text has size {actual_size:.0f}, the largest that fits this view at this size."
        )
        return warning if actual_size < requested_size - 0.5 else ""

    def copy_zoom_from(self, window: QWidget) -> None:
        for plot in self._plots:
            if plot.is_zoomable and (
                source_plot := window.findChild(ThemedPlot, plot.objectName())
            ):
                plot.view_box.setRange(source_plot.view_box.targetRect(), padding=0)
                plot.update_layout()

    def render_image(self, scale: float | None = None) -> ExportCoroutine[QImage]:
        image = QImage(self.page_size * (scale or self.pixel_ratio), QImage.Format.Format_RGB32)
        image.fill(QColor(self._theme.card))
        image.setDevicePixelRatio(scale or self.pixel_ratio)
        with QPainter(image) as painter:
            yield from self.paint_incrementally(painter)
        return image

    def paint_incrementally(self, painter: QPainter) -> Iterator[None]:
        """Paint one plot per iteration, and then the annotations."""
        painter.fillRect(QRect(QPoint(), self.page_size), QColor(self._theme.card))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for plot in (*filter(ThemedPlot.isVisible, self._plots), None):
            painter.save()
            painter.scale(self._layout.scale, self._layout.scale)
            with override_theme(self._theme):
                if plot:
                    painter.translate(plot.mapTo(self, QPoint()))
                    plot.render_for_export(painter)
                else:
                    self._draw_annotations(painter)
            painter.restore()
            yield

    def _draw_annotations(self, painter: QPainter) -> None:
        layout = self._layout
        if "data" in layout.plot_rects:
            rect = layout.legend_rect
            frame = self._workspace.playback.frame
            draw_legend(painter, frame, rect.x(), rect.y(), rect.width())
        painter.setPen(get_pen(self._theme.text))
        painter.setFont(get_font(LARGE_FONT_PX, bold=True))
        for title in layout.titles:
            painter.drawText(title.rect, title.flags, title.text)
        if not (rect := layout.status_rect).isEmpty():
            text = format_figure_status(self._workspace, is_playing=not self._is_static)
            flags = Qt.TextFlag.TextWordWrap
            for font_size in range(NORMAL_FONT_PX, MIN_STATUS_FONT_PX - 1, -1):
                if (
                    QFontMetrics(get_font(font_size)).boundingRect(rect, flags, text).height()
                    <= rect.height()
                ):
                    break
            painter.setFont(get_font(font_size))
            painter.drawText(rect, flags, text)
