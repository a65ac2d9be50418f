"""The protocol that every model implements."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

from numpy.typing import NDArray

from lossexplorer.core.arrays import Array
from lossexplorer.core.features.base import Extent, FeatureMap
from lossexplorer.core.features.lazy_features import FeatureMatrix

FULL_SLICE = slice(None)  # all samples; compared by identity


class ForwardResult(NamedTuple):
    """The result of a forward pass over one batch."""

    get_features: Callable[[], Array]  # the inputs of the output layer
    scores: Array
    backward: Callable[[Array], Array]  # maps ∂J/∂scores to ∂J/∂θ


class Model(Protocol):
    """A function from a flat parameter vector θ and inputs to scores.

    Inputs have shape (n_inputs, n_samples), with the bias row last. Scores have shape
    (n_scores, n_samples), or (n_samples,) if two classes share one score.
    """

    is_linear: ClassVar[bool]  # in θ, so a convex loss gives a convex objective
    supports_reference_solver: ClassVar[bool]  # the optimum can be computed and certified
    has_random_initialization: ClassVar[bool]  # the result depends on the seed
    needs_optimizer_checkpoint: ClassVar[bool]  # θ alone is not enough to resume training
    batch_size: ClassVar[int]  # samples per batch with one score, chosen to fit in the CPU cache

    def count_parameters(self, input_count: int, score_count: int) -> int:
        """Return the length of θ."""

    def initialize_parameters(self, seed: int, *, bias: bool) -> Array | None:
        """Return a random initial θ, or None if the initial θ is derived from the data."""

    def split_layers(self, theta: NDArray[Any], score_count: int) -> list[NDArray[Any]]:
        """Return a view of θ for each layer, with a row for each unit and the biases last."""

    def get_coefficient_matrix(self, theta: Array, input_count: int) -> Array:
        """Return the output layer, with shape (n_scores, n_features + 1)."""

    def compute_features(self, theta: Array, inputs: Array) -> Array:
        """Return the inputs of the output layer, with shape (n_features + 1, n_samples)."""

    def compute_scores(
        self, theta: Array, inputs: FeatureMatrix, batch: slice = FULL_SLICE
    ) -> Array:
        """Return the scores of the samples in `batch`."""

    def compute_grid_scores(
        self,
        theta: Array,
        coefficients: Array,
        feature_map: FeatureMap,
        extent: Extent,
        grid_size: tuple[int, int],
    ) -> tuple[Array, ...]:
        """Return a grid's x and y coordinates, and its scores with output layer `coefficients`."""

    def forward(self, theta: Array, inputs: FeatureMatrix, batch: slice) -> ForwardResult:
        """Run a forward pass over the samples in `batch`."""
