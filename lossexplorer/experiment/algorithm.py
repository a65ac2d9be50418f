"""Resolve `Settings` to the training algorithm.

Other modules read the properties of `Algorithm`, and do not test the names in the settings.
"""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial

from lossexplorer.core.losses import find_loss
from lossexplorer.core.optimizers import OPTIMIZERS
from lossexplorer.core.optimizers.adaboost import MAX_BOOSTING_ROUNDS, take_adaboost_step
from lossexplorer.core.optimizers.base import Optimizer, StepFunction
from lossexplorer.core.optimizers.exact import jump_to_final_iterate, jump_to_reference_solution
from lossexplorer.core.optimizers.one_vs_rest import take_one_vs_rest_step
from lossexplorer.core.optimizers.perceptron import take_perceptron_step
from lossexplorer.core.optimizers.trust_region_newton import take_trust_region_step
from lossexplorer.core.optimizers.zero_one import take_zero_one_step
from lossexplorer.experiment.settings import Settings

DEFAULT_MAX_STEPS = 1000


class AlgorithmKind(Enum):
    """A member that the `optimizer` setting selects directly has that setting as its value."""

    ADABOOST = "adaboost"
    PERCEPTRON = "perceptron"
    ZERO_ONE_SEARCH = "zero-one-search"
    TRUST_REGION_NEWTON = "trust-region-newton"
    GRADIENT_DESCENT = "gd"
    SGD = "sgd"
    MOMENTUM = "momentum"
    ADAM = "adam"
    NEWTON = "newton"
    EXACT = "exact"


_SELF_TUNING_STEP_FUNCTIONS: frozendict[AlgorithmKind, StepFunction] = frozendict(
    {
        AlgorithmKind.ADABOOST: take_adaboost_step,
        AlgorithmKind.PERCEPTRON: partial(take_one_vs_rest_step, take_perceptron_step),
        AlgorithmKind.ZERO_ONE_SEARCH: partial(take_one_vs_rest_step, take_zero_one_step),
        AlgorithmKind.TRUST_REGION_NEWTON: partial(take_one_vs_rest_step, take_trust_region_step),
    }
)


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    kind: AlgorithmKind
    optimizer: Optimizer
    take_step: StepFunction
    learning_rate: float  # 0 unless `uses_learning_rate`, or the settings give a rate
    batch_size: int | None  # None means the full batch
    max_steps: int
    is_automatic: bool  # the `optimizer` setting is "auto"
    is_boosting: bool  # the result is an AdaBoost ensemble; this can also hold for EXACT
    has_reference_solution: bool  # False for a network, whose minimum no solver can find
    replays_steps: bool  # EXACT obtains its result by running every step of the perceptron

    @property
    def is_exact(self) -> bool:
        return self.kind is AlgorithmKind.EXACT

    @property
    def is_self_tuning(self) -> bool:
        """Whether it iterates with step sizes that it selects itself."""
        return self.kind in _SELF_TUNING_STEP_FUNCTIONS

    @property
    def uses_learning_rate(self) -> bool:
        return self.optimizer.default_learning_rate is not None

    @property
    def is_gradient_descent(self) -> bool:
        """Whether the update is θ ← θ − r·g, on the full batch or on a minibatch."""
        return self.kind in (AlgorithmKind.GRADIENT_DESCENT, AlgorithmKind.SGD)

    @property
    def supports_warm_start(self) -> bool:
        return not self.is_boosting

    @property
    def saves_checkpoints(self) -> bool:
        """Whether a scene stores the optimizer's state, since the result cannot be recomputed."""
        return not self.has_reference_solution

    @property
    def restarts_after_tracking(self) -> bool:
        """Whether `StepSchedule.TRACKING` skips steps that a standard run must then take."""
        return self.is_boosting or self.kind is AlgorithmKind.PERCEPTRON


@lru_cache(maxsize=64)
def resolve_algorithm(settings: Settings) -> Algorithm:
    """Return the algorithm that trains a model under `settings`."""
    optimizer = OPTIMIZERS[settings.resolved_optimizer]
    loss = find_loss(settings.loss, settings.gamma)
    is_boosting = (
        (settings.loss, settings.features) == ("exponential", "stumps")
        and not (settings.l1 or settings.l2)
        and optimizer.default_learning_rate is None
    )
    if optimizer.name != "auto":
        kind = AlgorithmKind(optimizer.name)
    elif is_boosting:
        kind = AlgorithmKind.ADABOOST
    elif loss.is_scale_invariant:
        kind = AlgorithmKind.PERCEPTRON if loss.is_convex else AlgorithmKind.ZERO_ONE_SEARCH
    else:
        kind = AlgorithmKind.TRUST_REGION_NEWTON

    replays_steps = kind is AlgorithmKind.EXACT and loss.is_perceptron
    take_step: StepFunction
    if replays_steps:
        perceptron_step = _SELF_TUNING_STEP_FUNCTIONS[AlgorithmKind.PERCEPTRON]
        take_step = partial(jump_to_final_iterate, perceptron_step)
    elif kind is AlgorithmKind.EXACT:
        take_step = jump_to_reference_solution
    else:
        take_step = optimizer.take_step or _SELF_TUNING_STEP_FUNCTIONS[kind]

    batch_size = settings.batch or optimizer.default_batch_size
    default_max_steps = MAX_BOOSTING_ROUNDS if is_boosting else DEFAULT_MAX_STEPS
    return Algorithm(
        kind=kind,
        optimizer=optimizer,
        take_step=take_step,
        learning_rate=settings.rate or optimizer.default_learning_rate or 0.0,
        batch_size=batch_size if optimizer.supports_minibatches else None,
        max_steps=default_max_steps if settings.steps is None else settings.steps,
        is_automatic=settings.optimizer == "auto",
        is_boosting=is_boosting,
        has_reference_solution=not settings.is_network,
        replays_steps=replays_steps,
    )
