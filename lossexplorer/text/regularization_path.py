"""The caption of the regularization path."""

from lossexplorer.experiment.analysis.regularization_path import (
    REGULARIZATION_STRENGTHS,
    RegularizationPath,
)
from lossexplorer.experiment.scene import Scene
from lossexplorer.text.formatting import format_number

PENALTY_SYMBOLS = frozendict(l2="λ₂", l1="λ₁")


def describe_regularization_path(path: RegularizationPath, scene: Scene) -> str:
    """Describe the best strength on `path` and the current strengths of `scene`."""
    text = f"{_describe_best_strength(path)} {_describe_current_strengths(path, scene)}"
    if not path.loss.is_convex or not scene.algorithm.has_reference_solution:
        text += " Not convex: training may find another local minimum."
    return text


def _describe_best_strength(path: RegularizationPath) -> str:
    symbol = PENALTY_SYMBOLS[path.penalty]
    best_index = path.best_index
    metrics = path.test_metrics
    if metrics is None:
        return f"Choosing {symbol} needs a validation set, and there are no test points."
    if best_index is None:
        return f"The test loss overflows at every {symbol}."
    strength = format_number(REGULARIZATION_STRENGTHS[best_index])
    if best_index == 0:
        strength += ", the weakest tried,"
    elif best_index == len(REGULARIZATION_STRENGTHS) - 1:
        strength += ", the strongest tried,"
    return (
        f"{symbol} = {strength} is best on the validation set: "
        f"loss {format_number(metrics.mean_losses[best_index])}, "
        f"{metrics.error_counts[best_index]:,.0f} of {metrics.point_count:,} misclassified."
    )


def _describe_current_strengths(path: RegularizationPath, scene: Scene) -> str:
    equations = []
    for penalty, symbol in PENALTY_SYMBOLS.items():
        strength = getattr(scene.settings, penalty)
        if strength or penalty == path.penalty:
            equations.append(f"{symbol}\xa0=\xa0{format_number(strength)}")  # no-break spaces
    text = f"Now {' and '.join(equations)}"
    varied_strength = getattr(scene.settings, path.penalty)
    if path.test_metrics and varied_strength in REGULARIZATION_STRENGTHS:
        index = REGULARIZATION_STRENGTHS.index(varied_strength)
        text += f", with loss {format_number(path.test_metrics.mean_losses[index])}"
    return text + "."
