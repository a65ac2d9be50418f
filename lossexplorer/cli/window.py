"""The default command: open the window, or run the self-test."""

import argparse
import gc
import os
import sys

from lossexplorer.cli.input_loading import open_input
from lossexplorer.cli.parser import parse_options
from lossexplorer.cli.qt_startup import report_startup_error, terminate_on_interrupt
from lossexplorer.core.errors import InputError
lazy from lossexplorer.ui.shell import launch, self_test


@terminate_on_interrupt()
def run_window_command(options: argparse.Namespace) -> int:
    if options.self_test:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    error_message = None
    try:
        open_result = open_input(options, can_defer_label=not options.save)
    except InputError as error:
        if sys.stderr and not options.no_console:
            raise
        # There is no console, as after a launch from a menu, so the window displays the error.
        open_result = open_input(parse_options([], command="window"))
        error_message = str(error)
    if report_startup_error():  # must precede the first use of a module that imports Qt
        return 1
    if options.self_test:
        return self_test.run_self_test()
    gc.disable()  # until the window is built, which creates almost no garbage
    return launch.run_window(open_result, error_message)
