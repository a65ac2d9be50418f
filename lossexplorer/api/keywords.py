"""Convert the API's keyword arguments to plain values, and report invalid ones."""

import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from msgspec import ValidationError, convert
from numpy.typing import ArrayLike

from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.experiment.settings import SETTING_SPECS, parse_number_list

# For each keyword: its parser, and a description of the valid values for error messages.
type KeywordParsers = Mapping[str, tuple[Callable[[Any], object], str]]


class FitKeywords(TypedDict, total=False):
    """The keywords of `fit`, for type checkers. A test checks that they match the parsers."""

    loss: str | None
    gamma: float | None
    smoothing: float | None
    l2: float | None
    l1: float | None
    bias: bool | None
    features: str | None
    hidden: int | Sequence[int] | str | None
    activation: str | None
    class_weight: str | Sequence[float] | Mapping[Any, float] | None
    optimizer: str | None
    rate: float | None
    batch: int | None
    steps: int | None
    seed: int | None
    start: ArrayLike | None
    threshold: float | None
    test_share: float | None
    label_noise: float | None
    standardize: bool | None
    columns: Sequence[str | int | tuple[object, ...]] | None
    label: str | int | tuple[object, ...] | None
    positive: object
    encoding: str | None


def expand_keyword_signature[Function: Callable[..., object]](function: Function) -> Function:
    """Replace `**keywords` in the signature with `FitKeywords`, for completion in notebooks."""
    signature = inspect.signature(function)
    *explicit_parameters, _ = signature.parameters.values()
    keyword_parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=value_type)
        for name, value_type in FitKeywords.__annotations__.items()
    ]
    function.__dict__["__signature__"] = signature.replace(
        parameters=[*explicit_parameters, *keyword_parameters]
    )
    return function


def parse_keywords(
    keywords: dict[str, Any], parsers: KeywordParsers | None = None
) -> dict[str, Any]:
    """Parse `keywords` with `parsers` (default: those of `fit`), omitting values of None."""
    values = {}
    parsers = parsers or _FIT_KEYWORD_PARSERS
    for name, value in keywords.items():
        if name not in parsers:
            raise make_unknown_name_error("keyword", name, parsers)
        parse_value, expected = parsers[name]
        try:
            if value is not None:
                values[name] = parse_value(_unwrap_numpy_scalar(value))
        except TypeError, ValueError, OverflowError, ValidationError:
            raise InputError(f"{name} must be {expected}, not {reprlib.repr(value)}.") from None
    return values


def parse_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in (name := os.fsdecode(path)):
        raise InputError(f"path must be the name of a file, got {path!r}.")
    return Path(name)


def find_class_index(label: object, classes: tuple[str, ...]) -> int:
    """Return the index of `label` in `classes`. As in a table, 1.0 is 1 and case is ignored."""
    text = format_class_name(label)
    numeric_value = (float(label),) if isinstance(label, bool) else parse_number_list(text)
    for matches in (
        [name == text for name in classes],
        [name.casefold() == text.casefold() for name in classes],
        [
            bool(numeric_value) and numeric_value == _parse_numeric_class_name(name)
            for name in classes
        ],
    ):
        if sum(matches) == 1:
            return matches.index(True)
    raise make_unknown_name_error("class", text, classes)


def format_class_name(label: object) -> str:
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def _parse_numeric_class_name(name: str) -> tuple[float, ...]:
    return parse_number_list({"False": "0", "True": "1"}.get(name, name))


def _unwrap_numpy_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def _convert_value(value_type: type, value: object) -> Any:
    """Convert `value` to `value_type`. "0.1" is a valid float and 3.0 a valid int; True is not."""
    if value_type is float and isinstance(value, Real | str) and not isinstance(value, bool):
        return float(value)
    return convert(value, value_type, strict=False)


def _parse_name(value: object) -> str:
    return str(_convert_value(str, value)).lower()


def _parse_sequence(values: Any) -> list[Any]:
    if isinstance(values, Set | Mapping | bytes):
        raise TypeError
    items: Iterable[Any] = values.split(",") if isinstance(values, str) else values
    return [_unwrap_numpy_scalar(item) for item in items]


def _parse_number_sequence(values: object) -> tuple[float, ...]:
    return tuple(map(_parse_number, _parse_sequence(values)))


def _parse_layer_sizes(value: object) -> str:
    sizes = _parse_number_sequence([value] if isinstance(value, Real) else value)
    return ",".join(f"{size:g}" for size in sizes)


def _parse_class_weight(value: Any) -> str | tuple[float, ...] | dict[object, float]:
    if hasattr(value, "items"):  # a dict, or a pandas Series
        return {
            _unwrap_numpy_scalar(key): _parse_number(_unwrap_numpy_scalar(weight))
            for key, weight in value.items()
        }
    return value if isinstance(value, str) else _parse_number_sequence(value)


def format_column_name(key: object) -> str:
    """Normalize whitespace as the table reader does, and join the levels of a MultiIndex key."""
    levels = key if isinstance(key, tuple) else (key,)
    return " ".join(word for level in levels for word in str(level).split())


def _parse_column(value: object) -> str:
    if isinstance(value, tuple):
        return format_column_name(value)
    return value if isinstance(value, str) else str(_convert_value(int, value))


def _parse_column_pair(values: object) -> tuple[str, str]:
    first, second = map(_parse_column, _parse_sequence(values))
    return first, second


def _parse_label(value: object) -> object:
    if not isinstance(value, str | bytes | Real):
        raise TypeError
    return value


_parse_number = partial(_convert_value, float)
_TYPE_DESCRIPTIONS = {
    float: "a number",
    int: "an integer",
    bool: "True or False",
    str: "a name",
}
_FIT_KEYWORD_PARSERS: KeywordParsers = {
    **{
        name: (partial(_convert_value, spec.value_type), _TYPE_DESCRIPTIONS[spec.value_type])
        for name, spec in SETTING_SPECS.items()
    },
    **{name: (_parse_name, "a name") for name, spec in SETTING_SPECS.items() if spec.get_choices},
    "class_weight": (_parse_class_weight, '"balanced", a number for each class, or a dict of them'),
    "hidden": (_parse_layer_sizes, "one or two hidden layer sizes"),
    "threshold": (_parse_number, "a number"),
    "test_share": (_parse_number, "a number"),
    "label_noise": (_parse_number, "a number"),
    "standardize": (partial(_convert_value, bool), "True or False"),
    "encoding": (_parse_name, "a name"),
    "start": (_parse_number_sequence, "three numbers"),
    "columns": (_parse_column_pair, "two columns, each a name or a number"),
    "label": (_parse_column, "a column's name or number"),
    "positive": (_parse_label, "one of the labels"),
}
SAMPLE_KEYWORD_PARSERS = {
    **dict.fromkeys(("size", "seed"), _FIT_KEYWORD_PARSERS["seed"]),
    **dict.fromkeys(("noise", "label_noise"), _FIT_KEYWORD_PARSERS["label_noise"]),
}
