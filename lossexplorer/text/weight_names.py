"""The names of a model's weights, in the order of θ."""

from itertools import count, islice

import numpy as np

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.features.feature_map import (
    NetworkInputMap,
    PolynomialFeatureMap,
    StumpFeatureMap,
)
from lossexplorer.experiment.scene import Scene
from lossexplorer.text.formatting import format_number

_SUBSCRIPT_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_weight_names(scene: Scene) -> tuple[str, ...]:
    """Return a plain-text name for each entry of θ that is not a bias.

    A weight is named after its feature, and its class if each class has a score. A network's
    weight is named after the two units that it connects.
    """
    model = scene.model
    input_names = _format_feature_names(scene)
    class_names = [isolate_rtl_text(scene.data.class_names[label]) for label in model.classes]
    *hidden_layers, _ = model.split_layers(np.zeros(model.parameter_count))
    hidden_unit_names = (_format_subscripted("h", number) for number in count(1))
    names = []
    for layer in hidden_layers:
        unit_names = list(islice(hidden_unit_names, len(layer)))
        names += [f"{source}→{target}" for target in unit_names for source in input_names]
        input_names = unit_names
    if model.score_count > 1:
        separator = "→" if hidden_layers else ": "
        names += [f"{name}{separator}{target}" for target in class_names for name in input_names]
    elif hidden_layers:
        names += [f"{name}→s" for name in input_names]
    else:
        names += input_names
    return tuple(names)


def _format_feature_names(scene: Scene) -> list[str]:
    """Return a name for each output of the feature map, except the bias."""
    column_names = _format_column_names(scene.data.feature_names)
    match scene.model.feature_map:
        case PolynomialFeatureMap(degree=max_degree):
            return [
                _format_monomial(column_names, (degree - second_power, second_power))
                for degree in range(1, max_degree + 1)
                for second_power in range(degree + 1)
            ]
        case StumpFeatureMap(thresholds=thresholds_by_axis):
            axes = zip(
                column_names,
                thresholds_by_axis,
                scene.scaler.scale,
                scene.scaler.shift,
                strict=True,
            )
            return [
                f"{name} > {format_number(threshold * scale + shift)}"
                for name, thresholds, scale, shift in axes
                for threshold in thresholds
            ]
        case NetworkInputMap():
            return column_names
        case feature_map:
            numbers = range(1, feature_map.output_dimension)
            return [_format_subscripted("φ", number) for number in numbers]


def _format_column_names(names: tuple[str, ...]) -> list[str]:
    """Return `names` without their units, unless only the units distinguish them."""
    unitless_names = [name.partition(" (")[0] for name in names]
    are_distinct = len(set(unitless_names)) == len(names)
    return [isolate_rtl_text(name) for name in (unitless_names if are_distinct else names)]


def _format_monomial(names: list[str], powers: tuple[int, ...]) -> str:
    factors = [
        name if power == 1 else name + str(power).translate(_SUPERSCRIPT_DIGITS)
        for name, power in zip(names, powers, strict=True)
        if power
    ]
    separator = "" if names == ["x₁", "x₂"] else "·"
    return separator.join(factors)


def _format_subscripted(symbol: str, number: int) -> str:
    return symbol + str(number).translate(_SUBSCRIPT_DIGITS)
