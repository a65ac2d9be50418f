"""Startup steps shared by the commands that load Qt."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from lossexplorer.cli.streams import print_diagnostic
lazy from lossexplorer.ui.shell import system_check


@contextmanager
def terminate_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process. A KeyboardInterrupt inside a Qt callback can segfault."""
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def report_startup_error() -> bool:
    """Print the reason that Qt cannot start, if any, and return whether there is one."""
    reason = system_check.find_startup_error()
    if reason:
        print_diagnostic(reason)
    return bool(reason)
