"""`lossexplorer grade`: grade homework submissions against a lesson's answer key."""

import argparse

from lossexplorer.core.errors import InputError
from lossexplorer.io.grading import grade_submissions, load_answer_key, save_grades


def run_grade_command(options: argparse.Namespace) -> int:
    grading = grade_submissions(load_answer_key(options.lesson), options.files)
    print(*grading.format_lines(), grading.summary, sep="\n")
    if not grading.student_submissions:
        raise InputError("None of those files is a student’s submission for that lesson.")
    if options.output:
        save_grades(options.output, grading)
    return 0
