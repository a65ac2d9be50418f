"""Group the spellings in a label column into classes, and order the classes."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import is_missing, normalize_text, quote_text
from lossexplorer.io.tables.table import Column

type ClassKey = Decimal | str  # labels with equal keys belong to the same class
_MAX_LISTED_SPELLINGS = 5
_ABBREVIATIONS = frozendict({"y": "yes", "n": "no"})


class LabelEncoding(NamedTuple):
    names: tuple[str, ...]
    index_by_spelling: dict[str, int]
    notes: list[str]


def get_class_key(cell: str) -> ClassKey | None:
    """Return the key of `cell`, or None if it is missing. "None" and "-" are valid class names."""
    if is_missing(cell) and normalize_text(cell) not in ("none", "-"):
        return None
    return _normalize_label(cell)


def _normalize_label(cell: str) -> ClassKey:
    text = normalize_text(cell)
    if re.fullmatch(r"[-+]?(\d{1,99}+[.,]?\d{0,99}|[.,]\d{1,99})(e[-+]?\d{1,3})?", text):
        return Decimal(text.replace(",", "."))
    name = text.removesuffix(".")
    return _ABBREVIATIONS.get(name, name)


def build_label_encoding(
    spellings: list[str], column: Column, positive_class: str | None
) -> LabelEncoding:
    """Map `spellings`, sorted by descending frequency, to class indices.

    A class is named by its most frequent spelling, preferring one without a final period.
    `positive_class` gets the last index.
    """
    # The classes may differ only in case, as the genotypes AA and aa do.
    get_key = (
        _get_case_sensitive_key
        if len(set(map(_normalize_label, spellings))) == 1
        else _normalize_label
    )
    groups: dict[ClassKey, list[str]] = {}
    for spelling in spellings:
        groups.setdefault(get_key(spelling), []).append(spelling)
    if len(groups) > MAX_CLASSES:
        raise make_too_many_classes_error(column)
    names = {
        class_key: f"{class_key.normalize() + 0:f}"
        if isinstance(class_key, Decimal)
        else _select_display_name(group)
        for class_key, group in groups.items()
    }
    if all(isinstance(class_key, Decimal) for class_key in names):
        sorted_keys = sorted(names, key=lambda class_key: Decimal(names[class_key]))
    else:  # "+" sorts directly after "-"
        sorted_keys = sorted(
            names,
            key=lambda class_key: (
                normalize_text(names[class_key]).replace("+", "-\uffff"),
                names[class_key],
            ),
        )
    class_list = ", ".join(quote_text(names[class_key]) for class_key in sorted_keys)
    if len(sorted_keys) < 2:
        raise InputError(
            f"the label, {column.description}, has only one class, {class_list}; add another"
        )
    if positive_class is not None:
        if get_key(positive_class) not in sorted_keys:
            raise InputError(
                f"there is no class {quote_text(positive_class)}; the classes are {class_list}"
            )
        sorted_keys.sort(key=lambda class_key: class_key == get_key(positive_class))
    notes = []
    for class_key in sorted_keys:
        variants = list(dict.fromkeys(map(_normalize_spelling, groups[class_key])))
        if len(variants) > 1:
            notes.append(
                f"{', '.join(map(quote_text, variants[:_MAX_LISTED_SPELLINGS]))} "
                "were taken as one class"
            )
        if (
            isinstance(class_key, str)
            and len(class_key) > 2
            and class_key[0].isalpha()
            and class_key[0] in names
        ):
            notes.append(
                f"{quote_text(names[class_key[0]])} and {quote_text(names[class_key])} "
                "were kept as two classes"
            )
    index_by_spelling = {
        spelling: index
        for index, class_key in enumerate(sorted_keys)
        for spelling in groups[class_key]
    }
    return LabelEncoding(
        tuple(names[class_key] for class_key in sorted_keys), index_by_spelling, notes
    )


def make_too_many_classes_error(column: Column) -> InputError:
    return InputError(
        f"the label, {column.description}, has more than {MAX_CLASSES} classes; "
        "choose another column"
    )


def _get_case_sensitive_key(cell: str) -> ClassKey:
    key = _normalize_label(cell)
    return _normalize_spelling(cell).removesuffix(".") if isinstance(key, str) else key


def _select_display_name(spellings: list[str]) -> str:
    return min(map(_normalize_spelling, spellings), key=lambda name: name.endswith("."))


def _normalize_spelling(spelling: str) -> str:
    return unicodedata.normalize("NFC", " ".join(spelling.split()))
