"""Isolation of right-to-left text, for names that are embedded in messages."""

import unicodedata

_RTL_BIDI_CLASSES = frozenset({"R", "AL", "AN"})


def isolate_rtl_text(text: str) -> str:
    """Wrap right-to-left `text` in Unicode isolates, so that it cannot reorder adjacent text."""
    if _RTL_BIDI_CLASSES.isdisjoint(map(unicodedata.bidirectional, text)):
        return text
    return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
