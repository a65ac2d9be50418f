"""Format numbers and equations for display."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

from lossexplorer.core.bidi import isolate_rtl_text

NEEDS_TWO_CLASSES_MESSAGE = "This needs points of two classes."


def get_placeholder_message(is_trainable: bool) -> str:
    """Return the message for a view that has no result to display."""
    return "Computing…" if is_trainable else NEEDS_TWO_CLASSES_MESSAGE


def format_number(value: float, digits: int = 3, *, group_thousands: bool = True) -> str:
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    is_grouped = group_thousands and 10**digits - 0.5 <= abs(value) < 1e7
    text = f"{value:,.0f}" if is_grouped else f"{value + 0.0:.{digits}g}"
    return normalize_number_text(text)


def normalize_number_text(text: str) -> str:
    """Use the Unicode minus sign in `text`, and remove the padding from its exponent."""
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def format_fixed_width(value: float) -> str:
    """Format `value` with trailing zeros, so that adjacent text does not shift as it changes."""
    if value == 0 or 0.01 <= abs(value) < 99.9:
        return f"{value + 0.0:#.3g}".replace("-", "−") if value else "0"
    return format_number(value)


def format_percent(fraction: float) -> str:
    if math.isnan(fraction):
        return "undefined"
    # Never round to exactly 100% or 0%.
    if 0.9995 <= fraction < 1:
        return ">99.9%"
    return "<0.1%" if 0 < fraction < 5e-4 else f"{fraction:.1%}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_compact_count(count: int, *, full_precision: bool = False) -> str:
    return f"{count:,}" if full_precision or count < 10_000 else f"{count / 1000:.0f}k"


def format_label_column_note(label: str) -> str:
    return f"Label column: {isolate_rtl_text(label)}"


def format_equation(
    coefficients: Collection[float],
    feature_names: Sequence[str],
    has_bias: bool,
    digits: int | None = None,
) -> str:
    magnitudes = [
        format_number(abs(value), digits) if digits else format_fixed_width(abs(value))
        for value in coefficients
    ]
    terms = [
        f"{'−' if value < 0 else '+'} {magnitude}"
        f"{'·' if len(name) > 2 else ' '}{isolate_rtl_text(name)}"
        for value, magnitude, name in zip(
            coefficients, magnitudes, [*feature_names, ""], strict=True
        )
    ]
    text = " ".join(terms if has_bias else terms[:-1]).strip()
    return "s = " + (text[2:] if text[0] == "+" else "−" + text[2:])


def format_notes(notes: Iterable[str]) -> str:
    """Format one note per line, without any trailing command-line flag."""
    stripped_notes = (re.sub(r" \(--[a-z]+\)$", "", note) for note in notes)
    return "\n".join(f"{note[0].upper()}{note[1:]}." for note in stripped_notes)


def extract_first_sentence(text: str) -> str:
    """Return the first sentence of `text`, without parenthetical text such as test errors."""
    first, separator, _ = text.partition(". ")
    return re.sub(r" \(.*?\)", "", first) + separator.strip()
