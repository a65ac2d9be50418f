"""The registry of values of the `optimizer` setting."""

from functools import partial

from lossexplorer.core.optimizers.base import Optimizer
from lossexplorer.core.optimizers.update_rules import (
    compute_adam_update,
    compute_gradient_descent_update,
    compute_momentum_update,
    compute_newton_update,
    take_update_rule_step,
)

OPTIMIZERS = frozendict(
    (optimizer.name, optimizer)
    for optimizer in (
        Optimizer("auto"),
        Optimizer(
            "gd",
            partial(take_update_rule_step, compute_gradient_descent_update),
            default_learning_rate=0.1,
        ),
        Optimizer(
            "sgd",
            partial(take_update_rule_step, compute_gradient_descent_update),
            default_learning_rate=0.1,
            supports_minibatches=True,
            default_batch_size=8,
        ),
        Optimizer(
            "momentum",
            partial(take_update_rule_step, compute_momentum_update),
            default_learning_rate=0.05,
            supports_minibatches=True,
        ),
        Optimizer(
            "adam",
            partial(take_update_rule_step, compute_adam_update),
            default_learning_rate=0.03,
            supports_minibatches=True,
        ),
        Optimizer(
            "newton",
            partial(take_update_rule_step, compute_newton_update, derivative_order=2),
            default_learning_rate=0.5,
            requires_hessian=True,
        ),
        Optimizer("exact"),
    )
)
