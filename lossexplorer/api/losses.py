"""`loss`: evaluate a loss function without training."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lossexplorer.api.keywords import parse_keywords
from lossexplorer.core.arrays import Array
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.links import minimize_conditional_risk
from lossexplorer.experiment.scene import create_default_scene

LOSS_PARAMETER_NAMES = ("gamma", "smoothing")  # the settings that are part of a loss


class Loss:
    """A margin loss. Each method maps a number to a number, or an array to one of its shape."""

    def __init__(self, margin_loss: MarginLoss) -> None:
        self._margin_loss = margin_loss
        self.name = margin_loss.name

    def __repr__(self) -> str:
        return f"loss({self.name!r})"

    def value(self, margin: ArrayLike) -> Any:
        """Return L(m) at `margin`."""
        return _apply_elementwise(self._margin_loss.compute_value, margin)

    def slope(self, margin: ArrayLike) -> Any:
        """Return L′(m) at `margin`, or the left derivative where L is not differentiable."""
        return _apply_elementwise(self._margin_loss.compute_derivative, margin)

    def best_score(self, p: ArrayLike) -> Any:
        """Return the score that minimizes the expected loss if P(y = +1) is `p`."""
        return _apply_elementwise(self._compute_best_scores, p)

    def _compute_best_scores(self, probabilities: Array) -> Array:
        is_valid = (probabilities >= 0) & (probabilities <= 1)
        if not is_valid.all():
            raise InputError(f"p must be from 0 to 1, got {probabilities[~is_valid][0]}.")
        return minimize_conditional_risk(self._margin_loss, probabilities)


def loss(name: str, **keywords: float) -> Loss:
    """Return the loss that `name` specifies, as a registered name or a formula in m."""
    for keyword in keywords.keys() - LOSS_PARAMETER_NAMES:
        raise make_unknown_name_error("keyword", keyword, LOSS_PARAMETER_NAMES)
    if not isinstance(name, str):
        raise InputError(f"A loss is a name or a formula in m, not {reprlib.repr(name)}.")
    settings = parse_keywords({"loss": name, **keywords})
    return Loss(create_default_scene().with_settings(**settings).loss)


def _apply_elementwise(function: Callable[[Array], Array], numbers: ArrayLike) -> Any:
    try:
        inputs = np.asarray(numbers, float)
    except TypeError, ValueError:
        raise InputError(
            f"The argument must contain only numbers, not {reprlib.repr(numbers)}."
        ) from None
    outputs = function(inputs.ravel()).reshape(inputs.shape)
    outputs = np.where(np.isnan(inputs), np.nan, outputs)
    return outputs if outputs.ndim else float(outputs)
