"""Handlers for the export commands. The exporters are imported on first use."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from copy import replace
from functools import partial
from pathlib import Path
from typing import Any

import shiboken6
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QWidget

from lossexplorer.experiment.scene import Scene
from lossexplorer.io.export_file import write_export
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import VIEWS
from lossexplorer.ui.views.margins.curve_selection import get_visible_curve_names
from lossexplorer.ui.widgets.dialogs import (
    prompt_for_file,
    save_with_overwrite_prompt,
    show_message,
)
from lossexplorer.ui.widgets.theme import get_theme
from lossexplorer.ui.widgets.toast import show_toast
lazy from lossexplorer.io.codegen.numpy_script import generate_python_script
lazy from lossexplorer.io.csv_export import generate_points_csv
lazy from lossexplorer.ui.export.animation import record_animation
lazy from lossexplorer.ui.export.coroutines import ExportCoroutine
lazy from lossexplorer.ui.export.export_dialog import PREVIEW_SIZE, ExportDialog, ExportRequest
lazy from lossexplorer.ui.export.figure import FIGURE_TITLES
lazy from lossexplorer.ui.export.figure_layout import STANDALONE_VIEW_NAMES
lazy from lossexplorer.ui.export.figure_options import FigureOptions
lazy from lossexplorer.ui.export.formats import FIGURE_ENCODERS
lazy from lossexplorer.ui.export.handout import render_handout
lazy from lossexplorer.ui.export.live_figure import (
    render_current_frame,
    render_preview,
    suspend_playback,
)
lazy from lossexplorer.ui.export.offscreen_session import WINDOW_VIEW, WindowFactory
lazy from lossexplorer.ui.export.runner import ExportRunner
lazy from lossexplorer.ui.export.web_page import render_lesson_page, render_scene_page

RENDERING_CAPTION = "Drawing the figure."


class ExportController(QObject):
    def __init__(
        self, window: QWidget, workspace: Workspace, window_factory: WindowFactory
    ) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._window_factory = window_factory
        self._output_directory = Path()
        self._save_runner = LatestTaskRunner(self, queue_all=True)
        self._script_runner = LatestTaskRunner(self)
        # Renders the displayed frame. Only one such render runs at a time.
        self._render_runner: ExportRunner | None = None
        self._last_request: ExportRequest | None = None

    def export_figure(self) -> None:

        export_actions: dict[str, Callable[[ExportRequest], None]] = {
            f"Save {suffix[1:].upper()}…": partial(self._save_figure_as, suffix)
            for suffix in FIGURE_ENCODERS
        }
        self._open_export_dialog(
            "Export a figure",
            self._get_exportable_views(),
            {**export_actions, "Copy": self._copy_to_clipboard},
        )

    def copy_figure(self) -> None:
        self._copy_to_clipboard(self._make_default_request())

    def export_animation(self) -> None:

        if self._check_trainable(self._workspace.document.scene, "There is no training to record."):
            views = {
                **self._get_exportable_views(),
                WINDOW_VIEW: "The whole window, with its controls",
            }
            del views["losses"]
            export_actions = {
                "Save GIF…": partial(self._save_animation_as, ".gif"),
                "Save PDF, one page per frame…": partial(self._save_animation_as, ".pdf"),
            }
            self._open_export_dialog(
                "Export the training run", views, export_actions, is_animation=True
            )

    def export_handout(self, lesson: Lesson) -> None:

        self._prompt_and_export("handout.pdf", "Creating the handout", render_handout(lesson))

    def export_web_page(self, lesson: Lesson | None) -> None:
        """Export `lesson` as a web page, or the current scene if `lesson` is None."""

        scene = self._workspace.document.scene
        options = self._workspace.options
        coroutine = render_lesson_page(lesson) if lesson else render_scene_page(scene, options)
        self._prompt_and_export(
            "lesson.html" if lesson else "run.html", "Creating the web page", coroutine
        )

    def export_points(self) -> None:

        frame = self._workspace.playback.frame
        self._prompt_save_path(
            "points.csv", lambda path: self._save_file(path, generate_points_csv(frame))
        )

    def copy_python_script(self) -> None:

        frame = self._workspace.playback.frame
        if not self._check_trainable(frame.scene, "There is no fit to copy."):
            return
        # Generating the script replays the run to verify it.
        workload = Workload.from_scene("script", frame.scene).as_unpredictable()
        self._script_runner.submit(
            partial(generate_python_script, frame), self._on_script_generated, workload
        )

    def _on_script_generated(self, script: str) -> None:
        QGuiApplication.clipboard().setText(script)
        show_toast(self._window, "Python script copied")

    def _check_trainable(self, scene: Scene, error_message: str) -> bool:
        """Return whether `scene` is trainable, and show `error_message` if it is not."""
        if not (is_trainable := scene.is_trainable):
            show_message(self._window, error_message, "Add points of two classes first.")
        return is_trainable

    def _get_exportable_views(self) -> dict[str, str]:

        unavailable_names = [
            name for name, view_spec in VIEWS.items() if not view_spec.is_available(self._workspace)
        ]
        unavailable_names += [
            STANDALONE_VIEW_NAMES[name]
            for name in unavailable_names
            if name in STANDALONE_VIEW_NAMES
        ]
        return {
            name: title for name, title in FIGURE_TITLES.items() if name not in unavailable_names
        }

    def _make_default_request(self) -> ExportRequest:

        return ExportRequest("all", FigureOptions(theme=get_theme()))

    def _open_export_dialog(
        self,
        title: str,
        views: dict[str, str],
        export_actions: Mapping[str, Callable[[ExportRequest], None]],
        *,
        is_animation: bool = False,
    ) -> None:
        """Open the dialog, and suspend playback so that the export matches the preview."""

        self._cancel_render()
        curves = get_visible_curve_names(self._workspace.options)
        dialog = ExportDialog(
            self._window,
            title,
            views,
            export_actions,
            self._last_request or self._make_default_request(),
            curves,
            is_animation=is_animation,
        )
        cleanup_stack = ExitStack()
        cleanup_stack.enter_context(suspend_playback(self._workspace.playback))
        cleanup_stack.callback(self._cancel_render)
        dialog.finished.connect(lambda _: cleanup_stack.close())
        dialog.accepted.connect(lambda: setattr(self, "_last_request", dialog.request))
        dialog.request_changed.connect(partial(self._update_preview, dialog))
        self._workspace.closed.connect(dialog.reject)
        dialog.open()
        self._update_preview(dialog)

    def _update_preview(self, dialog: ExportDialog) -> None:

        if dialog.isVisible():
            max_size = PREVIEW_SIZE * dialog.devicePixelRatioF()
            coroutine = render_preview(
                max_size, self._window, self._workspace, dialog.request, self._window_factory
            )
            self._start_render(coroutine, lambda preview: dialog.show_preview(*preview))

    def _start_export(
        self, coroutine: ExportCoroutine[Any], on_result: Callable[[Any], object], caption: str
    ) -> ExportRunner:

        runner = ExportRunner(self._window, coroutine, on_result, caption)
        self._workspace.closed.connect(runner.cancel_export)
        return runner

    def _start_render(
        self, coroutine: ExportCoroutine[Any], on_result: Callable[[Any], object], caption: str = ""
    ) -> None:
        self._cancel_render()
        self._render_runner = self._start_export(coroutine, on_result, caption)

    def _cancel_render(self) -> None:
        if self._render_runner and shiboken6.isValid(self._render_runner):
            self._render_runner.cancel_export()

    def _copy_to_clipboard(self, request: ExportRequest) -> None:

        def copy_image(image: QImage) -> None:
            QGuiApplication.clipboard().setImage(image)
            show_toast(self._window, "Figure copied")

        coroutine = render_current_frame(
            self._window, self._workspace, request, lambda figure: figure.render_image()
        )
        self._start_render(coroutine, copy_image, RENDERING_CAPTION)

    def _save_figure_as(self, suffix: str, request: ExportRequest) -> None:

        # The figure is rendered first, because training continues behind the file dialog.
        def prompt_and_save(data: bytes) -> None:
            file_name = "figure" if request.view_name == "all" else request.view_name
            self._prompt_save_path(file_name + suffix, lambda path: self._save_file(path, [data]))

        coroutine = render_current_frame(
            self._window, self._workspace, request, FIGURE_ENCODERS[suffix]
        )
        self._start_render(coroutine, prompt_and_save, RENDERING_CAPTION)

    def _save_animation_as(self, suffix: str, request: ExportRequest) -> None:

        view_name, figure_options = request
        workspace = self._workspace
        figure_options = (
            replace(figure_options, title=None) if view_name == WINDOW_VIEW else figure_options
        )
        scene = workspace.document.scene
        options = workspace.options
        coroutine = record_animation(
            scene, options, view_name, suffix, figure_options, self._window_factory
        )
        self._prompt_and_export("training" + suffix, "Recording the training run", coroutine)

    def _prompt_and_export(
        self, file_name: str, progress_text: str, coroutine: ExportCoroutine[bytes]
    ) -> None:
        def start_export(path: Path) -> None:
            caption = f"{progress_text}. You can keep working."
            self._start_export(coroutine, lambda data: self._save_file(path, [data]), caption)

        self._prompt_save_path(file_name, start_export)

    def _prompt_save_path(self, file_name: str, save: Callable[[Path], None]) -> None:
        extension = Path(file_name).suffix[1:]

        def on_path_selected(path: Path) -> None:
            self._output_directory = path.parent
            save(path)

        filters = f"{extension.upper()} files (*.{extension})"
        prompt_for_file(
            self._window,
            f"Save as {extension.upper()}",
            filters,
            on_path_selected,
            self._output_directory / file_name,
        )

    def _save_file(self, path: Path, chunks: Iterable[bytes]) -> None:
        save_with_overwrite_prompt(
            self._window,
            self._save_runner,
            partial(write_export, path, chunks),
            lambda _: show_toast(self._window, f"Saved {path.name}"),
            partial(self._prompt_save_path, path.name, partial(self._save_file, chunks=chunks)),
        )
