"""Compare the classifiers that several losses train on the same data."""

from collections.abc import Mapping, Sequence
from copy import replace
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray
from lossexplorer.core.losses import MarginLoss, find_loss
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.optimizers.base import OptimizerState
from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.settings import get_unsupported_loss_reason

# Mean losses within these tolerances of a column's minimum are tied with it.
TIE_RELATIVE_TOLERANCE = 1e-9
TIE_ABSOLUTE_TOLERANCE = 1e-12


class LossComparison(NamedTuple):
    losses: list[MarginLoss]
    error_counts: list[int]  # on the training set, for each loss's classifier
    mean_losses: Array  # (n_losses, n_losses): classifier i evaluated under loss j
    is_summed_over_classes: bool  # a binary loss is summed over the one-vs-rest problems
    test_error_counts: list[int]  # empty if there are no test points

    @property
    def column_minimum_mask(self) -> BoolArray:
        minima = self.mean_losses.min(axis=0)
        upper_bounds = minima + TIE_RELATIVE_TOLERANCE * np.abs(minima) + TIE_ABSOLUTE_TOLERANCE
        return np.asarray(self.mean_losses <= upper_bounds)

    def rank_losses(self) -> list[MarginLoss]:
        """Sort the losses by test error count, or by training error count without a test set.

        The values of different losses are not comparable, so they do not affect the order.
        """
        order = np.argsort(self.test_error_counts or self.error_counts, kind="stable")
        return [self.losses[index] for index in order]


class ComparisonEntry(NamedTuple):
    """The parts of a frame that a comparison needs, so that its margins can be freed."""

    objective: Objective
    state: OptimizerState
    error_count: int
    test_error_count: int | None

    @classmethod
    def from_frame(cls, frame: Frame) -> ComparisonEntry:
        test_error_count = frame.test_evaluation.error_count if frame.test_evaluation else None
        return cls(frame.objective, frame.state, frame.evaluation.error_count, test_error_count)


@np.errstate(over="ignore", invalid="ignore")
def compare_losses(entries: Sequence[ComparisonEntry]) -> LossComparison:
    """Evaluate the classifier of every entry under the loss of every entry."""
    mean_losses = np.zeros((len(entries), len(entries)))
    for batches in zip(*(entry.objective.iter_batches() for entry in entries), strict=True):
        objectives = [objective for _, objective in batches]
        pairs = zip(objectives, entries, strict=True)
        scores = np.array(
            [objective.compute_class_scores(entry.state.theta) for objective, entry in pairs]
        )
        mean_losses += np.column_stack(
            [objective.compute_losses(scores) @ objective.sample_weight for objective in objectives]
        )
    return LossComparison(
        losses=[entry.objective.loss for entry in entries],
        error_counts=[entry.error_count for entry in entries],
        mean_losses=mean_losses,
        is_summed_over_classes=entries[0].objective.score_count > 2,
        test_error_counts=[
            entry.test_error_count for entry in entries if entry.test_error_count is not None
        ],
    )


def build_runs(
    scene: Scene,
    compared_losses: tuple[str, ...],
    previous_runs: Mapping[str, Run],
    schedule: StepSchedule,
    reuse_runs: bool = False,
) -> dict[str, Run]:
    """Return a run for the scene's loss and each supported compared loss, keyed by loss name.

    A comparison includes the zero-one loss, if supported, to show the minimum error count.
    `schedule` applies only to a loss that has a previous run.
    With `reuse_runs`, a run in `previous_runs` is reused even if its scene is outdated.
    """
    candidate_losses = (*compared_losses, "zero-one") if compared_losses else ()
    supported_losses = [
        loss_name
        for loss_name in candidate_losses
        if not get_unsupported_loss_reason(find_loss(loss_name), scene.settings.is_network)
    ]
    runs = {}
    for loss_name in dict.fromkeys((*supported_losses, scene.settings.loss)):
        previous_run = previous_runs.get(loss_name)
        if loss_name == scene.settings.loss:
            loss_scene = scene
        else:
            loss_scene = _build_compared_scene(scene, loss_name, previous_run)
        if previous_run and (reuse_runs or previous_run.is_current_for(loss_scene)):
            runs[loss_name] = previous_run
        else:
            runs[loss_name] = Run(
                loss_scene,
                previous_run,
                StepSchedule.STANDARD if previous_run is None else schedule,
            )
    return runs


def _build_compared_scene(scene: Scene, loss_name: str, previous_run: Run | None) -> Scene:
    """Return `scene` with another loss. If `scene` warm-starts, so does it, from `previous_run`."""
    compared_scene = scene.with_compatible_settings(loss=loss_name)
    if (
        previous_run
        and scene.warm_start_theta is not None
        and previous_run.scene.scaler == scene.scaler
    ):
        theta = compared_scene.model.transfer_weights(
            previous_run.latest_frame.warm_start_theta, previous_run.scene.model
        )
        return replace(compared_scene, warm_start_theta=theta)
    return compared_scene
