"""Figures and animations with notebook display methods."""

import base64
import os
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypedDict

from msgspec import convert

from lossexplorer.api.keywords import KeywordParsers, parse_keywords, parse_path
from lossexplorer.core.errors import make_unknown_name_error
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.export_file import write_export
lazy from lossexplorer.api.qt_process import render_in_subprocess
lazy from lossexplorer.io.ipc_messages import FigureStyle, RenderRequest
lazy from lossexplorer.io.scene_file import encode_scene

_PNG_WIDTH_OFFSET = 16  # bytes, in the IHDR chunk
_THEME_NAMES = ("light", "dark")
_STYLE_KEYWORD_PARSERS: KeywordParsers = {
    "size": (partial(convert, type=tuple[int, int]), "a width and a height, such as (800, 500)"),
    "text_size": (partial(convert, type=float), "a number"),
    "title": (partial(convert, type=str), "text"),
    "curves": (partial(convert, type=tuple[str, ...]), "a list of losses"),
    "theme": (str, "light or dark"),
}
_ANIMATION_KEYWORD_PARSERS: KeywordParsers = {
    "duration": (partial(convert, type=float), "a number of seconds"),
}


class StyleKeywords(TypedDict, total=False):
    size: tuple[int, int] | None
    text_size: float | None
    title: str | None
    curves: Sequence[str] | None
    theme: Literal["light", "dark"]


class _RenderedImage:
    _display_suffix: str  # of the format that a notebook displays

    def __init__(
        self,
        scene: Scene,
        view_options: ViewOptions,
        view: str,
        style: StyleKeywords,
        duration: float | None = None,
    ) -> None:
        self._scene = scene
        self._view_options = view_options
        self._view_name = str(view).lower()
        self._style = _parse_style(style, duration)
        self._pixel_ratio = 1 if self._style.size else 2
        self._display_bytes = self._render_bytes(self._display_suffix)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of the view {self._view_name!r}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save a figure as .png, .svg or .pdf, or an animation as .gif or a multipage .pdf."""
        output_path = parse_path(path)
        suffix = output_path.suffix.lower()
        if suffix == self._display_suffix:
            contents = self._display_bytes
        else:
            contents = self._render_bytes(suffix)
        write_export(output_path, [contents])

    def _render_bytes(self, suffix: str) -> bytes:
        scene_file = encode_scene(self._scene, self._view_options)
        is_animation = isinstance(self, Animation)
        request = RenderRequest(scene_file, self._view_name, suffix, self._style, is_animation)
        return render_in_subprocess(request)


class Figure(_RenderedImage):
    _display_suffix = ".png"

    def _repr_png_(self) -> bytes:
        return self._display_bytes

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the PNG and its width in CSS pixels. Without `size`, the pixel ratio is 2."""
        (pixel_width,) = struct.unpack_from(">I", self._display_bytes, _PNG_WIDTH_OFFSET)
        metadata = {"image/png": {"width": pixel_width // self._pixel_ratio}}
        return {"image/png": self._display_bytes}, metadata


class Animation(_RenderedImage):
    _display_suffix = ".gif"

    def _repr_html_(self) -> str:
        return format_image_tag(self._display_bytes, "gif", "An animation of the training run")


def _parse_style(keywords: StyleKeywords, duration: float | None) -> FigureStyle:
    values = parse_keywords(dict(keywords), _STYLE_KEYWORD_PARSERS)
    values |= parse_keywords({"duration": duration}, _ANIMATION_KEYWORD_PARSERS)
    theme = values.pop("theme", "light").lower()
    if theme not in _THEME_NAMES:
        raise make_unknown_name_error("theme", theme, _THEME_NAMES)
    return FigureStyle(**values, theme=theme)


def format_image_tag(data: bytes, image_format: str, description: str) -> str:
    source = f"data:image/{image_format};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{description}" style="max-width: 100%">'
