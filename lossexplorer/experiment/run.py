"""A training run with a history of its steps."""

import math
from bisect import bisect_right
from copy import replace
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.optimizers.base import OptimizerState
from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.core.solvers.reference_solver import Solution, SolverStatus
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.trainer import Trainer

MAX_SNAPSHOTS = 2000
SAME_THETA_TOLERANCE = 1e-3  # both relative and absolute


class StepSnapshot(NamedTuple):
    state: OptimizerState
    objective_value: float
    error_rate: float
    test_loss: float = math.nan
    test_error_rate: float = math.nan


class EvaluatedSolution(NamedTuple):
    solution: Solution
    objective_value: float
    error_count: int


class Run(Trainer):
    """A trainer that records a bounded history of its steps."""

    def __init__(
        self,
        scene: Scene,
        previous_run: Run | None = None,
        schedule: StepSchedule = StepSchedule.STANDARD,
    ) -> None:
        """Continue the history and optimizer state of `previous_run`, if only the data differs."""
        self.latest_frame: Frame
        self.minimum_value: float | None = None  # of J, once a minimum is known to exist
        self.reference_error_count: int | None = None
        self.snapshots: list[StepSnapshot] = []
        self._snapshot_stride = 1
        if previous_run and previous_run.scene.settings != scene.settings:
            previous_run = None
        initial_state = None
        if previous_run and previous_run._can_continue_on(scene):
            *self.snapshots, last = previous_run.snapshots
            self._snapshot_stride = previous_run._snapshot_stride
            initial_state = replace(last.state, steps_since_data_change=0, status=None)
        equivalent = (
            previous_run if previous_run and previous_run._has_same_problem(scene) else None
        )
        splits = (equivalent.train_split, equivalent.test_split) if equivalent else None
        super().__init__(scene, splits, initial_state, schedule)
        # For a convex loss, the reference solution does not depend on the initial θ.
        if equivalent and equivalent.reference_solution and scene.loss.is_convex:
            self.reference_solution = equivalent.reference_solution
            self.minimum_value = equivalent.minimum_value
            self.reference_error_count = equivalent.reference_error_count
        self.record_frame(self.build_frame(self.initial_state))

    @property
    def is_finished(self) -> bool:
        return self.latest_frame.state.status is not None or not self.scene.is_trainable

    @property
    def is_at_step_limit(self) -> bool:
        return (
            self.latest_frame.state.status == SolverStatus.STOPPED
            and self._has_reached_step_limit(self.latest_frame.state)
        )

    @property
    def best_theta(self) -> Array:
        """The reference θ, or the run's final θ if that is a different, equally good solution."""
        reference = self.get_reference_solution()
        final_state = self.latest_frame.state
        is_equally_good = final_state.status == reference.status != SolverStatus.TRIVIAL
        is_distinct = not np.allclose(
            final_state.theta, reference.theta, rtol=SAME_THETA_TOLERANCE, atol=SAME_THETA_TOLERANCE
        )
        return final_state.theta if is_equally_good and is_distinct else reference.theta

    def is_current_for(self, scene: Scene) -> bool:
        """Return whether a new run of `scene` would duplicate this one."""
        return (
            self._has_same_problem(scene)
            and self.scene.dataset_id is scene.dataset_id
            and self.latest_frame.theta is scene.warm_start_theta
        )

    def compute_evaluated_reference(self) -> EvaluatedSolution:
        """Solve and evaluate the objective. This mutates nothing, so a worker may call it."""
        solution = self.compute_reference_solution()
        evaluation = self.objective.evaluate(solution.theta)
        return EvaluatedSolution(solution, evaluation.value, evaluation.error_count)

    def set_reference_solution(self, reference: EvaluatedSolution) -> None:
        self.reference_solution = reference.solution
        self.reference_error_count = reference.error_count
        if reference.solution.status in (SolverStatus.OPTIMAL, SolverStatus.TRIVIAL):
            self.minimum_value = reference.objective_value

    def get_reference_solution(self) -> Solution:
        if self.reference_solution is None:
            self.set_reference_solution(self.compute_evaluated_reference())
        return super().get_reference_solution()

    def advance_step(self) -> None:
        self.record_frame(self.compute_next_frame(self.latest_frame.state))

    def run_to_completion(self) -> Frame:
        """Train to termination, and record only the final step."""
        self.record_frame(self.compute_final_frame(self.latest_frame.state))
        return self.latest_frame

    def extend_step_limit(self) -> None:
        """Raise the step limit by `algorithm.max_steps`, and clear the STOPPED status."""
        self._step_limit += self.algorithm.max_steps
        self.record_frame(
            replace(self.latest_frame, state=replace(self.latest_frame.state, status=None))
        )

    def rewind_to_frame(self, frame: Frame) -> None:
        """Discard the steps after `frame`, which must belong to this run."""
        self.latest_frame = frame
        del self.snapshots[self.find_snapshot_index(frame.state.step) + 1 :]

    def find_snapshot_index(self, step: int) -> int:
        """Return the index of the last snapshot at or before `step`."""
        return max(
            bisect_right(self.snapshots, step, key=lambda snapshot: snapshot.state.step) - 1, 0
        )

    def restore_frame(self, snapshot: StepSnapshot) -> Frame:
        if snapshot.state is self.latest_frame.state:
            return self.latest_frame
        # A status from before the last data change does not apply to the current data.
        return self.build_frame(replace(snapshot.state, status=None))

    def record_frame(self, frame: Frame) -> None:
        self.latest_frame = frame
        snapshots = self.snapshots
        state = frame.state
        evaluation = frame.evaluation
        # The optimizer can prove optimality before the reference solution is available.
        if state.status == SolverStatus.OPTIMAL and self.minimum_value is None:
            self.minimum_value = evaluation.value
        # The latest step is always recorded, but is retained only at a multiple of the stride.
        if snapshots:
            last_step = snapshots[-1].state.step
            if last_step == state.step or last_step % self._snapshot_stride:
                snapshots.pop()
        if len(snapshots) >= MAX_SNAPSHOTS:
            self._snapshot_stride *= 2
            stride = self._snapshot_stride
            snapshots[:] = [snapshot for snapshot in snapshots if snapshot.state.step % stride == 0]
        error_rate = evaluation.error_count / max(len(self.objective), 1)
        test_loss = test_error_rate = math.nan
        if test := frame.test_evaluation:
            test_loss = test.mean_loss
            test_error_rate = test.error_count / len(test.margins)
        snapshots.append(
            StepSnapshot(state, evaluation.value, error_rate, test_loss, test_error_rate)
        )

    def _can_continue_on(self, scene: Scene) -> bool:
        """Return whether `scene`, which has the same settings, starts from the latest θ."""
        return (
            scene.is_trainable
            and self.algorithm.supports_warm_start
            and self.latest_frame.theta is scene.warm_start_theta
        )

    def _has_same_problem(self, scene: Scene) -> bool:
        field_names = ("data", "test_data", "source", "scaler", "settings")
        return all(getattr(self.scene, name) == getattr(scene, name) for name in field_names)
