"""Percentage formatting near 0% and 100%."""

from lossexplorer.text.formatting import format_percent


def test_format_percent_never_rounds_to_zero_or_hundred():
    actual = [format_percent(fraction) for fraction in (0, 1 / 5000, 0.5, 4999 / 5000, 1)]
    assert actual == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
