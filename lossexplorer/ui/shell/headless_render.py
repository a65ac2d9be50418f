"""Render figures, animations, handouts and web pages without a display."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.filesystem import write_file
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.export.coroutines import ExportCoroutine, run_to_completion
from lossexplorer.ui.export.figure import FIGURE_TITLES, FigureWidget
from lossexplorer.ui.export.figure_options import DEFAULT_FIGURE_OPTIONS, FigureOptions
from lossexplorer.ui.export.formats import FIGURE_ENCODERS, encode_figure
from lossexplorer.ui.export.offscreen_session import WINDOW_VIEW, OffscreenSession
from lossexplorer.ui.shell.app import get_or_create_application
lazy from lossexplorer.ui.export.animation import record_animation
lazy from lossexplorer.ui.export.handout import render_handout
lazy from lossexplorer.ui.export.web_page import render_lesson_page, render_scene_page
lazy from lossexplorer.ui.shell.main_window import create_offscreen_window

RENDERABLE_VIEWS = (*FIGURE_TITLES, WINDOW_VIEW)
# The other views draw only the final state of training.
VIEWS_WITH_HISTORY = ("all", "shown", "training", "landscape")
ANIMATION_SUFFIXES = (".gif", ".pdf")
OUTPUT_SUFFIXES = (*FIGURE_ENCODERS, ".gif", ".html")


def render_figure(
    scene: Scene,
    options: ViewOptions,
    view: str = "all",
    suffix: str = ".png",
    figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS,
    on_warning: Callable[[str], object] = lambda _: None,
) -> bytes:
    """Render `view` at the end of training, or at the current step if playback is paused.

    `on_warning` receives a message if the text size had to be reduced.
    """
    _validate_view_and_suffix(view, suffix, tuple(FIGURE_ENCODERS))
    if view == WINDOW_VIEW:
        raise InputError(
            f"The window view is for a .gif, got the suffix {suffix!r}. "
            "For a still image, use the view all."
        )
    get_or_create_application()
    with closing(OffscreenSession(scene, options, view, figure_options)) as session:
        if view != "losses":
            run_to_completion(_train_for_view(session, view))
        with FigureWidget(view, session.workspace, figure_options) as figure:
            if figure.build_blocking().text_size_warning:
                on_warning(figure.text_size_warning)
            return encode_figure(figure, suffix)


def render_animation(
    scene: Scene,
    options: ViewOptions,
    view: str = "all",
    suffix: str = ".gif",
    figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS,
    on_warning: Callable[[str], object] = lambda _: None,
) -> bytes:
    """Render the run as a GIF, or as a PDF with one page per frame."""
    _validate_view_and_suffix(view, suffix, ANIMATION_SUFFIXES)
    get_or_create_application()
    return run_to_completion(
        record_animation(
            scene, options, view, suffix, figure_options, create_offscreen_window, on_warning
        )
    )


def render_document(
    scene: Scene,
    options: ViewOptions,
    lesson: Lesson | None,
    suffix: str,
    figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS,
) -> bytes:
    """Render `lesson` as a handout if `suffix` is ".pdf", or else as a web page.

    If `lesson` is None, render the web page of `scene`.
    """
    if figure_options.size or figure_options.text_size:
        raise InputError(
            "A handout or a web page sets its own sizes, so size and text_size must be unset. "
            "For one figure, give --view and a .pdf."
        )
    get_or_create_application()
    if lesson is None:
        return run_to_completion(render_scene_page(scene, options, figure_options))
    render_lesson = render_handout if suffix == ".pdf" else render_lesson_page
    return run_to_completion(render_lesson(lesson, figure_options))


def render_to_file(
    scene: Scene,
    options: ViewOptions,
    view: str | None,
    path: Path,
    figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS,
    lesson: Lesson | None = None,
    frames: bool = False,
    on_warning: Callable[[str], object] = lambda _: None,
) -> None:
    """Render to `path`, in the format that its suffix selects.

    If `view` or `frames` is set, `scene` (a lesson's first scene) is rendered instead of `lesson`.
    """
    suffix = path.suffix.lower()
    _validate_view_and_suffix(view or "all", suffix, OUTPUT_SUFFIXES)
    if suffix == ".html" and view:
        raise InputError(
            f"--view must be omitted for a web page, which uses the displayed views, got {view!r}."
        )
    if figure_options.duration_seconds is not None and suffix != ".gif":
        raise InputError(f"--duration requires a .gif file, got the suffix {suffix!r}.")
    if frames or suffix == ".gif":
        contents = render_animation(
            scene, options, view or "all", suffix, figure_options, on_warning
        )
    elif suffix == ".html" or (suffix == ".pdf" and lesson and not view):
        contents = render_document(scene, options, lesson, suffix, figure_options)
    else:
        contents = render_figure(scene, options, view or "all", suffix, figure_options, on_warning)
    write_file(path, [contents])


def _train_for_view(session: OffscreenSession, view: str) -> ExportCoroutine[None]:
    yield from session.wait_until_idle()
    if session.playback.is_playing and view in VIEWS_WITH_HISTORY:
        yield from session.train_to_end()
    elif session.playback.is_playing:
        session.playback.skip_to_end()


def _validate_view_and_suffix(view: str, suffix: str, allowed_suffixes: tuple[str, ...]) -> None:
    if view not in RENDERABLE_VIEWS:
        raise make_unknown_name_error("view", view, RENDERABLE_VIEWS)
    if suffix not in allowed_suffixes:
        raise InputError(
            f"The file name must end in one of {', '.join(allowed_suffixes)}, got {suffix!r}."
        )
