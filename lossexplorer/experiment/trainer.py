"""Train a scene's model from an initial θ to termination. `Run` adds the history."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import replace
from functools import cached_property, partial

import numpy as np

from lossexplorer.core.optimizers.adaboost import fit_adaboost
from lossexplorer.core.optimizers.base import OptimizationProblem, OptimizerState
from lossexplorer.core.optimizers.schedule import ProblemSize, StepSchedule, compute_warmup_steps
from lossexplorer.core.optimizers.trust_region_newton import (
    WARMUP_SUBSAMPLE_SIZE,
    uses_warmup_subsample,
)
from lossexplorer.core.solvers.reference_solver import Solution, SolverStatus, solve_objective
from lossexplorer.experiment.design_matrix import (
    DesignMatrix,
    build_test_split,
    compute_initial_theta,
    should_store_features,
)
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene

MAX_AGGREGATED_STUMPS = 100  # with more stumps, few examples have identical features


class _ReferencePendingError(Exception):
    """A step requires the reference solution, which has not been computed yet."""


def _get_feature_cost(scene: Scene) -> int:
    """Return `ProblemSize.feature_cost`. It sets the warmup steps, and so affects results."""
    feature_map = scene.model.feature_map
    if should_store_features(feature_map, len(scene.data)):
        return feature_map.output_dimension
    return 20 if feature_map.has_fast_lazy_products else feature_map.output_dimension + 10


class Trainer:
    """The `compute_*` and `try_compute_*` methods record no steps, so a worker may call them."""

    def __init__(
        self,
        scene: Scene,
        splits: tuple[DesignMatrix, DesignMatrix | None] | None = None,
        initial_state: OptimizerState | None = None,
        schedule: StepSchedule = StepSchedule.STANDARD,
    ) -> None:
        """`splits` are the scene's training and test splits, if they are already built."""
        self.scene = scene
        self.algorithm = scene.algorithm
        self.schedule = schedule
        if splits is None:
            splits = (DesignMatrix(scene, scene.data), build_test_split(scene))
        self.train_split, self.test_split = splits
        self.objective = self.train_split.objective
        self.initial_state = initial_state or self._build_initial_state()
        self.reference_solution: Solution | None = None
        self._step_limit = self.initial_state.step + self.algorithm.max_steps

    @classmethod
    def without_history(cls, scene: Scene) -> Trainer:
        """Create a trainer for the final result only, skipping the initial θ if it is unused."""
        algorithm = scene.algorithm
        if algorithm.is_exact and algorithm.max_steps and not scene.loss.is_scale_invariant:
            return cls(scene, initial_state=OptimizerState(np.zeros(scene.model.parameter_count)))
        return cls(scene)

    def compute_reference_solution(self) -> Solution:
        if not self.algorithm.has_reference_solution:  # STOPPED makes no claim of optimality
            return Solution(self.initial_state.theta, SolverStatus.STOPPED)
        if self.algorithm.is_boosting:
            objective = self.objective
            if self.scene.model.feature_map.output_dimension < MAX_AGGREGATED_STUMPS:
                objective = self.train_split.aggregate_duplicates()
            return fit_adaboost(objective, self.algorithm.max_steps)
        return solve_objective(self.train_split.aggregate_duplicates(), self.initial_state.theta)

    def get_reference_solution(self) -> Solution:
        """Return the reference solution, computing it on the first call."""
        if self.reference_solution is None:
            self.reference_solution = self.compute_reference_solution()
        return self.reference_solution

    def build_frame(self, state: OptimizerState) -> Frame:
        test_split = self.test_split
        test_evaluation = test_split.objective.evaluate(state.theta) if test_split else None
        evaluation = self.objective.evaluate(state.theta)
        return Frame(self.scene, self.train_split, test_split, state, evaluation, test_evaluation)

    def compute_next_frame(self, state: OptimizerState) -> Frame:
        problem = self._build_problem(self.get_reference_solution)
        return self.build_frame(self._take_step(problem, state))

    def try_compute_next_frame(
        self,
        state: OptimizerState,
        max_steps: int = 1,
        should_yield: Callable[[], bool] | None = None,
    ) -> Frame | None:
        """Take up to `max_steps` steps, and evaluate only the last.

        Stop early at termination, after a jump, or once `should_yield` returns True.
        Stopping early does not change the sequence of states.
        Return None if the first step requires a reference solution that is not yet computed.
        """

        def require_reference_solution() -> Solution:
            if self.reference_solution is None:
                raise _ReferencePendingError
            return self.reference_solution

        problem = self._build_problem(require_reference_solution)
        latest = state
        with suppress(_ReferencePendingError):
            for _ in range(max_steps):
                latest = self._take_step(problem, latest)
                if latest.status or latest.jump_count > state.jump_count:
                    break
                if should_yield is not None and should_yield():
                    break
        return None if latest is state else self.build_frame(latest)

    def iter_states(self, state: OptimizerState) -> Iterator[OptimizerState]:
        """Yield each state after `state`, until termination."""
        problem = self._build_problem(self.get_reference_solution)
        while state.status is None:
            state = self._take_step(problem, state)
            yield state

    def compute_final_frame(self, state: OptimizerState) -> Frame:
        for next_state in self.iter_states(state):
            state = next_state
        return self.build_frame(state)

    def preview_next_state(self, state: OptimizerState) -> OptimizerState:
        """Return the state after `state`, ignoring its status and the step limit."""
        problem = self._build_problem(self.get_reference_solution)
        return self.algorithm.take_step(problem, replace(state, status=None, trace=None))

    def _build_initial_state(self) -> OptimizerState:
        scene = self.scene
        if checkpoint := scene.resumable_checkpoint:
            return OptimizerState(
                checkpoint.theta, checkpoint.step, method_state=checkpoint.method_state
            )
        if scene.warm_start_theta is not None:
            return OptimizerState(scene.warm_start_theta)
        return OptimizerState(compute_initial_theta(scene, self.train_split))

    @cached_property
    def problem_size(self) -> ProblemSize:
        objective = self.objective
        subproblem_count = len(objective.one_vs_rest_objectives)
        is_subsampled = uses_warmup_subsample(objective)
        return ProblemSize(
            sample_count=len(self.scene.data),
            score_count=self.scene.model.score_count,
            feature_cost=_get_feature_cost(self.scene),
            hessian_sample_count=WARMUP_SUBSAMPLE_SIZE if is_subsampled else len(objective),
            hessian_size=len(objective.features) if subproblem_count else objective.parameter_count,
            hessian_count=subproblem_count or 1,
        )

    def _has_reached_step_limit(self, state: OptimizerState) -> bool:
        return state.step >= self._step_limit

    def _build_problem(self, get_reference_solution: Callable[[], Solution]) -> OptimizationProblem:
        scene = self.scene
        warmup_steps = compute_warmup_steps(
            self.problem_size, self.schedule, is_warm_start=scene.warm_start_theta is not None
        )
        return OptimizationProblem(
            self.objective,
            get_reference_solution,
            partial(compute_initial_theta, scene, self.train_split),
            self.algorithm.learning_rate,
            self.algorithm.batch_size,
            scene.settings.seed,
            warmup_steps,
            self.schedule,
        )

    def _take_step(self, problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
        if not self._has_reached_step_limit(state):
            state = self.algorithm.take_step(problem, state)
        if state.status is None and self._has_reached_step_limit(state):
            return replace(state, status=SolverStatus.STOPPED)
        return state
