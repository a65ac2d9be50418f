"""The base class of margin losses, and their registry."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.strategy import MulticlassStrategy

# For display, a margin within this distance of a kink is at the kink, as a support vector's is.
KINK_TOLERANCE = 1e-6
_MAX_LISTED_KINKS = 3


class MarginLoss(ABC):
    """The loss L(m) of a sample with margin m = y·s."""

    name: str
    aliases: tuple[str, ...] = ()
    formula: str  # LaTeX
    derivative_formula = ""
    python_expressions: tuple[str, str]  # L and L′ in terms of m, np and expit, for code generation
    description: str
    colors: tuple[str, str]  # for the light theme and the dark theme

    is_convex = True
    is_strictly_convex = False
    is_self_concordant = False  # in the generalized sense |L‴| ≤ L″ (Bach, 2010)
    kinks: tuple[
        tuple[float, float], ...
    ] = ()  # (margin, jump in L′) where L is not differentiable
    discontinuities: tuple[float, ...] = ()
    is_piecewise_linear = False
    has_unattained_infimum = False  # L approaches its infimum only as m → ∞
    flat_from_margin: float | None = None  # the positive margin from which L is at its minimum
    is_scale_invariant = False  # the minimizers form a cone, so regularization is not applied
    is_in_nats = False  # L is a negative log-likelihood, and the scores are log-odds
    strategy = MulticlassStrategy.ONE_VS_REST
    is_user_defined = False  # the properties above are numerical estimates

    @abstractmethod
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        """Yield L, its left derivative and its second derivative at `margin`.

        The three share intermediate results, and only those that the caller consumes are computed.
        """

    @property
    def title(self) -> str:
        return self.name.replace("-", " ").capitalize()

    @property
    def display_name(self) -> str:
        """The name in a plot label, or in the phrase "the … loss"."""
        return self.name

    @property
    def is_smooth(self) -> bool:
        return not self.kinks and not self.discontinuities

    @property
    def is_zero_one(self) -> bool:
        return self.is_scale_invariant and not self.is_convex

    @property
    def is_perceptron(self) -> bool:
        return self.is_scale_invariant and self.is_convex

    def with_hyperparameters(self, gamma: float, label_smoothing: float) -> MarginLoss:
        """Return this loss with whichever of the hyperparameters apply to it."""
        return self

    def to_binary(self) -> MarginLoss:
        """Return the loss that `to_multiclass` was called on."""
        return self

    def to_multiclass(self, class_count: int) -> MarginLoss:
        """Return the form of this loss for `class_count` > 2 classes."""
        return self

    def compute_value(self, margin: Array) -> Array:
        return self._compute_nth_derivative(margin, 0)

    def compute_derivative(self, margin: Array) -> Array:
        return self._compute_nth_derivative(margin, 1)

    def compute_second_derivative(self, margin: Array) -> Array:
        return self._compute_nth_derivative(margin, 2)

    def compute_gradient_magnitude(self, margin: Array) -> Array:
        """Return |L′(m)| for display, snapping margins within `KINK_TOLERANCE` to the kink."""
        for kink, _ in self.kinks:
            margin = np.where(np.abs(margin - kink) <= KINK_TOLERANCE, kink, margin)
        return np.abs(self.compute_derivative(margin))

    def compute_log_value(self, margin: Array) -> Array:
        """Return ln L(m). A loss that can overflow overrides this, so training can continue."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.compute_value(margin))

    @property
    def equation(self) -> str:
        return f"{'L' if self.strategy.is_joint else 'L(m)'} = {self.formula}"

    def describe_properties(self) -> list[str]:
        """Return the labels of the loss's properties, for display."""
        if self.is_strictly_convex and not self.strategy.is_joint:
            labels = ["strictly convex"]
        else:
            labels = ["convex" if self.is_convex else "not convex"]
        if self.is_smooth:
            labels.append("smooth")
        if self.kinks:
            margins = [f"{margin:.3g}" for margin, _ in self.kinks[:_MAX_LISTED_KINKS]]
            if len(self.kinks) > _MAX_LISTED_KINKS:
                margins.append("…")
            labels.append(f"not differentiable at m = {', '.join(margins)}")
        labels += [f"discontinuous at m = {margin:.3g}" for margin in self.discontinuities]
        if self.is_user_defined:
            labels.append("found numerically")
        return [label.replace("-", "−") for label in labels]

    def _compute_nth_derivative(self, margin: Array, order: int) -> Array:
        with np.errstate(over="ignore"):
            return next(islice(self.iter_derivatives(margin), order, None))


LOSSES: dict[str, MarginLoss] = {}


def register_loss[LossT: type[MarginLoss]](loss: LossT) -> LossT:
    """Add an instance of `loss` to `LOSSES`, which the UI, the CLI and the tests enumerate."""
    LOSSES[loss.name] = loss()
    return loss
