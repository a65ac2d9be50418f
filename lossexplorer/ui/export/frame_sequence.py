"""Rendering of a run for a web page: one image per view at each sampled step."""

import base64
from contextlib import closing
from copy import replace
from functools import partial
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

from lossexplorer.ui.export.coroutines import ExportCoroutine, run_in_background
from lossexplorer.ui.export.figure import FIGURE_TITLES, format_figure_status
from lossexplorer.ui.export.figure_layout import (
    STANDALONE_VIEW_NAMES,
    VISIBLE_CARDS_VIEW,
    get_figure_view_names,
)
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.step_content import CaptureSpec

MAX_FRAME_COUNT = 25
# The views are narrow, so that a phone displays them at nearly full size.
PRIMARY_VIEW_SIZE_PX = (460, 440)
SECONDARY_VIEW_SIZE_PX = (460, 290)
# Image pixels per logical pixel.
ENDPOINT_PIXEL_RATIO = 2.0
INTERMEDIATE_PIXEL_RATIO = 1.5
WEBP_QUALITY = 72


class RenderedFrame(NamedTuple):
    caption: str
    image_urls: list[str]  # as data: URLs

    @property
    def encoded_length(self) -> int:
        return sum(map(len, self.image_urls))


class FrameSequence(NamedTuple):
    views: list[tuple[str, tuple[int, int]]]  # the name and size of each
    frames: list[RenderedFrame]


def render_frame_sequence(
    capture_spec: CaptureSpec, figure_options: FigureOptions
) -> ExportCoroutine[FrameSequence]:
    with closing(capture_spec.create_session(figure_options)) as session:
        yield from (
            session.train_to_end() if capture_spec.should_train else session.wait_until_idle()
        )
        sequence = FrameSequence([], [])
        for name in get_figure_view_names(VISIBLE_CARDS_VIEW, session.workspace):
            size = SECONDARY_VIEW_SIZE_PX if sequence.views else PRIMARY_VIEW_SIZE_PX
            yield from session.add_figure(
                STANDALONE_VIEW_NAMES.get(name, name),
                replace(figure_options, size=size, title=None),
            )
            sequence.views.append((FIGURE_TITLES[name], size))
        last_index = session.playback.snapshot_index
        for snapshot_index in _select_frame_indices(last_index):
            session.playback.seek(snapshot_index)
            yield from session.wait_until_idle()
            frame = RenderedFrame(
                format_figure_status(session.workspace, is_playing=0 < snapshot_index < last_index),
                [],
            )
            for figure in session.figures:
                image = yield from figure.render_image(
                    INTERMEDIATE_PIXEL_RATIO
                    if 0 < snapshot_index < last_index
                    else ENDPOINT_PIXEL_RATIO
                )
                image_url = yield from run_in_background(partial(_encode_data_url, image))
                frame.image_urls.append(image_url)
            sequence.frames.append(frame)
        return sequence


def drop_frames_to_fit(sequences: list[FrameSequence], max_length: int) -> None:
    """Drop frames from the longest sequences until the URLs total at most `max_length`.

    The first and last frames are always retained, so the total may still exceed `max_length`.
    """
    while (
        sum(frame.encoded_length for sequence in sequences for frame in sequence.frames)
        > max_length
    ):
        frames = max((sequence.frames for sequence in sequences), key=len)
        if len(frames) <= 2:
            return
        retained_indices = np.linspace(0, len(frames) - 1, max(len(frames) * 4 // 5, 2)).round()
        frames[:] = [frames[int(index)] for index in retained_indices]


def _select_frame_indices(last_index: int) -> list[int]:
    """Return indices up to `last_index`, denser at the start, where training changes most."""
    if last_index < MAX_FRAME_COUNT:
        return list(range(last_index + 1))
    indices = np.arange(MAX_FRAME_COUNT)
    spaced_indices = indices + (last_index - indices[-1]) * (indices / indices[-1]) ** 2
    return [round(index) for index in spaced_indices.tolist()]


def _encode_data_url(image: QImage) -> str:
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    pillow_image = Image.frombytes(
        "RGBX", (image.width(), image.height()), bytes(image.constBits())
    )
    buffer = BytesIO()
    pillow_image.convert("RGB").save(buffer, "WEBP", quality=WEBP_QUALITY, method=2)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
