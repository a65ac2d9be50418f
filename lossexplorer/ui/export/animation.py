"""Export of a training run as a GIF, or as a PDF with one page per frame."""

import math
from collections.abc import Callable
from contextlib import closing
from copy import replace
from functools import partial

from lossexplorer.core.errors import InputError
from lossexplorer.core.optimizers.adaboost import MAX_BOOSTING_ROUNDS
from lossexplorer.core.optimizers.schedule import DEFAULT_WARMUP_STEPS
from lossexplorer.experiment.algorithm import DEFAULT_MAX_STEPS
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.coroutines import ExportCoroutine, run_in_background
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.formats import PdfDocument
from lossexplorer.ui.export.gif import GifEncoder
from lossexplorer.ui.export.offscreen_session import WINDOW_VIEW, OffscreenSession, WindowFactory
from lossexplorer.ui.state.playback import Playback

# Matches the window's default playback speed at 20 images per second.
STEPS_PER_IMAGE = 3
# Later images are `step_count // FRAME_INTERVAL_DIVISOR` steps apart, so long runs stay small.
FRAME_INTERVAL_DIVISOR = 25
# The motion of a typical run at those intervals. A longer duration shortens them in proportion.
BASE_DURATION_SECONDS = 2.6
# A longer duration adds frames only up to this count, because every frame is held in memory.
MAX_DENSE_FRAME_COUNT = 300
DENSITY_REDUCTION_FACTOR = 0.95
# Limits the width and the height, because every frame is held in memory.
MAX_GIF_SIZE_PX = 1920
# The remainder of the progress bar is reserved for writing the file.
CAPTURE_PROGRESS_FRACTION = 0.9


def record_animation(
    scene: Scene,
    options: ViewOptions,
    view_name: str,
    suffix: str,
    figure_options: FigureOptions,
    window_factory: WindowFactory,
    report_warning: Callable[[str], object] = lambda _: None,
) -> ExportCoroutine[bytes]:
    """Record training from the initial parameters, and return the encoded file.

    Training runs on a private copy of `scene`, so concurrent edits do not affect it.
    """
    if not scene.is_trainable:
        raise InputError("An animation needs points of two classes.")
    if view_name == WINDOW_VIEW and (suffix != ".gif" or figure_options.title):
        raise InputError("The window view is for a .gif with no title. Use the view all.")
    with closing(
        OffscreenSession(
            replace(scene, warm_start_theta=None),
            options,
            view_name,
            figure_options,
            window_factory,
        )
    ) as session:
        yield 0.0
        if view_name == WINDOW_VIEW:
            yield from session.lay_out_window()
        else:
            figure = yield from session.add_figure(view_name, figure_options, is_static=False)
            if figure.text_size_warning:
                report_warning(figure.text_size_warning)
        if suffix == ".gif":
            return (yield from _record_gif(session, figure_options.duration_seconds))
        return (yield from _record_pdf(session))


def _record_gif(
    session: OffscreenSession, duration_seconds: float | None
) -> ExportCoroutine[bytes]:
    def add_image() -> ExportCoroutine[None]:
        image = yield from session.render_image()
        yield from run_in_background(partial(gif.add_frame, image))

    size = session.figures[0].page_size if session.figures else session.output_size
    if max(size.width(), size.height()) > MAX_GIF_SIZE_PX:
        raise InputError(
            f"Each side of a GIF may be {MAX_GIF_SIZE_PX} pixels at most, "
            f"got size {size.width()}x{size.height()}."
        )
    gif = GifEncoder(duration_seconds)
    density = _select_frame_density(session.playback, duration_seconds)
    yield from _capture_frames(session, add_image, density)
    return (yield from run_in_background(gif.to_bytes))


def _record_pdf(session: OffscreenSession) -> ExportCoroutine[bytes]:
    (figure,) = session.figures

    def add_page() -> ExportCoroutine[None]:
        pdf.start_page()
        yield from figure.paint_incrementally(pdf.painter)

    with PdfDocument(figure.page_size, figure.title) as pdf:
        yield from _capture_frames(session, add_page)
    return pdf.data


def _capture_frames(
    session: OffscreenSession,
    capture_frame: Callable[[], ExportCoroutine[None]],
    density: float = 1.0,
) -> ExportCoroutine[None]:
    """Train to the end, and run `capture_frame` at increasing step intervals.

    `density` divides the intervals, for the first `MAX_DENSE_FRAME_COUNT` frames.
    """
    playback = session.playback
    frame_count = 0
    step_count = 0
    next_capture_step = 0
    while True:
        yield from session.wait_until_idle()
        if step_count >= next_capture_step or playback.is_at_end:
            yield from capture_frame()
            if playback.is_at_end:
                return
            frame_count += 1
            if frame_count >= MAX_DENSE_FRAME_COUNT:
                density = 1.0
            next_capture_step = step_count + _compute_step_interval(playback, step_count, density)
        previous_step = _get_max_step(playback)
        playback.advance_steps(next_capture_step - step_count)
        step_count += max(_get_max_step(playback) - previous_step, 1)
        yield _estimate_progress(playback)


def _compute_step_interval(playback: Playback, step_count: int, density: float) -> int:
    """Return the number of steps from the frame at `step_count` to the next frame."""
    min_interval = STEPS_PER_IMAGE * min(playback.steps_per_frame, 1)
    proportional_interval = int(step_count / (FRAME_INTERVAL_DIVISOR * density))
    return max(round(min_interval / density), proportional_interval, 1)


def _select_frame_density(playback: Playback, duration_seconds: float | None) -> float:
    """Return the factor, at least 1, by which `duration_seconds` shortens the step intervals."""
    density = (duration_seconds or BASE_DURATION_SECONDS) / BASE_DURATION_SECONDS
    while density > 1 and _exceeds_frame_limit(playback, density):
        density *= DENSITY_REDUCTION_FACTOR
    return max(density, 1.0)


def _exceeds_frame_limit(playback: Playback, density: float) -> bool:
    step_count = 0
    for _ in range(MAX_DENSE_FRAME_COUNT - 1):
        step_count += _compute_step_interval(playback, step_count, density)
    return step_count < _estimate_step_count(playback)


def _get_max_step(playback: Playback) -> int:
    return max(frame.state.step for frame in (playback.frame, *playback.compared_frames))


def _estimate_step_count(playback: Playback) -> float:
    scene = playback.frame.scene
    algorithm = scene.algorithm
    if algorithm.uses_learning_rate:
        default_steps = DEFAULT_MAX_STEPS
    elif algorithm.is_boosting:
        default_steps = MAX_BOOSTING_ROUNDS
    else:
        default_steps = DEFAULT_WARMUP_STEPS
    step_limit = math.inf if algorithm.uses_learning_rate else default_steps
    return min(scene.settings.steps or default_steps, step_limit)


def _estimate_progress(playback: Playback) -> float:
    expected_steps = _estimate_step_count(playback)
    # Progress is logarithmic in the step, because the interval between images grows.
    uniform_interval_steps = STEPS_PER_IMAGE * FRAME_INTERVAL_DIVISOR
    fraction = math.log1p(_get_max_step(playback) / uniform_interval_steps) / math.log1p(
        expected_steps / uniform_interval_steps
    )
    return CAPTURE_PROGRESS_FRACTION * (1.0 if playback.is_at_end else min(fraction, 1.0))
