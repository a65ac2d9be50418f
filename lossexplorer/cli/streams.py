"""Standard streams whose write errors are recorded, so that a command still finishes its work."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO


class GuardedStream:
    """Forward to `stream`. After the first OSError, such as a broken pipe, discard the output."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._call_guarded(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._call_guarded(self._stream.flush)

    def _call_guarded(self, operation: Callable[[], object]) -> None:
        try:
            operation()
        except OSError as error:
            self.error = error
            # Python flushes the remaining buffer at exit, which must not fail again.
            with open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), self._stream.fileno())


def print_diagnostic(*parts: str) -> None:
    """Print `parts` on one line of standard error, after the program's name."""
    print("lossexplorer:", *parts, file=sys.stderr)
