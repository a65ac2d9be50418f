"""User-selectable figure options: size, text size, title, curves, theme and GIF duration."""

import re
from dataclasses import dataclass

from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import LOSSES, find_loss
from lossexplorer.ui.widgets.theme import LIGHT_THEME, Theme

# Bounds on both the width and the height.
MIN_FIGURE_SIZE_PX = 200
MAX_FIGURE_SIZE_PX = 4096
TEXT_SIZE_RANGE_PX = (8, 72)
MAX_TITLE_LENGTH = 200  # characters
MIN_DURATION_SECONDS = 1
MAX_DURATION_SECONDS = 120


@dataclass(frozen=True)
class FigureOptions:
    """Validated figure options. A field that is None takes the view's default."""

    size: tuple[int, int] | None = None
    text_size: float | None = None
    # An empty string suppresses the title.
    title: str | None = None
    # Loss curves to plot in addition to the scene's loss.
    curves: tuple[str, ...] | None = None
    theme: Theme = LIGHT_THEME
    # The length of a GIF's motion, excluding the pauses on its first and last frames.
    duration_seconds: float | None = None

    def __post_init__(self) -> None:
        if (
            self.duration_seconds is not None
            and not MIN_DURATION_SECONDS <= self.duration_seconds <= MAX_DURATION_SECONDS
        ):
            raise InputError(
                f"The duration must be from {MIN_DURATION_SECONDS} to {MAX_DURATION_SECONDS} "
                f"seconds, got {self.duration_seconds:g}."
            )
        if self.size and not all(
            MIN_FIGURE_SIZE_PX <= side <= MAX_FIGURE_SIZE_PX for side in self.size
        ):
            raise InputError(
                f"Each side of a figure must be from {MIN_FIGURE_SIZE_PX} to {MAX_FIGURE_SIZE_PX} "
                f"pixels, got size {self.size[0]}x{self.size[1]}."
            )
        if (
            self.text_size is not None
            and not TEXT_SIZE_RANGE_PX[0] <= self.text_size <= TEXT_SIZE_RANGE_PX[1]
        ):
            raise InputError(
                f"The size of the text must be from {TEXT_SIZE_RANGE_PX[0]} "
                f"to {TEXT_SIZE_RANGE_PX[1]}, got {self.text_size}."
            )
        if self.title:
            if len(self.title) > MAX_TITLE_LENGTH:
                raise InputError(
                    f"A title may have {MAX_TITLE_LENGTH} characters at most, "
                    f"got {len(self.title)}."
                )
            object.__setattr__(self, "title", " ".join(self.title.split()))
        if self.curves:
            if len(self.curves) > len(LOSSES):
                raise InputError(
                    f"A figure can show {len(LOSSES)} curves at most, got {len(self.curves)}."
                )
            names = dict.fromkeys(find_loss(name).name for name in self.curves)
            object.__setattr__(self, "curves", tuple(names))


DEFAULT_FIGURE_OPTIONS = FigureOptions()


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise InputError(f"A size is a width and a height in pixels, as in 800x500, not {text!r}.")
    return int(match[1]), int(match[2])


def parse_curves(text: str) -> tuple[str, ...]:
    """Parse a comma-separated list of loss names, or "none".

    A comma inside a formula's parentheses is not a separator.
    """
    names = [name.strip() for name in re.split(r",(?![^(]*\))", text)]
    return tuple(name for name in names if name.lower() not in ("", "none"))
