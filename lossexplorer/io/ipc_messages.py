"""Length-prefixed MessagePack messages between a Python program and its Qt subprocess."""

import struct
from typing import IO, Literal

from msgspec import Struct, msgpack

_LENGTH_PREFIX = struct.Struct(">Q")


class FigureStyle(Struct, frozen=True):
    """The style keywords of `Fit.figure` and `Fit.animate`. None selects the view's default."""

    size: tuple[int, int] | None = None
    text_size: float | None = None
    title: str | None = None
    curves: tuple[str, ...] | None = None
    theme: Literal["light", "dark"] = "light"
    duration: float | None = None  # seconds of motion in a GIF


class RenderRequest(Struct, frozen=True, tag=True):
    scene_file: bytes  # the contents of a .lossx file
    view: str
    suffix: str  # of the output format, such as ".png"
    style: FigureStyle
    is_animation: bool


class WindowRequest(Struct, frozen=True, tag=True):
    scene_file: bytes


class Response(Struct, frozen=True):
    contents: bytes = b""
    error: str | None = None
    is_input_error: bool = False


def write_message(stream: IO[bytes], message: Struct) -> None:
    payload = msgpack.encode(message)
    stream.write(_LENGTH_PREFIX.pack(len(payload)))
    stream.write(payload)
    stream.flush()


def read_request(stream: IO[bytes]) -> RenderRequest | WindowRequest:
    request: RenderRequest | WindowRequest
    request = msgpack.decode(_read_payload(stream), type=RenderRequest | WindowRequest)
    return request


def read_response(stream: IO[bytes]) -> Response:
    return msgpack.decode(_read_payload(stream), type=Response)


def _read_payload(stream: IO[bytes]) -> bytes:
    (length,) = _LENGTH_PREFIX.unpack(_read_exact_bytes(stream, _LENGTH_PREFIX.size))
    return _read_exact_bytes(stream, length)


def _read_exact_bytes(stream: IO[bytes], length: int) -> bytes:
    contents = stream.read(length)
    if len(contents) < length:
        raise EOFError(f"The pipe closed after {len(contents)} of {length} bytes.")
    return contents
