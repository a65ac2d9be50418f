"""Animated GIF encoding, with one palette for all frames to prevent flicker."""

from io import BytesIO

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

from lossexplorer.core.arrays import IntArray

FIRST_FRAME_DURATION_MS = 600
FRAME_DURATION_MS = 50
LAST_FRAME_DURATION_MS = 2500
# A GIF stores each delay in hundredths of a second.
DELAY_UNIT_MS = 10
# Browsers replace a shorter delay with 100 ms.
MIN_DELAY_MS = 20
# Colors per nearest-neighbor search, which bounds the size of the distance matrix.
COLOR_BATCH_SIZE = 2000
EXACT_COLOR_COUNT = 64
QUANTIZED_COLOR_COUNT = 190


class GifEncoder:
    """Accumulates frames. It may be used from any thread, but from only one at a time."""

    def __init__(self, duration_seconds: float | None = None) -> None:
        """`duration_seconds` is the total delay of the frames between the first and the last.

        If it is None, each of those frames lasts `FRAME_DURATION_MS`.
        """
        self._duration_seconds = duration_seconds
        self._frames: list[Image.Image] = []
        self._palette = np.empty((0, 3), int)
        # Maps a packed RGB color to its palette index plus 1, or to 0 if not yet seen. Pillow's
        # palette matching is not used because it tints white.
        self._palette_lookup = np.zeros(1 << 24, np.uint8)

    def add_frame(self, image: QImage) -> None:
        image = image.convertToFormat(QImage.Format.Format_RGB32)
        pixels = np.frombuffer(image.constBits(), np.uint32) & 0xFFFFFF
        if not self._frames:
            self._palette = _build_palette(pixels)
        new_colors = np.unique(pixels[self._palette_lookup[pixels] == 0])
        for batch in np.array_split(new_colors, len(new_colors) // COLOR_BATCH_SIZE + 1):
            distances = ((_unpack_rgb(batch)[:, None] - self._palette) ** 2).sum(axis=2)
            self._palette_lookup[batch] = distances.argmin(axis=1) + 1
        size = image.width(), image.height()
        frame = Image.frombytes("P", size, (self._palette_lookup[pixels] - 1).tobytes())
        frame.putpalette(self._palette.astype(np.uint8).tobytes())
        self._frames.append(frame)

    def to_bytes(self) -> bytes:
        delays_ms = _compute_frame_delays(len(self._frames), self._duration_seconds)
        first_frame, *remaining_frames = (self._frames[index] for index in delays_ms)
        buffer = BytesIO()
        duration = list(delays_ms.values()) if remaining_frames else LAST_FRAME_DURATION_MS
        first_frame.save(
            buffer, "GIF", save_all=True, append_images=remaining_frames, duration=duration, loop=0
        )
        return buffer.getvalue()


def _compute_frame_delays(frame_count: int, duration_seconds: float | None) -> dict[int, int]:
    """Return the delay in milliseconds of each retained frame, by index and in order.

    Frames are dropped evenly if their delays would be below `MIN_DELAY_MS`.
    """
    delays_ms = {0: FIRST_FRAME_DURATION_MS}
    motion_indices = range(1, frame_count - 1)
    if duration_seconds is None:
        delays_ms |= dict.fromkeys(motion_indices, FRAME_DURATION_MS)
    else:
        unit_count = round(1000 * duration_seconds / DELAY_UNIT_MS)
        retained_count = min(len(motion_indices), unit_count * DELAY_UNIT_MS // MIN_DELAY_MS)
        if not retained_count:  # a one-step run spends the duration on its first frame
            delays_ms[0] += unit_count * DELAY_UNIT_MS
        for position in range(retained_count):
            # Rounding the cumulative time, not each delay, keeps the sum exact.
            start = unit_count * position // retained_count
            end = unit_count * (position + 1) // retained_count
            index = motion_indices[position * len(motion_indices) // retained_count]
            delays_ms[index] = (end - start) * DELAY_UNIT_MS
    delays_ms[frame_count - 1] = LAST_FRAME_DURATION_MS
    return delays_ms


def _unpack_rgb(colors: IntArray) -> IntArray:
    """Convert packed colors of shape (n_colors,) to channels of shape (n_colors, 3)."""
    return np.asarray((colors.astype(int)[:, None] >> np.array([16, 8, 0])) & 255)


def _build_palette(pixels: IntArray) -> IntArray:
    """Return a palette of shape (n_colors, 3) for packed `pixels` of shape (n_pixels,).

    It contains the most frequent colors exactly, and a maximum-coverage quantization of all.
    """
    colors, counts = np.unique(pixels, return_counts=True)
    channels = _unpack_rgb(colors[np.argsort(-counts)])
    color_image = Image.fromarray(channels[None].astype(np.uint8))
    quantized_palette = (
        color_image.quantize(QUANTIZED_COLOR_COUNT, Image.Quantize.MAXCOVERAGE).getpalette() or []
    )
    quantized_colors = np.reshape(quantized_palette, (-1, 3))[:QUANTIZED_COLOR_COUNT]
    return np.unique(np.concatenate([channels[:EXACT_COLOR_COUNT], quantized_colors]), axis=0)
