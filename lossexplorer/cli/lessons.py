"""`lossexplorer lessons`: list the names of the bundled lessons."""

from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME, LESSON_TITLES


def run_lessons_command() -> int:
    print(*LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME, sep="\n")
    return 0
