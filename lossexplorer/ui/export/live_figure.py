"""Rendering of a window's displayed frame, at its current zoom."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from lossexplorer.ui.export.coroutines import ExportCoroutine, wait_until
from lossexplorer.ui.export.export_dialog import ExportRequest
from lossexplorer.ui.export.figure import FigureWidget
from lossexplorer.ui.export.offscreen_session import WINDOW_VIEW, OffscreenSession, WindowFactory
from lossexplorer.ui.state.playback import Playback
from lossexplorer.ui.state.task_runner import has_busy_task_runner
from lossexplorer.ui.state.workspace import Workspace

# The preview image, the full size of the figure, and a note for the user.
type Preview = tuple[QImage, QSize, str]


@contextmanager
def suspend_playback(playback: Playback) -> Iterator[None]:
    """Block the playback timer inside the context, so that all plots show the same frame."""
    was_blocked = playback.timer.blockSignals(True)
    try:
        yield
    finally:
        playback.timer.blockSignals(was_blocked)


def render_current_frame[Result](
    window: QWidget,
    workspace: Workspace,
    request: ExportRequest,
    render_figure: Callable[[FigureWidget], ExportCoroutine[Result]],
) -> ExportCoroutine[Result]:
    with (
        suspend_playback(workspace.playback),
        FigureWidget(request.view_name, workspace, request.figure_options) as figure,
    ):
        yield from figure.build_incrementally()
        figure.copy_zoom_from(window)
        yield from wait_until(lambda: not has_busy_task_runner(figure))
        return (yield from render_figure(figure))


def render_preview(
    max_size: QSize,
    window: QWidget,
    workspace: Workspace,
    request: ExportRequest,
    window_factory: WindowFactory,
) -> ExportCoroutine[Preview]:
    def render_scaled(figure: FigureWidget) -> ExportCoroutine[Preview]:
        scale = min(
            max_size.width() / figure.page_size.width(),
            max_size.height() / figure.page_size.height(),
        )
        return (yield from figure.render_image(scale)), figure.page_size, figure.text_size_warning

    if request.view_name != WINDOW_VIEW:
        return (yield from render_current_frame(window, workspace, request, render_scaled))
    scene = workspace.document.scene
    options = workspace.options
    with closing(
        OffscreenSession(scene, options, WINDOW_VIEW, request.figure_options, window_factory)
    ) as session:
        yield from session.lay_out_window()
        yield from session.wait_until_idle()
        image = yield from session.render_image()
    transformation_mode = Qt.TransformationMode.SmoothTransformation
    scaled_image = image.scaled(max_size, Qt.AspectRatioMode.KeepAspectRatio, transformation_mode)
    return scaled_image, image.size(), "The window has no title, and is for a GIF only."
