"""The regularization path: weights, training metrics and test metrics as functions of λ."""

from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.solvers.path_following import solve_regularization_path
from lossexplorer.experiment.design_matrix import DesignMatrix, build_test_split
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.trainer import Trainer

# Seven values a decade, rounded to three significant digits so that a user can type them.
REGULARIZATION_STRENGTHS = tuple(float(f"{strength:.3g}") for strength in np.logspace(-6, 1, 50))
NETWORK_STEPS_PER_STRENGTH = 150  # Adam steps at each strength after the first
# Relative tolerances within which test losses are tied. Smoothing a kink adds solver error.
SMOOTH_TIE_TOLERANCE = 1e-8
NONSMOOTH_TIE_TOLERANCE = 1e-6


class PathMetrics(NamedTuple):
    """Metrics on one data split. Each array has shape (n_strengths,)."""

    mean_losses: Array  # without the regularization term
    error_counts: Array
    point_count: int


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    penalty: str
    weights: Array  # (n_strengths, n_weights), in training units, without the biases
    train_metrics: PathMetrics
    test_metrics: PathMetrics | None
    loss: MarginLoss

    @property
    def best_index(self) -> int | None:
        """The index of the minimum test loss. Ties go to the strongest regularization."""
        if self.test_metrics is None:
            return None
        test_losses = self.test_metrics.mean_losses
        if not np.isfinite(test_losses).any():
            return None
        min_loss = np.nanmin(test_losses)
        tolerance = SMOOTH_TIE_TOLERANCE if self.loss.is_smooth else NONSMOOTH_TIE_TOLERANCE
        return int(np.flatnonzero(test_losses <= min_loss + tolerance * abs(min_loss))[-1])


def find_nearest_strength_index(exponent: float) -> int:
    """Return the index of the strength nearest to `10 ** exponent` on a log scale."""
    return int(np.abs(np.log10(REGULARIZATION_STRENGTHS) - exponent).argmin())


def select_varied_penalty(scene: Scene, selected_penalty: str | None) -> str:
    """Return `selected_penalty`, or by default "l1" if it is the scene's only penalty, or "l2"."""
    return selected_penalty or ("l1" if scene.settings.l1 and not scene.settings.l2 else "l2")


def get_path_cache_key(scene: Scene, penalty: str) -> object:
    """Return a key that compares equal for scenes with the same regularization path."""
    ignored_settings = {penalty, "optimizer", "rate", "batch", "steps"}
    if not scene.model.score_model.has_random_initialization:
        ignored_settings.add("seed")
    settings = {
        name: value for name, value in vars(scene.settings).items() if name not in ignored_settings
    }
    return scene.data, scene.test_data, scene.scaler, settings


def fit_regularization_path(scene: Scene, penalty: str) -> RegularizationPath:
    """Fit `scene` at each strength of `penalty` ("l1" or "l2"), with the other penalty fixed."""
    # Without regularization, stump features would be trained by boosting.
    scene = scene.with_settings(**{penalty: REGULARIZATION_STRENGTHS[0]})
    train_split = DesignMatrix(scene, scene.data)
    test_split = build_test_split(scene)
    if not scene.model.score_model.is_linear:
        thetas, losses = _train_network_path(scene, penalty)
    else:
        thetas, losses = solve_regularization_path(
            train_split.aggregate_duplicates(), penalty, REGULARIZATION_STRENGTHS
        )
    return RegularizationPath(
        penalty,
        thetas[:, train_split.objective.penalty_scale != 0],
        PathMetrics(
            losses, _count_path_errors(train_split.objective, thetas), len(train_split.objective)
        ),
        _evaluate_path(test_split.objective, thetas) if test_split else None,
        scene.loss,
    )


def _train_network_path(scene: Scene, penalty: str) -> tuple[Array, Array]:
    """Return the parameters and the mean training loss at each strength, with warm starts.

    The strengths increase, because a network whose weights are all 0 cannot leave that point.
    """
    scene = replace(scene, test_data=None, warm_start_theta=None)
    scene = scene.with_settings(optimizer="auto", rate=None, batch=None, steps=None)
    thetas = []
    losses = []
    for strength in REGULARIZATION_STRENGTHS:
        trainer = Trainer(scene.with_settings(**{penalty: strength}))
        final_frame = trainer.compute_final_frame(trainer.initial_state)
        thetas.append(final_frame.theta)
        losses.append(final_frame.evaluation.mean_loss)
        scene = replace(
            scene.with_settings(steps=NETWORK_STEPS_PER_STRENGTH),
            warm_start_theta=final_frame.theta,
        )
    return np.array(thetas), np.array(losses)


def _count_path_errors(objective: Objective, thetas: Array) -> Array:
    error_counts = []
    for theta in thetas:
        has_positive_margin = objective.compute_pairwise_margins(theta) > 0
        is_correct = has_positive_margin.reshape(-1, len(objective)).all(axis=0)
        error_counts.append(len(objective) - np.count_nonzero(is_correct))
    return np.array(error_counts, float)


def _evaluate_path(objective: Objective, thetas: Array) -> PathMetrics:
    evaluations = map(objective.evaluate, thetas)
    rows = [(evaluation.mean_loss, evaluation.error_count) for evaluation in evaluations]
    mean_losses, error_counts = np.transpose(rows)
    return PathMetrics(mean_losses, error_counts, len(objective))
