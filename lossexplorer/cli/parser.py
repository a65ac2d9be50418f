"""Argument parsers for the commands. This module imports neither numpy nor Qt."""

import argparse
import re
from pathlib import Path
from typing import NoReturn, override

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.settings import SETTING_SPECS, Settings
from lossexplorer.version import __version__

USAGE = """lossexplorer [FILE] [options]              open the window
       lossexplorer fit FILE [options] [--json]   train without a window
       lossexplorer render FILE -o OUT [options]  export a figure, without a display
       lossexplorer grade LESSON FILES… -o OUT    grade homework, into a .csv file
       lossexplorer lessons                       list the lessons, each of which is a FILE"""

OUTPUT_FORMATS_HELP = "a .png, .svg, .pdf, .gif or .html file"
# Duplicates the view registry, which imports Qt. A test checks that the two agree.
VIEW_NAMES_HELP = (
    "all (the default), shown, data, margins, training, landscape, probability, metrics, "
    "best-score, calibration, roc, penalty, network, compare, compare-table, losses, "
    "or window for a .gif"
)
# The options that only one command accepts, by their argparse destination.
_COMMAND_BY_OPTION = frozendict(
    json="fit",
    output="render",
    view="render",
    size="render",
    text_size="render",
    title="render",
    no_title="render",
    theme="render",
    curves="render",
    frames="render",
    duration="render",
    no_answers="render",
)
_METAVAR_BY_TYPE: frozendict[type, str] = frozendict({float: "X", int: "N"})


class _ArgumentParser(argparse.ArgumentParser):
    """A parser that raises `InputError` on invalid arguments, and does not exit."""

    @override
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See lossexplorer --help.")


def parse_options(arguments: list[str], *, command: str) -> argparse.Namespace:
    """Parse and validate the `arguments` of any `command` except `grade`."""
    options = _build_parser().parse_args(_attach_negative_values(arguments))
    _validate_command_options(command, options)
    return options


def parse_grade_options(arguments: list[str]) -> argparse.Namespace:
    parser = _ArgumentParser(
        prog="lossexplorer grade", description="Grade homework.", allow_abbrev=False
    )
    parser.add_argument("lesson", metavar="LESSON", help="your lesson, with its answers")
    parser.add_argument(
        "files", metavar="FILES", nargs="+", help="the students' submissions, or their directory"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=Path, help="a .csv file for the grades"
    )
    return parser.parse_intermixed_args(arguments)


def _build_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser(
        prog="lossexplorer",
        usage=USAGE,
        description="See how a classification loss shapes a classifier.",
        allow_abbrev=False,
    )
    _add_general_arguments(parser)
    _add_render_arguments(parser)
    _add_training_arguments(parser)
    _add_table_arguments(parser)
    return parser


def _add_general_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="a table, a scene, a lesson, or a built-in data set such as moons",
    )
    add_argument("--version", action="version", version=f"Loss Explorer {__version__}")
    add_argument(
        "--self-test", action="store_true", help="check this installation, without a display"
    )
    add_argument(
        "--no-console",
        action="store_true",
        help="if FILE is rejected, show the error in the window",
    )
    add_argument("--json", action="store_true", help="with fit: print one JSON object")
    add_argument(
        "--save", metavar="SCENE", type=Path, help="write the scene, as it is before training"
    )
    add_argument(
        "-o", "--output", metavar="OUT", type=Path, help=f"with render: {OUTPUT_FORMATS_HELP}"
    )
    add_argument("--view", type=str.lower, help=f"with render: {VIEW_NAMES_HELP}")
    add_argument(
        "--threshold",
        metavar="SCORE",
        type=float,
        help="predict +1 above this score instead of 0; training is unaffected",
    )


def _add_render_arguments(parser: argparse.ArgumentParser) -> None:
    render_group = parser.add_argument_group("render")
    add_argument = render_group.add_argument
    title_group = render_group.add_mutually_exclusive_group()
    add_argument("--size", metavar="WxH", help="in pixels, such as 800x500; each from 200 to 4096")
    add_argument("--text-size", metavar="PX", type=float, help="from 8 to 72; 13 in the window")
    title_group.add_argument("--title", metavar="TEXT", help="replace the view's default title")
    title_group.add_argument("--no-title", action="store_true", help="omit the titles")
    add_argument("--theme", type=str.lower, choices=("light", "dark"), help="light by default")
    add_argument("--curves", metavar="A,B", help="additional loss curves to plot, or none")
    add_argument(
        "--frames", action="store_true", help="a .pdf of the run, with a page for each frame"
    )
    add_argument(
        "--duration",
        metavar="SECONDS",
        type=float,
        help="the seconds of motion in a .gif, from 1 to 120; 50 ms per frame by default",
    )
    add_argument(
        "--no-answers", action="store_true", help="omit the answers from a lesson's .pdf or .html"
    )


def _add_training_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("training").add_argument
    for name, setting in SETTING_SPECS.items():
        flag = name.replace("_", "-")
        default = getattr(Settings, name)
        if setting.value_type is bool:
            flag = f"--no-{flag}" if default else f"--{flag}"
            add_argument(
                flag, dest=name, action="store_const", const=not default, help=setting.help
            )
            continue
        british_flag = flag.replace("optimiz", "optimis")
        metavar = "N,N" if name == "hidden" else _METAVAR_BY_TYPE.get(setting.value_type, "NAME")
        default_help = "" if default is None else f"; {default} by default"
        add_argument(
            *dict.fromkeys((f"--{flag}", f"--{british_flag}")),
            type=str.lower if setting.get_choices else setting.value_type,
            metavar=metavar,
            help=setting.help + default_help,
        )
    add_argument(
        "--test-share",
        type=float,
        metavar="X",
        help="hold out this fraction of each class as a test set",
    )
    add_argument(
        "--label-noise",
        type=float,
        metavar="X",
        help="flip each label of a generated data set with this probability, up to 0.5",
    )
    add_argument(
        "--start", metavar="W1,W2,B", help="the initial weights and bias, in the file's units"
    )


def _add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("tables").add_argument
    add_argument("--columns", metavar="A,B", help="the two features, by name or by number from 1")
    add_argument("--label", metavar="C", help="the column of class labels")
    add_argument("--positive", metavar="CLASS", help="the positive class, labeled +1")
    add_argument(
        "--encoding", metavar="NAME", help="the encoding of a non-Unicode text file, such as cp1251"
    )
    add_argument("--no-standardize", action="store_true", help="train on the unscaled features")


def _attach_negative_values(arguments: list[str]) -> list[str]:
    """Rewrite `--start -1,2,0` as `--start=-1,2,0`, or argparse parses the value as a flag."""
    joined_arguments: list[str] = []
    for argument in arguments:
        if (
            joined_arguments
            and re.fullmatch(r"--[\w-]+", joined_arguments[-1])
            and re.match(r"-(?!-|[ho]$)", argument)
        ):
            joined_arguments[-1] += "=" + argument
        else:
            joined_arguments.append(argument)
    return joined_arguments


def _validate_command_options(command: str, options: argparse.Namespace) -> None:
    for name, required_command in _COMMAND_BY_OPTION.items():
        value = getattr(options, name)
        is_given = bool(value) or isinstance(value, float)  # including 0
        if is_given and command != required_command:
            flag = "--" + name.replace("_", "-")
            raise InputError(
                f"{flag} requires the {required_command} command: "
                f"lossexplorer {required_command} FILE {flag} …"
            )
    if command == "fit" and options.file is None:
        raise InputError("fit needs a FILE: a table, a scene, or the name of a built-in data set.")
