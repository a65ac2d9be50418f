"""The exception for invalid user input."""

from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message is one line that states the problem and what is allowed."""


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    choices = ", ".join(valid_names)
    return InputError(f"There is no {kind} called {name!r}. Choose from: {choices}.")
