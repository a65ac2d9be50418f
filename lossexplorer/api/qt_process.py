"""Run Qt in a subprocess, for figures and for the window.

Qt sets the process locale, allows one application object, draws only on the GUI thread and does
not survive a fork or a KeyboardInterrupt. None of that can affect a program that never loads it.
"""

import atexit
import os
import subprocess
import sys
import threading
from contextlib import suppress

from lossexplorer.core.errors import InputError
from lossexplorer.io.ipc_messages import (
    RenderRequest,
    Response,
    WindowRequest,
    read_response,
    write_message,
)

# The caller's sys.path is appended, so that a csv.py on it cannot shadow the standard library.
_SERVER_SOURCE = """\
import sys
sys.path += sys.argv[1:]
from lossexplorer.ui.shell.request_server import serve_requests
sys.exit(serve_requests())
"""


class QtProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVER_SOURCE, *filter(os.path.isabs, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # A separate process group, which Ctrl-C in the caller's terminal does not reach.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send_request(self, request: RenderRequest | WindowRequest) -> bytes:
        """Return the response's contents, or raise its error. An interrupt kills the process."""
        response = self._exchange_messages(request)
        if response.error is not None:
            error_type = InputError if response.is_input_error else RuntimeError
            raise error_type(response.error)
        return response.contents

    def kill(self) -> None:
        self._process.kill()
        self.wait_for_exit()

    def wait_for_exit(self) -> None:
        # Popen's exit closes the pipes and waits. Unsent input of a dead process is discarded.
        with suppress(OSError), self._process:
            pass

    def _exchange_messages(self, request: RenderRequest | WindowRequest) -> Response:
        assert self._process.stdin
        assert self._process.stdout
        try:
            write_message(self._process.stdin, request)
            return read_response(self._process.stdout)
        except (EOFError, OSError) as error:
            self.kill()
            exit_code = self._process.returncode
            raise RuntimeError(f"The Qt subprocess exited with code {exit_code}.") from error
        except BaseException:
            self.kill()  # its pending response would otherwise answer the next request
            raise


class SubprocessRenderer:
    """One reusable subprocess, since starting Qt takes longer than drawing a figure."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: QtProcess | None = None

    def render_request(self, request: RenderRequest) -> bytes:
        with self._lock:
            if self._process is None or not self._process.is_running:
                self._close_process()
                self._process = QtProcess()
                atexit.register(self._close_process)
            return self._process.send_request(request)

    def _close_process(self) -> None:
        atexit.unregister(self._close_process)
        # In a forked child, Popen reports the parent's subprocess as exited and sends no signal.
        if self._process is not None:
            self._process.kill()
            self._process = None


# Keyed by process ID, so that a forked child shares neither its parent's pipes nor its lock.
_renderers_by_pid: dict[int, SubprocessRenderer] = {}


def render_in_subprocess(request: RenderRequest) -> bytes:
    return _renderers_by_pid.setdefault(os.getpid(), SubprocessRenderer()).render_request(request)


def open_window(scene_file: bytes) -> None:
    """Open a window that outlives the caller, without waiting for it to close."""
    process = QtProcess()
    try:
        process.send_request(WindowRequest(scene_file))
    finally:
        threading.Thread(target=process.wait_for_exit, daemon=True).start()
