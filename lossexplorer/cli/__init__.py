"""The command line: parse the arguments, run one command and return its exit code.

Commands are imported lazily, so `--help` and `--version` import neither numpy nor Qt.
"""

import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout

from lossexplorer.cli.parser import parse_grade_options, parse_options
from lossexplorer.cli.streams import GuardedStream, print_diagnostic
from lossexplorer.core.errors import InputError
from lossexplorer.environment import configure_libraries
lazy from lossexplorer.cli.fit import run_fit_command
lazy from lossexplorer.cli.grade import run_grade_command
lazy from lossexplorer.cli.lessons import run_lessons_command
lazy from lossexplorer.cli.render import run_render_command
lazy from lossexplorer.cli.window import run_window_command

INPUT_ERROR_EXIT_CODE = 2
INTERRUPT_EXIT_CODE = 130  # 128 + SIGINT, as a shell reports it
BROKEN_PIPE_EXIT_CODE = 141  # 128 + SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv[1:]`) and return the exit code."""
    configure_libraries()
    # Each stream is None in a program that has no console.
    stdout = GuardedStream(sys.stdout) if sys.stdout else None
    stderr = GuardedStream(sys.stderr) if sys.stderr else None
    with redirect_stdout(stdout), redirect_stderr(stderr):
        exit_code = _run_command(list(sys.argv[1:] if arguments is None else arguments))
        if stdout is None:
            return exit_code
        stdout.flush()
        if isinstance(stdout.error, BrokenPipeError):
            return exit_code or BROKEN_PIPE_EXIT_CODE
        if stdout.error:
            print_diagnostic(f"Could not write to standard output: {stdout.error.strerror}.")
            return exit_code or 1
        return exit_code


def _run_command(arguments: list[str]) -> int:
    """Dispatch the command, and convert the expected exceptions to exit codes."""
    try:
        return _dispatch_command(arguments)
    except InputError as error:
        print_diagnostic(*str(error).splitlines())
        return INPUT_ERROR_EXIT_CODE
    except KeyboardInterrupt:
        return INTERRUPT_EXIT_CODE
    except SystemExit as exit_request:  # from argparse, after --help or --version
        return int(exit_request.code or 0)


def _dispatch_command(arguments: list[str]) -> int:
    # Parsing comes first, because naming a lazily imported command imports its module.
    match arguments:
        case ["fit", *command_arguments]:
            options = parse_options(command_arguments, command="fit")
            return run_fit_command(options)
        case ["render", *command_arguments]:
            options = parse_options(command_arguments, command="render")
            return run_render_command(options)
        case ["grade", *command_arguments]:
            options = parse_grade_options(command_arguments)
            return run_grade_command(options)
        case ["lessons", *command_arguments]:
            parse_options(command_arguments, command="lessons")
            return run_lessons_command()
        case _:
            options = parse_options(arguments, command="window")
            return run_window_command(options)
