"""`lossexplorer render`: export a figure, an animation or a lesson without a display."""

import argparse
import os

from lossexplorer.cli.input_loading import open_input
from lossexplorer.cli.parser import OUTPUT_FORMATS_HELP
from lossexplorer.cli.qt_startup import report_startup_error, terminate_on_interrupt
from lossexplorer.cli.streams import print_diagnostic
from lossexplorer.core.errors import InputError
lazy from lossexplorer.io.export_file import check_export_path
lazy from lossexplorer.lessons.homework import make_student_copy
lazy from lossexplorer.lessons.lesson import Lesson
lazy from lossexplorer.ui.export.figure_options import FigureOptions, parse_curves, parse_size
lazy from lossexplorer.ui.shell.headless_render import render_to_file
lazy from lossexplorer.ui.widgets.theme import DARK_THEME, LIGHT_THEME


@terminate_on_interrupt()
def run_render_command(options: argparse.Namespace) -> int:
    if options.output is None:
        raise InputError(f"render needs -o OUT: {OUTPUT_FORMATS_HELP} to write.")
    check_export_path(options.output, options.file)
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    open_result = open_input(options)
    if report_startup_error():  # must precede the first use of a module that imports Qt
        return 1
    figure_options = _build_figure_options(options)
    lesson = open_result.lesson
    if options.no_answers:
        lesson = _remove_answers(lesson, options)
    render_to_file(
        open_result.scene,
        open_result.view_options,
        options.view,
        options.output,
        figure_options,
        lesson,
        options.frames,
        print_diagnostic,
    )
    return 0


def _build_figure_options(options: argparse.Namespace) -> FigureOptions:
    return FigureOptions(
        None if options.size is None else parse_size(options.size),
        options.text_size,
        "" if options.no_title else options.title,
        None if options.curves is None else parse_curves(options.curves),
        DARK_THEME if options.theme == "dark" else LIGHT_THEME,
        options.duration,
    )


def _remove_answers(lesson: Lesson | None, options: argparse.Namespace) -> Lesson:
    """Return the student copy of `lesson`. The export must be of the whole lesson."""
    is_document = options.output.suffix.lower() in (".pdf", ".html")
    if not (lesson and is_document) or options.view or options.frames:
        raise InputError(
            "--no-answers requires a lesson's handout or web page (.pdf or .html), "
            "without --view or --frames."
        )
    return make_student_copy(lesson)
