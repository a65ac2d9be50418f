"""An immutable snapshot of one step of a run, with everything that a view draws."""

from copy import replace
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, make_batch_slices
from lossexplorer.core.objective.base import Evaluation, Objective
from lossexplorer.core.objective.multiclass import MulticlassObjective
from lossexplorer.core.optimizers.base import OptimizerState, get_minibatch_indices
from lossexplorer.core.optimizers.update_rules import UpdateRuleState
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.design_matrix import DesignMatrix
from lossexplorer.experiment.scene import OptimizerCheckpoint, Scene

_CONSTANT_SCORE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Frame:
    scene: Scene
    train_split: DesignMatrix
    test_split: DesignMatrix | None
    state: OptimizerState
    evaluation: Evaluation
    test_evaluation: Evaluation | None
    _loss_margin_cache: dict[int, Array] = field(default_factory=dict, init=False)

    @property
    def objective(self) -> Objective:
        return self.train_split.objective

    @property
    def theta(self) -> Array:
        return self.state.theta

    @property
    def points(self) -> Array:
        """The training points in training units, with shape (2, n_samples)."""
        return self.train_split.points

    @property
    def warm_start_theta(self) -> Array | None:
        return (
            self.theta
            if self.scene.is_trainable and self.state.status != SolverStatus.DIVERGED
            else None
        )

    def apply_warm_start(self, scene: Scene) -> Scene:
        """Return `scene`, set to resume training from this frame."""
        state = self.state
        checkpoint = None
        if scene.model.score_model.needs_optimizer_checkpoint:
            method_state = (
                state.method_state if isinstance(state.method_state, UpdateRuleState) else None
            )
            checkpoint = OptimizerCheckpoint(
                state.theta, self.scene.settings, state.step, method_state
            )
        return replace(scene, warm_start_theta=self.warm_start_theta, checkpoint=checkpoint)

    @cached_property
    def decision_weights(self) -> Array:
        return self.scene.model.compute_decision_weights(self.theta)

    @cached_property
    def has_boundary(self) -> bool:
        """Whether there are two classes, and the score differences vary between samples."""
        if not self.scene.is_trainable or not self.decision_weights[:, :-1].any():
            return False
        # The first and last samples usually differ in score, which avoids a full pass.
        objective = self.objective
        model = self.objective.model
        endpoint_features = model.compute_features(
            self.theta, objective.features.take(np.array([0, -1]), axis=1)
        )
        first, last = self.decision_weights[0] @ endpoint_features
        if objective.loss.is_scale_invariant or abs(first - last) >= _CONSTANT_SCORE_TOLERANCE:
            return True
        scores = self.class_scores
        return bool(np.ptp(scores[1:] - scores[0], axis=1).max() >= _CONSTANT_SCORE_TOLERANCE)

    @property
    def hyperplane(self) -> Array | None:
        """(w₁, w₂, b), if the decision boundary is a single hyperplane."""
        return (
            self.decision_weights[0]
            if self.scene.model.has_linear_boundary and self.has_boundary
            else None
        )

    @property
    def class_scores(self) -> Array:
        return self.objective.compute_class_scores(self.theta)

    @property
    def is_one_vs_rest(self) -> bool:
        return self.scene.model.score_count > 1 and not self.objective.loss.strategy.is_joint

    def get_split(self, prefer_test: bool) -> DesignMatrix:
        """Return the test split if `prefer_test` is set and it exists, else the training split."""
        return self.test_split if prefer_test and self.test_split else self.train_split

    def get_class_index(self, label: int) -> int:
        """Return the index of `label` in the model's classes, or 0 if it has no samples."""
        classes = self.scene.model.classes
        return classes.index(label) if label in classes else 0

    def get_loss_margins(self, selected_class: int) -> Array:
        """Return the margins that the loss is applied to, with shape (n_margins, n_samples).

        For one-vs-rest, they belong to the binary problem of `selected_class`.
        """
        class_index = self.get_class_index(selected_class) if self.is_one_vs_rest else 0
        if class_index not in self._loss_margin_cache:
            self._loss_margin_cache[class_index] = self._compute_loss_margins(class_index)
        return self._loss_margin_cache[class_index]

    def precompute_loss_margins(self) -> Frame:
        """Cache a joint loss's margins on the calling thread, since they cost as much as a step."""
        if self.objective.loss.strategy.is_joint:
            self.get_loss_margins(0)
        return self

    def compute_gradient_magnitudes(self, selected_class: int = 0) -> Array:
        """Return each sample's |L′(m)|, summed over its margins and scaled by its class weight."""
        margins = self.get_loss_margins(selected_class)
        magnitudes = np.empty(len(self.objective))
        for batch in make_batch_slices(len(magnitudes)):
            self.objective.loss.compute_gradient_magnitude(margins[:, batch]).sum(
                axis=0, out=magnitudes[batch]
            )
        if self.scene.settings.class_weight:
            magnitudes *= self.objective.sample_weight
            magnitudes *= self.train_split.total_weight
        return magnitudes

    def get_next_batch_indices(self) -> IntArray | None:
        """Return the indices of the next step's minibatch, or None for the full batch."""
        scene = self.scene
        return get_minibatch_indices(
            len(self.objective), scene.algorithm.batch_size, scene.settings.seed, self.state.step
        )

    @cached_property
    def highlighted_batch(self) -> IntArray | None:
        """The indices of the next minibatch, or None once training has ended."""
        return (
            self.get_next_batch_indices()
            if self.state.status is None and self.scene.is_trainable
            else None
        )

    def _compute_loss_margins(self, class_index: int) -> Array:
        objective = self.objective
        if not isinstance(objective, MulticlassObjective):
            return self.evaluation.margins[None]
        if objective.one_vs_rest_objectives:
            coefficients = objective.get_coefficient_matrix(self.theta)[class_index]
            binary_objective = objective.one_vs_rest_objectives[class_index]
            return binary_objective.compute_pairwise_margins(coefficients)[None]
        if self.is_one_vs_rest:
            scores = self.class_scores[class_index]
            return np.asarray(np.where(objective.targets == class_index, scores, -scores)[None])
        row_count = objective.score_count - 1 if objective.loss.strategy.sums_pairwise_losses else 1
        margins = np.empty((row_count, len(objective)))
        for batch, batch_objective in objective.iter_batches():
            margins[:, batch] = batch_objective.compute_loss_margins(
                batch_objective.compute_class_scores(self.theta)
            )
        return margins
