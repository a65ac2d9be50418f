"""A private workspace for rendering, stepped explicitly instead of by the playback timer."""

import math
from collections.abc import Callable, Iterator
from copy import replace

import shiboken6
from PySide6.QtCore import QCoreApplication, QEvent, QObject, QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.coroutines import ExportCoroutine, wait_until
from lossexplorer.ui.export.figure import FigureWidget, show_offscreen
from lossexplorer.ui.export.figure_layout import STANDALONE_VIEW_NAMES
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.state.task_runner import close_task_runners, has_busy_task_runner
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.formula import FormulaWidget
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, apply_stylesheet, override_theme

# The entire window, including its controls. Available only for GIF export.
WINDOW_VIEW = "window"
MIN_WINDOW_SIZE = QSize(1200, 660)
TRAINING_BATCH_STEPS = 1000
type WindowFactory = Callable[[Scene, ViewOptions], tuple[QWidget, Workspace]]


class OffscreenSession:
    def __init__(
        self,
        scene: Scene,
        options: ViewOptions,
        view_name: str,
        figure_options: FigureOptions,
        window_factory: WindowFactory | None = None,
    ) -> None:
        if (
            view_name in ("compare", STANDALONE_VIEW_NAMES["compare"])
            and not options.compared_losses
        ):
            options = replace(options, compared_losses=tuple(CLASSIC_LOSSES))
        self._figure_options = figure_options
        self.figures: list[FigureWidget] = []
        self._window: QWidget | None = None
        if view_name == WINDOW_VIEW and window_factory:
            curves = (
                options.plotted_losses if figure_options.curves is None else figure_options.curves
            )
            options = replace(options, is_playing=True, plotted_losses=curves)
            self._window, self.workspace = window_factory(scene, options)
            apply_stylesheet(self._window, figure_options.theme)
            self._resize_window(self._window)
        else:
            self.workspace = Workspace(scene, options)
        self.playback = self.workspace.playback
        self.playback.timer.blockSignals(True)

    def wait_until_idle(self) -> Iterator[None]:
        """Yield until every run has its reference solution and every plot has its data."""
        yield from wait_until(self._poll_idle)

    def train_to_end(self) -> Iterator[None]:
        """Train to the end, recording every step on the timeline."""
        yield from self.wait_until_idle()
        while not self.playback.is_at_end:
            self.playback.advance_steps(TRAINING_BATCH_STEPS)
            yield
            yield from self.wait_until_idle()

    def add_figure(
        self, view_name: str, figure_options: FigureOptions, *, is_static: bool = True
    ) -> ExportCoroutine[FigureWidget]:
        figure = FigureWidget(view_name, self.workspace, figure_options, is_static=is_static)
        self.figures.append(figure)
        yield from figure.build_incrementally()
        yield from self.wait_until_idle()
        return figure

    def lay_out_window(self) -> Iterator[None]:
        assert self._window
        yield
        show_offscreen(self._window)
        for formula in filter(QWidget.isVisible, self._window.findChildren(FormulaWidget)):
            formula.typeset_before_paint()
        # Let the driver process the layout events.
        yield

    def render_image(self) -> ExportCoroutine[QImage]:
        if self._window is None:
            return (yield from self.figures[0].render_image(1))
        _flush_layout_requests(self._window)
        # Qt renders controls correctly only at an integer pixel ratio.
        pixel_ratio = math.ceil(self._scale)
        image = QImage(self._window.size() * pixel_ratio, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(pixel_ratio)
        with override_theme(self._figure_options.theme):
            self._window.render(image)
        return image.scaled(
            self.output_size,
            Qt.AspectRatioMode.IgnoreAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )

    def close(self) -> None:
        """Cancel running tasks, wait for them to stop, and delete the Qt objects."""
        close_task_runners(*self._get_task_owners())
        for owner in self._get_task_owners():
            shiboken6.delete(owner)

    def _resize_window(self, window: QWidget) -> None:
        size = self.output_size = (
            QSize(*self._figure_options.size) if self._figure_options.size else window.size()
        )
        text_size = self._figure_options.text_size
        min_size = MIN_WINDOW_SIZE
        requested_scale = (
            text_size / NORMAL_FONT_PX if text_size else max(size.height() / window.height(), 1)
        )
        self._scale = min(
            requested_scale, size.width() / min_size.width(), size.height() / min_size.height()
        )
        window.resize(size / self._scale)

    def _poll_idle(self) -> bool:
        if self.playback.run_manager.needs_solve:
            self.playback.advance_steps()
        return (
            not has_busy_task_runner(*self._get_task_owners())
            and not self.playback.run_manager.needs_solve
        )

    def _get_task_owners(self) -> list[QObject]:
        return [*self.figures, self._window or self.workspace]


def _flush_layout_requests(window: QWidget) -> None:
    """Process all pending layout requests in `window`.

    The event loop would propagate a size change by only one ancestor per iteration.
    """
    for widget in reversed([window, *window.findChildren(QWidget)]):  # children first
        QCoreApplication.sendPostedEvents(widget, QEvent.Type.LayoutRequest)
