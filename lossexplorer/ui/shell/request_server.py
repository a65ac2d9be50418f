"""The Qt subprocess of the Python API: render figures on request, or open the window."""

import os
import sys
import traceback
from contextlib import suppress

from lossexplorer.core.errors import InputError
from lossexplorer.environment import configure_libraries
from lossexplorer.io.ipc_messages import (
    RenderRequest,
    Response,
    WindowRequest,
    read_request,
    write_message,
)
from lossexplorer.ui.shell.system_check import find_startup_error
lazy from lossexplorer.io.loading import OpenResult
lazy from lossexplorer.io.lossx_file import decode_lossx_file
lazy from lossexplorer.ui.export.figure_options import FigureOptions
lazy from lossexplorer.ui.shell.headless_render import render_animation, render_figure
lazy from lossexplorer.ui.shell.launch import run_window
lazy from lossexplorer.ui.widgets.theme import DARK_THEME, LIGHT_THEME


def serve_requests() -> int:
    """Answer requests from standard input until it closes, or until one opens the window."""
    configure_libraries()
    with open(os.dup(sys.stdout.fileno()), "wb") as responses, suppress(EOFError):
        # Redirect stdout to stderr, so that a library's output cannot corrupt a response.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        while isinstance(request := read_request(sys.stdin.buffer), RenderRequest):
            write_message(responses, _handle_render_request(request))
        error = find_startup_error()
        write_message(responses, Response(error=error))
        return 1 if error else _open_window(request)
    return 0


def _handle_render_request(request: RenderRequest) -> Response:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if error := find_startup_error():
        return Response(error=error)
    try:
        return Response(_render_request(request))
    except InputError as input_error:
        return Response(error=str(input_error), is_input_error=True)
    except Exception:
        return Response(error=f"Rendering failed.\n{traceback.format_exc()}")


def _render_request(request: RenderRequest) -> bytes:
    style = request.style
    theme = DARK_THEME if style.theme == "dark" else LIGHT_THEME
    figure_options = FigureOptions(
        style.size, style.text_size, style.title, style.curves, theme, style.duration
    )
    scene, options = decode_lossx_file(request.scene_file)[:2]
    render = render_animation if request.is_animation else render_figure
    return render(scene, options, request.view, request.suffix, figure_options)


def _open_window(request: WindowRequest) -> int:
    return run_window(OpenResult(*decode_lossx_file(request.scene_file)[:2]))
