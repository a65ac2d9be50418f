"""Migrate a file from format version 1, which differs only in how formulas are parsed."""

import re
from functools import lru_cache

from msgspec.json import decode, encode

from lossexplorer.core.losses.formula.parser import (
    FormulaError,
    insert_explicit_operators,
    parse_formula,
)

_JSON_STRING_PATTERN = re.compile(rb'"(?:[^"\\]|\\.)*+"')
# The values of the keys that name losses. Inside a string, these quotes would be escaped.
_LOSS_KEYS_PATTERN = re.compile(
    rb'("(?:loss|compared|curves)"\s*+:\s*+)(%b|\[(?:[\s,]*+%b)*+)'
    % ((_JSON_STRING_PATTERN.pattern,) * 2)
)


def migrate_from_v1(contents: bytes) -> bytes:
    def migrate_string(match: re.Match[bytes]) -> bytes:
        return encode(migrate_formula_from_v1(decode(match[0], type=str)))

    return _LOSS_KEYS_PATTERN.sub(
        lambda match: match[1] + _JSON_STRING_PATTERN.sub(migrate_string, match[2]), contents
    )


def find_loss_names(contents: bytes) -> set[str]:
    """Return the loss names in `contents` without decoding it, which would check every formula."""
    texts = {
        text
        for _, value in _LOSS_KEYS_PATTERN.findall(contents)
        for text in _JSON_STRING_PATTERN.findall(value)
    }
    return {decode(text, type=str) for text in texts}


@lru_cache(maxsize=256)
def migrate_formula_from_v1(text: str) -> str:
    """Insert explicit operators if the meaning of `text` changed after version 1.

    Version 1 parsed `e^-2m` as `e^-2 * m`.
    """
    try:
        explicit_text = insert_explicit_operators(text)
        v1_tree = parse_formula(explicit_text)
    except FormulaError:  # a loss's name, or invalid in both versions
        return text
    try:
        return text if parse_formula(text) == v1_tree else explicit_text
    except FormulaError:
        return explicit_text
