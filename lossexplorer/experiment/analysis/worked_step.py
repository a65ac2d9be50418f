"""The values of the next optimizer step, in training units, for a calculation by hand."""

from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.losses.softmax import SoftmaxLoss, compute_softmax
from lossexplorer.core.objective.multiclass import MulticlassObjective
from lossexplorer.core.optimizers.base import OptimizerState
from lossexplorer.core.optimizers.trace import StepTrace
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run


class WorkedRow(NamedTuple):
    """One example's contribution to the step."""

    sample_index: int
    point: Array  # (n_features,)
    binary_target: float | None  # ±1, or None for a multiclass objective
    scores: Array
    margins: Array
    loss: float
    loss_derivatives: Array  # with respect to the margins; for a softmax loss, to the scores
    gradient_term: Array  # (n_parameters,), weighted so that the rows sum to the loss gradient


@dataclass(frozen=True, eq=False)
class WorkedStep:
    frame: Frame
    next_state: OptimizerState
    trace: StepTrace | None  # None if no step follows `frame`
    point_indices: IntArray  # the examples that the step uses
    total_sample_weight: float  # of `point_indices`
    smoothing_width: float
    gradient: Array | None  # on `point_indices`; None if the step does not use it
    penalty_gradient: Array | None  # the regularization's part of `gradient`, if any

    def compute_row(self, row_index: int) -> WorkedRow:
        """Compute one row on demand, since there may be a million."""
        frame = self.frame
        width = self.smoothing_width
        sample_index = int(self.point_indices[row_index])
        subset = frame.objective.select_subset(self.point_indices[row_index : row_index + 1])
        objective = replace(subset, l2=0.0, l1=0.0)
        loss, gradient, _ = objective.compute_derivatives(frame.theta, width, _get_order(width))
        binary_target = None
        if isinstance(objective, MulticlassObjective):
            scores = objective.compute_class_scores(frame.theta)
            margins = objective.compute_loss_margins(scores)
        else:
            binary_target = float(objective.targets[0])
            margins = objective.compute_pairwise_margins(frame.theta)
            scores = margins * objective.targets
        derivatives = list(objective.iter_smoothed_derivatives(margins, width))[1]
        if isinstance(objective, MulticlassObjective) and isinstance(objective.loss, SoftmaxLoss):
            derivatives = objective.loss.compute_score_gradients(
                compute_softmax(scores), objective.get_true_class_mask()
            )
        weight = frame.objective.sample_weight[sample_index] / self.total_sample_weight
        point = frame.points[:, sample_index]
        term = gradient * weight
        return WorkedRow(
            sample_index, point, binary_target, scores, margins, loss, derivatives, term
        )


def compute_worked_step(run: Run, frame: Frame) -> WorkedStep:
    """Return the step that follows `frame`, without recording it in `run`."""
    objective = frame.objective
    state = frame.state
    has_terminated = state.status is not None and not run.is_at_step_limit
    next_state = state if has_terminated else run.preview_next_state(state)
    trace = next_state.trace if next_state.step > state.step else None
    indices = trace.sample_indices if trace else None
    width = trace.smoothing_width if trace else 0.0
    gradient = None
    penalty_gradient = None
    # If no step follows, the gradient shows why.
    if trace is None or trace.uses_gradient:
        batch = objective if indices is None else objective.select_subset(indices)
        gradient = batch.compute_derivatives(state.theta, width, _get_order(width)).gradient
        if objective.is_regularized:
            penalty_gradient = objective.compute_penalty_derivatives(state.theta, width).gradient
    if indices is None:
        indices = np.arange(len(objective))
    total_weight = float(objective.sample_weight[indices].sum())
    return WorkedStep(
        frame, next_state, trace, indices, total_weight, width, gradient, penalty_gradient
    )


def _get_order(smoothing_width: float) -> int:
    """Return the derivative order to request. A smoothed step was computed at order 2."""
    return 2 if smoothing_width else 1
