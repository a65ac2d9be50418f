"""Parse a number that a user typed. This module imports only the standard library."""


def parse_number(
    text: str,
    *,
    comma_replacement: str = ".",
    allow_unicode_minus: bool = True,
    ignore_spaces: bool = False,
    allow_percent: bool = False,
) -> float | None:
    """Return the value of `text`, which may be infinite or NaN, or None if it is not a number.

    `comma_replacement` is "." if a comma is a decimal mark, or "" if it separates thousands.
    With `allow_percent`, a trailing % divides the value by 100.
    """
    text = text.replace(",", comma_replacement)
    if allow_unicode_minus:
        text = text.replace("−", "-")
    if ignore_spaces:
        text = text.replace(" ", "")
    is_percentage = allow_percent and text.endswith("%")
    try:
        return float(text[:-1]) / 100 if is_percentage else float(text)
    except ValueError:
        return None
